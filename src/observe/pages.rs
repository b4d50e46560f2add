//! Plans the configured objects that a LIST brings, and keeps what the search for garbage would find in it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;

use super::kind_counts::{self, MAX_LISTED_PER_CONFIGURED};
use super::read::{Numbered, Read, ReadResult};
use super::search::Listed;
use super::{Observer, PrefetchedList};
use crate::cluster::{ListParams, PageItem};
use crate::format::json;
use crate::object::{ApiResource, Object, secret};
use crate::plan::Change;
use crate::plan::gc::Selector;

const MAX_PAGE: usize = 250;
/// A prefetched page is compared in pieces of this many objects, so that all cores share it.
const PIECE: usize = 32;

/// Plans `objects`, which are of one kind and namespace, from a LIST. It reads on for as long as enough of each page
/// is configured objects.
pub async fn list(observer: &Observer, objects: &[Numbered], selector: Option<Arc<Selector>>) -> ReadResult {
    let object_ref = &objects[0].desired.object_ref;
    let wanted = Wanted::new(observer, objects, selector);
    let page_size = (objects.len() + objects.len() / 2 + 8).min(MAX_PAGE);
    let config_bytes: usize = objects.iter().map(|object| json::weight(object.desired.object())).sum();
    let mut params = ListParams::new(&object_ref.resource, &object_ref.namespace, page_size);
    params.max_bytes = kind_counts::max_page_bytes(config_bytes / objects.len(), page_size);

    let mut pages = observer.cluster.pages(params);
    let mut seen = Seen::default();
    while let Ok(Some(page)) = pages.next().await {
        let found_before = seen.positions.len();
        for item in page.items(&object_ref.resource) {
            wanted.look_at(&item, &mut seen);
        }
        let found_in_page = seen.positions.len() - found_before;
        if seen.positions.len() == objects.len() || found_in_page * MAX_LISTED_PER_CONFIGURED < page_size {
            break;
        }
    }
    wanted.conclude(seen, pages.is_finished(), &object_ref.resource, &object_ref.namespace)
}

/// Plans `objects`, which all belong in `list`. It gives `None` if that list has failed.
pub async fn read_prefetched(
    observer: &Observer,
    list: PrefetchedList,
    objects: &[Numbered],
    selector: Option<Arc<Selector>>,
) -> Option<ReadResult> {
    let selector = if list.is_whole { selector } else { None };
    let wanted = Arc::new(Wanted::new(observer, objects, selector));
    let pieces = Vec::from_iter(list.pages.await?.iter().flat_map(|page| page.pieces(PIECE)));
    let mut results = observer.each(pieces, |_, piece| {
        let wanted = wanted.clone();
        let resource = list.resource.clone();
        async move {
            let mut seen = Seen::default();
            for item in piece.items(&resource) {
                wanted.look_at(&item, &mut seen);
            }
            seen
        }
    });
    let mut seen = Seen::default();
    while let Some(more) = results.next().await {
        seen.add(more);
    }
    Some(wanted.conclude(seen, true, &list.resource, &list.namespace))
}

/// What is looked for in one list.
struct Wanted {
    observer: Observer,
    /// The configured objects, by namespace and name.
    configured: HashMap<(String, String), Numbered>,
    /// The tags and the label that garbage is collected by.
    selector: Option<Arc<Selector>>,
}

/// What the items of a list have shown so far.
#[derive(Default)]
struct Seen {
    result: ReadResult,
    /// The positions of the configured objects that were among the items.
    positions: HashSet<usize>,
    /// These two are as [`Listed`] has them.
    selected: Vec<Object>,
    configured_uids: Vec<String>,
    /// The namespace of the last configured object in `selected`.
    last_namespace: Option<String>,
    /// Whether an item could not be read, so that it may be any of the configured objects.
    has_unreadable: bool,
}

impl Wanted {
    fn new(observer: &Observer, objects: &[Numbered], selector: Option<Arc<Selector>>) -> Self {
        let mut configured = HashMap::with_capacity(objects.len());
        for object in objects {
            let object_ref = &object.desired.object_ref;
            configured.insert((object_ref.namespace.clone(), object_ref.name.clone()), object.clone());
        }
        Self { observer: observer.clone(), configured, selector }
    }

    /// Plans `item` if it is a configured object. Most are unchanged, which is told without parsing them in full.
    fn look_at(&self, item: &PageItem, seen: &mut Seen) {
        // Only the status of a StatefulSet shows that a pod of it is stuck.
        let stripped = item
            .stripped()
            .and_then(|live| if live.is("apps", "StatefulSet") { item.full() } else { Some(live) });
        let Some(stripped) = stripped else {
            seen.has_unreadable = true;
            return;
        };
        let is_selected = self.selector.as_ref().is_some_and(|selector| selector.matches(&stripped));
        let name = (stripped.namespace().into(), stripped.name().into());
        let Some(object @ Numbered { position, desired }) = self.configured.get(&name) else {
            if is_selected {
                // Only its field managers may show who wrote it.
                seen.selected.push(metadata_of(item.full().unwrap_or(stripped)));
            }
            return;
        };
        secret::remember(&stripped);
        seen.positions.insert(*position);
        if self.observer.planner.is_unchanged_by_quick_check(desired, &stripped) {
            seen.result.decide(*position, Ok(Change::Unchanged(None)));
        } else if let Some(live) = item.full() {
            seen.result.add(object, self.observer.start_object(desired, Some(live)));
        } else {
            seen.result.left.push(Read::Get(object.clone()));
        }
        if is_selected {
            seen.configured_uids.push(stripped.metadata("uid").into());
            if seen.last_namespace.as_ref() != Some(&name.0) {
                seen.last_namespace = Some(name.0);
                seen.selected.push(metadata_of(stripped));
            }
        }
    }

    /// Deals with the configured objects that were not seen. If the list has come to its end, they do not exist.
    fn conclude(
        &self,
        seen: Seen,
        is_finished: bool,
        resource: &Arc<ApiResource>,
        namespace: &str,
    ) -> ReadResult {
        let mut result = seen.result;
        let is_complete = is_finished && !seen.has_unreadable;
        for object @ Numbered { position, desired } in self.configured.values() {
            if seen.positions.contains(position) {
                continue;
            }
            if is_complete {
                result.add(object, self.observer.start_object(desired, None));
            } else {
                result.left.push(Read::Get(object.clone()));
            }
        }
        if is_complete && self.selector.is_some() {
            result.listed = Some(Listed {
                resource: resource.clone(),
                namespace: namespace.into(),
                selected: seen.selected,
                configured_uids: seen.configured_uids,
            });
        }
        result
    }
}

impl Seen {
    fn add(&mut self, more: Self) {
        self.result.planned.extend(more.result.planned);
        self.result.left.extend(more.result.left);
        self.positions.extend(more.positions);
        self.selected.extend(more.selected);
        self.configured_uids.extend(more.configured_uids);
        self.has_unreadable |= more.has_unreadable;
    }
}

/// Gives `live` with only its type and its metadata.
fn metadata_of(mut live: Object) -> Object {
    if let Some(fields) = live.as_object_mut() {
        fields.retain(|name, _| ["apiVersion", "kind", "metadata"].contains(&name.as_str()));
    }
    live
}
