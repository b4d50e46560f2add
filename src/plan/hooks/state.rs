//! The hook state: a ConfigMap that exists for as long as hooks of a config are pending.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Hook, PendingHooks, Phase};
use crate::base::digest::sha256;
use crate::format::json::text;
use crate::object::secret::SecretFields;
use crate::object::{
    ApiResource, Body, Object, ObjectKey, ObjectRef, Rendered, TANKA_LABEL, is_path_segment,
};
use crate::plan::app::AppId;
use crate::plan::ownership::label_of;
use crate::plan::{Desired, Destination, Mode, Planner, Resolved, ResolvedKind, body, gc};
use crate::schema::Schema;

/// The version of the stored format. Version 1 has no `config` and no `jobs`, and its digests of objects leave out the namespace.
const VERSION: u32 = 2;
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
    /// A digest of the whole config, but for the objects that have a secret value.
    config: String,
    /// The config's hooks that are Jobs or Pods. The next config may have other names for them.
    jobs: Vec<ObjectKey>,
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
/// A config with no tag or label has no name, and the names of its hooks may change with every edit. So a hook state
/// belongs to the config that has most of the objects which it names.
pub struct HookStates<'a> {
    /// Where a new hook state is created. The config's other hook states lie in the same namespace.
    pub object_ref: ObjectRef,
    resolved: &'a Resolved,
    destination: &'a Destination,
    /// A digest of the key of each object of the config.
    digests: BTreeSet<String>,
    /// The same, as version 1 of the format makes them.
    version_1_digests: BTreeSet<String>,
}

impl<'a> HookStates<'a> {
    /// The label that every hook state has.
    pub const LABEL: &'static str = "kubemeld/owed-hooks";

    pub fn of(resolved: &'a Resolved, destination: &'a Destination) -> Self {
        let mut digests = BTreeSet::new();
        let mut version_1_digests = BTreeSet::new();
        for ObjectKey { group, kind, namespace, name } in identifying_keys(resolved, &destination.namespace) {
            digests.insert(digest(&format!("{group}/{kind}/{namespace}/{name}")));
            version_1_digests.insert(digest(&format!("{group}/{kind}/{name}")));
        }
        let object_ref = ObjectRef {
            resource: ApiResource::core("ConfigMap").into(),
            namespace: namespace_for(resolved).unwrap_or(&destination.namespace).clone(),
            name: name_for(destination.tag.as_ref().or(destination.label.as_ref()), &digests),
        };
        Self { object_ref, resolved, destination, digests, version_1_digests }
    }

    /// Where the config's hook state lies unless the config has been edited since, for a user who may not list.
    pub fn usual_refs(&self) -> BTreeSet<ObjectRef> {
        let name = name_for(self.destination.tag.as_ref(), &self.version_1_digests);
        let of_version_1 = ObjectRef { name, ..self.object_ref.clone() };
        BTreeSet::from([of_version_1, self.object_ref.clone()])
    }

    /// Whether `live` is the hook state of any config.
    pub fn is_hook_state(live: &Object) -> bool {
        live.is("", "ConfigMap") && live["metadata"]["labels"][Self::LABEL].is_string()
    }

    /// Reads which hooks a live hook state names as pending.
    pub fn pending_hooks(hook_state: &Object) -> PendingHooks {
        HookStateData::of(hook_state).pending
    }

    /// Whether a live hook state belongs to this config.
    pub fn has(&self, hook_state: &Object) -> bool {
        let Destination { tag, label, former_apps, .. } = self.destination;
        if AppId::of(hook_state).is_some_and(|app| former_apps.contains(&app)) {
            return true;
        }
        if let Some((ours, theirs)) = tag.as_deref().zip(gc::tag_of(hook_state)) {
            return ours == theirs;
        }
        if let Some((ours, theirs)) = label.as_deref().zip(label_of(hook_state)) {
            return ours == theirs;
        }
        let data = HookStateData::of(hook_state);
        let digests = if data.version == 1 { &self.version_1_digests } else { &self.digests };
        let shared = data.objects.iter().filter(|digest| digests.contains(*digest)).count();
        hook_state.name() == self.object_ref.name || 2 * shared > data.objects.len()
    }

    /// Gives the phase that a live hook state names as pending, if a run of this very config has written it.
    pub fn phase_of_same_config(&self, hook_state: &Object) -> Option<Phase> {
        let data = HookStateData::of(hook_state);
        if data.config == config_digest(self.resolved) { Some(data.pending.phase) } else { None }
    }

    /// Lists the Jobs and Pods that the run which has written a live hook state may have started.
    pub fn jobs_of(hook_state: &Object) -> Vec<ObjectRef> {
        let refer_to = |ObjectKey { kind, namespace, name, .. }| {
            let resource = if kind == "Pod" {
                ApiResource::core("Pod")
            } else {
                ApiResource::guessed("batch/v1", "Job")
            };
            ObjectRef { resource: resource.into(), namespace, name }
        };
        let mut jobs = HookStateData::of(hook_state).jobs;
        jobs.retain(|key| is_path_segment(&key.namespace) && is_path_segment(&key.name));
        jobs.into_iter().map(refer_to).collect()
    }

    pub fn object_ref_of(&self, hook_state: &Object) -> ObjectRef {
        ObjectRef::new(&self.object_ref.resource, hook_state)
    }

    /// Makes the body of a hook state. It has the app's tag or label and a last-applied annotation, so that it is
    /// collected as garbage if the config drops its hooks.
    pub(super) fn body(&self, object_ref: &ObjectRef, pending: PendingHooks, planner: &Planner) -> Body {
        let objects = self.digests.iter().take(MAX_NAMED_OBJECTS).cloned().collect();
        let named_hooks = self.resolved.hooks.selected.iter().filter(|hook| !hook.is_generated);
        let jobs = named_hooks.map(|hook| hook.desired.object()).filter(|hook| Hook::is_job_or_pod(hook));
        let jobs = jobs.map(ObjectKey::of).collect();
        let config = config_digest(self.resolved);
        let data = HookStateData { version: VERSION, pending, objects, config, jobs };
        let mut object = Object(json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": object_ref.name, "namespace": object_ref.namespace, "labels": {Self::LABEL: "true"}},
            "data": {"owed": json!(data).to_string()},
        }));
        if let Some(label) = &self.destination.label {
            object.set_label(TANKA_LABEL, label);
        }
        let kind = ResolvedKind {
            resource: object_ref.resource.clone(),
            schema: Schema::unknown().into(),
            is_kind_pending: false,
        };
        let config = Rendered { object, source_ref: Default::default() };
        let desired = Desired::new(config, &kind, Mode::Merge, self.destination.tag.as_deref());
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

/// Gives the name of the hook state of the app with this tag or label, or else of the config with these objects.
fn name_for(app: Option<&String>, digests: &BTreeSet<String>) -> String {
    let config_id = match app {
        Some(app) => app.clone(),
        None => digests.iter().map(String::as_str).collect(),
    };
    format!("kubemeld-hooks-{}", digest(&config_id))
}

/// Gives the keys of the config's objects, selected or not. Configs often share a Namespace, so those count only
/// in a config that has nothing else.
fn identifying_keys(resolved: &Resolved, default_namespace: &str) -> Vec<ObjectKey> {
    let mut keys = Vec::from_iter(resolved.desired.iter().map(|desired| ObjectKey::of(desired.object())));
    keys.extend(resolved.unselected.iter().cloned());
    // An unselected object may leave the default namespace out, and may be cluster-wide.
    for key in keys.iter_mut().filter(|key| key.namespace.is_empty()) {
        key.namespace = default_namespace.into();
    }
    if keys.iter().any(|key| key.kind != "Namespace") {
        keys.retain(|key| key.kind != "Namespace");
    }
    keys
}

/// Gives a digest of the config's objects and hooks. One with a secret value is left out, so that none can be guessed.
fn config_digest(resolved: &Resolved) -> String {
    let mut digests = String::new();
    for desired in resolved.objects_and_hooks() {
        let object = desired.object();
        if !object.is_secret() && SecretFields::of(object, &Object::default()).is_empty() {
            digests += &sha256(object.to_string());
        }
    }
    sha256(digests)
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

    struct Config(Resolved, Destination);

    impl Config {
        fn new(names: &str) -> Self {
            let map = |name| desired(object("v1", "ConfigMap", &format!("metadata: {{name: {name}}}")));
            let resolved = Resolved { desired: names.split(' ').map(map).collect(), ..Resolved::default() };
            Self(resolved, Destination::default())
        }

        fn tagged(mut self, tag: &str) -> Self {
            self.1.tag = Some(tag.into());
            self
        }

        fn labelled(mut self, label: &str) -> Self {
            self.1.label = Some(label.into());
            self
        }

        fn formerly(mut self, label: &str) -> Self {
            self.1.former_apps.insert(AppId::TankaLabel(label.into()));
            self
        }

        fn in_namespace(mut self, namespace: &str) -> Self {
            for one in &mut self.0.desired {
                let mut moved = one.object().clone();
                moved.set_namespace(namespace);
                *one = desired(moved);
            }
            self
        }

        fn states(&self) -> HookStates<'_> {
            HookStates::of(&self.0, &self.1)
        }

        fn hook_state(&self) -> Object {
            let states = self.states();
            states.body(&states.object_ref, PendingHooks::default(), &planner(Default::default())).object()
        }
    }

    #[rstest]
    #[case(Config::new("a b c"), Config::new("a b c"), true)]
    #[case(Config::new("a b c"), Config::new("a b d e"), true)]
    #[case(Config::new("a b c"), Config::new("a d"), false)]
    #[case(Config::new("a b c"), Config::new("a b c").in_namespace("staging"), false)]
    #[case(Config::new("a b c"), Config::new("a b c").tagged("shop"), true)]
    #[case(Config::new("a").tagged("shop"), Config::new("b").tagged("shop"), true)]
    #[case(Config::new("a").tagged("shop"), Config::new("a").tagged("bank"), false)]
    #[case(Config::new("a").labelled("eu"), Config::new("b").labelled("eu"), true)]
    #[case(Config::new("a").labelled("eu"), Config::new("a").labelled("us"), false)]
    #[case(Config::new("a").labelled("eu"), Config::new("a").labelled("us").formerly("eu"), true)]
    fn the_hook_state_is_found_after_edits_to_its_config_and_by_no_other(
        #[case] before: Config,
        #[case] after: Config,
        #[case] is_found: bool,
    ) {
        assert_eq!(after.states().has(&before.hook_state()), is_found);
    }

    #[test]
    fn the_hook_state_knows_whether_its_config_has_changed() {
        let hook_state = Config::new("a b").hook_state();
        assert_eq!(Config::new("a b").states().phase_of_same_config(&hook_state), Some(Phase::Pre));
        assert_eq!(Config::new("a b c").states().phase_of_same_config(&hook_state), None);
    }

    #[rstest]
    #[case(include_str!("../../../testdata/marker-v1.json"))]
    #[case(include_str!("../../../testdata/marker-v2.json"))]
    fn the_stored_samples_open_whole(#[case] text: &str) {
        let sample: Object = serde_json::from_str(text).unwrap();
        let pending = PendingHooks {
            operation: Operation::Upgrade,
            phase: Phase::Post,
            new_releases: ["cache".into()].into(),
        };
        assert!(HookStates::is_hook_state(&sample));
        assert!(Config::new("a b c d").states().has(&sample));
        assert!(Config::new("a b c").states().usual_refs().iter().any(|usual| usual.name == sample.name()));
        assert_eq!(HookStates::pending_hooks(&sample), pending);
    }
}
