//! `--changed-since`: the environments that a checkout's changes affect.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Filter, FoundEnvironments, removed};
use crate::base::diagnostic::{Context, Errors, Result};
use crate::base::files::real_path;
use crate::external::git::{ChangedFiles, Coverage};
use crate::external::vendor::listings;
use crate::render::changes::{Changes, Effect};
use crate::render::search::Candidate;
use crate::render::{Sources, dependencies, unseen};
use crate::run::excluded::{ExcludedEnvironment, Exclusion};

/// What has changed in a checkout since a revision.
pub struct ChangedSince<'a> {
    pub revision: &'a str,
    pub changed_files: Arc<ChangedFiles>,
    pub arguments: &'a [String],
    /// The folders in which a search would have found a file that has been deleted.
    pub searched: BTreeSet<PathBuf>,
    pub filter: &'a Filter,
    /// What all environments are rendered with.
    pub shared: &'a Sources,
    /// The deleted files, and the folders that held them.
    deleted_paths: HashSet<PathBuf>,
}

impl<'a> ChangedSince<'a> {
    pub fn open(
        revision: &'a str,
        arguments: &'a [String],
        filter: &'a Filter,
        shared: &'a Sources,
    ) -> Result<Self> {
        let paths = Vec::from_iter(arguments.iter().map(|argument| real_path(Path::new(argument))));
        let first_folder = paths.first().and_then(|path| path.ancestors().find(|above| above.is_dir()));
        let changed_files = ChangedFiles::since(revision, first_folder.unwrap_or(Path::new(".")))
            .context(|| format!("--changed-since {revision}"))?;
        let mut deleted_paths = HashSet::new();
        for deleted in changed_files.changed.iter().filter(|file| !file.exists()) {
            deleted_paths.extend(deleted.ancestors().map(PathBuf::from));
        }
        for (argument, path) in arguments.iter().zip(&paths) {
            if !path.starts_with(&changed_files.top) || !(path.exists() || deleted_paths.contains(path)) {
                let top = changed_files.top.display();
                return Err(Errors::new(format!("--changed-since: {argument} is not in the checkout {top}")));
            }
        }
        let searched = searched_folders(&paths);
        Ok(Self {
            revision,
            changed_files: changed_files.into(),
            arguments,
            searched,
            filter,
            shared,
            deleted_paths,
        })
    }

    /// Whether `argument` has been deleted, or any file in it.
    pub fn has_deleted_files(&self, argument: &str) -> bool {
        self.deleted_paths.contains(&real_path(Path::new(argument)))
    }

    /// Excludes the environments that no change affects. It returns true if the changes have removed one that the filter matches.
    pub fn narrow(&self, selected: &mut FoundEnvironments, mut candidates: Vec<Candidate>) -> Result<bool> {
        let vendored =
            Vec::from_iter(self.changed_files.changed.iter().filter_map(|file| self.folder_filled_by(file)));
        let coverage =
            self.changed_files.coverage().context(|| format!("--changed-since {}", self.revision))?;
        let changes = Changes::new(self.changed_files.changed.iter().chain(&vendored), Some(&coverage));
        let effects = self.effects(&candidates, &changes, &coverage)?;

        let unlisted: HashSet<_> =
            selected.list_errors.iter().map(|list_error| &list_error.file.name).collect();
        candidates.retain(|one| effects[&one.name] == Effect::Certain && !unlisted.contains(&one.name));
        let has_removed_one = removed::warn(self, candidates, selected)?;
        selected.list_errors.retain(|list_error| effects[&list_error.file.name] > Effect::None);

        let mut possibly_affected = Vec::new();
        for environment in &selected.environments {
            if effects[&environment.entry_point] == Effect::Possible {
                possibly_affected.extend(environment.sources.inputs.first().cloned());
            }
        }
        let possibly_affected = self.shared.with_inputs(possibly_affected);
        let mut has_changed_chart = changes.touch_charts_of(&possibly_affected)?.into_iter();
        for environment in std::mem::take(&mut selected.environments) {
            let is_affected = match effects[&environment.entry_point] {
                Effect::Certain => true,
                Effect::Possible => has_changed_chart.next().unwrap_or(true),
                Effect::None => false,
            };
            if is_affected {
                selected.environments.push(environment);
            } else {
                selected.excluded.push(ExcludedEnvironment { environment, reason: Exclusion::Unaffected });
            }
        }
        Ok(has_removed_one)
    }

    /// The effect of the changes on each candidate, by its name.
    fn effects(
        &self,
        candidates: &[Candidate],
        changes: &Changes,
        coverage: &Coverage,
    ) -> Result<HashMap<String, Effect>> {
        let mut owners = Vec::new();
        let mut inputs = Vec::new();
        for candidate in candidates {
            for input in candidate.possible_inputs() {
                owners.push(candidate);
                inputs.push(input);
            }
        }
        let sources = self.shared.with_inputs(inputs);
        let mut effects = HashMap::new();
        for (index, imports) in dependencies::of_each(&sources)?.into_iter().enumerate() {
            let candidate = owners[index];
            let (name, input) = &sources.inputs[index];
            let effect = match imports {
                Ok(imports) => {
                    if let Some(part) = unseen::describe_part(&sources, input, &imports, coverage) {
                        let reason =
                            format!("{name} counts as affected, since git shows no change to {part}");
                        self.shared.jsonnet.notices.explain(reason);
                        Effect::Certain
                    } else if is_changed_folder(candidate, changes) {
                        Effect::Certain
                    } else {
                        changes.effect_on(name, input, &imports)
                    }
                }
                // The input counts as affected, so that its error is reported.
                Err(_) => Effect::Certain,
            };
            let strongest = effects.entry(candidate.name.clone()).or_insert(Effect::None);
            *strongest = effect.max(*strongest);
        }
        Ok(effects)
    }

    /// The vendored folder that `file` lists the contents of, unless git shows a change in that folder itself.
    fn folder_filled_by(&self, file: &Path) -> Option<PathBuf> {
        let folder = listings::folder_filled_by(file)?;
        if self.changed_files.changed.iter().any(|other| other.starts_with(&folder)) {
            None
        } else {
            Some(folder)
        }
    }
}

/// Whether `candidate` is a folder in which anything has changed. A folder of manifests may have lost a file.
fn is_changed_folder(candidate: &Candidate, changes: &Changes) -> bool {
    let path = candidate.absolute_path();
    path.is_dir() && changes.touch([&path])
}

/// The folders that count as searched for the arguments at `paths`.
///
/// A shell's `environments/*` cannot name what is gone, so a folder that holds several arguments counts too.
pub(super) fn searched_folders(paths: &[PathBuf]) -> BTreeSet<PathBuf> {
    let mut searched = BTreeSet::from_iter(paths.iter().cloned());
    let mut parents = HashSet::new();
    for parent in paths.iter().filter_map(|path| path.parent()) {
        if !parents.insert(parent) {
            searched.insert(parent.into());
        }
    }
    searched
}
