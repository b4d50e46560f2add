//! Saved plans: what was reviewed, in a file that a later run applies with no source at hand.

mod config;
mod options;
mod version;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use config::SavedConfig;
pub use options::SavedOptions;
use serde::{Deserialize, Serialize};
use version::LiveVersion;

use super::collect::{Rules, Spared};
use super::hooks::{Call, Hook, Schedule};
use super::record::Record;
use super::{Change, Deletion, Failures, Plan, Planner, Resolved, Review, Step, record};
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::digest::sha256;
use crate::object::lineage::Lineage;
use crate::object::secret::{self, DECRYPTED, SecretFields};
use crate::object::{
    ApiError, ClusterInfo, Identity, Object, Rendered, Resource, Stage, Target, is_path_segment,
};

pub(super) const FORMAT: &str = "kubemeld-plan";
/// The version that is written, for one config and for a fleet.
pub(super) const VERSION: u64 = 4;
/// The earlier version for a fleet. The plans within it, like lone ones, have version 1, or with hooks 2.
pub(super) const EARLIER_FLEET_VERSION: u64 = 3;

/// What was read at some targets, by target.
type LiveObjects = HashMap<Target, Result<Option<Object>, ApiError>>;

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
    pub origin: Option<Lineage>,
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
    left_out: Vec<Identity>,
    unselected: Vec<Identity>,
}

/// What a plan that is made afresh must keep to.
pub struct Reviewed {
    changes: HashMap<Target, Review>,
    calls: Vec<String>,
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
    resource: Resource,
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
        let is_target = |Target { resource, namespace, name }: &Target| {
            let namespace = Some(namespace.as_str()).filter(|_| resource.namespaced);
            resource
                .api_version
                .split('/')
                .chain([&*resource.plural, name])
                .chain(namespace)
                .all(is_path_segment)
        };
        let targets = [self.deleted_targets(), self.targets_to_fill_from()].concat();
        if self.version > VERSION {
            Err("it holds a plan of a later version".into())
        } else if self.sources().all(is_object) && targets.iter().all(is_target) {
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
    pub fn secret_deletions(plan: &Plan) -> Vec<Target> {
        collected_by(plan)
            .filter(|deletion| may_have_secret_record(&deletion.live))
            .map(|one| one.target.clone())
            .collect()
    }

    /// `plan` must have its unchanged live objects. `whole` is what was read at [`Self::secret_deletions`].
    pub fn of(plan: &Plan, planner: &Planner, cluster: ClusterInfo, whole: &HashMap<Target, Object>) -> Self {
        let rules = collected_by(plan).find_map(|deletion| deletion.rules.as_deref());
        let Schedule { calls, hooks, unselected, .. } = &plan.schedule;
        let save_hook = |hook: &Arc<Hook>| {
            if calls.iter().any(|call| Arc::ptr_eq(&call.hook, hook)) {
                SavedConfig::whole(hook.config())
            } else {
                SavedConfig::of_idle_hook(hook.config(), &hook.desired.target.resource)
            }
        };
        let hooks = (!hooks.selected.is_empty()).then(|| SavedHooks {
            configured: hooks.selected.iter().map(save_hook).collect(),
            reviewed: calls.iter().map(describe).collect(),
            left_out: hooks.left_out.clone(),
            unselected: unselected.clone(),
        });
        let objects = plan.steps.iter().map(|step| {
            let mut review = Review::of(&step.desired, &step.change);
            let concealed = review.conceal();
            SavedObject { source: SavedConfig::of_step(step, concealed), review }
        });
        let deletions =
            collected_by(plan).map(|deletion| SavedDeletion::of(deletion, whole.get(&deletion.target)));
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
            collection_tags: rules.map(|rules| rules.badges.tags.clone()).unwrap_or_default(),
            collection_namespaces: rules.map(|rules| rules.namespaces.clone()).unwrap_or_default(),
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
    pub fn targets_to_fill_from(&self) -> Vec<Target> {
        self.sources().filter_map(SavedConfig::target).collect()
    }

    /// Completes the config from what was read at [`Self::targets_to_fill_from`], and has its decrypted values masked.
    pub fn fill_in(&mut self, read: LiveObjects) -> Result<()> {
        let mut failures = Failures::default();
        for SavedObject { source, review } in &mut self.objects {
            let Some(target) = source.target() else { continue };
            match read.get(&target) {
                Some(Ok(live)) => review.set_outdated(source.fill_in(live.as_ref())),
                Some(Err(error)) => failures.add(error.clone().about(&target)),
                None => {}
            }
        }
        for hook in self.hooks.iter_mut().flat_map(|hooks| &mut hooks.configured) {
            let live = hook.target().and_then(|target| read.get(&target)?.as_ref().ok()?.as_ref());
            hook.fill_in(live);
        }
        self.mask_decrypted_values();
        failures.unless_failed(())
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

    pub fn deleted_targets(&self) -> Vec<Target> {
        self.deletions.iter().map(SavedDeletion::target).collect()
    }

    /// Succeeds if `steps`, which were planned afresh, are the reviewed ones, and the objects that were
    /// read at [`Self::deleted_targets`] are still to go.
    pub fn restore(
        self,
        planner: &Planner,
        resolved: &Resolved,
        steps: Result<Vec<Step>>,
        mut doomed: LiveObjects,
    ) -> Result<(Vec<Step>, Vec<Deletion>, Reviewed)> {
        let mut failures = Failures::default();
        let mut steps = failures.or_default(steps);
        let mut saved_reviews: HashMap<_, _> = self
            .objects
            .into_iter()
            .map(|saved| (Identity::of(&saved.source.config), saved.review))
            .collect();
        let mut reviews = HashMap::new();
        for Step { desired, change, .. } in &mut steps {
            if let Some(mut review) = saved_reviews.remove(&Identity::of(desired.object())) {
                if review.is_unchanged_but_for_a_digest(desired, change) {
                    *change = Change::Unchanged(change.live().cloned());
                }
                failures.or_default(review.check(desired, change));
                review.fill_in_secret_edits(desired, change);
                reviews.insert(desired.target.clone(), review);
            }
        }
        let mut rules = Rules::new(resolved, planner);
        rules.badges.tags = self.collection_tags;

        rules.namespaces = self.collection_namespaces;

        let rules = Arc::new(rules);
        let mut deletions = Vec::new();
        for saved in &self.deletions {
            match doomed.remove(&saved.target()).transpose() {
                Ok(Some(Some(live))) => deletions.extend(failures.or_default(saved.restore(live, &rules))),
                Ok(_) => {}
                Err(error) => failures.add(error.about(&saved.target())),
            }
        }
        let calls = self.hooks.map(|hooks| hooks.reviewed).unwrap_or_default();
        failures.unless_failed((steps, deletions, Reviewed { changes: reviews, calls }))
    }
}

/// The deletions that are due to garbage collection, those under way included.
fn collected_by(plan: &Plan) -> impl Iterator<Item = &Deletion> {
    plan.deletions.iter().chain(&plan.leaving).filter(|deletion| deletion.rules.is_some())
}

/// What changes whenever an object is deployed, by us or by Tanka.
fn record_text(live: &Object) -> Option<&str> {
    live.annotation(record::ANNOTATION).or(live.annotation(record::KUBECTL_ANNOTATION))
}

fn digest_of_record(live: &Object) -> Option<String> {
    record_text(live).map(sha256)
}

/// Whether a secret value could be guessed from a digest of the object's record.
fn may_have_secret_record(live: &Object) -> bool {
    let recorded = Record::of(live).ok().and_then(|record| record.config()).unwrap_or_default();
    live.is_secret() || !SecretFields::of(&recorded, live).is_empty()
}

fn describe(call: &Call) -> String {
    format!("{} {}", call.moment, Identity::of(call.step.desired.object()))
}

impl Reviewed {
    /// Fails if `plan` would run a hook that nobody has seen it run.
    pub fn hold(self, plan: Plan) -> Result<Plan> {
        let unseen =
            plan.schedule.calls.iter().filter(|call| !self.calls.contains(&describe(call))).map(|call| {
                let error = call
                    .step
                    .desired
                    .error(&format!("the plan is stale: this would now run as a {} hook", call.moment));
                error.hint("make and review a new plan")
            });
        Failure(unseen.collect()).unless_failed(())?;
        Ok(Plan { reviews: self.changes, ..plan })
    }
}

impl SavedDeletion {
    /// `whole` is the same object, read again with its `managedFields`.
    fn of(Deletion { target, live, rank, .. }: &Deletion, whole: Option<&Object>) -> Self {
        let mut saved = Self {
            resource: (*target.resource).clone(),
            namespace: target.namespace.clone(),
            name: target.name.clone(),
            stage: rank.1,
            uid: live.metadata("uid").into(),
            record: None,
            record_digest: None,
            version: None,
        };
        if may_have_secret_record(live) {
            let as_planned =
                whole.filter(|whole| whole.is_same(live) && record_text(whole) == record_text(live));
            let records = [record::ANNOTATION, record::KUBECTL_ANNOTATION];
            let fields = records.iter().map(|name| format!("/metadata/annotations/{name}")).collect();
            saved.version = Some(LiveVersion::of(as_planned.unwrap_or(live), fields));
        } else {
            saved.record_digest = digest_of_record(live);
        }
        saved
    }

    fn is_deployed_again(&self, live: &Object) -> bool {
        match (&self.version, &self.record_digest) {
            (Some(version), _) => !live.is_being_deleted() && version.change_in(live).is_some(),
            (None, Some(digest)) => digest_of_record(live).as_ref() != Some(digest),
            (None, None) => record_text(live) != self.record.as_deref(),
        }
    }

    fn target(&self) -> Target {
        Target {
            resource: self.resource.clone().into(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }

    fn restore(&self, live: Object, rules: &Arc<Rules>) -> Result<Option<Deletion>> {
        let target = self.target();
        let moved = match rules.spare(&live) {
            _ if live.metadata("uid") != self.uid => "another object has taken its name",
            Some(Spared::AlreadyDeleting) if !rules.is_leaving(&live) => return Ok(None),
            Some(rule) if rule != Spared::AlreadyDeleting => rule.reason(),
            _ if self.is_deployed_again(&live) => "it has been deployed again",
            _ => {
                return Ok(Some(Deletion {
                    successor: None,
                    target,
                    live,
                    rank: (0, self.stage),
                    rules: Some(rules.clone()),
                }));
            }
        };
        let error =
            Diagnostic::new(format!("{target}: the plan is stale: it was to be deleted, but {moved}"));
        Err(error.hint("make and review a new plan").into())
    }
}
