//! Finds the files and folders that a kustomization uses.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::base::files::clean;
use crate::external::program;
use crate::format::json::entries;
use crate::format::yaml;

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The lists that may name other kustomizations. kustomize reads no single file from outside a folder.
const REFERENCES: [&str; 6] =
    ["resources", "bases", "components", "generators", "transformers", "validators"];
/// The lists whose entries configure a plugin, and may name further files.
const PLUGINS: [&str; 3] = ["generators", "transformers", "validators"];

/// The kustomization file in `folder`, if it has one.
fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

pub fn is_kustomization(folder: &Path) -> bool {
    file_in(folder).is_some()
}

/// The paths that the kustomization in `folder` builds on. There are none if the folder has no kustomization.
pub fn references(folder: &Path) -> Vec<PathBuf> {
    let documents = file_in(folder).map(|file| documents_in(&file)).unwrap_or_default();
    listed(&documents, &REFERENCES).into_iter().map(|path| folder.join(path)).collect()
}

/// Every local file that the kustomization in `folder` may read, those of its bases included.
///
/// A field of any name may hold a path, so each string that names a file counts.
pub fn used_by(folder: &Path) -> BTreeSet<PathBuf> {
    let mut files = BTreeSet::new();
    let mut visited = BTreeSet::new();
    let mut pending = vec![folder.to_owned()];
    while let Some(named) = pending.pop() {
        // The path as it is named brings the links that lead to the folder.
        files.extend(file_in(&named));
        let Ok(folder) = named.canonicalize() else { continue };
        let Some(file) = file_in(&folder) else { continue };
        if !visited.insert(folder.clone()) {
            continue;
        }
        let mut documents = documents_in(&file);
        pending.extend(listed(&documents, &REFERENCES).into_iter().map(|path| clean(&folder.join(path))));
        let mut plugins = Vec::new();
        for entry in listed(&documents, &PLUGINS) {
            plugins.extend(documents_in(&folder.join(entry)));
            plugins.extend(parse(entry.as_bytes()));
        }
        documents.extend(plugins);
        for document in &documents {
            add_named_files(document, &folder, &mut files);
        }
    }
    files
}

/// Adds each file that a string within `value` names, alone or as in `KEY=PATH`.
fn add_named_files(value: &Value, folder: &Path, files: &mut BTreeSet<PathBuf>) {
    match value {
        Value::String(text) => {
            let after_key = text.split_once('=').map(|(_, path)| path);
            let paths = [text.as_str()].into_iter().chain(after_key).map(|path| clean(&folder.join(path)));
            files.extend(paths.filter(|path| path.is_file()));
        }
        Value::Array(items) => items.iter().for_each(|item| add_named_files(item, folder, files)),
        Value::Object(fields) => fields.values().for_each(|field| add_named_files(field, folder, files)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// The strings in those lists of a kustomization's `documents` that have one of these `names`.
fn listed<'a>(documents: &'a [Value], names: &[&str]) -> Vec<&'a str> {
    let mut strings = Vec::new();
    for (key, list) in documents.iter().filter_map(Value::as_object).flatten() {
        // kustomize takes its keys in any letter case.
        if names.contains(&key.to_lowercase().as_str()) {
            strings.extend(entries(list).iter().filter_map(Value::as_str));
        }
    }
    strings
}

/// The documents of a regular file. There are none if it cannot be read, which kustomize then reports.
fn documents_in(file: &Path) -> Vec<Value> {
    if file.is_file() { parse(&std::fs::read(file).unwrap_or_default()) } else { Vec::new() }
}

fn parse(content: &[u8]) -> Vec<Value> {
    program::documents("", content, yaml::Flavour::Kubectl).unwrap_or_default()
}
