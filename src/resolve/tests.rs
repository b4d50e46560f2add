//! Tests of resolving, with a source of kinds that needs no server.

use std::sync::Arc;

use serde_json::{Value, json};

use super::kinds::Gvk;
use super::*;
use crate::object::{ApiResource, Object, ResourceAliases};
use crate::plan::ResolvedKind;
use crate::schema::Schema;

#[derive(Clone)]
struct OnlyConfigMaps;

impl KindSource for OnlyConfigMaps {
    async fn kind(&self, api_version: &str, kind: &str) -> Result<Option<ResolvedKind>> {
        if kind != "ConfigMap" {
            return Ok(None);
        }
        let resource = ApiResource {
            plural: "configmaps".into(),
            api_version: api_version.into(),
            kind: kind.into(),
            namespaced: true,
            scalable: false,
        };
        Ok(Some(ResolvedKind {
            resource: resource.into(),
            schema: Arc::new(Schema::unknown()),
            is_kind_pending: false,
        }))
    }

    async fn fresher_schema(&self, _: &ApiResource) -> Option<Schema> {
        None
    }

    async fn kinds_for_hints(&self, _: &str) -> Vec<Gvk> {
        vec![("v1".into(), "ConfigMap".into())]
    }

    async fn minor_version(&self) -> Option<u32> {
        None
    }

    async fn aliases(&self) -> Result<ResourceAliases> {
        Ok(ResourceAliases::default())
    }
}

/// Resolves a config of `v1` objects, each given as a kind and a name, for the namespace `shop`.
fn resolved(objects: &[(&str, &str)], options: PlanOptions) -> Result<Resolved> {
    let rendered = |(kind, name): &(&str, &str)| {
        let object: Value = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}});
        Rendered { object: Object(object), source_ref: Default::default() }
    };
    let destination = Destination { namespace: "shop".into(), ..Destination::default() };
    let planner = Planner::new(options.into(), destination, Default::default(), Default::default());
    let resolving = resolve(objects.iter().map(rendered).collect(), &OnlyConfigMaps, &planner);
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(resolving)
}

#[test]
fn objects_get_a_namespace_and_an_order_unless_they_are_unselected_or_of_an_unknown_kind() {
    let selection = Selection::new(&[".*/[ab]".into()]).unwrap();
    let objects = [("ConfigMap", "b"), ("ConfigMap", "a"), ("ConfigMap", "c"), ("Widget", "a")];
    let options = PlanOptions { selection, ignore_unknown: true, ..PlanOptions::default() };
    let Resolved { desired, unselected, unknown, .. } = resolved(&objects, options).unwrap();
    assert_eq!(
        Vec::from_iter(desired.iter().map(|desired| desired.object_ref.to_string())),
        ["configmaps shop.a", "configmaps shop.b"]
    );
    assert_eq!(unselected[0].to_string(), "ConfigMap c");
    assert_eq!(unknown[0].to_string(), "Widget a");
}

#[test]
fn an_unknown_kind_gets_a_hint() {
    let errors = resolved(&[("ConfigMpa", "a")], PlanOptions::default()).err().unwrap();
    assert_eq!(errors.0[0].hint.as_deref(), Some("did you mean `ConfigMap`?"));
}
