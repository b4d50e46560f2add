//! Compares each environment with the clusters of the base revision, and finishes one before it starts the next.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::RevisionDiff;
use super::base_clusters::{BaseClusters, BasePosition};
use super::packed::{self, Packed};
use crate::base::diagnostic::{Errors, Result};
use crate::object::origin::Origin;
use crate::object::{ClusterId, ConfigKey, Object, ObjectKey, Rendered};
use crate::plan::gc::{self, Filter};
use crate::plan::revision::{self, Comparison};
use crate::plan::{Action, Origins, Resolved};
use crate::render::Environment;
use crate::resolve::validate;
use crate::run::connect::Connected;
use crate::run::excluded::{Excluded, Protection};
use crate::run::{Run, generated_values};

/// The objects of the base revision that the environments compared so far keep or collect.
/// Any other object has left the config, and stays in the cluster.
#[derive(Default)]
struct Handled {
    /// The objects that an environment still has, whether it is in the run or not.
    kept: HashSet<BasePosition>,
    /// The objects that are collected, each with the position of the environment that collects it.
    collected: HashMap<BasePosition, usize>,
}

/// Gives the differences of each environment, and then those of each that only the revision has.
pub async fn each(
    run: Run<Connected<Packed>>,
    base: &mut BaseClusters<'_>,
    excluded: &Excluded<'_>,
) -> Run<RevisionDiff> {
    let Run { items, mut errors, order_by, .. } = run;
    let mut handled = Handled::default();
    let mut diffs = Vec::new();
    for (environment, mut connected) in items {
        // Every object that kubemeld has deployed has an origin, but no checkout is at hand to compare that with.
        connected.planner.origins = Origins::fixed(Some(Origin::unknown())).into();
        let comparer = Comparer { environment: &environment, connected: &connected, base };
        match comparer.diff(excluded, &mut handled).await {
            Ok((diff, refusals)) => {
                if !refusals.is_empty() {
                    errors.add(&environment, refusals);
                }
                diffs.push((environment, diff));
            }
            Err(diff_errors) => errors.add(&environment, diff_errors),
        }
    }
    add_removed_objects(&mut diffs, base, &handled);
    Run { errors, order_by, ..Run::new(diffs) }
}

/// Adds each object that has left the config to the environment that collects it, or else to the one that had it.
fn add_removed_objects(
    diffs: &mut Vec<(Environment, RevisionDiff)>,
    base: &mut BaseClusters,
    handled: &Handled,
) {
    let mut by_position = HashMap::new();
    for (index, (environment, _)) in diffs.iter().enumerate() {
        by_position.insert(environment.position, index);
    }
    for (config_position, config) in std::mem::take(&mut base.configs).into_iter().enumerate() {
        let own = match config.current_position {
            Some(current_position) => by_position.get(&current_position).copied(),
            None => {
                diffs.push((config.environment, RevisionDiff::default()));
                Some(diffs.len() - 1)
            }
        };
        // An environment that has failed shows nothing.
        let Some(own) = own else { continue };
        for (object_position, object) in config.objects.into_iter().enumerate().rev() {
            let position = BasePosition { config: config_position, object: object_position };
            let (index, action) = match handled.collected.get(&position) {
                Some(collector) => (by_position[collector], Action::Collect),
                None if handled.kept.contains(&position) => continue,
                None => (own, Action::Delete),
            };
            let (_, diff) = &mut diffs[index];
            diff.comparisons.push(Comparison::of_removed(&object.object_ref, object.config, action));
        }
    }
}

/// Compares one environment with the base revision.
struct Comparer<'a> {
    environment: &'a Environment,
    connected: &'a Connected<Packed>,
    base: &'a BaseClusters<'a>,
}

impl Comparer<'_> {
    fn cluster(&self) -> ClusterId {
        self.connected.planner.destination.cluster
    }

    /// Gives the differences of the configured objects, and the reasons why a real run would be refused.
    async fn diff(&self, excluded: &Excluded<'_>, handled: &mut Handled) -> Result<(RevisionDiff, Errors)> {
        let planner = &self.connected.planner;
        let resolved = packed::resolve(self.connected, self.objects().await?).await?;
        let mut diff = RevisionDiff::default();
        let own = self.own_base_objects();
        let namespace = &planner.destination.namespace;
        for (desired, key) in resolved.desired.iter().zip(resolved.desired_keys(namespace)) {
            let config_key = ConfigKey::of(desired.object());
            let find = |key: &ObjectKey| {
                let in_own_config = own.get(&config_key.with_key(key.clone()));
                in_own_config.copied().or(self.base.position_of(self.cluster(), key))
            };
            // The kind, and with it the scope, may be known on only one side, as when its CRD enters the config.
            let position = find(&key).or_else(|| key.in_either_scope(namespace).iter().find_map(find));
            let mut before = None;
            if let Some(position) = position {
                handled.kept.insert(position);
                let mut object = self.base.object_at(position).config.object();
                object.set_namespace(desired.object().namespace());
                before = Some(object);
            }
            diff.comparisons.push(Comparison::of(desired, before, &planner.options));
        }
        revision::find_outdated_workloads(&mut diff.comparisons, &resolved);
        self.find_violations(&resolved, &mut diff).await?;
        // An error in finding the garbage counts as a refusal, so that the rest of the diff is still printed.
        match self.collect_garbage(&resolved, excluded, handled).await {
            Ok(refusals) | Err(refusals) => Ok((diff, refusals)),
        }
    }

    /// Adds to `diff` the reasons why a server would reject its changes. It has one comparison for each object of `resolved`.
    async fn find_violations(&self, resolved: &Resolved, diff: &mut RevisionDiff) -> Result<()> {
        let mut written = Vec::new();
        let mut comparisons = Vec::new();
        for (desired, comparison) in resolved.desired.iter().zip(&mut diff.comparisons) {
            if comparison.action.is_some() {
                written.push(&**desired);
                comparisons.push(comparison);
            }
        }
        let planner = &self.connected.planner;
        let kinds = self.connected.api.known_kinds()?;
        let violations = validate::violations_of(&written, kinds, &planner.options, &planner.notices).await?;
        for ((desired, comparison), violations) in written.into_iter().zip(comparisons).zip(violations) {
            if let Some(immutable) = &comparison.immutable_change {
                diff.violations.add(immutable.errors(desired));
            }
            diff.violations.add(Errors(violations.clone()));
            comparison.violations = violations;
        }
        Ok(())
    }

    /// The config's objects. Where a chart generates a value, the revision's takes its place, and so is no change.
    async fn objects(&self) -> Result<Vec<Rendered>> {
        let sources = &self.environment.sources;
        if let Some(charts) = &self.environment.charts
            && !self.base.configs.is_empty()
        {
            let read_base = async |object: &Object| Ok(self.base_object_as_live(object));
            if let Some(config) = generated_values::with_live_values(sources, charts, read_base).await? {
                return Ok(config.objects);
            }
        }
        Ok(self.connected.objects.unpack())
    }

    /// The base revision's object that has the key of `object`, as if it had been read from the cluster.
    fn base_object_as_live(&self, object: &Object) -> Option<Object> {
        let keys = ObjectKey::of(object).in_either_scope(&self.connected.planner.destination.namespace);
        let base_object = keys.iter().find_map(|key| self.base.get(self.cluster(), key))?;
        let mut as_live = base_object.config.object();
        as_live.metadata_mut().insert("resourceVersion".into(), self.base.revision.into());
        Some(as_live)
    }

    /// The objects that this environment had at the revision.
    fn own_base_objects(&self) -> HashMap<ConfigKey, BasePosition> {
        let mut own = HashMap::new();
        if let Some(config) = self.base.predecessor(self.environment.position) {
            for (position, object) in self.base.configs[config].objects.iter().enumerate() {
                own.insert(object.config_key.clone(), BasePosition { config, object: position });
            }
        }
        own
    }

    /// Notes what a real run would collect, by the rules of a real run, and gives the refusals that such a run would meet.
    async fn collect_garbage(
        &self,
        resolved: &Resolved,
        excluded: &Excluded<'_>,
        handled: &mut Handled,
    ) -> Result<Errors> {
        let planner = &self.connected.planner;
        let Some(filter) = Filter::for_config(resolved, planner)? else { return Ok(Errors::default()) };
        let mut positions = HashMap::new();
        let mut searched = Vec::new();
        for (config_position, config) in self.base.configs.iter().enumerate() {
            let is_predecessor = config.current_position == Some(self.environment.position);
            if !is_predecessor && !config.is_collected_by(&planner.destination) {
                continue;
            }
            for (object_position, object) in config.objects.iter().enumerate() {
                let position = BasePosition { config: config_position, object: object_position };
                // The config may have it under the key of the other scope.
                if handled.kept.contains(&position) && !filter.has_configured_key(&object.key) {
                    continue;
                }
                positions.insert(&object.object_ref, position);
                searched.push(object);
            }
        }
        let (mut garbage, staying) = revision::find_garbage(searched, &Arc::new(filter), planner);

        // What an excluded environment has is spared, and has not left the config.
        let Protection { mut refusals, spared } =
            excluded.protect(self.environment, &self.connected.api, planner, &mut garbage).await?;
        handled.kept.extend(spared.iter().map(|deletion| positions[&deletion.object_ref]));

        let mut garbage = gc::spare_objects_in_use(garbage, resolved, planner);
        let in_cluster = self.base.configs.iter().filter(|config| config.cluster == Some(self.cluster()));
        let cluster_objects = in_cluster.flat_map(|config| &config.objects);
        revision::spare_holders(&mut garbage, cluster_objects, resolved, planner);
        refusals.add(gc::refusals(&garbage, &staying, resolved, planner));
        for deletion in &garbage {
            handled.collected.insert(positions[&deletion.object_ref], self.environment.position);
        }
        Ok(refusals)
    }
}
