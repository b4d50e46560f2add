//! What stands for encrypted values in a run that has no key.

use serde_json::Value;

use super::{CIPHERTEXT, without_comments};
use crate::base::notice::Notices;
use crate::external::digest_of;
use crate::object::secret::PLACEHOLDERS;

/// Gives an encrypted document without SOPS's metadata, and with a placeholder for each encrypted value.
pub fn with_placeholders(mut document: Value, notices: &Notices) -> Value {
    if let Value::Object(fields) = &mut document {
        fields.remove("sops");
    }
    replace_ciphertext(&mut document, notices);
    document
}

/// Replaces each encrypted value with a placeholder of its type.
///
/// A placeholder follows from the ciphertext, so that a change shows.
/// One for a string is valid both as a name and as base64.
fn replace_ciphertext(value: &mut Value, notices: &Notices) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| replace_ciphertext(field, notices)),
        Value::Array(_) => {
            let mut items = Vec::from_iter(without_comments(value).cloned());
            items.iter_mut().for_each(|item| replace_ciphertext(item, notices));
            *value = items.into();
        }
        Value::String(text) if text.starts_with(CIPHERTEXT) => {
            let digest = digest_of(text.as_bytes());
            let digits = &digest[digest.len() - 15..];
            *value = match text.rsplit("type:").next() {
                Some("bool]") => {
                    notices.warn(
                        "with --no-decrypt an encrypted boolean is false, and a change to it does not show",
                    );
                    *value = false.into();
                    return;
                }
                Some("int]" | "float]") => {
                    (10_000 + u64::from_str_radix(digits, 16).unwrap_or_default() % 50_000).into()
                }
                _ => format!("encrypted{digits}").into(),
            };
            PLACEHOLDERS.add([value.as_str().map_or_else(|| value.to_string(), String::from)]);
        }
        _ => {}
    }
}
