//! Rewrites source around jrsonnet's faults before it is parsed. Line numbers stay as they are.

mod wrap;

use super::scan::{Token, tokens};

/// Starts the path of an `importstr` or `importbin`, whose file must not be mended:
/// the resolver is not told which kind of import it serves. No real path holds this character.
pub const DATA_MARK: char = '\0';

/// Mended code without what was added to it, and where `offset` lies in that.
pub fn as_written(code: &str, offset: usize) -> (String, usize) {
    let (mut written, mut rest, mut moved) = (String::new(), code, 0);
    while let Some(c) = rest.chars().next() {
        let addition = wrap::ADDITIONS.iter().find(|addition| rest.starts_with(**addition));
        rest = &rest[addition.map_or(c.len_utf8(), |addition| addition.len())..];
        if addition.is_none() && c != DATA_MARK {
            written.push(c);
        }
        if code.len() - rest.len() <= offset {
            moved = written.len();
        }
    }
    (written, moved)
}

pub fn mend(code: &str) -> String {
    let code = code.replace("\r\n", "\n");
    let wrapping = wrap::plan(&code);
    let mut out = String::with_capacity(code.len());
    let mut imports_data = false;
    for (token, range) in tokens(&code) {
        out.extend(wrapping.before(range.start));
        let (text, start) = (&code[range.clone()], out.len());
        match token {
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
        out.extend(wrapping.after(range.start));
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

    #[rstest]
    fn leaves_text_alone(
        #[values(
            "'/** a **/'",
            r"@'\/ '' /***/'",
            "|||\n  '\\/' /***/ importstr 'a'\n|||",
            "# /***/",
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

        #[test]
        fn additions_come_off_again(code in r"([\[\]()%a.,-]| for | tailstrict| importstr 'é'){0,20}") {
            let mended = mend(&code);
            prop_assert_eq!(as_written(&mended, mended.len()), (code.clone(), code.len()));
        }
    }
}
