//! Compares the origin that a live object notes with the run's own, and asks git where the two texts cannot tell.

use std::path::Path;

use super::git::git;
use crate::object::lineage::{Home, Lineage};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OriginMatch {
    Same,
    /// Its entry points have been removed from the run's repository, as by a rename.
    Removed,
    Other,
    /// The run has no source to compare with. It applies a reviewed plan, or deletes by a tag.
    NoSource,
}

pub fn compare(ours: &Lineage, theirs: &Lineage) -> OriginMatch {
    let Some(root) = &ours.root else { return OriginMatch::NoSource };
    let mut their_home = theirs.home.clone();
    if ours.home.paths.iter().all(|path| Path::new(path).is_relative()) {
        make_relative(&mut their_home, root);
    }
    if !is_same_repository(ours, theirs, root) || !ours.home.agrees_on_namespace(&their_home) {
        return OriginMatch::Other;
    }
    if ours.home.may_be(&their_home) {
        return OriginMatch::Same;
    }
    let paths = &their_home.paths;
    if !paths.is_empty() && paths.iter().all(|path| is_removed(path, root, ours, theirs)) {
        return OriginMatch::Removed;
    }
    OriginMatch::Other
}

/// A config may have been deployed from this folder before that was a checkout.
fn make_relative(home: &mut Home, root: &Path) {
    for path in &mut home.paths {
        if let Ok(relative) = Path::new(path).strip_prefix(root) {
            *path = relative.display().to_string();
        }
    }
}

/// Where either has no remote, the repository is known by its commits.
fn is_same_repository(ours: &Lineage, theirs: &Lineage, root: &Path) -> bool {
    if ours.home.repository.is_some() && theirs.home.repository.is_some() {
        return ours.home.may_share_repository(&theirs.home);
    }
    match &theirs.commit {
        Some(commit) => theirs.commit == ours.commit || has_commit(root, commit) || is_shallow(root),
        None => true,
    }
}

/// A file that the checkout lacks may also have been added later, or on another branch, or be left out of a sparse checkout.
fn is_removed(path: &str, root: &Path, ours: &Lineage, theirs: &Lineage) -> bool {
    if Path::new(path).is_absolute() || root.join(path).exists() {
        return false;
    }
    let Some(indexed) = output(root, &["ls-files", "-t", "--", path]) else { return false };
    if indexed.starts_with('S') {
        return false;
    }
    let was_committed = output(root, &["rev-list", "--max-count=1", "HEAD", "--", path])
        .is_some_and(|commit| !commit.is_empty());
    let is_older = theirs.commit_time.zip(ours.commit_time).is_some_and(|(theirs, ours)| theirs < ours);
    was_committed || is_older && is_shallow(root)
}

fn has_commit(root: &Path, commit: &str) -> bool {
    output(root, &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{commit}^{{commit}}")])
        .is_some()
}

fn is_shallow(root: &Path) -> bool {
    output(root, &["rev-parse", "--is-shallow-repository"]).is_some_and(|answer| answer == "true")
}

/// `None` if git fails. The paths come from the cluster, and are no patterns.
fn output(root: &Path, arguments: &[&str]) -> Option<String> {
    let printed = git(root, &[&["--literal-pathspecs"], arguments].concat()).ok()?;
    Some(String::from_utf8_lossy(&printed).trim().into())
}
