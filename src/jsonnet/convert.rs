//! Between Jsonnet values and JSON. jrsonnet's own conversion skips assertions and caps numbers.

use jrsonnet_evaluator::{Error, NumValue, ObjValue, Val, error};
use serde_json::{Map, Value};

use crate::field_path::{FieldPath, Step};
use crate::json;

/// An evaluation error, and the part of the result that was being computed.
pub struct Fault {
    pub error: Error,
    pub path: FieldPath,
    pub in_secret: bool,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, path: FieldPath::default(), in_secret: false }
    }
}

impl Fault {
    fn under(mut self, step: Step) -> Self {
        self.path.0.insert(0, step);
        self
    }
}

pub fn to_json(value: &Val) -> Result<Value, Fault> {
    convert(value, 0, json::number)
}

/// A function's argument as Go code sees it: every number is a float, and -0 keeps its sign.
pub fn to_floats(value: &Val) -> Result<Value, Error> {
    convert(value, 0, Value::from).map_err(|fault| fault.error)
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
            map.into_iter().for_each(|(key, item)| object.field(key).value(from_json(item)));
            Val::Obj(object.build())
        }
    }
}

type Numbers = fn(f64) -> Value;

fn convert(value: &Val, depth: usize, numbers: Numbers) -> Result<Value, Fault> {
    Ok(match value {
        _ if depth > json::MAX_DEPTH => return Err(error!("{}", json::too_deep()).into()),
        Val::Null => Value::Null,
        Val::Bool(flag) => (*flag).into(),
        Val::Num(number) => numbers(number.get()),
        Val::Str(text) => text.into_flat().as_str().into(),
        Val::Func(_) => {
            return Err(error!("a function cannot be rendered; call it, or hide it with `::`").into());
        }
        Val::Arr(items) => {
            let items = items.iter().enumerate();
            let items = items
                .map(|(index, item)| child(item, depth, numbers).map_err(|fault| fault.under(index.into())));
            items.collect::<Result<_, _>>()?
        }
        Val::Obj(object) => fields(object, depth, numbers).map_err(|mut fault| {
            let kind = object.get("kind".into()).ok().flatten().and_then(|kind| kind.as_str());
            fault.in_secret |= kind.is_some_and(|kind| kind.as_str() == "Secret");
            fault
        })?,
    })
}

fn child(value: Result<Val, Error>, depth: usize, numbers: Numbers) -> Result<Value, Fault> {
    convert(&value?, depth + 1, numbers)
}

fn fields(object: &ObjValue, depth: usize, numbers: Numbers) -> Result<Value, Fault> {
    object.run_assertions()?;
    let mut map = Map::new();
    for key in object.fields() {
        let value = child(object.get_or_bail(key.clone()), depth, numbers);
        map.insert(key.as_str().into(), value.map_err(|fault| fault.under(key.as_str().into()))?);
    }
    Ok(map.into())
}
