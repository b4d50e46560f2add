//! Converts between Jsonnet values and JSON. jrsonnet's own conversion skips assertions and caps numbers.

use jrsonnet_evaluator::{NumValue, ObjValue, Result, Val};
use serde_json::{Map, Value};

use super::cause::plain;
use super::runtime::MAX_CALLS;
use super::{OnObject, secrecy};
use crate::format::field_path::{FieldPath, Segment};
use crate::format::json;

/// An evaluation error, and the part of the result that was being computed.
pub struct ErrorAtPath {
    pub error: jrsonnet_evaluator::Error,
    pub path: FieldPath,
}

impl From<jrsonnet_evaluator::Error> for ErrorAtPath {
    fn from(error: jrsonnet_evaluator::Error) -> Self {
        Self { error, path: FieldPath::default() }
    }
}

pub fn to_json(value: &Val) -> Result<Value, ErrorAtPath> {
    to_json_with_callback(value, None)
}

/// Converts a value to JSON, and shows `on_object` each object with a `kind` as soon as it is converted.
pub fn to_json_with_callback(value: &Val, on_object: Option<OnObject>) -> Result<Value, ErrorAtPath> {
    let mut converter = Converter { on_object, ..Converter::new(json::number, json::MAX_DEPTH) };
    let result = converter.convert(value, 0);
    result.map_err(|error| ErrorAtPath {
        error,
        path: FieldPath(converter.error_path.into_iter().rev().collect()),
    })
}

/// Converts a function's argument to JSON as Go code sees it: every number is a float, and -0 keeps its sign.
pub fn to_floats(value: &Val) -> Result<Value> {
    Converter::new(Value::from, json::MAX_DEPTH).convert(value, 0)
}

/// Converts like [`to_floats`], for a value that only becomes one line of text, and so may be far deeper.
pub fn to_deep_floats(value: &Val) -> Result<Value> {
    Converter::new(Value::from, MAX_CALLS).convert(value, 0)
}

pub fn from_json(value: Value) -> Val {
    match value {
        Value::Null => Val::Null,
        Value::Bool(flag) => Val::Bool(flag),
        Value::Number(number) => number.as_f64().and_then(NumValue::new).map_or(Val::Null, Val::Num),
        Value::String(text) => Val::string(text),
        Value::Array(items) => Val::Arr(items.into_iter().map(from_json).collect()),
        Value::Object(map) => {
            let mut object = ObjValue::builder_with_capacity(map.len());
            for (key, item) in map {
                object.field(key).value(from_json(item));
            }
            Val::Obj(object.build())
        }
    }
}

/// One conversion of a Jsonnet value to JSON.
struct Converter {
    numbers: fn(f64) -> Value,
    max_depth: usize,
    /// The steps to the value that failed, from the inside out.
    error_path: Vec<Segment>,
    on_object: Option<OnObject>,
}

impl Converter {
    fn new(numbers: fn(f64) -> Value, max_depth: usize) -> Self {
        Self { numbers, max_depth, error_path: Vec::new(), on_object: None }
    }

    fn convert(&mut self, value: &Val, depth: usize) -> Result<Value> {
        Ok(match value {
            _ if depth > self.max_depth => {
                return Err(plain!("values are nested deeper than the limit of {}", self.max_depth));
            }
            Val::Null => Value::Null,
            Val::Bool(flag) => (*flag).into(),
            Val::Num(number) => (self.numbers)(number.get()),
            Val::Str(text) => text.into_flat().as_str().into(),
            Val::Func(_) => {
                return Err(plain!("a function cannot be rendered; call it, or hide it with `::`"));
            }
            Val::Arr(items) => {
                let items =
                    items.iter().enumerate().map(|(index, item)| self.child(item, depth, || index.into()));
                items.collect::<Result<_>>()?
            }
            Val::Obj(object) => secrecy::of_whole(object, || self.fields(object, depth))?,
        })
    }

    fn child(&mut self, value: Result<Val>, depth: usize, step: impl FnOnce() -> Segment) -> Result<Value> {
        let result = value.and_then(|value| self.convert(&value, depth + 1));
        if result.is_err() {
            self.error_path.push(step());
        }
        result
    }

    fn fields(&mut self, object: &ObjValue, depth: usize) -> Result<Value> {
        object.run_assertions()?;
        let mut map = Map::new();
        let mut has_kind = false;
        for key in object.fields() {
            has_kind |= key.as_str() == "kind";
            let value = self.child(object.get_or_bail(key.clone()), depth, || key.as_str().into())?;
            map.insert(key.as_str().into(), value);
        }
        let object = Value::Object(map);
        if has_kind && let Some(on_object) = &self.on_object {
            on_object(&object);
        }
        Ok(object)
    }
}
