//! The value of plain data, built without jrsonnet's parser. Most of a large CRD or dashboard is that.

use jrsonnet_evaluator::{NumValue, ObjValue, Val};

use crate::jsonnet::syntax::{Expression, Id, Program};

/// `id` must be a constant.
pub fn value(program: &Program, id: Id) -> Val {
    let number = |id: Id, sign: f64| {
        let number = program.number(program.tree[id].span).and_then(|number| NumValue::new(sign * number));
        number.map_or(Val::Null, Val::Num)
    };
    let node = &program.tree[id];
    match &node.form {
        Expression::Boolean => Val::Bool(program.source(node.span) == "true"),
        Expression::Number => number(id, 1.0),
        Expression::Unary(_, operand) => number(*operand, -1.0),
        Expression::String => Val::string(&*program.string(node.span)),
        Expression::Array(items) => Val::Arr(items.iter().map(|item| value(program, *item)).collect()),
        Expression::Object(written) => {
            let mut object = ObjValue::builder_with_capacity(written.fields.len());
            for field in &written.fields {
                object.field(&*program.string(field.name)).value(value(program, field.value));
            }
            Val::Obj(object.build())
        }
        _ => Val::Null,
    }
}
