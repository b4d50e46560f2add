//! Picks objects by patterns for `KIND/NAME`.

use regex::{Regex, RegexBuilder};

use super::{Object, Rendered, Spellings};
use crate::base::diagnostic::{Context, Diagnostic, Result};
use crate::base::notice::Notices;

/// With no pattern, it has every object.
#[derive(Clone, Default)]
pub struct Selection {
    patterns: Vec<Pattern>,
    pub spellings: Spellings,
}

#[derive(Clone)]
struct Pattern {
    written: String,
    whole: Regex,
    /// What may be another name of a kind. Only one that is spelt out counts, so that `.*s/web` is not every plural.
    words: Vec<String>,
}

impl Pattern {
    fn new(written: &str) -> Result<Self, regex::Error> {
        // Alone first, since `a)|(b` would be valid inside the anchors and escape them.
        Regex::new(written)?;
        let whole = RegexBuilder::new(&format!("^(?:{written})$")).case_insensitive(true).build()?;
        let kinds = written.rsplit_once('/').map_or("", |(kinds, _)| kinds).replace(r"\.", ".");
        let words = kinds.split(|c: char| !c.is_alphanumeric() && !".-".contains(c));
        let words = words.filter(|word| !word.is_empty() && !word.ends_with('.')).map(String::from).collect();
        Ok(Self { written: written.into(), whole, words })
    }

    fn matches(&self, object: &Object, spellings: &Spellings) -> bool {
        let others = self.words.iter().map(String::as_str).filter(|word| spellings.names(word, object));
        [object.kind()]
            .into_iter()
            .chain(others)
            .any(|kind| self.whole.is_match(&format!("{kind}/{}", object.name())))
    }
}

impl Selection {
    /// Each pattern must match the whole of `KIND/NAME`, in any letter case.
    pub fn new(patterns: &[String]) -> Result<Self> {
        let patterns = patterns.iter().map(|pattern| Pattern::new(pattern)).collect::<Result<_, _>>();
        Ok(Self { patterns: patterns.context(|| "--target".into())?, spellings: Spellings::default() })
    }

    pub fn is_everything(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn has(&self, object: &Object) -> bool {
        self.is_everything() || self.patterns.iter().any(|pattern| pattern.matches(object, &self.spellings))
    }

    /// The selected objects, and the others. It warns of each pattern that selects none, and unless
    /// `may_be_empty` fails if all do.
    pub fn split(
        &mut self,
        objects: Vec<Rendered>,
        may_be_empty: bool,
        notices: &Notices,
    ) -> Result<(Vec<Rendered>, Vec<Rendered>)> {
        if self.is_everything() {
            return Ok((objects, Vec::new()));
        }
        self.spellings.learn_definitions(objects.iter().map(|rendered| &rendered.object));
        let (selected, others): (Vec<_>, Vec<_>) =
            objects.into_iter().partition(|rendered| self.has(&rendered.object));
        let is_idle = |pattern: &&Pattern| {
            !selected.iter().any(|rendered| pattern.matches(&rendered.object, &self.spellings))
        };
        let idle: Vec<_> =
            self.patterns.iter().filter(is_idle).map(|pattern| pattern.written.as_str()).collect();
        let message = format!("--target {} matches no object of the config", idle.join(" "));
        if selected.is_empty() && !may_be_empty {
            let hint =
                "a target is a regular expression for the whole of KIND/NAME, such as 'deployment/web-.*'";
            return Err(Diagnostic::new(message).hint(hint).into());
        }
        if !idle.is_empty() {
            notices.warn(message);
        }
        Ok((selected, others))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("v1", "ConfigMap", "configmap/WEB", true)]
    #[case("v1", "ConfigMap", ".*/w.b", true)]
    #[case("v1", "ConfigMap", "configmap/we", false)]
    #[case("v1", "ConfigMap", "secret/a|configmap/w", false)]
    #[case("v1", "ConfigMap", "secret/a|CM/web", true)]
    #[case("v1", "ConfigMap", ".*s/web", false)]
    #[case("v1", "ConfigMap", "../web", false)]
    #[case("apps/v1", "Deployment", "deployments/web", true)]
    #[case("apps/v1", "Deployment", "(sts|deploy)/w.*", true)]
    #[case("apps/v1", "Deployment", "deployments.apps/web", true)]
    #[case("apps/v1", "Deployment", r"deployment\.v1\.apps/web", true)]
    #[case("apps/v1", "Deployment", "deployments.batch/web", false)]
    #[case("networking.k8s.io/v1", "Ingress", "ingresses/web", true)]
    #[case("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies/web", true)]
    #[case("example.com/v1", "Gateway", "gateways.example.com/web", true)]
    #[case("example.com/v1", "Service", "svc/web", false)]
    fn a_pattern_matches_whole_and_in_any_spelling(
        #[case] api_version: &str,
        #[case] kind: &str,
        #[case] pattern: &str,
        #[case] matches: bool,
    ) {
        let object = Object(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}}));
        assert_eq!(Selection::new(&[pattern.into()]).unwrap().has(&object), matches);
    }

    #[test]
    fn a_pattern_cannot_escape_its_anchors() {
        assert!(Selection::new(&["a)|(b".into()]).is_err());
    }
}
