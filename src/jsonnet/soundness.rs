//! What must hold of the parser and the lowering for any text. Property tests and `tests/fuzz` both check it.

use jrsonnet_ir::Source;
use jrsonnet_ir_parser::ParserSettings;

use super::lower::{self, LongSums, Marks, TableEntry, Unit};
use super::syntax::{self, Program};

/// Panics if anything is amiss, and says whether `text` is a program.
pub fn check(text: &str) -> bool {
    let program = match Program::parse(text) {
        Ok(program) => program,
        Err(compile_error) => {
            assert!(syntax::excerpt(text, compile_error.at as usize).ends_with('^'));
            return false;
        }
    };
    for id in program.tree.ids() {
        let node = &program.tree[id];
        assert!(node.span.contains(node.at) && !program.source(node.span).is_empty());
    }
    let anywhere = (0..text.len() as u32).collect();
    for (marks, sums) in [(Marks::None, LongSums::new()), (Marks::Fields { elements: true }, anywhere)] {
        check_unit(&program, &marks, &sums, &lower::whole(&program, &marks, &sums), 0);
    }
    true
}

fn check_unit(program: &Program, marks: &Marks, sums: &LongSums, unit: &Unit, depth: u8) {
    let settings = ParserSettings { source: Source::new_virtual("unit".into(), unit.code.as_str().into()) };
    if let Err(error) = jrsonnet_ir_parser::parse(&unit.code, &settings) {
        panic!("jrsonnet refuses {}: {error:?}", unit.code);
    }
    // This also shows that the unit uses no variable but its table. Lowering may add to the nesting.
    if let Err(compile_error) = Program::parse(&format!("local {} = [];{}", program.free_prefix, unit.code)) {
        assert!(compile_error.message.contains("limit"), "{}: {compile_error:?}", unit.code);
    }
    assert!(unit.calls.iter().all(|(at, _)| unit.code[*at as usize..].starts_with('(')));
    assert!(unit.calls.is_sorted_by_key(|(at, _)| *at));
    for site in &unit.sites {
        assert!(program.text.is_char_boundary(site.at as usize));
        if let TableEntry::Deferred(id) = site.entry {
            check_unit(program, marks, sums, &lower::deferred(program, marks, sums, id, depth), depth + 1);
        }
    }
}
