//! Carries the values that SOPS has decrypted, or a chart has looked up, to the run that applies a saved plan, so that this run masks them too.

use std::collections::BTreeSet;

use super::VERSION;
use super::config::SavedConfig;
use crate::object::secret::{self, DECRYPTED, SENSITIVE};

/// Gives each piece of text in `configs` that shows a value which this run has decrypted. The pieces are sorted.
pub fn pieces_in<'a>(configs: impl Iterator<Item = &'a SavedConfig>) -> Vec<String> {
    let mut pieces = BTreeSet::new();
    for config in configs {
        let texts = config.decrypted_texts();
        for text in texts.fields.iter().chain(&texts.keys) {
            pieces.extend(SENSITIVE.found_in(text).into_iter().map(String::from));
        }
    }
    Vec::from_iter(pieces)
}

/// Has this run mask the decrypted `pieces` of a plan of this format `version`, and the decrypted fields of
/// its `configs`.
pub fn register<'a>(version: u64, pieces: &[String], configs: impl Iterator<Item = &'a SavedConfig>) {
    let mut texts = pieces.to_vec();
    if version < VERSION {
        secret::add_decrypted(texts);
        return;
    }
    for config in configs {
        texts.extend(config.decrypted_texts().fields);
        DECRYPTED.add_fields(config.texts_from_sops().fields);
    }
    // A field may be mostly plain text, which must not make other fields count as decrypted.
    SENSITIVE.add_fields(texts.clone());
    secret::remember_values(texts);
}
