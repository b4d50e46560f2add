//! Finds the fields of live custom resources that a change to their CRD would have the server prune.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::format::field_path::FieldPath;
use crate::format::json::entries;
use crate::object::{ApiResource, Object};
use crate::schema::Crd;

/// The schema that a version of a CRD has now, and the one that its objects will be pruned by.
pub struct SchemaChange<'a> {
    /// Where the objects can be read now.
    pub resource: ApiResource,
    old: &'a Value,
    new: &'a Value,
}

/// The changes from `live` to `planned` that may drop a field. Most updates of a CRD have none.
pub fn narrowing_changes<'a>(live: &'a Object, planned: &'a Object) -> Vec<SchemaChange<'a>> {
    let Some(crd) = Crd::of(live) else { return Vec::new() };
    // With no webhook, an object is stored in another version by changing its apiVersion alone.
    let has_no_conversion = planned["spec"]["conversion"]["strategy"] != "Webhook";
    let mut changes = Vec::new();
    for (api_version, old) in crd.versions() {
        let takes_its_objects = |new: &&Value| {
            new["name"] == old["name"]
                || has_no_conversion && old["storage"] == true && new["storage"] == true
        };
        for new in entries(&planned["spec"]["versions"]).iter().filter(takes_its_objects) {
            let [old, new] = [old, new].map(|version| &version["schema"]["openAPIV3Schema"]);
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
    /// The fields of `object` that the new schema prunes, but for those at the old schema's default.
    pub fn pruned_fields(&self, object: &Object) -> BTreeSet<String> {
        let mut pruned = BTreeSet::new();
        find_pruned(object, [self.old, self.new], &FieldPath::default(), &mut pruned);
        pruned
    }
}

fn keeps_unknown_fields(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true
}

/// The schema of the field `name`, or `None` if the schema does not know the field.
fn field_schema<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    schema["properties"].get(name).or(schema.get("additionalProperties").filter(|values| values.is_object()))
}

fn may_drop_a_field(old: &Value, new: &Value) -> bool {
    if old == new {
        return false;
    }
    let mut known = old["properties"].as_object().into_iter().flatten();
    let drops_a_known_field = known.any(|(name, old_field)| match field_schema(new, name) {
        Some(new_field) => may_drop_a_field(old_field, new_field),
        None => !keeps_unknown_fields(new),
    });
    drops_a_known_field
        || keeps_unknown_fields(old) && (!keeps_unknown_fields(new) || old["properties"] != new["properties"])
        || old["additionalProperties"].is_object() && !new["additionalProperties"].is_object()
        || ["items", "additionalProperties"].iter().any(|part| may_drop_a_field(&old[part], &new[part]))
}

fn find_pruned(value: &Value, [old, new]: [&Value; 2], path: &FieldPath, pruned: &mut BTreeSet<String>) {
    if new["items"].is_object() {
        for (index, item) in entries(value).iter().enumerate() {
            find_pruned(item, [&old["items"], &new["items"]], &path.child(index), pruned);
        }
    }
    let is_resource = path.is_empty() || new["x-kubernetes-embedded-resource"] == true;
    for (name, field) in value.as_object().into_iter().flatten() {
        if is_resource && ["apiVersion", "kind", "metadata"].contains(&name.as_str()) {
            continue;
        }
        let old_field = field_schema(old, name).unwrap_or(&Value::Null);
        let path = path.child(name.as_str());
        match field_schema(new, name) {
            Some(new_field) => find_pruned(field, [old_field, new_field], &path, pruned),
            None if keeps_unknown_fields(new) || is_default(field, old_field) => {}
            None => _ = pruned.insert(path.to_string()),
        }
    }
}

/// Whether the server would have filled in this very value, which then shows no use of the field.
fn is_default(value: &Value, schema: &Value) -> bool {
    let Some(default) = schema.get("default") else { return false };
    let Some(fields) = value.as_object().filter(|_| default.is_object()) else { return value == default };
    fields
        .iter()
        .all(|(name, field)| default[name] == *field || is_default(field, &schema["properties"][name]))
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
        let [old, new] = [old, new].map(crd);
        let pruned = Vec::from_iter(
            narrowing_changes(&old, &new).iter().flat_map(|change| change.pruned_fields(&live)),
        );
        assert_eq!(pruned, expected);
    }

    #[test]
    fn a_new_field_needs_no_look_at_the_objects() {
        let [old, new] = ["properties: {a: {}}", "properties: {a: {description: x}, b: {}}"].map(crd);
        assert!(narrowing_changes(&old, &new).is_empty());
    }
}
