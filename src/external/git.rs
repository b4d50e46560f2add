//! Runs git, and asks it what has changed in a checkout since its merge base with a revision.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::vendor::listings;
use crate::base::files::real_path;

/// The files whose changes git reports.
pub struct Coverage {
    top: PathBuf,
    /// The files and folders that git ignores.
    ignored: BTreeSet<PathBuf>,
    /// The folders whose content is fixed by a file that git tracks.
    vendored: BTreeSet<PathBuf>,
}

impl Coverage {
    /// Whether git reports a change to this absolute path, or to the file that lists it.
    pub fn includes(&self, path: &Path) -> bool {
        let real = real_path(path);
        if self.is_listed_by_a_lock(path) || self.is_listed_by_a_lock(&real) {
            return true;
        }
        real.starts_with(&self.top) && !real.ancestors().any(|above| self.ignored.contains(above))
    }

    /// Whether a file that git tracks decides what this absolute path holds, so that the path need not exist.
    pub fn is_listed_by_a_lock(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.vendored.contains(above))
    }
}

/// What has changed in a checkout since its merge base with a revision.
pub struct ChangedFiles {
    /// The top of the checkout, with no link on the way.
    pub top: PathBuf,
    /// The merge base.
    commit: String,
    /// The absolute paths of the changed files.
    /// Uncommitted and untracked files count, and a renamed one under both names.
    pub changed: BTreeSet<PathBuf>,
}

/// Runs git in `folder`. Gives its standard output, or as the error its standard error.
pub(super) fn git<S: AsRef<OsStr>>(folder: &Path, arguments: &[S]) -> Result<Vec<u8>, String> {
    output_of(command_in(folder).args(arguments))
}

/// A git command for the checkout that holds `folder`.
///
/// A git hook is given variables that name a checkout, and may be relative.
/// They are removed, so that the folder alone counts.
pub(super) fn command_in(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder);
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"] {
        git.env_remove(variable);
    }
    git
}

/// Runs a git command. Gives its standard output, or as the error its standard error.
pub(super) fn output_of(git: &mut Command) -> Result<Vec<u8>, String> {
    let output = git.stdin(Stdio::null()).output();
    let output = output.map_err(|error| format!("cannot run git: {error}"))?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(String::from_utf8_lossy(&output.stderr).trim().into())
    }
}

/// The commit at which a checkout parted from a revision.
/// What the revision has gained since then is others' work, and no change of this checkout.
pub(super) struct MergeBase {
    /// The top folder of the checkout.
    pub top: PathBuf,
    pub commit: String,
}

impl MergeBase {
    /// Finds the merge base of `revision` and `HEAD`, in the checkout that holds `folder`.
    pub fn find(revision: &str, folder: &Path) -> Result<Self, String> {
        let top = git(folder, &["rev-parse", "--show-toplevel"])?;
        let top = PathBuf::from(OsStr::from_bytes(top.strip_suffix(b"\n").unwrap_or(&top)));
        let revision_commit = commit_of(revision, &top)?;
        let commit = merge_base(&top, &revision_commit)?;
        Ok(Self { top, commit })
    }
}

/// The hash of the one commit that `revision` names.
fn commit_of(revision: &str, top: &Path) -> Result<String, String> {
    if revision.contains("..") {
        return Err("it must name one commit, and no range; name only the branch to compare with".into());
    }
    let commit = git(top, &["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
        .map_err(|_| "git knows no such commit; a shallow clone must fetch it first")?;
    let commit = String::from_utf8_lossy(&commit).trim().to_owned();
    if !commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err("it must name one commit".into());
    }
    Ok(commit)
}

/// Whether the checkout at `top` has `commit`. A partial clone does not fetch it to find out.
pub(super) fn has_commit(top: &Path, commit: &str) -> bool {
    let arguments = ["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{commit}^{{commit}}")];
    output_of(command_in(top).env("GIT_NO_LAZY_FETCH", "1").args(arguments)).is_ok()
}

pub(super) fn is_shallow(top: &Path) -> Result<bool, String> {
    Ok(git(top, &["rev-parse", "--is-shallow-repository"])?.starts_with(b"true"))
}

fn merge_base(top: &Path, commit: &str) -> Result<String, String> {
    if let Ok(base) = git(top, &["merge-base", commit, "HEAD"]) {
        return Ok(String::from_utf8_lossy(&base).trim().into());
    }
    if is_shallow(top)? {
        return Err("this shallow clone lacks its merge base with HEAD; run `git fetch --unshallow`".into());
    }
    Err("it has no commit in common with HEAD; name a revision that HEAD descends from".into())
}

/// The paths in what git prints with `-z`.
pub(super) fn paths_in(listing: &[u8]) -> impl Iterator<Item = &Path> {
    listing
        .split(|byte| *byte == 0)
        .filter(|name| !name.is_empty())
        .map(|name| Path::new(OsStr::from_bytes(name)))
}

/// Splits each entry that git has listed at its first `separator`, into a head and a path below `top`.
pub(super) fn split_entries(listed: &[u8], separator: u8, top: &Path) -> Vec<(String, PathBuf)> {
    let mut entries = Vec::new();
    for entry in listed.split(|byte| *byte == 0) {
        if let Some(at) = entry.iter().position(|byte| *byte == separator) {
            entries.push((
                String::from_utf8_lossy(&entry[..at]).into(),
                top.join(OsStr::from_bytes(&entry[at + 1..])),
            ));
        }
    }
    entries
}

/// The absolute paths of the files and folders that git ignores, in the checkout at `top`.
pub(super) fn ignored_paths(top: &Path) -> Result<BTreeSet<PathBuf>, String> {
    let listed = git(top, &["ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard"])?;
    Ok(paths_in(&listed).map(|name| top.join(name).components().collect()).collect())
}

impl ChangedFiles {
    /// Asks git what has changed since `revision`, in the checkout that holds `folder`.
    pub fn since(revision: &str, folder: &Path) -> Result<Self, String> {
        let MergeBase { top, commit } = MergeBase::find(revision, folder)?;
        let tracked = git(
            &top,
            &["diff", "--name-only", "-z", "--no-renames", "--ignore-submodules=none", &commit, "--"],
        )?;
        let untracked = git(&top, &["ls-files", "-z", "--others", "--exclude-standard"])?;
        let changed = paths_in(&[tracked, untracked].concat()).map(|name| top.join(name)).collect();
        Ok(Self { changed, top, commit })
    }

    /// Which files of the checkout git would report a change to.
    pub fn coverage(&self) -> Result<Coverage, String> {
        let tracked = git(&self.top, &["ls-files", "-z"])?;
        let vendored = paths_in(&tracked).filter_map(|name| listings::folder_pinned_by(&self.top.join(name)));
        Ok(Coverage {
            top: self.top.clone(),
            ignored: ignored_paths(&self.top)?,
            vendored: vendored.collect(),
        })
    }

    /// What a file held at the revision, if it existed.
    pub fn content(&self, path: &Path) -> Option<Vec<u8>> {
        content_at(&self.top, &self.commit, path)
    }
}

/// What the file at this absolute path held at `revision`, in the checkout at `top`, if it existed.
pub(super) fn content_at(top: &Path, revision: &str, path: &Path) -> Option<Vec<u8>> {
    let relative = path.strip_prefix(top).ok()?;
    let name = [revision.as_bytes(), b":", relative.as_os_str().as_bytes()].concat();
    git(top, &[OsStr::new("cat-file"), OsStr::new("blob"), OsStr::from_bytes(&name)]).ok()
}
