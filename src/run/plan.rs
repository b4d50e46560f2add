//! The fifth stage: reads the live objects, and decides what each environment needs. Nothing is written.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::join_all;

use super::connect::Api;
use super::excluded::Excluded;
use super::{
    Context, EnvironmentErrors, ResolvedConfig, Run, app_discovery, apps, generated_values, peers, resolve,
};
use crate::base::diagnostic::Result;
use crate::cluster::Cluster;
use crate::object::ObjectRef;
use crate::observe::{self, GarbageQuery, Observer, PrefetchedList, SharedSearch, planning};
use crate::plan::{Plan, PlanOptions, Purpose, Resolved, autoscaling};
use crate::render::{ChartSummary, Environment};

/// An environment that is ready to apply.
pub struct Planned {
    pub plan: Plan,
    pub observer: Observer,
    /// What the plan was made from, and can be made from again.
    pub(super) config: ResolvedConfig,
}

impl Planned {
    /// The config, with nothing remembered of the cluster.
    pub(super) fn config_afresh(&self) -> ResolvedConfig {
        let mut config = self.config.clone();
        config.planner = config.planner.afresh();
        config
    }
}

/// Plans every environment, and checks what the whole run would delete.
pub async fn plan(context: &Context, run: Run<ResolvedConfig>, options: &PlanOptions) -> Run<Planned> {
    let excluded = Excluded::of(context, &run);
    let mut run = plan_each(context, run, &excluded).await;

    let have_learnt = app_discovery::learn(&mut run, &excluded).await;
    if !have_learnt.is_empty() {
        let outdated =
            run.items.extract_if(.., |(environment, _)| have_learnt.contains(&environment.position));
        let configs = outdated.map(|(environment, planned)| (environment, planned.config_afresh())).collect();
        let again = plan_each(context, run.part(configs), &excluded).await;
        run.errors.append(again.errors);
        run.items.extend(again.items);
        run.items.sort_by_key(|(environment, _)| environment.position);
    }
    check_together(run, options)
}

async fn plan_each(context: &Context, run: Run<ResolvedConfig>, excluded: &Excluded<'_>) -> Run<Planned> {
    let run = apps::read(context, run).await;
    context.notices.start_progress("Planning", run.named_count());
    let mut shared = read_together(context, &run).await;
    let run =
        run.map(|environment, config| Ok((config, shared.remove(&environment.position).unwrap_or_default())));
    run.advance(async |environment, (config, shared)| {
        let observer = config.observer()?;
        let plan = match &config.saved {
            Some(saved) => observe::saved::restore(&observer, saved, &config.resolved).await?,
            None => {
                let planning =
                    Planning { environment, api: &config.api, excluded, search: shared.search.as_deref() };
                planning.plan(context, &observer, &config.resolved, shared.lists).await?
            }
        };
        if environment.id.is_some() {
            context.notices.advance(1);
        }
        // One reference to each object is leaked on purpose: to free them takes longer than to exit.
        for step in &plan.steps {
            std::mem::forget(step.desired.clone());
        }
        Ok(Planned { plan, observer, config })
    })
    .await
}

/// What one environment gets of the reads that those with one connection share.
#[derive(Default)]
struct SharedReads {
    /// The lists that hold the environment's objects.
    lists: Vec<PrefetchedList>,
    search: Option<Arc<SharedSearch>>,
}

/// Starts the reads that environments share, and gives each its part by its position.
async fn read_together(context: &Context, run: &Run<ResolvedConfig>) -> HashMap<usize, SharedReads> {
    let mut by_connection = HashMap::new();
    for (environment, config) in &run.items {
        if let Api::Live(cluster) = &config.api
            && config.planner.options.purpose == Purpose::Deploy
            && config.saved.is_none()
        {
            let new = || SharedConnection { cluster, positions: Vec::new(), configs: Vec::new() };
            let shared = by_connection.entry(cluster.connection_key()).or_insert_with(new);
            shared.positions.push(environment.position);
            shared.configs.push(config);
        }
    }
    let reading = by_connection.into_values().map(async |shared| {
        let objects = Vec::from_iter(shared.configs.iter().map(|config| &config.resolved.desired[..]));
        let lists = context.connections.prefetch(shared.cluster).lists_for(&objects).await;
        let search = shared.search();
        shared
            .positions
            .into_iter()
            .zip(lists.into_iter().map(move |lists| SharedReads { lists, search: search.clone() }))
    });
    join_all(reading).await.into_iter().flatten().collect()
}

/// The environments that go to a cluster over one connection.
struct SharedConnection<'a> {
    cluster: &'a Arc<Cluster>,
    positions: Vec<usize>,
    /// The config of the environment at each of the positions.
    configs: Vec<&'a ResolvedConfig>,
}

impl SharedConnection<'_> {
    /// Prepares one search for the garbage of all these environments. An error is left for planning to meet.
    fn search(&self) -> Option<Arc<SharedSearch>> {
        if self.configs.len() < 2 {
            return None;
        }
        let query_of =
            |config: &&ResolvedConfig| GarbageQuery::of(&config.observer().ok()?, &config.resolved).ok()?;
        let queries = Vec::from_iter(self.configs.iter().filter_map(query_of));
        SharedSearch::of(self.cluster, &queries).map(Arc::new)
    }
}

/// The planning of one environment.
struct Planning<'a> {
    environment: &'a Environment,
    api: &'a Api,
    excluded: &'a Excluded<'a>,
    search: Option<&'a SharedSearch>,
}

impl Planning<'_> {
    async fn plan(
        &self,
        context: &Context,
        observer: &Observer,
        resolved: &Resolved,
        lists: Vec<PrefetchedList>,
    ) -> Result<Plan> {
        let options = &observer.planner.options;
        let deletes_the_config = options.purpose == Purpose::Delete && options.gc.is_none();
        if deletes_the_config {
            if let Some(namespace) = context.namespace_flag() {
                resolved.require_an_object_in(&namespace)?;
            }
            return planning::deletion(observer, resolved).await;
        }
        if let Some(charts) = &self.environment.charts
            && !observer.planner.destination.is_retired
        {
            return self.with_generated_values(observer, resolved, charts, lists).await;
        }
        self.as_rendered(observer, resolved, lists).await
    }

    /// Plans the config as it is.
    async fn as_rendered(
        &self,
        observer: &Observer,
        resolved: &Resolved,
        lists: Vec<PrefetchedList>,
    ) -> Result<Plan> {
        let mut observed = planning::read_and_merge(observer, resolved, lists, self.search).await?;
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
        resolved: &Resolved,
        charts: &ChartSummary,
        lists: Vec<PrefetchedList>,
    ) -> Result<Plan> {
        // What the first plan warns of may be due to a generated value.
        let (deferring, deferred) = observer.planner.notices.deferred();
        let mut quiet = observer.clone();
        quiet.planner.notices = deferring;
        let first = self.as_rendered(&quiet, resolved, lists).await;

        let is_unchanged = first.as_ref().is_ok_and(|plan| !plan.has_changes());
        let may_hide_a_value = resolved.desired.iter().any(|desired| !desired.ignored_fields.is_empty());
        if !is_unchanged || may_hide_a_value {
            if let Ok(plan) = &first {
                generated_values::await_clock_change(plan).await;
            }
            let read_live = async |object: &_| generated_values::read_live(observer, object).await;
            if let Some(config) =
                generated_values::with_live_values(&self.environment.sources, charts, read_live).await?
            {
                let again = resolve::resolve_objects(config.objects, self.api, &observer.planner).await?;
                let mut resolved = resolved.with_objects_of(again);
                resolved.hooks.varying = config.varying_hooks;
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
fn check_together(mut run: Run<Planned>, options: &PlanOptions) -> Run<Planned> {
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
