//! Decrypts YAML and JSON by running `sops`, through pipes. Without a key, it makes placeholders.

mod ciphertext;
mod file;

use std::sync::Arc;
use std::time::Duration;

pub use ciphertext::encrypted_fields;
use file::{EncryptedFile, first_inexact};
use serde_json::Value;
use tokio::process::Command;

use super::{BlockingMemo, digest_of, program};
use crate::base::diagnostic::clip;
use crate::base::notice::Notices;
use crate::base::text;
use crate::format::field_path::FieldPath;
use crate::format::{json, yaml};
use crate::object::secret::{DECRYPTED, PLACEHOLDERS};

/// However Jsonnet rounds and prints a large number, this many of its first digits stay.
const EXACT_DIGITS: usize = 13;
/// Every value that SOPS has encrypted starts with this.
const CIPHERTEXT: &str = "ENC[AES256_GCM,";

/// Decrypts files, each once in a run.
#[derive(Default)]
pub struct Sops {
    /// With `--no-decrypt`, values are replaced by placeholders, and this is where warnings about that go.
    placeholders: Option<Notices>,
    /// The decrypted documents, by the text of the encrypted file.
    plain: BlockingMemo<String, Arc<[Value]>>,
}

impl Sops {
    pub fn new(placeholders: Option<Notices>) -> Self {
        Self { placeholders, plain: BlockingMemo::default() }
    }

    /// The documents of an encrypted file of values, which must have at least one encrypted value.
    pub(super) fn decrypt_values(
        &self,
        text: &str,
        request_timeout: Duration,
    ) -> Result<Arc<[Value]>, String> {
        EncryptedFile::read(text)?.require_an_encrypted_value()?;
        self.decrypt(text, request_timeout)
    }

    /// The documents of an encrypted file, with their values decrypted or replaced by placeholders.
    pub(super) fn decrypt(&self, text: &str, request_timeout: Duration) -> Result<Arc<[Value]>, String> {
        self.plain.get(text.into(), || {
            let file = EncryptedFile::read(text)?;
            if !file.has_only_ordinary_objects() {
                file.require_an_encrypted_value()?;
            }
            let documents = match &self.placeholders {
                Some(notices) => {
                    file.documents.into_iter().map(|document| with_placeholders(document, notices)).collect()
                }
                None => decrypt_file(&file, request_timeout)?,
            };
            Ok(documents.into())
        })
    }
}

/// Whether `document` has the metadata that SOPS adds when it encrypts.
pub fn is_encrypted(document: &Value) -> bool {
    json::text(&document["sops"]["mac"]).starts_with(CIPHERTEXT)
}

/// Whether a file's content has anything that looks like an encrypted value. It is not parsed.
pub fn may_be_encrypted(content: &[u8]) -> bool {
    text::decode(content).is_ok_and(|text| text.contains(CIPHERTEXT))
}

/// Whether `document` is a SopsSecret, which is applied as it is and decrypted in the cluster.
pub fn is_for_an_operator(document: &Value) -> bool {
    json::text(&document["kind"]).ends_with("SopsSecret")
}

/// Decrypts `file`, and registers its secret values so that they are masked in all output.
fn decrypt_file(file: &EncryptedFile, request_timeout: Duration) -> Result<Vec<Value>, String> {
    let output = run_sops(file, request_timeout)?;
    let read = if file.syntax == "json" { json::read } else { yaml::read };
    // The parser's message may quote a value.
    let documents = read(&output).map_err(|_| "what sops printed cannot be read")?;
    let non_empty = documents.iter().filter(|document| !document.is_null());
    for (encrypted, plain) in file.documents.iter().zip(non_empty) {
        DECRYPTED.add(secrets_of(encrypted, plain));
        if let Some(path) = first_inexact(encrypted, plain, FieldPath::default()) {
            return Err(format!(
                "the value of `{path}` is not UTF-8 text, so its bytes would be changed; encode it in base64 before you encrypt it"
            ));
        }
    }
    Ok(documents)
}

/// Runs `sops --decrypt` on `file`, and gives what it prints.
fn run_sops(file: &EncryptedFile, request_timeout: Duration) -> Result<String, String> {
    let mut sops = Command::new("sops");
    sops.args(["--decrypt", "--input-type", file.syntax, "--output-type", file.syntax, "/dev/stdin"]);
    let output = program::output_of(&mut sops, file.text, request_timeout)?;
    let output = output.ok_or("the program sops is not installed, or not on PATH")?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr).replace(" | ", " ");
        let message = Vec::from_iter(message.split_whitespace()).join(" ");
        let cause = if output.status.code() == Some(128) { "has no key for it" } else { "failed" };
        return Err(format!("sops {cause}: {}", clip(&message, 1000)));
    }
    text::decode(&output.stdout).map_err(|error| error.to_string())
}

/// The values that were encrypted, less those that only say which object a document is.
fn secrets_of(encrypted: &Value, plain: &Value) -> Vec<String> {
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

/// The entries of an encrypted list, less those that SOPS has made of comments.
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
