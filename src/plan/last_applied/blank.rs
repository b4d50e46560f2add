//! Takes the values out of a config. The annotation holds such a blank config for a Secret, and for a very large object.

use serde_json::{Map, Value};

use crate::object::Object;
use crate::schema::{ListType, Schema, Shape};

/// Gives `config` with only what the merge needs: its type and name, its shape, its list keys and its set values.
pub(super) fn blank(config: &Object, schema: &Schema) -> Object {
    // Outside a Secret, one space tells a value that was there from one that was empty.
    let filler = if config.is_secret() { "" } else { " " };
    let mut blank = Object(blank_value(schema.root(), config, filler, &[]));
    blank["apiVersion"] = config.api_version().into();
    blank["kind"] = config.kind().into();
    blank.metadata_mut().insert("name".into(), config.name().into());
    blank.set_namespace(config.namespace());
    blank
}

/// Whether a last-applied config has had its values taken out.
pub fn is_blank(last_applied: &Object, schema: &Schema) -> bool {
    // Most configs have a string near the top which shows that they are not blank, with no copy made.
    let maps = [
        &last_applied["metadata"]["labels"],
        &last_applied["data"],
        &last_applied["spec"],
        &last_applied["spec"]["selector"]["matchLabels"],
    ];
    if maps.into_iter().any(has_text_value) {
        return false;
    }
    *last_applied == blank(last_applied, schema)
}

/// Whether `map` has a value that is a string of more than spaces.
fn has_text_value(map: &Value) -> bool {
    let Some(fields) = map.as_object() else { return false };
    fields.values().filter_map(Value::as_str).any(|text| !text.trim().is_empty())
}

/// Gives `value` with `filler` in place of each string. An empty filler, which is a Secret's, hides numbers too.
/// If `value` is an entry of a keyed list, the fields in `list_keys` stay as they are.
fn blank_value(shape: Shape, value: &Value, filler: &str, list_keys: &[String]) -> Value {
    match value {
        Value::Object(fields) => {
            let mut blank = Map::new();
            for (name, field) in fields {
                let blank_field = if list_keys.contains(name) {
                    field.clone()
                } else {
                    blank_value(shape.child(name), field, filler, &[])
                };
                blank.insert(name.clone(), blank_field);
            }
            blank.into()
        }
        Value::Array(entries) => {
            let list_keys: &[String] = match shape.list_type() {
                ListType::Set => return value.clone(),
                ListType::Keyed(keys) => keys,
                _ => &[],
            };
            entries.iter().map(|entry| blank_value(shape.item(), entry, filler, list_keys)).collect()
        }
        Value::String(text) if !text.is_empty() => filler.into(),
        Value::Number(_) if filler.is_empty() => 0.into(),
        _ => value.clone(),
    }
}
