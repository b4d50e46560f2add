//! From a run's plans to the file of `--save-plan`, and back. A saved plan enters the pipeline at `connect`.

use std::collections::HashMap;
use std::sync::Arc;

use super::render::{ConfigSource, RenderedConfig};
use super::select::Filter;
use super::{Context, Planned, Run, connect, plan, resolve};
use crate::base::diagnostic::{Diagnostic, Errors, Result, list_some};
use crate::base::notice::EnvironmentId;
use crate::cluster::{self, Cluster, Priority};
use crate::observe;
use crate::plan::{PlanFile, PlanOptions, SavedEnvironment, SavedPlan};
use crate::render::Environment;
use crate::render::settings::{Settings, flag_or_setting};

/// The content of the file for these plans, which must have their unchanged live objects.
pub async fn save(run: &Run<Planned>) -> Result<PlanFile> {
    let mut environments = Vec::new();
    for (environment, Planned { plan, observer, .. }) in &run.items {
        let saved = observe::saved::save(observer, plan).await;
        let plan = saved.map_err(|errors| errors.within(environment.id.as_ref()))?;
        if environment.id.is_none() {
            return Ok(PlanFile::One(plan.into()));
        }
        let name = environment.title().into();
        environments.push(SavedEnvironment { name, labels: environment.labels().clone(), plan });
    }
    Ok(PlanFile::of_fleet(environments, run.order_by.clone()))
}

/// Plans each environment of `file` afresh, and requires it to come out as it was reviewed.
///
/// `filter` selects among the environments of a fleet's plan.
/// `flags` and `order_by` are this run's. They may repeat what the plan was saved with, but not contradict it.
pub async fn restore(
    context: &Context,
    file: PlanFile,
    flags: &Arc<PlanOptions>,
    order_by: Option<String>,
    filter: &Filter,
) -> Result<Run<Planned>> {
    let mut opened = open(context, file, order_by)?;
    let unselected = take_unselected(&mut opened, filter)?;
    let opened = opened.map(|_, saved| {
        let source = ConfigSource::SavedPlan {
            options: options_of(context, &saved, flags)?.into(),
            saved: saved.options.clone().into(),
            app: saved.app().map(Box::new),
            origin: saved.origin.clone().map(Box::new),
        };
        Ok(RenderedConfig::given(saved, source))
    });
    let connected = connect(context, opened, flags).await;
    let filled_in = connected
        .advance(async |_, mut connected| {
            let cluster = connected.api.cluster()?;
            check_context(context, cluster, &connected.objects).await?;
            observe::saved::fill_in(cluster, &mut connected.objects).await?;
            Ok(connected)
        })
        .await;

    let mut saved_plans = HashMap::new();
    let with_objects = filled_in.map(|environment, connected| {
        let objects = connected.objects.config();
        let (connected, saved) = connected.replace_objects(objects);
        saved_plans.insert(environment.position, saved);
        Ok(connected)
    });
    let resolved = resolve(context, with_objects, flags).await;
    let resolved = resolved.map(|environment, mut config| {
        let saved = saved_plans.remove(&environment.position).expect("each environment has a saved plan");
        saved.restore_unselected(&mut config.resolved);
        Arc::make_mut(&mut config.planner.autoscalers).add_deleted(&saved.deleted_objects());
        // It was reviewed that an object may move here from an environment which this run leaves for later.
        for other in unselected.iter().filter(|other| other.server() == saved.server()) {
            Arc::make_mut(&mut config.planner.peers.tags).extend(other.options.tag.clone());
            Arc::make_mut(&mut config.planner.peers.labels).extend(other.app().and_then(|app| app.label));
        }
        config.saved = Some(saved.into());
        Ok(config)
    });
    Ok(plan::plan(context, resolved, flags).await)
}

/// Takes the environments that `-l` and `--name` leave out of `run`, and gives their plans.
fn take_unselected(run: &mut Run<SavedPlan>, filter: &Filter) -> Result<Vec<SavedPlan>> {
    let names = Vec::from_iter(run.environments().map(|environment| environment.title().to_owned()));
    let unselected = run.items.extract_if(.., |(environment, _)| !filter.matches(environment));
    let unselected = Vec::from_iter(unselected.map(|(_, plan)| plan));
    if run.items.is_empty() && !unselected.is_empty() {
        let error = Diagnostic::new("none of the plan's environments is selected");
        return Err(error.hint(format!("it has {}", list_some(&names, 20))).into());
    }
    Ok(unselected)
}

/// Where no UID shows that `cluster` is the plan's, fails if its address may lead to another one too.
async fn check_context(context: &Context, cluster: &Cluster, plan: &SavedPlan) -> Result<()> {
    let info = cluster.info_with_uid(Priority::Essential).await?;
    if info.uid.is_some() && plan.has_cluster_uid() {
        return Ok(());
    }
    let (Some(saved), Some(used)) = (&plan.options.context, &cluster.context) else { return Ok(()) };
    if cluster::may_stand_for_context(&context.connections.flags, used, saved)? {
        return Ok(());
    }
    let server = &cluster.server;
    let error = Diagnostic::new(format!(
        "the plan was made in the context {saved}, and {used} may be another of the clusters at {server}"
    ));
    Err(error.hint("choose the plan's cluster with --context, or give its context that name").into())
}

/// Starts a run that has an environment for each plan of `file`.
fn open(context: &Context, file: PlanFile, order_by: Option<String>) -> Result<Run<SavedPlan>> {
    let environment_of = |plan: &SavedPlan| {
        let mut settings = Settings::default();
        settings.server.clone_from(&plan.options.server);
        settings.namespace = Some(plan.namespace.clone());
        Environment::without_inputs(settings, context.notices.clone())
    };
    let fleet = match file {
        PlanFile::One(plan) => return Ok(Run::new([(environment_of(&plan), *plan)])),
        PlanFile::Fleet(fleet) => fleet,
    };
    let mut items = Vec::new();
    for SavedEnvironment { name, labels, plan } in fleet.environments {
        let mut environment = environment_of(&plan);
        environment.settings.labels = labels;
        // Where several environments have one name, the plan has added each one's entry point.
        environment.name = name.split_once(" (").map_or(name.as_str(), |(own, _)| own).into();
        environment.id = Some(EnvironmentId { name, server: Some(plan.server().into()) }.into());
        environment.mark_notices();
        items.push((environment, plan));
    }
    let mut run = Run::new(items);
    run.order_by = flag_or_setting("--order-by", order_by, "the plan's order", &fleet.order_by)?;
    Ok(run)
}

/// The options that a plan was saved with, and what `flags` may add to them.
fn options_of(context: &Context, plan: &SavedPlan, flags: &PlanOptions) -> Result<PlanOptions> {
    let saved = &plan.options;
    flag_or_setting(
        "--namespace",
        context.namespace_flag(),
        "the plan's namespace",
        &Some(plan.namespace.clone()),
    )?;
    let additions = [
        ("--gc-tag", flags.gc_tag.is_some() && saved.tag.is_none()),
        ("--adopt", flags.adopt.iter().any(|name| !saved.adopt.contains(name))),
        ("--force", flags.force && !saved.force),
        ("--validate=false", !flags.validate && saved.validate),
    ];
    for (flag, is_added) in additions {
        if is_added {
            return Err(Errors::new(format!("{flag} contradicts the plan, which was saved without it")));
        }
    }
    Ok(PlanOptions {
        gc_tag: flag_or_setting("--gc-tag", flags.gc_tag.clone(), "the plan's tag", &saved.tag)?,
        create: saved.create,
        validate: saved.validate,
        force: saved.force,
        adopt: saved.adopt.clone(),
        take_tag: saved.take_tag,
        ignores_hooks: plan.ignores_hooks(),
        // It adds nothing to the reviewed changes, but lets a rollback delete what the run has created.
        allow_data_loss: flags.allow_data_loss || saved.allow_data_loss,
        detail: flags.detail,
        notes_origin: flags.notes_origin,
        max_deletions: flags.max_deletions,
        ..PlanOptions::default()
    })
}
