//! Gives a chart's pods the checksums that its next rendering will give them.
//!
//! A chart looks up its Secret, and makes a password if there is none. For the checksum in a pod template it includes
//! that Secret's template again, and so makes another. Helm's next upgrade then restarts the pods for nothing. Here the
//! chart is rendered once more, as if its Secrets were stored already, and only the checksums are taken from that.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;

use super::output::Templates;
use super::relay::LookUp;
use super::{ClusterApis, ClusterReader, fill_empty_keys};
use crate::object::{ApiError, Object, ObjectKey, ObjectRef, secret};

/// A shorter text of hexadecimal digits is not taken for a checksum.
const SHORTEST_CHECKSUM: usize = 8;

/// Reads a cluster as it will be once some Secrets are written.
pub struct WithSecrets {
    cluster: Arc<dyn ClusterReader>,
    secrets: HashMap<ObjectKey, Value>,
}

impl WithSecrets {
    /// The cluster with each Secret of `templates` that is among the `look_ups`, and has other data than was found.
    /// It gives `None` if there is no such Secret, or no checksum.
    pub fn of(
        cluster: &Arc<dyn ClusterReader>,
        templates: &Templates,
        look_ups: &[LookUp],
        namespace: &str,
    ) -> Option<Self> {
        let mut secrets = HashMap::new();
        for rendered in templates.values().flatten().filter(|object| object["kind"] == "Secret") {
            let stored = as_stored(rendered, namespace);
            let key = ObjectKey::of(&stored);
            let Some(look_up) = look_ups.iter().find(|look_up| look_up.object_ref.key() == key) else {
                continue;
            };
            let found = look_up.result.as_ref().ok().and_then(Option::as_ref);
            if found.is_none_or(|found| found["data"] != stored["data"]) {
                secrets.insert(key, stored.0);
            }
        }
        let has_a_checksum = templates.values().flatten().any(|object| !checksums_of(object).is_empty());
        if secrets.is_empty() || !has_a_checksum {
            None
        } else {
            Some(Self { cluster: cluster.clone(), secrets })
        }
    }
}

impl ClusterReader for WithSecrets {
    fn apis(&self) -> BoxFuture<'_, Result<ClusterApis, ApiError>> {
        self.cluster.apis()
    }

    fn look_up<'a>(&'a self, object_ref: &'a ObjectRef) -> BoxFuture<'a, Result<Option<Value>, ApiError>> {
        match self.secrets.get(&object_ref.key()) {
            Some(secret) => Box::pin(async { Ok(Some(secret.clone())) }),
            None => self.cluster.look_up(object_ref),
        }
    }
}

fn as_stored(secret: &Value, namespace: &str) -> Object {
    let mut stored = Object(secret.clone());
    fill_empty_keys(&mut stored);
    secret::fold_string_data(&mut stored);
    if stored.namespace().is_empty() {
        stored.set_namespace(namespace);
    }
    stored
}

/// The JSON pointer and the text of each annotation or label in the pod template of `object` that looks like a checksum.
fn checksums_of(object: &Value) -> Vec<(String, &str)> {
    let mut checksums = Vec::new();
    for field in ["annotations", "labels"] {
        for (key, value) in object["spec"]["template"]["metadata"][field].as_object().into_iter().flatten() {
            let text = value.as_str().unwrap_or_default();
            if text.len() >= SHORTEST_CHECKSUM && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                let key = key.replace('~', "~0").replace('/', "~1");
                checksums.push((format!("/spec/template/metadata/{field}/{key}"), text));
            }
        }
    }
    checksums
}

/// Puts the checksums of the `next` rendering into `templates`.
///
/// If the two are then equal, nothing else is generated, and so no later rendering changes them. It gives them in that case.
pub fn take_from(next: &Templates, templates: &mut Templates) -> Vec<String> {
    let mut taken = Vec::new();
    for (path, objects) in templates.iter_mut() {
        for (object, next_object) in objects.iter_mut().zip(next.get(path).into_iter().flatten()) {
            if object["metadata"]["name"] != next_object["metadata"]["name"] {
                continue;
            }
            for (pointer, checksum) in checksums_of(next_object) {
                if let Some(field) = object.pointer_mut(&pointer) {
                    *field = checksum.into();
                    taken.push(checksum.to_owned());
                }
            }
        }
    }
    if templates == next { taken } else { Vec::new() }
}
