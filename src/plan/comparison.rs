//! What a change to a config does to each object, told from the two configs alone.

use std::collections::HashMap;

use serde_json::Value;

use super::hooks::is_hook;
use super::immutability::{Grounds, Refusal, refused_fields};
use super::{Action, Desired, Policy, collect};
use crate::base::diagnostic::Diagnostic;
use crate::format::field_path::FieldPath;
use crate::merge::{self, Edit, Sides, Versions};
use crate::object::{Identity, Object, Stage};
use crate::schema::{Form, Shape};

pub struct Comparison {
    /// The earlier one, if it has left the config.
    pub desired: Desired,
    /// `None` if it is unchanged.
    pub action: Option<Action>,
    /// Null for a side that lacks it, and for both if it is unchanged.
    pub before: Object,
    pub after: Object,
    pub edits: Vec<Edit>,
    pub restarts_pods: bool,
    pub refusal: Option<Refusal>,
    pub objections: Vec<Diagnostic>,
}

impl Comparison {
    /// In the order of `new`, and then those that only `old` has. Any of these are collected if `collects`.
    pub fn of_all(old: Vec<Desired>, new: Vec<Desired>, policy: &Policy, collects: bool) -> Vec<Self> {
        let key = |desired: &Desired| {
            (Identity::of(desired.object()), desired.object().metadata("generateName").to_owned())
        };
        let positions: HashMap<_, _> =
            old.iter().enumerate().map(|(position, one)| (key(one), position)).collect();
        let mut old = Vec::from_iter(old.into_iter().map(Some));
        let kept = new.into_iter().map(|desired| {
            match positions.get(&key(&desired)).and_then(|at| old[*at].take()) {
                Some(earlier) => Self::of_both(earlier.config.object, desired, policy),
                None => Self { after: desired.object().clone(), ..Self::new(desired, Some(Action::Create)) },
            }
        });
        let kept = Vec::from_iter(kept);
        let gone = old.into_iter().rev().flatten().map(|desired| {
            let is_spared = collect::keep_mark(desired.object()).is_some()
                || collect::holds_data(desired.object()) && !policy.allow_data_loss;
            let action = if collects && !is_spared { Action::Collect } else { Action::Delete };
            Self { before: desired.object().clone(), ..Self::new(desired, Some(action)) }
        });
        kept.into_iter().chain(gone).collect()
    }

    fn new(desired: Desired, action: Option<Action>) -> Self {
        let (before, after, edits, objections) = Default::default();
        Self { desired, action, before, after, edits, restarts_pods: false, refusal: None, objections }
    }

    fn of_both(before: Object, desired: Desired, policy: &Policy) -> Self {
        let (schema, sides) =
            (&desired.schema, Sides { record: &before, config: desired.object(), live: &before });
        if before == *desired.object() {
            return Self::new(desired, None);
        }
        let after = if desired.reservations.is_empty() {
            desired.object().clone()
        } else {
            desired.reservations.apply(schema, sides).config
        };
        if before == after {
            return Self::new(desired, None);
        }
        // To spell out a default, or a quantity otherwise, restarts nothing.
        let [old, new] = [&before, &after].map(|side| {
            let mut stored = merge::fresh(schema, side);
            add_defaults(schema.root(), &mut stored);
            stored
        });
        let differs = |path: &FieldPath, a: &Value, b: &Value| {
            !(merge::covers(schema.at(path), a, b) && merge::covers(schema.at(path), b, a))
        };
        let mut edits =
            merge::edits(schema, Versions { record: &old, config: &new, before: &old, after: &new }, false);
        edits.retain(|edit| {
            edit.before.is_null() || edit.after.is_null() || differs(&edit.path, &edit.before, &edit.after)
        });
        let mut fields = refused_fields(&desired, &old, &new);
        fields.retain(|field| {
            field.lookup(&old).zip(field.lookup(&new)).is_none_or(|(a, b)| differs(field, a, b))
        });
        let headless = [&old, &new].map(|side| side["spec"]["clusterIP"] == "None");
        let has_address =
            [&old, &new].iter().all(|side| side.is("", "Service") && side["spec"]["type"] != "ExternalName");
        if has_address && headless[0] != headless[1] && fields.is_empty() {
            fields.push(FieldPath::keys(&["spec", "clusterIP"]));
        }
        // A hook is always created anew.
        let is_hook = is_hook(&after);
        let is_refused = !fields.is_empty() && !is_hook;
        let is_recreated = is_refused && policy.may_recreate(&desired);
        let restarts = if is_refused { is_recreated } else { !is_hook && desired.rolls_out(&new, &edits) };
        Self {
            restarts_pods: restarts && desired.stage == Stage::Workloads,
            refusal: (is_refused && !is_recreated).then_some(Refusal { fields, grounds: Grounds::Foreseen }),
            before,
            after,
            edits,
            ..Self::new(desired, Some(if is_recreated { Action::Recreate } else { Action::Update }))
        }
    }
}

fn add_defaults(shape: Shape, value: &mut Value) {
    if let (Form::Struct { fields, .. }, true) = (shape.form(), value.is_object()) {
        for name in fields.keys() {
            if let Some(default) = value.get(name).is_none().then(|| shape.default_of(name, value)).flatten()
            {
                value[name] = default;
            }
        }
    }
    match value {
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, field)| add_defaults(shape.child(name), field))
        }
        Value::Array(items) => items.iter_mut().for_each(|item| add_defaults(shape.item(), item)),
        _ => {}
    }
}
