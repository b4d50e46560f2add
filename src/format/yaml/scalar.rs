//! What an unquoted scalar means: YAML 1.1 as go-yaml reads it.

use serde_json::Value;

use crate::format::json;

pub const NOT_FINITE: &str = "JSON has no infinity or NaN; quote the value";

#[derive(Debug, PartialEq)]
pub enum Plain {
    Text,
    Typed(Value),
    /// `.inf` or `.nan`, which JSON cannot hold.
    NotFinite,
}

pub fn resolve(text: &str) -> Plain {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Plain::Typed(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Plain::Typed(true.into())
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Plain::Typed(false.into())
        }
        ".nan" | ".NaN" | ".NAN" => Plain::NotFinite,
        _ if matches!(unsigned(text), ".inf" | ".Inf" | ".INF") => Plain::NotFinite,
        _ if text.starts_with('.') => {
            without_separators(text).and_then(|bare| float(&bare)).map_or(Plain::Text, Plain::Typed)
        }
        _ if starts_like_a_number(text) => {
            let bare = text.replace('_', "");
            integer(&bare).or_else(|| float(&bare)).map_or(Plain::Text, Plain::Typed)
        }
        _ => Plain::Text,
    }
}

pub fn starts_like_a_number(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c))
}

/// Go's `ParseFloat` allows an underscore only between two digits.
pub fn without_separators(text: &str) -> Option<String> {
    let is_digit = |c: char| c.is_ascii_digit();
    let is_between = |at: usize| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    text.match_indices('_').all(|(at, _)| is_between(at)).then(|| text.replace('_', ""))
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

pub fn integer(text: &str) -> Option<Value> {
    // go-yaml allows a sign after this one prefix.
    if let Some(bits) = text.strip_prefix("0b").filter(|bits| bits.starts_with(['+', '-'])) {
        return i64::from_str_radix(bits, 2).ok().map(Value::from);
    }
    let magnitude = unsigned(text);
    let (radix, digits) = match magnitude.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &magnitude[2..]),
        [b'0', b'o' | b'O', ..] => (8, &magnitude[2..]),
        [b'0', b'b' | b'B', ..] => (2, &magnitude[2..]),
        [b'0', ..] => (8, magnitude),
        _ => (10, magnitude),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    if text.starts_with('-') {
        0_i64.checked_sub_unsigned(magnitude).map(Value::from)
    } else {
        Some(magnitude.into())
    }
}

fn float(text: &str) -> Option<Value> {
    text.parse().ok().filter(|n: &f64| n.is_finite()).map(json::number)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("0644", json!(420))]
    #[case("0o17", json!(15))]
    #[case("-0x1F", json!(-31))]
    #[case("0b11", json!(3))]
    #[case("0b-1", json!(-1))]
    #[case(".2_5", json!(0.25))]
    #[case("089", json!(89))]
    #[case("1_000", json!(1000))]
    #[case("1e3", json!(1000))]
    #[case("+.5", json!(0.5))]
    #[case("9007199254740993", json!(9007199254740993_i64))]
    #[case("-9223372036854775808", json!(i64::MIN))]
    #[case("Off", json!(false))]
    #[case("~", json!(null))]
    fn types_what_kubectl_types(#[case] text: &str, #[case] value: Value) {
        assert_eq!(resolve(text), Plain::Typed(value));
    }

    #[rstest]
    fn leaves_the_rest_as_text(
        #[values(
            "oN",
            "_1",
            "1:30",
            "2024-01-02",
            "=",
            "12e03456",
            "nan",
            "-inf",
            "0x",
            "0x+1",
            "1.2.3",
            "-",
            "."
        )]
        text: &str,
    ) {
        assert_eq!(resolve(text), Plain::Text);
    }
}
