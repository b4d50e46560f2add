//! Merges keyed lists and sets entry by entry, and replaces other lists.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::compare::{covers, has_shrunk, without_nulls_in_list};
use super::maps::or_null;
use super::ownership::{Owner, WalkPath};
use super::{Decision, Merger, Sides, special};
use crate::format::json::entries;
use crate::schema::{ListType, Shape};

/// What identifies a list entry: its key fields with their defaults, or in a set the entry itself.
type Key<'a> = Vec<&'a Value>;

pub(super) fn key<'a>(shape: Shape<'a>, entry: &'a Value) -> Key<'a> {
    let ListType::Keyed(names) = shape.list_type() else {
        return vec![entry];
    };
    let field = |name: &String| match &entry[name] {
        value if shape.item().drops(name, value) => {
            or_null(shape.item().field(name).and_then(|field| field.default.as_ref()))
        }
        value => value,
    };
    names.iter().map(field).collect()
}

/// Maps each key in a list to the positions of the entries that have it.
fn index<'a>(shape: Shape<'a>, list: &'a [Value]) -> HashMap<Key<'a>, Vec<usize>> {
    let mut positions = HashMap::<_, Vec<_>>::with_capacity(list.len());
    for (position, entry) in list.iter().enumerate() {
        positions.entry(key(shape, entry)).or_default().push(position);
    }
    positions
}

/// A keyed list or set whose keys are all different. Null counts as an empty one.
#[derive(Default)]
pub(super) struct Entries<'a> {
    keys: Vec<Key<'a>>,
    by_key: HashMap<Key<'a>, &'a Value>,
}

impl<'a> Entries<'a> {
    /// Indexes `list` by key. Gives `None` if it is no keyed list or set, or if a key repeats.
    pub fn of(shape: Shape<'a>, list: &'a Value) -> Option<Self> {
        let is_list = *shape.list_type() != ListType::Atomic && (list.is_array() || list.is_null());
        if !is_list {
            return None;
        }
        let keys: Vec<_> = entries(list).iter().map(|entry| key(shape, entry)).collect();
        let by_key: HashMap<_, _> = keys.iter().cloned().zip(entries(list)).collect();
        (by_key.len() == keys.len()).then_some(Self { keys, by_key })
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Key<'a>)> {
        self.keys.iter().enumerate()
    }

    pub fn has(&self, key: &Key<'a>) -> bool {
        self.by_key.contains_key(key)
    }

    /// Gives the entry with this key, or null.
    pub fn get(&self, key: &Key<'a>) -> &'a Value {
        or_null(self.by_key.get(key).copied())
    }
}

/// One entry of a merged list.
struct MergedEntry {
    /// The position of the matching entry in the live list, if there is one.
    live_position: Option<usize>,
    /// The entry's new value, or `None` if the live entry needs no edit.
    edited: Option<Value>,
}

impl Merger<'_> {
    /// Merges a keyed list or a set entry by entry, and keeps the entries that other writers have added.
    pub(super) fn merged_list(
        &mut self,
        shape: Shape,
        walk_path: &WalkPath,
        sides: Sides,
        retain_keys: bool,
    ) -> Decision {
        let last_applied = entries(sides.last_applied);
        let config = entries(sides.config);
        let live = entries(sides.live);
        let in_last_applied = index(shape, last_applied);
        let in_config = index(shape, config);
        let in_live = index(shape, live);
        let is_set = *shape.list_type() == ListType::Set;
        let mut ours = Vec::with_capacity(config.len());
        for (position, entry) in config.iter().enumerate() {
            let key = key(shape, entry);
            let same_key = &in_config[&key];
            let occurrence = same_key.partition_point(|twin| *twin < position);
            // Where a key repeats, entries pair up in order, but only if both sides have as many.
            let partner = |side: &HashMap<Key, Vec<usize>>| {
                side.get(&key)
                    .filter(|found| is_set || found.len() == same_key.len())
                    .and_then(|found| found.get(occurrence).copied())
            };
            let live_position = partner(&in_live);
            let sides = Sides {
                last_applied: or_null(partner(&in_last_applied).map(|at| &last_applied[at])),
                config: entry,
                live: or_null(live_position.map(|at| &live[at])),
            };
            let edit = match shape.list_type() {
                ListType::Keyed(names) => {
                    self.value(shape.item(), &WalkPath::Entry(walk_path, names, &key), sides, retain_keys)
                }
                _ if live_position.is_some() => Decision::Keep,
                _ => Decision::Set(entry.clone()),
            };
            ours.push(MergedEntry {
                live_position,
                edited: if let Decision::Set(value) = edit { Some(value) } else { None },
            });
        }
        let missing = config
            .iter()
            .zip(&ours)
            .filter(|(_, ours)| ours.live_position.is_none() && ours.edited.is_some());
        let taken: HashSet<_> =
            missing.filter_map(|(entry, _)| special::unique_name(shape.item(), entry)).collect();
        let is_foreign = |position: usize| {
            let key = key(shape, &live[position]);
            let is_renumbered =
                special::unique_name(shape.item(), &live[position]).is_some_and(|name| taken.contains(name));
            !in_config.contains_key(&key) && !in_last_applied.contains_key(&key) && !is_renumbered
        };
        if is_set {
            ours.sort_by_key(|entry| entry.live_position.unwrap_or(usize::MAX));
        }
        let merged = interleave(ours, live.len(), is_foreign);
        let in_place = merged.iter().map(|entry| entry.live_position).eq((0..live.len()).map(Some));
        if in_place && merged.iter().all(|entry| entry.edited.is_none()) {
            return Decision::Keep;
        }
        let kept = |entry: MergedEntry| entry.edited.or_else(|| Some(live[entry.live_position?].clone()));
        Decision::Set(merged.into_iter().filter_map(kept).collect())
    }

    /// Replaces a list without keys whole, unless it differs from the config only by what the server filled
    /// in.
    pub(super) fn atomic_list(&mut self, shape: Shape, walk_path: &WalkPath, sides: Sides) -> Decision {
        let last_applied = entries(sides.last_applied);
        let config = entries(sides.config);
        let live = entries(sides.live);
        if covers(shape, sides.live, sides.config) {
            let as_last_applied = !self.has_last_applied
                || last_applied.len() == config.len() && !has_shrunk(shape, sides.last_applied, sides.config);
            if covers(shape, sides.config, sides.live) || as_last_applied && self.is_server_default(walk_path)
            {
                return Decision::Keep;
            }
        } else if self.is_rewritten(walk_path, sides) {
            return Decision::Keep;
        } else {
            self.note_possible_noop(walk_path, sides);
        }
        // Entries that we wrote and have not changed keep the server's defaults, so no diff shows them.
        let mut stored = HashMap::new();
        if sides.last_applied != sides.config
            && last_applied.len() == live.len()
            && walk_path.owner(self.managed_fields) == Owner::Us
        {
            stored.extend(last_applied.iter().zip(live));
        }
        let replacement = config.iter().map(|entry| match stored.get(entry) {
            Some(live) if covers(shape.item(), live, entry) => (*live).clone(),
            _ => without_nulls_in_list(shape, entry),
        });
        Decision::Set(replacement.collect())
    }
}

/// Gives the config's entries in their order, with other writers' entries where they were: at the front,
/// before the configured entry that followed them, or at the end.
fn interleave(
    ours: Vec<MergedEntry>,
    live_length: usize,
    is_foreign: impl Fn(usize) -> bool,
) -> Vec<MergedEntry> {
    let mut survives = vec![false; live_length];
    ours.iter().filter_map(|entry| entry.live_position).for_each(|position| survives[position] = true);
    let foreign = |position| MergedEntry { live_position: Some(position), edited: None };
    let leading =
        (0..live_length).take_while(|position| !survives[*position] && is_foreign(*position)).count();
    let mut merged: Vec<_> = (0..leading).map(foreign).collect();
    let mut before = HashMap::new();
    let mut pending = Vec::new();
    for (position, survives) in survives.into_iter().enumerate().skip(leading) {
        if survives {
            before.insert(position, std::mem::take(&mut pending));
        } else if is_foreign(position) {
            pending.push(foreign(position));
        }
    }
    for entry in ours {
        merged.extend(entry.live_position.and_then(|position| before.remove(&position)).unwrap_or_default());
        merged.push(entry);
    }
    merged.extend(pending);
    merged
}
