//! The `parse*` and decoding functions. Their errors never quote the text, which may be a Secret's.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use jrsonnet_evaluator::function::builtin;
use jrsonnet_evaluator::{IBytes, IStr, ObjValueBuilder, Result, Val};
use serde_json::Value;

use crate::format::yaml;
use crate::jsonnet::cause::plain;
use crate::jsonnet::convert::from_json;

pub fn install(std: &mut ObjValueBuilder) {
    std.method("parseJson", parse_json {});
    std.method("parseYaml", parse_yaml {});
    std.method("parseInt", parse_int {});
    std.method("parseOctal", parse_octal {});
    std.method("parseHex", parse_hex {});
    std.method("base64Decode", base64_decode {});
    std.method("base64DecodeBytes", base64_decode_bytes {});
    std.method("decodeUTF8", decode_utf8 {});
}

pub fn read_json(text: &str) -> Result<Value> {
    serde_json::from_str(text).map_err(|cause| plain!("cannot parse JSON: {cause}"))
}

#[builtin]
fn parse_json(str: IStr) -> Result<Val> {
    read_json(&str).map(from_json)
}

#[builtin]
fn parse_yaml(str: IStr) -> Result<Val> {
    yaml::read_as_jsonnet(&str).map(from_json).map_err(|cause| plain!("cannot parse YAML: {cause}"))
}

#[builtin]
fn parse_int(str: IStr) -> Result<f64> {
    str.parse::<i64>().map(|n| n as f64).map_err(|_| plain!("the text is not a base 10 integer of 64 bits"))
}

#[builtin]
fn parse_octal(str: IStr) -> Result<f64> {
    natural(&str, 8)
}

#[builtin]
fn parse_hex(str: IStr) -> Result<f64> {
    natural(&str, 16)
}

fn natural(text: &str, base: u32) -> Result<f64> {
    let value =
        text.chars().try_fold(0.0, |sum, c| Some(sum * f64::from(base) + f64::from(c.to_digit(base)?)));
    match value {
        Some(value) if !text.is_empty() => Ok(value),
        _ => Err(plain!("the text is not a base {base} integer")),
    }
}

#[builtin]
fn base64_decode(str: IStr) -> Result<String> {
    base64_decode_bytes(str).map(decode_utf8)
}

/// Go skips line breaks, and does not mind spare bits.
#[builtin]
fn base64_decode_bytes(str: IStr) -> Result<IBytes> {
    const LENIENT: GeneralPurpose =
        GeneralPurpose::new(&STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));
    let bytes =
        LENIENT.decode(str.replace(['\r', '\n'], "")).map_err(|_| plain!("the text is not base64"))?;
    Ok(bytes.as_slice().into())
}

/// Go replaces each invalid byte, where Rust replaces each run of them.
#[builtin]
fn decode_utf8(arr: IBytes) -> String {
    let mut text = String::with_capacity(arr.len());
    for chunk in arr.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    text
}
