//! Makes the plan: a change for each object, settled by dry runs where in doubt, within the policy.

use std::collections::HashSet;
use std::sync::Arc;

use super::Run;
use super::rejection::{Failures, rejection};
use super::resolve::Resolved;
use crate::base::diagnostic::{Failure, Result, list_some};
use crate::object::{Identity, Object, Stage};
use crate::plan::{Action, Change, Desired, Mode, Plan, Step};

const MAX_DRY_RUNS: usize = 5;

/// How much a plan is to know beyond what writing it needs.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Detail {
    ForWriting,
    /// Also what the server would make of each doubtful edit.
    ForPreview,
    /// Also the live objects that are unchanged.
    WithUnchanged,
}

impl Detail {
    /// Lets go of an unchanged live object: they would be most of a run's memory.
    pub(super) fn trim(self, change: Change) -> Change {
        match change {
            Change::Unchanged(_) if self < Self::WithUnchanged => Change::Unchanged(None),
            change => change,
        }
    }
}

impl Run {
    pub async fn plan(self: &Arc<Self>, resolved: Resolved, detail: Detail) -> Result<Plan> {
        let (mut plan, garbage) =
            tokio::try_join!(self.plan_writes(&resolved.desired, detail), self.garbage(&resolved))?;
        plan.set_deletions(garbage);
        self.limit_deletions(&plan).map(|()| plan)
    }

    async fn plan_writes(self: &Arc<Self>, desired: &[Arc<Desired>], detail: Detail) -> Result<Plan> {
        let (mut plan, mut failures) = (Plan::default(), Failures::default());
        let (mut new_namespaces, mut recreated_definitions) = (HashSet::new(), HashSet::new());
        for (desired, observed) in desired.iter().zip(self.observe(desired, detail).await) {
            let target = &desired.target;
            // Rights in a namespace may come with it, and a recreated CRD takes its instances with it.
            let is_new = observed.forbidden && new_namespaces.contains(&target.namespace)
                || !recreated_definitions.is_empty()
                    && recreated_definitions.contains(&target.resource.definition_name());
            let change = match if is_new { Ok(Change::Create) } else { observed.change }
                .and_then(|change| self.permit(desired, change))
            {
                Ok(change) => change,
                Err(failure) => {
                    failures.add(failure);
                    continue;
                }
            };
            match (desired.stage, &change) {
                (Stage::Namespaces, Change::Create) => new_namespaces.insert(&target.name),
                (Stage::Definitions, Change::Recreate(_)) => recreated_definitions.insert(&target.name),
                _ => false,
            };
            self.notices.explain(format!("{target}: {}", change.reason()));
            plan.steps.push(Step { desired: desired.clone(), change });
        }
        failures.unless_failed(plan)
    }

    pub(super) fn limit_deletions(&self, plan: &Plan) -> Result<()> {
        let deleted =
            plan.actions().filter(|(action, _)| matches!(action, Action::Collect | Action::Recreate));
        let deleted: Vec<_> = deleted.map(|(_, target)| target.to_string()).collect();
        let Some(limit) = self.policy.max_deletions.filter(|limit| deleted.len() > *limit) else {
            return Ok(());
        };
        let (count, names) = (deleted.len(), list_some(&deleted, 20));
        Err(Failure::new(format!(
            "the plan deletes {count} objects, and --max-deletions allows {limit}: {names}"
        )))
    }

    /// Refuses a change that the policy forbids, or that is not the reviewed one.
    pub(super) fn permit(&self, desired: &Desired, change: Change) -> Result<Change> {
        match change {
            Change::Create if desired.mode == Mode::Patch => {
                Err(desired.error("it was not found, so it cannot be patched").into())
            }
            Change::Create if !self.policy.create => {
                Err(desired.error("it does not exist, and --create=false forbids creating it").into())
            }
            change => {
                let review =
                    self.reviews.get().and_then(|reviews| reviews.get(&Identity::of(desired.object())));
                review.map_or(Ok(()), |review| review.check(desired, &change)).map(|()| change)
            }
        }
    }

    pub(super) fn needs_dry_run(&self, desired: &Desired, change: &Change, detail: Detail) -> bool {
        let Change::Update(update) = change else { return false };
        update.may_be_needless()
            || self.may_recreate(desired)
            || detail >= Detail::ForPreview && update.is_unconfirmed()
    }

    /// Plans one object, and where doubt remains asks the server by a dry run.
    pub(super) async fn decide(
        &self,
        desired: &Desired,
        mut live: Option<Object>,
        detail: Detail,
    ) -> Result<Change> {
        let mut dry_runs = 0;
        loop {
            let change = Change::decide(desired, live, &self.notices)?;
            let update =
                match (self.needs_dry_run(desired, &change, detail) && dry_runs < MAX_DRY_RUNS, change) {
                    (true, Change::Update(update)) => update,
                    (_, change) => return Ok(detail.trim(change)),
                };
            dry_runs += 1;
            let body = desired.body(Some(&update), &self.notices);
            let reply = self.cluster.replace(&desired.target, &body, self.how(desired, true)).await;
            match reply.and_then(|stored| stored.json()) {
                Ok(stored) => return Ok(detail.trim(update.settle(stored))),
                Err(error) if error.is_general() => return Err(error.into()),
                Err(error) if error.is_immutable() && self.may_recreate(desired) => {
                    return self
                        .check_replacement(desired, &update.live, error)
                        .await
                        .map(|()| Change::Recreate(update));
                }
                Err(error) if error.is(409) || error.is(404) => {
                    live =
                        self.cluster.get(&desired.target).await.map_err(|error| rejection(desired, error))?;
                }
                Err(error) => {
                    self.notices.explain(format!("{}: a dry run was refused: {error}", desired.target));
                    return Ok(Change::Update(update));
                }
            }
        }
    }
}
