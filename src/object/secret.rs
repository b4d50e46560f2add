//! What is particular to Secrets.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{Object, as_map};

/// Moves a Secret's `stringData` into `data`, as the server does.
pub fn fold_string_data(object: &mut Object) {
    if !object.is_secret() {
        return;
    }
    let fields = as_map(&mut object.0);
    let Some(Value::Object(entries)) = fields.remove("stringData") else {
        return;
    };
    for (key, value) in entries {
        let data = as_map(fields.entry("data").or_insert(Value::Null));
        match value {
            Value::String(text) => drop(data.insert(key, BASE64_STANDARD.encode(text).into())),
            other => drop(data.entry(key).or_insert(other)),
        }
    }
}

/// `text` without the values of `object`, if that is a Secret: webhooks may quote them.
pub fn scrub(text: &str, object: &Object) -> String {
    // Shorter values would match ordinary words, and so be given away.
    const SHORTEST: usize = 4;
    let mut forms = Vec::new();
    let data = object["data"].as_object().filter(|_| object.is_secret());
    for encoded in data.into_iter().flat_map(|data| data.values()).filter_map(Value::as_str) {
        let plain = BASE64_STANDARD.decode(encoded).unwrap_or_default();
        let plain = String::from_utf8_lossy(&plain);
        let quoted = Value::from(&*plain).to_string();
        forms.extend([encoded, quoted.trim_matches('"')].map(String::from));
        forms.extend(plain.lines().map(String::from));
    }
    forms.retain(|form| form.len() >= SHORTEST);
    forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
    forms.iter().fold(text.to_owned(), |text, form| text.replace(form, "***"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret() -> Object {
        let fields = json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": "b2xk"}, "stringData": {"a": "say \"hi\""}});
        let mut secret = Object(fields);
        fold_string_data(&mut secret);
        secret
    }

    #[test]
    fn string_data_overrides_data() {
        assert_eq!(secret().0, json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": "c2F5ICJoaSI="}}));
    }

    #[test]
    fn values_are_scrubbed_in_each_spelling() {
        assert_eq!(scrub("denied c2F5ICJoaSI= or say \"hi\".", &secret()), "denied *** or ***.");
    }
}
