//! Reads the local files that a config names. Some are not on disk until then: those of a library or a chart that has
//! not been vendored, and those of a base revision.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use super::kustomize;
use super::temp_checkout::TempCheckout;
use super::vendor::{Downloads, LOCK, Locator, Place, Side};
use crate::base::files::{self, absolute};

/// The files of the working tree, or of a base revision. Clones share what has been fetched.
#[derive(Clone, Default)]
pub struct LocalFiles {
    locator: Arc<Locator>,
    /// The copy that stands for the checkout. Evaluators are never freed, and must not keep it from being removed.
    base_copy: Weak<TempCheckout>,
}

/// What a path has turned out to be.
struct Located {
    /// The path after the links of local packages that `vendor` lacks.
    name: PathBuf,
    /// The same path, or at a base revision its copy.
    path: PathBuf,
    place: Place,
}

impl LocalFiles {
    pub fn new(downloads: Downloads) -> Self {
        Self { locator: Locator::new(downloads).into(), base_copy: Weak::new() }
    }

    pub fn downloads(&self) -> &Downloads {
        &self.locator.downloads
    }

    /// The same files as they were at the revision that `copy` holds.
    pub fn at_base_revision(&self, copy: &Arc<TempCheckout>) -> Self {
        Self { locator: self.locator.clone(), base_copy: Arc::downgrade(copy) }
    }

    /// The copy of the base revision, if that is being rendered.
    pub fn base_copy(&self) -> Option<Arc<TempCheckout>> {
        self.base_copy.upgrade()
    }

    fn locate(&self, name: &Path) -> Result<Located, String> {
        let copy = self.base_copy();
        let mut path = name.to_owned();
        if let Some(copy) = &copy {
            path = copy.path_in_copy(name).unwrap_or(path);
            copy.provide(&path)?;
        }
        let place = self.locator.place_of(&absolute(&path), Side(copy.as_deref()))?;
        match (&place, &copy) {
            (Place::Linked(other), _) => return self.locate(other),
            (Place::Elsewhere(other), Some(copy)) => copy.provide(other)?,
            _ => {}
        }
        Ok(Located { name: name.into(), path, place })
    }

    /// The name of the file at `path`, if there is one.
    pub fn find(&self, path: &Path) -> Result<Option<PathBuf>, String> {
        let Located { name, path, place } = self.locate(path)?;
        Ok(if place.is_file(&path, self.downloads())? { Some(name) } else { None })
    }

    pub fn read(&self, path: &Path) -> Result<Vec<u8>, String> {
        let Located { path, place, .. } = self.locate(path)?;
        place.read(&path, self.downloads())
    }

    /// Whether `path` is a folder on disk.
    pub fn is_folder(&self, path: &Path) -> bool {
        if let Some(copy) = self.base_copy() {
            // An error comes again when something in the folder is opened.
            let _ = copy.provide(path);
        }
        path.is_dir()
    }

    /// Makes the chart or kustomization at `path` ready for a program. Gives its name, and the path to pass to the program.
    pub fn open(&self, path: &Path) -> Result<(PathBuf, PathBuf), String> {
        let Located { name, path, place } = self.locate(path)?;
        let for_program = place.for_a_program(&path, self.downloads())?;
        match self.base_copy() {
            Some(copy) => copy.provide_with_references(&for_program)?,
            None => self.locator.check_chartfiles_above(&absolute(&path))?,
        }
        for file in kustomize::used_by(&for_program) {
            self.require_current(&file)?;
        }
        Ok((name, for_program))
    }

    /// Fails if `file`, which is read from disk as it is, differs from what a lock says of it.
    pub fn require_current(&self, file: &Path) -> Result<(), String> {
        if self.base_copy().is_some() {
            return Ok(());
        }
        let Located { path, place, .. } = self.locate(file)?;
        if matches!(place, Place::AsNamed)
            || place.read(&path, self.downloads()).ok() == std::fs::read(file).ok()
        {
            return Ok(());
        }
        Err(format!("{} does not match {LOCK}; run `kubemeld vendor`", files::shown(file)))
    }
}
