//! Decrypts YAML and JSON by running `sops`, through pipes. Without a key, it makes placeholders.

mod ciphertext;
mod file;

use std::sync::Arc;

pub use ciphertext::encrypted_fields;
use file::{EncryptedFile, first_inexact};
use serde_json::Value;
use tokio::process::Command;

use super::{BlockingMemo, External, digest_of};
use crate::base::diagnostic::clip;
use crate::base::notice::Notices;
use crate::base::text;
use crate::format::field_path::FieldPath;
use crate::format::{json, yaml};
use crate::object::secret::{DECRYPTED, PLACEHOLDERS};

const EXACT_DIGITS: usize = 13;
const CIPHERTEXT: &str = "ENC[AES256_GCM,";

#[derive(Default)]
pub struct Sops {
    /// Present if values are replaced, and not decrypted.
    placeholders: Option<Notices>,
    /// By the encrypted text.
    plain: BlockingMemo<String, Arc<[Value]>>,
}

impl Sops {
    pub fn new(placeholders: Option<Notices>) -> Self {
        Self { placeholders, plain: BlockingMemo::default() }
    }
}

pub fn is_encrypted(document: &Value) -> bool {
    json::text(&document["sops"]["mac"]).starts_with(CIPHERTEXT)
}

pub fn may_be_encrypted(content: &[u8]) -> bool {
    text::decode(content).is_ok_and(|text| text.contains(CIPHERTEXT))
}

/// Such an object is applied as it is, and decrypted in the cluster.
pub fn is_for_an_operator(document: &Value) -> bool {
    json::text(&document["kind"]).ends_with("SopsSecret")
}

impl External {
    /// The documents of an encrypted file of values, for the function `decrypt`.
    pub fn decrypt_values(&self, text: &str) -> Result<Arc<[Value]>, String> {
        EncryptedFile::read(text)?.require_an_encrypted_value()?;
        self.decrypt(text)
    }

    /// The documents of an encrypted input file.
    pub fn decrypt(&self, text: &str) -> Result<Arc<[Value]>, String> {
        self.sops.plain.get(text.into(), || {
            let file = EncryptedFile::read(text)?;
            if !file.has_only_ordinary_objects() {
                file.require_an_encrypted_value()?;
            }
            if let Some(notices) = &self.sops.placeholders {
                return Ok(file.documents.into_iter().map(|document| with_placeholders(document, notices)).collect());
            }
            let read = if file.syntax == "json" { json::read } else { yaml::read };
            // The parser's message may quote a value.
            let plain =
                read(&self.run_sops(file.text, file.syntax)?).map_err(|_| "what sops printed cannot be read")?;
            for (encrypted, plain) in file.documents.iter().zip(plain.iter().filter(|plain| !plain.is_null())) {
                DECRYPTED.add(secrets_of(encrypted, plain));
                if let Some(path) = first_inexact(encrypted, plain, FieldPath::default()) {
                    return Err(format!(
                        "the value of `{path}` is not UTF-8 text, so its bytes would be changed; encode it in base64 before you encrypt it"
                    ));
                }
            }
            Ok(plain.into())
        })
    }

    fn run_sops(&self, text: &str, syntax: &str) -> Result<String, String> {
        let mut sops = Command::new("sops");
        sops.args(["--decrypt", "--input-type", syntax, "--output-type", syntax, "/dev/stdin"]);

        let output =
            self.output_of(&mut sops, text)?.ok_or("the program sops is not installed, or not on PATH")?;
        if !output.status.success() {
            let message = String::from_utf8_lossy(&output.stderr).replace(" | ", " ");
            let message = Vec::from_iter(message.split_whitespace()).join(" ");
            let cause = if output.status.code() == Some(128) { "has no key for it" } else { "failed" };
            return Err(format!("sops {cause}: {}", clip(&message, 1000)));
        }
        text::decode(&output.stdout).map_err(|error| error.to_string())
    }
}

/// The values that were encrypted, less those that only say which object a document is.
fn secrets_of(encrypted: &Value, plain: &Value) -> Vec<String> {
    let (mut found, mut pending) = (Vec::new(), vec![(encrypted, plain)]);
    if ["apiVersion", "kind"].iter().all(|field| plain[field].is_string()) {
        let fields = plain.as_object().into_iter().flatten();
        let content_fields =
            fields.filter(|(name, _)| !["apiVersion", "kind", "metadata", "type"].contains(&name.as_str()));
        pending = content_fields.map(|(name, field)| (&encrypted[name], field)).collect();
        pending.push((&encrypted["metadata"]["annotations"], &plain["metadata"]["annotations"]));
    }
    while let Some((encrypted, plain)) = pending.pop() {
        match plain {
            _ if encrypted == plain => {}
            Value::Object(fields) => {
                pending.extend(fields.iter().map(|(name, field)| (&encrypted[name], field)))
            }
            Value::Array(items) => {
                pending.extend(without_comments(encrypted).chain(std::iter::repeat(&Value::Null)).zip(items))
            }
            Value::String(text) => found.extend(long_strings_in(text).into_iter().chain([text.clone()])),
            Value::Number(number) => {
                let text = number.to_string();
                // However Jsonnet rounds and prints a large one, its first digits stay.
                found.extend(text.get(..EXACT_DIGITS).map(String::from));
                found.push(text);
            }
            Value::Null | Value::Bool(_) => {}
        }
    }
    found
}

/// Of a value that is JSON itself, as a cloud's key file is. Its short strings are seldom the secret.
fn long_strings_in(text: &str) -> Vec<String> {
    const SHORTEST: usize = 8;
    let (mut found, mut pending) = (Vec::new(), Vec::from_iter(text.parse::<Value>().ok()));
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

/// SOPS makes an entry of a comment in a list.
fn without_comments(list: &Value) -> impl Iterator<Item = &Value> {
    let is_comment = |text: &str| text.starts_with(CIPHERTEXT) && text.ends_with("type:comment]");
    json::entries(list).iter().filter(move |item| !is_comment(json::text(item)))
}

fn with_placeholders(mut document: Value, notices: &Notices) -> Value {
    if let Value::Object(fields) = &mut document {
        fields.remove("sops");
    }
    replace_ciphertext(&mut document, notices);
    document
}

/// Each follows from its ciphertext, so that a change shows. Text is valid both as a name and as base64.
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
                    return *value = false.into();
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
