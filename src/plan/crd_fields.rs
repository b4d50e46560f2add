//! Finds what a change to a CRD drops that live custom resources still have: a field, or a stored version.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Change, Step};
use crate::base::diagnostic::Diagnostic;
use crate::format::field_path::FieldPath;
use crate::format::json::{entries, text};
use crate::object::{ApiResource, Object};
use crate::schema::Crd;

/// The schema that a version of a live CRD has, and the one that its objects will be pruned by.
pub struct SchemaChange<'a> {
    /// Where the objects can be read before the CRD is updated.
    pub resource: ApiResource,
    old: &'a Value,
    new: &'a Value,
}

/// Finds the changes from the CRD `live` to `planned` that may drop a field. Most updates of a CRD have none.
pub fn narrowing_changes<'a>(live: &'a Object, planned: &'a Object) -> Vec<SchemaChange<'a>> {
    let Some(crd) = Crd::of(live) else { return Vec::new() };
    let has_conversion_webhook = planned["spec"]["conversion"]["strategy"] == "Webhook";
    let mut changes = Vec::new();
    for (api_version, old_version) in crd.versions() {
        for new_version in entries(&planned["spec"]["versions"]) {
            let is_same_version = new_version["name"] == old_version["name"];
            // With no webhook, an object moves to a new storage version by a change of its apiVersion alone.
            let takes_over_storage =
                !has_conversion_webhook && old_version["storage"] == true && new_version["storage"] == true;
            if !is_same_version && !takes_over_storage {
                continue;
            }
            let old = &old_version["schema"]["openAPIV3Schema"];
            let new = &new_version["schema"]["openAPIV3Schema"];
            if may_drop_a_field(old, new) {
                let mut resource = ApiResource::guessed(&api_version, crd.kind());
                resource.plural = crd.plural().into();
                changes.push(SchemaChange { resource, old, new });
            }
        }
    }
    changes
}

impl SchemaChange<'_> {
    /// Gives the fields of `object` that the new schema prunes, but for those at the old schema's default.
    pub fn pruned_fields(&self, object: &Object) -> BTreeSet<String> {
        let mut pruned = BTreeSet::new();
        find_pruned(object, self.old, self.new, &FieldPath::default(), &mut pruned);
        pruned
    }
}

fn keeps_unknown_fields(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true
}

/// Gives the schema of the field `name`, or `None` if `schema` does not know the field.
fn field_schema<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    if let Some(property) = schema["properties"].get(name) {
        return Some(property);
    }
    let map_values = &schema["additionalProperties"];
    if map_values.is_object() { Some(map_values) } else { None }
}

/// Whether the schema `new` may prune a field that the schema `old` keeps.
fn may_drop_a_field(old: &Value, new: &Value) -> bool {
    if old == new {
        return false;
    }
    for (name, old_field) in old["properties"].as_object().into_iter().flatten() {
        let may_drop = match field_schema(new, name) {
            Some(new_field) => may_drop_a_field(old_field, new_field),
            None => !keeps_unknown_fields(new),
        };
        if may_drop {
            return true;
        }
    }
    // A field that was kept as unknown is pruned if nothing keeps it, and may be pruned within if it gets a schema.
    if keeps_unknown_fields(old) && (!keeps_unknown_fields(new) || old["properties"] != new["properties"]) {
        return true;
    }
    let stops_being_a_map =
        old["additionalProperties"].is_object() && !new["additionalProperties"].is_object();
    stops_being_a_map
        || may_drop_a_field(&old["items"], &new["items"])
        || may_drop_a_field(&old["additionalProperties"], &new["additionalProperties"])
}

/// Adds to `pruned` each field within `value`, which lies at `path`, that is lost as its schema goes from `old` to `new`.
fn find_pruned(value: &Value, old: &Value, new: &Value, path: &FieldPath, pruned: &mut BTreeSet<String>) {
    if new["items"].is_object() {
        for (index, item) in entries(value).iter().enumerate() {
            find_pruned(item, &old["items"], &new["items"], &path.child(index), pruned);
        }
    }
    let Value::Object(fields) = value else { return };
    let is_resource = path.is_empty() || new["x-kubernetes-embedded-resource"] == true;
    for (name, field) in fields {
        if is_resource && ["apiVersion", "kind", "metadata"].contains(&name.as_str()) {
            continue;
        }
        let old_field = field_schema(old, name).unwrap_or(&Value::Null);
        let path = path.child(name.as_str());
        if let Some(new_field) = field_schema(new, name) {
            find_pruned(field, old_field, new_field, &path, pruned);
        } else if !keeps_unknown_fields(new) && !is_default(field, old_field) {
            pruned.insert(path.to_string());
        }
    }
}

/// Whether the server would have filled in this very value, which then shows no use of the field.
fn is_default(value: &Value, schema: &Value) -> bool {
    let Some(default) = schema.get("default") else { return false };
    match value {
        Value::Object(fields) if default.is_object() => fields
            .iter()
            .all(|(name, field)| default[name] == *field || is_default(field, &schema["properties"][name])),
        _ => value == default,
    }
}

/// Gives an error if `step` updates a CRD, and drops a version that objects may still be stored in. The server refuses that.
pub(super) fn dropped_stored_version(step: &Step) -> Option<Diagnostic> {
    let Change::Update(update) = &step.change else { return None };
    if !update.live.is_crd() {
        return None;
    }
    let planned = update.body.object();
    let is_kept =
        |stored: &&Value| entries(&planned["spec"]["versions"]).iter().any(|one| one["name"] == **stored);
    let dropped =
        text(entries(&update.live["status"]["storedVersions"]).iter().find(|stored| !is_kept(stored))?);
    let cause = format!("it drops the version {dropped}, in which objects may still be stored");
    let error = step.desired.config.error(FieldPath::keys(&["spec", "versions"]), &cause);
    Some(error.hint(format!(
        "keep {dropped} with `served: false`, or write each object again and take {dropped} out of status.storedVersions"
    )))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::plan::fixtures::object;

    fn crd(spec_schema: &str) -> Object {
        let schema = format!("{{openAPIV3Schema: {{properties: {{spec: {{{spec_schema}}}}}}}}}");
        let fields =
            format!("spec: {{group: a.io, versions: [{{name: v1, served: true, schema: {schema}}}]}}");
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &fields)
    }

    const OPEN: &str = "x-kubernetes-preserve-unknown-fields: true";

    #[rstest]
    #[case::in_use("properties: {a: {}, b: {}}", "properties: {a: {}}", "{a: 1, b: 2}", &["spec.b"])]
    #[case::not_in_use("properties: {a: {}, b: {}}", "properties: {a: {}}", "{a: 1}", &[])]
    #[case::at_its_default("properties: {b: {default: 2}}", "properties: {}", "{b: 2}", &[])]
    #[case::at_a_nested_default("properties: {b: {default: {}, properties: {c: {default: 1}}}}", "", "{b: {c: 1}}", &[])]
    #[case::off_its_default("properties: {b: {default: 2}}", "properties: {}", "{b: 3}", &["spec.b"])]
    #[case::kept_as_unknown("properties: {b: {}}", OPEN, "{b: 2}", &[])]
    #[case::no_longer_kept(OPEN, "properties: {a: {}}", "{a: 1, b: 2}", &["spec.b"])]
    #[case::in_a_list("items: {properties: {a: {}, b: {}}}", "items: {properties: {a: {}}}", "[{a: 1}, {b: 2}]", &["spec[1].b"])]
    #[case::in_a_map("additionalProperties: {properties: {b: {}}}", "additionalProperties: {}", "{key: {b: 2}}", &["spec.key.b"])]
    fn fields_that_would_be_pruned(
        #[case] old: &str,
        #[case] new: &str,
        #[case] spec: &str,
        #[case] expected: &[&str],
    ) {
        let live = object("a.io/v1", "Widget", &format!("spec: {spec}"));
        let mut pruned = Vec::new();
        for change in narrowing_changes(&crd(old), &crd(new)) {
            pruned.extend(change.pruned_fields(&live));
        }
        assert_eq!(pruned, expected);
    }

    #[test]
    fn a_new_field_needs_no_look_at_the_objects() {
        let old = crd("properties: {a: {}}");
        let new = crd("properties: {a: {description: x}, b: {}}");
        assert!(narrowing_changes(&old, &new).is_empty());
    }
}
