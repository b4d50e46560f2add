//! Reads the live objects, by LIST where that beats GET, and plans each one as it arrives.

use std::collections::HashMap;
use std::sync::Arc;

use futures::StreamExt;
use serde_json::Value;

use super::rejection::rejection;
use super::{Detail, Event, Run};
use crate::base::diagnostic::Result;
use crate::cluster::{Item, Listing};
use crate::plan::{Change, Desired};

/// Up to this many objects are read one by one, which costs the same however crowded the cluster is.
const FEW_OBJECTS: usize = 128;
/// The fewest objects of one kind and namespace that are worth a LIST.
const WORTH_LISTING: usize = 4;
const MAX_PAGE: usize = 250;

pub struct Observation {
    pub change: Result<Change>,
    /// Whether that is an error because we may not read the object.
    pub forbidden: bool,
}

/// An object's position in the plan, and the object.
type Numbered = (usize, Arc<Desired>);

#[derive(Default)]
struct Progress {
    planned: Vec<(usize, Observation)>,
    /// To be read one by one.
    left: Vec<Numbered>,
}

impl Progress {
    fn add(&mut self, position: usize, change: Result<Change>) {
        self.planned.push((position, Observation { change, forbidden: false }));
    }
}

impl Run {
    /// One observation for each of `desired`, which is sorted, and in that order.
    pub(super) async fn observe(
        self: &Arc<Self>,
        desired: &[Arc<Desired>],
        detail: Detail,
    ) -> Vec<Observation> {
        self.emit(Event::Phase("Reading", desired.len()));
        let numbered: Vec<_> = desired.iter().cloned().enumerate().collect();
        let collections = numbered.chunk_by(|(_, a), (_, b)| {
            a.target.resource == b.target.resource && a.target.namespace == b.target.namespace
        });
        let group_size =
            |all: usize| if desired.len() > FEW_OBJECTS && all >= WORTH_LISTING { all } else { 1 };
        let mut groups: Vec<_> = collections
            .flat_map(|collection| collection.chunks(group_size(collection.len())))
            .map(<[_]>::to_vec)
            .collect();
        let mut observations = Vec::with_capacity(desired.len());
        while !groups.is_empty() {
            let mut results = self.each(std::mem::take(&mut groups), |run, group| async move {
                match &group[..] {
                    [(position, desired)] => run.read_one(*position, desired, detail).await,
                    _ => run.read_by_listing(&group, detail).await,
                }
            });
            while let Some(Progress { planned, left }) = results.next().await {
                self.emit(Event::Advanced(planned.len()));
                observations.extend(planned);
                groups.extend(left.into_iter().map(|item| vec![item]));
            }
        }
        observations.sort_by_key(|(position, _)| *position);
        observations.into_iter().map(|(_, observation)| observation).collect()
    }

    async fn read_one(&self, position: usize, desired: &Desired, detail: Detail) -> Progress {
        let observation = match self.cluster.get(&desired.target).await {
            Ok(live) => Observation { change: self.decide(desired, live, detail).await, forbidden: false },
            Err(error) => Observation { forbidden: error.is(403), change: Err(rejection(desired, error)) },
        };
        Progress { planned: vec![(position, observation)], left: Vec::new() }
    }

    /// Lists a collection for as long as its pages are largely ours.
    async fn read_by_listing(&self, group: &[Numbered], detail: Detail) -> Progress {
        let (target, mut progress) = (&group[0].1.target, Progress::default());
        let mut wanted: HashMap<_, _> =
            group.iter().map(|item| (item.1.target.name.as_str(), item)).collect();
        let limit = (group.len() + group.len() / 2 + 8).min(MAX_PAGE);
        // Live objects are several times the size of their config. Far beyond that, the page is others' data.
        let sizes = group.iter().map(|(_, desired)| weight(desired.object()));
        let max_bytes = (6 * sizes.sum::<usize>() / group.len() + 8192) * limit;
        let (mut after, mut seen_all, mut all_named) = (String::new(), false, true);
        while !wanted.is_empty() && !seen_all {
            let listing = Listing {
                after: &after,
                max_bytes,
                ..Listing::new(&target.resource, &target.namespace, limit)
            };
            let page = match self.cluster.list(&listing).await {
                Ok(page) => page,
                Err(error) => {
                    seen_all = error.is(404);
                    break;
                }
            };
            let before = wanted.len();
            for item in page.items(&target.resource) {
                let Some(brief) = item.brief() else {
                    all_named = false;
                    continue;
                };
                match wanted.remove(brief.name()) {
                    Some((position, desired))
                        if detail < Detail::WithUnchanged && desired.is_plainly_met_by(&brief) =>
                    {
                        progress.add(*position, Ok(Change::Unchanged(None)));
                    }
                    Some(numbered) => self.plan_listed(numbered, &item, detail, &mut progress),
                    None => {}
                }
            }
            (after, seen_all) = (page.next().into(), page.next().is_empty());
            if (before - wanted.len()) * 4 < limit {
                break;
            }
        }
        for item in wanted.into_values() {
            if seen_all && all_named {
                progress.add(item.0, Ok(Change::Create))
            } else {
                progress.left.push(item.clone())
            }
        }
        progress
    }

    fn plan_listed(
        &self,
        numbered @ (position, desired): &Numbered,
        item: &Item,
        detail: Detail,
        progress: &mut Progress,
    ) {
        match item.whole().map(|live| Change::decide(desired, Some(live), &self.notices)) {
            Some(Ok(change)) if !self.needs_dry_run(desired, &change, detail) => {
                progress.add(*position, Ok(detail.trim(change)))
            }
            Some(Err(failure)) => progress.add(*position, Err(failure)),
            // It needs further requests, which go faster side by side.
            _ => progress.left.push(numbered.clone()),
        }
    }
}

/// Roughly the size of `value` as JSON.
fn weight(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 3,
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(fields) => fields.iter().map(|(name, value)| name.len() + 4 + weight(value)).sum(),
        _ => 5,
    }
}
