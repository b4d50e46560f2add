//! An object as it is sent to the server.

use bytes::Bytes;
use serde_json::Value;

use super::Object;

/// serde_json gives a map that has this key a meaning of its own, so it could not read such an object back.
pub const RESERVED_KEY: &str = "$serde_json::private::RawValue";

/// An object as compact JSON, which takes a fraction of the memory of the parsed object. A write sends these bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Body(Bytes);

impl Body {
    pub fn of(object: &Object) -> Self {
        // A boxed slice keeps no spare capacity.
        let json = object.to_string().into_bytes().into_boxed_slice();
        Self(json.into())
    }

    pub fn bytes(&self) -> Bytes {
        self.0.clone()
    }

    /// Parses the body back into the object that it was made of.
    pub fn object(&self) -> Object {
        serde_json::from_slice(&self.0).expect("configs and replies that cannot be read back are refused")
    }
}

/// Whether any map within `value` has the [`RESERVED_KEY`].
pub fn has_reserved_key(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.contains_key(RESERVED_KEY) || fields.values().any(has_reserved_key),
        Value::Array(items) => items.iter().any(has_reserved_key),
        _ => false,
    }
}
