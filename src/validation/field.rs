//! A cursor into an object, with the few checks that rules are written in.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::hash::Hash;
use std::ops::RangeInclusive;
use std::rc::Rc;

use serde_json::Value;

use super::Violation;
use super::syntax::Syntax;
use crate::format::field_path::{FieldPath, Segment};
use crate::format::json;
use crate::format::quantity::Quantity;
use crate::object::Object;

pub const PORTS: RangeInclusive<i64> = 1..=65535;
pub const NOT_NEGATIVE: RangeInclusive<i64> = 0..=i64::MAX;
pub const POSITIVE: RangeInclusive<i64> = 1..=i64::MAX;

/// The validation of one object, which gathers its violations.
pub struct Inspection<'a> {
    pub object: &'a Object,
    /// Whether a CRD is known to define the object's kind.
    pub is_custom: bool,
    pub violations: RefCell<Vec<Violation>>,
    /// The rule that is being applied, with its first and last version.
    rule: Cell<(&'static str, u32, u32)>,
}

impl<'a> Inspection<'a> {
    pub fn new(object: &'a Object, is_custom: bool) -> Self {
        Self { object, is_custom, violations: RefCell::default(), rule: Cell::default() }
    }

    /// Gives a cursor at the object's root.
    pub fn top(&'a self) -> Field<'a> {
        self.of(self.object)
    }

    /// Gives a cursor at a part of the object, whose paths start there as if it were the root.
    pub fn of(&'a self, value: &'a Value) -> Field<'a> {
        Field { value, inspection: self, trail: None }
    }
}

/// The last step of a [`Field`]'s path, which is a key (`Ok`) or an index (`Err`), and the steps before it.
struct PathLink<'a> {
    step: Result<&'a str, usize>,
    before: Option<Rc<PathLink<'a>>>,
}

/// A value in an object, with its path. An absent value is null. A value of the wrong type passes most
/// checks, since the schema check reports it.
#[derive(Clone)]
pub struct Field<'a> {
    pub value: &'a Value,
    pub inspection: &'a Inspection<'a>,
    trail: Option<Rc<PathLink<'a>>>,
}

impl<'a> Field<'a> {
    fn step(&self, step: Result<&'a str, usize>, value: &'a Value) -> Self {
        Self {
            value,
            inspection: self.inspection,
            trail: Some(PathLink { step, before: self.trail.clone() }.into()),
        }
    }

    pub fn key(&self, key: &'a str) -> Self {
        self.step(Ok(key), &self.value[key])
    }

    /// Steps along a path such as `spec.selector`. Use [`Field::key`] for a key that has dots.
    pub fn at(&self, dotted: &'a str) -> Self {
        dotted.split('.').fold(self.clone(), |field, key| field.key(key))
    }

    pub fn items(&self) -> impl Iterator<Item = Self> + Clone + use<'a> {
        let list = self.clone();
        json::entries(self.value).iter().enumerate().map(move |(index, item)| list.step(Err(index), item))
    }

    /// Gives the items of the lists at each of `fields`.
    pub fn all(&self, fields: &'a [&'a str]) -> impl Iterator<Item = Self> + Clone + use<'a> {
        let parent = self.clone();
        fields.iter().flat_map(move |field| parent.at(field).items())
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Self)> + use<'a> {
        let map = self.clone();
        let entries = self.value.as_object().into_iter().flatten();
        entries.map(move |(key, value)| (key.as_str(), map.step(Ok(key), value)))
    }

    pub fn text(&self) -> &'a str {
        json::text(self.value)
    }

    pub fn text_or(&self, default: &'a str) -> &'a str {
        if self.text().is_empty() { default } else { self.text() }
    }

    pub fn int(&self) -> Option<i64> {
        self.value.as_i64()
    }

    /// Reads the value as a quantity, in billionths.
    pub fn quantity(&self) -> Option<i128> {
        Quantity::from_json(self.value)?.nanos()
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    pub fn is_true(&self) -> bool {
        *self.value == true
    }

    /// Whether Go would take the value for a field that is left out, unless that field is a pointer.
    pub fn is_blank(&self) -> bool {
        match self.value {
            Value::Null => true,
            Value::String(text) => text.is_empty(),
            Value::Array(items) => items.is_empty(),
            Value::Object(fields) => fields.is_empty(),
            Value::Number(_) | Value::Bool(_) => *self.value == 0 || *self.value == false,
        }
    }

    /// Runs `check`, and attributes the violations that it finds to `rule`, in these minor versions.
    pub fn with_rule(&self, rule: &'static str, versions: RangeInclusive<u32>, check: impl FnOnce(&Self)) {
        self.inspection.rule.set((rule, *versions.start(), *versions.end()));
        check(self);
    }

    fn report(&self, below: FieldPath, cause: String, is_about_shape: bool, is_certain: bool) {
        let trail = std::iter::successors(self.trail.as_deref(), |trail| trail.before.as_deref());
        let mut steps =
            Vec::from_iter(trail.map(|trail| trail.step.map_or_else(Segment::from, Segment::from)));
        steps.reverse();
        let (rule, since, until) = self.inspection.rule.get();
        let field = FieldPath([steps, below.0].concat());
        let violation = Violation { rule, field, cause, is_about_shape, is_certain, versions: since..=until };
        self.inspection.violations.borrow_mut().push(violation);
    }

    /// Reports that the server would reject this field.
    pub fn reject(&self, cause: impl Into<String>) {
        self.reject_below(FieldPath::default(), cause.into());
    }

    /// Reports that the server would reject the field at the path `below`, within this one.
    pub fn reject_below(&self, below: FieldPath, cause: String) {
        self.report(below, cause, false, true);
    }

    pub fn warn(&self, cause: String) {
        self.report(FieldPath::default(), cause, false, false);
    }

    pub fn reject_if(&self, is_wrong: bool, cause: &str) {
        if is_wrong {
            self.reject(cause);
        }
    }

    /// Rejects the field if it is absent, empty or 0.
    pub fn required(&self) -> &Self {
        self.reject_if(
            self.is_blank(),
            if self.is_set() { "it may not be empty or 0" } else { "it is required" },
        );
        self
    }

    /// Rejects the field if it is absent. This suits an object, which may be empty.
    pub fn present(&self) -> &Self {
        self.reject_if(!self.is_set(), "it is required");
        self
    }

    /// Rejects the field unless it is absent, empty or 0. `when` ends the message.
    pub fn forbidden(&self, when: &str) {
        if !self.is_blank() {
            self.reject(format!("it may not be set {when}"));
        }
    }

    /// Rejects the field if it is set, even to an empty value or 0. `when` ends the message.
    pub fn absent(&self, when: &str) {
        if self.is_set() {
            self.reject(format!("it may not be set {when}"));
        }
    }

    /// Rejects a string that does not have this syntax. An empty string passes.
    pub fn is(&self, syntax: Syntax) {
        if !self.text().is_empty() {
            self.must_be(syntax);
        }
    }

    /// Rejects a string that does not have this syntax, even an empty one.
    pub fn must_be(&self, syntax: Syntax) {
        if self.value.as_str().is_some_and(|text| !(syntax.accepts)(text)) {
            self.reject(format!("it must be {}", syntax.description));
        }
    }

    pub fn keys_are(&self, syntax: Syntax) {
        for (_, entry) in self.entries().filter(|(key, _)| !(syntax.accepts)(key)) {
            entry.report(FieldPath::default(), format!("its key must be {}", syntax.description), true, true);
        }
    }

    /// Rejects a string that is not one of `choices`. An empty string passes.
    pub fn among(&self, choices: &[&str]) {
        if !self.text().is_empty() && !choices.contains(&self.text()) {
            self.reject(format!("it must be one of {}", choices.join(", ")));
        }
    }

    pub fn within(&self, range: RangeInclusive<i64>) {
        if self.int().is_some_and(|number| !range.contains(&number)) {
            self.reject(match range.into_inner() {
                (least, i64::MAX) => format!("it must be at least {least}"),
                (least, most) => format!("it must be from {least} to {most}"),
            });
        }
    }

    pub fn not_negative(&self, fields: &[&'a str]) {
        fields.iter().for_each(|field| self.at(field).within(NOT_NEGATIVE));
    }

    /// Counts how many of `fields` are set.
    pub fn count_of(&self, fields: &[&str]) -> usize {
        fields.iter().filter(|field| !self.value[field].is_null()).count()
    }

    pub fn at_most_one_of(&self, fields: &[&str]) {
        if self.count_of(fields) > 1 {
            self.reject(format!("it may have only one of {}", fields.join(", ")));
        }
    }

    pub fn one_of(&self, fields: &[&str]) {
        if self.count_of(fields) != 1 {
            self.reject(format!("it must have exactly one of {}", fields.join(", ")));
        }
    }
}

/// Rejects each field that has the same key as an earlier one.
pub fn distinct<'a, K: Eq + Hash>(fields: impl Iterator<Item = (K, Field<'a>)>, cause: &str) {
    let mut seen = HashSet::new();
    fields.for_each(|(key, field)| field.reject_if(!seen.insert(key), cause));
}

/// Rejects each item's `field` that repeats an earlier item's. Empty values pass.
pub fn unique<'a>(items: impl Iterator<Item = Field<'a>>, field: &'a str) {
    let fields = items.map(|item| item.at(field)).filter(|candidate| !candidate.text().is_empty());
    distinct(fields.map(|candidate| (candidate.text(), candidate)), "an earlier entry has the same");
}
