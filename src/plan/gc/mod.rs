//! Which tagged objects garbage collection may delete. Each reason to spare one is a named rule.

mod protection;
mod refusals;
mod selector;
mod used_secrets;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use protection::opts_out_of_gc;
pub use protection::{holds_data, keep_mark};
pub use refusals::refusals;
pub use selector::{Selector, TAG, check_tag, set_tag, tag_of};
pub use used_secrets::spare_used_secrets;

use super::hooks::HookStates;
use super::{Planner, Purpose, Resolved, addresses, cascade};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::notice::Notices;
use crate::format::json::entries;
use crate::object::origin::Origin;
use crate::object::{self, Object, ObjectKey, ObjectRef, Stage};
use crate::schema::Crd;

/// The safety rules, in the order in which they are tried.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SkipReason {
    StillConfigured,
    InAnotherEnvironment,
    MayBeConfigured,
    OtherTag,
    AlreadyDeleting,
    OwnedByController,
    Kept,
    NotWrittenByUs,
    AmbiguousNamespace,
    OutsideNamespace,
    UnknownOrigin,
    HoldsConfigured,
    HoldsData,
}

impl SkipReason {
    pub fn reason(self) -> &'static str {
        match self {
            Self::StillConfigured => "it is in the config",
            Self::InAnotherEnvironment => "another environment of this run has it",
            Self::MayBeConfigured => "an object that is skipped for its unknown kind may stand for it",
            Self::OtherTag => "it does not carry our tag",
            Self::AlreadyDeleting => "it is being deleted already",
            Self::OwnedByController => "a controller owns it",
            Self::Kept => "it is marked to be kept",
            Self::NotWrittenByUs => "it has no record that names it, so its tag was inherited or copied",
            Self::AmbiguousNamespace => {
                "its record names no namespace, and it lies outside the config's and that of -n"
            }
            Self::UnknownOrigin => {
                "Tanka may have deployed it from another repository, since it lies outside the config's namespaces; --take-tag would delete it"
            }
            Self::OutsideNamespace => "the run is limited to one namespace",
            Self::HoldsConfigured => "deleting it would delete objects that are still in the config",
            Self::HoldsData => "it holds data; --allow-data-loss would delete it",
        }
    }

    /// Whether the user most likely expects the object to go, and so must be told.
    pub fn deserves_warning(self) -> bool {
        matches!(
            self,
            Self::AmbiguousNamespace | Self::UnknownOrigin | Self::HoldsConfigured | Self::HoldsData
        )
    }
}

#[derive(Clone)]
pub struct Filter {
    pub selector: Selector,
    /// The namespaces in which the config has objects, and the default one.
    pub namespaces: BTreeSet<String>,
    pub only_namespace: Option<String>,
    pub allow_data_loss: bool,
    pub take_tag: bool,
    configured: HashSet<ObjectKey>,
    peer_objects: Arc<HashSet<ObjectKey>>,
    /// The UIDs of configured objects, which a few kinds show under a second API group.
    configured_uids: HashSet<String>,
    /// The configured objects whose kind the server lacks.
    unknown: Vec<ObjectKey>,
    has_hooks: bool,
    /// Whether the run is a `delete`, which may be told to wait for all that is going.
    is_delete_command: bool,
    /// Whether a configured Service may need what a collected one holds.
    pins_addresses: bool,
}

impl Filter {
    /// The rules for the garbage of a config. `None` if nothing is to be collected.
    pub fn for_config(resolved: &Resolved, planner: &Planner) -> Result<Option<Self>> {
        let Some(collection) = &planner.options.gc else { return Ok(None) };
        let mut filter = Self::new(resolved, planner);
        filter.selector.tags.extend(planner.destination.tag.clone());
        if !collection.all_namespaces {
            filter.only_namespace = Some(planner.destination.namespace.clone());
        }
        for desired in &resolved.desired {
            if collection.tags_from_input
                && !opts_out_of_gc(desired.object())
                && let Some(tag) = tag_of(desired.object())
            {
                check_tag(tag).map_err(|cause| desired.error(&cause))?;
                filter.selector.tags.insert(tag.into());
            }
        }
        if filter.selector.tags.is_empty() && filter.selector.label.is_none() {
            return Ok(None);
        }
        if resolved.is_empty() && !collection.allow_empty {
            let error =
                Diagnostic::new("the config has no objects, so every object with its tag would be deleted");
            return Err(error.hint("pass --allow-empty if that is what you want").into());
        }
        Ok(Some(filter))
    }

    /// The rules with no tag yet.
    pub(super) fn new(resolved: &Resolved, planner: &Planner) -> Self {
        let default_namespace = &planner.destination.namespace;
        let configured = resolved.object_keys(default_namespace);
        let mut namespaces = BTreeSet::from_iter(configured.iter().map(|key| key.namespace.clone()));
        namespaces.remove("");
        namespaces.insert(default_namespace.clone());
        for desired in resolved.desired.iter().filter(|desired| desired.stage == Stage::Namespaces) {
            namespaces.insert(desired.object_ref.name.clone());
        }
        Self {
            selector: Selector { tags: BTreeSet::new(), label: planner.destination.pruned_label.clone() },
            namespaces,
            only_namespace: None,
            allow_data_loss: planner.options.allow_data_loss,
            take_tag: planner.options.take_tag,
            configured,
            peer_objects: planner.peers.objects.clone(),
            configured_uids: HashSet::new(),
            unknown: resolved.unknown.iter().flat_map(|key| key.in_either_scope(default_namespace)).collect(),
            has_hooks: !resolved.hooks.is_empty(),
            is_delete_command: planner.options.purpose == Purpose::Delete,
            pins_addresses: resolved
                .desired
                .iter()
                .any(|desired| !addresses::of(desired.object()).is_empty()),
        }
    }

    /// Whether the config names the object that has this key, selected or not.
    pub fn names(&self, key: &ObjectKey) -> bool {
        self.configured.contains(key)
    }

    /// Whether metadata is not enough to judge by: only its spec says if a StatefulSet takes its claims
    /// with it, which kind a CRD defines, and what a webhook or a Service may stand in the way of.
    pub fn needs_full_object(&self, live: &Object) -> bool {
        let has_telling_spec = live.is("apps", "StatefulSet")
            || live.is_crd()
            || Stage::of(live, false) == Stage::Webhooks
            || self.pins_addresses && live.is("", "Service");
        has_telling_spec && self.skip_reason(live).is_none()
    }

    /// Whether an earlier run has collected `live`, a finalizer still holds it, and it may have to be waited for.
    pub(super) fn is_terminating(&self, live: &Object) -> bool {
        live.is_being_deleted() && (self.is_delete_command || !object::is_built_in(live.group())) && {
            let mut before = live.clone();
            before.metadata_mut().remove("deletionTimestamp");
            self.skip_reason(&before).is_none()
        }
    }

    /// Whether `live` may be deleted. If not, it says why.
    pub(super) fn allow(&self, object_ref: &ObjectRef, live: &Object, notices: &Notices) -> bool {
        let Some(rule) = self.skip_reason(live) else { return true };
        let text = format!("{object_ref} is not collected: {}", rule.reason());
        if rule.deserves_warning() {
            notices.warn(text);
        } else if rule != SkipReason::StillConfigured {
            notices.explain(text);
        }
        false
    }

    /// Notes a listed object, before any is judged.
    pub fn note_listed(&mut self, live: &Object) {
        if self.configured.contains(&ObjectKey::of(live)) {
            self.configured_uids.insert(live.metadata("uid").into());
        }
    }

    pub fn is_configured(&self, live: &Object) -> bool {
        self.configured.contains(&ObjectKey::of(live)) || self.configured_uids.contains(live.metadata("uid"))
    }

    /// The first rule that spares `live`, of which only the type and metadata are needed.
    pub fn skip_reason(&self, live: &Object) -> Option<SkipReason> {
        if self.is_configured(live) || self.has_hooks && HookStates::is_one(live) {
            return Some(SkipReason::StillConfigured);
        }
        let last_applied = self.selector.deployed_config(live);
        let namespace = live.namespace();
        let is_elsewhere = !namespace.is_empty() && !self.namespaces.contains(namespace);
        // Tanka's label is a hash of a name and a path, which another repository may have too.
        let has_only_a_label = tag_of(live).is_none() && Origin::of(live).is_none();
        let rules = [
            (SkipReason::InAnotherEnvironment, self.peer_objects.contains(&ObjectKey::of(live))),
            (SkipReason::MayBeConfigured, self.unknown.iter().any(|skipped| may_stand_for(skipped, live))),
            (SkipReason::OtherTag, !self.selector.owns(live)),
            (SkipReason::AlreadyDeleting, live.is_being_deleted()),
            (
                SkipReason::OwnedByController,
                entries(&live["metadata"]["ownerReferences"]).iter().any(|owner| owner["controller"] == true),
            ),
            (SkipReason::Kept, keep_mark(live).is_some()),
            (SkipReason::NotWrittenByUs, last_applied.is_none()),
            (
                SkipReason::AmbiguousNamespace,
                is_elsewhere
                    && last_applied.is_some_and(|last_applied| last_applied.namespace() != namespace),
            ),
            (
                SkipReason::OutsideNamespace,
                self.only_namespace.as_ref().is_some_and(|only| only != namespace),
            ),
            (SkipReason::UnknownOrigin, is_elsewhere && has_only_a_label && !self.take_tag),
            (SkipReason::HoldsConfigured, self.allow_data_loss && self.holds_configured(live)),
            (SkipReason::HoldsData, !self.allow_data_loss && holds_data(live)),
        ];
        rules.into_iter().find(|(_, applies)| *applies).map(|(rule, _)| rule)
    }

    fn holds_configured(&self, live: &Object) -> bool {
        if !cascade::is_holder(live) {
            return false;
        }
        let may_define = |skipped: &ObjectKey| {
            Crd::of(live).is_some_and(|crd| may_be_of_kind(skipped, crd.group(), crd.kind()))
        };
        let mut configured = self.configured.iter().chain(&*self.peer_objects);
        configured.any(|key| cascade::holds(live, key)) || self.unknown.iter().any(may_define)
    }
}

/// An unknown kind is often a known one in a group that it has left, or misspelt.
fn may_be_of_kind(skipped: &ObjectKey, group: &str, kind: &str) -> bool {
    skipped.kind.eq_ignore_ascii_case(kind)
        || skipped.group == group && strsim::damerau_levenshtein(&skipped.kind, kind) <= 2
}

fn may_stand_for(skipped: &ObjectKey, live: &Object) -> bool {
    skipped.name == live.name()
        && skipped.namespace == live.namespace()
        && may_be_of_kind(skipped, live.group(), live.kind())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;
    use crate::plan::{Destination, Origins, last_applied};
    use crate::schema::Schema;

    /// An object that a tagged run wrote as `recorded`, and that has since taken on `metadata`.
    fn live(kind: &str, last_config: &Value, metadata: &Value) -> Object {
        let config = Object(json!({"apiVersion": "v1", "kind": kind, "metadata": last_config}));
        let mut live = config.clone();
        live.metadata_mut().insert("labels".into(), json!({TAG: "shop"}));
        live.metadata_mut().insert("uid".into(), "1".into());
        live.metadata_mut().extend(metadata.as_object().unwrap().clone());
        last_applied::stamp(&mut live, &config, &Schema::unknown());
        live
    }

    fn filter() -> Filter {
        let kept = ObjectKey {
            group: String::new(),
            kind: "ConfigMap".into(),
            namespace: "a".into(),
            name: "kept".into(),
        };
        let destination = Destination { namespace: "default".into(), ..Destination::default() };
        let planner = Planner::new(Default::default(), destination, Origins::fixed(None), Default::default());
        Filter {
            selector: Selector { tags: ["shop".into()].into(), label: None },
            ..Filter::new(&Resolved { unselected: vec![kept], ..Resolved::default() }, &planner)
        }
    }

    #[rstest]
    #[case(json!({}), None)]
    #[case(json!({"name": "kept"}), Some(SkipReason::StillConfigured))]
    #[case(json!({"labels": {TAG: "other"}}), Some(SkipReason::OtherTag))]
    #[case(json!({"deletionTimestamp": "now"}), Some(SkipReason::AlreadyDeleting))]
    #[case(json!({"ownerReferences": [{"controller": true}]}), Some(SkipReason::OwnedByController))]
    #[case(json!({"ownerReferences": [{"controller": false}]}), None)]
    #[case(json!({"annotations": {"helm.sh/resource-policy": " Keep"}}), Some(SkipReason::Kept))]
    #[case(json!({"name": "copy"}), Some(SkipReason::NotWrittenByUs))]
    #[case(json!({"namespace": "b"}), Some(SkipReason::NotWrittenByUs))]
    fn each_rule_spares(#[case] metadata: Value, #[case] spared: Option<SkipReason>) {
        assert_eq!(
            filter().skip_reason(&live("ConfigMap", &json!({"name": "old", "namespace": "a"}), &metadata)),
            spared
        );
    }

    #[rstest]
    #[case("a", None)]
    #[case("default", None)]
    #[case("b", Some(SkipReason::AmbiguousNamespace))]
    fn a_last_applied_config_without_a_namespace_counts_only_in_the_configs_namespaces(
        #[case] namespace: &str,
        #[case] spared: Option<SkipReason>,
    ) {
        assert_eq!(
            filter().skip_reason(&live(
                "ConfigMap",
                &json!({"name": "old"}),
                &json!({"namespace": namespace})
            )),
            spared
        );
    }

    #[rstest]
    #[case("b", false, None, Some(SkipReason::HoldsData))]
    #[case("b", true, None, None)]
    #[case("a", true, None, Some(SkipReason::HoldsConfigured))]
    #[case("b", true, Some("a"), Some(SkipReason::OutsideNamespace))]
    fn a_namespace_is_guarded(
        #[case] name: &str,
        #[case] allow_data_loss: bool,
        #[case] only: Option<&str>,
        #[case] spared: Option<SkipReason>,
    ) {
        let filter = Filter { allow_data_loss, only_namespace: only.map(String::from), ..filter() };
        assert_eq!(filter.skip_reason(&live("Namespace", &json!({"name": name}), &json!({}))), spared);
    }

    #[test]
    fn a_configured_object_is_spared_under_another_group() {
        let (mut filter, last_config) = (filter(), json!({"name": "kept", "namespace": "a"}));
        filter.note_listed(&live("ConfigMap", &last_config, &json!({})));
        assert_eq!(
            filter.skip_reason(&live("Alias", &last_config, &json!({}))),
            Some(SkipReason::StillConfigured)
        );
    }
}
