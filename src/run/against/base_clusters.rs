//! The clusters as a deploy of the earlier revision has left them.

use std::collections::HashMap;

use super::packed::{self, Packed};
use crate::object::{ClusterId, ObjectKey, Sameness};
use crate::plan::Destination;
use crate::plan::revision::BaseObject;
use crate::render::Environment;
use crate::run::connect::Connected;
use crate::run::{Context, EnvironmentErrors, Run};

pub struct BaseClusters<'a> {
    /// The revision, as the user has named it.
    pub revision: &'a str,
    pub configs: Vec<BaseConfig>,
    /// The positions of each object that has a name: that of its config, and its own in there.
    positions: HashMap<(ClusterId, ObjectKey), (usize, usize)>,
}

/// One environment at the revision.
pub struct BaseConfig {
    pub environment: Environment,
    /// The position of the environment that it has become. `None` if it is gone, or has moved to another cluster.
    pub successor: Option<usize>,
    /// Its cluster among today's. `None` if no environment of the run goes there any more.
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
    /// Resolves the environments of `base`, one at a time, and places them in the clusters of `current`.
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
                    successor: None,
                    cluster: None,
                    tag: connected.planner.destination.tag.clone(),
                    label: connected.planner.destination.label.clone(),
                    objects: resolved.desired.iter().map(|desired| BaseObject::of(desired)).collect(),
                }),
                Err(config_errors) => errors.add(&environment, config_errors),
            }
        }
        find_successors(&mut configs, current, revision);
        find_remaining_clusters(context, &mut configs, current);

        let mut positions = HashMap::new();
        for (config_position, config) in configs.iter().enumerate() {
            let Some(cluster) = config.cluster else { continue };
            for (position, object) in config.objects.iter().enumerate() {
                if !object.key.name.is_empty() {
                    positions.insert((cluster, object.key.clone()), (config_position, position));
                }
            }
        }
        (Self { revision, configs, positions }, errors)
    }

    /// Whether the revision has an environment of this name that has not failed.
    pub fn has(&self, name: &str) -> bool {
        self.configs.iter().any(|config| config.environment.name == name)
    }

    /// The position of the config that has become the environment at `position`.
    pub fn predecessor(&self, position: usize) -> Option<usize> {
        self.configs.iter().position(|config| config.successor == Some(position))
    }

    /// The positions of the object that has this key in `cluster`, whichever environment has deployed it.
    pub fn position_of(&self, cluster: ClusterId, key: &ObjectKey) -> Option<(usize, usize)> {
        self.positions.get(&(cluster, key.clone())).copied()
    }

    pub fn get(&self, cluster: ClusterId, key: &ObjectKey) -> Option<&BaseObject> {
        let (config, object) = self.position_of(cluster, key)?;
        Some(&self.configs[config].objects[object])
    }
}

/// Gives each current environment the config of the same name, unless that was for another cluster.
/// To name a cluster for the first time, or in another way, is no move.
fn find_successors(configs: &mut [BaseConfig], current: &Run<Connected<Packed>>, revision: &str) {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for config in configs {
        by_name.entry(config.environment.name.clone()).or_default().push(config);
    }
    for (environment, connected) in &current.items {
        let Some(same_name) = by_name.get_mut(&environment.name) else { continue };
        let cluster = environment.settings.written_cluster();
        let has_stayed = |config: &BaseConfig| {
            config.environment.settings.written_cluster().compare(&cluster) != Sameness::Different
        };
        let stayed = same_name.iter().enumerate().filter(|(_, config)| has_stayed(config));
        let in_another_namespace =
            |config: &BaseConfig| config.environment.settings.namespace != environment.settings.namespace;
        if let Some((position, _)) = stayed.min_by_key(|(_, config)| in_another_namespace(config)) {
            let config = same_name.remove(position);
            config.successor = Some(environment.position);
            config.cluster = Some(connected.planner.destination.cluster);
        } else if let [only] = &same_name[..] {
            let cluster = only.environment.settings.describe_cluster().join(", ");
            environment
                .notices()
                .warn(format!("at {revision} the config was for another cluster, {cluster}"));
        }
    }
}

/// Finds the cluster of each config that has no successor, since another environment may have taken its objects over.
fn find_remaining_clusters(context: &Context, configs: &mut [BaseConfig], current: &Run<Connected<Packed>>) {
    let written = |environment: &Environment| context.connections.written_cluster(&environment.settings);
    let clusters = HashMap::<_, _>::from_iter(
        current
            .items
            .iter()
            .map(|(environment, connected)| (written(environment), connected.planner.destination.cluster)),
    );
    for config in configs.iter_mut().filter(|config| config.successor.is_none()) {
        let own = written(&config.environment);
        let same = clusters.iter().filter(|(info, _)| info.is_same(&own));
        config.cluster = clusters.get(&own).or(same.map(|(_, id)| id).min()).copied();
    }
}
