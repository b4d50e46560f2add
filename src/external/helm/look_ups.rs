//! What follows from the look-ups that a chart has made.

use std::collections::BTreeSet;

use serde_json::Value;

use super::relay::LookUp;
use super::{Chart, files};
use crate::format::json::entries;
use crate::object::secret::{self, SENSITIVE};
use crate::object::{Object, ObjectKey};

/// A longer value is not taken for a plain word.
const LONGEST_WORD: usize = 16;

/// The error for the first look-up that has failed. The chart's result must not be used then.
pub fn first_error(look_ups: &[LookUp]) -> Option<String> {
    for LookUp { object_ref, result } in look_ups {
        let Err(error) = result else { continue };
        let mut message = format!("the chart's look-up of {object_ref} failed: {error}");
        if error.is(403) {
            message += "; let this user read it, or render with no cluster by --chart-capabilities helm";
        }
        return Some(message);
    }
    None
}

/// The keys of the objects that were looked up by name, and found.
pub fn found_keys(look_ups: &[LookUp]) -> Vec<ObjectKey> {
    let mut keys = Vec::new();
    for LookUp { object_ref, result } in look_ups {
        if !object_ref.name.is_empty() && matches!(result, Ok(Some(_))) {
            keys.push(object_ref.key());
        }
    }
    keys
}

/// Has the values of the Secrets that `chart` has looked up masked, wherever it has put them.
///
/// A plain word that the chart itself has, such as the user's name `admin`, is masked only in messages.
pub fn mask_secrets(look_ups: &[LookUp], chart: &Chart) {
    let mut values = BTreeSet::new();
    for LookUp { object_ref, result } in look_ups {
        let Ok(Some(found)) = result else { continue };
        let objects =
            if object_ref.name.is_empty() { entries(&found["items"]) } else { std::slice::from_ref(found) };
        for object in objects.iter().filter(|object| !is_helm_release(object)) {
            let object = Object(object.clone());
            secret::remember(&object);
            values.extend(secret::stored_values(&object));
        }
    }
    let is_plain_word =
        |value: &str| value.len() <= LONGEST_WORD && value.bytes().all(|byte| byte.is_ascii_lowercase());
    values.retain(|value| !(is_plain_word(value) && files::has_word(chart, value)));
    if !values.is_empty() {
        SENSITIVE.add(values);
    }
}

/// Whether `object` is Helm's record of a release. Those are large and compressed, and come with any list of Secrets.
fn is_helm_release(object: &Value) -> bool {
    object["type"] == "helm.sh/release.v1"
}
