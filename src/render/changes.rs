//! Which inputs a set of changed files affects.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use super::{Input, Sources};
use crate::base::diagnostic::Result;
use crate::external::git::Coverage;
use crate::external::lock::Lock;
use crate::external::opened::Opened;
use crate::jsonnet::{Dependencies, ImportSource, absolute};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    None,
    /// It may open a chart or a kustomization, which only [`Sources::open_any`] can tell.
    Possible,
    Certain,
}

/// Changed files and folders.
pub struct Changes<'a> {
    /// In each of their spellings.
    paths: HashSet<PathBuf>,
    /// Those, and all the folders that hold them.
    ways: HashSet<PathBuf>,
    deleted: Vec<PathBuf>,
    /// The files of which the list can tell. `None` if it can tell of all.
    coverage: Option<&'a Coverage>,
}

/// An absolute path with no link in it. A deleted file has only its folder left to follow.
pub fn real(path: &Path) -> PathBuf {
    let path = absolute(path);
    let followed = |above: &Path| {
        Some(
            above
                .canonicalize()
                .ok()?
                .components()
                .chain(path.strip_prefix(above).ok()?.components())
                .collect(),
        )
    };
    path.ancestors().find_map(followed).unwrap_or_else(|| path.clone())
}

/// A file may be named through a link on either side.
fn spellings(path: &Path) -> [PathBuf; 2] {
    [real(path), absolute(path)]
}

impl<'c> Changes<'c> {
    pub fn new<'a>(
        changed: impl Iterator<Item = &'a PathBuf> + Clone,
        coverage: Option<&'c Coverage>,
    ) -> Self {
        let paths: HashSet<_> = changed.clone().flat_map(|path| spellings(path)).collect();
        let ways = paths.iter().flat_map(|path| path.ancestors()).map(PathBuf::from).collect();
        Self { paths, ways, deleted: changed.filter(|path| !path.exists()).cloned().collect(), coverage }
    }

    /// Whether any of these files may have changed without being listed. One that does not exist stands for
    /// something remote, such as the base of a kustomization.
    fn may_omit(&self, used: &[PathBuf]) -> bool {
        let Some(coverage) = self.coverage else { return false };
        used.iter().any(|path| !path.exists() || !coverage.includes(&absolute(path)))
    }

    /// Whether a change is in or around any of these files and folders.
    pub fn touch<'a>(&self, used: impl IntoIterator<Item = &'a PathBuf>) -> bool {
        let mut used = used.into_iter().flat_map(|path| spellings(path));
        used.any(|path| self.ways.contains(&path) || path.ancestors().any(|above| self.paths.contains(above)))
    }

    pub fn effect_on(&self, (name, input): &(String, Input), dependencies: &Dependencies) -> Effect {
        let own = match input {
            Input::Kustomization(folder) => {
                let opened = Opened::default();
                opened.note(folder.clone());
                opened.with_their_parts()
            }
            // Its spec.json may have come or gone. Nothing else in its folder counts, unless it is imported.
            Input::Tanka(environment) => vec![environment.folder.spec_file()],
            _ => vec![name.into()],
        };
        let is_remote = |import_source: &ImportSource| matches!(import_source, ImportSource::Remote(_));
        let uses_lock = dependencies.may_resolve_images
            || matches!(input, Input::RemoteData(..))
            || dependencies.import_sources.iter().any(is_remote);
        let lock = Lock::find(&input.folder()).filter(|_| uses_lock);
        let imported = dependencies.import_sources.iter().filter_map(|import_source| {
            if let ImportSource::File(path) = import_source { Some(path) } else { None }
        });
        // A deleted file is no longer found, but may be what an import used to lead to.
        let steps = |written: &PathBuf| -> PathBuf {
            written.components().filter(|part| matches!(part, Component::Normal(_))).collect()
        };
        let was_used =
            |path: &PathBuf| dependencies.written.iter().any(|written| path.ends_with(steps(written)));
        let is_data = matches!(input, Input::Data(_) | Input::Kustomization(_));
        if is_data && self.may_omit(&own) {
            return Effect::Certain;
        }
        if self.touch(imported.chain(&own).chain(&lock)) || self.deleted.iter().any(was_used) {
            return Effect::Certain;
        }
        let is_unchanged = self.paths.is_empty() && self.coverage.is_none();
        if dependencies.may_open_more && !is_unchanged { Effect::Possible } else { Effect::None }
    }
}

impl Sources {
    /// For each input, whether a chart or kustomization that it opens has changed. One that fails counts as having done so.
    pub fn open_any(&self, changes: &Changes) -> Result<Vec<bool>> {
        let judge = |((name, _), opened): (&(String, Input), Result<Vec<PathBuf>>)| match opened {
            Ok(opened) => changes.touch(&opened) || changes.may_omit(&opened),
            Err(errors) => {
                let cause =
                    errors.0.first().map_or("", |error| error.message.lines().next().unwrap_or_default());
                self.jsonnet.notices.warn(format!("{name} counts as affected, since it may open a chart or kustomization and cannot be evaluated: {cause}"));
                true
            }
        };
        Ok(self.inputs.iter().zip(self.opened()?).map(judge).collect())
    }
}
