//! Picks objects by the `KIND/NAME` patterns of `--target`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use regex::{Regex, RegexBuilder};

use super::{Object, Rendered, ResourceAliases};
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result};
use crate::base::notice::Notices;

/// The objects that `--target` selects. A selection with no target has every object.
#[derive(Clone, Default)]
pub struct Selection {
    targets: Vec<Target>,
    pub aliases: ResourceAliases,
}

impl Selection {
    /// Parses the patterns of `--target`. Each must match the whole of `KIND/NAME`, in any letter case.
    /// A pattern that starts with `!` excludes what it matches.
    pub fn new(patterns: &[String]) -> Result<Self> {
        let mut targets = Vec::new();
        for pattern in patterns {
            targets.push(Target::parse(pattern).context(|| "--target".into())?);
        }
        Ok(Self { targets, ..Self::default() })
    }

    pub fn is_everything(&self) -> bool {
        self.targets.is_empty()
    }

    /// Whether `object` is selected. Each target that matches it is marked as having matched.
    pub fn has(&self, object: &Object) -> bool {
        // If there are only exclusions, every other object is included.
        let mut is_included = self.targets.iter().all(|target| target.excludes);
        let mut is_excluded = false;
        for target in &self.targets {
            if !target.matches(object, &self.aliases) {
                continue;
            }
            target.has_matched.store(true, Ordering::Relaxed);
            if target.excludes {
                is_excluded = true;
            } else {
                is_included = true;
            }
        }
        is_included && !is_excluded
    }

    /// Divides `objects` into the selected ones and the others.
    /// It first learns the aliases that the CRDs among them define.
    pub fn split(&mut self, objects: Vec<Rendered>) -> (Vec<Rendered>, Vec<Rendered>) {
        if self.is_everything() {
            return (objects, Vec::new());
        }
        self.aliases.learn_crds(objects.iter().map(|rendered| &rendered.object));
        objects.into_iter().partition(|rendered| self.has(&rendered.object))
    }

    /// Fails if an exclusion has matched nothing.
    /// A run that deletes checks this, since it might delete what the exclusion was to protect.
    pub fn check_exclusions(&self) -> Result<()> {
        let mut errors = Errors::default();
        for target in self.unmatched_targets().filter(|target| target.excludes) {
            let message = format!("--target {} excludes no object, and this run deletes", target.pattern);
            errors.add(
                Diagnostic::new(message)
                    .hint("mend it or leave it out; it must match the whole of KIND/NAME"),
            );
        }
        errors.into_result(())
    }

    /// Warns of each target that has matched nothing in any config of the run.
    /// Fails instead if there are targets, and `has_work` says that they leave the run nothing to do.
    pub fn check_matches(&self, has_work: bool, notices: &Notices) -> Result<()> {
        let unmatched = Vec::from_iter(self.unmatched_targets().map(|target| target.pattern.as_str()));
        let message = if unmatched.is_empty() {
            "--target excludes every object that it selects".into()
        } else {
            format!("--target {} matches no object of the config", unmatched.join(" "))
        };
        if !has_work && !self.is_everything() {
            let hint =
                "a target is a regular expression for the whole of KIND/NAME, such as 'deployment/web-.*'";
            return Err(Diagnostic::new(message).hint(hint).into());
        }
        if !unmatched.is_empty() {
            notices.warn(message);
        }
        Ok(())
    }

    fn unmatched_targets(&self) -> impl Iterator<Item = &Target> {
        self.targets.iter().filter(|target| !target.has_matched.load(Ordering::Relaxed))
    }
}

/// One pattern of `--target`.
#[derive(Clone)]
struct Target {
    /// The pattern as the user wrote it, with its `!`.
    pattern: String,
    excludes: bool,
    /// Whether the target has matched an object in any config of the run. Its clones share this flag.
    has_matched: Arc<AtomicBool>,
    /// The pattern, anchored at both ends and in any letter case.
    regex: Regex,
    /// The words in the pattern that may be an alias of a kind.
    /// An alias counts only if it is spelt out, so that `.*s/web` does not match every plural.
    kind_words: Vec<String>,
}

impl Target {
    fn parse(pattern: &str) -> Result<Self, regex::Error> {
        let expression = pattern.strip_prefix('!').unwrap_or(pattern);
        // The expression is checked alone first, since `a)|(b` would be valid inside the anchors and escape them.
        Regex::new(expression)?;
        let regex = RegexBuilder::new(&format!("^(?:{expression})$")).case_insensitive(true).build()?;
        Ok(Self {
            pattern: pattern.into(),
            excludes: pattern.starts_with('!'),
            has_matched: Arc::default(),
            regex,
            kind_words: kind_words(expression),
        })
    }

    fn matches(&self, object: &Object, aliases: &ResourceAliases) -> bool {
        let matches_as = |kind: &str| self.regex.is_match(&format!("{kind}/{}", object.name()));
        matches_as(object.kind())
            || self.kind_words.iter().any(|word| aliases.names(word, object) && matches_as(word))
    }
}

/// Gives the words that `expression` spells out before its last `/`, such as `sts` and `deploy` in `(sts|deploy)/web`.
fn kind_words(expression: &str) -> Vec<String> {
    let Some((kinds, _name)) = expression.rsplit_once('/') else { return Vec::new() };
    let kinds = kinds.replace(r"\.", ".");
    let is_separator = |character: char| !character.is_alphanumeric() && !".-".contains(character);
    kinds
        .split(is_separator)
        .filter(|word| !word.is_empty() && !word.ends_with('.'))
        .map(String::from)
        .collect()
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
