//! The local charts and kustomizations that a config has opened by path, and the files that those use.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::kustomize;
use super::vendor::listings;

/// The paths that have been opened so far. Clones share one set.
#[derive(Clone, Default)]
pub struct Opened(Arc<Mutex<BTreeSet<PathBuf>>>);

impl Opened {
    pub fn note(&self, path: PathBuf) {
        self.0.lock().insert(path);
    }

    /// The opened paths, everything below them, and whatever links, bases and `file://` dependencies lead to from there.
    pub fn with_dependencies(&self) -> Vec<PathBuf> {
        let mut pending = Vec::from_iter(self.0.lock().clone());
        let mut found = Vec::new();
        let mut followed = BTreeSet::new();
        while let Some(path) = pending.pop() {
            if let Ok(real) = path.canonicalize()
                && followed.insert(real.clone())
            {
                if let Ok(entries) = fs::read_dir(&real) {
                    pending.extend(entries.flatten().map(|entry| entry.path()));
                }
                pending.extend(kustomize::references(&real));
                pending.extend(listings::subcharts_of(&real).filter_map(|subchart| subchart.folder));
                found.push(real);
            }
            found.push(path);
        }
        found
    }
}
