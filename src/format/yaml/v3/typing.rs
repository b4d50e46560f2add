//! What a scalar means. Unlike in v2, `yes` and `off` are text, and a date is a timestamp.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use granit_parser::{ScalarStyle, Tag};
use serde_json::Value;

use crate::format::yaml::scalar::{self, Plain};
use crate::format::yaml::timestamp;

/// The name of a YAML type, such as `int`, and the value in JSON.
pub type Typed = (&'static str, Value);

pub fn resolve(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Typed, String> {
    let is_plain = matches!(style, ScalarStyle::Plain { .. });
    // A bare `!` counts for nothing.
    let Some(tag) = tag.filter(|tag| tag.original() != "!") else {
        return match text {
            "<<" if is_plain => Ok(("merge", text.into())),
            _ if is_plain => untagged(text),
            _ => Ok(("str", text.into())),
        };
    };
    match &*tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default() {
        "str" => Ok(("str", text.into())),
        "merge" => Ok(("merge", text.into())),
        "binary" => Ok(("binary", binary(text)?.into())),
        wanted @ ("null" | "bool" | "int" | "float" | "timestamp") => match untagged(text)? {
            typed if typed.0 == wanted || (typed.0, wanted) == ("int", "float") => Ok(typed),
            _ => Err(format!("the value is not a !!{wanted}")),
        },
        _ => Ok(("unknown", text.into())),
    }
}

fn untagged(text: &str) -> Result<Typed, String> {
    let as_text = || ("str", text.into());
    if let Some(typed) = odd_integer(text) {
        return Ok(typed);
    }
    Ok(match scalar::resolve(text) {
        Plain::NotFinite => return Err(scalar::NOT_FINITE.into()),
        Plain::Text => timestamp::to_rfc_3339(text).map_or_else(as_text, |time| ("timestamp", time.into())),
        Plain::Typed(Value::Null) => ("null", Value::Null),
        Plain::Typed(Value::Bool(flag)) if text.eq_ignore_ascii_case(&flag.to_string()) => {
            ("bool", flag.into())
        }
        Plain::Typed(Value::Bool(_)) => as_text(),
        Plain::Typed(number) if scalar::integer(&text.replace('_', "")).is_some() => ("int", number),
        // The sign shows when the value is written again.
        Plain::Typed(number) if number == 0 && text.starts_with('-') => ("float", (-0.0).into()),
        Plain::Typed(number) => ("float", number),
    })
}

/// v3's reading of the signed integers that [`scalar::resolve`] reads in another way.
pub fn odd_integer(text: &str) -> Option<Typed> {
    if !text.starts_with(['0', '+']) {
        return None;
    }
    let bare = text.replace('_', "");
    if let Some(digits) = bare.strip_prefix("0o").filter(|digits| digits.starts_with(['+', '-'])) {
        return i64::from_str_radix(digits, 8).ok().map(|n| ("int", n.into()));
    }
    // Above 63 bits an integer may not have a plus sign, though a float may.
    let is_too_large = bare.starts_with('+') && scalar::integer(&bare).is_some_and(|n| !n.is_i64());
    is_too_large.then(|| bare.parse::<f64>().map_or(("str", text.into()), |n| ("float", n.into())))
}

fn binary(text: &str) -> Result<String, String> {
    const LENIENT: GeneralPurpose =
        GeneralPurpose::new(&STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));
    let bytes =
        LENIENT.decode(text.replace(['\r', '\n'], "")).map_err(|_| "a !!binary value is not base64")?;
    // Go replaces each invalid byte, where Rust replaces each run of them.
    let chunks = bytes.utf8_chunks();
    Ok(chunks.map(|chunk| chunk.valid().to_owned() + &"\u{fffd}".repeat(chunk.invalid().len())).collect())
}
