//! Decrypts files by running `sops`, through pipes. Without a key, it makes placeholders.

mod ciphertext;
mod file;
mod placeholders;
mod secrets;
mod syntax;

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
pub use ciphertext::encrypted_fields;
use file::{EncryptedFile, first_inexact};
use placeholders::with_placeholders;
use secrets::secrets_of;
use serde_json::Value;
use syntax::Syntax;
use tokio::process::Command;

use super::{BlockingMemo, program};
use crate::base::diagnostic::clip;
use crate::base::notice::Notices;
use crate::base::text;
use crate::format::field_path::FieldPath;
use crate::format::json;
use crate::object::secret;

/// Every value that SOPS has encrypted starts with this.
const CIPHERTEXT: &str = "ENC[AES256_GCM,";
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Decrypts files, each once in a run.
#[derive(Default)]
pub struct Sops {
    /// With `--no-decrypt`, values are replaced by placeholders, and this is where warnings about that go.
    placeholders: Option<Notices>,
    /// The decrypted documents, by the text of the encrypted file.
    documents: BlockingMemo<String, Arc<[Value]>>,
    /// The decrypted bytes, by the text of the encrypted file and by whether that is known to be JSON.
    contents: BlockingMemo<(String, bool), Arc<[u8]>>,
}

impl Sops {
    pub fn new(placeholders: Option<Notices>) -> Self {
        Self { placeholders, ..Self::default() }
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
        self.documents.get(text.into(), || {
            let file = read_checked(text)?;
            if let Some(documents) = self.placeholders_for(&file) {
                return Ok(documents.into());
            }
            // sops itself knows best how it has read the lines of dotenv and INI.
            let syntax = if file.syntax.has_lines() { Syntax::Json } else { file.syntax };
            let mut documents = read_output(syntax, &run_sops(&file, syntax.name(), request_timeout)?)?;
            require_exact(&file, &documents)?;
            if file.syntax == Syntax::Dotenv {
                documents = documents.iter().map(without_marks_of_windows).collect();
            }
            register(&file, &documents);
            Ok(documents.into())
        })
    }

    /// The content that a file had before it was encrypted: byte for byte if SOPS took it for binary, and else as
    /// `sops --decrypt` prints it. `is_json` rules out that the file is binary.
    pub(super) fn decrypt_content(
        &self,
        text: &str,
        is_json: bool,
        request_timeout: Duration,
    ) -> Result<Arc<[u8]>, String> {
        self.contents.get((text.into(), is_json), || {
            let file = read_checked(text)?;
            let is_binary = file.is_binary() && !is_json;
            if let Some(documents) = self.placeholders_for(&file) {
                let content = if is_binary {
                    json::text(&documents[0]["data"]).into()
                } else {
                    file.syntax.write(&documents)
                };
                return Ok(content.into_bytes().into());
            }
            let content =
                run_sops(&file, if is_binary { "binary" } else { file.syntax.name() }, request_timeout)?;
            if is_binary {
                let text =
                    String::from_utf8(content.clone()).unwrap_or_else(|_| BASE64_STANDARD.encode(&content));
                register(&file, &[serde_json::json!({"data": text})]);
            } else {
                let documents = read_output(file.syntax, &content)?;
                if !file.syntax.has_lines() {
                    require_exact(&file, &documents)?;
                }
                register(&file, &documents);
            }
            Ok(content.into())
        })
    }

    /// The content of a file that a kustomization names, with each part of it decrypted that is encrypted.
    /// It gives `None` if no part is.
    pub(super) fn decrypt_parts(
        &self,
        content: &[u8],
        is_json: bool,
        request_timeout: Duration,
    ) -> Result<Option<Vec<u8>>, String> {
        let parts = match str::from_utf8(content) {
            Ok(text) if text.contains(CIPHERTEXT) => file::parts(text),
            _ => return Ok(None),
        };
        if parts.iter().all(|part| part.mac.is_none()) {
            return Ok(None);
        }
        let mut contents = Vec::new();
        for part in &parts {
            contents.push(match part.mac {
                Some(_) => self.decrypt_content(&part.text, is_json, request_timeout)?,
                None => part.text.as_bytes().into(),
            });
        }
        Ok(Some(contents.join(&b"\n---\n"[..])))
    }

    /// The documents of `file` with placeholders, if the run has no key.
    fn placeholders_for(&self, file: &EncryptedFile) -> Option<Vec<Value>> {
        let notices = self.placeholders.as_ref()?;
        Some(file.documents.iter().map(|document| with_placeholders(document.clone(), notices)).collect())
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

/// Reads an encrypted file. Unless it has only ordinary objects, it must have an encrypted value.
fn read_checked(text: &str) -> Result<EncryptedFile, String> {
    let file = EncryptedFile::read(text)?;
    if !file.has_only_ordinary_objects() {
        file.require_an_encrypted_value()?;
    }
    Ok(file)
}

/// Runs `sops --decrypt` on `file`, and gives what it prints as `output_type`.
fn run_sops(file: &EncryptedFile, output_type: &str, request_timeout: Duration) -> Result<Vec<u8>, String> {
    let run = |input: &str| {
        let mut sops = Command::new("sops");
        sops.args([
            "--decrypt",
            "--input-type",
            file.syntax.name(),
            "--output-type",
            output_type,
            "/dev/stdin",
        ]);
        let output = program::output_of(&mut sops, input, request_timeout)?;
        output.ok_or_else(|| "the program sops is not installed, or not on PATH".to_owned())
    };
    let mut output = run(&file.text)?;
    if !output.status.success() && file.syntax == Syntax::Dotenv && file.has_byte_order_mark {
        // If the mark was there when the file was encrypted, sops took it for a part of the first key.
        output = run(&format!("{BYTE_ORDER_MARK}{}", file.text))?;
    }
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr).replace(" | ", " ");
        let message = Vec::from_iter(message.split_whitespace()).join(" ");
        let cause = if output.status.code() == Some(128) { "has no key for it" } else { "failed" };
        return Err(format!("sops {cause}: {}", clip(&message, 1000)));
    }
    Ok(output.stdout)
}

fn read_output(syntax: Syntax, output: &[u8]) -> Result<Vec<Value>, String> {
    let text = text::decode(output).map_err(|error| error.to_string())?;
    syntax.read(&text).ok_or("what sops printed cannot be read".into())
}

/// Each document of `file` with its decrypted one among `documents`.
fn pairs<'a>(
    file: &'a EncryptedFile,
    documents: &'a [Value],
) -> impl Iterator<Item = (&'a Value, &'a Value)> {
    file.documents.iter().zip(documents.iter().filter(|document| !document.is_null()))
}

/// Has the secret values of the decrypted `documents` masked in all output.
fn register(file: &EncryptedFile, documents: &[Value]) {
    for (encrypted, plain) in pairs(file, documents) {
        secret::add_decrypted(secrets_of(encrypted, plain));
    }
}

/// Fails if a value of the decrypted `documents` has not come out as it was encrypted.
fn require_exact(file: &EncryptedFile, documents: &[Value]) -> Result<(), String> {
    for (encrypted, plain) in pairs(file, documents) {
        let Some(path) = first_inexact(encrypted, plain, FieldPath::default()) else { continue };
        let hint = if file.is_binary() {
            "read the file with decryptBase64"
        } else {
            "encode it in base64 before you encrypt it"
        };
        return Err(format!(
            "the value of `{path}` is not UTF-8 text, so its bytes would be changed; {hint}"
        ));
    }
    Ok(())
}

/// The entries of a dotenv file without the byte order mark and the carriage returns, which sops takes for content.
fn without_marks_of_windows(entries: &Value) -> Value {
    let mut cleaned = serde_json::Map::new();
    for (key, value) in entries.as_object().into_iter().flatten() {
        let value = value.as_str().map_or_else(|| value.clone(), |text| text.trim_end_matches('\r').into());
        cleaned.insert(key.trim_start_matches(BYTE_ORDER_MARK).into(), value);
    }
    cleaned.into()
}

/// The entries of an encrypted list, less those that SOPS has made of comments.
fn without_comments(list: &Value) -> impl Iterator<Item = &Value> {
    let is_comment = |text: &str| text.starts_with(CIPHERTEXT) && text.ends_with("type:comment]");
    json::entries(list).iter().filter(move |item| !is_comment(json::text(item)))
}
