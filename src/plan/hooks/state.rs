//! The ConfigMap that says, for as long as it exists, that a config's hooks are owed.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{PendingHooks, Phase};
use crate::base::digest::sha256;
use crate::format::json::text;
use crate::object::{ApiResource, Body, Object, ObjectKey, ObjectRef, Rendered, Stage};
use crate::plan::{Desired, Destination, Mode, Planner, Resolved, ResolvedKind, gc};
use crate::schema::Schema;

const VERSION: u32 = 1;
/// How many of its config's objects a marker names.
const SAMPLE: usize = 32;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct HookStateData {
    version: u32,
    #[serde(flatten)]
    pending: PendingHooks,
    objects: Vec<String>,
}

/// Finds and makes the markers of one config. With no tag a config has no name, and its hooks' names may
/// change with every edit, so a marker belongs to the config that has most of the objects that it names.
pub struct HookStates {
    /// Where a new one goes. All lie in its namespace.
    pub object_ref: ObjectRef,
    tag: Option<String>,
    digests: BTreeSet<String>,
}

/// What a run does with its marker. Wherever there is no body, nothing is owed and the marker goes.
pub struct HookState {
    pub object_ref: ObjectRef,
    /// As an earlier run has left it.
    pub live: Option<Object>,
    pub during_pre: Option<Body>,
    pub after_pre: Option<Body>,
}

impl HookState {
    /// What the ConfigMap says while the hooks from `phase` on are pending. `None` if it need not exist then.
    pub fn body(&self, phase: Phase) -> Option<&Body> {
        match phase {
            Phase::Pre => self.during_pre.as_ref(),
            Phase::Post => self.after_pre.as_ref(),
        }
    }
}

fn digest(text: &str) -> String {
    sha256(text)[..12].into()
}

fn first_namespace<'a>(objects: impl IntoIterator<Item = &'a Arc<Desired>>) -> Option<&'a String> {
    objects.into_iter().map(|desired| &desired.object_ref.namespace).filter(|name| !name.is_empty()).min()
}

impl HookStates {
    pub const LABEL: &str = "kubemeld/owed-hooks";

    pub fn of(Resolved { desired, unselected, hooks, .. }: &Resolved, destination: &Destination) -> Self {
        // `update` resolves only its own hooks, and `delete` must look in the same place.
        let of_deploys =
            hooks.selected.iter().filter(|hook| hook.spec.runs_on_deploy()).map(|hook| &hook.desired);
        let namespace =
            first_namespace(of_deploys).or(first_namespace(desired)).unwrap_or(&destination.namespace);
        let keys = desired
            .iter()
            .filter(|desired| desired.stage != Stage::Namespaces)
            .map(|desired| ObjectKey::of(desired.object()))
            .chain(unselected.iter().filter(|identity| identity.kind != "Namespace").cloned());
        let digests: BTreeSet<_> = keys
            .map(|ObjectKey { group, kind, name, .. }| digest(&format!("{group}/{kind}/{name}")))
            .collect();
        let key = destination.tag.clone().unwrap_or_else(|| digests.iter().map(String::as_str).collect());
        let object_ref = ObjectRef {
            resource: ApiResource::core("ConfigMap").into(),
            namespace: namespace.clone(),
            name: format!("kubemeld-hooks-{}", digest(&key)),
        };
        Self { object_ref, tag: destination.tag.clone(), digests }
    }

    pub fn is_one(live: &Object) -> bool {
        live.is("", "ConfigMap") && live["metadata"]["labels"][Self::LABEL].is_string()
    }

    /// One that cannot be read owes all the hooks of an upgrade.
    fn content(hook_state: &Object) -> HookStateData {
        serde_json::from_str(text(&hook_state["data"]["owed"])).unwrap_or_default()
    }

    pub(super) fn pending_hooks(hook_state: &Object) -> PendingHooks {
        Self::content(hook_state).pending
    }

    pub fn has(&self, hook_state: &Object) -> bool {
        if let (Some(ours), Some(theirs)) = (&self.tag, gc::tag_of(hook_state)) {
            return ours == theirs;
        }
        let named = Self::content(hook_state).objects;
        let shared = named.iter().filter(|digest| self.digests.contains(*digest)).count();
        hook_state.name() == self.object_ref.name || 2 * shared > named.len()
    }

    /// With the tag and a record, so that it is collected if the config drops its hooks.
    pub(super) fn body(&self, object_ref: &ObjectRef, pending: PendingHooks, planner: &Planner) -> Body {
        let content = HookStateData {
            version: VERSION,
            pending,
            objects: self.digests.iter().take(SAMPLE).cloned().collect(),
        };
        let object = Object(json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": object_ref.name, "namespace": object_ref.namespace, "labels": {Self::LABEL: "true"}},
            "data": {"owed": json!(content).to_string()},
        }));
        let kind = ResolvedKind {
            resource: object_ref.resource.clone(),
            schema: Schema::unknown().into(),
            is_awaited: false,
        };
        let config = Rendered { object, source_ref: Default::default() };
        planner.new_body(&Desired::new(config, &kind, Mode::Merge, self.tag.as_deref()))
    }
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
    #[case(("a b c", None), ("a b c", None), true)]
    #[case(("a b c", None), ("a b d e", None), true)]
    #[case(("a b c", None), ("a d", None), false)]
    #[case(("a b c", None), ("a b c", Some("shop")), true)]
    #[case(("a", Some("shop")), ("b", Some("shop")), true)]
    #[case(("a", Some("shop")), ("a", Some("bank")), false)]
    fn the_hook_state_is_found_after_edits_to_its_config(
        #[case] then: (&str, Option<&str>),
        #[case] now: (&str, Option<&str>),
        #[case] is_found: bool,
    ) {
        let then = hook_states(then.0, then.1);
        let hook_state =
            then.body(&then.object_ref, PendingHooks::default(), &planner(Default::default())).object();
        assert_eq!(hook_states(now.0, now.1).has(&hook_state), is_found);
    }

    #[test]
    fn the_stored_sample_opens_whole() {
        let sample = serde_json::from_str(include_str!("../../../testdata/marker-v1.json")).unwrap();
        let pending = PendingHooks {
            operation: Operation::Upgrade,
            phase: Phase::Post,
            new_releases: ["cache".into()].into(),
        };
        assert_eq!((HookStates::is_one(&sample), hook_states("a b c d", None).has(&sample)), (true, true));
        assert_eq!(HookStates::pending_hooks(&sample), pending);
    }
}
