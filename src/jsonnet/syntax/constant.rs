//! Finds the expressions that are plain data, as JSON is: they use nothing and cannot fail.

use std::collections::HashSet;

use super::{Expression, Id, ObjectLiteral, Program, Span};

/// Says for each node whether it is plain data. A Secret's parts are left out, since their evaluation is
/// watched.
pub fn find(program: &Program) -> Vec<bool> {
    let mut found: Vec<bool> = Vec::with_capacity(program.tree.ids().len());
    for id in program.tree.ids() {
        let node = &program.tree[id];
        let is_constant = |id: Id| found[id.index()];
        found.push(match &node.form {
            Expression::Null | Expression::Boolean | Expression::String => true,
            Expression::Number => program.number(node.span).is_some(),
            Expression::Unary('-', operand) => {
                matches!(program.tree[*operand].form, Expression::Number) && is_constant(*operand)
            }
            Expression::Array(items) => {
                items.iter().copied().all(is_constant) && !program.lies_in_secret(node.at)
            }
            Expression::Object(object) => {
                object.fields.iter().all(|field| is_constant(field.value))
                    && has_only_plain_fields(program, object)
                    && !program.lies_in_secret(node.at)
            }
            _ => false,
        });
    }
    found
}

fn has_only_plain_fields(program: &Program, object: &ObjectLiteral) -> bool {
    let mut seen = HashSet::new();
    let mut is_new = |name: Span| object.fields.len() == 1 || seen.insert(program.string(name));
    object.locals.is_empty()
        && object.assertions.is_empty()
        && object.loops.is_empty()
        && object
            .fields
            .iter()
            .all(|field| field.computed.is_none() && !field.adds && field.colons == 1 && is_new(field.name))
}
