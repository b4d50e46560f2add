//! What git says of the checkout that a config lies in.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use url::Url;

use super::git::{git, paths_in};
use crate::base::notice::Notices;
use crate::object::origin::{Origin, RepoPath};

/// An origin names at most this many paths. If there are more entry points, their folders stand for them.
const MAX_PATHS: usize = 8;
/// An untracked file with one of these extensions makes the checkout dirty.
const SOURCES: [&str; 5] = ["json", "jsonnet", "libsonnet", "yaml", "yml"];

/// The state of a git checkout, as an origin needs it.
#[derive(Default)]
struct Checkout {
    repository: Option<String>,
    commit: Option<String>,
    commit_time: Option<i64>,
    /// Whether a tracked file has uncommitted changes.
    has_changes: bool,
    untracked: Vec<PathBuf>,
    /// Why git cannot read the checkout, until that has been reported.
    problem: Mutex<Option<String>>,
}

/// The address of a git remote without any login, query or fragment, which may hold a credential.
fn public_address(remote: &str) -> String {
    match Url::parse(remote) {
        Ok(mut url) if url.has_host() && !url.path().contains('@') => {
            let _ = url.set_username("");
            let _ = url.set_password(None);
            url.set_query(None);
            url.set_fragment(None);
            url.into()
        }
        // As in `git@host:path`, or an address that git takes though it is no URL.
        _ => remote.rsplit('@').next().unwrap_or(remote).into(),
    }
}

impl Checkout {
    fn read(top: &Path) -> Result<Self, String> {
        let text =
            |arguments: &[&str]| Some(String::from_utf8_lossy(&git(top, arguments).ok()?).trim().to_owned());
        let status = git(
            top,
            &["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"],
        )?;
        let entries = Vec::from_iter(paths_in(&status).map(Path::to_string_lossy));
        let mut untracked = Vec::new();
        for entry in &entries {
            if let Some(name) = entry.strip_prefix("?? ") {
                untracked.push(top.join(name));
            }
        }
        let remotes = text(&["remote"]).unwrap_or_default();
        // The remote `origin` counts, or else the first.
        let remote = remotes.lines().min_by_key(|name| *name != "origin");
        let head = text(&["rev-list", "--max-count=1", "--timestamp", "HEAD", "--"]).unwrap_or_default();
        let (time, commit) = head.split_once(' ').unzip();
        let remote_url = remote.and_then(|name| text(&["config", "--get", &format!("remote.{name}.url")]));
        Ok(Self {
            repository: remote_url.as_deref().map(public_address),
            commit: commit.map(String::from),
            commit_time: time.and_then(|time| time.parse().ok()),
            has_changes: untracked.len() < entries.len(),
            untracked,
            problem: Mutex::default(),
        })
    }

    /// What can still be learnt of a checkout that git cannot read, for the reason `cause`.
    fn unreadable(top: &Path, cause: &str) -> Self {
        let problem = Mutex::new(Some(cause.lines().next().unwrap_or_default().to_owned()));
        // git refuses another user's checkout, as in many a CI container, and still reads its config file.
        let remote = git(top, &["config", "--file", ".git/config", "--get", "remote.origin.url"]).ok();
        let repository = remote.map(|url| public_address(String::from_utf8_lossy(&url).trim()));
        Self { repository, problem, ..Self::default() }
    }
}

/// The checkout at `top`. It is read once, for all the environments of a fleet.
fn checkout_at(top: &Path) -> Arc<Checkout> {
    static CHECKOUTS: LazyLock<Mutex<HashMap<PathBuf, Arc<Checkout>>>> = LazyLock::new(Mutex::default);
    let read = || Checkout::read(top).unwrap_or_else(|cause| Checkout::unreadable(top, &cause));
    let mut checkouts = CHECKOUTS.lock();
    checkouts.entry(top.into()).or_insert_with(|| read().into()).clone()
}

/// Warns, once in a run, if git cannot read the checkout that `origin` lies in.
pub fn warn_if_unreadable(origin: &Origin, notices: &Notices) {
    let Some(top) = &origin.root else { return };
    if !top.join(".git").exists() {
        return;
    }
    if let Some(cause) = checkout_at(top).problem.lock().take() {
        notices.warn(format!("git cannot read the checkout, so the origin names no commit: {cause}"));
    }
}

/// The origin of a config with these local entry points, which have no link on the way.
pub fn origin_of(entries: &[PathBuf]) -> Option<Origin> {
    let start = entries.first().cloned().or_else(|| std::env::current_dir().ok())?;
    let Some(top) = start.ancestors().find(|folder| folder.join(".git").exists()) else {
        let paths = shortened(entries.iter().map(PathBuf::as_path).collect());
        return Some(Origin::new(RepoPath { paths, ..RepoPath::default() }, Path::new("/")));
    };
    let checkout = checkout_at(top);
    let paths = shortened(entries.iter().filter_map(|entry| entry.strip_prefix(top).ok()).collect());
    // A pipeline leaves reports and plans about, which are no change to the config.
    let is_source = |path: &PathBuf| {
        entries.iter().any(|entry| entry.starts_with(path))
            || path.extension().is_some_and(|found| SOURCES.iter().any(|known| found == *known))
    };
    let mut origin =
        Origin::new(RepoPath { repository: checkout.repository.clone(), paths, namespace: None }, top);
    origin.commit.clone_from(&checkout.commit);
    origin.commit_time = checkout.commit_time;
    origin.dirty = checkout.has_changes || checkout.untracked.iter().any(is_source);
    Some(origin)
}

/// The paths as text. While they are too many, the deepest are replaced by their folders.
fn shortened(mut paths: BTreeSet<&Path>) -> Vec<String> {
    while paths.len() > MAX_PATHS {
        let deepest = paths.iter().map(|path| path.components().count()).max().unwrap_or(0);
        let mut shorter = BTreeSet::new();
        for path in paths {
            match path.parent() {
                Some(parent) if path.components().count() == deepest => shorter.insert(parent),
                _ => shorter.insert(path),
            };
        }
        paths = shorter;
    }
    let as_text = |path: &Path| if path == Path::new("") { ".".into() } else { path.display().to_string() };
    paths.into_iter().map(as_text).collect()
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("https://me:word@git.test/a.git?token=word", "https://git.test/a.git")]
    #[case("https://word@git.test/a", "https://git.test/a")]
    #[case("https://me:wo/rd@git.test/a", "git.test/a")]
    #[case("git@git.test:team/a.git", "git.test:team/a.git")]
    #[case("../a", "../a")]
    fn no_login_is_kept(#[case] remote: &str, #[case] kept: &str) {
        assert_eq!(super::public_address(remote), kept);
    }
}
