//! Which external variables a program may read.

use super::{Expression, Id, Program};

const EXT_VAR: &str = "extVar";

/// Whether `program` may call `std.extVar` with this name. A name that is computed may be any.
pub fn may_read_variable(program: &Program, name: &str) -> bool {
    if !program.text.contains(EXT_VAR) {
        return false;
    }
    let mentions = program.tree.ids().filter(|id| mentions_ext_var(program, *id)).count();
    let names = Vec::from_iter(program.tree.ids().filter_map(|id| variable_read_by(program, id)));
    names.len() < mentions || names.iter().any(|read| read == name)
}

fn mentions_ext_var(program: &Program, id: Id) -> bool {
    let node = &program.tree[id];
    match node.form {
        Expression::Member(_, field) => program.source(field) == EXT_VAR,
        Expression::String => program.string(node.span) == EXT_VAR,
        _ => false,
    }
}

/// The name in a call such as `std.extVar('name')`.
fn variable_read_by(program: &Program, id: Id) -> Option<String> {
    let Expression::Call(call) = &program.tree[id].form else { return None };
    let [(_, argument)] = call.arguments[..] else { return None };
    let argument = &program.tree[argument];
    if mentions_ext_var(program, call.callee) && matches!(argument.form, Expression::String) {
        return Some(program.string(argument.span).into());
    }
    None
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("std.extVar('tag')", true)]
    #[case("std.extVar( \"tag\" )", true)]
    #[case("std.extVar('other') + 'tag'", false)]
    #[case("std.extVar('t' + 'ag')", true)]
    #[case("local read = std.extVar; read('other')", true)]
    #[case("{ tag: 1 }", false)]
    #[case("1 // std.extVar('tag')", false)]
    fn a_variable_may_be_read_by_its_name_or_a_computed_one(#[case] text: &str, #[case] expected: bool) {
        assert_eq!(may_read_variable(&Program::parse(text).ok().unwrap(), "tag"), expected);
    }
}
