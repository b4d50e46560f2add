//! Picks objects by patterns for `KIND/NAME`.

use regex::{RegexSet, RegexSetBuilder};

use super::Object;
use crate::base::diagnostic::{Context, Diagnostic, Result};

/// With no pattern, it has every object.
#[derive(Clone, Default)]
pub struct Selection(Option<(RegexSet, String)>);

impl Selection {
    /// Each pattern must match the whole of `KIND/NAME`, in any letter case.
    pub fn new(patterns: &[String]) -> Result<Self> {
        if patterns.is_empty() {
            return Ok(Self(None));
        }
        // Alone first, since `a)|(b` would be valid inside the anchors and escape them.
        let anchored = patterns.iter().map(|pattern| format!("^(?:{pattern})$"));
        let set = RegexSet::new(patterns)
            .and_then(|_| RegexSetBuilder::new(anchored).case_insensitive(true).build());
        Ok(Self(Some((set.context(|| "--target".into())?, patterns.join(" ")))))
    }

    pub fn has(&self, object: &Object) -> bool {
        self.0.as_ref().is_none_or(|(set, _)| set.is_match(&format!("{}/{}", object.kind(), object.name())))
    }

    /// The error for having selected nothing, if there was a choice.
    pub fn unmatched(&self) -> Option<Diagnostic> {
        let (_, patterns) = self.0.as_ref()?;
        let error = Diagnostic::new(format!("--target {patterns} matches no object of the config"));
        Some(
            error.hint(
                "a target is a regular expression for the whole of KIND/NAME, such as 'deployment/web-.*'",
            ),
        )
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("configmap/WEB", true)]
    #[case(".*/w.b", true)]
    #[case("configmap/we", false)]
    #[case("secret/a|configmap/w", false)]
    fn a_pattern_matches_whole_and_in_any_case(#[case] pattern: &str, #[case] matches: bool) {
        let object = Object(json!({"kind": "ConfigMap", "metadata": {"name": "web"}}));
        assert_eq!(Selection::new(&[pattern.into()]).unwrap().has(&object), matches);
    }

    #[test]
    fn a_pattern_cannot_escape_its_anchors() {
        assert!(Selection::new(&["a)|(b".into()]).is_err());
    }
}
