//! Rewrites source around jrsonnet's faults before it is parsed. Line numbers stay as they are.

use super::scan::{Token, tokens};

/// Starts the path of an `importstr` or `importbin`, whose file must not be mended:
/// the resolver is not told which kind of import it serves. No real path holds this character.
pub const DATA_MARK: char = '\0';

pub fn mend(code: &str) -> String {
    let code = code.replace("\r\n", "\n");
    let mut out = String::with_capacity(code.len());
    let mut imports_data = false;
    for (token, range) in tokens(&code) {
        let (text, start) = (&code[range], out.len());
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
    }
}
