//! Reading and varying JSON by pointer, such as `/spec/ports/0/name`.

use serde_json::Value;

pub trait Edit {
    /// A copy with `value` at `pointer`. Missing parent objects are created.
    fn with(&self, pointer: &str, value: impl Into<Value>) -> Value;

    /// A copy with the fields of `fields` added to the object at `pointer`.
    fn with_fields(&self, pointer: &str, fields: Value) -> Value;

    /// The string at `pointer`.
    fn text(&self, pointer: &str) -> &str;

    /// One field of each entry of this array.
    fn column(&self, field: &str) -> Value;
}

impl Edit for Value {
    fn with(&self, pointer: &str, value: impl Into<Value>) -> Value {
        let mut copy = self.clone();
        *slot(&mut copy, pointer) = value.into();
        copy
    }

    fn with_fields(&self, pointer: &str, fields: Value) -> Value {
        let mut copy = self.clone();
        for (name, value) in fields.as_object().expect("fields must be an object") {
            slot(&mut copy, pointer)[name] = value.clone();
        }
        copy
    }

    #[track_caller]
    fn text(&self, pointer: &str) -> &str {
        match self.pointer(pointer) {
            Some(Value::String(text)) => text,
            _ => panic!("no string at {pointer} in {self}"),
        }
    }

    #[track_caller]
    fn column(&self, field: &str) -> Value {
        self.as_array().expect("an array").iter().map(|entry| entry[field].clone()).collect()
    }
}

fn slot<'a>(root: &'a mut Value, pointer: &str) -> &'a mut Value {
    pointer.split('/').skip(1).fold(root, |parent, step| match parent {
        Value::Array(entries) => &mut entries[step.parse::<usize>().unwrap()],
        _ => &mut parent[step.replace("~1", "/")],
    })
}
