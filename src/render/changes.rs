//! Which inputs a set of changed files affects.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use super::{Input, Sources, dependencies};
use crate::base::diagnostic::Result;
use crate::base::files::{absolute, real_path};
use crate::external::git::Coverage;
use crate::external::lock::Lock;
use crate::external::opened::Opened;
use crate::jsonnet::{Dependencies, ImportSource};

/// Whether the changes affect an input, as far as its imports show.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    None,
    /// The input may open a changed chart or kustomization. [`Changes::touch_charts_of`] finds out.
    Possible,
    Certain,
}

/// A list of changed files and folders.
pub struct Changes<'a> {
    /// The changed paths, in each of their spellings.
    paths: HashSet<PathBuf>,
    /// The changed paths, and all the folders that hold them.
    paths_and_ancestors: HashSet<PathBuf>,
    deleted: Vec<PathBuf>,
    /// The files whose changes the list would show. It is `None` if the list would show any file's.
    coverage: Option<&'a Coverage>,
}

impl<'a> Changes<'a> {
    pub fn new<'p>(changed: impl Iterator<Item = &'p PathBuf>, coverage: Option<&'a Coverage>) -> Self {
        let mut paths = HashSet::new();
        let mut deleted = Vec::new();
        for path in changed {
            paths.extend(spellings(path));
            if !path.exists() {
                deleted.push(path.clone());
            }
        }
        let paths_and_ancestors = paths.iter().flat_map(|path| path.ancestors()).map(PathBuf::from).collect();
        Self { paths, paths_and_ancestors, deleted, coverage }
    }

    /// Whether a change is at, below or above any of the `used` files and folders.
    pub fn touch<'p>(&self, used: impl IntoIterator<Item = &'p PathBuf>) -> bool {
        for path in used.into_iter().flat_map(|path| spellings(path)) {
            if self.paths_and_ancestors.contains(&path) {
                return true;
            }
            if path.ancestors().any(|ancestor| self.paths.contains(ancestor)) {
                return true;
            }
        }
        false
    }

    /// The effect of the changes on the input called `name`, which has these `dependencies`.
    pub fn effect_on(&self, name: &str, input: &Input, dependencies: &Dependencies) -> Effect {
        let own = own_paths(name, input);
        let is_data = matches!(input, Input::Data(_) | Input::Kustomization(_));
        if is_data && self.may_omit(&own) {
            return Effect::Certain;
        }
        let lock = lock_file_in_use(input, dependencies);
        let used = dependencies::local_files(dependencies).chain(&own).chain(&lock);
        if self.touch(used) || self.may_have_deleted_an_import(dependencies) {
            return Effect::Certain;
        }
        let is_nothing_changed = self.paths.is_empty() && self.coverage.is_none();
        if dependencies.may_open_more && !is_nothing_changed { Effect::Possible } else { Effect::None }
    }

    /// For each input of `sources`, whether a chart or a kustomization that it opens has changed.
    ///
    /// An input that cannot be evaluated counts as affected, with a warning.
    pub fn touch_charts_of(&self, sources: &Sources) -> Result<Vec<bool>> {
        let mut are_touched = Vec::new();
        for ((name, _), opened) in sources.inputs.iter().zip(dependencies::opened_by_each(sources)?) {
            match opened {
                Ok(opened) => are_touched.push(self.touch(&opened) || self.may_omit(&opened)),
                Err(errors) => {
                    let message = errors.0.first().map_or("", |error| &error.message);
                    let cause = message.lines().next().unwrap_or_default();
                    sources.jsonnet.notices.warn(format!("{name} counts as affected, since it may open a chart or kustomization and cannot be evaluated: {cause}"));
                    are_touched.push(true);
                }
            }
        }
        Ok(are_touched)
    }

    /// Whether any of the `used` files may have changed without being listed. A file that is not there or vendored stands for
    /// something remote, such as the base of a kustomization.
    fn may_omit(&self, used: &[PathBuf]) -> bool {
        let Some(coverage) = self.coverage else { return false };
        let is_covered = |path: &PathBuf| {
            if path.exists() {
                coverage.includes(&absolute(path))
            } else {
                coverage.is_listed_by_a_lock(&real_path(path))
            }
        };
        !used.iter().all(is_covered)
    }

    /// Whether a deleted file's path ends as an import is written. The import may have led there before.
    fn may_have_deleted_an_import(&self, dependencies: &Dependencies) -> bool {
        for deleted in &self.deleted {
            for written in &dependencies.written {
                let names = written.components().filter(|part| matches!(part, Component::Normal(_)));
                if deleted.ends_with(PathBuf::from_iter(names)) {
                    return true;
                }
            }
        }
        false
    }
}

/// `path` with its links followed, and as it is. Both a change and an import may name a file through a link.
fn spellings(path: &Path) -> [PathBuf; 2] {
    [real_path(path), absolute(path)]
}

/// The files and folders that an input consists of, beside its imports.
fn own_paths(name: &str, input: &Input) -> Vec<PathBuf> {
    match input {
        Input::Kustomization(folder) => {
            let opened = Opened::default();
            opened.note(folder.clone());
            opened.with_dependencies()
        }
        // Its spec.json may have come or gone. Nothing else in its folder counts, unless it is imported.
        Input::Tanka(environment) => vec![environment.folder.spec_file()],
        _ => vec![name.into()],
    }
}

/// The lock file of an input, if the input uses anything that a lock file pins.
fn lock_file_in_use(input: &Input, dependencies: &Dependencies) -> Option<PathBuf> {
    let is_remote = |import_source: &ImportSource| matches!(import_source, ImportSource::Remote(_));
    let uses_lock = dependencies.may_resolve_images
        || matches!(input, Input::RemoteData(..))
        || dependencies.import_sources.iter().any(is_remote);
    if uses_lock { Lock::find(&input.folder()) } else { None }
}
