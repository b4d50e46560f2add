//! What can be learnt of an encrypted file without a key: whether anything in it is encrypted, and how long
//! each string is.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde_json::Value;

use super::syntax::Syntax;
use super::{BYTE_ORDER_MARK, CIPHERTEXT, is_encrypted, is_for_an_operator, without_comments};
use crate::format::field_path::FieldPath;
use crate::format::json;
use crate::object::{Object, secret};

/// A file that SOPS has written, before it is decrypted.
pub struct EncryptedFile {
    /// The file's text, with no byte order mark and with Unix line ends.
    pub text: String,
    pub has_byte_order_mark: bool,
    pub syntax: Syntax,
    pub documents: Vec<Value>,
}

impl EncryptedFile {
    pub fn read(text: &str) -> Result<Self, String> {
        let has_byte_order_mark = text.starts_with(BYTE_ORDER_MARK);
        let text = text.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n");
        let syntax = Syntax::of(&text);
        let mut documents = syntax.read(&text).unwrap_or_default();
        documents.retain(|document| !document.is_null());
        if !documents.iter().any(is_encrypted) {
            return Err("it is not a file that SOPS has encrypted".into());
        }
        if !documents.iter().all(is_encrypted) {
            return Err(
                "only some of its documents are encrypted; give the others a file of their own".into()
            );
        }
        Ok(Self { text, has_byte_order_mark, syntax, documents })
    }

    /// Whether SOPS has taken the file for bytes, and so has wrapped it in JSON with the one key `data`.
    pub fn is_binary(&self) -> bool {
        let [Value::Object(fields)] = &self.documents[..] else { return false };
        self.syntax == Syntax::Json && fields.len() == 2 && fields.get("data").is_some_and(Value::is_string)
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

/// One run of documents in a YAML file: those that SOPS has encrypted together, or those between such runs.
pub struct Part {
    pub text: String,
    /// SOPS's checksum, which is the same for documents that were encrypted together. It is `None` for a part that stays as it is.
    pub mac: Option<String>,
}

/// Splits a file that may have been joined from plain and encrypted ones. A SopsSecret counts as plain.
pub fn parts(text: &str) -> Vec<Part> {
    let syntax = Syntax::of(text.trim_start_matches(BYTE_ORDER_MARK));
    let mut pieces = vec![String::new()];
    for line in text.split_inclusive('\n') {
        if syntax == Syntax::Yaml && line.trim_end() == "---" {
            pieces.push(String::new());
        }
        if let Some(piece) = pieces.last_mut() {
            piece.push_str(line);
        }
    }
    let mut parts = Vec::<Part>::new();
    for piece in pieces {
        let mut documents = syntax.read(piece.trim_start_matches(BYTE_ORDER_MARK)).unwrap_or_default();
        documents.retain(|document| !document.is_null());
        let encrypted =
            documents.iter().find(|document| is_encrypted(document) && !is_for_an_operator(document));
        let mac = encrypted.map(|document| json::text(&document["sops"]["mac"]).to_owned());
        match parts.last_mut() {
            Some(last) if last.mac == mac => last.text += &piece,
            _ if piece.is_empty() => {}
            _ => parts.push(Part { text: piece, mac }),
        }
    }
    parts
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
