//! Tells whether a newer commit than the run's own has deployed an object: by git where it can tell, and else by time.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use parking_lot::Mutex;

use super::git::{git, has_commit, is_shallow};
use super::origin_history::is_same_repository;
use crate::object::origin::{CommitOrder, Origin};

/// All that the order of another commit depends on, in one checkout.
#[derive(PartialEq, Eq, Hash)]
struct Question {
    root: PathBuf,
    repository: Option<String>,
    commit: String,
    commit_time: Option<i64>,
}

/// Where the commit of `theirs` stands, seen from that of `ours`. git is asked once for each commit.
pub fn compare(ours: &Origin, theirs: &Origin) -> CommitOrder {
    static ANSWERS: LazyLock<Mutex<HashMap<Question, CommitOrder>>> = LazyLock::new(Mutex::default);
    let (Some(root), Some(our_commit), Some(their_commit)) = (&ours.root, &ours.commit, &theirs.commit)
    else {
        return CommitOrder::NotNewer;
    };
    // The commit comes from the cluster, and git must not take it for a branch or an option.
    let is_a_hash = !their_commit.is_empty() && their_commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    if our_commit == their_commit || !is_a_hash {
        return CommitOrder::NotNewer;
    }
    let question = Question {
        root: root.clone(),
        repository: theirs.repo_path.repository.clone(),
        commit: their_commit.clone(),
        commit_time: theirs.commit_time,
    };
    let ask = || {
        if !is_same_repository(ours, theirs, root) {
            return CommitOrder::NotNewer;
        }
        let by_git = by_ancestry(root, our_commit, their_commit);
        by_git.unwrap_or_else(|| by_time(ours.commit_time, theirs.commit_time))
    };
    *ANSWERS.lock().entry(question).or_insert_with(ask)
}

/// The order by the history that the checkout at `root` has, or `None` if that is too little to tell.
fn by_ancestry(root: &Path, ours: &str, theirs: &str) -> Option<CommitOrder> {
    let text =
        |arguments: &[&str]| Some(String::from_utf8_lossy(&git(root, arguments).ok()?).trim().to_owned());
    if has_commit(root, theirs) {
        match text(&["merge-base", ours, theirs]) {
            Some(base) if base == ours => return Some(CommitOrder::Newer),
            Some(base) if base == theirs => return Some(CommitOrder::NotNewer),
            Some(_) => return Some(CommitOrder::Diverged),
            None if is_shallow(root) == Ok(false) => return Some(CommitOrder::Diverged),
            None => {}
        }
    }
    // A commit names its parents even where a shallow clone lacks them.
    let our_commit = text(&["cat-file", "commit", ours])?;
    let mut headers = our_commit.lines().take_while(|line| !line.is_empty());
    if headers.any(|line| line.strip_prefix("parent ") == Some(theirs)) {
        return Some(CommitOrder::NotNewer);
    }
    None
}

/// The order of a commit that the checkout lacks, by the committer times. One of the same second may be newer.
///
/// An earlier one does not count as diverged, since the commit of a pull request is often gone once that is merged.
fn by_time(ours: Option<i64>, theirs: Option<i64>) -> CommitOrder {
    match ours.zip(theirs) {
        Some((ours, theirs)) if theirs >= ours => CommitOrder::Newer,
        _ => CommitOrder::NotNewer,
    }
}
