//! The fields that a config leaves to others, by `kubemeld/ignore-drift` and `kubemeld/create-only`.
//!
//! Before the merge, the last-applied config and the config are given the live values of those fields, so the
//! merge finds nothing to do there.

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
/// The field of a last-applied config whose keys are digests of the ignored values. They show whether such a
/// value has changed in the config, even if the last-applied values are blank.
pub const DIGESTS: &str = "kubemeld";
/// Up to this size, only a Secret has its last-applied values blanked.
const LARGE_BYTES: usize = 64 << 10;

/// The paths that one object's `kubemeld/ignore-drift` and `kubemeld/create-only` annotations list.
#[derive(Default)]
pub struct IgnoredFields {
    ignore_drift: Vec<FieldPath>,
    create_only: Vec<FieldPath>,
}

/// The versions of a config that a write needs, once ignored fields have been allowed for.
pub struct AdjustedSides {
    /// The last-applied side of the merge.
    pub last_applied: Value,
    /// The config side of the merge.
    pub config: Object,
    /// The config that the next last-applied annotation is to hold.
    pub applied: Object,
    /// The config from which the object is recreated, if it has to be.
    pub fresh: Object,
    /// The `create-only` fields whose config has changed, and that keep their live values all the same.
    pub unapplied: Vec<String>,
}

impl AdjustedSides {
    /// Gives the sides unadjusted, for a config with no ignored field.
    pub fn unadjusted(last_applied: &Value, config: &Object) -> Self {
        Self {
            last_applied: last_applied.clone(),
            config: config.clone(),
            applied: config.clone(),
            fresh: config.clone(),
            unapplied: Vec::new(),
        }
    }

    /// Makes the merge, and any recreation, keep the live value of a field that the config has. The
    /// last-applied annotation still gets the config's value.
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
    /// Reads the two annotations of a config. A path into a Secret's `stringData` becomes one into `data`.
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

    /// Whether `config` may have stopped ignoring a field that `last_applied` ignored. kubemeld may then have
    /// sent values that neither of them has.
    pub fn are_lifted(last_applied: &Object, config: &Object) -> bool {
        [IGNORE_DRIFT, CREATE_ONLY]
            .iter()
            .any(|name| last_applied.annotation(name).is_some_and(|old| config.annotation(name) != Some(old)))
    }

    /// Lists each path that names nothing in the config, the live object or the schema, with its annotation.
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

    /// Gives the ignored fields their live values. `sides.live` is null for an object that does not exist.
    pub fn apply(&self, schema: &Schema, sides: Sides) -> AdjustedSides {
        let root = schema.root();
        let adjusted = AdjustedSides::unadjusted(sides.last_applied, &Object(sides.config.clone()));
        let mut walk =
            IgnoredFieldsWalk { root, sides, salt: ObjectKey::of(&adjusted.config).to_string(), adjusted };
        let mut digests = Map::new();
        let needs_digests = !self.ignore_drift.is_empty()
            && (walk.adjusted.config.is_secret() || json::weight(sides.config) > LARGE_BYTES);
        let ignored = walk.keyed_paths(&self.ignore_drift);
        let mut set_once = walk.keyed_paths(&self.create_only);
        let mut without_ignored = sides.config.clone();
        for (keyed_path, _) in ignored.iter().chain(&set_once) {
            keyed_path.put(root, &mut without_ignored, None);
        }
        // Otherwise one entry's live value would be written into another.
        let is_aligned = |keyed_path: &KeyedPath| keyed_path.is_aligned(root, &without_ignored, sides.live);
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
                walk.keep_live_value(&keyed_path);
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

/// Whether `path` matches a field. A `*` over a map or list that the config leaves empty counts as a match.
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

/// Splits an annotation's list of paths at the commas and line ends that are outside brackets.
fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    let parts = list.split(move |character| {
        is_inside = (is_inside || character == '[') && character != ']';
        !is_inside && [',', '\n'].contains(&character)
    });
    parts.map(str::trim).filter(|part| !part.is_empty())
}

/// The state of [`IgnoredFields::apply`] while it adjusts one object.
struct IgnoredFieldsWalk<'a> {
    root: Shape<'a>,
    sides: Sides<'a>,
    /// The object's key, which goes into each digest.
    salt: String,
    adjusted: AdjustedSides,
}

impl IgnoredFieldsWalk<'_> {
    /// Expands `paths` to the fields that they match, each with whether it comes from a lone `*`, which
    /// stands for the whole object.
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

    /// Lists the fields that a lone `*` stands for: all but the object's identity, and the labels and
    /// annotations by which kubemeld manages it.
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

    /// Notes each value at or below `keyed_path` that differs from the live one because the config has
    /// changed.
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
            Some(applied) => applied != configured,
            // With no last-applied value, the live one is what we wrote unless another writer owns it.
            None => keyed_path.is_owned_by_us(self.root, live),
        };
        if has_changed {
            self.adjusted.unapplied.push(keyed_path.to_string());
        }
    }

    /// Gives both sides of the merge the live value at `keyed_path`, so that the merge leaves it alone.
    fn keep_live_value(&mut self, keyed_path: &KeyedPath) {
        let live = keyed_path.get(self.root, self.sides.live);
        keyed_path.put(self.root, &mut self.adjusted.last_applied, live);
        keyed_path.put(self.root, &mut self.adjusted.config, live);
    }

    /// Keeps the live value of each part of a field whose config has not changed. With no last-applied
    /// annotation, no change is known.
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
            self.keep_live_value(keyed_path);
        } else if exists && keyed_path.get(self.root, config).is_some() {
            for child in &children {
                self.ignore_drift(child);
            }
        }
    }

    /// Whether the config at `keyed_path` is what was last applied, going by digests where there are any.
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

    /// Adds the digest of each configured value at or below `keyed_path`.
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

    /// Gives a digest of one value. It is short enough that very many values share it, and long enough that a
    /// changed value will not.
    fn digest(&self, keyed_path: &KeyedPath, value: &Value) -> String {
        let input = json!([self.salt, keyed_path, value]).to_string();
        sha256(input)[..8].into()
    }
}
