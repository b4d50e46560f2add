//! The local charts and kustomizations that a config has opened by path, and what they draw on in turn.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::kustomize;

#[derive(Clone, Default)]
pub struct Opened(Arc<Mutex<BTreeSet<PathBuf>>>);

impl Opened {
    pub fn note(&self, path: PathBuf) {
        self.0.lock().insert(path);
    }

    /// Those paths, all below them, and whatever links and kustomizations lead to from there.
    pub fn with_their_parts(&self) -> Vec<PathBuf> {
        let mut pending = Vec::from_iter(self.0.lock().clone());
        let (mut found, mut followed) = (Vec::new(), BTreeSet::new());
        while let Some(path) = pending.pop() {
            if let Some(real) = path.canonicalize().ok().filter(|real| followed.insert(real.clone())) {
                let entries = fs::read_dir(&real).into_iter().flatten().flatten();
                pending.extend(entries.map(|entry| entry.path()).chain(kustomize::references(&real)));
                found.push(real);
            }
            found.push(path);
        }
        found
    }
}
