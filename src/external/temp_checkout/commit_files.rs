//! The files of one commit of a checkout or a submodule, and how they differ from its working tree. Listing them reads no blob.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::external::git::{command_in, git, ignored_paths, output_of, paths_in, split_entries};

/// How many paths go to one run of git.
const PATHS_AT_ONCE: usize = 500;

#[derive(Clone, PartialEq)]
pub enum Kind {
    File,
    Link,
    /// A submodule, with its commit.
    Submodule(String),
}

/// All paths are absolute ones of the working tree.
pub struct CommitFiles {
    top: PathBuf,
    commit: String,
    /// The index through which git writes files. It is made when it is first needed.
    index: PathBuf,
    /// The paths at which the working tree may differ from the commit.
    changed: HashSet<PathBuf>,
    /// The files and folders of the working tree that git ignores.
    pub ignored: BTreeSet<PathBuf>,
}

impl CommitFiles {
    /// Lists `commit` in the checkout at `top`. Gives its entries too, but for those that a sparse checkout leaves out,
    /// which would otherwise look deleted.
    pub fn list(top: &Path, commit: &str, index: PathBuf) -> Result<(Self, Vec<(PathBuf, Kind)>), String> {
        let changed =
            git(top, &["diff-index", "-z", "--name-only", "--ignore-submodules=all", commit, "--"])?;
        let changed = paths_in(&changed).map(|name| top.join(name)).collect();
        let mut files =
            Self { top: top.into(), commit: commit.into(), index, changed, ignored: ignored_paths(top)? };

        // git has been told not to look at a file with any tag but `H`.
        let mut left_out = HashSet::new();
        for (tag, path) in split_entries(&git(top, &["ls-files", "-z", "-v"])?, b' ', top) {
            if tag.eq_ignore_ascii_case("S") && !path.exists() {
                left_out.insert(path);
            } else if tag != "H" {
                files.changed.insert(path);
            }
        }
        let mut entries = Vec::new();
        for (head, path) in split_entries(&git(top, &["ls-tree", "-r", "-z", commit])?, b'\t', top) {
            // The head is `MODE TYPE OBJECT`.
            let kind = match head.strip_prefix("160000 commit ") {
                Some(commit) => Kind::Submodule(commit.into()),
                None if head.starts_with("120000 ") => Kind::Link,
                None => Kind::File,
            };
            if !left_out.contains(&path) {
                entries.push((path, kind));
            }
        }
        Ok((files, entries))
    }

    /// Whether the working tree may have something else at `path` than the commit has.
    pub fn has_changed(&self, path: &Path) -> bool {
        self.changed.contains(path)
    }

    pub fn is_ignored(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.ignored.contains(above))
    }

    /// Has git write these files of the commit below `folder`, which stands for the top of the checkout.
    pub fn check_out(&self, paths: &[PathBuf], folder: &Path) -> Result<(), String> {
        if !self.index.exists() {
            output_of(self.with_own_index().args(["read-tree", "--no-sparse-checkout", &self.commit]))?;
        }
        for some in paths.chunks(PATHS_AT_ONCE) {
            let names = some.iter().filter_map(|path| path.strip_prefix(&self.top).ok());
            let mut git = self.with_own_index();
            git.args(["checkout-index", "--force", "--prefix"]).arg(folder.join("")).arg("--").args(names);
            output_of(&mut git)?;
        }
        Ok(())
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    fn with_own_index(&self) -> Command {
        let mut git = command_in(&self.top);
        let settings = [
            "core.splitIndex=false",
            "core.fsmonitor=false",
            "core.hooksPath=/dev/null",
            "index.sparse=false",
        ];
        for setting in settings {
            git.args(["-c", setting]);
        }
        git.env("GIT_INDEX_FILE", &self.index);
        git
    }
}
