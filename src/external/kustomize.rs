//! Builds a kustomization with `kustomize`, or else with `kubectl kustomize`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use tokio::process::Command;

use super::{External, program};
use crate::format::json::entries;
use crate::format::yaml;

/// The lists that may name other kustomizations. kustomize reads no single file from outside a folder.
const REFERENCES: [&str; 6] =
    ["resources", "bases", "components", "generators", "transformers", "validators"];

fn file_in(folder: &Path) -> Option<PathBuf> {
    let names = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
    names.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

pub fn is_kustomization(folder: &Path) -> bool {
    file_in(folder).is_some()
}

/// What the kustomization in `folder` builds on, if there is one.
pub(super) fn references(folder: &Path) -> Vec<PathBuf> {
    let content = file_in(folder).and_then(|file| std::fs::read(file).ok()).unwrap_or_default();
    let documents = program::documents("", &content, yaml::Flavour::Kubectl).unwrap_or_default();
    // kustomize takes its keys in any letter case.
    let fields = documents.iter().filter_map(Value::as_object).flatten();
    let lists = fields.filter(|(key, _)| REFERENCES.contains(&key.to_lowercase().as_str()));
    lists
        .flat_map(|(_, list)| entries(list))
        .filter_map(Value::as_str)
        .map(|path| folder.join(path))
        .collect()
}

impl External {
    /// The list of objects. `target` is an absolute path or a URL, and so never looks like a flag.
    pub fn kustomize(&self, location: &str, rules: yaml::Flavour) -> Result<Arc<Value>, String> {
        self.kustomizations.get((location.into(), rules), || {
            for (name, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
                if let Some(output) = self.run(Command::new(name).args([verb, location]), &Value::Null)? {
                    return Ok(Arc::new(
                        program::documents(&format!("the output of {name}"), &output, rules)?.into(),
                    ));
                }
            }
            Err("a kustomization needs the program `kustomize` or `kubectl`, and neither is on PATH".into())
        })
    }
}
