//! Translates paths between a checkout and its copy.

use std::path::{Path, PathBuf};

#[derive(Clone)]
pub struct CopyPaths {
    /// The folder that stands for `/` in the copy. Its path has no link on the way.
    pub root: PathBuf,
    /// The top folder of the real checkout.
    pub top: PathBuf,
}

impl CopyPaths {
    /// Where the absolute `path` lies in the copy.
    pub fn copy_of(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// The path that a path into the copy stands for.
    pub fn original_of(&self, path: &Path) -> Option<PathBuf> {
        Some(Path::new("/").join(path.strip_prefix(&self.root).ok()?))
    }
}
