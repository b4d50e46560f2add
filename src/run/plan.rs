//! The fifth stage: reads the live objects, and decides what each environment needs. Nothing is written.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::join_all;

use super::connect::Api;
use super::excluded::Excluded;
use super::{Context, EnvironmentErrors, ResolvedConfig, Run, generated_values, peers, resolve};
use crate::base::diagnostic::Result;
use crate::cluster::Cluster;
use crate::object::ObjectRef;
use crate::observe::{Observer, PrefetchedList, planning};
use crate::plan::{Desired, Plan, PlanOptions, Purpose, Resolved, autoscaling};
use crate::render::Environment;

/// An environment that is ready to apply.
pub struct Planned {
    pub plan: Plan,
    pub observer: Observer,
}

/// Plans every environment, and checks what the whole run would delete.
pub async fn plan(context: &Context, mut run: Run<ResolvedConfig>, options: &PlanOptions) -> Run<Planned> {
    context.notices.start_progress("Planning", run.named_count());
    let excluded = Excluded::take_from(context, &mut run);
    let mut prefetched = HashMap::new();
    if options.purpose == Purpose::Deploy {
        prefetched = prefetch(context, &run).await;
    }
    let run = run.map(|environment, config| {
        Ok((config, prefetched.remove(&environment.position).unwrap_or_default()))
    });
    let planned = run.advance(async |environment, (config, lists)| {
        let observer = config.observer()?;
        let planning = Planning { environment, api: &config.api, excluded: &excluded };
        let plan = planning.plan(context, &observer, config.resolved, lists).await?;
        if environment.id.is_some() {
            context.notices.advance(1);
        }
        // One reference to each object is leaked on purpose: to free them takes longer than to exit.
        for step in &plan.steps {
            std::mem::forget(step.desired.clone());
        }
        Ok(Planned { plan, observer })
    });
    check_together(planned.await, options)
}

/// Gives the lists that hold each environment's objects, by its position. Environments with one connection share them.
async fn prefetch(context: &Context, run: &Run<ResolvedConfig>) -> HashMap<usize, Vec<PrefetchedList>> {
    let mut by_connection = HashMap::new();
    for (environment, config) in &run.items {
        if let Api::Live(cluster) = &config.api {
            let new = || SharedConnection { cluster, positions: Vec::new(), configs: Vec::new() };
            let shared = by_connection.entry(cluster.connection_key()).or_insert_with(new);
            shared.positions.push(environment.position);
            shared.configs.push(&config.resolved.desired[..]);
        }
    }
    let listing = by_connection.into_values().map(async |shared| {
        let lists = context.connections.prefetch(shared.cluster).lists_for(&shared.configs).await;
        shared.positions.into_iter().zip(lists)
    });
    join_all(listing).await.into_iter().flatten().collect()
}

/// The environments that go to a cluster over one connection.
struct SharedConnection<'a> {
    cluster: &'a Arc<Cluster>,
    positions: Vec<usize>,
    /// The objects of the environment at each of the positions.
    configs: Vec<&'a [Arc<Desired>]>,
}

/// The planning of one environment.
struct Planning<'a> {
    environment: &'a Environment,
    api: &'a Api,
    excluded: &'a Excluded<'a>,
}

impl Planning<'_> {
    async fn plan(
        &self,
        context: &Context,
        observer: &Observer,
        resolved: Resolved,
        lists: Vec<PrefetchedList>,
    ) -> Result<Plan> {
        let options = &observer.planner.options;
        let deletes_the_config = options.purpose == Purpose::Delete && options.gc.is_none();
        if deletes_the_config {
            if let Some(namespace) = context.namespace_flag() {
                resolved.require_an_object_in(&namespace)?;
            }
            return planning::deletion(observer, &resolved).await;
        }
        if self.environment.sources.jsonnet.fetcher.external.has_rendered_a_chart() {
            return self.with_generated_values(observer, resolved, lists).await;
        }
        self.as_rendered(observer, &resolved, lists).await
    }

    /// Plans the config as it is.
    async fn as_rendered(
        &self,
        observer: &Observer,
        resolved: &Resolved,
        lists: Vec<PrefetchedList>,
    ) -> Result<Plan> {
        let mut observed = planning::read_and_merge(observer, resolved, lists).await?;
        let protection = self
            .excluded
            .protect(self.environment, self.api, &observer.planner, &mut observed.garbage)
            .await?;
        let mut must_merge_again = false;
        for deletion in &protection.spared {
            must_merge_again |= autoscaling::note_spared(&observer.planner, &deletion.live);
        }
        if must_merge_again {
            observed.steps = planning::steps(observer, resolved).await?;
        }

        let mut plan = planning::finish(observer, resolved, observed).await?;
        plan.refuse(protection.refusals);
        Ok(plan)
    }

    /// Plans a config that has charts. If those generate values, such as passwords, the live ones take their place.
    /// A config that is plainly unchanged has no such value, and is not rendered again.
    async fn with_generated_values(
        &self,
        observer: &Observer,
        resolved: Resolved,
        lists: Vec<PrefetchedList>,
    ) -> Result<Plan> {
        // What the first plan warns of may be due to a generated value.
        let (deferring, deferred) = observer.planner.notices.deferred();
        let mut quiet = observer.clone();
        quiet.planner.notices = deferring;
        let first = self.as_rendered(&quiet, &resolved, lists).await;

        let is_unchanged = first.as_ref().is_ok_and(|plan| !plan.has_changes());
        let may_hide_a_value = resolved.desired.iter().any(|desired| !desired.ignored_fields.is_empty());
        if !is_unchanged || may_hide_a_value {
            if let Ok(plan) = &first {
                generated_values::await_clock_change(plan).await;
            }
            let read_live = async |object: &_| generated_values::read_live(observer, object).await;
            if let Some(objects) =
                generated_values::with_live_values(&self.environment.sources, read_live).await?
            {
                let again = resolve::resolve_objects(objects, self.api, &observer.planner).await?;
                let resolved = Resolved { omissions: resolved.omissions, ..again };
                let mut plan = self.as_rendered(observer, &resolved, Vec::new()).await?;
                plan.has_generated_values = true;
                return Ok(plan);
            }
        }
        deferred.release();
        first
    }
}

/// Makes the checks that need the plans of all environments.
pub(super) fn check_together(mut run: Run<Planned>, options: &PlanOptions) -> Run<Planned> {
    peers::share_changed_crds(&mut run);
    let limited = Vec::from_iter(run.states().flat_map(|planned| planned.plan.deletions_toward_limit()));
    let deletes_any = !limited.is_empty() || run.states().any(|planned| !planned.plan.deletions.is_empty());
    check_deletions(&limited, deletes_any, options, &mut run.errors);
    run
}

/// Checks a whole run against `--max-deletions`, which counts the `limited` objects, and against the exclusions of `--target`.
pub(super) fn check_deletions(
    limited: &[ObjectRef],
    deletes_any: bool,
    options: &PlanOptions,
    errors: &mut EnvironmentErrors,
) {
    // An environment that has failed may be the one that an exclusion is for.
    if deletes_any && errors.is_empty() {
        errors.note(options.selection.check_exclusions());
    }
    errors.note(options.limit_deletions(limited));
}
