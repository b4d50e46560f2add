//! The three-way merge of the last-applied config, the config and the live object. `docs/reference/merge.md` has the
//! rules.
//!
//! Wherever the live value already satisfies the config it is kept as the server spells it, so a
//! merge that edits nothing means "unchanged".

mod adoption;
mod compare;
mod defaults;
mod edits;
mod ignored_fields;
mod immutable;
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
pub use ignored_fields::{AdjustedSides, CREATE_ONLY, DIGESTS, IGNORE_DRIFT, IgnoredFields};
pub use immutable::immutable_changes;
pub use ownership::{ManagedPath, is_unowned};
use ownership::{Owner, WalkPath};
pub use revert::{as_stored, revert};
pub use survivors::survivors;

use crate::format::field_path::FieldPath;
use crate::object::Object;
pub use crate::object::managers::MANAGER;
use crate::schema::{ListType, Schema, Shape};

/// The three versions of a value that a merge compares. Null stands for a side that lacks the value.
#[derive(Clone, Copy)]
pub struct Sides<'a> {
    /// The config in the last-applied annotation, or null if there is none.
    pub last_applied: &'a Value,
    pub config: &'a Value,
    pub live: &'a Value,
}

impl<'a> Sides<'a> {
    /// Gives the last-applied, configured and live values at `path`, with null for an absent one.
    pub fn at(self, path: &FieldPath) -> [&'a Value; 3] {
        [self.last_applied, self.config, self.live].map(|side| path.lookup(side).unwrap_or(&Value::Null))
    }
}

/// The result of a merge.
#[derive(Debug, Default)]
pub struct Merged {
    /// The merged object, or `None` if the live object needs no edit.
    pub object: Option<Object>,
    /// Whether some edit may only undo a default or an admission rewrite, which the server would then redo.
    pub may_be_noop: bool,
    /// The fields that may be server defaults under another field manager's name. A write should take them
    /// over.
    pub to_take_over: Vec<ManagedPath>,
}

/// How much can be learnt from a last-applied config that is not null.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum LastAppliedDetail {
    /// The last-applied config has the values that kubemeld wrote.
    #[default]
    Values,
    /// The last-applied config shows only which fields were set. Its values are blank, or were not
    /// kubemeld's.
    Shape,
    /// kubemeld has applied nothing yet. The last-applied side only names the fields to remove.
    Nothing,
}

/// What a merge must know besides the schema and the three sides.
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Whether the kind has a `scale` subresource.
    pub scalable: bool,
    /// Whether the config is only part of an object, so that a field that it leaves out may still be wanted.
    pub is_fragment: bool,
    /// Whether the object may be deleted and created again, to change an immutable field.
    pub may_recreate: bool,
    /// Whether the last-applied side also has the fields of an adopted field manager.
    pub adopts: bool,
    pub last_applied_detail: LastAppliedDetail,
}

/// Works out what the live object must become for it to satisfy the config.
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

/// Gives the config as a new object: without its nulls, which have nothing to clear.
pub fn fresh(schema: &Schema, config: &Value) -> Object {
    Object(compare::without_nulls(schema.root(), config))
}

/// What happens to one live value.
enum Decision {
    Keep,
    Set(Value),
    Remove,
}

/// The state of one merge while it descends through an object.
struct Merger<'a> {
    managed_fields: &'a Value,
    options: Options,
    has_last_applied: bool,
    outcome: Merged,
}

impl Merger<'_> {
    /// Merges a value that the config names. Null stands for a side that lacks it.
    fn value(&mut self, shape: Shape, walk_path: &WalkPath, sides: Sides, retain_keys: bool) -> Decision {
        match (sides.config, sides.live) {
            (Value::Object(_), Value::Object(_)) if self.is_whole(shape) => {
                self.atomic_map(shape, walk_path, sides)
            }
            (Value::Object(_), Value::Object(_)) => self.map(shape, walk_path, sides, retain_keys),
            (Value::Array(_), Value::Array(_)) if *shape.list_type() == ListType::Atomic => {
                self.atomic_list(shape, walk_path, sides)
            }
            (Value::Array(_), Value::Array(_)) => self.merged_list(shape, walk_path, sides, retain_keys),
            (config, live) if compare::same_scalar(shape, config, live) => Decision::Keep,
            _ if self.is_rewritten(walk_path, sides) => Decision::Keep,
            (config, _) => {
                self.note_possible_noop(walk_path, sides);
                Decision::Set(compare::without_nulls(shape, config))
            }
        }
    }

    /// Whether a map or struct is replaced whole, and not merged field by field.
    fn is_whole(&self, shape: Shape) -> bool {
        shape.is_atomic() && !self.options.is_fragment
    }

    /// Whether kubemeld sent this very value and no one has written it since, so that the live value is
    /// admission's rewrite of it. Sending it again might undo the rewrite, since some webhooks act only on
    /// creation.
    fn is_rewritten(&self, walk_path: &WalkPath, sides: Sides) -> bool {
        self.options.last_applied_detail == LastAppliedDetail::Values
            && sides.last_applied == sides.config
            && walk_path.is_ours_alone(self.managed_fields)
    }

    /// Sets `may_be_noop` if writing the config over a live value may change nothing.
    fn note_possible_noop(&mut self, walk_path: &WalkPath, sides: Sides) {
        // If we wrote this very value last, then the server or a webhook has rewritten it.
        let rewritten = sides.last_applied == sides.config
            && match walk_path.owner(self.managed_fields) {
                Owner::Others => false,
                Owner::Nobody => !sides.live.is_null(),
                Owner::Us | Owner::Unknown => true,
            };
        self.outcome.may_be_noop |= rewritten;
    }

    /// Whether a live value that the config did not set is the server's default. If it may be another
    /// writer's, the field is noted for taking over, and the caller must remove the value.
    fn is_server_default(&mut self, walk_path: &WalkPath) -> bool {
        if self.has_last_applied && matches!(walk_path.owner(self.managed_fields), Owner::Us | Owner::Nobody)
        {
            return true;
        }
        self.outcome.may_be_noop = true;
        self.outcome.to_take_over.push(walk_path.managed_path());
        false
    }
}
