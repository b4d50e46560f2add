//! The last stage: makes every check on every plan, and then carries the plans out, batch by batch.

use std::collections::{HashMap, HashSet};

use futures::future::join_all;

use super::locks::{Locks, Next};
use super::outcome::{self, EnvironmentOutcome};
use super::rollout::{self, Participant};
use super::{Context, Planned, Run, plan};
use crate::apply::{self, ApplyOptions, CrdWrites, Event, Lock};
use crate::base::diagnostic::Result;
use crate::base::notice::Notice;
use crate::observe::preflight::{self, WithoutRights};
use crate::plan::{PlanOptions, PlannedChange, RunDeletions, Task};
use crate::render::Environment;

/// The flags that say how the plans of a run are carried out.
#[derive(Clone, Copy)]
pub struct RolloutOptions {
    pub apply: ApplyOptions,
    /// Whether the server checks every change, by a dry run, before the first is made.
    pub preflight: bool,
    /// Whether the changes are only reported.
    pub dry_run: bool,
}

/// Tells the user what a run does.
pub trait Reporter {
    /// Takes the plans before anything is checked or written.
    /// It returns true if a person has confirmed them, so that no other change may be made.
    fn review(&self, run: &Run<Planned>) -> Result<bool>;
    /// Takes the plans of some environments, which were made again when their turn came.
    fn planned_again(&self, run: &Run<Planned>);
    /// Takes a change that a dry run would make.
    fn would_change(&self, environment: &Environment, change: &PlannedChange);
    /// Takes something that has happened while an environment is applied.
    fn event(&self, environment: &Environment, event: Event);
    /// Takes an environment that had changes, all of which have been made.
    fn applied(&self, environment: &Environment);
}

/// Carries out the plans of `run`, which were made with `plan_options`.
///
/// Nothing starts unless every environment is planned, has passed its checks and is locked, and no batch unless all
/// before it have succeeded.
pub async fn apply(
    context: &Context,
    mut run: Run<Planned>,
    plan_options: &PlanOptions,
    options: RolloutOptions,
    reporter: &impl Reporter,
) -> Result<()> {
    let mut locks = Locks::default();
    let mut is_confirmed;
    loop {
        is_confirmed = reporter.review(&run)?;
        run.check(async |_, planned| check_plan(planned, options).await).await;
        if locks.take(context, &mut run).await != Next::PlanAgain {
            break;
        }
        run = plan(context, run.map(|_, planned| Ok(planned.config_afresh())), plan_options).await;
    }
    if is_confirmed {
        for (_, planned) in &mut run.items {
            planned.plan.hold_as_reviewed();
        }
    }

    let environments = Vec::from_iter(run.environments().cloned());
    let shared = apply::Shared {
        options: options.apply,
        interrupt: context.interrupt.clone(),
        crd_writes: CrdWrites::default(),
        activity: apply::RunActivity::default(),
        deletions: RunDeletions::of(run.states().map(|planned| &planned.plan)),
    };
    let mut rollout = Rollout {
        context,
        plan_options,
        options,
        reporter,
        is_confirmed,
        shared,
        locks,
        outcomes: HashMap::new(),
    };
    rollout.run(&mut run).await;
    rollout.locks.release().await;

    let mut errors = run.errors;
    let has_names =
        !errors.failed.is_empty() || environments.iter().any(|environment| environment.id.is_some());
    if has_names && !errors.is_empty() {
        errors.all.add(outcome::summary(&environments, &rollout.outcomes, &errors));
    }
    errors.all.into_result(())
}

/// Makes the checks that a plan must pass before it writes anything.
async fn check_plan(planned: &Planned, options: RolloutOptions) -> Result<()> {
    if options.preflight {
        preflight::check(&planned.observer, &planned.plan, WithoutRights::Fail).await?;
    }
    planned.plan.check_refusals()
}

/// The plans of a run, while they are carried out.
struct Rollout<'a, R> {
    context: &'a Context,
    plan_options: &'a PlanOptions,
    options: RolloutOptions,
    reporter: &'a R,
    /// Whether a person has confirmed the plans, so that no other change may be made.
    is_confirmed: bool,
    shared: apply::Shared,
    locks: Locks,
    /// What has become of each environment that has started, by its position.
    outcomes: HashMap<usize, EnvironmentOutcome>,
}

impl<R: Reporter> Rollout<'_, R> {
    /// Takes the environments out of `run` batch by batch, and applies them. It stops at the first batch that fails.
    async fn run(&mut self, run: &mut Run<Planned>) {
        let order_values = rollout::order_values(run);
        let participants = Vec::from_iter(run.states().zip(&order_values).map(|(planned, order_value)| {
            Participant::of(&planned.plan, &planned.observer.planner.destination, order_value.clone())
        }));
        let batches = rollout::batches(&participants, self.plan_options.purpose);
        let first_group = batches.first().map(|batch| &order_values[batch[0]]);
        let users_of_operators = rollout::users_of_deleted_operators(&participants);
        let users_of_operators =
            HashSet::from_iter(users_of_operators.into_iter().map(|index| run.items[index].0.position));

        let mut unstarted = Vec::from_iter(run.items.drain(..).map(Some));
        for indexes in &batches {
            if !run.errors.is_empty() {
                break;
            }
            let mut batch = run.part(indexes.iter().filter_map(|index| unstarted[*index].take()).collect());
            if first_group != Some(&order_values[indexes[0]]) && self.has_taken_time() {
                batch = self.plan_again(batch).await;
            }
            if batch.errors.is_empty() {
                self.apply_batch(&mut batch, &users_of_operators).await;
            }
            run.errors.append(batch.errors);
        }
    }

    /// Whether the batches so far have written or waited, so that the cluster may have changed since it was read.
    fn has_taken_time(&self) -> bool {
        let has_written = self.outcomes.values().any(|outcome| *outcome == EnvironmentOutcome::Applied);
        !self.options.dry_run && (has_written || self.options.apply.wait)
    }

    /// Plans a batch of a later group again, now that its turn has come, and holds it to the same checks.
    async fn plan_again(&mut self, mut earlier: Run<Planned>) -> Run<Planned> {
        loop {
            let configs = earlier.items.iter().map(|(environment, planned)| {
                let mut config = planned.config_afresh();
                config.earlier_findings =
                    planned.plan.inventory.as_ref().and_then(|change| change.findings.clone());
                (environment.clone(), config)
            });
            let mut batch = plan(self.context, earlier.part(configs.collect()), self.plan_options).await;
            let earlier_plans = HashMap::<_, _>::from_iter(
                earlier.items.iter().map(|(one, planned)| (one.position, &planned.plan)),
            );
            if batch.errors.is_empty() {
                batch = batch.map(|environment, mut planned| {
                    let earlier_plan = earlier_plans[&environment.position];
                    if self.is_confirmed {
                        planned.plan.keep_to(earlier_plan)?;
                    }
                    self.shared.deletions.replace(earlier_plan, &planned.plan)?;
                    Ok(planned)
                });
            }
            self.reporter.planned_again(&batch);
            batch.check(async |_, planned| check_plan(planned, self.options).await).await;
            if self.locks.take(self.context, &mut batch).await != Next::PlanAgain {
                return batch;
            }
            earlier = batch;
        }
    }

    /// Applies the environments of one batch side by side. Those at the positions `users_of_operators` must wait until
    /// their custom resources are gone, since a later batch deletes the operator.
    async fn apply_batch(&mut self, batch: &mut Run<Planned>, users_of_operators: &HashSet<usize>) {
        let notices = &self.context.notices;
        let names = batch.environments().filter_map(|environment| environment.id.as_ref());
        notices.send(Notice::Awaiting(names.map(ToString::to_string).collect()));
        let mut started = Vec::new();
        for (environment, mut planned) in batch.items.drain(..) {
            if users_of_operators.contains(&environment.position) {
                planned.plan.tasks.push(Task::AwaitCustomResourcesGone);
            }
            let lock = if planned.plan.has_changes() { self.locks.remove(&environment) } else { None };
            started.push((environment, planned, lock));
        }
        let results = join_all(started.into_iter().map(async |(environment, planned, lock)| {
            let result = self.apply_one(&environment, planned, lock).await;
            if let Some(id) = &environment.id {
                notices.send(Notice::Ready(id.to_string()));
            }
            (environment, result)
        }));
        for (environment, result) in results.await {
            let outcome = result.unwrap_or_else(|errors| {
                batch.errors.add(&environment, errors);
                EnvironmentOutcome::Failed
            });
            self.outcomes.insert(environment.position, outcome);
        }
    }

    /// Carries out one environment's plan, or in a dry run only reports its changes.
    async fn apply_one(
        &self,
        environment: &Environment,
        planned: Planned,
        lock: Option<Lock>,
    ) -> Result<EnvironmentOutcome> {
        let Planned { plan, observer, .. } = planned;
        let outcome =
            if plan.has_changes() { EnvironmentOutcome::Applied } else { EnvironmentOutcome::Unchanged };
        if self.options.dry_run {
            for change in plan.changes() {
                self.reporter.would_change(environment, &change);
            }
            return Ok(outcome);
        }
        apply::apply(plan, &observer, lock, &self.shared, &|event| self.reporter.event(environment, event))
            .await?;
        if outcome == EnvironmentOutcome::Applied {
            self.reporter.applied(environment);
        }
        Ok(outcome)
    }
}
