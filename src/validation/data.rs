//! ConfigMaps and Secrets. A Secret's `stringData` counts as its `data`.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::field::Field;
use super::syntax::DATA_KEY;
use super::{Rule, rule};

const SECRET: &[&str] = &["core.Secret"];
const MAX_BYTES: usize = 1 << 20;

/// Maps each key of a ConfigMap or Secret to its bytes, unless they cannot be decoded, and to its field.
fn contents<'a>(object: &Field<'a>) -> BTreeMap<&'a str, (Option<Vec<u8>>, Field<'a>)> {
    let is_secret = object.inspection.object.is_secret();
    let [encoded, plain] = if is_secret { ["data", "stringData"] } else { ["binaryData", "data"] };
    let decode = |text: &str| BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok();
    let encoded = object.at(encoded).entries().map(|(key, value)| (key, (decode(value.text()), value)));
    encoded
        .chain(object.at(plain).entries().map(|(key, value)| (key, (Some(value.text().into()), value))))
        .collect()
}

/// Checks that a Secret has the keys that its `type` requires.
fn typed_keys(secret: &Field) {
    let (needed, needs_all): (&[_], _) = match secret.at("type").text() {
        "kubernetes.io/tls" => (&["tls.crt", "tls.key"], true),
        "kubernetes.io/basic-auth" => (&["username", "password"], false),
        "kubernetes.io/ssh-auth" => (&["ssh-privatekey"], true),
        "kubernetes.io/dockercfg" => (&[".dockercfg"], true),
        "kubernetes.io/dockerconfigjson" => (&[".dockerconfigjson"], true),
        _ => return,
    };
    let contents = contents(secret);
    let missing = Vec::from_iter(needed.iter().copied().filter(|key| !contents.contains_key(key)));
    if missing.len() == needed.len() || needs_all && !missing.is_empty() {
        let keys = missing.join(if needs_all { " and " } else { " or " });
        secret.at("type").reject(format!("a Secret of this type needs the key {keys}"));
    }
    match contents.get(needed[0]) {
        Some((Some(bytes), field_of_key)) if needed[0].starts_with(".docker") => {
            let value = serde_json::from_str::<serde_json::Value>(&String::from_utf8_lossy(bytes));
            field_of_key.reject_if(
                !value.is_ok_and(|value| value.is_object() || value.is_null()),
                "it must hold a JSON object",
            );
        }
        Some((Some(bytes), field_of_key)) if needed[0].starts_with("ssh") => {
            field_of_key.reject_if(bytes.is_empty(), "it may not be empty")
        }
        _ => {}
    }
}

pub const RULES: &[Rule] = &[
    rule("data-key", &["core.ConfigMap", "core.Secret"], |at| {
        ["binaryData", "data", "stringData"].into_iter().for_each(|field| at.at(field).keys_are(DATA_KEY));
        for (key, entry) in at.at("binaryData").entries() {
            entry.reject_if(at.value["data"].get(key).is_some(), "data has the same key");
        }
    }),
    rule("data-size", &["core.ConfigMap", "core.Secret"], |at| {
        let bytes: usize = contents(at).values().map(|(bytes, _)| bytes.as_ref().map_or(0, Vec::len)).sum();
        at.reject_if(bytes > MAX_BYTES, "its values may have at most 1 MiB together");
    }),
    rule("secret-keys", SECRET, typed_keys),
    rule("token-account", SECRET, |at| {
        if at.at("type").text() == "kubernetes.io/service-account-token" {
            at.at("metadata.annotations").key("kubernetes.io/service-account.name").required();
        }
    }),
];
