//! Reads the local files that a config names. Some are not on disk until then: those of a library or a chart that has
//! not been vendored, and those of a base revision.

use std::collections::HashSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use super::kustomize;
use super::temp_checkout::TempCheckout;
use super::vendor::{Downloads, Locator, Place, Side};
use crate::base::files::{self, absolute, follow_links};

/// How many local packages may lead to each other.
const MAX_LINKED_PACKAGES: usize = 8;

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
        let side = copy.as_deref().map_or(Side::WorkingTree, Side::Base);
        let mut name = name.to_owned();
        for _ in 0..MAX_LINKED_PACKAGES {
            let path = match &copy {
                Some(copy) => copy.provide_for(&name)?,
                None => name.clone(),
            };
            let place = self.place_of(&path, side)?;
            if let (Place::Elsewhere(other), Some(copy)) = (&place, &copy) {
                copy.provide(other)?;
            }
            match place {
                Place::Linked(other) => name = other,
                place => return Ok(Located { name, path, place }),
            }
        }
        Err("the project's local packages lead to each other, in a cycle".into())
    }

    /// Where the content of `path` is. A link may lead into a `vendor` or a chart.
    fn place_of(&self, path: &Path, side: Side) -> Result<Place, String> {
        let named = absolute(path);
        let place = self.locator.place_of(&named, side)?;
        if !matches!(place, Place::AsNamed) {
            return Ok(place);
        }
        let real = follow_links(&named);
        // A base revision's link to the working tree leads to what both sides share.
        let is_shared = matches!(side, Side::Base(copy) if copy.original_of(&real).is_none());
        if real == named || is_shared { Ok(Place::AsNamed) } else { self.locator.place_of(&real, side) }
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
        if self.base_copy().is_none() {
            self.locator.check_chartfiles_above(&absolute(&path))?;
        }
        let mut pending = vec![for_program.clone()];
        let mut visited = HashSet::new();
        while let Some(folder) = pending.pop() {
            if !visited.insert(files::real_path(&folder)) {
                continue;
            }
            self.require_on_disk(&folder)?;
            if let Some(copy) = self.base_copy() {
                copy.provide_with_references(&folder)?;
            }
            pending.extend(kustomize::references(&files::real_path(&folder)));
        }
        Ok((name, for_program))
    }

    /// Sees to it that the disk has for `path` what a lock says, for a caller that reads it from there.
    /// The copy of a base revision is given that. The checkout is only compared.
    pub fn require_on_disk(&self, path: &Path) -> Result<(), String> {
        let Located { path, place, .. } = self.locate(path)?;
        let Some(copy) = self.base_copy() else { return self.locator.require_on_disk(&path, &place) };
        let link = follow_links(&path);
        let content = place.for_a_program(&path, self.downloads())?;
        if link.exists() || !content.exists() || copy.original_of(&link).is_none() {
            return Ok(());
        }
        let linked =
            std::fs::create_dir_all(link.parent().unwrap_or(&link)).and_then(|()| symlink(content, &link));
        match linked {
            // Another environment may have been quicker.
            Err(error) if !link.exists() => {
                Err(format!("cannot copy {}: {error}", copy.as_original(&path.to_string_lossy())))
            }
            _ => Ok(()),
        }
    }
}
