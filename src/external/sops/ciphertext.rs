//! Finds values that are still encrypted, in objects that are to be written.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::bytes::Regex;
use serde_json::Value;

use super::{CIPHERTEXT, is_for_an_operator};
use crate::format::field_path::FieldPath;
use crate::object::Object;

/// Matches the start of an encrypted value: as it is written, and in base64 at each of the three offsets.
/// A text that only names the format, as a policy or a description does, has no data after it.
static ENCRYPTED_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let plain = r"ENC\[AES256_GCM,data:[A-Za-z0-9+/,]";
    let encoded = "RU5DW0FFUzI1Nl9HQ00sZGF0YT|VOQ1tBRVMyNTZfR0NNLGRhdGE6|FTkNbQUVTMjU2X0dDTSxkYXRhO";
    Regex::new(&format!("{plain}|{encoded}")).expect("a fixed pattern")
});

fn has_ciphertext(text: &str) -> bool {
    if text.len() <= CIPHERTEXT.len() {
        return false;
    }
    match BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")) {
        Ok(decoded) => ENCRYPTED_VALUE.is_match(&decoded),
        Err(_) => ENCRYPTED_VALUE.is_match(text.as_bytes()),
    }
}

/// Whether anything within `value` is still encrypted, other than for an operator.
fn holds_ciphertext(value: &Value) -> bool {
    match value {
        Value::String(text) => has_ciphertext(text),
        Value::Array(items) => items.iter().any(holds_ciphertext),
        Value::Object(_) if is_for_an_operator(value) => false,
        Value::Object(fields) => {
            fields.iter().any(|(key, field)| has_ciphertext(key) || holds_ciphertext(field))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

/// The fields of `object` that are still encrypted. SOPS's own field `sops` counts as one field.
pub fn encrypted_fields(object: &Object) -> Vec<FieldPath> {
    let mut found = Vec::new();
    add_encrypted_fields(object, FieldPath::default(), &mut found);
    found
}

fn add_encrypted_fields(value: &Value, path: FieldPath, found: &mut Vec<FieldPath>) {
    if !holds_ciphertext(value) {
        return;
    }
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                add_encrypted_fields(item, path.child(index), found);
            }
        }
        Value::Object(fields)
            if path != FieldPath::keys(&["sops"]) && !fields.keys().any(|key| has_ciphertext(key)) =>
        {
            for (key, field) in fields {
                add_encrypted_fields(field, path.child(key.as_str()), found);
            }
        }
        _ => found.push(path),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    const VALUE: &str = "ENC[AES256_GCM,data:Tr7o,iv:1=,tag:k=,type:str]";

    #[rstest]
    fn ciphertext_is_found_within_text_and_base64(#[values("", "a", "me", "url=")] before: &str) {
        let text = format!("{before}{VALUE}!");
        let encoded = BASE64_STANDARD.encode(&text);
        let wrapped = format!("{}\n{}", &encoded[..12], &encoded[12..]);
        for spelling in [text, format!("Basic {encoded}"), BASE64_STANDARD.encode(&encoded), encoded, wrapped]
        {
            let object = Object(json!({"spec": {"args": ["plain", spelling]}}));
            assert_eq!(encrypted_fields(&object), ["spec.args[1]".parse().unwrap()], "{spelling}");
        }
    }

    #[rstest]
    #[case(json!({"pattern": "ENC[AES256_GCM,*"}))]
    #[case(json!({"description": "a value such as ENC[AES256_GCM,data:...]"}))]
    #[case(json!({"kind": "SopsSecret", "spec": VALUE}))]
    #[case(json!({"manifest": {"kind": "SopsSecret", "spec": VALUE}}))]
    fn the_formats_name_and_an_operators_object_pass(#[case] object: Value) {
        assert!(!holds_ciphertext(&object));
    }
}
