//! Builds a kustomization with `kustomize`, or else with `kubectl kustomize`.

mod decrypted_copy;
mod files;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::Duration;

use decrypted_copy::DecryptedCopy;
pub use files::is_kustomization;
pub(super) use files::{FILE_NAMES, references};
use serde_json::Value;
use tokio::process::Command;

use super::program;
use super::sops::Sops;
use crate::format::yaml;

/// The variable in which Tanka's users name the program.
const PATH_VARIABLE: &str = "TANKA_KUSTOMIZE_PATH";

/// Builds the kustomization at `location`, and gives the list of its objects. No file is decrypted.
pub(super) fn build(
    location: &OsStr,
    rules: yaml::Flavour,
    request_timeout: Duration,
) -> Result<Value, String> {
    let named = program::named_by(PATH_VARIABLE);
    let programs: Vec<(OsString, &str)> = match &named {
        Some(path) => vec![(path.clone(), "build")],
        None => vec![("kustomize".into(), "build"), ("kubectl".into(), "kustomize")],
    };
    for (name, verb) in programs {
        let mut command = Command::new(&name);
        command.arg(verb).arg(location);
        let Some(output) = program::output_of(&mut command, "", request_timeout)? else { continue };
        if !output.status.success() {
            return Err(program::failure(&command, &String::from_utf8_lossy(&output.stderr), &Value::Null));
        }
        return Ok(
            program::documents(&format!("the output of {}", name.display()), &output.stdout, rules)?.into()
        );
    }
    Err(match named {
        Some(path) => format!("{PATH_VARIABLE} names the program `{}`, which is not found", path.display()),
        None => "a kustomization needs the program `kustomize` or `kubectl`, and neither is on PATH".into(),
    })
}

/// Builds the kustomization in `folder`, whose path has no link, as if the files that SOPS has encrypted were not.
pub(super) fn build_decrypted(
    folder: &Path,
    sops: &Sops,
    rules: yaml::Flavour,
    request_timeout: Duration,
) -> Result<Value, String> {
    let mut plain_files = Vec::new();
    let mut decrypted_files = Vec::new();
    for path in files::used_by(folder) {
        // kustomize reports a file that cannot be read.
        let Ok(content) = std::fs::read(&path) else { continue };
        let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        let decrypted = sops.decrypt_parts(&content, is_json, request_timeout);
        match decrypted.map_err(|cause| format!("cannot decrypt {}: {cause}", path.display()))? {
            Some(content) => decrypted_files.push((path, content)),
            None => plain_files.push(path),
        }
    }
    if decrypted_files.is_empty() {
        return build(folder.as_os_str(), rules, request_timeout);
    }
    let copy = DecryptedCopy::new(&plain_files, decrypted_files).map_err(|error| {
        format!("cannot copy the kustomization, to build it with its files decrypted: {error}")
    })?;
    let built = build(copy.path_of(folder).as_os_str(), rules, request_timeout);
    built.map_err(|message| copy.with_original_paths(&message))
}
