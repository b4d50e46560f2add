//! The fields that a config leaves to others, by `kubemeld/ignore-drift` and `kubemeld/create-only`.
//!
//! Before the merge, the record and the config are given the live values there. So it finds nothing to do.

use serde_json::{Map, Value, json};

use super::spot::Route;
use super::{Sides, covers};
use crate::base::diagnostic::Diagnostic;
use crate::base::digest::sha256;
use crate::format::field_path::{FieldPath, Segment};
use crate::format::json;
use crate::object::{Identity, Object, Rendered};
use crate::schema::{Schema, Shape};

pub const IGNORE_DRIFT: &str = "kubemeld/ignore-drift";
pub const CREATE_ONLY: &str = "kubemeld/create-only";
/// The field of a record whose keys tell if an ignored value has changed in the config, though the record is blank.
pub const DIGESTS: &str = "kubemeld";
/// No smaller config gets a blank record, unless it is a Secret.
const LARGE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Reservations {
    ignore_drift: Vec<FieldPath>,
    create_only: Vec<FieldPath>,
}

pub struct Reserved {
    /// These two are for the merge.
    pub record: Value,
    pub config: Object,
    /// What the next record is to hold.
    pub applied: Object,
    /// What a replacement is made from.
    pub fresh: Object,
    /// The `create-only` fields whose config has changed, and that keep their live values all the same.
    pub unapplied: Vec<String>,
}

impl Reserved {
    /// With no field left to others.
    pub fn nothing(record: &Value, config: &Object) -> Self {
        Self {
            record: record.clone(),
            config: config.clone(),
            applied: config.clone(),
            fresh: config.clone(),
            unapplied: Vec::new(),
        }
    }

    /// Has the merge, and any replacement, keep the live value of a field that the config has. The record gets the config's.
    pub fn keep_live(&mut self, field: &FieldPath, live: &Value) {
        let Some(value) = field.lookup(live) else { return };
        for version in [&mut self.record, &mut self.config.0, &mut self.fresh.0] {
            if let Some(slot) = field.lookup_mut(version) {
                slot.clone_from(value);
            }
        }
    }
}

impl Reservations {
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
    pub fn are_lifted(record: &Object, config: &Object) -> bool {
        [IGNORE_DRIFT, CREATE_ONLY]
            .iter()
            .any(|name| record.annotation(name).is_some_and(|old| config.annotation(name) != Some(old)))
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
    pub fn apply(&self, schema: &Schema, sides: Sides) -> Reserved {
        let root = schema.root();
        let reserved = Reserved::nothing(sides.record, &Object(sides.config.clone()));
        let mut walk =
            ReservationWalk { root, sides, salt: Identity::of(&reserved.config).to_string(), reserved };
        let mut digests = Map::new();
        let needs_digests = !self.ignore_drift.is_empty()
            && (walk.reserved.config.is_secret() || json::weight(sides.config) > LARGE_BYTES);
        let ignored = walk.spots(&self.ignore_drift);
        let mut set_once = walk.spots(&self.create_only);
        let mut unreserved = sides.config.clone();
        for (spot, _) in ignored.iter().chain(&set_once) {
            spot.put(root, &mut unreserved, None);
        }
        // Otherwise one entry's live value would be written into another.
        let is_aligned = |spot: &Route| spot.is_aligned(root, &unreserved, sides.live);
        set_once.retain(|(spot, _)| is_aligned(spot));
        for (spot, _) in ignored {
            if needs_digests {
                walk.add_digests(&spot, &mut digests);
            }
            if spot.has_home_in(root, sides.live) && is_aligned(&spot) {
                walk.ignore_drift(&spot);
            }
        }
        for (spot, is_whole_object) in set_once {
            if spot.get(root, sides.live).is_some() || is_whole_object && !sides.live.is_null() {
                walk.note_unapplied(&spot);
                walk.leave(&spot);
                spot.put(root, &mut walk.reserved.applied, spot.get(root, sides.record));
                spot.put(root, &mut walk.reserved.fresh, spot.get(root, sides.live));
            }
        }
        if !digests.is_empty() {
            walk.reserved.applied[DIGESTS] = digests.into();
        }
        walk.reserved
    }
}

/// A `*` over a map or list that the config leaves empty is no mistake.
fn names_something(root: Shape, path: &[Segment], config: &Value, live: &Value) -> bool {
    let find = |path| {
        let mut found = Vec::new();
        Route::default().find(root, path, [config, live], &mut found);
        found
    };
    let is_empty =
        |spot: &Route| spot.get(root, config).is_none_or(|value| *value == json!([]) || *value == json!({}));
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

struct ReservationWalk<'a> {
    root: Shape<'a>,
    sides: Sides<'a>,
    salt: String,
    reserved: Reserved,
}

impl ReservationWalk<'_> {
    /// Each with whether it stands for the whole object.
    fn spots(&self, paths: &[FieldPath]) -> Vec<(Route, bool)> {
        let mut all = Vec::new();
        for path in paths {
            let (is_whole, mut found) = (path.0 == [Segment::from("*")], Vec::new());
            if is_whole {
                found = self.whole_object();
            } else {
                Route::default().find(self.root, &path.0, [self.sides.config, self.sides.live], &mut found);
            }

            all.extend(found.into_iter().map(|spot| (spot, is_whole)));
        }
        all
    }

    /// All but its identity, and the marks by which we manage it.
    fn whole_object(&self) -> Vec<Route> {
        let (top, sides) = (Route::default(), [self.sides.config, self.sides.record]);
        let metadata = top.field("metadata");
        let mut spots = top.children(self.root, &sides);
        spots.retain(|spot| {
            !["apiVersion", "kind", "metadata", DIGESTS].iter().any(|name| *spot == top.field(name))
        });
        for map in ["labels", "annotations"] {
            let names = sides.iter().filter_map(|side| side["metadata"][map].as_object()).flat_map(Map::keys);
            let names = names
                .filter(|name| !name.starts_with("kubemeld/") && !name.starts_with("kubecfg.ksonnet.io/"));
            spots.extend(names.map(|name| metadata.field(map).field(name)));
        }
        spots
    }

    /// Notes each value at or below `spot` that differs from the live one because the config has changed.
    fn note_unapplied(&mut self, spot: &Route) {
        let Sides { record, config, live } = self.sides;
        let children = spot.children(self.root, &[config]);
        for child in &children {
            self.note_unapplied(child);
        }
        let (Some(configured), Some(current)) = (spot.get(self.root, config), spot.get(self.root, live))
        else {
            return;
        };
        if !children.is_empty() || covers(spot.shape(self.root), current, configured) {
            return;
        }
        let is_blank = |value: &&Value| value.as_str().is_some_and(|text| text.trim().is_empty());
        let has_changed = match spot.get(self.root, record).filter(|value| !is_blank(value)) {
            Some(recorded) => recorded != configured,
            // With no value recorded, the live one is what we wrote unless another writer holds it.
            None => spot.is_held_by_us(self.root, live),
        };
        if has_changed {
            self.reserved.unapplied.push(spot.to_string());
        }
    }

    fn leave(&mut self, spot: &Route) {
        let live = spot.get(self.root, self.sides.live);
        spot.put(self.root, &mut self.reserved.record, live);
        spot.put(self.root, &mut self.reserved.config, live);
    }

    /// Leaves each part whose config is as it was. With no record, no change is known.
    fn ignore_drift(&mut self, spot: &Route) {
        let Sides { record, config, live } = self.sides;
        let (children, exists) =
            (spot.children(self.root, &[config, record]), spot.get(self.root, live).is_some());
        let is_unchanged =
            if record.is_null() { exists && children.is_empty() } else { self.is_as_recorded(spot) };
        if is_unchanged {
            self.leave(spot);
        } else if exists && spot.get(self.root, config).is_some() {
            for child in &children {
                self.ignore_drift(child);
            }
        }
    }

    fn is_as_recorded(&self, spot: &Route) -> bool {
        let Sides { record, config, .. } = self.sides;
        let [old, new] = [record, config].map(|side| spot.get(self.root, side));
        let (Some(digests), Some(_), Some(new)) = (record[DIGESTS].as_object(), old, new) else {
            // Two blanks that are equal say nothing.
            return old == new && (new.is_none() || !self.reserved.config.is_secret());
        };
        match &spot.children(self.root, &[config, record])[..] {
            [] => digests.contains_key(&self.digest(spot, new)),
            children => children.iter().all(|child| self.is_as_recorded(child)),
        }
    }

    fn add_digests(&self, spot: &Route, digests: &mut Map<String, Value>) {
        let children = spot.children(self.root, &[self.sides.config]);
        if let Some(value) = spot.get(self.root, self.sides.config).filter(|_| children.is_empty()) {
            digests.insert(self.digest(spot, value), "".into());
        }
        for child in &children {
            self.add_digests(child, digests);
        }
    }

    /// Short enough that very many values share it, and long enough that a change will not.
    fn digest(&self, spot: &Route, value: &Value) -> String {
        let input = json!([self.salt, spot, value]).to_string();
        sha256(input)[..8].into()
    }
}
