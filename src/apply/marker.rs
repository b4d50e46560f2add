//! Keeps the marker of owed hooks in step with a run.

use super::order::Execution;
use crate::base::diagnostic::Diagnostic;
use crate::cluster::{Conflict, Removal, Write};
use crate::merge::MANAGER;
use crate::object::{ApiError, Body, Object};
use crate::plan::Purpose;
use crate::plan::hooks::{Marker, Phase};

/// A marker, and what it says by now.
pub struct Ledger {
    marker: Marker,
    phase: Option<Phase>,
    lacks_its_namespace: bool,
}

impl Ledger {
    pub fn new(marker: Marker) -> Self {
        Self { marker, phase: None, lacks_its_namespace: false }
    }

    pub fn lacks_its_namespace(&self) -> bool {
        self.lacks_its_namespace
    }
}

impl Execution<'_> {
    /// Notes what is owed from `phase` on. Where the marker's namespace does not exist yet, call it again.
    pub async fn owe(&mut self, ledger: &mut Option<Ledger>, phase: Phase) {
        let Some(open) = ledger.as_mut().filter(|open| open.phase != Some(phase) && self.may_go_on()) else {
            return;
        };
        let body = match (phase, &open.marker.during_pre, &open.marker.after_pre) {
            (Phase::Pre, Some(body), _) | (Phase::Post, _, Some(body)) => body,
            (Phase::Pre, None, _) => return,
            (Phase::Post, _, None) => return self.settle(ledger).await,
        };
        let stored = self.store(&open.marker, body).await;
        open.lacks_its_namespace = stored.as_ref().is_err_and(|error| error.is(404));
        match stored {
            Ok(live) => (open.marker.live, open.phase) = (Some(live), Some(phase)),
            Err(error) if error.is(404) || error.is_withheld() => {}
            Err(error) if !error.is(403) => self.failures.add(error.about(&open.marker.target)),
            // A user who may not write ConfigMaps can still deploy.
            Err(error) => self.notices.warn(format!("hooks that fail or are cut short may not run again, since their marker cannot be written: {error}")),
        }
    }

    /// Without its namespace a hook would fail after the change, and no marker could say that it is owed.
    pub fn require_a_home(&mut self, ledger: &Option<Ledger>) {
        let Some(Ledger { marker, lacks_its_namespace: true, .. }) = ledger else { return };
        let name = &marker.target.namespace;
        let mut coming = self.waves.values().flatten().map(|step| step.desired.object());
        if self.writer.observer.planner.policy.purpose != Purpose::Delete
            && !coming.any(|object| object.is("", "Namespace") && object.name() == name)
        {
            let error = Diagnostic::new(format!("the hooks need the namespace {name}, which does not exist"));
            self.failures.add(error.hint("create it, or add it to the config").into());
        }
    }

    /// Nothing is owed any more.
    pub async fn settle(&mut self, ledger: &mut Option<Ledger>) {
        let Some(Ledger { marker: Marker { target, live: Some(live), .. }, .. }) =
            ledger.take_if(|_| self.may_go_on())
        else {
            return;
        };
        if let Err(error) = self.cluster().delete(&target, &live, Removal::default()).await
            && !error.is_conflict()
            && !error.is_withheld()
        {
            self.failures.add(
                error.about(&target).with_hint("while this marker exists, each run runs the hooks again"),
            );
        }
    }

    async fn store(&self, marker: &Marker, body: &Body) -> Result<Object, ApiError> {
        let (cluster, target) = (self.cluster(), &marker.target);
        let how = Write { dry_run: false, strict: false, manager: MANAGER, essential: false };
        let mut attempt = |conflict: Option<Conflict>| async move {
            let exists = conflict.map_or(marker.live.is_some(), |conflict| conflict.live.is_some());
            if exists {
                return cluster.replace(target, body, how).await.map(Ok);
            }
            match cluster.create(target, body, how).await {
                Err(error) if error.is(409) => Err(error),
                reply => Ok(reply),
            }
        };
        cluster.past_conflicts(target, &mut attempt).await??.json()
    }
}
