//! Tells each environment what its peers have: the other environments of the run that go to its cluster.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::conflicts::Owned;
use super::connect::Connected;
use super::{Planned, Run, rollout};
use crate::object::{ClusterId, Object, Rendered, Selection};
use crate::plan::{Peers, Planner};

/// What one environment writes that another may need.
#[derive(Clone)]
pub struct Provided {
    crds: Vec<Arc<Object>>,
    namespaces: Vec<String>,
}

impl Provided {
    /// The CRDs and the Namespaces among those of `objects` that `--target` selects.
    pub fn of(objects: &[Rendered], selection: &Selection) -> Self {
        let mut provided = Self { crds: Vec::new(), namespaces: Vec::new() };
        for Rendered { object, .. } in objects {
            if object.is_crd() && selection.has(object) {
                provided.crds.push(object.clone().into());
            } else if object.is("", "Namespace") && selection.has(object) {
                provided.namespaces.push(object.name().into());
            }
        }
        provided
    }
}

/// Gives each environment the CRDs and the Namespaces of its own group and of the earlier ones.
/// The rollout writes those before the environments that need them. There is one `provided` for each environment.
pub fn share_provided<T>(run: &mut Run<Connected<T>>, provided: &[Provided]) {
    let mut by_cluster = HashMap::<ClusterId, Peers>::new();
    for group in rollout::groups(&rollout::order_values(run)) {
        for &index in &group {
            let (_, connected) = &run.items[index];
            let peers = by_cluster.entry(connected.planner.destination.cluster).or_default();
            Arc::make_mut(&mut peers.crds).extend(provided[index].crds.iter().cloned());
            Arc::make_mut(&mut peers.namespaces).extend(provided[index].namespaces.iter().cloned());
        }
        for index in group {
            let (_, connected) = &mut run.items[index];
            let planner = &mut connected.planner;
            planner.peers = by_cluster[&planner.destination.cluster].clone();
        }
    }
}

/// Gives each planner the objects, tags and labels of all the environments in its cluster, if it is not alone there.
///
/// An object that has moved to one of them is then not collected, and one that has moved from there may be taken.
pub fn share_owned<'a>(planners: impl Iterator<Item = &'a mut Planner>, owned: &[Owned]) {
    let mut by_cluster = HashMap::<ClusterId, Peers>::new();
    let mut environment_counts = HashMap::<ClusterId, usize>::new();
    for one in owned {
        *environment_counts.entry(one.cluster).or_default() += 1;
        let peers = by_cluster.entry(one.cluster).or_default();
        Arc::make_mut(&mut peers.objects).extend(one.named.iter().cloned());
        Arc::make_mut(&mut peers.unselected).extend(one.unselected.iter().cloned());
        Arc::make_mut(&mut peers.tags).extend(one.tag.clone());
        Arc::make_mut(&mut peers.labels).extend(one.label.clone());
    }
    for planner in planners {
        let cluster = planner.destination.cluster;
        if let Some(all) = by_cluster.get(&cluster)
            && environment_counts[&cluster] > 1
        {
            planner.peers.objects = all.objects.clone();
            planner.peers.unselected = all.unselected.clone();
            planner.peers.tags = all.tags.clone();
            planner.peers.labels = all.labels.clone();
        }
    }
}

/// Tells each environment which of the CRDs that it relies on are changed by the run. A server dry run cannot go by those yet.
pub fn share_changed_crds(run: &mut Run<Planned>) {
    let mut changed = HashMap::<ClusterId, HashSet<String>>::new();
    for Planned { plan, observer, .. } in run.states() {
        for step in &plan.steps {
            if step.change.action().is_some() && step.desired.object().is_crd() {
                let names = changed.entry(observer.planner.destination.cluster).or_default();
                names.insert(step.desired.object_ref.name.clone());
            }
        }
    }
    for (_, planned) in &mut run.items {
        let planner = &mut planned.observer.planner;
        let Some(changed) = changed.get(&planner.destination.cluster) else { continue };
        let names = planner.peers.crds.iter().map(|crd| crd.name().to_owned());
        planner.peers.changed_crds = Arc::new(names.filter(|name| changed.contains(name)).collect());
    }
}
