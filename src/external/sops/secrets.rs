//! Finds the values of a decrypted document that must be masked.

use serde_json::Value;

use super::without_comments;

/// However Jsonnet rounds and prints a large number, this many of its first digits stay.
const EXACT_DIGITS: usize = 13;

/// The values that were encrypted, less those that only say which object a document is.
pub fn secrets_of(encrypted: &Value, plain: &Value) -> Vec<String> {
    let mut found = Vec::new();
    let mut pending = Vec::new();
    let is_an_object = plain["apiVersion"].is_string() && plain["kind"].is_string();
    if is_an_object {
        for (name, field) in plain.as_object().into_iter().flatten() {
            if !["apiVersion", "kind", "metadata", "type"].contains(&name.as_str()) {
                pending.push((&encrypted[name], field));
            }
        }
        pending.push((&encrypted["metadata"]["annotations"], &plain["metadata"]["annotations"]));
    } else {
        pending.push((encrypted, plain));
    }
    while let Some((encrypted, plain)) = pending.pop() {
        match plain {
            _ if encrypted == plain => {}
            Value::Object(fields) => {
                pending.extend(fields.iter().map(|(name, field)| (&encrypted[name], field)))
            }
            Value::Array(items) => {
                let encrypted_items = without_comments(encrypted).chain(std::iter::repeat(&Value::Null));
                pending.extend(encrypted_items.zip(items));
            }
            Value::String(text) => {
                found.extend(long_strings_in(text));
                found.push(text.clone());
            }
            Value::Number(number) => {
                let text = number.to_string();
                found.extend(text.get(..EXACT_DIGITS).map(String::from));
                found.push(text);
            }
            Value::Null | Value::Bool(_) => {}
        }
    }
    found
}

/// The long strings within a value that is JSON itself, as a cloud's key file is.
/// Its short strings are seldom the secret.
fn long_strings_in(text: &str) -> Vec<String> {
    const SHORTEST: usize = 8;
    let mut found = Vec::new();
    let mut pending = Vec::from_iter(text.parse::<Value>().ok());
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => pending.extend(fields.into_values()),
            Value::String(text) if text.len() >= SHORTEST => found.push(text),
            _ => {}
        }
    }
    found
}
