//! Asks git what has changed in a checkout since a revision.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub struct History {
    /// The top of the checkout, with no link on the way.
    pub top: PathBuf,
    commit: String,
    /// Absolute paths. Uncommitted and untracked files count, and a renamed one under both names.
    pub changed: BTreeSet<PathBuf>,
}

fn git<S: AsRef<OsStr>>(folder: &Path, arguments: &[S]) -> Result<Vec<u8>, String> {
    let output = Command::new("git").args(arguments).current_dir(folder).stdin(Stdio::null()).output();
    let output = output.map_err(|error| format!("cannot run git: {error}"))?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(String::from_utf8_lossy(&output.stderr).trim().into())
    }
}

impl History {
    /// Of the checkout that holds `folder`.
    pub fn since(revision: &str, folder: &Path) -> Result<Self, String> {
        let top = git(folder, &["rev-parse", "--show-toplevel"])?;
        let top = PathBuf::from(OsStr::from_bytes(top.strip_suffix(b"\n").unwrap_or(&top)));
        let commit =
            git(&top, &["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
                .map_err(|_| "git knows no such commit; a shallow clone must fetch it first")?;
        let commit = String::from_utf8_lossy(&commit).trim().to_owned();
        if !commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err("it must name one commit".into());
        }
        let tracked = git(
            &top,
            &["diff", "--name-only", "-z", "--no-renames", "--ignore-submodules=none", &commit, "--"],
        )?;
        let untracked = git(&top, &["ls-files", "-z", "--others", "--exclude-standard"])?;
        let names = [tracked, untracked].concat();
        let names = names.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        Ok(Self { changed: names.map(|name| top.join(OsStr::from_bytes(name))).collect(), top, commit })
    }

    /// What a file held at the revision, if it existed.
    pub fn content(&self, path: &Path) -> Option<Vec<u8>> {
        let name = [self.commit.as_bytes(), b":", path.strip_prefix(&self.top).ok()?.as_os_str().as_bytes()]
            .concat();
        git(&self.top, &[OsStr::new("cat-file"), OsStr::new("blob"), OsStr::from_bytes(&name)]).ok()
    }
}
