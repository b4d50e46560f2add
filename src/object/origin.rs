//! Where a deployed object came from. Each write stores that in an annotation of the object.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Object;

/// The annotation that has an object's [`Origin`], as JSON.
pub const ANNOTATION: &str = "kubemeld/origin";
/// The annotation's format version.
/// Version 1 has no namespace and no commit time, and was written only for a config in git.
const VERSION: u32 = 2;
/// An origin keeps at most this many former repo paths.
const MAX_FORMER_REPO_PATHS: usize = 3;

/// Where a config lies, and the namespace that it was deployed to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RepoPath {
    /// The address of the git repository, or `None` if the checkout has no remote.
    pub repository: Option<String>,
    /// The config's entry points, from the top of the repository. Outside git they are absolute.
    pub paths: Vec<String>,
    /// The run's default namespace, if any object took it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

impl RepoPath {
    /// Whether the two may be the same config: they share an entry point, and nothing else that both know differs.
    pub fn may_be(&self, other: &Self) -> bool {
        self.may_share_repository(other)
            && self.shares_an_entry_point(other)
            && self.agrees_on_namespace(other)
    }

    /// Whether the two name the same repository, however it is spelt, or one of them names none.
    pub fn may_share_repository(&self, other: &Self) -> bool {
        match (&self.repository, &other.repository) {
            (Some(ours), Some(theirs)) => normalised_repository(ours) == normalised_repository(theirs),
            _ => true,
        }
    }

    /// Whether the two name the same namespace, or one of them names none.
    pub fn agrees_on_namespace(&self, other: &Self) -> bool {
        self.namespace.is_none() || other.namespace.is_none() || self.namespace == other.namespace
    }

    /// Whether an entry point of one is an entry point of the other, or lies in a folder that is.
    /// Two configs from standard input have no entry point, and count as sharing one.
    fn shares_an_entry_point(&self, other: &Self) -> bool {
        let overlaps = |ours: &String| {
            other.paths.iter().any(|theirs| is_within(theirs, ours) || is_within(ours, theirs))
        };
        self.paths == other.paths || self.paths.iter().any(overlaps)
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.paths.is_empty() {
            f.write_str("standard input")?;
        }
        f.write_str(&self.paths.join(", "))?;
        if let Some(repository) = &self.repository {
            write!(f, " in {repository}")?;
        }
        Ok(())
    }
}

/// Gives a form of a repository's address that is the same for `https://host/team/app.git` and for `host:team/app`.
fn normalised_repository(repository: &str) -> String {
    let (host, path) = host_and_path(repository);
    let path = path.trim_matches('/').trim_end_matches(".git");
    format!("{host}/{path}").to_lowercase()
}

/// Splits a URL, or an address of the form `host:path`. The host has no port, and is empty for a local path.
fn host_and_path(repository: &str) -> (&str, &str) {
    let Some((_scheme, rest)) = repository.split_once("://") else {
        return repository.split_once(':').unwrap_or(("", repository));
    };
    let Some((host_and_port, path)) = rest.split_once('/') else { return (rest, "") };
    let host = host_and_port.split(':').next().unwrap_or(host_and_port);
    (host, path)
}

/// Whether `path` is `folder`, or lies in it.
fn is_within(path: &str, folder: &str) -> bool {
    let path = Path::new(path);
    if folder == "." { path.is_relative() } else { path.starts_with(folder) }
}

/// The repository, entry points, namespace and commit that an object was deployed from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    version: u32,
    #[serde(flatten)]
    pub repo_path: RepoPath,
    /// The commit that was checked out, or `None` if there was none.
    pub commit: Option<String>,
    /// The commit's committer time in Unix seconds, which orders commits in a shallow clone.
    #[serde(default, rename = "commitTime", skip_serializing_if = "Option::is_none")]
    pub commit_time: Option<i64>,
    /// Whether there were uncommitted changes.
    pub dirty: bool,
    /// The repo paths that the object was deployed from before.
    /// Objects that have not been written since may still name them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    formerly: Vec<RepoPath>,
    /// The namespace of the app's inventory, if the object lies in another. A user who may not look across the
    /// cluster finds the inventory by this, once the config has dropped that namespace.
    #[serde(default, rename = "inventory", skip_serializing_if = "Option::is_none")]
    pub inventory_namespace: Option<String>,
    /// The folder that the entry points start from. Only a run that has the config's source knows it.
    #[serde(skip)]
    pub root: Option<PathBuf>,
}

impl Origin {
    /// Makes an origin that has no commit yet.
    pub fn new(repo_path: RepoPath, root: &Path) -> Self {
        Self {
            version: VERSION,
            repo_path,
            commit: None,
            commit_time: None,
            dirty: false,
            formerly: Vec::new(),
            inventory_namespace: None,
            root: Some(root.into()),
        }
    }

    /// Makes an origin of which nothing is known, for objects that only stand for deployed ones.
    pub fn unknown() -> Self {
        Self { root: None, ..Self::new(RepoPath::default(), Path::new("/")) }
    }

    /// Reads the origin of `object`. Gives `None` if the annotation is absent or damaged.
    pub fn of(object: &Object) -> Option<Self> {
        serde_json::from_str(object.annotation(ANNOTATION)?).ok()
    }

    pub fn short_commit(&self) -> Option<String> {
        Some(short_commit(self.commit.as_ref()?, self.dirty))
    }

    /// Gives the current repo path, and then the former ones.
    pub fn repo_paths(&self) -> impl Iterator<Item = &RepoPath> {
        [&self.repo_path].into_iter().chain(&self.formerly)
    }

    /// Puts `origin` on an object that is about to be written, with the other repo paths that the object
    /// names as former ones.
    /// With no `origin`, the annotation is removed, since it would not be true after the write.
    pub fn annotate(origin: Option<&Self>, inventory_namespace: Option<&str>, object: &mut Object) {
        let Some(origin) = origin else {
            object.remove_annotation(ANNOTATION);
            return;
        };
        let mut formerly = Vec::new();
        if let Some(previous) = Self::of(object) {
            let others = previous.repo_paths().filter(|repo_path| !repo_path.may_be(&origin.repo_path));
            formerly.extend(others.take(MAX_FORMER_REPO_PATHS).cloned());
        }
        let mut updated = Self { formerly, ..origin.clone() };
        if !object.namespace().is_empty() && inventory_namespace != Some(object.namespace()) {
            updated.inventory_namespace = inventory_namespace.map(String::from);
        }
        object.set_annotation(ANNOTATION, serde_json::json!(updated).to_string());
    }
}

/// Gives the start of a commit's hash, with `-dirty` if the checkout had changes.
pub fn short_commit(commit: &str, is_dirty: bool) -> String {
    let suffix = if is_dirty { "-dirty" } else { "" };
    String::from_iter(commit.chars().take(12)) + suffix
}

/// How the origin of a live object relates to the origin of the config.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OriginMatch {
    Same,
    /// The object's entry points have been renamed to the run's own.
    Renamed,
    /// The object's entry points have been removed from the run's repository.
    Removed,
    /// A shallow clone of a later commit lacks the object's entry points, and cannot tell what became of them.
    Absent,
    /// The object's origin is that of another environment of the run.
    Peer,
    Other,
    /// The run has no source to compare with, because it applies a saved plan or deletes by a tag.
    Unknown,
}

/// Where the commit that deployed a live object stands, seen from the run's own commit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CommitOrder {
    /// It is the run's commit or an earlier one, or the two cannot be compared.
    NotNewer,
    Newer,
    /// It is on another branch.
    Diverged,
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    /// Parses `REPOSITORY PATH... -n NAMESPACE`. A repository of `-` stands for none, and the namespace is optional.
    fn repo_path(text: &str) -> RepoPath {
        let mut repo_path = RepoPath::default();
        let mut rest = text;
        if let Some((before, namespace)) = text.split_once(" -n ") {
            repo_path.namespace = Some(namespace.into());
            rest = before;
        }
        let mut words = rest.split_whitespace().map(String::from);
        repo_path.repository = words.next().filter(|repository| repository != "-");
        repo_path.paths = words.collect();
        repo_path
    }

    #[rstest]
    #[case("git.test:team/shop shop/main.jsonnet", true)]
    #[case("ssh://git.test:22/Team/shop.git/ other.yaml shop", true)]
    #[case("- shop/main.jsonnet", true)]
    #[case("- shop/main.jsonnet -n prod", true)]
    #[case("- shop/main.jsonnet -n staging", false)]
    #[case("https://git.test/team/shop", false)]
    #[case("- /shop/main.jsonnet", false)]
    #[case("https://git.test/team/billing shop/main.jsonnet", false)]
    #[case("https://git.test/team/shop shop/main", false)]
    #[case("- .", true)]
    fn a_repo_path_is_the_same_however_it_is_spelt(#[case] other: &str, #[case] expected: bool) {
        assert_eq!(
            repo_path("https://git.test/team/shop.git shop/main.jsonnet -n prod").may_be(&repo_path(other)),
            expected
        );
    }

    #[rstest]
    #[case(include_str!("../../testdata/origin-v1.json"))]
    #[case(include_str!("../../testdata/origin-v2.json"))]
    fn each_stored_sample_is_read_whole(#[case] sample: &str) {
        let mut object = Object::default();
        object.set_annotation(ANNOTATION, sample);
        assert_eq!(serde_json::json!(Origin::of(&object)), sample.parse::<serde_json::Value>().unwrap());
    }
}
