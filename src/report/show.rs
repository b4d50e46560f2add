//! Rendered objects as text.

use serde_json::Value;

use crate::{json, yaml};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    Yaml,
    Json,
}

impl Format {
    /// One value, as a file of its own.
    pub fn document(self, value: &Value) -> String {
        match self {
            Self::Yaml => format!("---\n{}", yaml::write(value)),
            Self::Json => json::pretty(value, 2),
        }
    }

    /// Several values, with `---` before each YAML document and between JSON documents.
    pub fn stream<'a>(self, values: impl Iterator<Item = &'a Value>) -> String {
        let documents: Vec<_> = values.map(|value| self.document(value)).collect();
        documents.join(if self == Self::Json { "---\n" } else { "" })
    }
}
