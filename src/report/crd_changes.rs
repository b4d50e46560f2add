//! Sums up a change to a CRD's schemas, which are most of a large diff.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::format::json::text;
use crate::object::Object;

/// The schema keywords of one field, without the schemas of the fields within it.
type Keywords = Map<String, Value>;

/// The fields of all a CRD's schemas, by paths that start with the version, such as `v1.spec.ports[].name`.
type Fields = BTreeMap<String, Keywords>;

/// How the schemas of a CRD differ between the two sides of a diff.
#[derive(Clone, Default)]
pub struct SchemaChange {
    /// A line for each field that is removed (`-`), added (`+`) or changed (`!`).
    /// A field that is added or removed stands for those within it.
    pub lines: Vec<String>,
    /// How many fields have a new description. That alone gives a field no line.
    descriptions: usize,
}

impl SchemaChange {
    /// Takes the schemas out of both sides, and compares them.
    pub fn take(before: &mut Object, after: &mut Object) -> Self {
        let old = take_fields(before);
        let new = take_fields(after);
        let mut change = Self::default();
        for path in outermost_paths_only_in(&old, &new) {
            change.lines.push(format!("- {path}"));
        }
        for path in outermost_paths_only_in(&new, &old) {
            change.lines.push(format!("+ {path}"));
        }
        for (path, new_keywords) in &new {
            let Some(old_keywords) = old.get(path) else { continue };
            let mut changed = changed_keywords(old_keywords, new_keywords);
            if changed.contains(&"description") {
                change.descriptions += 1;
                changed.retain(|name| *name != "description");
            }
            if !changed.is_empty() {
                change.lines.push(format!("! {path}: {}", changed.join(", ")));
            }
        }
        change
    }

    /// A note such as `fields of its schema: 2 added, 1 changed`, or `None` if the schemas are unchanged.
    pub fn note(&self) -> Option<String> {
        let count = |sign| self.lines.iter().filter(|line| line.starts_with(sign)).count();
        let counts = [
            ("removed", count('-')),
            ("added", count('+')),
            ("changed", count('!')),
            ("described anew", self.descriptions),
        ];
        let mut parts = Vec::new();
        for (what, count) in counts {
            if count > 0 {
                parts.push(format!("{count} {what}"));
            }
        }
        if parts.is_empty() {
            return None;
        }
        Some(format!("fields of its schema: {}", parts.join(", ")))
    }
}

/// Takes the schemas out of a CRD, and gives their fields. An absent CRD has none.
fn take_fields(crd: &mut Object) -> Fields {
    let mut fields = Fields::new();
    let Some(Value::Array(versions)) = crd.pointer_mut("/spec/versions") else { return fields };
    for version in versions {
        let name = text(&version["name"]).to_owned();
        let Value::Object(version) = version else { continue };
        let Some(mut schema) = version.remove("schema") else { continue };
        if let Some(root) = schema.get_mut("openAPIV3Schema") {
            add_fields(root.take(), name, &mut fields);
        }
    }
    fields
}

/// Adds the field at `path`, which has this `schema`, and every field within it.
fn add_fields(schema: Value, path: String, fields: &mut Fields) {
    let Value::Object(mut keywords) = schema else { return };
    if let Some(Value::Object(properties)) = keywords.remove("properties") {
        for (name, property) in properties {
            add_fields(property, format!("{path}.{name}"), fields);
        }
    }
    for (keyword, suffix) in [("items", "[]"), ("additionalProperties", ".*")] {
        if keywords.get(keyword).is_some_and(Value::is_object) {
            let inner = keywords.remove(keyword).unwrap_or_default();
            add_fields(inner, format!("{path}{suffix}"), fields);
        }
    }
    fields.insert(path, keywords);
}

/// The paths that `side` has and `other` lacks, less those whose parent `other` lacks too.
fn outermost_paths_only_in<'a>(side: &'a Fields, other: &Fields) -> Vec<&'a str> {
    let mut paths = Vec::new();
    for path in side.keys() {
        if other.contains_key(path) {
            continue;
        }
        // A field's own name may hold a dot, so the parent is the longest prefix that is a field.
        let mut prefixes = path.rmatch_indices(['.', '[']).map(|(end, _)| &path[..end]);
        let parent = prefixes.find(|prefix| side.contains_key(*prefix));
        if parent.is_none_or(|parent| other.contains_key(parent)) {
            paths.push(path.as_str());
        }
    }
    paths
}

/// The names of the keywords that are changed or removed, and then of those that are added.
fn changed_keywords<'a>(old: &'a Keywords, new: &'a Keywords) -> Vec<&'a str> {
    let mut changed = Vec::new();
    for (name, value) in old {
        if new.get(name) != Some(value) {
            changed.push(name.as_str());
        }
    }
    for name in new.keys() {
        if !old.contains_key(name) {
            changed.push(name.as_str());
        }
    }
    changed
}
