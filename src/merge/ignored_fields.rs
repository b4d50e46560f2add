//! The fields that a config leaves to others, by `kubemeld/ignore-drift` and `kubemeld/create-only`.
//!
//! Before the merge, the record and the config are given the live values there. So it finds nothing to do.

use serde_json::{Map, Value, json};

use super::keyed_path::KeyedPath;
use super::{Sides, covers};
use crate::base::diagnostic::Diagnostic;
use crate::base::digest::sha256;
use crate::format::field_path::{FieldPath, Segment};
use crate::format::json;
use crate::object::{Object, ObjectKey, Rendered};
use crate::schema::{Schema, Shape};

pub const IGNORE_DRIFT: &str = "kubemeld/ignore-drift";
pub const CREATE_ONLY: &str = "kubemeld/create-only";
/// The field of a record whose keys tell if an ignored value has changed in the config, though the record is blank.
pub const DIGESTS: &str = "kubemeld";
/// No smaller config gets a blank record, unless it is a Secret.
const LARGE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct IgnoredFields {
    ignore_drift: Vec<FieldPath>,
    create_only: Vec<FieldPath>,
}

pub struct AdjustedSides {
    /// These two are for the merge.
    pub last_applied: Value,
    pub config: Object,
    /// What the next record is to hold.
    pub applied: Object,
    /// What a replacement is made from.
    pub fresh: Object,
    /// The `create-only` fields whose config has changed, and that keep their live values all the same.
    pub unapplied: Vec<String>,
}

impl AdjustedSides {
    /// With no field left to others.
    pub fn nothing(last_applied: &Value, config: &Object) -> Self {
        Self {
            last_applied: last_applied.clone(),
            config: config.clone(),
            applied: config.clone(),
            fresh: config.clone(),
            unapplied: Vec::new(),
        }
    }

    /// Has the merge, and any replacement, keep the live value of a field that the config has. The record gets the config's.
    pub fn keep_live(&mut self, field: &FieldPath, live: &Value) {
        let Some(value) = field.lookup(live) else { return };
        for version in [&mut self.last_applied, &mut self.config.0, &mut self.fresh.0] {
            if let Some(slot) = field.lookup_mut(version) {
                slot.clone_from(value);
            }
        }
    }
}

impl IgnoredFields {
    pub fn of(config: &Rendered) -> Result<Self, Diagnostic> {
        let paths = |annotation| {
            let parsed =
                split(config.object.annotation(annotation).unwrap_or_default()).map(str::parse::<FieldPath>);
            let mut paths = parsed.collect::<Result<Vec<_>, _>>().map_err(|cause| {
                config.error(FieldPath::keys(&["metadata", "annotations", annotation]), &cause)
            })?;
            for first in paths.iter_mut().filter_map(|path| path.0.first_mut()) {
                if config.object.is_secret() && *first == "stringData".into() {
                    *first = "data".into();
                }
            }
            Ok(paths)
        };
        Ok(Self { ignore_drift: paths(IGNORE_DRIFT)?, create_only: paths(CREATE_ONLY)? })
    }

    pub fn is_empty(&self) -> bool {
        self.ignore_drift.is_empty() && self.create_only.is_empty()
    }

    /// Whether `config` no longer reserves all that `record` did. We may then have sent values that neither has.
    pub fn are_lifted(last_applied: &Object, config: &Object) -> bool {
        [IGNORE_DRIFT, CREATE_ONLY]
            .iter()
            .any(|name| last_applied.annotation(name).is_some_and(|old| config.annotation(name) != Some(old)))
    }

    /// Each annotation with a path of it that names nothing in the config, the live object or the schema.
    pub fn unknown_paths(
        &self,
        schema: &Schema,
        config: &Value,
        live: &Value,
    ) -> Vec<(&'static str, &FieldPath)> {
        let ignored = self.ignore_drift.iter().map(|path| (IGNORE_DRIFT, path));
        let set_once = self.create_only.iter().map(|path| (CREATE_ONLY, path));
        ignored
            .chain(set_once)
            .filter(|(_, path)| !names_something(schema.root(), &path.0, config, live))
            .collect()
    }

    /// The live side is null for an object that does not exist.
    pub fn apply(&self, schema: &Schema, sides: Sides) -> AdjustedSides {
        let root = schema.root();
        let adjusted = AdjustedSides::nothing(sides.last_applied, &Object(sides.config.clone()));
        let mut walk =
            IgnoredFieldsWalk { root, sides, salt: ObjectKey::of(&adjusted.config).to_string(), adjusted };
        let mut digests = Map::new();
        let needs_digests = !self.ignore_drift.is_empty()
            && (walk.adjusted.config.is_secret() || json::weight(sides.config) > LARGE_BYTES);
        let ignored = walk.keyed_paths(&self.ignore_drift);
        let mut set_once = walk.keyed_paths(&self.create_only);
        let mut unreserved = sides.config.clone();
        for (keyed_path, _) in ignored.iter().chain(&set_once) {
            keyed_path.put(root, &mut unreserved, None);
        }
        // Otherwise one entry's live value would be written into another.
        let is_aligned = |keyed_path: &KeyedPath| keyed_path.is_aligned(root, &unreserved, sides.live);
        set_once.retain(|(keyed_path, _)| is_aligned(keyed_path));
        for (keyed_path, _) in ignored {
            if needs_digests {
                walk.add_digests(&keyed_path, &mut digests);
            }
            if keyed_path.has_list_entry_in(root, sides.live) && is_aligned(&keyed_path) {
                walk.ignore_drift(&keyed_path);
            }
        }
        for (keyed_path, is_whole_object) in set_once {
            if keyed_path.get(root, sides.live).is_some() || is_whole_object && !sides.live.is_null() {
                walk.note_unapplied(&keyed_path);
                walk.leave(&keyed_path);
                keyed_path.put(root, &mut walk.adjusted.applied, keyed_path.get(root, sides.last_applied));
                keyed_path.put(root, &mut walk.adjusted.fresh, keyed_path.get(root, sides.live));
            }
        }
        if !digests.is_empty() {
            walk.adjusted.applied[DIGESTS] = digests.into();
        }
        walk.adjusted
    }
}

/// A `*` over a map or list that the config leaves empty is no mistake.
fn names_something(root: Shape, path: &[Segment], config: &Value, live: &Value) -> bool {
    let find = |path| {
        let mut found = Vec::new();
        KeyedPath::default().find(root, path, [config, live], &mut found);
        found
    };
    let is_empty = |keyed_path: &KeyedPath| {
        keyed_path.get(root, config).is_none_or(|value| *value == json!([]) || *value == json!({}))
    };
    let mut wildcards = (0..path.len()).filter(|at| path[*at] == Segment::from("*"));
    path == [Segment::from("*")]
        || !find(path).is_empty()
        || wildcards.any(|at| find(&path[..at]).iter().any(is_empty))
}

/// At commas and line ends that are outside brackets.
fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    let parts = list.split(move |character| {
        is_inside = (is_inside || character == '[') && character != ']';
        !is_inside && [',', '\n'].contains(&character)
    });
    parts.map(str::trim).filter(|part| !part.is_empty())
}

struct IgnoredFieldsWalk<'a> {
    root: Shape<'a>,
    sides: Sides<'a>,
    salt: String,
    adjusted: AdjustedSides,
}

impl IgnoredFieldsWalk<'_> {
    /// Each with whether it stands for the whole object.
    fn keyed_paths(&self, paths: &[FieldPath]) -> Vec<(KeyedPath, bool)> {
        let mut all = Vec::new();
        for path in paths {
            let is_whole = path.0 == [Segment::from("*")];
            let mut found = Vec::new();
            if is_whole {
                found = self.whole_object();
            } else {
                KeyedPath::default().find(
                    self.root,
                    &path.0,
                    [self.sides.config, self.sides.live],
                    &mut found,
                );
            }

            all.extend(found.into_iter().map(|keyed_path| (keyed_path, is_whole)));
        }
        all
    }

    /// All but its identity, and the marks by which we manage it.
    fn whole_object(&self) -> Vec<KeyedPath> {
        let top = KeyedPath::default();
        let sides = [self.sides.config, self.sides.last_applied];
        let metadata = top.field("metadata");
        let mut keyed_paths = top.children(self.root, &sides);
        keyed_paths.retain(|keyed_path| {
            !["apiVersion", "kind", "metadata", DIGESTS].iter().any(|name| *keyed_path == top.field(name))
        });
        for map in ["labels", "annotations"] {
            let names = sides.iter().filter_map(|side| side["metadata"][map].as_object()).flat_map(Map::keys);
            let names = names
                .filter(|name| !name.starts_with("kubemeld/") && !name.starts_with("kubecfg.ksonnet.io/"));
            keyed_paths.extend(names.map(|name| metadata.field(map).field(name)));
        }
        keyed_paths
    }

    /// Notes each value at or below `spot` that differs from the live one because the config has changed.
    fn note_unapplied(&mut self, keyed_path: &KeyedPath) {
        let Sides { last_applied, config, live } = self.sides;
        let children = keyed_path.children(self.root, &[config]);
        for child in &children {
            self.note_unapplied(child);
        }
        let Some(configured) = keyed_path.get(self.root, config) else { return };
        let Some(current) = keyed_path.get(self.root, live) else { return };
        if !children.is_empty() || covers(keyed_path.shape(self.root), current, configured) {
            return;
        }
        let is_blank = |value: &&Value| value.as_str().is_some_and(|text| text.trim().is_empty());
        let has_changed = match keyed_path.get(self.root, last_applied).filter(|value| !is_blank(value)) {
            Some(last_config) => last_config != configured,
            // With no value recorded, the live one is what we wrote unless another writer holds it.
            None => keyed_path.is_held_by_us(self.root, live),
        };
        if has_changed {
            self.adjusted.unapplied.push(keyed_path.to_string());
        }
    }

    fn leave(&mut self, keyed_path: &KeyedPath) {
        let live = keyed_path.get(self.root, self.sides.live);
        keyed_path.put(self.root, &mut self.adjusted.last_applied, live);
        keyed_path.put(self.root, &mut self.adjusted.config, live);
    }

    /// Leaves each part whose config is as it was. With no record, no change is known.
    fn ignore_drift(&mut self, keyed_path: &KeyedPath) {
        let Sides { last_applied, config, live } = self.sides;
        let children = keyed_path.children(self.root, &[config, last_applied]);
        let exists = keyed_path.get(self.root, live).is_some();
        let is_unchanged = if last_applied.is_null() {
            exists && children.is_empty()
        } else {
            self.is_as_last_applied(keyed_path)
        };
        if is_unchanged {
            self.leave(keyed_path);
        } else if exists && keyed_path.get(self.root, config).is_some() {
            for child in &children {
                self.ignore_drift(child);
            }
        }
    }

    fn is_as_last_applied(&self, keyed_path: &KeyedPath) -> bool {
        let Sides { last_applied, config, .. } = self.sides;
        let [old, new] = [last_applied, config].map(|side| keyed_path.get(self.root, side));
        if let Some(digests) = last_applied[DIGESTS].as_object()
            && old.is_some()
            && let Some(new) = new
        {
            return match &keyed_path.children(self.root, &[config, last_applied])[..] {
                [] => digests.contains_key(&self.digest(keyed_path, new)),
                children => children.iter().all(|child| self.is_as_last_applied(child)),
            };
        }
        // Two blanks that are equal say nothing.
        old == new && (new.is_none() || !self.adjusted.config.is_secret())
    }

    fn add_digests(&self, keyed_path: &KeyedPath, digests: &mut Map<String, Value>) {
        let children = keyed_path.children(self.root, &[self.sides.config]);
        if children.is_empty()
            && let Some(value) = keyed_path.get(self.root, self.sides.config)
        {
            digests.insert(self.digest(keyed_path, value), "".into());
        }
        for child in &children {
            self.add_digests(child, digests);
        }
    }

    /// Short enough that very many values share it, and long enough that a change will not.
    fn digest(&self, keyed_path: &KeyedPath, value: &Value) -> String {
        let input = json!([self.salt, keyed_path, value]).to_string();
        sha256(input)[..8].into()
    }
}
