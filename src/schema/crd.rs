//! What a CustomResourceDefinition says about the kind that it defines.

use serde_json::Value;

use super::{Schema, reader};
use crate::format::json::{entries, text};
use crate::object::{ApiResource, CrdNames, Object};

/// A view of an object that is a CustomResourceDefinition.
#[derive(Clone, Copy)]
pub struct Crd<'a> {
    spec: &'a Value,
    names: CrdNames<'a>,
}

impl<'a> Crd<'a> {
    pub fn of(object: &'a Object) -> Option<Self> {
        let names = CrdNames::of(object)?;
        Some(Self { spec: &object["spec"], names })
    }

    pub fn group(self) -> &'a str {
        self.names.group()
    }

    pub fn kind(self) -> &'a str {
        self.names.kind()
    }

    pub fn plural(self) -> &'a str {
        self.names.plural()
    }

    pub fn is_namespaced(self) -> bool {
        self.spec["scope"] != "Cluster"
    }

    /// Lists the API versions that the CRD serves, each with its entry in `spec.versions`.
    pub fn versions(self) -> impl Iterator<Item = (String, &'a Value)> {
        let served = entries(&self.spec["versions"]).iter().filter(|version| version["served"] == true);
        served.map(move |version| (format!("{}/{}", self.group(), text(&version["name"])), version))
    }

    /// Lists each CEL rule that uses `oldSelf`, with its path in the CRD.
    pub fn transition_rules(self) -> Vec<(String, &'a str)> {
        let mut found = Vec::new();
        let mut pending = vec![(String::new(), &self.spec["versions"])];
        while let Some((path, value)) = pending.pop() {
            found.extend(
                value["rule"]
                    .as_str()
                    .filter(|rule| rule.contains("oldSelf"))
                    .map(|rule| (path.clone(), rule)),
            );
            let fields = value
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(_, child)| child.is_object() || child.is_array());
            pending.extend(fields.map(|(name, child)| (format!("{path}.{name}"), child)));
            pending.extend(entries(value).iter().map(|item| (path.clone(), item)));
        }
        found
    }

    fn version(self, api_version: &str) -> Option<&'a Value> {
        self.versions().find(|(name, _)| name == api_version).map(|(_, version)| version)
    }

    /// Gives the JSON schema of one version, or `None` if that version accepts anything.
    pub(super) fn json_schema(self, api_version: &str) -> Option<&'a Value> {
        let schema = &self.version(api_version)?["schema"]["openAPIV3Schema"];
        (schema.is_object() && self.spec["preserveUnknownFields"] != true).then_some(schema)
    }

    /// Gives the warning for a deprecated version.
    pub fn deprecation(self, api_version: &str) -> Option<String> {
        let version = self.version(api_version).filter(|version| version["deprecated"] == true)?;
        let successor = self.versions().filter(|(_, other)| other["deprecated"] != true).last();
        let advice = version["deprecationWarning"].as_str().map(String::from);
        let advice =
            advice.or(successor.map(|(name, _)| format!("use {name}"))).map(|advice| format!("; {advice}"));
        Some(format!("{api_version} is deprecated{}", advice.unwrap_or_default()))
    }

    /// Gives the resource of one version, if the CRD serves it.
    pub fn resource(self, api_version: &str) -> Option<ApiResource> {
        let version = self.version(api_version)?;
        Some(ApiResource {
            plural: self.plural().into(),
            api_version: api_version.into(),
            kind: self.kind().into(),
            namespaced: self.is_namespaced(),
            scalable: version["subresources"]["scale"].is_object(),
        })
    }

    /// Gives the resource and the schema of one version, if the CRD serves it.
    pub fn describe(self, api_version: &str) -> Option<(ApiResource, Schema)> {
        let resource = self.resource(api_version)?;
        Some((resource, self.json_schema(api_version).map_or_else(Schema::unknown, reader::custom_resource)))
    }
}
