//! Where v3 reads in its own way: keys and merges.

use std::collections::HashSet;

use granit_parser::Event;
use serde_json::{Map, Value};

use super::typing;
use crate::format::yaml::read::{Reader, merge};

pub fn mapping(reader: &mut Reader, depth: usize) -> Result<Value, String> {
    let mut own = Map::new();
    let mut merged = Map::new();
    let mut spellings = HashSet::new();
    loop {
        let event = reader.next()?;
        let (is_text, is_merge) = match &event {
            Event::MappingEnd { .. } => break,
            Event::Scalar { value, style, tag, .. } => {
                if !spellings.insert(value.clone()) {
                    return Err("a key is given twice, which Tanka refuses".into());
                }
                let (name, _) = typing::resolve(value, *style, tag.as_deref())?;
                (name == "str" || name == "merge", name == "merge" && value == "<<")
            }
            _ => (true, false),
        };
        let key = match reader.node(event, depth + 1)? {
            Value::String(key) if is_text => key,
            _ => return Err("a key is not a string, which Tanka refuses; quote it".into()),
        };
        let event = reader.next()?;
        let value = reader.node(event, depth + 1)?;
        if is_merge {
            merge(&mut merged, value)?;
            // The merge key itself counts as one of the map's own.
            merged.remove("<<");
        } else {
            own.insert(key, value);
        }
    }
    // A map's own keys win, wherever they stand.
    merged.append(&mut own);
    Ok(merged.into())
}
