//! Asks git which files have been deleted from a checkout, in its whole history.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::git::{content_at, git, paths_in};

/// One change that has deleted files.
pub struct Removal {
    /// The top of the checkout.
    pub top: PathBuf,
    /// The last revision that had the files.
    revision: String,
    /// The absolute paths of the files that have not come back, and that no later change has deleted again.
    pub deleted: Vec<PathBuf>,
    /// The absolute paths of the files that the same change has added.
    pub added: Vec<PathBuf>,
}

impl Removal {
    /// Lists the changes that have deleted files within `paths`, the latest first. An uncommitted one counts.
    /// There are none outside git, or where git cannot tell.
    pub fn within(paths: &[PathBuf]) -> Vec<Self> {
        let Some(first) = paths.first() else { return Vec::new() };
        let Some(top) = first.ancestors().find(|folder| folder.join(".git").exists()) else {
            return Vec::new();
        };
        let ask = |command: &[&str]| {
            let options = ["--no-renames", "--diff-filter=AD", "--name-status", "-z", "HEAD", "--"];
            let words = ["--no-optional-locks", "--literal-pathspecs"].iter().chain(command).chain(&options);
            let within = paths.iter().filter(|path| path.starts_with(top)).map(|path| path.as_os_str());
            git(top, &Vec::from_iter(words.map(OsStr::new).chain(within))).unwrap_or_default()
        };
        let uncommitted = ask(&["diff-index"]);
        let committed = ask(&["log", "--no-show-signature", "--no-follow", "--format=%H"]);

        let mut removals = vec![Self::at(top, "HEAD".into())];
        let mut seen = HashSet::new();
        let listing = [uncommitted, committed].concat();
        let mut words = paths_in(&listing);
        while let Some(word) = words.next() {
            let word = word.to_string_lossy();
            let status = word.trim();
            if !["A", "D"].contains(&status) {
                removals.push(Self::at(top, format!("{status}^")));
                continue;
            }
            let (Some(removal), Some(name)) = (removals.last_mut(), words.next()) else { break };
            let file = top.join(name);
            if status == "A" {
                removal.added.push(file);
            } else if !file.exists() && seen.insert(file.clone()) {
                removal.deleted.push(file);
            }
        }
        removals.retain(|removal| !removal.deleted.is_empty());
        removals
    }

    fn at(top: &Path, revision: String) -> Self {
        Self { top: top.into(), revision, deleted: Vec::new(), added: Vec::new() }
    }

    /// What a file held just before the change, if git had it then.
    pub fn content_before(&self, path: &Path) -> Option<Vec<u8>> {
        content_at(&self.top, &self.revision, path)
    }
}
