//! Objects and their fields.

use std::collections::HashSet;

use super::{Expected, Lowering, Marked, Operation, TableEntry};
use crate::jsonnet::syntax::{FieldDefinition, Id, ObjectLiteral, SETTINGS};

impl Lowering<'_> {
    pub(super) fn object(&mut self, at: u32, object: &ObjectLiteral) {
        let write = |writer: &mut Self| {
            if object.loops.is_empty() {
                writer.literal(object);
            } else {
                writer.repeated(|writer| writer.members_of(object));
            }
        };
        match self.possible_duplicate(at, object) {
            Some(at) => self.apply(at, Operation::Pass, write),
            None => write(self),
        }
    }

    /// What to blame if two of the fields have one name, unless they cannot.
    fn possible_duplicate(&self, at: u32, object: &ObjectLiteral) -> Option<u32> {
        if let [field] = &object.fields[..] {
            return (!object.loops.is_empty()).then_some(field.name.start);
        }
        let mut computed = None;
        let mut seen = HashSet::with_capacity(object.fields.len());
        for field in &object.fields {
            if field.computed.is_some() {
                computed = Some(if computed.is_some() { at } else { field.name.start });
            } else if !seen.insert(self.program.string(field.name)) {
                return Some(field.name.start);
            }
        }
        computed
    }

    /// A field `[name]+:` needs its name again in its value, so that is first put in a variable.
    fn literal(&mut self, object: &ObjectLiteral) {
        let mut named = object.fields.iter().filter_map(|field| Some((field, added_name(field)?))).peekable();
        if named.peek().is_some() {
            self.put("local ");
            self.separated(named, |writer, (field, name)| {
                writer.variable_of(field);
                writer.put("=");
                writer.computed_name(name);
            });
            self.put(";");
        }
        self.members_of(object);
    }

    fn members_of(&mut self, object: &ObjectLiteral) {
        self.put("{");
        for local in &object.locals {
            self.put("local ");
            self.local(local);
            self.put(",");
        }
        for assertion in &object.assertions {
            self.assertion(assertion);
            self.put(",");
        }
        // Assertions run when an object is first used, even by a function that drops its hidden fields.
        let program = self.program;
        for field in object.fields.iter().filter(|field| program.may_be_settings(field)) {
            self.declaration(field);
        }
        self.separated(&object.fields, Self::field);
        self.object_loops(&object.loops);
        // In a comprehension, that variable is one more loop.
        if let [field] = &object.fields[..]
            && !object.loops.is_empty()
            && let Some(name) = added_name(field)
        {
            self.put(" for ");
            self.variable_of(field);
            self.put(" in[");
            self.computed_name(name);
            self.put("]");
        }
        self.put("}");
    }

    /// An assertion that hands the runtime the object, and the inherited settings that `field` replaces.
    fn declaration(&mut self, field: &FieldDefinition) {
        let may_replace = !field.adds && self.program.string(field.name) == SETTINGS;
        self.put("assert ");
        self.apply(field.name.start, Operation::Declare(field.name), |writer| {
            if may_replace {
                writer.put(&format!("self,if '{SETTINGS}' in super then super.{SETTINGS}"));
            } else {
                writer.put("self,null");
            }
        });
        self.put(",");
    }

    fn variable_of(&mut self, field: &FieldDefinition) {
        self.put(&self.program.free_prefix);
        self.put(itoa::Buffer::new().format(field.name.start));
    }

    fn computed_name(&mut self, name: Id) {
        self.apply_to(self.at(name), Operation::Expect(Expected::FieldName), [name]);
    }

    /// The field's name, as an expression.
    fn key(&mut self, field: &FieldDefinition) {
        match field.computed {
            None => self.string(&self.program.string(field.name)),
            Some(_) if field.adds => self.variable_of(field),
            Some(name) => self.computed_name(name),
        }
    }

    fn field(&mut self, field: &FieldDefinition) {
        let [open, close] = if field.computed.is_some() { ["[", "]"] } else { ["", ""] };
        self.put(open);
        self.key(field);
        self.put(close);
        let is_long_sum = field.adds && self.long_sums.contains(&field.name.start);
        self.put(if is_long_sum { "+" } else { "" });
        self.put(&":::"[..field.colons.into()]);
        if !field.adds || is_long_sum {
            return self.own_value(field);
        }
        let number = self.entry(field.name.start, TableEntry::Function(Operation::Inherit));
        self.parenthesised(|writer| {
            writer.own_value(field);
            writer.put(",if ");
            writer.key(field);
            writer.put(" in super then super[");
            writer.key(field);
            writer.put("]else ");
            writer.refer(number);
        });
    }

    fn own_value(&mut self, field: &FieldDefinition) {
        let program = self.program;
        let what = || match field.computed {
            Some(_) => Marked::Computed,
            None => Marked::Field(program.string(field.name).into()),
        };
        self.marked(field.name.start, what, |writer| writer.definition(field.value));
    }
}

fn added_name(field: &FieldDefinition) -> Option<Id> {
    if field.adds { field.computed } else { None }
}
