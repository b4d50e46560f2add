//! The tags and the Tanka label by which the live objects of a config are found.

use std::collections::BTreeSet;

use crate::format::json::entries;
use crate::object::managers::is_tanka_apply;
use crate::object::{Object, TANKA_LABEL};
use crate::plan::hooks::HookStates;
use crate::plan::last_applied;

/// The key under which the tag is written. It is both a label and an annotation, as it is for kubecfg.
pub const TAG: &str = "kubecfg.ksonnet.io/garbage-collect-tag";

/// The tags and the Tanka label that mark the objects of one config.
#[derive(Clone, Default)]
pub struct Selector {
    pub tags: BTreeSet<String>,
    /// The value of the Tanka label on the config's objects, if garbage is collected by that label.
    pub label: Option<String>,
}

impl Selector {
    /// Gives the label selectors with which to list the objects that may be garbage.
    pub fn label_selectors(&self) -> Vec<String> {
        let mut selectors = Vec::new();
        if !self.tags.is_empty() {
            let tags = Vec::from_iter(self.tags.iter().map(String::as_str)).join(",");
            selectors.push(format!("{TAG} in ({tags})"));
        }
        if let Some(label) = &self.label {
            selectors.push(format!("{TANKA_LABEL}={label}"));
        }
        selectors
    }

    /// Whether a list with one of the [`Self::label_selectors`] would find `live`.
    pub fn matches(&self, live: &Object) -> bool {
        let tag_label = live["metadata"]["labels"][TAG].as_str();
        tag_label.is_some_and(|tag| self.tags.contains(tag)) || self.has_our_tanka_label(live)
    }

    /// Whether `live` is marked as this config's. Its Tanka label counts only if it has no tag.
    pub(super) fn owns(&self, live: &Object) -> bool {
        match tag_of(live) {
            Some(tag) => self.tags.contains(tag),
            None => self.has_our_tanka_label(live),
        }
    }

    fn has_our_tanka_label(&self, live: &Object) -> bool {
        self.label.as_ref().is_some_and(|label| live["metadata"]["labels"][TANKA_LABEL] == **label)
    }

    /// Whether `live` was deployed with its tag or Tanka label, and has not inherited or copied them.
    pub fn was_deployed(live: &Object) -> bool {
        let own_selector = Self {
            tags: BTreeSet::from_iter(tag_of(live).map(String::from)),
            label: live["metadata"]["labels"][TANKA_LABEL].as_str().map(String::from),
        };
        !HookStates::is_hook_state(live) && own_selector.deployed_config(live).is_some()
    }

    /// Gives the config from which `live` was deployed with one of these tags or with a Tanka label.
    /// Gives `None` if nothing proves such a deploy, as for an object that has inherited or copied its labels.
    pub(super) fn deployed_config(&self, live: &Object) -> Option<Object> {
        let config = self.last_applied_config(live)?;
        let has_our_tag = tag_of(live).is_some_and(|tag| self.tags.contains(tag));
        // Another config that has taken the object over may have left the Tanka label on the live object.
        let config_has_tanka_label = config["metadata"]["labels"].get(TANKA_LABEL).is_some();
        if !has_our_tag && !config_has_tanka_label {
            return None;
        }
        let names_this_object = last_applied::is_written_for(&config, live) && config.group() == live.group();
        if names_this_object { Some(config) } else { None }
    }

    /// Gives the config that kubemeld, kubecfg or Tanka last applied to `live`, as far as that can be told.
    fn last_applied_config(&self, live: &Object) -> Option<Object> {
        if let Some(annotation) = live.annotation(last_applied::ANNOTATION) {
            return last_applied::decode(annotation).ok();
        }
        if !self.has_our_tanka_label(live) {
            return None;
        }
        // Tanka's server-side apply leaves only its field manager. Its client-side apply leaves kubectl's annotation.
        if entries(&live["metadata"]["managedFields"]).iter().any(is_tanka_apply) {
            return Some(live.clone());
        }
        let annotation = live.annotation(last_applied::KUBECTL_ANNOTATION)?;
        last_applied::parse(annotation.as_bytes()).ok()
    }
}

/// Gives the tag of `object`, from its label or else from its annotation. An empty tag counts as none.
pub fn tag_of(object: &Object) -> Option<&str> {
    let label = object["metadata"]["labels"][TAG].as_str();
    label.or(object.annotation(TAG)).filter(|tag| !tag.is_empty())
}

/// Puts `tag` on `object`, as a label and as an annotation.
pub fn set_tag(object: &mut Object, tag: &str) {
    object.set_label(TAG, tag);
    object.set_annotation(TAG, tag);
}

/// Fails unless `tag` is a valid label value. Other text would be refused in a label, or match too much in a selector.
pub fn check_tag(tag: &str) -> Result<(), String> {
    let is_alphanumeric = |character: char| character.is_ascii_alphanumeric();
    let is_valid = tag.len() <= 63
        && tag.starts_with(is_alphanumeric)
        && tag.ends_with(is_alphanumeric)
        && tag.chars().all(|character| is_alphanumeric(character) || "-_.".contains(character));
    if is_valid {
        return Ok(());
    }
    Err(format!(
        "the tag {tag:?} is not a valid label value: use up to 63 letters, digits, `-`, `_` or `.`, with a letter or digit at each end"
    ))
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
