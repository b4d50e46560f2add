//! Merges structs and maps, field by field.

use serde_json::{Map, Value};

use super::compare::{covers, has_shrunk, without_nulls};
use super::ownership::{Owner, WalkPath};
use super::{Decision, LastAppliedDetail, Merger, Sides, adoption, defaults, special};
use crate::format::json::entries;
use crate::schema::{Form, ListType, Shape};

static NULL: Value = Value::Null;

impl<'a> Sides<'a> {
    /// Steps into the field `name` on all three sides.
    fn field(self, name: &str) -> Sides<'a> {
        let config = &self.config[name];
        let last_applied =
            if std::ptr::eq(self.last_applied, self.config) { config } else { &self.last_applied[name] };
        Sides { last_applied, config, live: &self.live[name] }
    }
}

/// Gives the keys of a map, or none for any other value.
fn names(value: &Value) -> impl Iterator<Item = &str> {
    value.as_object().into_iter().flat_map(Map::keys).map(String::as_str)
}

impl Merger<'_> {
    /// Merges a map or struct, by deciding each field that the config or the live value has.
    pub(super) fn map(
        &mut self,
        shape: Shape,
        walk_path: &WalkPath,
        sides: Sides,
        retain_keys: bool,
    ) -> Decision {
        let mut edits = Vec::new();
        let unnamed = names(sides.live).filter(|name| sides.config.get(name).is_none());
        for name in names(sides.config).chain(unnamed) {
            match self.field(shape, &WalkPath::Field(walk_path, name), name, sides, retain_keys) {
                Decision::Keep => {}
                edit => edits.push((name, edit)),
            }
        }
        let stale = self.stale_defaults(shape, sides, &edits);
        if edits.is_empty() && stale.is_empty() {
            return Decision::Keep;
        }
        let Some(live) = sides.live.as_object() else { return Decision::Keep };
        let mut merged = live.clone();
        let edits_nothing = edits.is_empty();
        for (name, edit) in edits {
            for partner in special::displaced_by(shape, name, sides.config) {
                merged.remove(partner);
            }
            match edit {
                Decision::Set(value) => merged.insert(name.into(), value),
                _ => merged.remove(name),
            };
        }
        let mut merged = merged.into();
        for name in stale {
            self.derive_again(shape, &WalkPath::Field(walk_path, name), name, sides, &mut merged);
        }
        if edits_nothing && merged == *sides.live { Decision::Keep } else { Decision::Set(merged) }
    }

    /// Lists the derived defaults whose source field changes. The source may change in the live object, or
    /// only in the config if someone has changed the live value already.
    fn stale_defaults(&self, shape: Shape, sides: Sides, edits: &[(&str, Decision)]) -> Vec<&'static str> {
        if self.options.is_fragment || edits.is_empty() && std::ptr::eq(sides.last_applied, sides.config) {
            return Vec::new();
        }
        let changes = |source: &&str| {
            let Sides { last_applied, config, .. } = sides.field(source);
            edits.iter().any(|(name, _)| name == source)
                || last_applied != config
                    && (config.is_null()
                        || self.has_last_applied
                            && self.options.last_applied_detail == LastAppliedDetail::Values)
        };
        shape
            .derived_fields()
            .filter(|(_, sources)| sources.iter().any(changes))
            .map(|(name, _)| name)
            .collect()
    }

    /// Gives `merged` the default that a new object would get, in place of one that the server once derived.
    fn derive_again(
        &mut self,
        shape: Shape,
        walk_path: &WalkPath,
        name: &str,
        sides: Sides,
        merged: &mut Value,
    ) {
        if !shape.drops(name, &sides.config[name]) {
            return;
        }
        let new = shape.default_of(name, merged);
        // A Job's count is immutable. With one pod at a time, a count of 1 and no count have the same effect. So the old
        // one may stay, and a Job can be paused by `parallelism: 0`.
        let runs_one_pod = merged["parallelism"].as_i64().is_none_or(|parallelism| parallelism <= 1);
        let stays = name == "completions" && runs_one_pod && !self.options.may_recreate;
        let Some(old) = merged.get(name) else {
            if sides.live.get(name).is_some() {
                return;
            }
            let Some(new) = new else { return };
            let mut sources = shape.derived_fields().filter(|row| row.0 == name).flat_map(|row| row.1);
            if stays {
                // Only a stated `parallelism` keeps the server from filling in the count.
                merged["parallelism"] = shape.default_of("parallelism", merged).unwrap_or_default();
            } else if sources.all(|source| merged.get(source).is_none()) {
                // A source that is dropped at its default keeps its live value, and the server would add nothing.
                merged[name] = new;
            }
            return;
        };
        let was_derived = matches!(walk_path.owner(self.managed_fields), Owner::Us | Owner::Nobody)
            || shape.default_of(name, sides.live).as_ref() == Some(old);
        if !was_derived
            || new
                .as_ref()
                .is_some_and(|new| covers(shape.child(name), old, new) && old.is_object() || new == old)
        {
            return;
        }
        if stays && *old == 1 {
            return;
        }
        if let Value::Object(fields) = merged {
            match new {
                Some(new) => fields.insert(name.into(), new),
                None => fields.remove(name),
            };
        }
    }

    /// Replaces an atomic map whole, unless it differs from the config only by what the server filled in.
    pub(super) fn atomic_map(&mut self, shape: Shape, walk_path: &WalkPath, sides: Sides) -> Decision {
        let mut replacement = without_nulls(shape, sides.config);
        defaults::keep(shape, sides.live, &mut replacement);
        special::keep_routing_entries(sides, &mut replacement);
        if covers(shape, sides.live, sides.config) {
            let as_last_applied = !has_shrunk(shape, sides.last_applied, sides.config);
            if covers(shape, &replacement, sides.live) || as_last_applied && self.is_server_default(walk_path)
            {
                return Decision::Keep;
            }
        } else if self.is_rewritten(walk_path, sides) {
            return Decision::Keep;
        } else {
            self.note_possible_noop(walk_path, sides);
        }
        Decision::Set(replacement)
    }

    /// Decides the field `name` of the map that `parent` holds.
    fn field(
        &mut self,
        shape: Shape,
        walk_path: &WalkPath,
        name: &str,
        parent: Sides,
        retain_keys: bool,
    ) -> Decision {
        let sides = parent.field(name);
        let in_config = parent.config.get(name).is_some();
        if special::is_left_to_others(shape, walk_path, name, parent, self.options.scalable) {
            Decision::Keep
        } else if in_config && sides.config.is_null() {
            self.null(shape, walk_path, name, parent)
        } else if in_config && shape.drops(name, sides.config) {
            self.cleared(shape, walk_path, name, parent)
        } else if in_config {
            // What the schema's default put there is no other writer's.
            let is_default = |default: &&Value| {
                sides.live == *default || sides.last_applied.is_null() && self.has_last_applied
            };
            let default =
                if self.options.is_fragment { None } else { filled_default(shape, name).filter(is_default) };
            let sides = Sides { last_applied: default.unwrap_or(sides.last_applied), ..sides };
            let retain_keys = shape.field(name).is_some_and(|field| field.retain_keys)
                || special::changes_strategy(name, sides);
            self.value(shape.child(name), walk_path, sides, retain_keys)
        } else if sides.live.is_null() && parent.last_applied.get(name).is_some() && shape.holds_null(name) {
            Decision::Remove
        } else if !sides.last_applied.is_null() {
            self.dropped(shape, walk_path, name, sides)
        } else if !retain_keys
            || shape.drops(name, sides.live)
            || !special::changes_variant(parent)
                && (self.options.is_fragment || self.is_server_default(walk_path))
        {
            Decision::Keep
        } else {
            Decision::Remove
        }
    }

    /// Decides a field that the config gives as null.
    fn null(&mut self, shape: Shape, walk_path: &WalkPath, name: &str, parent: Sides) -> Decision {
        let sides = parent.field(name);
        let child = shape.child(name);
        let is_shared =
            sides.live.is_object() && special::is_shared_map(child, name) && !self.options.is_fragment;
        let decision = if is_shared {
            unless_empty(self.value(child, walk_path, Sides { config: &Map::new().into(), ..sides }, false))
        } else if shape.holds_null(name) && !self.options.is_fragment {
            if parent.live.get(name) == Some(&NULL) { Decision::Keep } else { Decision::Remove }
        } else {
            return self.cleared(shape, walk_path, name, parent);
        };
        match decision {
            Decision::Remove if shape.holds_null(name) => Decision::Set(Value::Null),
            decision => decision,
        }
    }

    /// Decides a field that the config clears, with null or with an empty value that the server drops.
    fn cleared(&mut self, shape: Shape, walk_path: &WalkPath, name: &str, parent: Sides) -> Decision {
        let sides = parent.field(name);
        let child = shape.child(name);
        let is_shared = sides.config.is_object() && !self.is_whole(child)
            || sides.config.is_array() && *child.list_type() != ListType::Atomic;
        let was_cleared_before = parent
            .last_applied
            .get(name)
            .map_or(!self.has_last_applied, |old| old.is_null() || shape.drops(name, old));
        if parent.live.get(name).is_none_or(|live| shape.drops(name, live)) {
            Decision::Keep
        } else if is_shared {
            // An empty map or keyed list names none of its entries, so others' entries stay.
            unless_empty(self.value(child, walk_path, sides, false))
        } else if was_cleared_before && self.is_server_default(walk_path) {
            Decision::Keep
        } else {
            Decision::Remove
        }
    }

    /// Decides a field that the last-applied config has and the config lacks.
    fn dropped(&mut self, parent: Shape, walk_path: &WalkPath, name: &str, sides: Sides) -> Decision {
        let shape = parent.child(name);
        let is_empty_map = |value: &Value| value.as_object().is_some_and(Map::is_empty);
        // Such a struct is always there, so `{}` put nothing into it.
        let always_present = parent.is_built_in()
            && parent.field(name).is_some_and(|field| field.default.as_ref().is_some_and(is_empty_map));
        let goes_whole = self.is_whole(shape)
            || matches!(shape.form(), Form::Struct { .. })
                && shape.type_name() != "meta.ObjectMeta"
                && !(self.options.adopts
                    && adoption::is_shared(shape, walk_path, sides, self.managed_fields));
        let nothing = match (sides.last_applied, sides.live) {
            (last_applied, _) if always_present && is_empty_map(last_applied) => return Decision::Keep,
            (Value::Object(_), Value::Object(live)) if !goes_whole && !live.is_empty() => {
                Value::Object(Map::new())
            }
            (Value::Array(_), Value::Array(live))
                if *shape.list_type() != ListType::Atomic && !live.is_empty() =>
            {
                Value::Array(Vec::new())
            }
            _ => {
                // If the server puts it back, it must not be the adopted manager's again.
                self.outcome.to_take_over.extend(self.options.adopts.then(|| walk_path.managed_path()));
                return Decision::Remove;
            }
        };
        let config = filled_default(parent, name).unwrap_or(&nothing);
        unless_empty(self.value(shape, walk_path, Sides { config, ..sides }, false))
    }
}

/// Gives the schema's default for a field, if that is a list or a map that is not empty.
fn filled_default<'a>(shape: Shape<'a>, name: &str) -> Option<&'a Value> {
    let is_filled = |default: &&Value| !entries(default).is_empty() || names(default).next().is_some();
    shape.field(name)?.default.as_ref().filter(is_filled)
}

/// Turns an edit that leaves a map or list empty into the removal of that map or list.
fn unless_empty(edit: Decision) -> Decision {
    match edit {
        Decision::Set(Value::Object(map)) if map.is_empty() => Decision::Remove,
        Decision::Set(Value::Array(items)) if items.is_empty() => Decision::Remove,
        edit => edit,
    }
}

pub(super) fn or_null(value: Option<&Value>) -> &Value {
    value.unwrap_or(&NULL)
}
