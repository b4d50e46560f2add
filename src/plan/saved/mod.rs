//! Saved plans: what was reviewed, in a file that a later run applies without the config's source.
//!
//! A saved plan holds the config and the reviewed change of each object. The run that applies it plans that config
//! again, and goes on only if each change is the reviewed one.
//!
//! The serde names and the order of the fields in this module are the stored format. Plans of every version from 1 to
//! [`VERSION`] are read into the same types.

mod app;
mod cluster;
mod config;
mod decrypted;
mod deletion;
mod hooks;
mod left_out;
mod live_version;
mod object;
mod options;
mod reviewed;
mod source_ref;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

pub use app::SavedApp;
use cluster::SavedCluster;
use config::SavedConfig;
use deletion::SavedDeletion;
use hooks::SavedHooks;
use object::SavedObject;
pub use options::SavedOptions;
pub use reviewed::Reviewed;
use serde::{Deserialize, Serialize};

use super::app::LiveApp;
use super::gc::Filter;
use super::ownership::label_of;
use super::{Deletion, ObjectErrors, Plan, Planner, Resolved, Step};
use crate::base::diagnostic::Result;
use crate::object::origin::Origin;
use crate::object::{ApiError, ClusterInfo, Object, ObjectRef, Rendered, is_path_segment};

/// The value of the field `format`, by which a file is known to be a saved plan.
pub(super) const FORMAT: &str = "kubemeld-plan";
/// The format version that is written, both for one config and for a fleet.
pub(super) const VERSION: u64 = 4;
/// The older format version of a fleet's file.
/// Each plan within such a file has version 1, or version 2 if it has hooks, as an older plan of one config does.
pub(super) const OLD_FLEET_VERSION: u64 = 3;

/// The result of reading each of some objects from the cluster.
type LiveObjects = HashMap<ObjectRef, Result<Option<Object>, ApiError>>;

/// The saved plan of one environment.
#[derive(Serialize, Deserialize)]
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
    /// The tags of the garbage collection filter that chose the deletions.
    #[serde(rename = "collectionTags")]
    gc_tags: BTreeSet<String>,
    /// The Tanka labels of that filter.
    #[serde(rename = "collectionLabels", default, skip_serializing_if = "BTreeSet::is_empty")]
    gc_labels: BTreeSet<String>,
    /// The config's namespaces, as the garbage collection filter had them.
    #[serde(rename = "collectionNamespaces")]
    gc_namespaces: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hooks: Option<SavedHooks>,
    #[serde(rename = "statefulSetSteps", default, skip_serializing_if = "Vec::is_empty")]
    stateful_set_steps: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    app: Option<SavedApp>,
    /// The pieces of the plan's objects that SOPS has decrypted. The run that applies the plan must mask them too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    decrypted: Vec<String>,
}

impl SavedPlan {
    /// Gives the garbage of `plan` that may hold a secret value. [`Self::of`] needs the `managedFields` of
    /// these objects.
    pub fn secret_deletions(plan: &Plan) -> Vec<ObjectRef> {
        let mut object_refs = Vec::new();
        for deletion in garbage_of(plan) {
            if deletion::may_have_secret_last_applied(&deletion.live) {
                object_refs.push(deletion.object_ref.clone());
            }
        }
        object_refs
    }

    /// Makes the saved form of `plan`, which must still have the live state of its unchanged objects.
    ///
    /// `full_objects` are the [`Self::secret_deletions`], read again with their `managedFields`.
    pub fn of(
        plan: &Plan,
        planner: &Planner,
        cluster: ClusterInfo,
        full_objects: &HashMap<ObjectRef, Object>,
        live_app: &LiveApp,
    ) -> Self {
        let mut deletions = Vec::new();
        for deletion in garbage_of(plan) {
            deletions.push(SavedDeletion::of(deletion, full_objects.get(&deletion.object_ref)));
        }
        let gc_filter = garbage_of(plan).find_map(|deletion| deletion.filter.as_deref());
        let mut saved = Self {
            format: FORMAT.into(),
            version: VERSION,
            cluster: SavedCluster::of(cluster),
            namespace: planner.destination.namespace.clone(),
            options: SavedOptions::of(&planner.options, &planner.destination),
            objects: plan.configured_steps().map(SavedObject::of).collect(),
            deletions,
            gc_tags: gc_filter.map(|filter| filter.selector.tags.clone()).unwrap_or_default(),
            gc_labels: gc_filter.map(|filter| filter.selector.labels.clone()).unwrap_or_default(),
            gc_namespaces: gc_filter.map(|filter| filter.namespaces.clone()).unwrap_or_default(),
            hooks: SavedHooks::of(&plan.schedule),
            stateful_set_steps: reviewed::stateful_set_steps(plan),
            origin: planner.noted_origin().cloned(),
            app: SavedApp::of(plan, &planner.destination, live_app),
            decrypted: Vec::new(),
        };
        saved.decrypted = decrypted::pieces_in(saved.configs());
        saved
    }

    /// Fails if a plan that was read from a file has what rendering would have refused.
    /// The rest of the run relies on those checks, and puts the objects' names into URLs.
    pub(super) fn check(&self) -> Result<(), String> {
        if self.version > VERSION {
            return Err("it holds a plan of a later version".into());
        }
        let is_valid = self.configs().all(SavedConfig::has_valid_type_and_name)
            && self.deleted_objects().iter().all(is_valid_in_url)
            && self.objects_to_fill_from().iter().all(is_valid_in_url);
        if !is_valid {
            return Err("an object lacks a valid apiVersion, kind or name".into());
        }
        if self.app().is_some_and(|app| !app.is_valid()) {
            return Err("its tag or label is no valid label value".into());
        }
        Ok(())
    }

    /// Gives the app that the plan deploys, if its config is one.
    pub fn app(&self) -> Option<SavedApp> {
        if self.version == VERSION {
            return self.app.clone();
        }
        let label = self.configs().find_map(|config| label_of(&config.object));
        SavedApp::of_older_plan(self.options.tag.as_deref(), label.or(self.options.pruned_label.as_deref()))
    }

    /// Gives the address of the API server that the plan was made for.
    pub fn server(&self) -> &str {
        &self.cluster.server
    }

    /// Whether the plan knows its cluster by the UID, and not only by the address.
    pub fn has_cluster_uid(&self) -> bool {
        self.cluster.has_uid()
    }

    /// Fails unless `current` is the cluster that the plan was made for.
    pub fn check_cluster(&self, current: &ClusterInfo) -> Result<()> {
        self.cluster.check(current)
    }

    /// Whether objects with hook annotations are to be applied as ordinary objects.
    /// A plan of version 1 may hold such objects, and they were reviewed as ordinary ones.
    pub fn ignores_hooks(&self) -> bool {
        self.hooks.is_none()
    }

    /// Gives the live objects that have the secret values which the plan leaves out.
    pub fn objects_to_fill_from(&self) -> Vec<ObjectRef> {
        self.configs().filter_map(SavedConfig::object_to_fill_from).collect()
    }

    /// Puts back the secret values that the plan leaves out, and has the plan's decrypted values masked from here on.
    ///
    /// `live_objects` is what was read at [`Self::objects_to_fill_from`].
    pub fn fill_in(&mut self, live_objects: LiveObjects) -> Result<()> {
        let mut errors = ObjectErrors::default();
        for object in &mut self.objects {
            if let Err(error) = object.fill_in(&live_objects) {
                errors.add(error);
            }
        }
        if let Some(hooks) = &mut self.hooks {
            hooks.fill_in(&live_objects);
        }
        decrypted::register(self.version, &self.decrypted, self.configs());
        errors.into_result(())
    }

    /// Gives the plan's objects and hooks as a rendered config, to be resolved and planned again.
    pub fn config(&self) -> Vec<Rendered> {
        self.configs().map(SavedConfig::rendered).collect()
    }

    /// Tells `resolved` which objects and hooks `--target` left out of the plan, since that decides which hooks run.
    pub fn restore_unselected(&self, resolved: &mut Resolved) {
        if let Some(hooks) = &self.hooks {
            resolved.hooks.left_out = hooks.unselected_hooks.clone();
            resolved.unselected = hooks.unselected_objects.clone();
        }
    }

    /// Gives the objects that the plan deletes.
    pub fn deleted_objects(&self) -> Vec<ObjectRef> {
        self.deletions.iter().map(SavedDeletion::object_ref).collect()
    }

    /// Gives the steps and the deletions to apply, and what the finished plan must keep to. Fails if the plan is stale.
    ///
    /// `steps` were planned afresh, and must be the reviewed ones. `live_garbage` is what was read at
    /// [`Self::deleted_objects`], and each object of it that exists must still be garbage.
    pub fn restore(
        &self,
        planner: &Planner,
        resolved: &Resolved,
        steps: Result<Vec<Step>>,
        live_garbage: LiveObjects,
        live_app: &LiveApp,
    ) -> Result<(Vec<Step>, Vec<Deletion>, Reviewed)> {
        let mut errors = ObjectErrors::default();
        let mut steps = errors.or_default(steps);
        let changes = object::check_steps(&self.objects, &mut steps, &mut errors);

        let mut gc_filter = Filter::new(resolved, planner);
        gc_filter.selector.tags.clone_from(&self.gc_tags);
        gc_filter.selector.labels.extend(self.gc_labels.iter().cloned());
        gc_filter.namespaces.clone_from(&self.gc_namespaces);
        let own_commit = self.origin.as_ref().and_then(|origin| origin.commit.as_deref());
        let needed = self.app().map(|app| app.deployed_since(live_app, own_commit)).unwrap_or_default();
        let deletions =
            deletion::restore_all(&self.deletions, live_garbage, &Arc::new(gc_filter), &needed, &mut errors);

        let hook_runs = self.hooks.as_ref().map(|hooks| hooks.reviewed_runs.clone()).unwrap_or_default();
        let reviewed = Reviewed { changes, hook_runs, stateful_set_steps: self.stateful_set_steps.clone() };
        errors.into_result((steps, deletions, reviewed))
    }

    /// Gives the saved config of each object, and then of each hook.
    fn configs(&self) -> impl Iterator<Item = &SavedConfig> {
        let objects = self.objects.iter().map(|object| &object.config);
        let hooks = self.hooks.iter().flat_map(|hooks| &hooks.configured);
        objects.chain(hooks)
    }
}

/// Gives the deletions of `plan` that are due to garbage collection, including those that are already under way.
fn garbage_of(plan: &Plan) -> impl Iterator<Item = &Deletion> {
    plan.deletions.iter().chain(&plan.terminating).filter(|deletion| deletion.filter.is_some())
}

/// Whether each part of `object_ref` that goes into a URL is a valid path segment.
fn is_valid_in_url(object_ref: &ObjectRef) -> bool {
    let resource = &object_ref.resource;
    resource.is_valid_in_url()
        && is_path_segment(&object_ref.name)
        && (!resource.namespaced || is_path_segment(&object_ref.namespace))
}
