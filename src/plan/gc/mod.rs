//! Decides which tagged objects garbage collection may delete. Each reason to spare an object is a named rule.

mod in_use;
mod protection;
mod refusals;
mod selector;
mod skip_reason;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

pub use in_use::spare_objects_in_use;
use protection::opts_out_of_gc;
pub use protection::{holds_data, keep_mark};
pub use refusals::refusals;
pub use selector::{Selector, TAG, check_tag, set_tag, tag_of};
pub use skip_reason::SkipReason;

use super::hooks::{HookStates, RunningHook};
use super::{Planner, Purpose, Resolved, addresses, cascade};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::notice::Notices;
use crate::format::json::entries;
use crate::object::origin::Origin;
use crate::object::{self, Object, ObjectKey, ObjectRef, WriteStage};
use crate::schema::Crd;

/// The rules that tell the garbage of one config from the live objects that must be spared.
#[derive(Clone)]
pub struct Filter {
    pub selector: Selector,
    /// The namespaces in which the config has objects, and the default namespace.
    pub namespaces: BTreeSet<String>,
    /// The namespace to which garbage collection is limited, if it is limited to one.
    pub only_namespace: Option<String>,
    pub allow_data_loss: bool,
    pub take_tag: bool,
    /// The key of every object that the config names, whether or not `--target` selects it.
    configured_keys: HashSet<ObjectKey>,
    /// The keys of the objects that the run's other environments have in this cluster.
    peer_keys: Arc<HashSet<ObjectKey>>,
    /// The UIDs of the configured objects. A few kinds show the same object under a second API group.
    configured_uids: HashSet<String>,
    /// The keys of the configured objects whose kind the server lacks.
    unknown_kind_keys: Vec<ObjectKey>,
    looked_up_keys: HashSet<ObjectKey>,
    has_hooks: bool,
    /// Whether the command is `delete`, which may be told to wait for every object that is terminating.
    is_delete_command: bool,
    /// Whether a configured Service names a cluster IP or a node port, which a collected Service may still have.
    config_pins_addresses: bool,
}

impl Filter {
    /// Makes the filter for the garbage of a config. Gives `None` if the run collects no garbage.
    pub fn for_config(resolved: &Resolved, planner: &Planner) -> Result<Option<Self>> {
        let Some(gc_options) = &planner.options.gc else { return Ok(None) };
        let mut filter = Self::new(resolved, planner);
        filter.selector.tags.extend(planner.destination.tag.clone());
        if gc_options.tags_from_input {
            filter.selector.tags.extend(tags_in_config(resolved)?);
        }
        filter.only_namespace.clone_from(&planner.destination.pruned_namespace);
        if !gc_options.all_namespaces && filter.only_namespace.is_none() {
            filter.only_namespace = Some(planner.destination.namespace.clone());
        }
        if filter.selector.tags.is_empty() && filter.selector.labels.is_empty() {
            return Ok(None);
        }
        if resolved.is_empty() && !gc_options.allow_empty {
            let error = Diagnostic::new(
                "the config has no objects, so garbage collection would delete all that it has ever deployed",
            );
            return Err(error.hint("add its objects, or pass --allow-empty if that is what you want").into());
        }
        Ok(Some(filter))
    }

    /// Makes a filter whose selector has no tag yet.
    pub(super) fn new(resolved: &Resolved, planner: &Planner) -> Self {
        let default_namespace = &planner.destination.namespace;
        let configured_keys = resolved.object_keys(default_namespace);

        let mut namespaces = BTreeSet::from_iter(configured_keys.iter().map(|key| key.namespace.clone()));
        namespaces.remove("");
        namespaces.insert(default_namespace.clone());
        for desired in &resolved.desired {
            if desired.stage == WriteStage::Namespaces {
                namespaces.insert(desired.object_ref.name.clone());
            }
        }

        let unknown_kind_keys =
            resolved.unknown.iter().flat_map(|key| key.in_either_scope(default_namespace)).collect();
        let config_pins_addresses =
            resolved.desired.iter().any(|desired| !addresses::of(desired.object()).is_empty());
        Self {
            selector: Selector {
                tags: BTreeSet::new(),
                labels: planner.destination.pruned_label.iter().cloned().collect(),
            },
            namespaces,
            only_namespace: None,
            allow_data_loss: planner.options.allow_data_loss,
            take_tag: planner.options.take_tag,
            configured_keys,
            peer_keys: planner.peers.objects.clone(),
            configured_uids: HashSet::new(),
            unknown_kind_keys,
            looked_up_keys: resolved.looked_up.iter().cloned().collect(),
            has_hooks: !resolved.hooks.is_empty(),
            is_delete_command: planner.options.purpose == Purpose::Delete,
            config_pins_addresses,
        }
    }

    /// Whether the run collects in `namespace`, which is empty for cluster-wide objects.
    pub fn reaches(&self, namespace: &str) -> bool {
        self.only_namespace.as_ref().is_none_or(|only| only == namespace)
    }

    /// Whether the config names the object that has this key, whether or not `--target` selects it.
    pub fn has_configured_key(&self, key: &ObjectKey) -> bool {
        self.configured_keys.contains(key)
    }

    /// Whether `live` may be garbage, and its metadata is not enough to plan its deletion.
    ///
    /// Only the spec says whether a StatefulSet's claims are deleted with it, which kind a CRD defines,
    /// and which writes a webhook or a Service may block. Only the status says whether a hook is running.
    pub fn needs_full_object(&self, live: &Object) -> bool {
        let spec_matters = live.is("apps", "StatefulSet")
            || live.is_crd()
            || RunningHook::may_be(live)
            || WriteStage::of(live, false) == WriteStage::Webhooks
            || (self.config_pins_addresses && live.is("", "Service"));
        spec_matters && self.skip_reason(live).is_none()
    }

    /// Whether `live` is garbage that a previous run has deleted, that a finalizer still holds,
    /// and that this run may have to wait for.
    pub(super) fn is_terminating(&self, live: &Object) -> bool {
        if !live.is_being_deleted() {
            return false;
        }
        let may_be_waited_for = self.is_delete_command || !object::is_built_in(live.group());
        if !may_be_waited_for {
            return false;
        }
        let mut before_deletion = live.clone();
        before_deletion.metadata_mut().remove("deletionTimestamp");
        self.skip_reason(&before_deletion).is_none()
    }

    /// Whether `live` may be deleted. If a rule spares it, the reason goes to `notices`.
    pub(super) fn allow(&self, object_ref: &ObjectRef, live: &Object, notices: &Notices) -> bool {
        let Some(skip_reason) = self.skip_reason(live) else { return true };
        let message = format!("{object_ref} is not collected: {}", skip_reason.reason());
        if skip_reason.deserves_warning() {
            notices.warn(message);
        } else if skip_reason != SkipReason::StillConfigured {
            notices.explain(message);
        }
        false
    }

    /// Remembers the UID of a listed object that the config names.
    /// Every listed object must pass through here before [`Self::skip_reason`] is asked about any.
    pub fn note_listed(&mut self, live: &Object) {
        if self.configured_keys.contains(&ObjectKey::of(live)) {
            self.configured_uids.insert(live.metadata("uid").into());
        }
    }

    /// Does what [`Self::note_listed`] would for the configured objects that have these UIDs.
    pub fn note_configured_uids(&mut self, uids: Vec<String>) {
        self.configured_uids.extend(uids);
    }

    /// Whether the config names `live`, in this API group or in another.
    pub fn is_configured(&self, live: &Object) -> bool {
        self.configured_keys.contains(&ObjectKey::of(live))
            || self.configured_uids.contains(live.metadata("uid"))
    }

    /// Gives the first rule that spares `live`, or `None` if it is garbage. Only its type and metadata are needed.
    pub fn skip_reason(&self, live: &Object) -> Option<SkipReason> {
        if self.is_configured(live) || (self.has_hooks && HookStates::is_hook_state(live)) {
            return Some(SkipReason::StillConfigured);
        }
        if self.peer_keys.contains(&ObjectKey::of(live)) {
            return Some(SkipReason::InAnotherEnvironment);
        }
        if self.unknown_kind_keys.iter().any(|key| may_stand_for(key, live)) {
            return Some(SkipReason::MayBeConfigured);
        }
        if self.looked_up_keys.contains(&ObjectKey::of(live)) {
            return Some(SkipReason::LookedUp);
        }
        if !self.selector.owns(live) {
            return Some(SkipReason::OtherTag);
        }
        if live.is_being_deleted() {
            return Some(SkipReason::AlreadyDeleting);
        }
        if has_controller(live) {
            return Some(SkipReason::OwnedByController);
        }
        if keep_mark(live).is_some() {
            return Some(SkipReason::Kept);
        }
        let Some(deployed_config) = self.selector.deployed_config(live) else {
            return Some(SkipReason::NotWrittenByUs);
        };

        let namespace = live.namespace();
        let is_outside_config = !namespace.is_empty() && !self.namespaces.contains(namespace);
        if is_outside_config && deployed_config.namespace() != namespace {
            return Some(SkipReason::AmbiguousNamespace);
        }
        if !self.reaches(namespace) {
            return Some(SkipReason::OutsideNamespace);
        }
        // The Tanka label is a hash of a name and a path, which another repository may have too.
        let has_only_tanka_label = tag_of(live).is_none() && Origin::of(live).is_none();
        if is_outside_config && has_only_tanka_label && !self.take_tag {
            return Some(SkipReason::UnknownOrigin);
        }

        if self.allow_data_loss && self.cascades_to_configured_objects(live) {
            return Some(SkipReason::HoldsConfigured);
        }
        if !self.allow_data_loss && holds_data(live) {
            return Some(SkipReason::HoldsData);
        }
        None
    }

    /// Whether `live` is a Namespace or a CRD whose deletion would delete an object of this config or of a peer.
    fn cascades_to_configured_objects(&self, live: &Object) -> bool {
        if !cascade::is_holder(live) {
            return false;
        }
        let mut configured_keys = self.configured_keys.iter().chain(&*self.peer_keys);
        if configured_keys.any(|key| cascade::holds(live, key)) {
            return true;
        }
        let Some(crd) = Crd::of(live) else { return false };
        self.unknown_kind_keys.iter().any(|key| may_be_of_kind(key, crd.group(), crd.kind()))
    }
}

/// Gives the tags that the config's own objects carry. Fails if one of the tags is not a valid label value.
pub fn tags_in_config(resolved: &Resolved) -> Result<BTreeSet<String>> {
    let mut tags = BTreeSet::new();
    for desired in &resolved.desired {
        if !opts_out_of_gc(desired.object())
            && let Some(tag) = tag_of(desired.object())
        {
            check_tag(tag).map_err(|cause| desired.error(&cause))?;
            tags.insert(tag.into());
        }
    }
    Ok(tags)
}

fn has_controller(live: &Object) -> bool {
    let owners = entries(&live["metadata"]["ownerReferences"]);
    owners.iter().any(|owner| owner["controller"] == true)
}

/// Whether a configured object whose kind the server lacks may be meant to be of this group and kind.
/// An unknown kind is often a known kind that is misspelt, or is written with a group that it has left.
fn may_be_of_kind(unknown: &ObjectKey, group: &str, kind: &str) -> bool {
    unknown.kind.eq_ignore_ascii_case(kind)
        || (unknown.group == group && strsim::damerau_levenshtein(&unknown.kind, kind) <= 2)
}

/// Whether a configured object whose kind the server lacks may be meant to be `live`.
fn may_stand_for(unknown: &ObjectKey, live: &Object) -> bool {
    unknown.name == live.name()
        && unknown.namespace == live.namespace()
        && may_be_of_kind(unknown, live.group(), live.kind())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;
    use crate::plan::{Destination, Origins, last_applied};
    use crate::schema::Schema;

    /// Makes an object that a tagged run wrote with the metadata `last_config`, and that has since taken on `metadata`.
    fn live(kind: &str, last_config: &Value, metadata: &Value) -> Object {
        let config = Object(json!({"apiVersion": "v1", "kind": kind, "metadata": last_config}));
        let mut live = config.clone();
        live.metadata_mut().insert("labels".into(), json!({TAG: "shop"}));
        live.metadata_mut().insert("uid".into(), "1".into());
        live.metadata_mut().extend(metadata.as_object().unwrap().clone());
        last_applied::write_annotation(&mut live, &config, &Schema::unknown());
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
            selector: Selector { tags: ["shop".into()].into(), labels: BTreeSet::new() },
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
    fn each_rule_spares_an_object(#[case] metadata: Value, #[case] spared: Option<SkipReason>) {
        let live = live("ConfigMap", &json!({"name": "old", "namespace": "a"}), &metadata);
        assert_eq!(filter().skip_reason(&live), spared);
    }

    #[rstest]
    #[case("a", None)]
    #[case("default", None)]
    #[case("b", Some(SkipReason::AmbiguousNamespace))]
    fn a_last_applied_config_without_a_namespace_counts_only_in_the_configs_namespaces(
        #[case] namespace: &str,
        #[case] spared: Option<SkipReason>,
    ) {
        let live = live("ConfigMap", &json!({"name": "old"}), &json!({"namespace": namespace}));
        assert_eq!(filter().skip_reason(&live), spared);
    }

    #[rstest]
    #[case("b", false, None, Some(SkipReason::HoldsData))]
    #[case("b", true, None, None)]
    #[case("a", true, None, Some(SkipReason::HoldsConfigured))]
    #[case("b", true, Some("a"), Some(SkipReason::OutsideNamespace))]
    fn a_namespace_is_collected_only_if_data_may_be_lost_and_it_holds_no_configured_object(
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
        let mut filter = filter();
        let last_config = json!({"name": "kept", "namespace": "a"});
        filter.note_listed(&live("ConfigMap", &last_config, &json!({})));
        assert_eq!(
            filter.skip_reason(&live("Alias", &last_config, &json!({}))),
            Some(SkipReason::StillConfigured)
        );
    }
}
