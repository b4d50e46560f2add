//! Rendered objects as text.

use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Serializer, Value};

use crate::base::notice::Scope;
use crate::format::{json, yaml};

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

    /// One value as kubecfg's `eval` prints it.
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

    /// One value, as a file of its own.
    pub fn document(self, value: &Value) -> String {
        match self {
            Self::Yaml => format!("---\n{}", yaml::write(value)),
            Self::Json => json::pretty(value, 2),
        }
    }

    /// Several environments' values. In YAML, a comment names each document's.
    pub fn streams<'a>(self, environments: impl Iterator<Item = (&'a Scope, Vec<&'a Value>)>) -> String {
        if self == Self::Json {
            return self.stream(environments.flat_map(|(_, values)| values));
        }
        let documents = environments.flat_map(|(scope, values)| {
            let name = super::printable(&scope.to_string()).replace(['\n', '\u{2028}', '\u{2029}'], " ");
            values.into_iter().map(move |value| format!("---\n# {name}\n{}", yaml::write(value)))
        });
        documents.collect()
    }

    /// Several values, with `---` before each YAML document and between JSON documents.
    pub fn stream<'a>(self, values: impl Iterator<Item = &'a Value>) -> String {
        let documents: Vec<_> = values.map(|value| self.document(value)).collect();
        documents.join(if self == Self::Json { "---\n" } else { "" })
    }
}
