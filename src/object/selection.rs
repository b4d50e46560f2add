//! Picks objects by patterns for `KIND/NAME`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use regex::{Regex, RegexBuilder};

use super::{Object, Rendered, ResourceAliases};
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result};
use crate::base::notice::Notices;

/// With no pattern, it has every object.
#[derive(Clone, Default)]
pub struct Selection {
    patterns: Vec<Pattern>,
    pub aliases: ResourceAliases,
}

#[derive(Clone)]
struct Pattern {
    written: String,
    excludes: bool,
    /// In any config.
    has_matched: Arc<AtomicBool>,
    whole: Regex,
    /// What may be another name of a kind. Only one that is spelt out counts, so that `.*s/web` is not every plural.
    words: Vec<String>,
}

impl Pattern {
    fn new(whole_text: &str) -> Result<Self, regex::Error> {
        let (written, excludes) =
            whole_text.strip_prefix('!').map_or((whole_text, false), |rest| (rest, true));
        // Alone first, since `a)|(b` would be valid inside the anchors and escape them.
        Regex::new(written)?;
        let whole = RegexBuilder::new(&format!("^(?:{written})$")).case_insensitive(true).build()?;
        let kinds = written.rsplit_once('/').map_or("", |(kinds, _)| kinds).replace(r"\.", ".");
        let words = kinds.split(|c: char| !c.is_alphanumeric() && !".-".contains(c));
        let words = words.filter(|word| !word.is_empty() && !word.ends_with('.')).map(String::from).collect();
        Ok(Self { written: whole_text.into(), excludes, has_matched: Arc::default(), whole, words })
    }

    fn matches(&self, object: &Object, aliases: &ResourceAliases) -> bool {
        let others = self.words.iter().map(String::as_str).filter(|word| aliases.names(word, object));
        [object.kind()]
            .into_iter()
            .chain(others)
            .any(|kind| self.whole.is_match(&format!("{kind}/{}", object.name())))
    }
}

impl Selection {
    /// Each pattern must match the whole of `KIND/NAME`, in any letter case. One that starts with `!` excludes.
    pub fn new(patterns: &[String]) -> Result<Self> {
        let patterns = patterns.iter().map(|pattern| Pattern::new(pattern)).collect::<Result<_, _>>();
        Ok(Self { patterns: patterns.context(|| "--target".into())?, ..Self::default() })
    }

    pub fn is_everything(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn has(&self, object: &Object) -> bool {
        let (mut is_wanted, mut is_excluded) = (self.patterns.iter().all(|pattern| pattern.excludes), false);
        for pattern in self.patterns.iter().filter(|pattern| pattern.matches(object, &self.aliases)) {
            pattern.has_matched.store(true, Ordering::Relaxed);
            *if pattern.excludes { &mut is_excluded } else { &mut is_wanted } = true;
        }
        is_wanted && !is_excluded
    }

    /// The selected objects, and the others. It learns the names of the kinds that `objects` define.
    pub fn split(&mut self, objects: Vec<Rendered>) -> (Vec<Rendered>, Vec<Rendered>) {
        if self.is_everything() {
            return (objects, Vec::new());
        }
        self.aliases.learn_crds(objects.iter().map(|rendered| &rendered.object));
        objects.into_iter().partition(|rendered| self.has(&rendered.object))
    }

    /// For a run that deletes: fails if an exclusion has matched nothing, since what it was to protect may then go.
    pub fn check_exclusions(&self) -> Result<()> {
        let idle = self
            .patterns
            .iter()
            .filter(|pattern| pattern.excludes && !pattern.has_matched.load(Ordering::Relaxed));
        let errors = idle.map(|pattern| {
            Diagnostic::new(format!("--target {} excludes no object, and this run deletes", pattern.written))
                .hint("mend it or leave it out; it must match the whole of KIND/NAME")
        });
        Errors(errors.collect()).unless_failed(())
    }

    /// Warns of each pattern that has matched nothing in any config of the run, or fails if there is no `work` for the run.
    pub fn check_matches(&self, has_work: bool, notices: &Notices) -> Result<()> {
        let idle = self.patterns.iter().filter(|pattern| !pattern.has_matched.load(Ordering::Relaxed));
        let idle: Vec<_> = idle.map(|pattern| pattern.written.as_str()).collect();
        let message = match idle[..] {
            [] => "--target excludes every object that it selects".into(),
            _ => format!("--target {} matches no object of the config", idle.join(" ")),
        };
        if !has_work && !self.is_everything() {
            let hint =
                "a target is a regular expression for the whole of KIND/NAME, such as 'deployment/web-.*'";
            return Err(Diagnostic::new(message).hint(hint).into());
        }
        if !idle.is_empty() {
            notices.warn(message);
        }
        Ok(())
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
