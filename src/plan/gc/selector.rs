//! The tags and the Tanka label by which the live objects of a config are found.

use std::collections::BTreeSet;

use crate::format::json::entries;
use crate::format::selector::with_any_value;
use crate::object::managers::is_tanka_apply;
use crate::object::{Object, TANKA_LABEL};
use crate::plan::app::AppId;
use crate::plan::hooks::HookStates;
use crate::plan::last_applied;
use crate::plan::ownership::label_of;

/// The key under which the tag is written. It is both a label and an annotation, as it is for kubecfg.
pub const TAG: &str = "kubecfg.ksonnet.io/garbage-collect-tag";

/// The tags and the Tanka labels that mark the objects of one config.
#[derive(Clone, Default)]
pub struct Selector {
    pub tags: BTreeSet<String>,
    /// The values of the Tanka label by which garbage is collected.
    pub labels: BTreeSet<String>,
}

impl Selector {
    /// Adds the tag or the label of `app`.
    pub fn add(&mut self, app: AppId) {
        match app {
            AppId::Tag(tag) => self.tags.insert(tag),
            AppId::TankaLabel(label) => self.labels.insert(label),
        };
    }

    pub fn has(&self, app: &AppId) -> bool {
        match app {
            AppId::Tag(tag) => self.tags.contains(tag),
            AppId::TankaLabel(label) => self.labels.contains(label),
        }
    }

    pub fn apps(&self) -> BTreeSet<AppId> {
        let tags = self.tags.iter().cloned().map(AppId::Tag);
        tags.chain(self.labels.iter().cloned().map(AppId::TankaLabel)).collect()
    }

    /// Gives the label selectors with which to list the objects that may be garbage. They may find others too.
    pub fn label_selectors(&self) -> Vec<String> {
        let mut selectors = Vec::new();
        for (key, values) in [(TAG, &self.tags), (TANKA_LABEL, &self.labels)] {
            if !values.is_empty() {
                selectors.push(with_any_value(key, values));
            }
        }
        selectors
    }

    /// Whether `live` has one of these tags as its label, or one of these Tanka labels.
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
        label_of(live).is_some_and(|label| self.labels.contains(label))
    }

    /// Whether `live` was deployed with its tag or Tanka label, and has not inherited or copied them.
    pub fn was_deployed(live: &Object) -> bool {
        let own_selector = Self {
            tags: BTreeSet::from_iter(tag_of(live).map(String::from)),
            labels: BTreeSet::from_iter(label_of(live).map(String::from)),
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
