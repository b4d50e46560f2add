//! Where a deployed object came from, as each write notes it in an annotation.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Object;

pub const ANNOTATION: &str = "kubemeld/origin";
const VERSION: u32 = 1;
const MAX_FORMER: usize = 3;

/// A config's place in version control.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Home {
    /// `None` if the checkout has no remote.
    pub repository: Option<String>,
    /// Its entry points, from the top of the repository. None is known for standard input or a URL.
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    version: u32,
    #[serde(flatten)]
    pub home: Home,
    /// `None` before the first commit.
    pub commit: Option<String>,
    pub dirty: bool,
    /// The object's earlier homes, which objects that have not been written since may still name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    formerly: Vec<Home>,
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

impl Home {
    /// What is not known is no difference. A folder stands for the files in it.
    pub fn may_be(&self, other: &Self) -> bool {
        let repositories = self.repository.as_deref().zip(other.repository.as_deref());
        let overlap = |a: &String, b: &String| Path::new(a).starts_with(b) || Path::new(b).starts_with(a);
        let is_unplaced = self.paths.is_empty() || other.paths.is_empty();
        repositories.is_none_or(|(a, b)| plain_address(a) == plain_address(b))
            && (is_unplaced || self.paths.iter().any(|a| other.paths.iter().any(|b| overlap(a, b))))
    }
}

impl fmt::Display for Home {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.repository, self.paths.join(", ")) {
            (Some(repository), paths) if paths.is_empty() => f.write_str(repository),
            (Some(repository), paths) => write!(f, "{paths} in {repository}"),
            (None, paths) => f.write_str(if paths.is_empty() { "a local repository" } else { &paths }),
        }
    }
}

impl Lineage {
    pub fn new(home: Home, commit: Option<String>, dirty: bool) -> Self {
        Self { version: VERSION, home, commit, dirty, formerly: Vec::new() }
    }

    /// `None` too if it is damaged.
    pub fn of(object: &Object) -> Option<Self> {
        serde_json::from_str(object.annotation(ANNOTATION)?).ok()
    }

    pub fn homes(&self) -> impl Iterator<Item = &Home> {
        [&self.home].into_iter().chain(&self.formerly)
    }

    /// Onto an object that is about to be written. With no lineage, an earlier note would no longer be true.
    pub fn note(lineage: Option<&Self>, object: &mut Object) {
        let Some(mut lineage) = lineage.cloned() else { return object.remove_annotation(ANNOTATION) };
        let earlier = Self::of(object);
        let others = earlier.iter().flat_map(Self::homes).filter(|home| !home.may_be(&lineage.home));
        lineage.formerly = others.take(MAX_FORMER).cloned().collect();
        object.set_annotation(ANNOTATION, serde_json::json!(lineage).to_string());
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn home(text: &str) -> Home {
        let (repository, paths) = text.split_once(' ').unwrap_or((text, ""));
        let repository = Some(repository.to_owned()).filter(|name| name != "-");
        Home { repository, paths: paths.split_whitespace().map(String::from).collect() }
    }

    #[rstest]
    #[case("git.test:team/shop shop/main.jsonnet", true)]
    #[case("ssh://git.test:22/Team/shop.git/ other.yaml shop", true)]
    #[case("- shop/main.jsonnet", true)]
    #[case("https://git.test/team/shop", true)]
    #[case("https://git.test/team/billing shop/main.jsonnet", false)]
    #[case("https://git.test/team/shop shop/main", false)]
    #[case("- .", false)]
    fn a_home_is_the_same_however_it_is_spelt(#[case] other: &str, #[case] expected: bool) {
        assert_eq!(home("https://git.test/team/shop.git shop/main.jsonnet").may_be(&home(other)), expected);
    }

    #[test]
    fn the_stored_sample_is_read_whole() {
        let (sample, mut object) = (include_str!("../../testdata/origin-v1.json"), Object::default());
        object.set_annotation(ANNOTATION, sample);
        assert_eq!(serde_json::json!(Lineage::of(&object)), sample.parse::<serde_json::Value>().unwrap());
    }
}
