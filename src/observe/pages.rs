//! Plans the configured objects that a LIST brings, and keeps what the search for garbage would find in it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;

use super::Observer;
use super::ahead::EarlyList;
use super::census::{self, LEAST_SHARE};
use super::read::{Numbered, Progress};
use super::search::Listed;
use crate::cluster::{Listing, PageItem};
use crate::format::json;
use crate::object::{Object, Resource, secret};
use crate::plan::Planner;
use crate::plan::collect::Badges;

const MAX_PAGE: usize = 250;
/// A page that was read ahead is compared in pieces of this many objects, so that all cores share it.
const PIECE: usize = 32;

/// What is sought in one collection.
struct Sought {
    planner: Planner,
    /// By namespace and name.
    configured: HashMap<(String, String), Numbered>,
    badges: Option<Arc<Badges>>,
}

#[derive(Default)]
struct Finds {
    progress: Progress,
    positions: HashSet<usize>,
    marked: Vec<Object>,
    has_nameless: bool,
}

impl Sought {
    fn new(planner: &Planner, configured: &[Numbered], badges: Option<Arc<Badges>>) -> Self {
        let by_place = configured.iter().map(|numbered @ (_, desired)| {
            ((desired.target.namespace.clone(), desired.target.name.clone()), numbered.clone())
        });
        Self { planner: planner.clone(), configured: by_place.collect(), badges }
    }

    fn look_at(&self, item: &PageItem, finds: &mut Finds) {
        let Some(brief) = item.brief() else {
            finds.has_nameless = true;
            return;
        };
        let is_marked = self.badges.as_ref().is_some_and(|badges| badges.are_on(&brief));
        let Some(numbered @ (position, desired)) =
            self.configured.get(&(brief.namespace().into(), brief.name().into()))
        else {
            // Its managers may be what shows who wrote it.
            finds.marked.extend(is_marked.then(|| metadata_of(item.whole().unwrap_or(brief))));
            return;
        };
        secret::remember(&brief);
        finds.positions.insert(*position);
        match self.planner.judge_brief(desired, &brief) {
            Some(change) => finds.progress.decide(*position, Ok(change)),
            None => {
                finds.progress.add(numbered, item.whole().map(|live| self.planner.start(desired, Some(live))))
            }
        }
        finds.marked.extend(is_marked.then(|| metadata_of(brief)));
    }

    /// What a whole collection lacks does not exist.
    fn conclude(&self, finds: Finds, is_whole: bool, resource: &Arc<Resource>, namespace: &str) -> Progress {
        let (mut progress, is_whole) = (finds.progress, is_whole && !finds.has_nameless);
        for numbered in self.configured.values().filter(|(position, _)| !finds.positions.contains(position)) {
            progress.add(numbered, is_whole.then(|| self.planner.start(&numbered.1, None)));
        }
        progress.listed = (is_whole && self.badges.is_some()).then(|| Listed {
            resource: resource.clone(),
            namespace: namespace.into(),
            marked: finds.marked,
        });
        progress
    }
}

impl Finds {
    fn add(&mut self, more: Self) {
        self.progress.planned.extend(more.progress.planned);
        self.progress.left.extend(more.progress.left);
        self.positions.extend(more.positions);
        self.marked.extend(more.marked);
        self.has_nameless |= more.has_nameless;
    }
}

/// Lists the collection of `group` for as long as its pages are largely ours.
pub async fn by_listing(observer: &Observer, group: &[Numbered], badges: Option<Arc<Badges>>) -> Progress {
    let (target, sought) = (&group[0].1.target, Sought::new(&observer.planner, group, badges));
    let limit = (group.len() + group.len() / 2 + 8).min(MAX_PAGE);
    let sizes = group.iter().map(|(_, desired)| json::weight(desired.object()));
    let max_bytes = census::most_bytes(sizes.sum::<usize>() / group.len(), limit);
    let listing = Listing { max_bytes, ..Listing::new(&target.resource, &target.namespace, limit) };
    let (mut pages, mut finds) = (observer.cluster.pages(listing), Finds::default());
    while let Ok(Some(page)) = pages.next().await {
        let before = finds.positions.len();
        for item in page.items(&target.resource) {
            sought.look_at(&item, &mut finds);
        }
        if finds.positions.len() == group.len() || (finds.positions.len() - before) * LEAST_SHARE < limit {
            break;
        }
    }
    sought.conclude(finds, pages.is_finished(), &target.resource, &target.namespace)
}

/// `configured` all belong in that list. `None` if it has failed.
pub async fn from_early_list(
    observer: &Observer,
    EarlyList { resource, namespace, pages, has_others }: EarlyList,
    configured: &[Numbered],
    badges: Option<Arc<Badges>>,
) -> Option<Progress> {
    let badges = badges.filter(|_| has_others);
    let (sought, mut finds) =
        (Arc::new(Sought::new(&observer.planner, configured, badges)), Finds::default());
    let pieces = Vec::from_iter(pages.await?.iter().flat_map(|page| page.pieces(PIECE)));
    let mut results = observer.each(pieces, |_, piece| {
        let (sought, resource, mut finds) = (sought.clone(), resource.clone(), Finds::default());
        async move {
            for item in piece.items(&resource) {
                sought.look_at(&item, &mut finds);
            }
            finds
        }
    });
    while let Some(more) = results.next().await {
        finds.add(more);
    }
    Some(sought.conclude(finds, true, &resource, &namespace))
}

fn metadata_of(mut live: Object) -> Object {
    if let Some(fields) = live.as_object_mut() {
        fields.retain(|name, _| ["apiVersion", "kind", "metadata"].contains(&name.as_str()));
    }
    live
}
