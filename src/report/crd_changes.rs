//! Sums up a change to a CRD's schemas, which are most of a large diff.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::format::json::text;
use crate::object::Object;

/// By version and path, each field's own keywords.
type Fields = BTreeMap<String, Map<String, Value>>;

#[derive(Clone, Default)]
pub struct SchemaChange {
    /// Each starts with `+`, `-` or `!`. A field that comes or goes stands for those within it.
    pub lines: Vec<String>,
    descriptions: usize,
}

fn add_fields(schema: Value, path: String, fields: &mut Fields) {
    let Value::Object(mut keywords) = schema else { return };
    if let Some(Value::Object(properties)) = keywords.remove("properties") {
        properties
            .into_iter()
            .for_each(|(name, property)| add_fields(property, format!("{path}.{name}"), fields));
    }
    for (keyword, step) in [("items", "[]"), ("additionalProperties", ".*")] {
        if keywords.get(keyword).is_some_and(Value::is_object) {
            add_fields(keywords.remove(keyword).unwrap_or_default(), format!("{path}{step}"), fields);
        }
    }
    fields.insert(path, keywords);
}

/// Takes the schemas out of a CRD, or of nothing.
fn take_fields(crd: &mut Object) -> Fields {
    let mut fields = Fields::new();
    for version in crd.pointer_mut("/spec/versions").and_then(Value::as_array_mut).into_iter().flatten() {
        let name = text(&version["name"]).to_owned();
        if let Some(mut schema) = version.as_object_mut().and_then(|version| version.remove("schema")) {
            add_fields(
                schema.get_mut("openAPIV3Schema").map(Value::take).unwrap_or_default(),
                name,
                &mut fields,
            );
        }
    }
    fields
}

impl SchemaChange {
    /// Leaves both sides without their schemas.
    pub fn take(before: &mut Object, after: &mut Object) -> Self {
        let (old, new, mut change) = (take_fields(before), take_fields(after), Self::default());
        for (sign, side, other) in [('-', &old, &new), ('+', &new, &old)] {
            let is_outermost = |path: &&String| {
                let mut parents = path.rmatch_indices(['.', '[']).map(|(end, _)| &path[..end]);
                !other.contains_key(*path)
                    && parents
                        .find(|parent| side.contains_key(*parent))
                        .is_none_or(|parent| other.contains_key(parent))
            };
            change.lines.extend(side.keys().filter(is_outermost).map(|path| format!("{sign} {path}")));
        }
        for (path, (old, new)) in new.iter().filter_map(|(path, new)| Some((path, (old.get(path)?, new)))) {
            let names = old.keys().chain(new.keys().filter(|name| !old.contains_key(*name)));
            let mut changed =
                Vec::from_iter(names.filter(|name| old.get(*name) != new.get(*name)).map(String::as_str));
            change.descriptions += usize::from(changed.contains(&"description"));
            changed.retain(|name| *name != "description");
            change.lines.extend((!changed.is_empty()).then(|| format!("! {path}: {}", changed.join(", "))));
        }
        change
    }

    /// Such as `fields of its schema: 2 added, 1 changed`. `None` if it is unchanged.
    pub fn note(&self) -> Option<String> {
        let count = |sign| self.lines.iter().filter(|line| line.starts_with(sign)).count();
        let counts = [
            ("removed", count('-')),
            ("added", count('+')),
            ("changed", count('!')),
            ("described anew", self.descriptions),
        ];
        let parts = Vec::from_iter(
            counts.iter().filter(|(_, count)| *count > 0).map(|(what, count)| format!("{count} {what}")),
        );
        (!parts.is_empty()).then(|| format!("fields of its schema: {}", parts.join(", ")))
    }
}
