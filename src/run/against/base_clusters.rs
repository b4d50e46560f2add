//! The clusters as a deploy of the base revision has left them.

use std::collections::HashMap;

use super::packed::{self, Packed};
use crate::object::{ClusterId, ObjectKey, Sameness};
use crate::plan::revision::BaseObject;
use crate::plan::{Destination, Resolved};
use crate::render::Environment;
use crate::run::connect::Connected;
use crate::run::{Context, EnvironmentErrors, Run};

/// The environments of the base revision, whose objects stand for the live ones.
pub struct BaseClusters<'a> {
    /// The revision, as the user has named it.
    pub revision: &'a str,
    pub configs: Vec<BaseConfig>,
    /// The position of each object that has a name.
    positions: HashMap<(ClusterId, ObjectKey), BasePosition>,
}

/// Where an object is among the base revision's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BasePosition {
    /// The position of the object's config.
    pub config: usize,
    /// The position of the object within its config.
    pub object: usize,
}

/// One environment of the base revision.
pub struct BaseConfig {
    pub environment: Environment,
    /// The position of the current environment that this one has become. It has none if it is gone, or has moved to another cluster.
    pub current_position: Option<usize>,
    /// The config's cluster. It is `None` if no environment of the run goes there any more.
    pub cluster: Option<ClusterId>,
    tag: Option<String>,
    label: Option<String>,
    pub objects: Vec<BaseObject>,
}

impl BaseConfig {
    /// Whether a run for `destination` would find this config's objects by its tag or its label.
    pub fn is_collected_by(&self, destination: &Destination) -> bool {
        let has_the_tag = self.tag.is_some() && self.tag == destination.tag;
        let has_the_label = self.label.is_some() && self.label == destination.pruned_label;
        self.cluster == Some(destination.cluster) && (has_the_tag || has_the_label)
    }
}

impl<'a> BaseClusters<'a> {
    /// Resolves the environments of `base`, one at a time, and finds their clusters among those of `current`.
    /// It also gives all the errors of the revision.
    pub async fn of(
        context: &Context,
        base: Run<Connected<Packed>>,
        current: &Run<Connected<Packed>>,
        revision: &'a str,
    ) -> (Self, EnvironmentErrors) {
        let Run { items, mut errors, .. } = base;
        let mut configs = Vec::new();
        for (environment, connected) in items {
            match packed::resolve(&connected, connected.objects.unpack()).await {
                Ok(resolved) => configs.push(BaseConfig {
                    environment,
                    current_position: None,
                    cluster: None,
                    tag: connected.planner.destination.tag.clone(),
                    label: connected.planner.destination.label.clone(),
                    objects: base_objects(&resolved, &connected.planner.destination),
                }),
                Err(config_errors) => errors.add(&environment, config_errors),
            }
        }
        find_current_positions(&mut configs, current, revision);
        find_remaining_clusters(context, &mut configs, current);

        let positions = index_objects(&configs);
        (Self { revision, configs, positions }, errors)
    }

    /// The position of the config that has become the environment at `position`.
    pub fn predecessor(&self, position: usize) -> Option<usize> {
        self.configs.iter().position(|config| config.current_position == Some(position))
    }

    /// The position of the object that has this key in `cluster`, whichever environment has deployed it.
    pub fn position_of(&self, cluster: ClusterId, key: &ObjectKey) -> Option<BasePosition> {
        self.positions.get(&(cluster, key.clone())).copied()
    }

    pub fn object_at(&self, position: BasePosition) -> &BaseObject {
        &self.configs[position.config].objects[position.object]
    }

    /// The object that has this key in `cluster`, whichever environment has deployed it.
    pub fn get(&self, cluster: ClusterId, key: &ObjectKey) -> Option<&BaseObject> {
        Some(self.object_at(self.position_of(cluster, key)?))
    }
}

fn base_objects(resolved: &Resolved, destination: &Destination) -> Vec<BaseObject> {
    let with_keys = resolved.desired.iter().zip(resolved.desired_keys(&destination.namespace));
    with_keys.map(|(desired, key)| BaseObject::of(desired, key)).collect()
}

/// The position of each object that has a name, by its cluster and its key.
fn index_objects(configs: &[BaseConfig]) -> HashMap<(ClusterId, ObjectKey), BasePosition> {
    let mut positions = HashMap::new();
    for (config_position, config) in configs.iter().enumerate() {
        let Some(cluster) = config.cluster else { continue };
        for (object_position, object) in config.objects.iter().enumerate() {
            if !object.key.name.is_empty() {
                let position = BasePosition { config: config_position, object: object_position };
                positions.insert((cluster, object.key.clone()), position);
            }
        }
    }
    positions
}

/// Makes each current environment the successor of the config that has its name, unless that was for another cluster.
fn find_current_positions(configs: &mut [BaseConfig], current: &Run<Connected<Packed>>, revision: &str) {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for config in configs {
        by_name.entry(config.environment.name.clone()).or_default().push(config);
    }
    for (environment, connected) in &current.items {
        let Some(same_name) = by_name.get_mut(&environment.name) else { continue };
        if let Some(position) = find_predecessor(environment, same_name) {
            let config = same_name.remove(position);
            config.current_position = Some(environment.position);
            config.cluster = Some(connected.planner.destination.cluster);
        } else if let [only] = &same_name[..] {
            let cluster = only.environment.settings.describe_cluster().join(", ");
            let warning = format!("at {revision} the config was for another cluster, {cluster}");
            environment.notices().warn(warning);
        }
    }
}

/// The position of the first of `configs` that was for the cluster of `environment`. One with the same namespace is preferred.
///
/// To name a cluster for the first time, or in another way, is no move to another cluster.
fn find_predecessor(environment: &Environment, configs: &[&mut BaseConfig]) -> Option<usize> {
    let cluster = environment.settings.written_cluster();
    let mut first_in_cluster = None;
    for (position, config) in configs.iter().enumerate() {
        let settings = &config.environment.settings;
        if settings.written_cluster().compare(&cluster) == Sameness::Different {
            continue;
        }
        if settings.namespace == environment.settings.namespace {
            return Some(position);
        }
        first_in_cluster.get_or_insert(position);
    }
    first_in_cluster
}

/// Finds the cluster of each config that has no successor, since another environment may have taken its objects over.
fn find_remaining_clusters(context: &Context, configs: &mut [BaseConfig], current: &Run<Connected<Packed>>) {
    let mut clusters = HashMap::new();
    for (environment, connected) in &current.items {
        let written = context.connections.written_cluster(&environment.settings);
        clusters.insert(written, connected.planner.destination.cluster);
    }
    for config in configs {
        if config.current_position.is_some() {
            continue;
        }
        let written = context.connections.written_cluster(&config.environment.settings);
        config.cluster = match clusters.get(&written) {
            Some(written_alike) => Some(*written_alike),
            None => clusters.iter().filter(|(other, _)| other.is_same(&written)).map(|(_, id)| *id).min(),
        };
    }
}
