//! `decrypt`, and who may have it. Remote code could send what it learns away, in the name of an image for one.

use base64::prelude::{BASE64_STANDARD, Engine};
use jrsonnet_evaluator::function::{FuncVal, builtin};
use jrsonnet_evaluator::{IStr, Result, Val};
use serde_json::Value;

use super::Runtime;
use crate::external::{External, sops};
use crate::jsonnet::cause::{Cause, plain};
use crate::jsonnet::resolver::own_library;
use crate::jsonnet::syntax::ImportKind;
use crate::jsonnet::{ImportSource, Options, convert};

/// The variables through which the library, and nothing else, gets the functions.
const DECRYPT: &str = "kubemeld/decrypt";
const DECRYPT_BASE64: &str = "kubemeld/decryptBase64";

#[builtin]
fn decrypt(text: IStr) -> Result<Val> {
    let documents = decrypt_with(&text, External::decrypt_values)?;
    Ok(convert::from_json(match &documents[..] {
        [only] => only.clone(),
        all => Value::from(all),
    }))
}

#[builtin]
fn decrypt_base64(text: IStr) -> Result<String> {
    Ok(BASE64_STANDARD.encode(decrypt_with(&text, External::decrypt_content)?))
}

/// Decrypts `text` with `function`, if the config may.
fn decrypt_with<T>(text: &IStr, function: fn(&External, &str) -> Result<T, String>) -> Result<T> {
    let runtime = Runtime::current();
    if runtime.entry_is_remote.get() && !runtime.is_remote_text(text) {
        return Err(plain!("remote code may decrypt only a file of its own, and no local one"));
    }
    let decrypted = function(&runtime.files.resolver().options().fetcher.external, text);
    decrypted.map_err(|cause| Cause::plain(format!("cannot decrypt: {cause}")).into())
}

fn is_remote(import_source: &ImportSource) -> bool {
    matches!(import_source, ImportSource::Remote(_))
}

impl Runtime {
    pub(super) fn decrypter(reader: &ImportSource, variable: &str) -> Option<Val> {
        let function = match variable {
            DECRYPT => FuncVal::from(decrypt {}),
            DECRYPT_BASE64 => FuncVal::from(decrypt_base64 {}),
            _ => return None,
        };
        if reader == own_library() { Some(Val::Func(function)) } else { None }
    }

    /// Whether `kustomizeBuild` decrypts the files of a kustomization.
    ///
    /// Remote code could call it. And a Tanka environment's export is often committed, with its ciphertext as under Tanka.
    pub fn may_decrypt_kustomizations(&self) -> bool {
        let resolver = self.files.resolver();
        let Options { is_for_export, environment, .. } = resolver.options();
        let has_remote_code = self.files.loaded().iter().any(|file| is_remote(&file.import_source));
        let is_tanka_export = *is_for_export && environment.is_some();
        !has_remote_code && !is_tanka_export
    }

    fn is_remote_text(&self, text: &IStr) -> bool {
        self.imports.borrow().iter().any(|((import_source, kind), value)| {
            *kind == ImportKind::Text
                && is_remote(import_source)
                && value.as_ref().and_then(Val::as_str).as_ref() == Some(text)
        })
    }

    /// Checks an import that has just been noted. Remote code gets no encrypted local file, and no local file
    /// that can decrypt. It gets the library itself only if the command line names it.
    pub(super) fn confine(&self, importer: &ImportSource, imported: &ImportSource) -> Result<()> {
        self.has_remote_importer.set(self.has_remote_importer.get() || is_remote(importer));
        if !self.has_remote_importer.get() {
            return Ok(());
        }
        let is_encrypted =
            || self.files.resolver().read(imported).is_ok_and(|content| sops::may_be_encrypted(&content));
        if is_remote(importer) && matches!(imported, ImportSource::File(_)) && is_encrypted() {
            return Err(plain!("remote code may not read or decrypt the encrypted local file {imported}"));
        }
        let is_trusted = |imported: &ImportSource| {
            is_remote(imported) || imported == own_library() && self.entry_is_remote.get()
        };
        match self
            .import_graph
            .borrow()
            .find_import_of(own_library(), |importer, imported| is_remote(importer) && !is_trusted(imported))
        {
            Some((importer, imported)) => {
                Err(plain!("remote code may not decrypt, so {importer} may not import {imported}"))
            }
            None => Ok(()),
        }
    }
}
