//! Asks git which files have been deleted from a checkout, in its whole history.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::git::{content_at, git, is_shallow, paths_in};

/// One commit that has deleted files.
pub struct Removal {
    /// The top of the checkout.
    pub top: PathBuf,
    /// The last revision that had the files.
    revision: String,
    /// The absolute paths of the files that have not come back, and that no later commit has deleted again.
    pub deleted: Vec<PathBuf>,
    /// The absolute paths of the files that the same commit has added.
    pub added: Vec<PathBuf>,
}

impl Removal {
    /// Lists the commits that have deleted files within `paths`, the latest first.
    /// There are none outside git, or where git cannot tell.
    pub fn within(paths: &[PathBuf]) -> Vec<Self> {
        let Some(top) = top_of(paths) else { return Vec::new() };
        let command = "--literal-pathspecs log --no-show-signature --no-follow --no-renames --format=%H \
            --diff-filter=AD --name-status -z HEAD --";
        let within = paths.iter().filter(|path| path.starts_with(top)).map(|path| path.as_os_str());
        let arguments = Vec::from_iter(command.split_whitespace().map(OsStr::new).chain(within));
        let listing = git(top, &arguments).unwrap_or_default();

        let mut removals = Vec::new();
        let mut seen = HashSet::new();
        let mut words = paths_in(&listing);
        while let Some(word) = words.next() {
            let word = word.to_string_lossy();
            let status = word.trim();
            if !["A", "D"].contains(&status) {
                let revision = format!("{status}^");
                removals.push(Self { top: top.into(), revision, deleted: Vec::new(), added: Vec::new() });
                continue;
            }
            let (Some(removal), Some(name)) = (removals.last_mut(), words.next()) else { break };
            let file = top.join(name);
            let is_latest = seen.insert(file.clone());
            if status == "A" {
                removal.added.push(file);
            } else if is_latest && !file.exists() {
                removal.deleted.push(file);
            }
        }
        removals.retain(|removal| !removal.deleted.is_empty());
        removals
    }

    /// Whether [`Self::within`] may miss a commit, since the checkout is a shallow clone.
    pub fn may_be_missed(paths: &[PathBuf]) -> bool {
        top_of(paths).is_some_and(|top| is_shallow(top) == Ok(true))
    }

    /// What a file held just before the commit, if git had it then.
    pub fn content_before(&self, path: &Path) -> Option<Vec<u8>> {
        content_at(&self.top, &self.revision, path)
    }
}

/// The top of the checkout that has the first of `paths`.
fn top_of(paths: &[PathBuf]) -> Option<&Path> {
    paths.first()?.ancestors().find(|folder| folder.join(".git").exists())
}
