//! What each imported file's value rests on, so that the next environment can keep the values that still hold.
//!
//! A value depends only on its file's text, on what that file has imported, and on what its `std` has told it.
//! A function that an environment calls leaves nothing behind in the file that defines it.

use std::collections::{HashMap, HashSet};

use crate::jsonnet::{ImportSource, Resolver};

#[derive(Default)]
pub struct ImportGraph {
    importers: HashMap<ImportSource, HashSet<ImportSource>>,
    /// Where each import led that was not beside its file, and so may lead elsewhere next time.
    searches: HashMap<(ImportSource, String), Option<ImportSource>>,
    /// The files whose values hold for one environment alone.
    bound: HashSet<ImportSource>,
}

impl ImportGraph {
    pub fn note_import(&mut self, importer: &ImportSource, imported: &ImportSource) {
        self.importers.entry(imported.clone()).or_default().insert(importer.clone());
    }

    pub fn note_search(&mut self, importer: &ImportSource, path: &str, found: Option<&ImportSource>) {
        let is_beside = match (importer, found) {
            (ImportSource::File(file), Some(ImportSource::File(found))) => {
                file.with_file_name(path) == *found
            }
            _ => false,
        };
        if !is_beside {
            self.searches.insert((importer.clone(), path.into()), found.cloned());
        }
    }

    /// Finds an importer and what it imports, for which `is_meant` is true, on any chain of imports that
    /// leads to `import_source`.
    pub fn find_import_of<'a>(
        &'a self,
        import_source: &'a ImportSource,
        is_meant: impl Fn(&ImportSource, &ImportSource) -> bool,
    ) -> Option<(&'a ImportSource, &'a ImportSource)> {
        let mut pending = vec![import_source];
        let mut seen = HashSet::new();
        while let Some(imported) = pending.pop() {
            for importer in self.importers.get(imported).into_iter().flatten() {
                if is_meant(importer, imported) {
                    return Some((importer, imported));
                }
                pending.extend(seen.insert(importer).then_some(importer));
            }
        }
        None
    }

    pub fn bind(&mut self, import_source: &ImportSource) {
        self.bound.insert(import_source.clone());
    }

    /// Forgets, and gives, the files whose values may be wrong under `resolver`: those that are `spent`, those
    /// that were bound or would now import something else, and all that have imported any of these.
    pub fn cut(
        &mut self,
        resolver: &Resolver,
        spent: impl Iterator<Item = ImportSource>,
    ) -> HashSet<ImportSource> {
        let mut pending: Vec<_> = spent.chain(self.bound.drain()).collect();
        let moved =
            self.searches.iter().filter(|((from, path), found)| resolver.find(from, path).ok() != **found);
        pending.extend(moved.map(|((from, _), _)| from.clone()));
        let mut stale = HashSet::new();
        while let Some(import_source) = pending.pop() {
            pending.extend(self.importers.remove(&import_source).into_iter().flatten());
            stale.insert(import_source);
        }
        self.searches.retain(|(from, _), _| !stale.contains(from));
        for importers in self.importers.values_mut() {
            importers.retain(|importer| !stale.contains(importer));
        }
        stale
    }
}
