//! A checkout as it was at a revision, in a temporary folder. The checkout and its index are only read.
//!
//! A file is written only when it is asked for, so that git fetches no blob, runs no filter and opens no submodule in vain.
//!
//! The copy lies at the checkout's whole path below that folder, among links to all else on the way there. So a
//! relative path leads where it did, even out of the checkout and back in.

mod commit_files;
mod copy_paths;
mod subcharts;
mod writer;

use std::collections::HashSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use copy_paths::CopyPaths;
use parking_lot::Mutex;
use tempfile::TempDir;
use writer::Writer;

use super::git::MergeBase;
use super::kustomize;
use super::vendor::chartfile::CHART_YAML;
use super::vendor::listings::SUBCHARTS;
use crate::base::files;
use crate::base::notice::Notices;

/// A copy of a checkout at the base revision. It is deleted when it is dropped.
pub struct TempCheckout {
    _folder: TempDir,
    paths: CopyPaths,
    writer: Mutex<Writer>,
    /// The charts and kustomizations that are complete.
    complete: Mutex<HashSet<PathBuf>>,
    /// A chart's folder of dependencies that git lacks and whose lock has changed, so that what it held is unknown.
    unknown_folder: Mutex<Option<PathBuf>>,
}

fn copy_error(error: io::Error) -> String {
    format!("cannot copy it to a temporary folder: {error}")
}

impl TempCheckout {
    /// Starts a copy of the checkout that holds `inside`.
    /// The folder `start` exists in the copy too, even if it lies outside the checkout.
    pub fn of(revision: &str, inside: &Path, start: &Path, notices: &Notices) -> Result<Self, String> {
        let MergeBase { top, commit } = MergeBase::find(revision, inside)?;
        let folder = files::scratch_folder().map_err(copy_error)?;
        let scratch = folder.path().canonicalize().map_err(copy_error)?;
        let paths = CopyPaths { root: scratch.join("root"), top: top.clone() };
        fs::create_dir_all(paths.copy_of(&top)).map_err(copy_error)?;
        let mut writer = Writer::new(paths.clone(), scratch, revision, notices);
        writer.add_commit(&top, &commit)?;
        writer.provide(start)?;
        fs::create_dir_all(paths.copy_of(start)).map_err(copy_error)?;
        for above in top.ancestors().chain(start.ancestors()).filter(|above| !above.starts_with(&top)) {
            for entry in fs::read_dir(above).into_iter().flatten().flatten() {
                // This fails for the folders on the way to the checkout, which are there already.
                let _ = symlink(entry.path(), paths.copy_of(&entry.path()));
            }
        }
        Ok(Self {
            _folder: folder,
            paths,
            writer: writer.into(),
            complete: Mutex::default(),
            unknown_folder: Mutex::default(),
        })
    }

    /// The top folder of the real checkout.
    pub fn top(&self) -> &Path {
        &self.paths.top
    }

    /// Where the absolute `path` lies in the copy.
    pub fn copy_of(&self, path: &Path) -> PathBuf {
        self.paths.copy_of(path)
    }

    /// The path that a path into the copy stands for.
    pub fn original_of(&self, path: &Path) -> Option<PathBuf> {
        self.paths.original_of(path)
    }

    /// The copy of an absolute path that leads into the checkout, or `None` if it leads elsewhere.
    ///
    /// Links are followed only as far as the checkout, since those within it may have changed.
    pub fn path_in_copy(&self, path: &Path) -> Option<PathBuf> {
        if path.starts_with(&self.paths.root) {
            return None;
        }
        let ancestors = Vec::from_iter(path.ancestors());
        for above in ancestors.into_iter().rev() {
            if let Ok(real) = above.canonicalize()
                && real.starts_with(self.top())
                && let Ok(rest) = path.strip_prefix(above)
            {
                return Some(self.copy_of(&real).components().chain(rest.components()).collect());
            }
        }
        None
    }

    /// Rewrites each path into the copy that `text` holds to the path that it stands for.
    pub fn as_original(&self, text: &str) -> String {
        text.replace(&*self.paths.root.to_string_lossy(), "")
    }

    /// Whether git ignores this path of the checkout.
    pub fn is_ignored(&self, path: &Path) -> bool {
        self.writer.lock().commit_holding(path).is_some_and(|commit| commit.is_ignored(path))
    }

    pub fn unknown_folder(&self) -> Option<PathBuf> {
        self.unknown_folder.lock().clone()
    }

    /// Writes the file or makes the folder at `path` in the copy, if the revision has it.
    pub fn provide(&self, path: &Path) -> Result<(), String> {
        match self.original_of(path) {
            Some(original) => self.writer.lock().provide(&original).map(drop),
            None => Ok(()),
        }
    }

    /// Gives the path in the copy that stands for `path`, and writes what the revision has there.
    pub fn provide_for(&self, path: &Path) -> Result<PathBuf, String> {
        let in_copy = self.path_in_copy(path).unwrap_or(path.into());
        self.provide(&in_copy)?;
        // A link that git ignores, or one outside the checkout, may lead back to a tracked file.
        let real = files::real_path(&in_copy);
        if !real.starts_with(self.top()) || real.starts_with(&self.paths.root) || self.is_ignored(&real) {
            return Ok(in_copy);
        }
        let behind_the_link = self.copy_of(&real);
        self.provide(&behind_the_link)?;
        Ok(behind_the_link)
    }

    /// Writes each file below `folder` whose path from there `is_wanted`.
    pub fn provide_below(&self, folder: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> Result<(), String> {
        match self.original_of(folder) {
            Some(original) => self.writer.lock().provide_below(&original, is_wanted).map(drop),
            None => Ok(()),
        }
    }

    /// Writes a whole chart or kustomization, and all that its links, bases and dependencies lead to.
    pub fn provide_with_references(&self, path: &Path) -> Result<(), String> {
        let mut complete = self.complete.lock();
        let mut writer = self.writer.lock();
        let mut pending = Vec::from_iter(self.original_of(path));
        let mut visited = HashSet::new();
        while let Some(named) = pending.pop() {
            let Some(folder) = writer.provide(&named)? else { continue };
            if complete.contains(&folder) || !visited.insert(folder.clone()) {
                continue;
            }
            pending.extend(writer.provide_below(&folder, &|_| true)?);
            let copy = self.copy_of(&folder);
            pending.extend(kustomize::references(&copy).iter().filter_map(|base| self.original_of(base)));
            if copy.join(CHART_YAML).is_file() {
                let added = subcharts::add_to(&folder, &self.paths, &writer).map_err(copy_error)?;
                pending.extend(added.folders);
                if added.has_unknown {
                    self.unknown_folder.lock().get_or_insert(folder.join(SUBCHARTS));
                }
            }
        }
        complete.extend(visited);
        Ok(())
    }
}
