//! Finds the values of a config that SOPS has not decrypted: ciphertext, and the placeholders of a run that has no key.

use serde_json::Value;

use crate::base::diagnostic::{Diagnostic, FieldRef, list_some};
use crate::external::sops;
use crate::format::field_path::FieldPath;
use crate::object::secret::PLACEHOLDERS;
use crate::object::{Object, Rendered};

/// Gives an error if the object has a value that is still encrypted, which would be written in place of the
/// working one.
pub fn ciphertext_error(rendered: &Rendered) -> Option<Diagnostic> {
    let mut fields = sops::encrypted_fields(&rendered.object);
    // SOPS's own metadata goes last, so that the error points at a value of the user's.
    fields.sort_by_key(|field| *field == FieldPath::keys(&["sops"]));
    let (first, others) = fields.split_first()?;
    let mut error =
        rendered.error(first.clone(), "it is still encrypted by SOPS, and its ciphertext would be written");
    if !others.is_empty() {
        let names = Vec::from_iter(others.iter().map(ToString::to_string));
        error = error.detail(format!("also encrypted: {}", list_some(&names, 5)));
    }
    let hint = "read its file with `decrypt(importstr 'FILE')` from kubemeld.libsonnet, or name the file as an input";
    Some(error.hint(hint))
}

/// Whether the error at `field_ref` may be due to a placeholder: one within that field, or in a string or
/// number beside it.
/// An error about a key or a type is never due to a placeholder.
pub fn may_be_due_to_placeholder(field_ref: &FieldRef, object: &Object) -> bool {
    if field_ref.is_about_shape || PLACEHOLDERS.is_empty() {
        return false;
    }
    let mut parent = field_ref.field.clone();
    parent.0.pop();
    if let Some(Value::Object(siblings)) = parent.lookup(object) {
        let mut scalars = siblings.values().filter(|value| !value.is_object() && !value.is_array());
        if scalars.any(|value| PLACEHOLDERS.are_in(value)) {
            return true;
        }
    }
    field_ref.field.lookup(object).is_some_and(|value| PLACEHOLDERS.are_in(value))
}

/// Whether the `apiVersion` or the `kind` of `object` is a placeholder.
pub fn has_encrypted_kind(object: &Object) -> bool {
    PLACEHOLDERS.are_in(&object["apiVersion"]) || PLACEHOLDERS.are_in(&object["kind"])
}
