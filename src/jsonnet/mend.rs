//! Rewrites source around jrsonnet's faults before it is parsed. Line numbers stay as they are.

use std::collections::HashSet;

use super::scan::{Token, tokens};

/// Starts the path of an `importstr` or `importbin`, whose file must not be mended:
/// the resolver is not told which kind of import it serves. No real path holds this character.
pub const DATA_MARK: char = '\0';

/// jrsonnet tries an array comprehension eagerly, and again lazily if that fails. An error under
/// n comprehensions then takes 2^n steps to surface, and endless recursion never does. So each
/// element is wrapped in a function, and the function of this name calls them on demand.
pub const LAZY_CALL: &str = "__lazily__";
const LAZY_OPEN: &str = " __lazily__([function(__unused__) ";
const LAZY_CLOSE: &str = "]/*__lazily__*/)";

/// Mended code without what was added to it, for showing to its author.
pub fn as_written(code: &str) -> String {
    code.replace(DATA_MARK, "").replace(LAZY_OPEN, "[").replace(LAZY_CLOSE, "]")
}

pub fn mend(code: &str) -> String {
    let code = code.replace("\r\n", "\n");
    let comprehensions = comprehension_brackets(&code);
    let mut out = String::with_capacity(code.len());
    let mut imports_data = false;
    for (token, range) in tokens(&code) {
        let (text, start) = (&code[range.clone()], out.len());
        match token {
            Token::Symbol if matches!(text, "[" | "]") && comprehensions.contains(&range.start) => {
                out += if text == "[" { LAZY_OPEN } else { LAZY_CLOSE };
            }
            // jrsonnet does not see the end of `/* … **/`, and drops code up to the next comment's end.
            Token::BlockComment if text.len() > 4 && text.ends_with("**/") => {
                out += &format!("/*{}*/", text[2..text.len() - 2].replace('*', " "));
            }
            // It also refuses the escape `\/`.
            Token::Quoted if text.contains("\\/") => {
                let parts: Vec<_> = text.split("\\\\").map(|part| part.replace("\\/", "/")).collect();
                out += &parts.join("\\\\");
            }
            _ => out += text,
        }
        match token {
            Token::Blank | Token::BlockComment => continue,
            Token::Quoted if imports_data => out.insert(start + 1, DATA_MARK),
            Token::Verbatim if imports_data => out.insert(start + 2, DATA_MARK),
            _ => {}
        }
        imports_data = matches!(text, "importstr" | "importbin");
    }
    out
}

/// The offsets of both brackets of each array comprehension.
fn comprehension_brackets(code: &str) -> HashSet<usize> {
    let (mut found, mut open) = (HashSet::new(), Vec::new());
    for (_, range) in tokens(code) {
        match &code[range.clone()] {
            bracket @ ("[" | "{" | "(") => open.push((bracket, range.start, false)),
            "for" => open.last_mut().into_iter().for_each(|(.., has_for)| *has_for = true),
            bracket @ ("]" | "}" | ")") => {
                if let (Some(("[", start, true)), "]") = (open.pop(), bracket) {
                    found.extend([start, range.start]);
                }
            }
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("/** a **/ 1 /* b */", "/*  a  */ 1 /* b */")]
    #[case("/***/ /**/", "/* */ /**/")]
    #[case(r"'\/' + '\\/' + '\\\/'", r"'/' + '\\/' + '\\/'")]
    #[case(
        "importstr /* c */ 'a' + import 'b' + importbin @\"c\"",
        "importstr /* c */ '\0a' + import 'b' + importbin @\"\0c\""
    )]
    #[case("|||\r\n  a\r\n\r\n|||", "|||\n  a\n\n|||")]
    #[case("// it's\n/***/", "// it's\n/* */")]
    #[case("|||\n  it's\n  |||\n |||/***/", "|||\n  it's\n  |||\n |||/* */")]
    fn mends_code(#[case] code: &str, #[case] mended: &str) {
        assert_eq!(mend(code), mended);
    }

    #[test]
    fn wraps_the_elements_of_a_comprehension() {
        let code = "[[a][0] for a in [1]]";
        assert_eq!(mend(code), " __lazily__([function(__unused__) [a][0] for a in [1]]/*__lazily__*/)");
        assert_eq!(as_written(&mend(code)), code);
    }

    #[rstest]
    fn leaves_text_alone(
        #[values(
            "'/** a **/'",
            r"@'\/ '' /***/'",
            "|||\n  '\\/' /***/ importstr 'a'\n|||",
            "# /***/",
            "[{[k]: 1 for k in ['for']}, format]",
            "{my_importstr: 'a'}"
        )]
        code: &str,
    ) {
        assert_eq!(mend(code), code);
    }

    proptest! {
        #![proptest_config(crate::seeded::cases(2000))]

        #[test]
        fn keeps_the_lines_of_any_text(code in r#"([/*'"@\\|\n é#]|\|\|\||importstr){0,30}"#) {
            prop_assert_eq!(mend(&code).matches('\n').count(), code.matches('\n').count());
        }
    }
}
