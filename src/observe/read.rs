//! Reads the live objects, by LIST where that beats GET, and has each one planned as it arrives.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;

use super::Observer;
use super::search::Listed;
use crate::base::diagnostic::Result;
use crate::cluster::Listing;
use crate::format::json;
use crate::object::{Object, Resource};
use crate::plan::collect::Rules;
use crate::plan::{self, Change, Desired, Next, Observation, Resolved};

/// Up to this many objects are read one by one, which costs the same however crowded the cluster is.
const FEW_OBJECTS: usize = 128;
/// The fewest objects of one kind and namespace that are worth a LIST.
const WORTH_LISTING: usize = 4;
const MAX_PAGE: usize = 250;

/// An object's position in the plan, and the object.
type Numbered = (usize, Arc<Desired>);

#[derive(Default)]
struct Progress {
    planned: Vec<(usize, Observation)>,
    /// To be read one by one.
    left: Vec<Numbered>,
    listed: Option<Listed>,
}

impl Progress {
    fn decide(&mut self, position: usize, change: Result<Change>) {
        self.planned.push((position, Observation { change, unread: None, is_provisional: false }));
    }

    fn add(&mut self, numbered: &Numbered, next: Option<Result<Next>>) {
        match next {
            Some(Ok(Next::Decided(change))) => self.decide(numbered.0, Ok(change)),
            Some(Err(failure)) => self.decide(numbered.0, Err(failure)),
            // It needs further requests, which go faster side by side.
            _ => self.left.push(numbered.clone()),
        }
    }
}

/// Each group is read by one LIST or, if it is a single object, by a GET.
fn groups(Resolved { desired, neighbours, .. }: &Resolved) -> Vec<Vec<Numbered>> {
    let is_few = desired.len().max(neighbours.len()) <= FEW_OBJECTS;
    let numbered: Vec<_> = desired.iter().cloned().enumerate().collect();
    let collections = numbered.chunk_by(|(_, a), (_, b)| {
        a.target.resource == b.target.resource && a.target.namespace == b.target.namespace
    });
    let group_size = |all: usize| if !is_few && all >= WORTH_LISTING { all } else { 1 };
    collections
        .flat_map(|collection| collection.chunks(group_size(collection.len())))
        .map(<[_]>::to_vec)
        .collect()
}

pub fn kinds_to_list(resolved: &Resolved) -> HashSet<Arc<Resource>> {
    let listed = groups(resolved).into_iter().filter(|group| group.len() > 1);
    listed.map(|group| group[0].1.target.resource.clone()).collect()
}

/// One observation for each configured object, in their order. With `rules`, also what those select in each
/// collection that was listed to its end.
pub async fn all(
    observer: &Observer,
    resolved: &Resolved,
    rules: Option<Arc<Rules>>,
) -> (Vec<Observation>, Vec<Listed>) {
    let (desired, notices) = (&resolved.desired, &observer.planner.notices);
    notices.start_phase("Reading", desired.len());
    let (mut groups, mut observations, mut collections) =
        (groups(resolved), Vec::with_capacity(desired.len()), Vec::new());
    while !groups.is_empty() {
        let work = std::mem::take(&mut groups).into_iter().map(|group| (group, rules.clone()));
        let mut results = observer.each(work, |observer, (group, rules)| async move {
            match &group[..] {
                [(position, desired)] => Progress {
                    planned: vec![(*position, one(&observer, desired).await)],
                    ..Progress::default()
                },
                _ => by_listing(&observer, &group, rules.as_deref()).await,
            }
        });
        while let Some(Progress { planned, left, listed }) = results.next().await {
            collections.extend(listed);
            notices.advance(planned.len());
            observations.extend(planned);
            groups.extend(left.into_iter().map(|item| vec![item]));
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

/// Lists a collection for as long as its pages are largely ours.
async fn by_listing(
    Observer { cluster, planner }: &Observer,
    group: &[Numbered],
    rules: Option<&Rules>,
) -> Progress {
    let (target, mut progress) = (&group[0].1.target, Progress::default());
    let mut wanted: HashMap<_, _> = group.iter().map(|item| (item.1.target.name.as_str(), item)).collect();
    let limit = (group.len() + group.len() / 2 + 8).min(MAX_PAGE);
    // Live objects are several times the size of their config. Far beyond that, the page is others' data.
    let sizes = group.iter().map(|(_, desired)| json::weight(desired.object()));
    let max_bytes = (6 * sizes.sum::<usize>() / group.len() + 8192) * limit;
    let mut pages =
        cluster.pages(Listing { max_bytes, ..Listing::new(&target.resource, &target.namespace, limit) });
    let (mut all_named, mut selected) = (true, Vec::new());
    while let Ok(Some(page)) = pages.next().await {
        let before = wanted.len();
        for item in page.items(&target.resource) {
            let Some(brief) = item.brief() else {
                all_named = false;
                continue;
            };
            let is_selected = rules.is_some_and(|rules| rules.select(&brief));
            let Some(numbered @ (position, desired)) = wanted.remove(brief.name()) else {
                if is_selected {
                    // Its managers may be what shows who wrote it.
                    selected.push(metadata_of(item.whole().unwrap_or(brief)));
                }
                continue;
            };
            match planner.judge_brief(desired, &brief) {
                Some(change) => progress.decide(*position, Ok(change)),
                None => progress.add(numbered, item.whole().map(|live| planner.start(desired, Some(live)))),
            }
            selected.extend(is_selected.then(|| metadata_of(brief)));
        }
        if wanted.is_empty() || (before - wanted.len()) * 4 < limit {
            break;
        }
    }
    let are_absent = pages.is_finished() && all_named;
    progress.listed = (are_absent && rules.is_some()).then(|| Listed {
        resource: target.resource.clone(),
        namespace: target.namespace.clone(),
        selected,
    });
    for numbered in wanted.into_values() {
        progress.add(numbered, are_absent.then(|| planner.start(&numbered.1, None)));
    }
    progress
}

fn metadata_of(mut live: Object) -> Object {
    if let Some(fields) = live.as_object_mut() {
        fields.retain(|name, _| ["apiVersion", "kind", "metadata"].contains(&name.as_str()));
    }
    live
}
