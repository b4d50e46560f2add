//! The one spelling of a path by which files are compared.

use std::path::{Path, PathBuf};

use crate::jsonnet::absolute;

/// Makes `path` absolute, and follows its links. Of a deleted file, only the folders that still exist are followed.
pub fn real_path(path: &Path) -> PathBuf {
    let path = absolute(path);
    for ancestor in path.ancestors() {
        if let Ok(existing) = ancestor.canonicalize()
            && let Ok(rest) = path.strip_prefix(ancestor)
        {
            return existing.components().chain(rest.components()).collect();
        }
    }
    path
}
