//! A path that finds the same field in any version of an object, since it names list entries by their keys.

use std::fmt;

use serde_json::Value;

use super::covers;
use super::lists::key;
use super::ownership::{Owner, WalkPath};
use crate::format::field_path::Segment;
use crate::format::json::entries;
use crate::schema::{Form, ListType, Shape};

/// One step of a [`KeyedPath`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
enum KeyedSegment {
    /// A field of a map or struct.
    Key(String),
    /// An entry of a keyed list or a set, by its key.
    Entry(Vec<Value>),
    /// An entry of a list without keys, by a `name` that no other entry has.
    Named(String),
    /// An entry that has neither a key nor a name of its own, by its position.
    Index(usize),
}

/// A path from an object's root, in which list entries are named by their keys where they have any.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct KeyedPath(Vec<KeyedSegment>);

impl KeyedSegment {
    /// Gives the segment that names the entry at `position` of `list`.
    fn to_entry(shape: Shape, list: &[Value], position: usize) -> Self {
        let entry = &list[position];
        let is_unique = |name: &&str| list.iter().filter(|other| other["name"] == *name).count() == 1;
        match shape.list_type() {
            ListType::Atomic => entry["name"]
                .as_str()
                .filter(is_unique)
                .map_or(Self::Index(position), |name| Self::Named(name.into())),
            _ => Self::Entry(key(shape, entry).into_iter().cloned().collect()),
        }
    }

    /// Finds the entry of `list` that this segment names.
    fn position(&self, shape: Shape, list: &Value) -> Option<usize> {
        match self {
            Self::Key(_) => None,
            Self::Entry(wanted) => {
                entries(list).iter().position(|entry| key(shape, entry).into_iter().eq(wanted))
            }
            Self::Named(name) => entries(list).iter().position(|entry| entry["name"] == **name),
            Self::Index(position) => Some(*position).filter(|position| *position < entries(list).len()),
        }
    }

    fn shape<'a>(&self, parent: Shape<'a>) -> Shape<'a> {
        if let Self::Key(name) = self { parent.child(name) } else { parent.item() }
    }

    fn get<'a>(&self, shape: Shape, value: &'a Value) -> Option<&'a Value> {
        if let Self::Key(name) = self { value.get(name) } else { value.get(self.position(shape, value)?) }
    }
}

impl fmt::Display for KeyedPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |key: &Value| key.as_str().map_or_else(|| key.to_string(), String::from);
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                KeyedSegment::Key(name) if position == 0 => f.write_str(name)?,
                KeyedSegment::Key(name) => write!(f, ".{name}")?,
                KeyedSegment::Entry(keys) => {
                    write!(f, "[{}]", Vec::from_iter(keys.iter().map(word)).join("/"))?
                }
                KeyedSegment::Named(name) => write!(f, "[{name}]")?,
                KeyedSegment::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

/// Finds who owns the field that `segments` lead to from `walk_path`. An entry of a list without keys is
/// owned with its list.
fn owner(segments: &[KeyedSegment], shape: Shape, walk_path: &WalkPath, managed_fields: &Value) -> Owner {
    match (segments.split_first(), shape.list_type()) {
        (Some((KeyedSegment::Key(name), rest)), _) => {
            owner(rest, shape.child(name), &WalkPath::Field(walk_path, name), managed_fields)
        }
        (Some((KeyedSegment::Entry(keys), rest)), ListType::Keyed(names)) => {
            let keys = Vec::from_iter(keys);
            owner(rest, shape.item(), &WalkPath::Entry(walk_path, names, &keys), managed_fields)
        }
        _ => walk_path.owner(managed_fields),
    }
}

impl KeyedPath {
    pub fn shape<'a>(&self, root: Shape<'a>) -> Shape<'a> {
        self.0.iter().fold(root, |shape, segment| segment.shape(shape))
    }

    /// Whether kubemeld or kubecfg was the last to write the live value here.
    pub fn is_owned_by_us(&self, root: Shape, live: &Value) -> bool {
        owner(&self.0, root, &WalkPath::Root, &live["metadata"]["managedFields"]) == Owner::Us
    }

    pub fn field(&self, name: &str) -> Self {
        self.then(KeyedSegment::Key(name.into()))
    }

    fn then(&self, segment: KeyedSegment) -> Self {
        Self([&self.0[..], &[segment]].concat())
    }

    /// Gives the value at this path, unless it is absent or null.
    pub fn get<'a>(&self, root: Shape, value: &'a Value) -> Option<&'a Value> {
        let found = self.0.iter().try_fold((root, value), |(shape, value), segment| {
            Some((segment.shape(shape), segment.get(shape, value)?))
        });
        found.map(|(_, value)| value).filter(|value| !value.is_null())
    }

    /// Whether `value` has the list entry that this path passes through, if it passes through one.
    pub fn has_list_entry_in(&self, root: Shape, value: &Value) -> bool {
        let above = &self.0[..self.0.len().saturating_sub(1)];
        let length =
            above.iter().rposition(|segment| !matches!(segment, KeyedSegment::Key(_))).map_or(0, |at| at + 1);
        Self(above[..length].to_vec()).get(root, value).is_some()
    }

    /// Whether each list index in this path names the same entry in `live` as in `config`. `config` must lack
    /// its ignored fields.
    pub fn is_aligned(&self, root: Shape, config: &Value, live: &Value) -> bool {
        let mut shape = root;
        let mut sides = [config, live];
        for (depth, segment) in self.0.iter().enumerate() {
            let [Some(ours), Some(theirs)] = sides.map(|side| segment.get(shape, side)) else { return true };
            let is_same = match segment {
                KeyedSegment::Index(_) if depth + 1 == self.0.len() => {
                    entries(sides[0]).len() == entries(sides[1]).len()
                }
                KeyedSegment::Index(_) => covers(shape.item(), theirs, ours),
                _ => true,
            };
            if !is_same {
                return false;
            }
            shape = segment.shape(shape);
            sides = [ours, theirs];
        }
        true
    }

    /// Sets the value at this path, or removes it if `new` is `None`. Any missing map on the way is created,
    /// but no list entry other than the last.
    pub fn put(&self, root: Shape, object: &mut Value, new: Option<&Value>) {
        let Some((last, parents)) = self.0.split_last() else { return };
        if self.get(root, object) == new || !self.has_list_entry_in(root, object) && !object.is_null() {
            return;
        }
        let mut shape = root;
        let mut parent = object;
        for segment in parents {
            parent = match (segment, segment.position(shape, parent)) {
                (KeyedSegment::Key(name), _) if parent.is_object() || parent.is_null() => &mut parent[name],
                (_, Some(position)) => &mut parent[position],
                _ => return,
            };
            shape = segment.shape(shape);
        }
        match (last, last.position(shape, parent), parent, new) {
            (KeyedSegment::Key(name), _, parent @ (Value::Object(_) | Value::Null), Some(new)) => {
                parent[name] = new.clone()
            }
            (KeyedSegment::Key(name), _, Value::Object(fields), None) => _ = fields.remove(name),
            (_, Some(position), parent, Some(new)) => parent[position] = new.clone(),
            (KeyedSegment::Entry(_), Some(position), Value::Array(items), None) => _ = items.remove(position),
            (KeyedSegment::Entry(_), None, Value::Array(items), Some(new)) => items.push(new.clone()),
            _ => {}
        }
    }

    /// Lists the paths of the fields, or the keyed entries, that the value at this path has in any of
    /// `sides`.
    pub fn children(&self, root: Shape, sides: &[&Value]) -> Vec<Self> {
        let shape = self.shape(root);
        let mut segments = Vec::new();
        for value in sides.iter().filter_map(|side| self.get(root, side)) {
            for (name, _) in value.as_object().into_iter().flatten() {
                segments.push(KeyedSegment::Key(name.clone()));
            }
            if *shape.list_type() != ListType::Atomic {
                let list = entries(value);
                for position in 0..list.len() {
                    segments.push(KeyedSegment::to_entry(shape, list, position));
                }
            }
        }
        let mut seen = std::collections::HashSet::new();
        segments.retain(|segment| seen.insert(segment.clone()));
        segments.into_iter().map(|segment| self.then(segment)).collect()
    }

    /// Adds to `found` the paths that `pattern` matches below this one. List entries are the config's, and a
    /// field is one that the config, the live object or the schema has.
    pub fn find(self, shape: Shape, pattern: &[Segment], [config, live]: [&Value; 2], found: &mut Vec<Self>) {
        let Some((step, rest)) = pattern.split_first() else { return found.push(self) };
        let mut follow = |segment: KeyedSegment, rest| {
            let sides = [config, live].map(|side| segment.get(shape, side).unwrap_or(&Value::Null));
            self.then(segment.clone()).find(segment.shape(shape), rest, sides, found);
        };
        match (step, config) {
            (_, Value::Array(items)) => {
                for position in (0..items.len()).filter(|position| step.picks(*position, &items[*position])) {
                    follow(KeyedSegment::to_entry(shape, items, position), rest);
                }
            }
            (Segment::Key(all), Value::Object(fields)) if all == "*" => {
                for name in fields.keys() {
                    follow(KeyedSegment::Key(name.clone()), rest);
                }
            }
            _ if matches!(shape.form(), Form::List(..)) => {}
            _ => {
                // A key may hold dots, as `tls.key` does.
                let mut name = String::new();
                for (count, step) in pattern.iter().enumerate() {
                    let Segment::Key(key) = step else { return };
                    name += key;
                    if config.get(&name).is_some()
                        || live.get(&name).is_some()
                        || shape.field(&name).is_some()
                    {
                        return follow(KeyedSegment::Key(name), &pattern[count + 1..]);
                    }
                    name += ".";
                }
            }
        }
    }
}
