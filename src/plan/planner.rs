//! The way to one object's change. Where only the server can tell, the planner asks for a dry run.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::change::Update;
use super::immutability::{DetectedBy, ImmutableChange};
use super::{Autoscalers, Change, Desired, Destination, Origins, Peers, PlanOptions, Recreation};
use crate::base::diagnostic::Result;
use crate::base::notice::Notices;
use crate::object::origin::Origin;
use crate::object::{ApiError, Object};

/// How much a plan is to know beyond what writing it needs.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Detail {
    ForWriting,
    /// Also what the server would make of each doubtful edit.
    ForPreview,
    /// Also the live objects that are unchanged.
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
    pub notices: Notices,
    /// The managers of `--adopt` that some object has, in lower case.
    pub(super) adopted_managers: Arc<Mutex<HashSet<String>>>,
    /// The live autoscalers of each namespace that has been asked for. `None` if they may not be listed.
    pub(super) live_autoscalers: Arc<Mutex<HashMap<String, Option<Autoscalers>>>>,
}

pub enum Next {
    Decided(Change),
    /// List the namespace's HorizontalPodAutoscalers for [`Planner::note_autoscalers`], and start again with this live object.
    ListAutoscalers(Object),
    /// Send it as a dry run, and give the answer to [`Planner::after_dry_run`].
    DryRunUpdate(Box<Update>),
    /// It stands if its replacement passes a dry run.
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
            notices,
            adopted_managers: Arc::default(),
            live_autoscalers: Arc::default(),
        }
    }

    /// The same planner for applying a plan: it previews nothing, and has forgotten the live autoscalers.
    pub fn for_writing(&self) -> Self {
        let options = PlanOptions { detail: Detail::ForWriting, ..PlanOptions::clone(&self.options) };
        Self { options: options.into(), live_autoscalers: Arc::default(), ..self.clone() }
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

    /// Begins to plan one object, whose state is `live`. `origins` must know the config's origin and that of `live`.
    pub fn start(&self, desired: &Desired, live: Option<Object>) -> Result<Next> {
        desired.check_paths(live.as_ref())?;
        let live = match live {
            Some(live) if self.needs_live_autoscalers(desired, &live) => {
                return Ok(Next::ListAutoscalers(live));
            }
            live => live,
        };
        match self.decide(desired, live)? {
            Change::Update(update) if self.needs_server_dry_run(desired, &update) => {
                Ok(Next::DryRunUpdate(update))
            }
            change => Ok(self.decided(change)),
        }
    }

    /// For an object whose CRD this run gives a version or rules that the server does not have yet.
    pub fn decide_before_crd_update(&self, desired: &Desired, mut live: Object) -> Result<Change> {
        live["apiVersion"] = desired.object().api_version().into();
        match self.decide(desired, Some(live))? {
            Change::Update(update) => self.without_dry_run(desired, update),
            change => Ok(change),
        }
    }

    /// Whether `live` is unchanged by a quick proof, which needs no `status`, no `managedFields` and no origin.
    /// Where the proof fails, [`Self::start`] tells.
    pub fn is_unchanged_by_quick_check(&self, desired: &Desired, live: &Object) -> bool {
        self.options.detail < Detail::WithUnchanged
            && self.options.adopt.is_empty()
            && !self.options.take_tag
            && desired.is_plainly_met_by(live)
    }

    fn needs_server_dry_run(&self, desired: &Desired, update: &Update) -> bool {
        if update.refusal.is_some() {
            return false;
        }
        update.may_be_needless()
            || self.options.may_recreate(desired)
            || update.immutable_change.is_some()
            || self.options.detail >= Detail::ForPreview
                && (update.is_unconfirmed() || update.removes_from_pod_template(desired))
    }

    /// `answer` is what the server would store, or why it would not.
    pub fn after_dry_run(
        &self,
        desired: &Desired,
        mut update: Box<Update>,
        answer: Result<Object, ApiError>,
    ) -> Result<Next> {
        let is_ignored = update
            .immutable_change
            .as_ref()
            .is_some_and(|immutable_change| immutable_change.detected_by == DetectedBy::IgnoredByServer);
        match answer {
            Ok(_) if is_ignored => self.refused(desired, update),
            Ok(stored) => Ok(self.decided(update.with_dry_run_result(desired, stored))),
            Err(error) if error.is_cluster_wide_error() => Err(error.into()),
            Err(error) if update.is_immutable(desired, &error) => {
                update.immutable_change =
                    Some(ImmutableChange::confirmed(error, update.immutable_change.take()));
                self.refused(desired, update)
            }
            Err(error) => {
                self.notices.explain(format!("{}: a dry run was refused: {error}", desired.object_ref));
                if error.is_unauthorised() && self.options.detail >= Detail::ForPreview {
                    return self.without_dry_run(desired, update).map(Next::Decided);
                }
                if is_ignored {
                    Err(desired.rejection(error))
                } else {
                    Ok(Next::Decided(Change::Update(update)))
                }
            }
        }
    }

    fn refused(&self, desired: &Desired, update: Box<Update>) -> Result<Next> {
        if !self.options.may_recreate(desired) {
            return Ok(Next::Decided(Change::Update(update)));
        }
        Recreation::new(self, desired, *update).map(Next::DryRunReplacement)
    }

    /// By our tables alone. Nothing is deleted on those: a recreation is planned again when its turn comes.
    fn without_dry_run(&self, desired: &Desired, update: Box<Update>) -> Result<Change> {
        if update.immutable_change.is_some() && self.options.may_recreate(desired) {
            return Recreation::new(self, desired, *update).map(Change::Recreate);
        }
        Ok(Change::Update(update))
    }

    /// Lets go of an unchanged live object: they would be most of a run's memory.
    fn decided(&self, change: Change) -> Next {
        Next::Decided(match change {
            Change::Unchanged(_) if self.options.detail < Detail::WithUnchanged => Change::Unchanged(None),
            change => change,
        })
    }
}
