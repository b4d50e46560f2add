//! The file of `kubemeld schemas`: all of a cluster's kinds, with their schemas.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::{Crd, Document, Schema, lifecycle, reader};
use crate::object::ApiResource;

const FORMAT: &str = "kubemeld-schemas";
const VERSION: u64 = 1;

/// A cluster's kinds and their OpenAPI definitions. The schemas stay unparsed until a kind needs them.
#[derive(Deserialize)]
pub struct Snapshot {
    /// The version of Kubernetes, such as `1.34`. A patch release changes no schema.
    kubernetes: String,
    pub kinds: Vec<Entry>,
    definitions: BTreeMap<String, Box<RawValue>>,
}

/// One kind, at one API version, in a [`Snapshot`].
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub resource: ApiResource,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub short_names: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deprecation: Option<String>,
    /// The name of the kind's OpenAPI definition, if the server publishes one.
    #[serde(skip_serializing_if = "Option::is_none")]
    definition: Option<String>,
    /// The JSON schema in the kind's CRD.
    #[serde(skip_serializing_if = "Option::is_none")]
    schema: Option<Box<RawValue>>,
}

impl Entry {
    pub fn has_schema(&self) -> bool {
        self.definition.is_some() || self.schema.is_some()
    }
}

/// Where a snapshot takes the schema of one kind from.
pub enum SchemaSource<'a> {
    Crd(Crd<'a>),
    OpenApi(Arc<Document>),
}

impl Snapshot {
    pub fn new(minor: u32) -> Self {
        Self { kubernetes: format!("1.{minor}"), kinds: Vec::new(), definitions: BTreeMap::new() }
    }

    /// Whether a file's content is a snapshot of any version, whole or not.
    pub fn is_snapshot(text: &str) -> bool {
        text.trim_start().starts_with('{') && text.contains(&format!("\"{FORMAT}\""))
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }
        let damaged = |error| format!("the snapshot is damaged: {error}");
        match serde_json::from_str(text).map_err(damaged)? {
            Header { version: VERSION } => serde_json::from_str(text).map_err(damaged),
            Header { version } => Err(format!(
                "the snapshot has format version {version}, and this kubemeld reads version {VERSION}"
            )),
        }
    }

    pub fn minor(&self) -> Option<u32> {
        lifecycle::minor_of(&self.kubernetes)
    }

    /// Adds a kind from its CRD, or else from the published document, which says less than a CRD does.
    pub fn add(&mut self, resource: ApiResource, short_names: Vec<String>, source: SchemaSource) {
        let mut entry = Entry { resource, short_names, deprecation: None, definition: None, schema: None };
        let ApiResource { api_version, kind, .. } = &entry.resource;
        match source {
            SchemaSource::Crd(crd) => {
                let schema = crd.json_schema(api_version).map(reader::without_descriptions);
                entry.schema = schema.and_then(|schema| to_raw_value(&schema).ok());
                entry.deprecation = crd.deprecation(api_version);
            }
            SchemaSource::OpenApi(document) => {
                entry.definition = document.name_of(api_version, kind).map(String::from);
                self.add_definitions(Vec::from_iter(entry.definition.clone()), &document);
            }
        }
        self.kinds.push(entry);
    }

    /// Adds the OpenAPI definitions named in `pending`, and all that they refer to.
    fn add_definitions(&mut self, mut pending: Vec<String>, document: &Document) {
        while let Some(name) = pending.pop() {
            if self.definitions.contains_key(&name) {
                continue;
            }
            let Some(schema) = document.look_up(&name) else { continue };
            let mut schema = reader::without_descriptions(&schema);
            // This keyword lists every group that uses the type.
            if let Value::Object(keywords) = &mut schema {
                keywords.remove("x-kubernetes-group-version-kind");
            }
            let Ok(raw) = to_raw_value(&schema) else { continue };
            let references = raw.get().split("\"#/components/schemas/").skip(1);
            pending.extend(references.filter_map(|rest| Some(rest.split_once('"')?.0.to_owned())));
            self.definitions.insert(name, raw);
        }
    }

    pub fn schema_of(&self, entry: &Entry) -> Schema {
        let parse = |raw: &RawValue| serde_json::from_str::<Value>(raw.get()).ok();
        match (&entry.definition, entry.schema.as_deref().and_then(parse)) {
            (Some(name), _) => reader::named(name, &|name| parse(self.definitions.get(name)?)),
            (_, Some(schema)) => reader::custom_resource(&schema),
            _ => Schema::unknown(),
        }
    }

    /// Writes the snapshot sorted, with a line for each kind and each definition, so that a change is a small
    /// diff.
    pub fn into_text(mut self) -> serde_json::Result<String> {
        self.kinds
            .sort_by_cached_key(|entry| (entry.resource.api_version.clone(), entry.resource.kind.clone()));
        let kinds = self.kinds.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        let definitions =
            Vec::from_iter(self.definitions.iter().map(|(name, raw)| format!("{}:{raw}", json!(name))));
        Ok(format!(
            "{{\"format\":\"{FORMAT}\",\"version\":{VERSION},\"kubernetes\":\"{}\",\"kinds\":[\n{}\n],\"definitions\":{{\n{}\n}}}}\n",
            self.kubernetes,
            kinds.join(",\n"),
            definitions.join(",\n")
        ))
    }
}
