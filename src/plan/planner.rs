//! Plans one object. `decision` merges it, and where only the server can tell the result, the planner asks for a
//! server dry run.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::immutability::{self, ImmutableChange};
use super::restart::{self, Restarts};
use super::update::Update;
use super::{
    Autoscalers, Change, Desired, Destination, Origins, Peers, PlanOptions, Recreation, autoscaling,
    decision, stuck_pods,
};
use crate::base::diagnostic::Result;
use crate::base::notice::Notices;
use crate::object::origin::Origin;
use crate::object::{ApiError, Object, ObjectKey};

/// How much a plan is to know. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Detail {
    /// The plan knows what applying it needs.
    ForWriting,
    /// The plan also knows what the server would make of each edit that it might undo.
    ForPreview,
    /// The plan also keeps the live objects that are unchanged.
    WithUnchanged,
}

/// Makes the decisions for one environment. It does no I/O: `observe` brings it what it needs to know.
#[derive(Clone)]
pub struct Planner {
    pub options: Arc<PlanOptions>,
    pub destination: Arc<Destination>,
    pub peers: Peers,
    pub origins: Arc<Origins>,
    /// The config's own autoscalers, selected or not.
    pub autoscalers: Arc<Autoscalers>,
    pub restarts: Restarts,
    pub notices: Notices,
    /// The field managers of `--adopt` that have been found on some object, in lower case.
    pub(super) adopted_managers: Arc<Mutex<HashSet<String>>>,
    /// The live autoscalers of each namespace that has been listed, or `None` where the user may not list them.
    pub(super) live_autoscalers: Arc<Mutex<HashMap<String, Option<Autoscalers>>>>,
    /// The autoscalers that have left the config, and that stay because an excluded environment now has them.
    pub(super) spared_autoscalers: Arc<Mutex<HashSet<ObjectKey>>>,
}

/// The planner's answer for one object: its change, or the request that the caller must make first.
pub enum DecisionOrRequest {
    Decided(Change),
    /// The caller lists the namespace's HorizontalPodAutoscalers for [`autoscaling::note_live`], and starts again
    /// with this live object.
    ListAutoscalers(Object),
    /// The caller reads the workload's ConfigMaps and Secrets into [`Restarts::sources`], and starts again with this
    /// live object.
    ReadSources(Option<Object>),
    /// The caller sends this update as a server dry run, and gives the answer to [`Planner::after_dry_run`].
    DryRunUpdate(Box<Update>),
    /// This recreation is the object's change, if its replacement passes a server dry run.
    DryRunReplacement(Box<Recreation>),
}

impl Planner {
    pub fn new(
        options: Arc<PlanOptions>,
        destination: Destination,
        origins: Origins,
        notices: Notices,
    ) -> Self {
        Self {
            options,
            destination: destination.into(),
            peers: Peers::default(),
            origins: origins.into(),
            autoscalers: Arc::default(),
            restarts: Restarts::default(),
            notices,
            adopted_managers: Arc::default(),
            live_autoscalers: Arc::default(),
            spared_autoscalers: Arc::default(),
        }
    }

    /// Makes the planner that is used while a plan is applied. It previews nothing, and knows no live autoscalers yet.
    pub fn for_writing(&self) -> Self {
        let options = PlanOptions { detail: Detail::ForWriting, ..PlanOptions::clone(&self.options) };
        Self { options: options.into(), live_autoscalers: Arc::default(), ..self.clone() }
    }

    /// Makes a planner that gives no notice and compares no origin, for a decision that is not carried out.
    pub(super) fn quiet(&self) -> Self {
        Self { notices: Notices::default(), origins: Origins::fixed(None).into(), ..self.clone() }
    }

    /// Makes a planner that remembers nothing of the cluster, to plan the whole config again.
    pub fn afresh(&self) -> Self {
        let peers = Peers { changed_crds: Arc::default(), ..self.peers.clone() };
        Self {
            peers,
            live_autoscalers: Arc::default(),
            spared_autoscalers: Arc::default(),
            restarts: Restarts::default(),
            ..self.clone()
        }
    }

    /// Whether another run has deployed `live` from another config than `desired`. A Secret's values do not show here.
    pub fn has_another_config(&self, desired: &Desired, live: &Object) -> bool {
        decision::has_another_config(&self.quiet(), desired, live)
    }

    /// Whether the run collects garbage by the config's own tag or Tanka label.
    pub fn collects_garbage(&self) -> bool {
        self.options.gc.is_some()
            && (self.destination.tag.is_some() || self.destination.pruned_label.is_some())
    }

    /// The origin that each write notes on its object.
    pub fn noted_origin(&self) -> Option<&Origin> {
        if self.options.notes_origin { self.origins.ours() } else { None }
    }

    /// Whether `live` is unchanged by a quick check, which needs no `managedFields`, no origin, and only a StatefulSet's `status`.
    ///
    /// An object that fails the check may still be unchanged, which [`Self::start_object`] finds out.
    pub fn is_unchanged_by_quick_check(&self, desired: &Desired, live: &Object) -> bool {
        self.options.detail < Detail::WithUnchanged
            && self.options.adopt.is_empty()
            && !self.options.take_tag
            && !restart::is_wanted_by(desired)
            && !stuck_pods::may_have_stuck_pod(live)
            && decision::is_as_last_applied(desired, live)
    }

    /// Begins to plan one object, whose state is `live`. `origins` must know the config's origin and that of `live`.
    pub fn start_object(&self, desired: &Desired, live: Option<Object>) -> Result<DecisionOrRequest> {
        desired.check_paths(live.as_ref())?;
        if restart::is_wanted_by(desired) && self.restarts.sources.is_none() {
            return Ok(DecisionOrRequest::ReadSources(live));
        }
        let live = match live {
            Some(live) if autoscaling::needs_live(self, desired, &live) => {
                return Ok(DecisionOrRequest::ListAutoscalers(live));
            }
            live => live,
        };
        match decision::decide(self, desired, live)? {
            Change::Update(update) if self.needs_server_dry_run(desired, &update) => {
                Ok(DecisionOrRequest::DryRunUpdate(update))
            }
            change => Ok(self.decided(change)),
        }
    }

    /// Plans an object whose CRD gets a version or validation rules in this run. The server does not have those yet,
    /// so no dry run is asked for.
    pub fn decide_before_crd_update(&self, desired: &Desired, mut live: Object) -> Result<Change> {
        live["apiVersion"] = desired.object().api_version().into();
        match decision::decide(self, desired, Some(live))? {
            Change::Update(update) => self.without_dry_run(desired, update),
            change => Ok(change),
        }
    }

    fn needs_server_dry_run(&self, desired: &Desired, update: &Update) -> bool {
        if update.refusal.is_some() {
            return false;
        }
        if update.may_be_needless() || self.options.may_recreate(desired) || update.immutable_change.is_some()
        {
            return true;
        }
        self.is_previewing() && (update.is_unconfirmed() || update.removes_from_pod_template(desired))
    }

    /// Goes on planning an object once the dry run of its update is answered. `answer` is what the server would
    /// store, or its rejection.
    pub fn after_dry_run(
        &self,
        desired: &Desired,
        update: Box<Update>,
        answer: Result<Object, ApiError>,
    ) -> Result<DecisionOrRequest> {
        match answer {
            Ok(_) if update.is_ignored_by_server() => self.recreate_if_allowed(desired, update),
            Ok(stored) => Ok(self.decided(update.with_dry_run_result(desired, stored))),
            Err(error) => self.after_rejected_dry_run(desired, update, error),
        }
    }

    fn after_rejected_dry_run(
        &self,
        desired: &Desired,
        mut update: Box<Update>,
        error: ApiError,
    ) -> Result<DecisionOrRequest> {
        if error.is_cluster_wide_error() {
            return Err(error.into());
        }
        if immutability::is_rejected_as_immutable(desired, &update, &error) {
            let by_tables = update.immutable_change.take();
            update.immutable_change = Some(ImmutableChange::confirmed(error, by_tables));
            return self.recreate_if_allowed(desired, update);
        }
        self.notices.explain(format!("{}: a dry run was refused: {error}", desired.object_ref));
        if error.is_unauthorised() && self.is_previewing() {
            let change = self.without_dry_run(desired, update)?;
            return Ok(DecisionOrRequest::Decided(change));
        }
        if update.is_ignored_by_server() {
            return Err(desired.rejection(error));
        }
        Ok(DecisionOrRequest::Decided(Change::Update(update)))
    }

    /// Turns an update that changes an immutable field into a recreation. Where that is not allowed, the update stays
    /// in the plan, which then fails its checks.
    fn recreate_if_allowed(&self, desired: &Desired, update: Box<Update>) -> Result<DecisionOrRequest> {
        if !self.options.may_recreate(desired) {
            return Ok(DecisionOrRequest::Decided(Change::Update(update)));
        }
        let recreation = Recreation::new(self, desired, *update)?;
        Ok(DecisionOrRequest::DryRunReplacement(recreation))
    }

    /// Chooses between an update and a recreation by our tables of immutable fields alone.
    ///
    /// Nothing is deleted on their word, since a recreation is planned again just before it is made.
    fn without_dry_run(&self, desired: &Desired, update: Box<Update>) -> Result<Change> {
        if update.immutable_change.is_some() && self.options.may_recreate(desired) {
            let recreation = Recreation::new(self, desired, *update)?;
            return Ok(Change::Recreate(recreation));
        }
        Ok(Change::Update(update))
    }

    /// Gives `change` as the final answer. An unchanged live object is dropped unless a report or its pods need it, since such
    /// objects would be most of a run's memory.
    fn decided(&self, change: Change) -> DecisionOrRequest {
        if let Change::Unchanged(Some(live)) = &change
            && self.options.detail < Detail::WithUnchanged
            && !stuck_pods::may_have_stuck_pod(live)
        {
            return DecisionOrRequest::Decided(Change::Unchanged(None));
        }
        DecisionOrRequest::Decided(change)
    }

    fn is_previewing(&self) -> bool {
        self.options.detail >= Detail::ForPreview
    }
}
