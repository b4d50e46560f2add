//! The tags and the Tanka label by which a config's objects are found again.

use std::collections::BTreeSet;

use crate::format::json::entries;
use crate::object::managers::is_tanka_apply;
use crate::object::{Object, TANKA_LABEL};
use crate::plan::hooks::HookStates;
use crate::plan::last_applied;

/// Written as both a label and an annotation, as kubecfg does.
pub const TAG: &str = "kubecfg.ksonnet.io/garbage-collect-tag";

#[derive(Clone, Default)]
pub struct Selector {
    pub tags: BTreeSet<String>,
    /// The value of Tanka's label that marks the config's objects.
    pub label: Option<String>,
}

impl Selector {
    /// The label selectors of the objects to judge.
    pub fn label_selectors(&self) -> Vec<String> {
        let by_tag = (!self.tags.is_empty())
            .then(|| format!("{TAG} in ({})", Vec::from_iter(self.tags.iter().cloned()).join(",")));
        by_tag.into_iter().chain(self.label.iter().map(|label| format!("{TANKA_LABEL}={label}"))).collect()
    }

    /// Whether one of those selectors finds `live`.
    pub fn matches(&self, live: &Object) -> bool {
        live["metadata"]["labels"][TAG].as_str().is_some_and(|tag| self.tags.contains(tag))
            || self.has_label(live)
    }

    /// A tag counts before Tanka's label.
    pub(super) fn owns(&self, live: &Object) -> bool {
        tag_of(live).map_or_else(|| self.has_label(live), |tag| self.tags.contains(tag))
    }

    fn has_label(&self, live: &Object) -> bool {
        self.label.as_ref().is_some_and(|label| live["metadata"]["labels"][TANKA_LABEL] == **label)
    }

    /// Whether `live` was deployed with its tag or Tanka's label, and has not inherited or copied that.
    pub fn was_deployed(live: &Object) -> bool {
        let (tags, label) =
            (tag_of(live).map(String::from), live["metadata"]["labels"][TANKA_LABEL].as_str());
        let selector = Self { tags: tags.into_iter().collect(), label: label.map(String::from) };
        !HookStates::is_one(live) && selector.deployed_config(live).is_some()
    }

    /// The config from which `live` was deployed, as far as it can be told. Tanka leaves kubectl's record, or else its own name.
    pub(super) fn deployed_config(&self, live: &Object) -> Option<Object> {
        let is_tagged = tag_of(live).is_some_and(|tag| self.tags.contains(tag));
        let last_applied = match (
            live.annotation(last_applied::ANNOTATION),
            live.annotation(last_applied::KUBECTL_ANNOTATION),
        ) {
            (Some(ours), _) => last_applied::decode(ours).ok()?,
            _ if !self.has_label(live) => return None,
            _ if entries(&live["metadata"]["managedFields"]).iter().any(is_tanka_apply) => live.clone(),
            (None, kubectls) => last_applied::parse(kubectls?.as_bytes()).ok()?,
        };
        // A config that has taken the object over may have left the label on it.
        let is_marked = is_tagged || last_applied["metadata"]["labels"].get(TANKA_LABEL).is_some();
        Some(last_applied).filter(|last_applied| {
            is_marked && last_applied::names(last_applied, live) && last_applied.group() == live.group()
        })
    }
}

pub fn tag_of(object: &Object) -> Option<&str> {
    object["metadata"]["labels"][TAG].as_str().or(object.annotation(TAG)).filter(|tag| !tag.is_empty())
}

pub fn set_tag(object: &mut Object, tag: &str) {
    object.set_label(TAG, tag);
    object.set_annotation(TAG, tag);
}

/// A tag goes into a label and a selector, where other text would be refused or match too much.
pub fn check_tag(tag: &str) -> Result<(), String> {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    let is_valid = tag.len() <= 63
        && tag.starts_with(is_edge)
        && tag.ends_with(is_edge)
        && tag.chars().all(|c| is_edge(c) || "-_.".contains(c));
    is_valid.then_some(()).ok_or_else(|| {
        format!("the tag {tag:?} is not a valid label value: use up to 63 letters, digits, `-`, `_` or `.`, with a letter or digit at each end")
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    fn a_tag_cannot_widen_the_selector(
        #[values("", "a,b", "a)", "a b", "-a", "é", &"a".repeat(64))] tag: &str,
    ) {
        assert!(check_tag(tag).is_err());
    }
}
