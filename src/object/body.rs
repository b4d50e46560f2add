//! An object as it is sent.

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde_json::{Deserializer, Map, Value};

use super::Object;

/// The very bytes of a write. They take a fraction of the memory of the parsed object.
#[derive(Clone, Debug)]
pub struct Body(Bytes);

impl Body {
    pub fn of(object: &Object) -> Self {
        Self(object.to_string().into_bytes().into_boxed_slice().into())
    }

    pub fn bytes(&self) -> Bytes {
        self.0.clone()
    }

    /// The object that this body was made of.
    pub fn object(&self) -> Object {
        if let Ok(object) = serde_json::from_slice(&self.0) {
            return object;
        }
        let value = CompactJson { unread: &self.0 }.value();
        Object(value.expect("a body is the compact JSON of a value"))
    }
}

/// Reads the JSON that serde_json writes and yet refuses to read: a value that is nested 128 levels deep,
/// or that has a key which serde_json reserves for itself. Only strings, numbers and keywords are left to serde_json.
struct CompactJson<'a> {
    unread: &'a [u8],
}

impl CompactJson<'_> {
    fn value(&mut self) -> Option<Value> {
        if self.skip(b"{") {
            let mut fields = Map::new();
            while !self.skip(b"}") {
                let name = self.scalar()?;
                self.skip(b":");
                fields.insert(name, self.value()?);
                self.skip(b",");
            }
            return Some(fields.into());
        }
        if self.skip(b"[") {
            let mut items = Vec::new();
            while !self.skip(b"]") {
                items.push(self.value()?);
                self.skip(b",");
            }
            return Some(items.into());
        }
        self.scalar()
    }

    fn scalar<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut values = Deserializer::from_slice(self.unread).into_iter();
        let value = values.next()?.ok()?;
        self.unread = &self.unread[values.byte_offset()..];
        Some(value)
    }

    /// Moves past `symbol` if it comes next, and tells whether it did.
    fn skip(&mut self, symbol: &[u8]) -> bool {
        let Some(rest) = self.unread.strip_prefix(symbol) else { return false };
        self.unread = rest;
        true
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    fn an_object_comes_back_at_any_depth(#[values(1, 63, 64, 100)] pairs_of_levels: usize) {
        let mut spec = json!("leaf");
        for _ in 0..pairs_of_levels {
            spec = json!({"items": [0.1, spec, null, [], 1e300], "a \"key\"}": {}, "on": true, "size": -1});
        }
        let object = Object(json!({"kind": "Tree", "spec": spec}));
        assert_eq!(Body::of(&object).object(), object);
    }

    #[test]
    fn a_key_that_serde_json_reserves_does_not_lose_the_object() {
        let object = Object(json!({"data": {"$serde_json::private::RawValue": "not JSON"}}));
        assert_eq!(Body::of(&object).object(), object);
    }
}
