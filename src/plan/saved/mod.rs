//! Saved plans: what was reviewed, in a file that a later run applies with no source at hand.

mod config;
mod live_version;
mod options;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use config::SavedConfig;
use live_version::LiveVersion;
pub use options::SavedOptions;
use serde::{Deserialize, Serialize};

use super::gc::{Filter, SkipReason};
use super::hooks::{Hook, HookRun, Schedule};
use super::last_applied::LastApplied;
use super::{Change, Deletion, ObjectErrors, Plan, Planner, Resolved, Review, Step, last_applied};
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::base::digest::sha256;
use crate::object::origin::Origin;
use crate::object::secret::{self, DECRYPTED, SecretFields};
use crate::object::{
    ApiError, ApiResource, ClusterInfo, Object, ObjectKey, ObjectRef, Rendered, Stage, is_path_segment,
};

pub(super) const FORMAT: &str = "kubemeld-plan";
/// The version that is written, for one config and for a fleet.
pub(super) const VERSION: u64 = 4;
/// The earlier version for a fleet. The plans within it, like lone ones, have version 1, or with hooks 2.
pub(super) const EARLIER_FLEET_VERSION: u64 = 3;

/// What was read at some targets, by target.
type LiveObjects = HashMap<ObjectRef, Result<Option<Object>, ApiError>>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedPlan {
    format: String,
    version: u64,
    cluster: SavedCluster,
    /// The namespace of the objects that named none.
    pub namespace: String,
    #[serde(rename = "policy")]
    pub options: SavedOptions,
    objects: Vec<SavedObject>,
    deletions: Vec<SavedDeletion>,
    /// What the collection rules knew.
    collection_tags: BTreeSet<String>,
    collection_namespaces: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hooks: Option<SavedHooks>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// The pieces of its objects that SOPS has decrypted, which the run that applies it must mask too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    decrypted: Vec<String>,
}

/// The cluster that a plan was made for.
#[derive(Serialize, Deserialize)]
struct SavedCluster {
    server: String,
    /// The UID of `kube-system`, if it may be read. It outlives an address, and no other cluster has it.
    uid: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedHooks {
    /// All that an install or upgrade may run.
    configured: Vec<SavedConfig>,
    /// Those that were to run, each after its moment.
    reviewed: Vec<String>,
    /// What `--target` left out, of the hooks and of the other objects.
    left_out: Vec<ObjectKey>,
    unselected: Vec<ObjectKey>,
}

/// What a plan that is made afresh must keep to.
pub struct Reviewed {
    changes: HashMap<ObjectRef, Review>,
    hook_runs: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct SavedObject {
    #[serde(flatten)]
    source: SavedConfig,
    #[serde(flatten)]
    review: Review,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedDeletion {
    resource: ApiResource,
    namespace: String,
    name: String,
    stage: Stage,
    uid: String,
    /// The object's last-applied record, in a plan before version 4.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    record: Option<String>,
    /// The record's SHA-256, if the object has no secret value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    record_digest: Option<String>,
    /// Who wrote the record and when, if the object has a secret value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    version: Option<LiveVersion>,
}

impl SavedPlan {
    /// The rest of a run trusts what rendering has checked, and puts names into URLs.
    pub(super) fn check(&self) -> Result<(), String> {
        let is_object = |SavedConfig { config, .. }: &SavedConfig| {
            let name = if config.name().is_empty() { config.metadata("generateName") } else { config.name() };
            !config.api_version().is_empty() && !config.kind().is_empty() && is_path_segment(name)
        };
        let is_target = |ObjectRef { resource, namespace, name }: &ObjectRef| {
            let namespace = Some(namespace.as_str()).filter(|_| resource.namespaced);
            resource
                .api_version
                .split('/')
                .chain([&*resource.plural, name])
                .chain(namespace)
                .all(is_path_segment)
        };
        let object_refs = [self.deleted_objects(), self.objects_to_fill_from()].concat();
        if self.version > VERSION {
            Err("it holds a plan of a later version".into())
        } else if self.sources().all(is_object) && object_refs.iter().all(is_target) {
            Ok(())
        } else {
            Err("an object lacks a valid apiVersion, kind or name".into())
        }
    }

    fn sources(&self) -> impl Iterator<Item = &SavedConfig> {
        let hooks = self.hooks.iter().flat_map(|hooks| &hooks.configured);
        self.objects.iter().map(|saved| &saved.source).chain(hooks)
    }

    /// A plan of version 1 may hold objects that are marked as hooks, and were reviewed as ordinary ones.
    pub fn ignores_hooks(&self) -> bool {
        self.hooks.is_none()
    }

    /// The objects that `plan` collects and that may hold a secret value. [`Self::of`] needs their `managedFields`.
    pub fn secret_deletions(plan: &Plan) -> Vec<ObjectRef> {
        collected_by(plan)
            .filter(|deletion| may_have_secret_last_applied(&deletion.live))
            .map(|one| one.object_ref.clone())
            .collect()
    }

    /// `plan` must have its unchanged live objects. `whole` is what was read at [`Self::secret_deletions`].
    pub fn of(
        plan: &Plan,
        planner: &Planner,
        cluster: ClusterInfo,
        whole: &HashMap<ObjectRef, Object>,
    ) -> Self {
        let filter = collected_by(plan).find_map(|deletion| deletion.filter.as_deref());
        let Schedule { hook_runs, hooks, unselected, .. } = &plan.schedule;
        let save_hook = |hook: &Arc<Hook>| {
            if hook_runs.iter().any(|hook_run| Arc::ptr_eq(&hook_run.hook, hook)) {
                SavedConfig::whole(hook.config())
            } else {
                SavedConfig::without_secret_values(hook.config(), &hook.desired.object_ref.resource)
            }
        };
        let hooks = (!hooks.selected.is_empty()).then(|| SavedHooks {
            configured: hooks.selected.iter().map(save_hook).collect(),
            reviewed: hook_runs.iter().map(describe).collect(),
            left_out: hooks.left_out.clone(),
            unselected: unselected.clone(),
        });
        let objects = plan.steps.iter().map(|step| {
            let mut review = Review::of(&step.desired, &step.change);
            let concealed = review.conceal();
            SavedObject { source: SavedConfig::of_step(step, concealed), review }
        });
        let deletions =
            collected_by(plan).map(|deletion| SavedDeletion::of(deletion, whole.get(&deletion.object_ref)));
        let mut saved = Self {
            origin: planner.noted_origin().cloned(),
            decrypted: Vec::new(),
            format: FORMAT.into(),
            version: VERSION,
            hooks,
            cluster: SavedCluster { server: cluster.address.unwrap_or_default(), uid: cluster.uid },
            namespace: planner.destination.namespace.clone(),
            options: SavedOptions::of(&planner.options, &planner.destination),
            objects: objects.collect(),
            deletions: deletions.collect(),
            collection_tags: filter.map(|filter| filter.selector.tags.clone()).unwrap_or_default(),
            collection_namespaces: filter.map(|filter| filter.namespaces.clone()).unwrap_or_default(),
        };
        let mut decrypted = BTreeSet::new();
        for texts in saved.sources().map(SavedConfig::decrypted_texts) {
            for text in texts.fields.iter().chain(&texts.keys) {
                decrypted.extend(DECRYPTED.found_in(text).into_iter().map(String::from));
            }
        }
        saved.decrypted = Vec::from_iter(decrypted);
        saved
    }

    /// The live objects that have the values which the plan leaves out.
    pub fn objects_to_fill_from(&self) -> Vec<ObjectRef> {
        self.sources().filter_map(SavedConfig::object_ref).collect()
    }

    /// Completes the config from what was read at [`Self::objects_to_fill_from`], and has its decrypted values masked.
    pub fn fill_in(&mut self, read: LiveObjects) -> Result<()> {
        let mut errors = ObjectErrors::default();
        for SavedObject { source, review } in &mut self.objects {
            let Some(object_ref) = source.object_ref() else { continue };
            match read.get(&object_ref) {
                Some(Ok(live)) => review.set_outdated(source.fill_in(live.as_ref())),
                Some(Err(error)) => errors.add(error.clone().about(&object_ref)),
                None => {}
            }
        }
        for hook in self.hooks.iter_mut().flat_map(|hooks| &mut hooks.configured) {
            let live =
                hook.object_ref().and_then(|object_ref| read.get(&object_ref)?.as_ref().ok()?.as_ref());
            hook.fill_in(live);
        }
        self.mask_decrypted_values();
        errors.unless_failed(())
    }

    fn mask_decrypted_values(&self) {
        if self.version < VERSION {
            return DECRYPTED.add(self.decrypted.clone());
        }
        // A field may be mostly plain text, which must not make other fields count as decrypted.
        let mut texts = self.decrypted.clone();
        texts.extend(self.sources().flat_map(|source| source.decrypted_texts().fields));
        DECRYPTED.add_fields(texts.clone());
        secret::remember_values(texts);
    }

    pub fn server(&self) -> &str {
        &self.cluster.server
    }

    /// Fails unless `here` is the cluster that the plan was made for.
    pub fn check_cluster(&self, here: &ClusterInfo) -> Result<()> {
        let SavedCluster { server, uid } = &self.cluster;
        let saved = ClusterInfo { uid: uid.clone(), address: Some(server.clone()), contexts: Vec::new() };
        if saved.is_same(here) {
            return Ok(());
        }
        let here = here.address.as_deref().unwrap_or_default();
        let error = format!("the plan was made for a different cluster, at {server}; this one is at {here}");
        Err(Diagnostic::new(error).hint("choose the plan's cluster with --context").into())
    }

    pub fn config(&self) -> Vec<Rendered> {
        self.sources().map(SavedConfig::rendered).collect()
    }

    /// Which hooks run depends on what a target left out.
    pub fn recall_unselected(&self, resolved: &mut Resolved) {
        if let Some(hooks) = &self.hooks {
            (resolved.hooks.left_out, resolved.unselected) =
                (hooks.left_out.clone(), hooks.unselected.clone());
        }
    }

    pub fn deleted_objects(&self) -> Vec<ObjectRef> {
        self.deletions.iter().map(SavedDeletion::object_ref).collect()
    }

    /// Succeeds if `steps`, which were planned afresh, are the reviewed ones, and the objects that were
    /// read at [`Self::deleted_objects`] are still to go.
    pub fn restore(
        self,
        planner: &Planner,
        resolved: &Resolved,
        steps: Result<Vec<Step>>,
        mut doomed: LiveObjects,
    ) -> Result<(Vec<Step>, Vec<Deletion>, Reviewed)> {
        let mut errors = ObjectErrors::default();
        let mut steps = errors.or_default(steps);
        let mut saved_reviews: HashMap<_, _> = self
            .objects
            .into_iter()
            .map(|saved| (ObjectKey::of(&saved.source.config), saved.review))
            .collect();
        let mut reviews = HashMap::new();
        for Step { desired, change, .. } in &mut steps {
            if let Some(mut review) = saved_reviews.remove(&ObjectKey::of(desired.object())) {
                if review.is_unchanged_but_for_a_digest(desired, change) {
                    *change = Change::Unchanged(change.live().cloned());
                }
                errors.or_default(review.check(desired, change));
                review.fill_in_secret_edits(desired, change);
                reviews.insert(desired.object_ref.clone(), review);
            }
        }
        let mut filter = Filter::new(resolved, planner);
        filter.selector.tags = self.collection_tags;

        filter.namespaces = self.collection_namespaces;

        let filter = Arc::new(filter);
        let mut deletions = Vec::new();
        for saved in &self.deletions {
            match doomed.remove(&saved.object_ref()).transpose() {
                Ok(Some(Some(live))) => deletions.extend(errors.or_default(saved.restore(live, &filter))),
                Ok(_) => {}
                Err(error) => errors.add(error.about(&saved.object_ref())),
            }
        }
        let hook_runs = self.hooks.map(|hooks| hooks.reviewed).unwrap_or_default();
        errors.unless_failed((steps, deletions, Reviewed { changes: reviews, hook_runs }))
    }
}

/// The deletions that are due to garbage collection, those under way included.
fn collected_by(plan: &Plan) -> impl Iterator<Item = &Deletion> {
    plan.deletions.iter().chain(&plan.terminating).filter(|deletion| deletion.filter.is_some())
}

/// What changes whenever an object is deployed, by us or by Tanka.
fn last_applied_text(live: &Object) -> Option<&str> {
    live.annotation(last_applied::ANNOTATION).or(live.annotation(last_applied::KUBECTL_ANNOTATION))
}

fn digest_of_last_applied(live: &Object) -> Option<String> {
    last_applied_text(live).map(sha256)
}

/// Whether a secret value could be guessed from a digest of the object's record.
fn may_have_secret_last_applied(live: &Object) -> bool {
    let last_config =
        LastApplied::of(live).ok().and_then(|last_applied| last_applied.config()).unwrap_or_default();
    live.is_secret() || !SecretFields::of(&last_config, live).is_empty()
}

fn describe(hook_run: &HookRun) -> String {
    format!("{} {}", hook_run.event, ObjectKey::of(hook_run.step.desired.object()))
}

impl Reviewed {
    /// Fails if `plan` would run a hook that nobody has seen it run.
    pub fn hold(self, plan: Plan) -> Result<Plan> {
        let unseen = plan
            .schedule
            .hook_runs
            .iter()
            .filter(|hook_run| !self.hook_runs.contains(&describe(hook_run)))
            .map(|hook_run| {
                let error = hook_run
                    .step
                    .desired
                    .error(&format!("the plan is stale: this would now run as a {} hook", hook_run.event));
                error.hint("make and review a new plan")
            });
        Errors(unseen.collect()).unless_failed(())?;
        Ok(Plan { reviews: self.changes, ..plan })
    }
}

impl SavedDeletion {
    /// `whole` is the same object, read again with its `managedFields`.
    fn of(Deletion { object_ref, live, rank, .. }: &Deletion, whole: Option<&Object>) -> Self {
        let mut saved = Self {
            resource: (*object_ref.resource).clone(),
            namespace: object_ref.namespace.clone(),
            name: object_ref.name.clone(),
            stage: rank.1,
            uid: live.metadata("uid").into(),
            record: None,
            record_digest: None,
            version: None,
        };
        if may_have_secret_last_applied(live) {
            let as_planned = whole
                .filter(|whole| whole.is_same(live) && last_applied_text(whole) == last_applied_text(live));
            let last_applied_configs = [last_applied::ANNOTATION, last_applied::KUBECTL_ANNOTATION];
            let fields =
                last_applied_configs.iter().map(|name| format!("/metadata/annotations/{name}")).collect();
            saved.version = Some(LiveVersion::of(as_planned.unwrap_or(live), fields));
        } else {
            saved.record_digest = digest_of_last_applied(live);
        }
        saved
    }

    fn is_deployed_again(&self, live: &Object) -> bool {
        match (&self.version, &self.record_digest) {
            (Some(version), _) => !live.is_being_deleted() && version.change_in(live).is_some(),
            (None, Some(digest)) => digest_of_last_applied(live).as_ref() != Some(digest),
            (None, None) => last_applied_text(live) != self.record.as_deref(),
        }
    }

    fn object_ref(&self) -> ObjectRef {
        ObjectRef {
            resource: self.resource.clone().into(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }

    fn restore(&self, live: Object, filter: &Arc<Filter>) -> Result<Option<Deletion>> {
        let object_ref = self.object_ref();
        let moved = match filter.skip_reason(&live) {
            _ if live.metadata("uid") != self.uid => "another object has taken its name",
            Some(SkipReason::AlreadyDeleting) if !filter.is_terminating(&live) => return Ok(None),
            Some(rule) if rule != SkipReason::AlreadyDeleting => rule.reason(),
            _ if self.is_deployed_again(&live) => "it has been deployed again",
            _ => {
                return Ok(Some(Deletion {
                    successor: None,
                    object_ref,
                    live,
                    rank: (0, self.stage),
                    filter: Some(filter.clone()),
                }));
            }
        };
        let error =
            Diagnostic::new(format!("{object_ref}: the plan is stale: it was to be deleted, but {moved}"));
        Err(error.hint("make and review a new plan").into())
    }
}
