//! What can be learnt of an encrypted file without a key: whether anything in it is encrypted, and how long
//! each string is.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde_json::Value;

use super::{CIPHERTEXT, is_encrypted, without_comments};
use crate::format::field_path::FieldPath;
use crate::format::{json, yaml};
use crate::object::{Object, secret};

/// A file that SOPS has written, before it is decrypted.
pub struct EncryptedFile<'a> {
    pub text: &'a str,
    /// The file's syntax, as `sops` names it: `json` or `yaml`.
    pub syntax: &'static str,
    pub documents: Vec<Value>,
}

impl<'a> EncryptedFile<'a> {
    pub fn read(text: &'a str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}');
        let (syntax, mut documents) = match json::read(text) {
            Ok(documents) => ("json", documents),
            Err(_) => ("yaml", yaml::read(text).unwrap_or_default()),
        };
        documents.retain(|document| !document.is_null());
        if !documents.iter().any(is_encrypted) {
            return Err("it is not YAML or JSON that SOPS has encrypted".into());
        }
        if !documents.iter().all(is_encrypted) {
            return Err(
                "only some of its documents are encrypted; give the others a file of their own".into()
            );
        }
        Ok(Self { text, syntax, documents })
    }

    /// Fails if the rules by which the file was encrypted matched no value, so that all its values lie in the clear.
    pub fn require_an_encrypted_value(&self) -> Result<(), String> {
        let fields = self.documents.iter().filter_map(Value::as_object).flatten();
        if fields.filter(|(name, _)| *name != "sops").any(|(_, field)| has_encrypted_value(field)) {
            return Ok(());
        }
        Err("no value in it is encrypted, so anyone can read them; encrypt it again with an --encrypted-regex that matches its keys".into())
    }

    /// Whether all the file's documents are objects that need no encryption, as when a whole folder is given to `sops`.
    pub fn has_only_ordinary_objects(&self) -> bool {
        let is_ordinary = |document: &Value| {
            document["kind"].is_string() && !secret::may_be_secret(&Object(document.clone()))
        };
        self.documents.iter().all(is_ordinary)
    }
}

fn has_encrypted_value(value: &Value) -> bool {
    match value {
        Value::String(text) => text.starts_with(CIPHERTEXT),
        Value::Array(_) => without_comments(value).any(has_encrypted_value),
        Value::Object(fields) => fields.values().any(has_encrypted_value),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

/// How many bytes a string had before it was encrypted. The cipher adds none.
fn length_of_string(ciphertext: &str) -> Option<usize> {
    let fields = ciphertext.strip_prefix(CIPHERTEXT)?.strip_suffix(",type:str]")?;
    let data = fields.strip_prefix("data:")?.split(',').next()?;
    Some(BASE64_STANDARD_NO_PAD.decode(data.trim_end_matches('=')).ok()?.len())
}

/// The path of the first string that did not come out as it was encrypted.
/// `sops` prints three bytes for each byte that is not UTF-8.
pub fn first_inexact(encrypted: &Value, plain: &Value, path: FieldPath) -> Option<FieldPath> {
    match encrypted {
        Value::String(ciphertext) => {
            let length = length_of_string(ciphertext)?;
            let is_exact = plain.as_str().map(str::len) == Some(length);
            if is_exact { None } else { Some(path) }
        }
        Value::Array(_) => {
            let items = without_comments(encrypted).zip(json::entries(plain));
            for (index, (encrypted, plain)) in items.enumerate() {
                if let Some(found) = first_inexact(encrypted, plain, path.child(index)) {
                    return Some(found);
                }
            }
            None
        }
        Value::Object(fields) => {
            for (key, encrypted) in fields {
                let Some(plain) = plain.get(key) else { continue };
                if let Some(found) = first_inexact(encrypted, plain, path.child(key.as_str())) {
                    return Some(found);
                }
            }
            None
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => None,
    }
}
