//! What git says of the checkout that a config lies in.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use url::Url;

use super::git::{git, paths_in};
use crate::base::notice::Notices;
use crate::object::lineage::{Home, Lineage};

/// With more entry points, the folder that holds them stands for them.
const MAX_PATHS: usize = 8;
const SOURCES: [&str; 5] = ["json", "jsonnet", "libsonnet", "yaml", "yml"];

struct Checkout {
    repository: Option<String>,
    commit: Option<String>,
    has_changes: bool,
    untracked: Vec<PathBuf>,
}

fn without_login(remote: &str) -> String {
    match Url::parse(remote) {
        Ok(mut url) if url.has_host() && !url.path().contains('@') => {
            let _ = (url.set_username(""), url.set_password(None));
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
        let untracked =
            Vec::from_iter(entries.iter().filter_map(|entry| Some(top.join(entry.strip_prefix("?? ")?))));
        let remotes = text(&["remote"]).unwrap_or_default();
        let remote = remotes.lines().min_by_key(|name| *name != "origin");
        Ok(Self {
            repository: remote
                .and_then(|name| text(&["config", "--get", &format!("remote.{name}.url")]))
                .map(|url| without_login(&url)),
            commit: text(&["rev-parse", "--verify", "--quiet", "HEAD"]),
            has_changes: untracked.len() < entries.len(),
            untracked,
        })
    }
}

/// Of a config with these local entry points, which have no link on the way. `None` outside git.
pub fn lineage_of(entries: &[PathBuf], notices: &Notices) -> Option<Lineage> {
    // A fleet's environments share one.
    static CHECKOUTS: LazyLock<Mutex<HashMap<PathBuf, Option<Arc<Checkout>>>>> =
        LazyLock::new(Mutex::default);
    let start = entries.first().cloned().or_else(|| std::env::current_dir().ok())?;
    let top = start.ancestors().find(|folder| folder.join(".git").exists())?;
    let mut checkouts = CHECKOUTS.lock().unwrap_or_else(PoisonError::into_inner);
    let read = || match Checkout::read(top) {
        Ok(checkout) => Some(Arc::new(checkout)),
        Err(cause) => {
            let cause = cause.lines().next().unwrap_or_default();
            notices.warn(format!("git cannot tell the origin, so none is noted to guard against a copied tag: {cause}; --origin=false says that this is meant"));
            None
        }
    };
    let checkout = checkouts.entry(top.into()).or_insert_with(read).clone()?;
    let mut paths = Vec::from_iter(entries.iter().filter_map(|entry| entry.strip_prefix(top).ok()));
    if paths.len() > MAX_PATHS {
        paths = Vec::from_iter(
            paths[0].ancestors().find(|folder| paths.iter().all(|path| path.starts_with(folder))),
        );
    }
    let paths =
        paths.iter().map(|path| if *path == Path::new("") { ".".into() } else { path.display().to_string() });
    // A pipeline leaves reports and plans about, which are no change to the config.
    let is_source = |path: &PathBuf| {
        entries.iter().any(|entry| entry.starts_with(path))
            || path.extension().is_some_and(|found| SOURCES.iter().any(|known| found == *known))
    };
    let home = Home { repository: checkout.repository.clone(), paths: paths.collect() };
    Some(Lineage::new(
        home,
        checkout.commit.clone(),
        checkout.has_changes || checkout.untracked.iter().any(is_source),
    ))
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
        assert_eq!(super::without_login(remote), kept);
    }
}
