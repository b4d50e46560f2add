//! An object as it is sent.

use bytes::Bytes;

use super::Object;

/// The very bytes of a write. They take a fraction of the memory of the parsed object.
#[derive(Clone, Debug)]
pub struct Body(Bytes);

impl Body {
    pub fn of(object: &Object) -> Self {
        Self(serde_json::to_vec(object).unwrap_or_default().into_boxed_slice().into())
    }

    pub fn bytes(&self) -> Bytes {
        self.0.clone()
    }

    pub fn object(&self) -> Object {
        serde_json::from_slice(&self.0).unwrap_or_default()
    }
}
