//! Keeps the hook state, which is the ConfigMap that names the pending hooks, in step with a run.

use crate::base::diagnostic::{Diagnostic, Result};
use crate::cluster::{Cluster, Conflict, DeleteParams, PostParams};
use crate::merge::MANAGER;
use crate::object::{ApiError, Body, Object};
use crate::observe::Observer;
use crate::plan::hooks::{HookState, Phase};

/// Writes and deletes the hook state of one plan.
pub struct HookStateStore {
    /// What the plan writes to the ConfigMap. It is `None` if the plan has no hook state, or once that is cleared.
    state: Option<HookState>,
    /// The phase that this run has saved last.
    saved_phase: Option<Phase>,
}

impl HookStateStore {
    pub fn new(state: Option<HookState>) -> Self {
        Self { state, saved_phase: None }
    }

    /// Notes that the hooks from `phase` on are pending. A missing namespace is an error only with `needs_namespace`.
    pub async fn save(&mut self, observer: &Observer, phase: Phase, needs_namespace: bool) -> Result<()> {
        let Some(state) = &mut self.state else { return Ok(()) };
        let Some(body) = state.body(phase) else { return Ok(()) };
        if self.saved_phase == Some(phase) {
            return Ok(());
        }
        match write(&observer.cluster, state, body).await {
            Ok(live) => {
                state.live = Some(live);
                self.saved_phase = Some(phase);
                Ok(())
            }
            Err(error) if error.is(404) && needs_namespace => {
                let namespace = &state.object_ref.namespace;
                let error = Diagnostic::new(format!(
                    "the hooks need the namespace {namespace}, which does not exist"
                ));
                Err(error.hint("create it, or add it to the config").into())
            }
            Err(error) if error.is(404) || error.is_cancelled() => Ok(()),
            // The pre hooks of an upgrade are called for again by the change, which is not made until they succeed.
            Err(error) if error.is(403) && state.after_pre.is_none() => {
                observer.planner.notices.warn(format!(
                    "hooks that fail or are cut short may not run again, since their ConfigMap cannot be written: {error}"
                ));
                Ok(())
            }
            Err(error) if error.is(403) => {
                let error = Diagnostic::new(format!("the pending hooks cannot be recorded: {error}"));
                Err(error.hint("grant create, update and delete on configmaps there, so that a hook which fails is not forgotten").into())
            }
            Err(error) => Err(error.about(&state.object_ref)),
        }
    }

    /// Deletes the ConfigMap, since no hook is pending.
    pub async fn clear(&mut self, cluster: &Cluster) -> Result<()> {
        let Some(HookState { object_ref, live: Some(live), .. }) = self.state.take() else { return Ok(()) };
        match cluster.delete(&object_ref, &live, DeleteParams::default()).await {
            Err(error) if !error.is_conflict() && !error.is_cancelled() => {
                let hint = "while this ConfigMap exists, each run runs the hooks again";
                Err(error.about(&object_ref).with_hint(hint))
            }
            _ => Ok(()),
        }
    }
}

/// Creates or replaces the ConfigMap, and gives it as it is stored.
async fn write(cluster: &Cluster, state: &HookState, body: &Body) -> Result<Object, ApiError> {
    let object_ref = &state.object_ref;
    let params = PostParams { dry_run: false, strict: false, manager: MANAGER, essential: false };
    let mut attempt = |conflict: Option<Conflict>| async move {
        let exists = match conflict {
            Some(conflict) => conflict.live.is_some(),
            None => state.live.is_some(),
        };
        if exists {
            return cluster.replace(object_ref, body, params).await.map(Ok);
        }
        // Here a 404 means that the namespace is missing, which another attempt would not mend.
        match cluster.create(object_ref, body, params).await {
            Err(error) if error.is(409) => Err(error),
            reply => Ok(reply),
        }
    };
    cluster.retry_on_conflict(object_ref, &mut attempt).await??.json()
}
