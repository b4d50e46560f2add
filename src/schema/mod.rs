//! What the merge and validation need to know of a kind, read from OpenAPI v3 or from a CRD.

mod crd;
mod defaults;
mod immutable;
pub mod lifecycle;
mod openapi;
mod reader;
mod snapshot;
mod transition;
mod validate;
mod zero_values;

use std::collections::BTreeMap;

use serde_json::Value;

pub use crd::Crd;
pub use openapi::Document;
pub use snapshot::{Entry as SnapshotEntry, SchemaSource, Snapshot};
pub use transition::{ImmutablePart, Transition};
pub use validate::{Findings, validate};

use crate::format::field_path::{FieldPath, Segment};
use crate::object::Object;

/// One kind's schema, as a graph: some types contain themselves.
#[derive(Debug)]
pub struct Schema {
    nodes: Vec<SchemaNode>,
    root: NodeId,
    /// The JSON schema in the kind's CRD, if the kind is a custom one.
    source: Option<Value>,
}

type NodeId = usize;

/// The first node of every schema, which allows anything.
const ANY: NodeId = 0;

/// One type in a [`Schema`].
#[derive(Debug, Default)]
struct SchemaNode {
    form: Form,
    /// The group and name of a Kubernetes Go type, such as `core.PodSpec`.
    type_name: Option<String>,
    /// Whether the node lies in a Go type, whose empty values the server drops.
    built_in: bool,
    /// Whether a map or struct is one value, which has one writer.
    is_atomic: bool,
    transitions: Vec<Transition>,
    /// The `enum` of a built-in string.
    choices: Vec<String>,
    /// Whether a built-in integer has 32 bits.
    is_32_bit: bool,
}

/// The sort of value that a schema node describes.
#[derive(Debug, Default)]
pub enum Form {
    #[default]
    Any,
    Struct {
        fields: BTreeMap<String, Field>,
        /// Whether unknown fields are allowed too.
        open: bool,
    },
    Map(NodeId),
    List(NodeId, ListType),
    String,
    Base64,
    Time,
    Integer,
    Number,
    Boolean,
    IntOrString,
    Quantity,
}

/// A field of a struct.
#[derive(Debug, Default)]
pub struct Field {
    node: NodeId,
    pub default: Option<Value>,
    is_nullable: bool,
    /// Whether the field has the `retainKeys` patch strategy, which on a list applies to each entry.
    pub retain_keys: bool,
    /// The field's own `x-kubernetes-map-type`, which overrides that of its type.
    is_atomic: Option<bool>,
}

/// How a list is merged: whole, by its values, or by the named key fields of its entries.
#[derive(Debug, PartialEq)]
pub enum ListType {
    Atomic,
    Set,
    Keyed(Vec<String>),
}

impl Schema {
    /// Gives the schema of a kind whose real schema is not available. It allows anything, with the usual
    /// metadata.
    pub fn unknown() -> Self {
        let anything =
            reader::custom_resource(&serde_json::json!({"x-kubernetes-preserve-unknown-fields": true}));
        Self { source: None, ..anything }
    }

    /// Gives the JSON schema in the kind's CRD, if the kind is a custom one.
    pub fn source(&self) -> Option<&Value> {
        self.source.as_ref()
    }

    pub fn root(&self) -> Shape<'_> {
        Shape { schema: self, id: self.root, is_atomic: false, is_in_map: false }
    }

    pub fn at(&self, path: &FieldPath) -> Shape<'_> {
        path.0.iter().fold(self.root(), |shape, step| match step {
            Segment::Key(name) => shape.child(name),
            Segment::Index(_) => shape.item(),
        })
    }

    /// Lists the immutable fields of a built-in kind that differ between `before` and `after`.
    pub fn immutable_changes(&self, before: &Object, after: &Object) -> Vec<FieldPath> {
        if self.root().is_built_in() { immutable::changes(before, after) } else { Vec::new() }
    }

    /// Whether the server's message is that of a transition rule, which compares a value with `oldSelf`.
    pub fn is_transition_message(&self, server_message: &str) -> bool {
        self.nodes
            .iter()
            .flat_map(|node| &node.transitions)
            .any(|rule| server_message.ends_with(&rule.message))
    }
}

/// A position in a schema. Stepping outside what it describes gives [`Form::Any`].
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    schema: &'a Schema,
    id: NodeId,
    is_atomic: bool,
    is_in_map: bool,
}

impl<'a> Shape<'a> {
    fn node(self) -> &'a SchemaNode {
        &self.schema.nodes[self.id]
    }

    pub fn form(self) -> &'a Form {
        &self.node().form
    }

    pub fn is_built_in(self) -> bool {
        self.node().built_in
    }

    /// Gives a built-in type's name, such as `core.PodSpec`, or else `""`.
    pub fn type_name(self) -> &'a str {
        self.node().type_name.as_deref().unwrap_or_default()
    }

    pub fn field(self, name: &str) -> Option<&'a Field> {
        match self.form() {
            Form::Struct { fields, .. } => fields.get(name),
            _ => None,
        }
    }

    /// Gives the shape of a struct's field or a map's value.
    pub fn child(self, name: &str) -> Self {
        match (self.form(), self.field(name)) {
            (Form::Map(values), _) => Self { is_in_map: true, ..self.step(*values, None) },
            (_, Some(field)) => self.step(field.node, field.is_atomic),
            _ => self.step(ANY, None),
        }
    }

    /// Gives the shape of a list's entries.
    pub fn item(self) -> Self {
        self.step(if let Form::List(items, _) = self.form() { *items } else { ANY }, None)
    }

    fn step(self, id: NodeId, is_atomic: Option<bool>) -> Self {
        Self { id, is_atomic: is_atomic.unwrap_or(self.schema.nodes[id].is_atomic), is_in_map: false, ..self }
    }

    /// Whether this map or struct is replaced whole.
    pub fn is_atomic(self) -> bool {
        self.is_atomic
    }

    /// Gives the power of ten to which the server rounds a quantity up. A map of quantities is a list of
    /// resources, which is rounded to thousandths.
    pub fn precision(self) -> i32 {
        if self.is_in_map { -3 } else { -9 }
    }

    /// Whether the field `name` is free-form, or nullable with a default, so that a null there means something.
    pub fn holds_null(self, name: &str) -> bool {
        match self.form() {
            Form::Struct { fields, open } => match fields.get(name) {
                Some(field) => field.is_nullable && field.default.is_some(),
                None => *open && self.id != self.schema.root,
            },
            form => matches!(form, Form::Any),
        }
    }

    /// Whether `stored` is only how the server prints this field when it is unset. Before 1.34, every template
    /// has `creationTimestamp: null`.
    pub fn prints_unset_as(self, name: &str, stored: &Value) -> bool {
        stored.is_null() && self.is_built_in() && self.field(name).is_some()
    }

    /// Gives the `enum` of a built-in string.
    pub fn choices(self) -> &'a [String] {
        &self.node().choices
    }

    pub fn is_32_bit(self) -> bool {
        self.node().is_32_bit
    }

    pub fn transitions(self) -> &'a [Transition] {
        &self.node().transitions
    }

    /// Gives the server's default for the field `name`, if that is known. `siblings` is the value of this
    /// struct.
    pub fn default_of(self, name: &str, siblings: &Value) -> Option<Value> {
        let field = self.field(name)?;
        defaults::of(self.schema.root().type_name(), self.type_name(), name, siblings)
            .or_else(|| field.default.clone())
    }

    /// Lists the fields of this struct whose default follows from other fields, each with those source
    /// fields.
    pub fn derived_fields(self) -> impl Iterator<Item = (&'static str, &'static [&'static str])> + 'a {
        let rows = defaults::DERIVED.iter().filter(move |row| row.0 == self.type_name());
        rows.map(|(_, field, sources)| (*field, *sources))
    }

    pub fn list_type(self) -> &'a ListType {
        if let Form::List(_, list_type) = self.form() { list_type } else { &ListType::Atomic }
    }

    /// Whether giving `value` to this struct's field `name` is the same as leaving the field out.
    pub fn drops(self, name: &str, value: &Value) -> bool {
        if value.is_null() || !self.is_built_in() || self.field(name).is_none() {
            return value.is_null() && !self.holds_null(name);
        }
        match (self.child(name).form(), value) {
            (Form::Any | Form::Quantity, _) => false,
            (Form::Map(_), Value::Object(map)) => map.values().all(Value::is_null),
            (_, Value::Array(items)) => items.is_empty(),
            _ => zero_values::is_dropped(self.type_name(), name, value),
        }
    }
}
