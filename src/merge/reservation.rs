//! The fields that a config leaves to others, by `kubemeld/ignore-drift` and `kubemeld/create-only`.
//!
//! Before the merge, the record and the config are given the live values there. So it finds nothing to do.

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::Sides;
use super::spot::Route;
use crate::base::diagnostic::Diagnostic;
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
    /// A warning for each path that names nothing.
    pub idle: Vec<String>,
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

    /// The live side is null for an object that does not exist.
    pub fn apply(&self, schema: &Schema, sides: Sides) -> Reserved {
        let (root, config) = (schema.root(), Object(sides.config.clone()));
        let reserved = Reserved {
            record: sides.record.clone(),
            applied: config.clone(),
            fresh: config.clone(),
            config,
            idle: Vec::new(),
        };
        let mut walk =
            ReservationWalk { root, sides, salt: Identity::of(&reserved.config).to_string(), reserved };
        let mut digests = Map::new();
        let needs_digests = !self.ignore_drift.is_empty()
            && (walk.reserved.config.is_secret() || json::weight(sides.config) > LARGE_BYTES);
        let ignored = walk.spots(IGNORE_DRIFT, &self.ignore_drift);
        let mut set_once = walk.spots(CREATE_ONLY, &self.create_only);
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
    fn spots(&mut self, annotation: &str, paths: &[FieldPath]) -> Vec<(Route, bool)> {
        let mut all = Vec::new();
        for path in paths {
            let (is_whole, mut found) = (path.0 == [Segment::from("*")], Vec::new());
            if is_whole {
                found = self.whole_object();
            } else {
                Route::default().find(self.root, &path.0, [self.sides.config, self.sides.live], &mut found);
            }
            if found.is_empty() && !is_whole {
                self.reserved.idle.push(format!(
                    "{annotation}: `{}` names no field",
                    path.to_string().replace("[\"*\"]", "[*]")
                ));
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
        let input = serde_json::to_vec(&(&self.salt, spot, value)).unwrap_or_default();
        Sha256::digest(input).iter().take(4).map(|byte| format!("{byte:02x}")).collect()
    }
}
