//! The hook state: a ConfigMap that exists for as long as hooks of a config are pending.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{PendingHooks, Phase};
use crate::base::digest::sha256;
use crate::format::json::text;
use crate::object::{ApiResource, Body, Object, ObjectKey, ObjectRef, Rendered, WriteStage};
use crate::plan::{Desired, Destination, Mode, Planner, Resolved, ResolvedKind, body, gc};
use crate::schema::Schema;

/// The version of the stored format.
const VERSION: u32 = 1;
/// How many of its config's objects a hook state names.
const MAX_NAMED_OBJECTS: usize = 32;

/// The JSON that the ConfigMap holds.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct HookStateData {
    version: u32,
    #[serde(flatten)]
    pending: PendingHooks,
    /// The digests of some of the config's objects.
    objects: Vec<String>,
}

impl HookStateData {
    /// Reads a live hook state. One that cannot be read means that all the hooks of an upgrade are pending.
    fn of(hook_state: &Object) -> Self {
        serde_json::from_str(text(&hook_state["data"]["owed"])).unwrap_or_default()
    }
}

/// What one run writes to its hook state. In a phase that has no body, the ConfigMap need not exist.
pub struct HookState {
    pub object_ref: ObjectRef,
    /// The ConfigMap, if a previous run has left it.
    pub live: Option<Object>,
    /// The ConfigMap while the pre hooks are pending.
    pub during_pre: Option<Body>,
    /// The ConfigMap once the pre hooks have succeeded.
    pub after_pre: Option<Body>,
}

impl HookState {
    /// The ConfigMap while the hooks from `phase` on are pending, or `None` if it need not exist then.
    pub fn body(&self, phase: Phase) -> Option<&Body> {
        match phase {
            Phase::Pre => self.during_pre.as_ref(),
            Phase::Post => self.after_pre.as_ref(),
        }
    }
}

/// Recognises and makes the hook states of one config.
///
/// A config with no tag has no name, and the names of its hooks may change with every edit. So a hook state belongs to
/// the config that has most of the objects which it names.
pub struct HookStates {
    /// Where a new hook state is created. The config's other hook states lie in the same namespace.
    pub object_ref: ObjectRef,
    tag: Option<String>,
    /// A digest of each object of the config, Namespaces aside.
    digests: BTreeSet<String>,
}

impl HookStates {
    /// The label that every hook state has.
    pub const LABEL: &str = "kubemeld/owed-hooks";

    pub fn of(resolved: &Resolved, destination: &Destination) -> Self {
        let digests = object_digests(resolved);
        let config_id = match &destination.tag {
            Some(tag) => tag.clone(),
            None => digests.iter().map(String::as_str).collect(),
        };
        let object_ref = ObjectRef {
            resource: ApiResource::core("ConfigMap").into(),
            namespace: namespace_for(resolved).unwrap_or(&destination.namespace).clone(),
            name: format!("kubemeld-hooks-{}", digest(&config_id)),
        };
        Self { object_ref, tag: destination.tag.clone(), digests }
    }

    /// Whether `live` is the hook state of any config.
    pub fn is_hook_state(live: &Object) -> bool {
        live.is("", "ConfigMap") && live["metadata"]["labels"][Self::LABEL].is_string()
    }

    /// Reads which hooks a live hook state names as pending.
    pub(super) fn pending_hooks(hook_state: &Object) -> PendingHooks {
        HookStateData::of(hook_state).pending
    }

    /// Whether a live hook state belongs to this config.
    pub fn has(&self, hook_state: &Object) -> bool {
        if let Some(our_tag) = &self.tag
            && let Some(their_tag) = gc::tag_of(hook_state)
        {
            return our_tag == their_tag;
        }
        let named = HookStateData::of(hook_state).objects;
        let shared = named.iter().filter(|digest| self.digests.contains(*digest)).count();
        hook_state.name() == self.object_ref.name || 2 * shared > named.len()
    }

    pub(super) fn object_ref_of(&self, hook_state: &Object) -> ObjectRef {
        ObjectRef::new(&self.object_ref.resource, hook_state)
    }

    /// Makes the body of a hook state. It has the tag and a last-applied annotation, so that it is collected as garbage
    /// if the config drops its hooks.
    pub(super) fn body(&self, object_ref: &ObjectRef, pending: PendingHooks, planner: &Planner) -> Body {
        let objects = self.digests.iter().take(MAX_NAMED_OBJECTS).cloned().collect();
        let data = HookStateData { version: VERSION, pending, objects };
        let object = Object(json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": object_ref.name, "namespace": object_ref.namespace, "labels": {Self::LABEL: "true"}},
            "data": {"owed": json!(data).to_string()},
        }));
        let kind = ResolvedKind {
            resource: object_ref.resource.clone(),
            schema: Schema::unknown().into(),
            is_kind_pending: false,
        };
        let config = Rendered { object, source_ref: Default::default() };
        let desired = Desired::new(config, &kind, Mode::Merge, self.tag.as_deref());
        body::for_create(planner, &desired)
    }
}

/// Chooses the namespace of a config's hook state: that of its install and upgrade hooks, or else that of its objects.
fn namespace_for(resolved: &Resolved) -> Option<&String> {
    // `update` resolves only its own hooks, and `delete` must look in the same namespace.
    let deploy_hooks = resolved.hooks.selected.iter().filter(|hook| hook.spec.runs_on_deploy());
    first_namespace(deploy_hooks.map(|hook| &hook.desired)).or(first_namespace(&resolved.desired))
}

/// Gives the namespace that comes first in the alphabet, among those that `objects` lie in.
fn first_namespace<'a>(objects: impl IntoIterator<Item = &'a Arc<Desired>>) -> Option<&'a String> {
    let namespaces = objects.into_iter().map(|desired| &desired.object_ref.namespace);
    namespaces.filter(|namespace| !namespace.is_empty()).min()
}

/// Gives a digest of the group, kind and name of each object of the config, selected or not, Namespaces aside.
fn object_digests(resolved: &Resolved) -> BTreeSet<String> {
    let digest_of = |key: &ObjectKey| digest(&format!("{}/{}/{}", key.group, key.kind, key.name));
    let mut digests = BTreeSet::new();
    for desired in &resolved.desired {
        if desired.stage != WriteStage::Namespaces {
            digests.insert(digest_of(&ObjectKey::of(desired.object())));
        }
    }
    for key in &resolved.unselected {
        if key.kind != "Namespace" {
            digests.insert(digest_of(key));
        }
    }
    digests
}

fn digest(text: &str) -> String {
    sha256(text)[..12].into()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::plan::fixtures::{desired, object, planner};
    use crate::plan::hooks::spec::{Operation, Phase};

    fn hook_states(names: &str, tag: Option<&str>) -> HookStates {
        let map = |name| desired(object("v1", "ConfigMap", &format!("metadata: {{name: {name}}}")));
        let resolved = Resolved { desired: names.split(' ').map(map).collect(), ..Resolved::default() };
        HookStates::of(&resolved, &Destination { tag: tag.map(String::from), ..Destination::default() })
    }

    #[rstest]
    #[case(hook_states("a b c", None), hook_states("a b c", None), true)]
    #[case(hook_states("a b c", None), hook_states("a b d e", None), true)]
    #[case(hook_states("a b c", None), hook_states("a d", None), false)]
    #[case(hook_states("a b c", None), hook_states("a b c", Some("shop")), true)]
    #[case(hook_states("a", Some("shop")), hook_states("b", Some("shop")), true)]
    #[case(hook_states("a", Some("shop")), hook_states("a", Some("bank")), false)]
    fn the_hook_state_is_found_after_edits_to_its_config(
        #[case] before: HookStates,
        #[case] after: HookStates,
        #[case] is_found: bool,
    ) {
        let body = before.body(&before.object_ref, PendingHooks::default(), &planner(Default::default()));
        assert_eq!(after.has(&body.object()), is_found);
    }

    #[test]
    fn the_stored_sample_opens_whole() {
        let sample = serde_json::from_str(include_str!("../../../testdata/marker-v1.json")).unwrap();
        let pending = PendingHooks {
            operation: Operation::Upgrade,
            phase: Phase::Post,
            new_releases: ["cache".into()].into(),
        };
        assert!(HookStates::is_hook_state(&sample));
        assert!(hook_states("a b c d", None).has(&sample));
        assert_eq!(HookStates::pending_hooks(&sample), pending);
    }
}
