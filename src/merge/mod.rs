//! The three-way merge of the record, the config and the live object. `docs/merge.md` has the rules.
//!
//! Wherever the live value already satisfies the config it is kept as the server spells it, so a
//! merge that edits nothing means "unchanged".

mod compare;
mod edits;
mod lists;
mod maps;
mod ownership;
mod revert;
mod special;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use edits::{Edit, Versions, edits};
pub use ownership::{Claim, MANAGER};
use ownership::{Owner, Place};
pub use revert::revert;

use crate::object::Object;
use crate::schema::{ListType, Schema, Shape};

/// The three sides of a merge.
#[derive(Clone, Copy)]
pub struct Sides<'a> {
    /// What we applied last time, or null.
    pub record: &'a Value,
    pub config: &'a Value,
    pub live: &'a Value,
}

#[derive(Debug, Default)]
pub struct Merged {
    /// `None` if the live object needs no edit.
    pub object: Option<Object>,
    /// Whether some edit may only undo a default or a rewrite, which the server would then redo.
    pub doubtful: bool,
    /// The doubtful places that another writer owns, and that a write should take over.
    pub claims: Vec<Claim>,
}

/// `scalable` says that the kind has a `scale` subresource.
pub fn merge(schema: &Schema, scalable: bool, sides: Sides) -> Merged {
    let mut merger = Merger {
        managed_fields: &sides.live["metadata"]["managedFields"],
        scalable,
        has_record: !sides.record.is_null(),
        outcome: Merged::default(),
    };
    if let Verdict::Set(value) = merger.value(schema.root(), &Place::Root, sides, false) {
        merger.outcome.object = Some(Object(value));
    }
    merger.outcome
}

/// The config as a new object: without the nulls, which have nothing to clear.
pub fn fresh(schema: &Schema, config: &Value) -> Object {
    Object(compare::without_nulls(schema.root(), config))
}

/// What happens to one live value.
enum Verdict {
    Keep,
    Set(Value),
    Remove,
}

struct Merger<'a> {
    managed_fields: &'a Value,
    scalable: bool,
    has_record: bool,
    outcome: Merged,
}

impl Merger<'_> {
    /// Merges a value that the config names. Null stands for a side that lacks it.
    fn value(&mut self, shape: Shape, place: &Place, sides: Sides, retain_keys: bool) -> Verdict {
        match (sides.config, sides.live) {
            (Value::Object(_), Value::Object(_)) => self.map(shape, place, sides, retain_keys),
            (Value::Array(_), Value::Array(_)) if *shape.list_type() == ListType::Atomic => {
                self.atomic_list(shape, place, sides)
            }
            (Value::Array(_), Value::Array(_)) => self.merged_list(shape, place, sides, retain_keys),
            (config, live) if compare::same_scalar(shape, config, live) => Verdict::Keep,
            (config, _) => {
                self.weigh_overwrite(place, sides);
                Verdict::Set(compare::without_nulls(shape, config))
            }
        }
    }

    /// Notes a doubt where writing the config over a live value may change nothing.
    fn weigh_overwrite(&mut self, place: &Place, sides: Sides) {
        // If we wrote this very value last, then the server or a webhook has rewritten it.
        let rewritten = sides.record == sides.config
            && match place.owner(self.managed_fields) {
                Owner::Others => false,
                Owner::Nobody => !sides.live.is_null(),
                Owner::Us | Owner::Unknown => true,
            };
        self.outcome.doubtful |= rewritten;
    }

    /// Whether a live value that the config did not put there is the server's own. If it may be
    /// another writer's, the caller must remove it.
    fn is_server_default(&mut self, place: &Place) -> bool {
        if self.has_record && matches!(place.owner(self.managed_fields), Owner::Us | Owner::Nobody) {
            return true;
        }
        self.outcome.doubtful = true;
        self.outcome.claims.push(place.claim());
        false
    }
}
