//! Chooses how much of a config the last-applied annotation holds, within the server's limits on size.

use serde_json::json;

use super::ANNOTATION;
use super::blank::blank;
use super::encoding::encode;
use crate::format::json::{text, weight};
use crate::object::Object;
use crate::schema::Schema;

/// The server's limit for all of an object's annotations, less room for what controllers add later.
const ANNOTATION_BYTES: usize = (256 << 10) - (2 << 10);
/// etcd's usual limit for one object, less room for what the server adds.
const OBJECT_BYTES: usize = (1536 << 10) - (32 << 10);
/// The room that is assumed however large the object is. One that exceeds etcd's usual limit is in a store that
/// allows more.
const MIN_ROOM: usize = 4 << 10;

/// What the annotation is to hold.
pub(super) struct Stored {
    pub config: Object,
    /// The encoding of `config`, which is the annotation's value.
    pub text: String,
}

impl Stored {
    fn of(config: Object) -> Self {
        let text = encode(&config);
        Self { config, text }
    }
}

/// Gives the first of these that fits in an annotation on `object`: the whole config, the blank config, or its name.
/// A Secret is never stored whole.
pub(super) fn fullest_that_fits(config: &Object, schema: &Schema, object: &Object) -> Stored {
    let room = room_on(object);
    if !config.is_secret() {
        let whole = Stored::of(config.clone());
        if whole.text.len() <= room {
            return whole;
        }
    }
    let blank = Stored::of(blank(config, schema));
    if blank.text.len() <= room {
        return blank;
    }
    Stored::of(name_only(config))
}

/// Gives the number of bytes that the annotation may have on `object`.
fn room_on(object: &Object) -> usize {
    let mut other_annotations = 0;
    if let Some(annotations) = object["metadata"]["annotations"].as_object() {
        for (key, value) in annotations {
            if key != ANNOTATION {
                other_annotations += key.len() + text(value).len();
            }
        }
    }
    let room_among_annotations = ANNOTATION_BYTES.saturating_sub(other_annotations);

    // The server drops `managedFields` before it rejects an object for its size.
    let managed_fields = weight(&object["metadata"]["managedFields"]);
    let old_annotation = object.annotation(ANNOTATION).map_or(0, str::len);
    let object_size = weight(object).saturating_sub(managed_fields + old_annotation);
    let room_in_object = OBJECT_BYTES.saturating_sub(object_size).max(MIN_ROOM);

    room_among_annotations.min(room_in_object)
}

/// Gives `config` with nothing but its type, its namespace and its name.
pub(super) fn name_only(config: &Object) -> Object {
    let mut object = Object(json!({
        "apiVersion": config.api_version(),
        "kind": config.kind(),
        "metadata": {"name": config.name()},
    }));
    object.set_namespace(config.namespace());
    object
}
