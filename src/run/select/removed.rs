//! Warns of the environments that have been removed or moved since a revision, since their objects stay behind.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::changed_since::ChangedSince;
use super::{FoundEnvironments, RemovedEnvironment};
use crate::base::diagnostic::{Result, list_some};
use crate::base::files::real_path;
use crate::jsonnet::ImportSource;
use crate::render::listing;
use crate::render::search::Candidate;
use crate::render::search::FolderSearch;
use crate::render::tanka::{ENTRY, SPEC};
use crate::render::{Environment, Sources};

/// Warns of each environment that has been removed or moved, and returns true if any has been removed.
///
/// The `changed` files still exist, and may have held other environments than they do now.
pub fn warn(since: &ChangedSince, mut changed: Vec<Candidate>, selected: &FoundEnvironments) -> Result<bool> {
    let excluded = selected.excluded.iter().map(|excluded| &excluded.environment);
    let present = Vec::from_iter(selected.environments.iter().chain(excluded));
    changed.extend(deleted_programs(since));
    let at_base = listing::list(&base_sources(since), &changed)?;

    let mut removed = deleted_folders(since, &present);
    let mut moved = BTreeSet::new();
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for one in &present {
        by_name.entry(&one.name).or_default().push(&one.settings);
    }

    for old in at_base.environments.iter().filter(|old| since.filter.matches(old)) {
        let Some(with_its_name) = by_name.get(&old.name) else {
            removed.insert(old.name.clone());
            continue;
        };
        let cluster = old.settings.written_cluster();
        let has_stayed = with_its_name.iter().any(|settings| {
            settings.written_cluster().is_same(&cluster) && settings.namespace == old.settings.namespace
        });
        let destination = old.describe_destination();
        if !destination.is_empty() && !has_stayed {
            moved.insert((&old.name, destination));
        }
    }
    for list_error in &at_base.errors {
        if !Path::new(&list_error.file.name).exists() {
            removed.insert(list_error.file.name.clone());
        }
    }

    let added = added_names(&present, &changed, &at_base.environments);
    for name in &removed {
        // A run that asks the cluster knows better whether an app is still there, and whether it has been renamed.
        let is_an_app = |one: &RemovedEnvironment| {
            let settings = &one.environment.settings;
            let has_name =
                one.environment.name == *name || one.entry_point.starts_with(real_path(Path::new(name)));
            has_name && (settings.gc_tag.is_some() || settings.tanka_label().is_some())
        };
        if !selected.removed.iter().any(is_an_app) {
            warn_of_removed(since, name, &added);
        }
    }
    let revision = since.revision;
    for (name, destination) in moved {
        since.shared.jsonnet.notices.warn(format!(
            "the environment {name} has moved since {revision}, and objects may remain where it was ({destination})"
        ));
    }
    Ok(!removed.is_empty())
}

/// Warns that the environment `name` is gone. It may have been renamed to one of the `added` names.
fn warn_of_removed(since: &ChangedSince, name: &str, added: &[String]) {
    let advice = if added.is_empty() {
        "`delete --name` deletes them if they have a tag or a Tanka label, and else `delete` does at that revision".into()
    } else {
        format!("if it was renamed to {}, they are in use and must stay", list_some(added, 3))
    };
    let revision = since.revision;
    since.shared.jsonnet.notices.warn(format!(
        "the environment {name} has been removed since {revision}, and its objects remain; {advice}"
    ));
}

/// The names of the `present` environments that lie in a `changed` file, and that no environment `at_base` has.
fn added_names(present: &[&Environment], changed: &[Candidate], at_base: &[Environment]) -> Vec<String> {
    let changed: HashSet<_> = changed.iter().map(|candidate| &candidate.name).collect();
    let base_names: HashSet<_> = at_base.iter().map(|old| &old.name).collect();
    let added =
        present.iter().filter(|one| changed.contains(&one.entry_point) && !base_names.contains(&one.name));
    added.map(|one| one.name.clone()).collect()
}

/// Whether the search for environments would take `file`, if it existed.
fn is_searched(since: &ChangedSince, file: &Path) -> bool {
    file.ancestors().any(|top| since.searched.contains(top) && FolderSearch::takes(top, file))
}

fn is_deleted(since: &ChangedSince, file: &Path) -> bool {
    since.changed_files.changed.contains(file) && !file.exists()
}

/// The names of the static Tanka environments that are gone, and of the arguments that were manifests and are gone.
fn deleted_folders(since: &ChangedSince, present: &[&Environment]) -> BTreeSet<String> {
    let present_entries: HashSet<_> =
        present.iter().map(|one| real_path(Path::new(&one.entry_point))).collect();
    let mut names = BTreeSet::new();
    for spec in since.changed_files.changed.iter().filter(|file| file.ends_with(SPEC) && !file.exists()) {
        let entry = spec.with_file_name(ENTRY);
        let was_an_environment = is_searched(since, &entry) && (entry.exists() || is_deleted(since, &entry));
        if was_an_environment && !present_entries.contains(&entry) {
            names.extend(entry.parent().map(|folder| ImportSource::file(folder).to_string()));
        }
    }
    for argument in since.arguments {
        let path = real_path(Path::new(argument));
        let mut within =
            since.changed_files.changed.range(path.clone()..).take_while(|file| file.starts_with(&path));
        if !path.exists() && !within.any(|file| is_searched(since, file)) {
            names.insert(argument.clone());
        }
    }
    names
}

/// The deleted Jsonnet files with no `spec.json`. Only evaluating them can tell whether they were environments.
fn deleted_programs(since: &ChangedSince) -> Vec<Candidate> {
    let mut programs = Vec::new();
    for file in &since.changed_files.changed {
        if !file.exists() && is_searched(since, file) && !is_deleted(since, &file.with_file_name(SPEC)) {
            programs.push(Candidate::of_file(Path::new(&ImportSource::file(file).to_string()), false));
        }
    }
    programs
}

/// Sources that read each changed file from git, as it was at the revision.
fn base_sources(since: &ChangedSince) -> Sources {
    let changed_files = since.changed_files.clone();
    let mut sources = since.shared.clone_silently();
    sources.jsonnet.programs = None;
    sources.jsonnet.base_revision = Some(Arc::new(move |path: &Path| {
        let path = real_path(path);
        if changed_files.changed.contains(&path) { Some(changed_files.content(&path)) } else { None }
    }));
    sources
}
