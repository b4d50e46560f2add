//! Reads the live objects, by LIST where that beats GET, and has each one planned as it arrives.

use std::collections::HashSet;
use std::sync::Arc;

use futures::StreamExt;

use super::ahead::EarlyList;
use super::census::{FEW_OBJECTS, WORTH_LISTING};
use super::search::Listed;
use super::{Observer, pages};
use crate::base::diagnostic::Result;
use crate::object::Resource;
use crate::plan::collect::Badges;
use crate::plan::{self, Change, Desired, Next, Observation, Resolved};

/// An object's position in the plan, and the object.
pub type Numbered = (usize, Arc<Desired>);

/// One way to read some objects.
pub enum Read {
    Get(Numbered),
    /// They are of one kind and namespace.
    List(Vec<Numbered>),
    Early(EarlyList, Vec<Numbered>),
}

#[derive(Default)]
pub struct Progress {
    pub planned: Vec<(usize, Observation)>,
    pub left: Vec<Read>,
    pub listed: Option<Listed>,
}

impl Progress {
    pub fn decide(&mut self, position: usize, change: Result<Change>) {
        self.planned.push((position, Observation { change, unread: None, is_provisional: false }));
    }

    pub fn add(&mut self, numbered: &Numbered, next: Option<Result<Next>>) {
        match next {
            Some(Ok(Next::Decided(change))) => self.decide(numbered.0, Ok(change)),
            Some(Err(failure)) => self.decide(numbered.0, Err(failure)),
            // It needs further requests, which go faster side by side.
            _ => self.left.push(Read::Get(numbered.clone())),
        }
    }
}

impl Read {
    /// How each configured object is to be read.
    pub fn all_of(Resolved { desired, neighbours, .. }: &Resolved, early: Vec<EarlyList>) -> Vec<Self> {
        let (mut rest, mut reads) = (Vec::from_iter(desired.iter().cloned().enumerate()), Vec::new());
        for list in early {
            let within = rest.extract_if(.., |(_, desired)| {
                desired.target.resource == list.resource
                    && (list.namespace.is_empty() || list.namespace == desired.target.namespace)
            });
            let within = within.collect();
            reads.push(Self::Early(list, within));
        }
        if desired.len().max(neighbours.len()) <= FEW_OBJECTS {
            reads.extend(rest.into_iter().map(Self::Get));
        } else {
            reads.extend(Self::by_collection(&rest));
        }
        reads
    }

    fn by_collection(objects: &[Numbered]) -> Vec<Self> {
        let mut reads = Vec::new();
        for collection in objects.chunk_by(|(_, a), (_, b)| {
            a.target.resource == b.target.resource && a.target.namespace == b.target.namespace
        }) {
            if collection.len() >= WORTH_LISTING {
                reads.push(Self::List(collection.to_vec()));
            } else {
                reads.extend(collection.iter().cloned().map(Self::Get));
            }
        }
        reads
    }

    pub fn listed_kinds(reads: &[Self]) -> HashSet<Arc<Resource>> {
        let kinds = reads.iter().filter_map(|read| match read {
            Self::Get(_) => None,
            Self::List(group) => Some(&group[0].1.target.resource),
            Self::Early(list, _) => list.has_others.then_some(&list.resource),
        });
        kinds.cloned().collect()
    }

    async fn run(self, observer: Observer, badges: Option<Arc<Badges>>) -> Progress {
        match self {
            Self::Get((position, desired)) => {
                Progress { planned: vec![(position, one(&observer, &desired).await)], ..Progress::default() }
            }
            Self::List(group) => pages::by_listing(&observer, &group, badges).await,
            Self::Early(list, objects) => pages::from_early_list(&observer, list, &objects, badges)
                .await
                .unwrap_or_else(|| Progress { left: Self::by_collection(&objects), ..Progress::default() }),
        }
    }
}

/// One observation for each of `desired`, in their order. With `badges`, also what has those in each
/// collection that was listed to its end.
pub async fn all(
    observer: &Observer,
    desired: &[Arc<Desired>],
    mut reads: Vec<Read>,
    badges: Option<Arc<Badges>>,
) -> (Vec<Observation>, Vec<Listed>) {
    let notices = &observer.planner.notices;
    notices.start_phase("Reading", desired.len());
    let (mut observations, mut collections) = (Vec::with_capacity(desired.len()), Vec::new());
    while !reads.is_empty() {
        let mut results =
            observer.each(std::mem::take(&mut reads), |observer, read| read.run(observer, badges.clone()));
        while let Some(Progress { planned, left, listed }) = results.next().await {
            collections.extend(listed);
            notices.advance(planned.len());
            observations.extend(planned);
            reads.extend(left);
        }
    }
    observations.sort_by_key(|(position, _)| *position);
    let mut observations: Vec<_> = observations.into_iter().map(|(_, observation)| observation).collect();
    in_older_versions(observer, desired, &mut observations).await;
    (observations, collections)
}

async fn in_older_versions(observer: &Observer, desired: &[Arc<Desired>], observations: &mut [Observation]) {
    let mut reads = observer
        .each(plan::older_versions(desired, observations), |observer, (position, target)| async move {
            (position, observer.cluster.get(&target).await)
        });
    while let Some((position, live)) = reads.next().await {
        let desired = &desired[position];
        let change = match live {
            Ok(None) => continue,
            Ok(Some(live)) => observer.planner.ahead_of_its_definition(desired, live),
            Err(error) => Err(desired.rejection(error)),
        };
        observations[position] = Observation { change, unread: None, is_provisional: true };
    }
}

async fn one(observer: &Observer, desired: &Desired) -> Observation {
    match observer.cluster.get(&desired.target).await {
        Ok(live) => {
            Observation { change: observer.decide(desired, live).await, unread: None, is_provisional: false }
        }
        Err(error) => Observation {
            change: Err(desired.rejection(error.clone())),
            unread: Some(error),
            is_provisional: false,
        },
    }
}
