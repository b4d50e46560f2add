//! Writes rendered objects and values as YAML or JSON.

use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Serializer, Value};

use crate::base::notice::EnvironmentId;
use crate::format::{json, yaml};

/// The output format of `show` and `eval`.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    Yaml,
    Json,
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Yaml => "yaml",
            Self::Json => "json",
        }
    }

    /// Writes one value as kubecfg's `eval` prints it, with no `---`.
    pub fn bare(self, value: &Value) -> String {
        let mut out = Vec::new();
        match self {
            Self::Yaml => out = yaml::write(value).into(),
            Self::Json => {
                let indented = PrettyFormatter::with_indent(b"   ");
                // Neither a `Value` nor a `Vec` can fail.
                let _ = value.serialize(&mut Serializer::with_formatter(&mut out, indented));
            }
        }
        String::from_utf8_lossy(&out).into_owned() + "\n"
    }

    /// Writes one value as the content of a file of its own.
    pub fn document(self, value: &Value) -> String {
        match self {
            Self::Yaml => format!("---\n{}", yaml::write(value)),
            Self::Json => json::pretty(value, 2),
        }
    }

    /// Writes several values, with `---` before each YAML document and between JSON documents.
    /// In YAML, a comment names the environment of each value that has one.
    pub fn stream(self, values: &[(Option<&EnvironmentId>, &Value)]) -> String {
        let mut documents = Vec::with_capacity(values.len());
        for (environment, value) in values {
            let document = match environment {
                Some(environment) if self == Self::Yaml => {
                    let name = super::printable(&environment.to_string());
                    let name = name.replace(['\n', '\u{2028}', '\u{2029}'], " ");
                    format!("---\n# {name}\n{}", yaml::write(value))
                }
                _ => self.document(value),
            };
            documents.push(document);
        }
        let separator = if self == Self::Json { "---\n" } else { "" };
        documents.join(separator)
    }
}

/// Writes `objects` as one JSON document: a List, as kubectl prints and takes one.
pub fn list<'a>(objects: impl Iterator<Item = &'a Value>) -> String {
    let items: Value = objects.cloned().collect();
    json::pretty(&serde_json::json!({"apiVersion": "v1", "kind": "List", "items": items}), 2)
}
