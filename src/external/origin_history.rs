//! Compares a live object's origin with the run's own, and asks git where the two annotations cannot tell.

use std::path::{Path, PathBuf};

use super::git::{git, has_commit, is_shallow};
use crate::object::origin::{Origin, OriginMatch, RepoPath};

/// How many renames of one entry point are followed.
const MAX_RENAMES: usize = 20;

/// Whether [`compare`] would give `Same`. It asks git only if the paths agree.
pub fn is_same(ours: &Origin, theirs: &Origin) -> bool {
    let Some(root) = &ours.root else { return false };
    ours.repo_path.may_be(&as_seen_from(ours, theirs, root)) && is_same_repository(ours, theirs, root)
}

/// How the origin `theirs`, of a live object, relates to the run's origin `ours`.
pub fn compare(ours: &Origin, theirs: &Origin) -> OriginMatch {
    let Some(root) = &ours.root else { return OriginMatch::Unknown };
    let their_repo_path = as_seen_from(ours, theirs, root);
    if !is_same_repository(ours, theirs, root) || !ours.repo_path.agrees_on_namespace(&their_repo_path) {
        return OriginMatch::Other;
    }
    if ours.repo_path.may_be(&their_repo_path) {
        return OriginMatch::Same;
    }
    let matches = Vec::from_iter(
        their_repo_path.paths.iter().map(|path| match_of_entry_point(path, root, ours, theirs)),
    );
    let by_precedence = [OriginMatch::Other, OriginMatch::Absent, OriginMatch::Renamed, OriginMatch::Removed];
    by_precedence.into_iter().find(|one| matches.contains(one)).unwrap_or(OriginMatch::Other)
}

/// The entry points of `theirs`, written as those of `ours` are.
///
/// They may be absolute, since a config may have been deployed from this folder before it was a checkout.
fn as_seen_from(ours: &Origin, theirs: &Origin, root: &Path) -> RepoPath {
    let mut repo_path = theirs.repo_path.clone();
    if ours.repo_path.paths.iter().all(|path| Path::new(path).is_relative()) {
        for path in &mut repo_path.paths {
            if let Ok(relative) = Path::new(path).strip_prefix(root) {
                *path = relative.display().to_string();
            }
        }
    }
    repo_path
}

/// Whether both origins may be of one repository. Where either has no remote, the repository is known by its commits.
pub(super) fn is_same_repository(ours: &Origin, theirs: &Origin, root: &Path) -> bool {
    if ours.repo_path.repository.is_some() && theirs.repo_path.repository.is_some() {
        return ours.repo_path.may_share_repository(&theirs.repo_path);
    }
    match &theirs.commit {
        Some(commit) => {
            theirs.commit == ours.commit || has_commit(root, commit) || is_shallow(root) == Ok(true)
        }
        None => true,
    }
}

/// What has become of `path`, which is an entry point of `theirs`.
///
/// A file that the checkout lacks has not always been removed. It may have been added later or on another branch,
/// be generated, or be left out of a sparse checkout.
fn match_of_entry_point(path: &str, root: &Path, ours: &Origin, theirs: &Origin) -> OriginMatch {
    if Path::new(path).is_absolute() || is_in_the_checkout(path, root) {
        return OriginMatch::Other;
    }
    let Some(last_commit) = last_commit_of(path, root) else {
        let is_older = theirs.commit_time.zip(ours.commit_time).is_some_and(|(theirs, ours)| theirs < ours);
        let may_be_generated = theirs.dirty || git(root, &["check-ignore", "--", path]).is_ok();
        return if is_older && !may_be_generated && is_shallow(root) == Ok(true) {
            OriginMatch::Absent
        } else {
            OriginMatch::Other
        };
    };
    // An unchanged object keeps the old name, while its app lives on under the new one.
    if let Some(current) = current_name_of(path, root) {
        let renamed = RepoPath { paths: vec![current], ..RepoPath::default() };
        return if ours.repo_path.may_be(&renamed) { OriginMatch::Renamed } else { OriginMatch::Other };
    }
    // git sees no rename if most of the file has changed too.
    let is_replacement = |our_path: &String| has_replaced(our_path, path, &last_commit, root);
    if ours.repo_path.paths.iter().any(is_replacement) { OriginMatch::Renamed } else { OriginMatch::Removed }
}

/// The file of the checkout that `path` has become, if git shows renames that lead to one.
pub fn current_name_of(path: &str, root: &Path) -> Option<String> {
    let later_names = std::iter::successors(new_name_of(path, root), |path| new_name_of(path, root));
    later_names.take(MAX_RENAMES).find(|path| is_in_the_checkout(path, root))
}

/// Whether one change has both added `new_path` and removed `old_path`, which `last_commit` was the last to touch.
fn has_replaced(new_path: &str, old_path: &str, last_commit: &str, root: &Path) -> bool {
    let has = |revision: &str, path: &str| has_file(revision, path, root);
    let is_removal_uncommitted = has("HEAD", old_path);
    if is_removal_uncommitted {
        return !has("HEAD", new_path);
    }
    has(last_commit, new_path) && !has(&format!("{last_commit}^"), new_path)
}

/// Lists the entry points that the change which has removed `path` has added, if it has added more than it has removed.
///
/// The config at `path` may then have been split, and none of them is its one successor.
pub fn parts_of_a_split(path: &str, root: &Path) -> Vec<PathBuf> {
    let is_uncommitted = has_file("HEAD", path, root);
    let commit = last_commit_of(path, root).unwrap_or_default();
    let parent = format!("{commit}^");
    let revisions: &[&str] = if is_uncommitted { &["HEAD"] } else { &[&parent, &commit] };
    let is_like_it = |file: &&Path| match Path::new(path).file_name() {
        Some(name) if name == "main.jsonnet" => file.file_name() == Some(name),
        _ => file.extension() == Path::new(path).extension(),
    };
    let files = |arguments: &[&str]| {
        let listing = output(root, arguments).unwrap_or_default();
        Vec::from_iter(listing.split('\0').map(Path::new).filter(is_like_it).map(|file| root.join(file)))
    };
    let changed = |filter| {
        files(&[&["diff", "--name-only", "--no-renames", "-z", filter], revisions, &["--"]].concat())
    };
    let mut added = changed("--diff-filter=A");
    if is_uncommitted {
        added.extend(files(&["ls-files", "-z", "--others", "--exclude-standard"]));
    }
    if added.len() > changed("--diff-filter=D").len() { added } else { Vec::new() }
}

fn has_file(revision: &str, path: &str, root: &Path) -> bool {
    output(root, &["ls-tree", "--name-only", revision, "--", path]).is_some_and(|found| !found.is_empty())
}

/// Whether `path` exists, or a sparse checkout leaves it out. If git cannot tell, it counts as present.
fn is_in_the_checkout(path: &str, root: &Path) -> bool {
    if root.join(path).exists() {
        return true;
    }
    let indexed = output(root, &["ls-files", "-t", "--", path]);
    indexed.is_none_or(|indexed| indexed.starts_with('S'))
}

/// The last commit up to `HEAD` that touched `path`.
fn last_commit_of(path: &str, root: &Path) -> Option<String> {
    output(root, &["rev-list", "--max-count=1", "HEAD", "--", path]).filter(|commit| !commit.is_empty())
}

/// The name that the last commit to touch `path` has renamed it to. For a folder, it is the new name of its first file.
fn new_name_of(path: &str, root: &Path) -> Option<String> {
    let commit = last_commit_of(path, root)?;
    let renames = output(
        root,
        &["diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", "--no-commit-id", &commit],
    )?;
    let fields = Vec::from_iter(renames.split('\0'));
    fields.chunks(3).find_map(|rename| match rename {
        [_, old, new] if Path::new(old).starts_with(path) => Some((*new).to_owned()),
        _ => None,
    })
}

/// What git prints, or `None` if it fails. The paths come from the cluster, so git must not take them for patterns.
fn output(root: &Path, arguments: &[&str]) -> Option<String> {
    let printed = git(root, &[&["--literal-pathspecs"], arguments].concat()).ok()?;
    Some(String::from_utf8_lossy(&printed).trim().into())
}
