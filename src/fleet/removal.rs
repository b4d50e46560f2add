//! The environments that have been removed or moved since a revision. Their objects stay behind.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::Chosen;
use super::revision::Revision;
use crate::base::diagnostic::{Result, list_some};
use crate::jsonnet::Place;
use crate::render::changes::real;
use crate::render::search::Candidate;
use crate::render::tanka::{ENTRY, SPEC};
use crate::render::{Environment, Sources};

/// The names of the `present` environments that the `changed` files did not hold `then`.
fn added_names(present: &[&Environment], changed: &[Candidate], then: &[Environment]) -> Vec<String> {
    let changed: HashSet<_> = changed.iter().map(|candidate| &candidate.name).collect();
    let old_names: HashSet<_> = then.iter().map(|old| &old.name).collect();
    let added = present.iter().filter(|one| changed.contains(&one.source) && !old_names.contains(&one.name));
    added.map(|one| one.name.clone()).collect()
}

impl Revision<'_> {
    /// `changed` still exist, and may have held other environments than they do now. True if any is removed.
    pub(super) fn warn_of_removed(&self, mut changed: Vec<Candidate>, chosen: &Chosen) -> Result<bool> {
        let present = Vec::from_iter(chosen.environments.iter().chain(&chosen.absent.unselected));
        let (mut removed, mut moved) = (self.deleted_folders(&present), BTreeSet::new());
        changed.extend(self.deleted_entries());
        let (then, unreadable) = self.as_it_was().list_environments(&changed)?;
        let names: HashSet<_> = present.iter().map(|one| &one.name).collect();
        let places: HashSet<_> = present.iter().map(|one| (&one.name, one.whereabouts())).collect();
        for old in then.iter().filter(|old| self.choice.has(old)) {
            if !names.contains(&old.name) {
                removed.insert(old.name.clone());
            } else if !old.whereabouts().is_empty() && !places.contains(&(&old.name, old.whereabouts())) {
                moved.insert((&old.name, old.whereabouts()));
            }
        }
        let unreadable = unreadable.into_iter().map(|broken| broken.scope.environment.clone());
        removed.extend(unreadable.filter(|file| !Path::new(file).exists()));
        let (notices, since) = (&self.shared.jsonnet.notices, self.name);
        let added = added_names(&present, &changed, &then);
        for name in &removed {
            let advice = if added.is_empty() {
                "unless another environment has taken them over, run `delete` on it at that revision".into()
            } else {
                format!("if it was renamed to {}, they are in use and must stay", list_some(&added, 3))
            };
            notices.warn(format!(
                "the environment {name} has been removed since {since}, and its objects remain; {advice}"
            ));
        }
        for (name, place) in moved {
            notices.warn(format!(
                "the environment {name} has moved since {since}, and objects may remain where it was ({place})"
            ));
        }
        Ok(!removed.is_empty())
    }

    fn was_searched(&self, file: &Path) -> bool {
        file.ancestors().any(|top| self.searched.contains(top) && self.choice.search.takes(top, file))
    }

    fn is_deleted(&self, file: &Path) -> bool {
        self.history.changed.contains(file) && !file.exists()
    }

    /// The static environments, and the named folders and files of manifests.
    fn deleted_folders(&self, present: &[&Environment]) -> BTreeSet<String> {
        let entries: HashSet<_> = present.iter().map(|one| real(Path::new(&one.source))).collect();
        let specs = self.history.changed.iter().filter(|file| file.ends_with(SPEC) && !file.exists());
        let statics = specs.map(|spec| spec.with_file_name(ENTRY)).filter(|entry| {
            self.was_searched(entry) && (entry.exists() || self.is_deleted(entry)) && !entries.contains(entry)
        });
        let held_no_program = |argument: &&String| {
            let path = real(Path::new(argument));
            let mut within =
                self.history.changed.range(path.clone()..).take_while(|file| file.starts_with(&path));
            !path.exists() && !within.any(|file| self.was_searched(file))
        };
        let statics = statics.filter_map(|entry| Some(Place::file(entry.parent()?).to_string()));
        statics.chain(self.arguments.iter().filter(held_no_program).cloned()).collect()
    }

    /// Those that only evaluating them can tell about.
    fn deleted_entries(&self) -> impl Iterator<Item = Candidate> {
        let files = self.history.changed.iter().filter(|file| {
            !file.exists() && self.was_searched(file) && !self.is_deleted(&file.with_file_name(SPEC))
        });
        files.map(|file| Candidate::of_file(Path::new(&Place::file(file).to_string()), false))
    }

    fn as_it_was(&self) -> Sources {
        let (mut earlier, history) = (self.shared.clone_silently(), self.history.clone());
        earlier.jsonnet.programs = None;
        earlier.jsonnet.past = Some(Arc::new(move |path: &Path| {
            let path = real(path);
            history.changed.contains(&path).then(|| history.content(&path))
        }));
        earlier
    }
}
