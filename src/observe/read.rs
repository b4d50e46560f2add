//! Reads the live objects, by LIST where that beats GET, and has each one planned as it arrives.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;

use super::kind_counts::{FEW_OBJECTS, WORTH_LISTING};
use super::search::Listed;
use super::{Observer, PrefetchedList, pages};
use crate::base::diagnostic::Result;
use crate::object::{ApiResource, ObjectRef};
use crate::plan::gc::Selector;
use crate::plan::{self, Change, DecisionOrRequest, Desired, Observation, OlderVersion, Peers, Resolved};

/// A configured object, with its position among the plan's steps.
#[derive(Clone)]
pub struct Numbered {
    pub position: usize,
    pub desired: Arc<Desired>,
}

/// One way to read some objects.
pub enum Read {
    /// A GET reads one object.
    Get(Numbered),
    /// A LIST reads these objects, which are of one kind and namespace.
    List(Vec<Numbered>),
    /// A list that has been started already holds these objects.
    Prefetched(PrefetchedList, Vec<Numbered>),
}

/// What came of one [`Read`].
#[derive(Default)]
pub struct ReadResult {
    /// The objects that are planned, by their positions.
    pub planned: Vec<(usize, Observation)>,
    /// The reads that are still needed for the other objects.
    pub left: Vec<Read>,
    /// What the search for garbage would find in the list, if that was read to its end and the run collects garbage.
    pub listed: Option<Listed>,
}

impl ReadResult {
    /// Notes the change of the object at `position`.
    pub fn decide(&mut self, position: usize, change: Result<Change>) {
        self.planned.push((position, Observation { change, read_error: None, is_provisional: false }));
    }

    /// Takes the planner's first answer for an object. One that needs requests is left to a GET, since those go
    /// side by side.
    pub fn add(&mut self, object: &Numbered, next: Result<DecisionOrRequest>) {
        match next {
            Ok(DecisionOrRequest::Decided(change)) => self.decide(object.position, Ok(change)),
            Err(errors) => self.decide(object.position, Err(errors)),
            Ok(_) => self.left.push(Read::Get(object.clone())),
        }
    }
}

impl Read {
    /// Chooses how each configured object is to be read.
    pub fn all_of(resolved: &Resolved, peers: &Peers, prefetched: Vec<PrefetchedList>) -> Vec<Self> {
        let mut unread = Vec::with_capacity(resolved.desired.len());
        for (position, desired) in resolved.desired.iter().enumerate() {
            unread.push(Numbered { position, desired: desired.clone() });
        }
        let mut reads = Vec::new();
        for list in prefetched {
            let within = unread.extract_if(.., |object| list.covers(&object.desired.object_ref)).collect();
            reads.push(Self::Prefetched(list, within));
        }
        if resolved.desired.len().max(peers.objects.len()) <= FEW_OBJECTS {
            reads.extend(unread.into_iter().map(Self::Get));
        } else {
            reads.extend(Self::by_kind_and_namespace(&unread));
        }
        reads
    }

    /// Chooses a LIST for each kind and namespace that has enough of these objects, and a GET for each of the rest.
    fn by_kind_and_namespace(objects: &[Numbered]) -> Vec<Self> {
        let are_listed_together = |a: &Numbered, b: &Numbered| {
            let a = &a.desired.object_ref;
            let b = &b.desired.object_ref;
            a.resource == b.resource && a.namespace == b.namespace
        };
        let mut reads = Vec::new();
        for same_list in objects.chunk_by(are_listed_together) {
            if same_list.len() >= WORTH_LISTING {
                reads.push(Self::List(same_list.to_vec()));
            } else {
                reads.extend(same_list.iter().cloned().map(Self::Get));
            }
        }
        reads
    }

    /// Gives the kinds of which these reads may list every object, in one namespace or in all.
    pub fn listed_kinds(reads: &[Self]) -> HashSet<Arc<ApiResource>> {
        let mut kinds = HashSet::new();
        for read in reads {
            match read {
                Self::List(objects) => kinds.insert(objects[0].desired.object_ref.resource.clone()),
                Self::Prefetched(list, _) if list.is_whole => kinds.insert(list.resource.clone()),
                _ => continue,
            };
        }
        kinds
    }

    async fn run(self, observer: Observer, selector: Option<Arc<Selector>>) -> ReadResult {
        match self {
            Self::Get(Numbered { position, desired }) => ReadResult {
                planned: vec![(position, get(&observer, &desired).await)],
                ..ReadResult::default()
            },
            Self::List(objects) => pages::list(&observer, &objects, selector).await,
            Self::Prefetched(list, objects) => {
                match pages::read_prefetched(&observer, list, &objects, selector).await {
                    Some(result) => result,
                    None => {
                        ReadResult { left: Self::by_kind_and_namespace(&objects), ..ReadResult::default() }
                    }
                }
            }
        }
    }
}

/// Gives one observation for each of `desired`, in their order.
///
/// With a `selector`, it also gives the objects which that finds in each list that was read to its end.
pub async fn all(
    observer: &Observer,
    desired: &[Arc<Desired>],
    mut reads: Vec<Read>,
    selector: Option<Arc<Selector>>,
) -> (Vec<Observation>, Vec<Listed>) {
    let notices = &observer.planner.notices;
    notices.start_progress("Reading", desired.len());
    let mut numbered = Vec::with_capacity(desired.len());
    let mut listed = Vec::new();
    while !reads.is_empty() {
        let round = std::mem::take(&mut reads);
        let mut results = observer.each(round, |observer, read| read.run(observer, selector.clone()));
        while let Some(result) = results.next().await {
            notices.advance(result.planned.len());
            numbered.extend(result.planned);
            listed.extend(result.listed);
            reads.extend(result.left);
        }
    }
    numbered.sort_by_key(|(position, _)| *position);
    let mut observations = Vec::from_iter(numbered.into_iter().map(|(_, observation)| observation));
    read_older_versions(observer, desired, &mut observations).await;
    let is_unchanged = |observation: &Observation| matches!(observation.change, Ok(Change::Unchanged(_)));
    if !observations.iter().all(is_unchanged) {
        // Putting the changes together may create an object that could not be read, or whose CRD is recreated.
        observer.read_own_origin();
    }
    (observations, listed)
}

/// Plans again each object that seems absent only because this run adds its API version to a CRD.
async fn read_older_versions(
    observer: &Observer,
    desired: &[Arc<Desired>],
    observations: &mut [Observation],
) {
    let mut older = plan::older_versions(desired, observations);
    older.extend(older_versions_of_peers(observer, desired, observations).await);
    let mut reads = observer.each(older, |observer, older| async move {
        (older.position, observer.cluster.get(&older.object_ref).await)
    });
    while let Some((position, live)) = reads.next().await {
        let desired = &desired[position];
        let change = match live {
            Ok(None) => continue,
            Ok(Some(live)) => {
                observer.compare_origin(&live);
                observer.planner.decide_before_crd_update(desired, live)
            }
            Err(error) => Err(desired.rejection(error)),
        };
        observations[position] = Observation { change, read_error: None, is_provisional: true };
    }
}

/// Finds the objects that seem absent only because another environment of the run adds their API version to a CRD.
async fn older_versions_of_peers(
    observer: &Observer,
    desired: &[Arc<Desired>],
    observations: &[Observation],
) -> Vec<OlderVersion> {
    let mut peer_crds = HashSet::<_>::from_iter(observer.planner.peers.crds.iter().map(|crd| crd.name()));
    if peer_crds.is_empty() {
        return Vec::new();
    }
    for own in desired.iter().filter(|own| own.object().is_crd()) {
        peer_crds.remove(own.object().name());
    }
    let mut served_resources = HashMap::new();
    let mut older = Vec::new();
    for (position, (desired, observation)) in desired.iter().zip(observations).enumerate() {
        let resource = &desired.object_ref.resource;
        if !matches!(observation.change, Ok(Change::Create(_))) || !peer_crds.contains(&*resource.crd_name())
        {
            continue;
        }
        if !served_resources.contains_key(resource) {
            // If the server cannot tell, the object stays a creation, which is planned again should it exist.
            let served = observer.cluster.in_served_version(&desired.object_ref).await;
            served_resources.insert(resource, served.map_or(resource.clone(), |served| served.resource));
        }
        let served = &served_resources[resource];
        if served != resource {
            let object_ref = ObjectRef { resource: served.clone(), ..desired.object_ref.clone() };
            older.push(OlderVersion { position, object_ref });
        }
    }
    older
}

/// Reads one object with a GET, and plans it.
async fn get(observer: &Observer, desired: &Desired) -> Observation {
    match observer.cluster.get(&desired.object_ref).await {
        Ok(live) => Observation {
            change: observer.decide(desired, live).await,
            read_error: None,
            is_provisional: false,
        },
        Err(error) => Observation {
            change: Err(desired.rejection(error.clone())),
            read_error: Some(error),
            is_provisional: false,
        },
    }
}
