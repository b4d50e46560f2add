//! Finds the objects in a rendered value, at any depth.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::{Object, ObjectKey, Rendered};
use crate::base::diagnostic::{Diagnostic, Errors, Result, SourceRef};
use crate::format::field_path::{FieldPath, Segment};
use crate::format::json;

/// Only this many values that are not objects get an error each.
/// A file that is no config would otherwise get one for every value.
const MAX_NON_OBJECTS: usize = 10;

/// Gives the objects in `value`, in key order. Nulls are skipped, and any other value outside an object is an error.
pub fn find(value: Value, source_ref: SourceRef) -> Result<Vec<Rendered>> {
    let mut finder =
        ObjectFinder { source_ref, found: Vec::new(), errors: Errors::default(), non_objects: 0 };
    finder.visit(value);
    if finder.non_objects > MAX_NON_OBJECTS {
        let more = finder.non_objects - MAX_NON_OBJECTS;
        let file = &finder.source_ref.file;
        finder.errors.add(Errors::new(format!("{more} more values in {file} are not Kubernetes objects")));
    }
    finder.errors.into_result(finder.found)
}

/// The state of a walk through a rendered value.
struct ObjectFinder {
    /// Where the value that is being visited lies.
    source_ref: SourceRef,
    found: Vec<Rendered>,
    errors: Errors,
    /// The number of values so far that are not objects and hold none.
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
            other => self.add_non_object(&format!("is {}", json::describe(&other))),
        }
    }

    fn visit_child(&mut self, segment: Segment, value: Value) {
        self.source_ref.path.0.push(segment);
        self.visit(value);
        self.source_ref.path.0.pop();
    }

    fn visit_map(&mut self, map: Map<String, Value>) {
        let has_text = |key| map.get(key).and_then(Value::as_str).is_some_and(|text| !text.is_empty());
        let has_name = || map.get("metadata").is_some_and(|metadata| metadata["name"].is_string());
        match (has_text("apiVersion"), has_text("kind")) {
            (true, true) => self.visit_object(Object(map.into())),
            (false, true) => self.add_non_object("has a kind but no apiVersion"),
            (true, false) => self.add_non_object("has an apiVersion but no kind"),
            (false, false) if has_name() => self.add_non_object("has a name but no apiVersion or kind"),
            (false, false) => {
                for (key, child) in map {
                    self.visit_child(Segment::Key(key), child);
                }
            }
        }
    }

    /// Takes `object`, or its items if it is a list.
    fn visit_object(&mut self, mut object: Object) {
        let Some(item_kind) = list_item_kind(&object).map(String::from) else {
            self.found.push(Rendered { object, source_ref: self.source_ref.clone() });
            return;
        };
        let mut items = object["items"].take();
        if !item_kind.is_empty() {
            add_item_types(&mut items, object.api_version(), &item_kind);
        }
        self.visit_child("items".into(), items);
    }

    /// Reports that the value being visited is not an object. `reason` follows the word "it" in the message.
    fn add_non_object(&mut self, reason: &str) {
        self.non_objects += 1;
        if self.non_objects > MAX_NON_OBJECTS {
            return;
        }
        let path = self.source_ref.path.rooted();
        let error = Diagnostic::new(format!("{path} is not a Kubernetes object: it {reason}"))
            .at(&self.source_ref, FieldPath::default(), true)
            .hint("an object needs apiVersion and kind; in Jsonnet, hide other fields with `::`, and extend an object with `+:`");
        self.errors.add(error);
    }
}

/// Gives the kind of a list's items, which is `""` for a plain `List`.
/// Gives `None` for an object that is not a list, even if it has a kind such as `AllowList`.
fn list_item_kind(object: &Object) -> Option<&str> {
    let item_kind = object.kind().strip_suffix("List")?;
    let items = json::entries(&object["items"]);
    let is_unnamed_with_items = object.name().is_empty() && object.get("items").is_some();
    let holds_objects = !items.is_empty() && items.iter().all(|item| item["kind"].is_string());
    if item_kind.is_empty() || is_unnamed_with_items || holds_objects { Some(item_kind) } else { None }
}

/// Gives this type to each of a typed list's `items` that has none. The server leaves the type out of such items.
fn add_item_types(items: &mut Value, api_version: &str, kind: &str) {
    let Value::Array(items) = items else { return };
    for item in items.iter_mut().filter_map(Value::as_object_mut) {
        if !item.contains_key("kind") && !item.contains_key("apiVersion") {
            item.insert("kind".into(), kind.into());
            item.insert("apiVersion".into(), api_version.into());
        }
    }
}

/// Keeps the first of several identical copies of an object, and fails if copies differ.
///
/// Hooks of different events may share a name, with each other and with an ordinary object.
/// Objects with no name are all kept, and so are those that are not for a cluster.
pub fn fold_duplicates(objects: Vec<Rendered>) -> Result<Vec<Rendered>> {
    let mut kept: Vec<Rendered> = Vec::with_capacity(objects.len());
    let mut positions = HashMap::<ObjectKey, Vec<usize>>::new();
    let mut errors = Errors::default();
    for rendered in objects {
        if rendered.object.name().is_empty() || rendered.object.is_local_config() {
            kept.push(rendered);
            continue;
        }
        let same_name = positions.entry(ObjectKey::of(&rendered.object)).or_default();
        let mut earlier = same_name.iter().map(|position| &kept[*position]);
        let Some(first) = earlier.find(|first| are_written_together(&first.object, &rendered.object)) else {
            same_name.push(kept.len());
            kept.push(rendered);
            continue;
        };
        if first.object != rendered.object {
            let error =
                Diagnostic::new(format!("{} is defined twice, differently", ObjectKey::of(&first.object)))
                    .detail(format!("in {}", first.source_ref))
                    .detail(format!("and in {}", rendered.source_ref));
            errors.add(error);
        }
    }
    errors.into_result(kept)
}

/// Whether two objects are both ordinary ones, or are hooks with an event in common.
fn are_written_together(a: &Object, b: &Object) -> bool {
    let events_of_a = a.hook_events();
    let events_of_b = b.hook_events();
    events_of_a == events_of_b || !events_of_a.is_disjoint(&events_of_b)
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
    fn objects_are_found_at_any_depth(#[case] value: Value, #[case] found: &[&str]) {
        assert_eq!(paths(value).unwrap(), found);
    }

    #[rstest]
    #[case(json!({"web": {"kind": "Service"}}), "$.web is not a Kubernetes object: it has a kind but no apiVersion")]
    #[case(json!({"web": {"port": 80}}), "$.web.port is not a Kubernetes object: it is a number")]
    #[case(json!([{"metadata": {"name": "a"}}]), "$[0] is not a Kubernetes object: it has a name but no")]
    fn a_value_that_is_not_an_object_is_an_error(#[case] value: Value, #[case] error: &str) {
        assert!(paths(value).unwrap_err().to_string().starts_with(error));
    }

    #[test]
    fn many_values_that_are_not_objects_are_only_counted() {
        let errors = paths((0..100).collect()).unwrap_err().0;
        assert_eq!(errors.len(), 11);
        assert!(errors[10].message.starts_with("90 more"));
    }
}
