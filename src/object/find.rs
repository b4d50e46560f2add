//! Finds the objects in a rendered value, at any depth.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use serde_json::{Map, Value};

use super::{Object, ObjectKey, Rendered};
use crate::base::diagnostic::{Diagnostic, Errors, Result, SourceRef};
use crate::format::field_path::Segment;
use crate::format::json;

/// A file that is no config at all would otherwise give an error for every value in it.
const MAX_NON_OBJECTS: usize = 10;

/// The objects in `value`, in key order. Nulls are skipped; any other stray value is an error.
pub fn find(value: Value, source_ref: SourceRef) -> Result<Vec<Rendered>> {
    let mut search =
        ObjectFinder { source_ref, found: Vec::new(), errors: Errors::default(), non_objects: 0 };
    search.visit(value);
    if search.non_objects > MAX_NON_OBJECTS {
        let more = search.non_objects - MAX_NON_OBJECTS;
        search.errors.add(Errors::new(format!(
            "{more} more values in {} are not Kubernetes objects",
            search.source_ref.file
        )));
    }
    search.errors.unless_failed(search.found)
}

struct ObjectFinder {
    source_ref: SourceRef,
    found: Vec<Rendered>,
    errors: Errors,
    non_objects: usize,
}

impl ObjectFinder {
    fn visit(&mut self, value: Value) {
        match value {
            Value::Null => {}
            Value::Array(items) => {
                for (index, item) in items.into_iter().enumerate() {
                    self.visit_child(index.into(), item);
                }
            }
            Value::Object(map) => self.visit_map(map),
            other => self.refuse(&format!("is {}", json::describe(&other))),
        }
    }

    fn visit_child(&mut self, step: Segment, value: Value) {
        self.source_ref.path.0.push(step);
        self.visit(value);
        self.source_ref.path.0.pop();
    }

    fn visit_map(&mut self, map: Map<String, Value>) {
        let has = |key| map.get(key).and_then(Value::as_str).is_some_and(|text| !text.is_empty());
        match (has("apiVersion"), has("kind")) {
            (true, true) => self.visit_object(Object(map.into())),
            (false, true) => self.refuse("has a kind but no apiVersion"),
            (true, false) => self.refuse("has an apiVersion but no kind"),
            (false, false) if map.get("metadata").is_some_and(|metadata| metadata["name"].is_string()) => {
                self.refuse("has a name but no apiVersion or kind");
            }
            (false, false) => {
                map.into_iter().for_each(|(key, item)| self.visit_child(Segment::Key(key), item))
            }
        }
    }

    fn visit_object(&mut self, mut object: Object) {
        let Some(item_kind) = listed_kind(&object).map(String::from) else {
            let source_ref = self.source_ref.clone();
            return self.found.push(Rendered { object, source_ref });
        };
        let mut items = object["items"].take();
        // The server leaves the type out of a typed list's items.
        for item in items.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            if !item_kind.is_empty() && !item.contains_key("kind") && !item.contains_key("apiVersion") {
                item.insert("kind".into(), item_kind.as_str().into());
                item.insert("apiVersion".into(), object.api_version().into());
            }
        }
        self.visit_child("items".into(), items);
    }

    fn refuse(&mut self, fault: &str) {
        self.non_objects += 1;
        if self.non_objects > MAX_NON_OBJECTS {
            return;
        }
        let path = self.source_ref.path.rooted();
        let error = Diagnostic::new(format!("{path} is not a Kubernetes object: it {fault}"))
            .at(&self.source_ref, Default::default(), true)
            .hint("an object needs apiVersion and kind; in Jsonnet, hide other fields with `::`");
        self.errors.add(error);
    }
}

/// The kind that a list holds, or `None` for an object such as an `AllowList` that is no list.
fn listed_kind(object: &Object) -> Option<&str> {
    let holds_objects =
        |items: &Vec<Value>| !items.is_empty() && items.iter().all(|item| item["kind"].is_string());
    object.kind().strip_suffix("List").filter(|kind| {
        kind.is_empty()
            || object.name().is_empty() && object.get("items").is_some()
            || object["items"].as_array().is_some_and(holds_objects)
    })
}

/// Keeps the first of identical copies, and refuses copies that differ.
pub fn fold_duplicates(objects: Vec<Rendered>) -> Result<Vec<Rendered>> {
    let mut kept: Vec<Rendered> = Vec::with_capacity(objects.len());
    let mut positions = HashMap::new();
    let mut errors = Errors::default();
    for candidate in objects {
        match positions.entry(ObjectKey::of(&candidate.object)) {
            _ if candidate.object.name().is_empty() => kept.push(candidate),
            Entry::Vacant(entry) => {
                entry.insert(kept.len());
                kept.push(candidate);
            }
            Entry::Occupied(entry) if kept[*entry.get()].object == candidate.object => {}
            Entry::Occupied(entry) => errors.add(
                Diagnostic::new(format!("{} is defined twice, differently", entry.key()))
                    .detail(format!("in {}", kept[*entry.get()].source_ref))
                    .detail(format!("and in {}", candidate.source_ref)),
            ),
        }
    }
    errors.unless_failed(kept)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn map(name: &str) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})
    }

    fn paths(value: Value) -> Result<Vec<String>> {
        let found = fold_duplicates(find(value, SourceRef::default())?)?;
        Ok(found.iter().map(|item| item.source_ref.path.rooted()).collect())
    }

    #[rstest]
    #[case(json!({"z": map("a"), "b-c": [null, [map("b")]]}), &["$[\"b-c\"][1][0]", "$.z"])]
    #[case(json!({"apiVersion": "v1", "kind": "List", "items": [map("a")]}), &["$.items[0]"])]
    #[case(json!({"apiVersion": "v1", "kind": "List"}), &[])]
    #[case(json!({"apiVersion": "v1", "kind": "PodList", "items": [{"metadata": {"name": "a"}}]}), &["$.items[0]"])]
    #[case(json!({"apiVersion": "a/v1", "kind": "AllowList", "metadata": {"name": "a"}, "items": ["x"]}), &["$"])]
    #[case(json!([map("a"), map("a")]), &["$[0]"])]
    #[case(json!({"kind": map("a")}), &["$.kind"])]
    fn finds_objects(#[case] value: Value, #[case] found: &[&str]) {
        assert_eq!(paths(value).unwrap(), found);
    }

    #[rstest]
    #[case(json!({"web": {"kind": "Service"}}), "$.web is not a Kubernetes object: it has a kind but no apiVersion")]
    #[case(json!({"web": {"port": 80}}), "$.web.port is not a Kubernetes object: it is a number")]
    #[case(json!([{"metadata": {"name": "a"}}]), "$[0] is not a Kubernetes object: it has a name but no")]
    fn refuses_stray_values(#[case] value: Value, #[case] error: &str) {
        assert!(paths(value).unwrap_err().to_string().starts_with(error));
    }

    #[test]
    fn many_stray_values_are_counted() {
        let errors = paths((0..100).collect()).unwrap_err().0;
        assert_eq!((errors.len(), &errors[10].message[..7]), (11, "90 more"));
    }
}
