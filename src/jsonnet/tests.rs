//! The front end alone. `tests/jsonnet` has what programs evaluate to.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use rstest::rstest;

use super::soundness::check;
use super::syntax::{self, Expression, Id, Program};
use crate::base::seeded;

/// The tree, with parentheses around each operator and its operands.
fn bracketed(program: &Program, id: Id) -> String {
    let inner = |id| bracketed(program, id);
    match program.tree[id].form {
        Expression::Binary(operator, left, right) => {
            format!("({} {} {})", inner(left), operator.symbol(), inner(right))
        }
        Expression::Unary(sign, operand) => format!("({sign}{})", inner(operand)),
        _ => program.source(program.tree[id].span).into(),
    }
}

#[rstest]
#[case("8 / -2 * 2", "((8 / (-2)) * 2)")]
#[case("~1 * 3", "((~1) * 3)")]
#[case("1 - 2 - 3 % 4", "((1 - 2) - (3 % 4))")]
#[case("!true == false", "((!true) == false)")]
#[case("1 | 2 ^ 3 & 4 == 5 < 6 << 7 + 8", "(1 | (2 ^ (3 & (4 == (5 < (6 << (7 + 8)))))))")]
#[case("true || 'a' in {} && false", "(true || (('a' in {}) && false))")]
#[case("-{}.a[0]", "(-{}.a[0])")]
#[case("1 * if true then 2 + 3", "(1 * if true then 2 + 3)")]
#[case("-std {} {}", "(-((std + {}) + {}))")]
fn operators_bind_as_specified(#[case] text: &str, #[case] wanted: &str) {
    let program = Program::parse(text).unwrap();
    assert_eq!(bracketed(&program, program.tree.root()), wanted);
}

#[rstest]
#[case(r#""a\n\u00e9\"\/""#, "a\né\"/")]
#[case(r"'\ud83d\ude00\x41'", "😀A")]
#[case(r"@'a\n''b'", "a\\n'b")]
#[case("|||\n  a\n\n   b\n|||", "a\n\n b\n")]
#[case("|||-\n\n\ta\n |||", "\na")]
fn strings_have_their_value(#[case] text: &str, #[case] wanted: &str) {
    let program = Program::parse(text).unwrap();
    assert_eq!(program.string(program.tree[program.tree.root()].span), wanted);
}

#[rstest]
#[case("{ a: [1, -2.5e1, 1_0, null, true], 'b c': { d: |||\n x\n||| } }", true)]
#[case("[1e999]", false)]
#[case("[-'a']", false)]
#[case("{ a: 1, 'a': 2 }", false)]
#[case("{ a:: 1 }", false)]
#[case("{ a+: 1 }", false)]
#[case("{ ['a']: 1 }", false)]
#[case("{ assert false }", false)]
#[case("{ a: [self] }", false)]
#[case("{ kind: 'Secret', data: { a: 'b' } }", false)]
fn plain_data_is_constant(#[case] text: &str, #[case] is_constant: bool) {
    let program = Program::parse(text).unwrap();
    assert_eq!(program.is_constant(program.tree.root()), is_constant);
}

#[rstest]
#[case("", (1, 1), "found the end of the file")]
#[case("{\n  a: 1\n  b: 2 }", (3, 3), "expected `,` or `}`")]
#[case("['é', 'open]", (1, 7), "never closed")]
#[case("1 /* open", (1, 3), "never closed")]
#[case(r"'a\d'", (1, 3), "escape is unknown")]
#[case("0755", (1, 1), "std.parseOctal")]
#[case("1.", (1, 3), "lacks a digit")]
#[case("|||\n  a\n b\n|||", (3, 1), "indented less")]
#[case("{ a: “b” }", (1, 6), "typographic quote")]
#[case("{\u{a0}}", (1, 2), "no ordinary space")]
#[case("```jsonnet\n{}", (1, 1), "code fence")]
#[case("{ if: 1 }", (1, 3), "keyword")]
#[case("import 'a' + 'b'", (1, 1), "must be one string")]
#[case("std.abs(n=1, 2)", (1, 14), "named argument")]
#[case("local a = 1, a = 2; a", (1, 14), "defined twice")]
#[case("{ local a = 'b', [a]: 1 }", (1, 19), "unknown variable")]
#[case("[x for y in x for x in []]", (1, 13), "unknown variable")]
#[case("{ [self.a]: 1 }", (1, 4), "outside an object")]
fn a_compile_error_has_its_position(
    #[case] text: &str,
    #[case] position: (usize, usize),
    #[case] cause: &str,
) {
    let compile_error = Program::parse(text).err().unwrap();
    assert_eq!(syntax::line_and_column(text, compile_error.at as usize), position, "{compile_error:?}");
    assert!(compile_error.message.contains(cause), "{compile_error:?}");
}

#[rstest]
#[case("{ a: 'other', b: f(1, HERE), c: 'other' }", "1 | b: f(1, HERE),\n  |         ^")]
#[case("local a = 'other'; [1, HERE]", "1 | [1, HERE]\n  |     ^")]
#[case("\n\t'é' + HERE { a: 'other' }", "2 | 'é' + HERE {\n  |       ^")]
fn an_excerpt_holds_one_field(#[case] text: &str, #[case] wanted: &str) {
    assert_eq!(syntax::excerpt(text, text.find("HERE").unwrap()), wanted);
}

/// Each `@` is an expression. `x` and `_0_` are defined, and it all lies in an object.
const TEMPLATES: &str = "-@ ¦ !@ ¦ ~@ ¦ @ + @ ¦ @ % @ ¦ @ * @ ¦ @ == @ ¦ @ << @ ¦ @ || @ ¦ @ in @ ¦ (@) ¦ (@).a.b \
    ¦ (@)[@] ¦ (@)[@::@] ¦ (@)(@, n=@) ¦ x(@) tailstrict ¦ super[@] ¦ [@, @] ¦ [@ for x in @ if @ for y in @] \
    ¦ { a: @, 'b'+:: @ } ¦ { [@]+: @ } ¦ { [@]+: @ for x in @ if @ } ¦ { local y = @, assert @ : @, f(z): y } \
    ¦ { kind: 'Secret', data: @ } ¦ (@) { a::: @ } ¦ local x = @, f(a=@) = a; @ ¦ function(x) @ ¦ error @ \
    ¦ if @ then @ ¦ if @ then @ else @ ¦ assert @; @";
const LEAVES: &str = "null ¦ true ¦ 1_0 ¦ 1e999 ¦ 'é\\'' ¦ @\"a\"\"\" ¦ |||\n a'\n||| ¦ x ¦ _0_ ¦ self ¦ $ \
    ¦ super.a ¦ ('a' in super) ¦ std.length ¦ std ¦ (import 'a') ¦ (importstr 'b') ¦ /* a */ 2";

fn programs() -> impl Strategy<Value = String> {
    let listed = |all: &'static str| select(all.split(" ¦ ").collect::<Vec<_>>());
    let expression = listed(LEAVES).prop_map(String::from).prop_recursive(6, 200, 3, move |inner| {
        (listed(TEMPLATES), prop::array::uniform4(inner)).prop_map(|(template, parts)| {
            let filled = template.split('@').skip(1).zip(parts).map(|(after, part)| part + after);
            template.split('@').take(1).map(String::from).chain(filled).collect()
        })
    });
    expression.prop_map(|expression| format!("local x = 1, _0_ = 2; {{ a: {expression} }}"))
}

proptest! {
    #![proptest_config(seeded::cases(1000))]

    #[test]
    fn any_program_lowers_soundly(text in programs()) {
        prop_assert!(check(&text));
    }

    #[test]
    fn a_damaged_program_is_refused_or_lowers_soundly(text in programs(), at: Index, cut in 0..4_usize, put in "[ -~é\n]{0,2}") {
        let start = text.floor_char_boundary(at.index(text.len()));
        let damaged = format!("{}{put}{}", &text[..start], &text[text.ceil_char_boundary(start + cut)..]);
        prop_assert_eq!(check(&damaged), Program::parse(&format!("({damaged}\n)")).is_ok());
    }
}
