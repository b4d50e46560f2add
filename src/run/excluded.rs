//! Keeps garbage collection off the objects of the environments that were found and take no part in the run.
//!
//! Their clusters are asked, and their configs rendered, only if the run has something to collect.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;
use tokio::sync::{Mutex, OnceCell};

use super::connect::Api;
use super::{Context, ResolvedConfig, Run, conflicts, render as render_stage};
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::cluster::{Cluster, Priority};
use crate::external::helm::ChartTarget;
use crate::object::{ObjectKey, is_same_address};
use crate::plan::app::AppId;
use crate::plan::{Deletion, Planner, cascade};
use crate::render::{self, Environment, Rendering};

/// An environment that a search has found, and that the run leaves out.
#[derive(Clone)]
pub struct ExcludedEnvironment {
    pub environment: Environment,
    pub reason: Exclusion,
}

impl ExcludedEnvironment {
    /// The tag that the environment is deployed with, as far as that is known to the run that `planner` belongs to.
    fn tag<'a>(&'a self, planner: &'a Planner) -> Option<&'a str> {
        let own = self.environment.settings.gc_tag.as_deref();
        if self.reason == Exclusion::Unaffected { own.or(planner.options.gc_tag.as_deref()) } else { own }
    }
}

/// Why an environment is left out of the run.
#[derive(Clone, Copy, PartialEq)]
pub enum Exclusion {
    /// The environment lacks the labels or the name that are asked for. Another run may give it another `--gc-tag`.
    FilteredOut,
    /// The environment has not changed. The same command, with the same `--gc-tag`, would take it after another change.
    Unaffected,
}

/// The excluded environments of one run, and what has been learnt of them.
pub struct Excluded<'a> {
    context: &'a Context,
    environments: Vec<ExcludedEnvironment>,
    /// The live cluster of each environment, once it has been looked for.
    clusters: Vec<OnceCell<Option<Arc<Cluster>>>>,
    /// The object keys of each environment that has been rendered, by its position. One that cannot be rendered has none.
    objects: Mutex<HashMap<usize, HashSet<ObjectKey>>>,
}

/// What the excluded environments mean for the garbage of one environment.
#[derive(Default)]
pub struct Protection {
    /// An error for each excluded environment that has the tag or the label by which the garbage is collected.
    pub refusals: Errors,
    /// The deletions that have been taken out of the garbage.
    pub spared: Vec<Deletion>,
}

impl<'a> Excluded<'a> {
    /// The excluded environments of `run`. For an inline environment that runs alone, those are the others of its file.
    pub fn of<T>(context: &'a Context, run: &Run<T>) -> Self {
        let mut environments = run.excluded.clone();
        for alone in run.environments().filter(|environment| environment.id.is_none()) {
            for environment in alone.others_in_file() {
                environments.push(ExcludedEnvironment { environment, reason: Exclusion::FilteredOut });
            }
        }
        let clusters = environments.iter().map(|_| OnceCell::new()).collect();
        Self { context, environments, clusters, objects: Mutex::default() }
    }

    /// Takes out of `garbage` what an excluded environment of the same cluster now has.
    pub async fn protect(
        &self,
        collector: &Environment,
        api: &Api,
        planner: &Planner,
        garbage: &mut Vec<Deletion>,
    ) -> Result<Protection> {
        if planner.options.gc.is_none() {
            return Ok(Protection::default());
        }
        let has_garbage = garbage.iter().any(|deletion| !deletion.is_terminating());
        let mut at_risk = Vec::new();
        for (position, excluded) in self.environments.iter().enumerate() {
            let label = excluded.environment.settings.tanka_label();
            let shared = conflicts::shared_selector(&planner.destination, excluded.tag(planner), label);
            if has_garbage || shared.is_some() {
                at_risk.push((position, shared));
            }
        }
        let asking =
            at_risk.iter().map(|(position, _)| self.shares_cluster(*position, collector, api, has_garbage));
        let answers = join_all(asking).await;
        let mut refusals = Errors::default();
        let mut in_same_cluster = Vec::new();
        for ((position, shared), shares_cluster) in at_risk.into_iter().zip(answers) {
            if !shares_cluster {
                continue;
            }
            in_same_cluster.push(position);
            if let Some(shared) = shared {
                let other = self.environments[position].environment.title();
                let error = format!("{other}, which is not in this run, also has {shared} in this cluster");
                refusals
                    .add(Diagnostic::new(error).hint("its objects would be collected; give each its own"));
            }
        }
        let mut spared = Vec::new();
        if has_garbage && refusals.is_empty() {
            spared = self.spare(garbage, &in_same_cluster, planner).await?;
        }
        Ok(Protection { refusals, spared })
    }

    /// Whether an excluded environment in the cluster of `asker` has the tag or the label of `app`.
    pub async fn has_app(&self, app: &AppId, asker: &Environment, config: &ResolvedConfig) -> bool {
        for (position, excluded) in self.environments.iter().enumerate() {
            let value = match app {
                AppId::Tag(_) => excluded.tag(&config.planner),
                AppId::TankaLabel(_) => excluded.environment.settings.tanka_label(),
            };
            if value == Some(app.value()) && self.shares_cluster(position, asker, &config.api, true).await {
                return true;
            }
        }
        false
    }

    /// Whether the excluded environment at `position` goes to the cluster of `collector`.
    /// A server at another address is asked for its UID only with `may_ask_elsewhere`.
    async fn shares_cluster(
        &self,
        position: usize,
        collector: &Environment,
        api: &Api,
        may_ask_elsewhere: bool,
    ) -> bool {
        let connections = &self.context.connections;
        let settings = &self.environments[position].environment.settings;
        let Api::Live(ours) = api else {
            let theirs = connections.written_cluster(settings);
            return theirs.is_same(&connections.written_cluster(&collector.settings));
        };
        let theirs = self.clusters[position].get_or_init(|| connections.connect_excluded(settings)).await;
        let Some(theirs) = theirs else {
            // The kubeconfig lacks its context, but its config may name the server too.
            return connections.written_cluster(settings).is_same(&ours.info());
        };
        if theirs.connection_key() == ours.connection_key() {
            return true;
        }
        if !may_ask_elsewhere && !is_same_address(&theirs.server, &ours.server) {
            return false;
        }
        let (our_info, their_info) = tokio::join!(
            ours.info_or_address(Priority::Essential),
            theirs.info_or_address(Priority::BestEffort)
        );
        our_info.is_same(&their_info)
    }

    /// Takes out of `garbage` each object that an environment at one of the positions `in_same_cluster` has,
    /// and each Namespace or CRD that holds one. It gives what it has taken out.
    async fn spare(
        &self,
        garbage: &mut Vec<Deletion>,
        in_same_cluster: &[usize],
        planner: &Planner,
    ) -> Result<Vec<Deletion>> {
        let mut objects = self.objects.lock().await;
        let unrendered =
            Vec::from_iter(in_same_cluster.iter().copied().filter(|at| !objects.contains_key(at)));
        if !unrendered.is_empty() {
            objects.extend(self.render(&unrendered).await?);
        }
        let spared = garbage.extract_if(.., |deletion| {
            if deletion.is_terminating() {
                return false;
            }
            let key = ObjectKey::of(&deletion.live);
            let is_holder = cascade::is_holder(&deletion.live);
            for position in in_same_cluster {
                let theirs = &objects[position];
                let reason = if theirs.contains(&key) {
                    "now has it"
                } else if is_holder && theirs.iter().any(|content| cascade::holds(&deletion.live, content)) {
                    "has objects that would go with it"
                } else {
                    continue;
                };
                let other = self.environments[*position].environment.title();
                let reason = format!("{other}, which is not in this run, {reason}");
                deletion.warn_that_it_stays(&reason, &planner.notices);

                return true;
            }
            false
        });
        Ok(spared.collect())
    }

    /// Renders the environments at these positions, and gives the keys of their objects.
    async fn render(&self, positions: &[usize]) -> Result<Vec<(usize, HashSet<ObjectKey>)>> {
        let mut to_render = Vec::new();
        for &position in positions {
            let mut environment = self.environments[position].environment.clone();
            environment.sources = environment.sources.clone_silently();
            let without_cluster =
                ChartTarget { namespace: Some(self.default_namespace(position)), ..ChartTarget::default() };
            if !self.context.connections.may_use_flags_for(&environment.settings).await {
                environment.sources.fix_chart_target(without_cluster.clone());
            }
            to_render.push((environment, without_cluster));
        }
        let results = render_stage::in_background(move || keys_of_each(to_render));
        let mut rendered = Vec::new();
        for (&position, result) in positions.iter().zip(results.await?) {
            let keys = match result {
                Ok(keys) => keys,
                Err(errors) => {
                    let other = self.environments[position].environment.title();
                    let cause = errors.0.first().map(Diagnostic::on_one_line).unwrap_or_default();
                    let decision = format!("{other} is passed over, since it cannot be rendered: {cause}");
                    self.context.notices.explain(decision);
                    Vec::new()
                }
            };
            let namespace = self.default_namespace(position);
            rendered.push((position, keys.iter().flat_map(|key| key.in_either_scope(&namespace)).collect()));
        }
        Ok(rendered)
    }

    /// The namespace that the objects of the environment at `position` take if they name none.
    fn default_namespace(&self, position: usize) -> String {
        if let Some(Some(cluster)) = self.clusters[position].get() {
            return cluster.namespace.clone();
        }
        let own = self.environments[position].environment.settings.namespace.clone();
        own.or(self.context.namespace_flag()).unwrap_or("default".into())
    }
}

/// Renders each environment, and gives the keys of its objects. One that fails, as when this run's flags or rights do not
/// fit its charts, is rendered again for the target that comes with it.
fn keys_of_each(mut to_render: Vec<(Environment, ChartTarget)>) -> Result<Vec<Result<Vec<ObjectKey>>>> {
    let keys_in =
        |rendering: Rendering| Vec::from_iter(rendering.objects.iter().map(|one| ObjectKey::of(&one.object)));
    let mut environments = Vec::from_iter(to_render.iter_mut().map(|(environment, _)| environment));
    let mut results = render::environments(&mut environments, None, |_, rendering| Ok(keys_in(rendering)))?;
    for ((mut environment, without_cluster), result) in to_render.into_iter().zip(&mut results) {
        if result.is_err() {
            environment.sources.fix_chart_target(without_cluster);
            *result = environment.sources.render().map(keys_in);
        }
    }
    Ok(results)
}
