//! YAML byte for byte as kubecfg's `manifestYaml` writes it, which is by way of JSON and go-yaml v2.
//! It quotes only what go-yaml itself would retype, where [`super::write`] allows for other readers.

use std::collections::VecDeque;
use std::sync::LazyLock;

use libyaml_safer::ScalarStyle;
use regex::Regex;
use serde_json::Value;

use super::scalar::{self, Plain};
use super::timestamp;
use super::write::{emit_document, styled};
use crate::json;

pub fn marshal(mut value: Value) -> String {
    reread_numbers(&mut value);
    // go-yaml escapes emoji and the like as `\U0001F600`, and our emitter cannot be told to. So each
    // stands in as two characters that it does escape, and that take as many bytes and columns.
    let json = value.to_string();
    let unused =
        |code: &u8| !json.contains(&format!("x{code:02X}")) && !json.contains(&format!("u{code:04x}"));
    let stand_in = (0x0e..0x1b).find(unused);
    let mut hidden = VecDeque::new();
    let out = emit_document(&value, &mut |text| {
        let mut emitted = String::with_capacity(text.len());
        for c in text.chars() {
            match stand_in {
                Some(code) if c > '\u{ffff}' => {
                    hidden.push_back(c);
                    emitted.extend([code.into(), '\u{ffff}']);
                }
                _ => emitted.push(c),
            }
        }
        styled(&emitted, style(text))
    });
    let Some(code) = stand_in else { return out };
    let stand_in = format!("\\x{code:02X}\\uFFFF");
    let escape = |c: char| format!("\\U{:08X}", u32::from(c));
    out.split(&stand_in)
        .map(|part| part.to_owned() + &hidden.pop_front().map(escape).unwrap_or_default())
        .collect()
}

/// On the way through JSON, a whole number becomes an integer if it fits in 64 bits.
fn reread_numbers(value: &mut Value) {
    match value {
        Value::Number(number) => {
            if let Plain::Typed(reread) = scalar::resolve(&json::go_number(number)) {
                *value = reread;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(reread_numbers),
        Value::Object(map) => map.values_mut().for_each(reread_numbers),
        _ => {}
    }
}

fn style(text: &str) -> ScalarStyle {
    if text.contains('\n') {
        ScalarStyle::Literal
    } else if is_retyped(text) {
        ScalarStyle::DoubleQuoted
    } else {
        ScalarStyle::Plain
    }
}

/// Whether go-yaml quotes this string, lest it be read as another type.
pub(super) fn is_retyped(text: &str) -> bool {
    static BASE_60: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?$").expect("a fixed pattern")
    });
    scalar::resolve(text) != Plain::Text
        || scalar::starts_like_a_number(text)
            && (BASE_60.is_match(text) || timestamp::to_rfc_3339(text).is_some())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(json!([1e6, 1e19, 1e20, -0.0, 1234567.5]), "- 1000000\n- 10000000000000000000\n- 1e+20\n- 0\n- 1.2345675e+06\n")]
    #[case(json!(["=", "<<", "1e999", "2023-02-29"]), "- =\n- <<\n- 1e999\n- 2023-02-29\n")]
    #[case(json!(["on", "1:30", "2024-02-29"]), "- \"on\"\n- \"1:30\"\n- \"2024-02-29\"\n")]
    #[case(json!({"😀": "é\n🚀", "a": "\\x0E\\uFFFF"}), "\"\\U0001F600\": \"é\\n\\U0001F680\"\na: \\x0E\\uFFFF\n")]
    fn writes_as_go_yaml_does(#[case] value: Value, #[case] text: &str) {
        assert_eq!(marshal(value), text);
    }
}
