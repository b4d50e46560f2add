//! The last stage: makes every check on every plan, and then carries the plans out, batch by batch.

use std::collections::BTreeMap;

use futures::future::join_all;

use super::rollout::{self, Participant};
use super::{Context, EnvironmentErrors, Planned, Run};
use crate::apply::{self, ApplyOptions, CrdWrites, Event};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::notice::Notice;
use crate::observe::preflight::{self, WithoutRights};
use crate::plan::{PlannedChange, Purpose, RunDeletions, Task};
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
    /// Takes a change that a dry run would make.
    fn would_change(&self, environment: &Environment, change: &PlannedChange);
    /// Takes something that has happened while an environment is applied.
    fn event(&self, environment: &Environment, event: Event);
    /// Takes an environment that had changes, all of which have been made.
    fn applied(&self, environment: &Environment);
}

/// What has become of one environment.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum EnvironmentOutcome {
    Applied,
    Unchanged,
    Failed,
    NotStarted,
}

/// Carries out the plans of `run`.
///
/// Nothing starts unless every environment is planned and has passed its checks, and no batch unless all before it have succeeded.
pub async fn apply(
    context: &Context,
    mut run: Run<Planned>,
    options: RolloutOptions,
    reporter: &impl Reporter,
) -> Result<()> {
    if reporter.review(&run)? {
        for (_, planned) in &mut run.items {
            planned.plan.hold_as_reviewed();
        }
    }
    run.check(async |_, planned| check_plan(planned, options).await).await;

    let batches = put_in_order(&mut run);
    let deletions = RunDeletions::of(run.states().map(|planned| &planned.plan));
    let Run { items, mut errors, .. } = run;
    let (environments, plans): (Vec<_>, Vec<_>) = items.into_iter().unzip();
    let mut unstarted = Vec::from_iter(plans.into_iter().map(Some));
    let mut outcomes = vec![EnvironmentOutcome::NotStarted; environments.len()];
    let shared = apply::Shared {
        options: options.apply,
        interrupt: context.interrupt.clone(),
        crd_writes: CrdWrites::default(),
        deletions,
    };
    for batch in batches {
        if !errors.is_empty() {
            break;
        }
        let names = batch.iter().filter_map(|index| environments[*index].id.as_ref());
        context.notices.send(Notice::Awaiting(names.map(ToString::to_string).collect()));
        let mut started = Vec::new();
        for index in batch {
            if let Some(planned) = unstarted[index].take() {
                started.push((index, planned));
            }
        }
        let results = join_all(started.into_iter().map(async |(index, planned)| {
            let environment = &environments[index];
            let result = apply_one(environment, planned, &shared, options.dry_run, reporter).await;
            if let Some(id) = &environment.id {
                context.notices.send(Notice::Ready(id.to_string()));
            }
            (index, result)
        }));
        for (index, result) in results.await {
            match result {
                Ok(outcome) => outcomes[index] = outcome,
                Err(apply_errors) => {
                    errors.add(&environments[index], apply_errors);
                    outcomes[index] = EnvironmentOutcome::Failed;
                }
            }
        }
    }
    let has_names =
        !errors.failed.is_empty() || environments.iter().any(|environment| environment.id.is_some());
    if has_names && !errors.is_empty() {
        errors.all.add(outcome_summary(&environments, &outcomes, &errors));
    }
    errors.all.into_result(())
}

/// Makes the checks that a plan must pass before the run writes anything.
async fn check_plan(planned: &Planned, options: RolloutOptions) -> Result<()> {
    if options.preflight {
        preflight::check(&planned.observer, &planned.plan, WithoutRights::Fail).await?;
    }
    planned.plan.check_refusals()
}

/// Gives the indexes of the environments of `run`, in the batches that are applied one after another.
/// A plan whose custom resources must be gone before a later batch deletes their operator is made to wait for that.
fn put_in_order(run: &mut Run<Planned>) -> Vec<Vec<usize>> {
    let mut participants = Vec::new();
    let mut purpose = Purpose::Deploy;
    for (Planned { plan, observer }, order_value) in run.states().zip(rollout::order_values(run)) {
        participants.push(Participant::of(plan, observer.planner.destination.cluster, order_value));
        purpose = plan.options.purpose;
    }
    for index in rollout::users_of_deleted_operators(&participants) {
        let (_, planned) = &mut run.items[index];
        planned.plan.tasks.push(Task::AwaitCustomResourcesGone);
    }
    rollout::batches(&participants, purpose)
}

/// Carries out one environment's plan, or in a dry run only reports its changes.
async fn apply_one(
    environment: &Environment,
    planned: Planned,
    shared: &apply::Shared,
    is_dry_run: bool,
    reporter: &impl Reporter,
) -> Result<EnvironmentOutcome> {
    let Planned { plan, observer } = planned;
    let outcome =
        if plan.has_changes() { EnvironmentOutcome::Applied } else { EnvironmentOutcome::Unchanged };
    if is_dry_run {
        for change in plan.changes() {
            reporter.would_change(environment, &change);
        }
        return Ok(outcome);
    }
    apply::apply(plan, observer.for_writing(), shared, &|event| reporter.event(environment, event)).await?;
    if outcome == EnvironmentOutcome::Applied {
        reporter.applied(environment);
    }
    Ok(outcome)
}

/// The last error of a failed run, which says what has become of each environment.
fn outcome_summary(
    environments: &[Environment],
    outcomes: &[EnvironmentOutcome],
    errors: &EnvironmentErrors,
) -> Diagnostic {
    let mut names = BTreeMap::<_, Vec<String>>::new();
    for always_listed in
        [EnvironmentOutcome::Applied, EnvironmentOutcome::Failed, EnvironmentOutcome::NotStarted]
    {
        names.insert(always_listed, Vec::new());
    }
    let mut add = |outcome, name: String| {
        let names = names.entry(outcome).or_default();
        if !names.contains(&name) {
            names.push(name);
        }
    };
    for (environment, outcome) in environments.iter().zip(outcomes) {
        if let Some(id) = &environment.id
            && !errors.failed.contains(id)
        {
            add(*outcome, id.to_string());
        }
    }
    for id in &errors.failed {
        add(EnvironmentOutcome::Failed, id.to_string());
    }
    let mut error = Diagnostic::new("the run did not finish in every environment");
    for (outcome, names) in names {
        let word = match outcome {
            EnvironmentOutcome::Applied => "applied",
            EnvironmentOutcome::Unchanged => "unchanged",
            EnvironmentOutcome::Failed => "failed",
            EnvironmentOutcome::NotStarted => "not started",
        };
        let names = if names.is_empty() { "none".into() } else { names.join(", ") };
        error = error.detail(format!("{word}: {names}"));
    }
    error
}
