//! Builds a kustomization with `kustomize`, or else with `kubectl kustomize`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
use tokio::process::Command;

use super::program;
use crate::format::json::entries;
use crate::format::yaml;

/// The lists that may name other kustomizations. kustomize reads no single file from outside a folder.
const REFERENCES: [&str; 6] =
    ["resources", "bases", "components", "generators", "transformers", "validators"];

/// The kustomization file in `folder`, if it has one.
fn file_in(folder: &Path) -> Option<PathBuf> {
    let names = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
    names.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

pub fn is_kustomization(folder: &Path) -> bool {
    file_in(folder).is_some()
}

/// The paths that the kustomization in `folder` builds on. There are none if the folder has no kustomization.
pub(super) fn references(folder: &Path) -> Vec<PathBuf> {
    let content = file_in(folder).and_then(|file| std::fs::read(file).ok()).unwrap_or_default();
    let documents = program::documents("", &content, yaml::Flavour::Kubectl).unwrap_or_default();
    let mut paths = Vec::new();
    for (key, list) in documents.iter().filter_map(Value::as_object).flatten() {
        // kustomize takes its keys in any letter case.
        if REFERENCES.contains(&key.to_lowercase().as_str()) {
            paths.extend(entries(list).iter().filter_map(Value::as_str).map(|path| folder.join(path)));
        }
    }
    paths
}

/// Builds the kustomization at `location`, and gives the list of its objects.
pub(super) fn build(
    location: &str,
    rules: yaml::Flavour,
    request_timeout: Duration,
) -> Result<Value, String> {
    for (name, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        let mut command = Command::new(name);
        command.args([verb, location]);
        if let Some(output) = program::run(&mut command, &Value::Null, request_timeout)? {
            let objects = program::documents(&format!("the output of {name}"), &output, rules)?;
            return Ok(objects.into());
        }
    }
    Err("a kustomization needs the program `kustomize` or `kubectl`, and neither is on PATH".into())
}
