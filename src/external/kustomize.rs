//! Builds a kustomization with `kustomize`, or else with `kubectl kustomize`.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use tokio::process::Command;

use super::{External, program};
use crate::format::yaml;

pub fn is_kustomization(folder: &Path) -> bool {
    ["kustomization.yaml", "kustomization.yml", "Kustomization"]
        .iter()
        .any(|name| folder.join(name).is_file())
}

impl External {
    /// The list of objects. `target` is an absolute path or a URL, and so never looks like a flag.
    pub fn kustomize(&self, target: &str, rules: yaml::Rules) -> Result<Arc<Value>, String> {
        self.runs.get((format!("kustomize {target}"), rules), || {
            for (name, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
                if let Some(output) = self.run(Command::new(name).args([verb, target]), &Value::Null)? {
                    return Ok(Arc::new(
                        program::documents(&format!("the output of {name}"), &output, rules)?.into(),
                    ));
                }
            }
            Err("a kustomization needs the program `kustomize` or `kubectl`, and neither is on PATH".into())
        })
    }
}
