//! The three-way merge of the record, the config and the live object. `docs/merge.md` has the rules.
//!
//! Wherever the live value already satisfies the config it is kept as the server spells it, so a
//! merge that edits nothing means "unchanged".

mod adoption;
mod compare;
mod defaults;
mod edits;
mod fixed;
mod ignored_fields;
mod keyed_path;
mod lists;
mod maps;
mod ownership;
mod revert;
mod special;
mod survivors;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use adoption::with_fields_of;
pub use compare::covers;
pub use edits::{Edit, Versions, edits};
pub use fixed::fixed_changes;
pub use ignored_fields::{AdjustedSides, CREATE_ONLY, DIGESTS, IGNORE_DRIFT, IgnoredFields};
pub use ownership::ManagedPath;
use ownership::{Owner, WalkPath};
pub use revert::{as_stored, revert};
pub use survivors::survivors;

use crate::format::field_path::FieldPath;
use crate::object::Object;
pub use crate::object::managers::MANAGER;
use crate::schema::{ListType, Schema, Shape};

/// The three sides of a merge.
#[derive(Clone, Copy)]
pub struct Sides<'a> {
    /// What we applied last time, or null.
    pub last_applied: &'a Value,
    pub config: &'a Value,
    pub live: &'a Value,
}

impl<'a> Sides<'a> {
    /// The three values at `path`, with null for an absent one.
    pub fn at(self, path: &FieldPath) -> [&'a Value; 3] {
        [self.last_applied, self.config, self.live].map(|side| path.lookup(side).unwrap_or(&Value::Null))
    }
}

#[derive(Debug, Default)]
pub struct Merged {
    /// `None` if the live object needs no edit.
    pub object: Option<Object>,
    /// Whether some edit may only undo a default or a rewrite, which the server would then redo.
    pub may_be_noop: bool,
    /// The doubtful places that another writer owns, and that a write should take over.
    pub to_take_over: Vec<ManagedPath>,
    /// The defaults that a new object would not have, and that only recreating could change.
    pub outdated: Vec<ManagedPath>,
}

/// How much a record that is not null tells.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum LastAppliedDetail {
    #[default]
    Values,
    /// Its values are blank, or were not ours.
    Shape,
    /// We have applied nothing yet. It only names what is to go.
    Nothing,
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// The kind has a `scale` subresource.
    pub scalable: bool,
    /// The config is part of an object, so what it leaves out is not thereby unwanted.
    pub is_fragment: bool,
    pub may_recreate: bool,
    /// The record also has another manager's fields.
    pub adopts: bool,
    pub last_applied_detail: LastAppliedDetail,
}

pub fn merge(schema: &Schema, options: Options, sides: Sides) -> Merged {
    let mut merger = Merger {
        managed_fields: &sides.live["metadata"]["managedFields"],
        options,
        has_last_applied: !sides.last_applied.is_null()
            && options.last_applied_detail != LastAppliedDetail::Nothing,
        outcome: Merged::default(),
    };
    if let Decision::Set(mut value) = merger.value(schema.root(), &WalkPath::Root, sides, false) {
        defaults::keep(schema.root(), sides.live, &mut value);
        merger.outcome.object = (value != *sides.live).then_some(Object(value));
    }
    merger.outcome
}

/// The config as a new object: without the nulls, which have nothing to clear.
pub fn fresh(schema: &Schema, config: &Value) -> Object {
    Object(compare::without_nulls(schema.root(), config))
}

/// What happens to one live value.
enum Decision {
    Keep,
    Set(Value),
    Remove,
}

struct Merger<'a> {
    managed_fields: &'a Value,
    options: Options,
    has_last_applied: bool,
    outcome: Merged,
}

impl Merger<'_> {
    /// Merges a value that the config names. Null stands for a side that lacks it.
    fn value(&mut self, shape: Shape, place: &WalkPath, sides: Sides, retain_keys: bool) -> Decision {
        match (sides.config, sides.live) {
            (Value::Object(_), Value::Object(_)) if self.is_whole(shape) => {
                self.atomic_map(shape, place, sides)
            }
            (Value::Object(_), Value::Object(_)) => self.map(shape, place, sides, retain_keys),
            (Value::Array(_), Value::Array(_)) if *shape.list_type() == ListType::Atomic => {
                self.atomic_list(shape, place, sides)
            }
            (Value::Array(_), Value::Array(_)) => self.merged_list(shape, place, sides, retain_keys),
            (config, live) if compare::same_scalar(shape, config, live) => Decision::Keep,
            _ if self.is_rewritten(place, sides) => Decision::Keep,
            (config, _) => {
                self.weigh_overwrite(place, sides);
                Decision::Set(compare::without_nulls(shape, config))
            }
        }
    }

    /// Whether a map or struct is one value.
    fn is_whole(&self, shape: Shape) -> bool {
        shape.is_atomic() && !self.options.is_fragment
    }

    /// Whether we sent this very value and no one has written it since, so that what is there now is
    /// admission's doing. Sending it again might undo that, since some webhooks act only on creation.
    fn is_rewritten(&self, place: &WalkPath, sides: Sides) -> bool {
        self.options.last_applied_detail == LastAppliedDetail::Values
            && sides.last_applied == sides.config
            && place.is_ours_alone(self.managed_fields)
    }

    /// Notes a doubt where writing the config over a live value may change nothing.
    fn weigh_overwrite(&mut self, place: &WalkPath, sides: Sides) {
        // If we wrote this very value last, then the server or a webhook has rewritten it.
        let rewritten = sides.last_applied == sides.config
            && match place.owner(self.managed_fields) {
                Owner::Others => false,
                Owner::Nobody => !sides.live.is_null(),
                Owner::Us | Owner::Unknown => true,
            };
        self.outcome.may_be_noop |= rewritten;
    }

    /// Whether a live value that the config did not put there is the server's own. If it may be
    /// another writer's, the caller must remove it.
    fn is_server_default(&mut self, place: &WalkPath) -> bool {
        if self.has_last_applied && matches!(place.owner(self.managed_fields), Owner::Us | Owner::Nobody) {
            return true;
        }
        self.outcome.may_be_noop = true;
        self.outcome.to_take_over.push(place.managed_path());
        false
    }
}
