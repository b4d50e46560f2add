//! Where a deployed object came from, as each write notes it in an annotation.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Object;

pub const ANNOTATION: &str = "kubemeld/origin";
/// Version 1 has no namespace and no commit time, and was written only in git.
const VERSION: u32 = 2;
const MAX_FORMER: usize = 3;

/// Where a config lies, and the namespace that it was deployed to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RepoPath {
    /// `None` if the checkout has no remote.
    pub repository: Option<String>,
    /// Its entry points, from the top of the repository. Outside git they are absolute.
    pub paths: Vec<String>,
    /// The run's namespace, if any object took it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    version: u32,
    #[serde(flatten)]
    pub repo_path: RepoPath,
    /// `None` before the first commit.
    pub commit: Option<String>,
    /// The commit's committer time in Unix seconds, which orders commits in a shallow clone.
    #[serde(default, rename = "commitTime", skip_serializing_if = "Option::is_none")]
    pub commit_time: Option<i64>,
    pub dirty: bool,
    /// The object's earlier homes, which objects that have not been written since may still name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    formerly: Vec<RepoPath>,
    /// The folder that `paths` start from. Only a run that has the config's source knows it.
    #[serde(skip)]
    pub root: Option<PathBuf>,
}

/// How the origin that a live object notes relates to that of the config.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OriginMatch {
    Same,
    /// Its entry points have been removed from the run's repository, or renamed to the run's own.
    Removed,
    /// A shallow clone of a later commit lacks its entry points, and cannot tell what became of them.
    Absent,
    /// It is that of another environment of the run.
    Peer,
    Other,
    /// The run has no source to compare with. It applies a reviewed plan, or deletes by a tag.
    Unknown,
}

/// The same for `https://host/team/app.git` and `host:team/app`.
fn plain_address(repository: &str) -> String {
    let (host, path) = match repository.split_once("://") {
        Some((_, rest)) => rest
            .split_once('/')
            .map_or((rest, ""), |(host, path)| (host.split(':').next().unwrap_or(host), path)),
        None => repository.split_once(':').unwrap_or(("", repository)),
    };
    format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git")).to_lowercase()
}

impl RepoPath {
    /// Whether both share an entry point, or one's folder holds the other's, and nothing else that is known differs.
    pub fn may_be(&self, other: &Self) -> bool {
        self.may_share_repository(other)
            && self.shares_an_entry_point(other)
            && self.agrees_on_namespace(other)
    }

    pub fn may_share_repository(&self, other: &Self) -> bool {
        match (&self.repository, &other.repository) {
            (Some(ours), Some(theirs)) => plain_address(ours) == plain_address(theirs),
            _ => true,
        }
    }

    pub fn agrees_on_namespace(&self, other: &Self) -> bool {
        self.namespace.is_none() || other.namespace.is_none() || self.namespace == other.namespace
    }

    /// Two configs from standard input have no entry point, and count as one.
    fn shares_an_entry_point(&self, other: &Self) -> bool {
        let overlaps =
            |ours: &String| other.paths.iter().any(|theirs| holds(ours, theirs) || holds(theirs, ours));
        self.paths == other.paths || self.paths.iter().any(overlaps)
    }
}

/// Whether `path` is `folder`, or lies in it.
fn holds(folder: &str, path: &str) -> bool {
    let path = Path::new(path);
    if folder == "." { path.is_relative() } else { path.starts_with(folder) }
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

impl Origin {
    /// With no commit yet.
    pub fn new(repo_path: RepoPath, root: &Path) -> Self {
        let root = Some(root.into());
        Self {
            version: VERSION,
            repo_path,
            commit: None,
            commit_time: None,
            dirty: false,
            formerly: Vec::new(),
            root,
        }
    }

    /// An origin of which nothing is known, for objects that only stand for deployed ones.
    pub fn unknown() -> Self {
        Self { root: None, ..Self::new(RepoPath::default(), Path::new("/")) }
    }

    /// `None` too if it is damaged.
    pub fn of(object: &Object) -> Option<Self> {
        serde_json::from_str(object.annotation(ANNOTATION)?).ok()
    }

    pub fn repo_paths(&self) -> impl Iterator<Item = &RepoPath> {
        [&self.repo_path].into_iter().chain(&self.formerly)
    }

    /// Onto an object that is about to be written. With no lineage, an earlier note would no longer be true.
    pub fn note(origin: Option<&Self>, object: &mut Object) {
        let Some(mut origin) = origin.cloned() else { return object.remove_annotation(ANNOTATION) };
        let earlier = Self::of(object);
        let others = earlier
            .iter()
            .flat_map(Self::repo_paths)
            .filter(|repo_path| !repo_path.may_be(&origin.repo_path));
        origin.formerly = others.take(MAX_FORMER).cloned().collect();
        object.set_annotation(ANNOTATION, serde_json::json!(origin).to_string());
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn repo_path(text: &str) -> RepoPath {
        let (repository, paths) = text.split_once(' ').unwrap_or((text, ""));
        let repository = Some(repository.to_owned()).filter(|name| name != "-");
        let (paths, namespace) =
            paths.split_once(" -n ").map_or((paths, None), |(paths, name)| (paths, Some(name.into())));
        RepoPath { repository, paths: paths.split_whitespace().map(String::from).collect(), namespace }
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
