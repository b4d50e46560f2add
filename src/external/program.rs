//! Runs a program that prints manifests.

use std::io::ErrorKind;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::base::diagnostic::clip;
use crate::base::text;
use crate::format::yaml;

/// What it printed, or `None` if it is not installed.
pub fn run(command: &mut Command) -> Result<Option<Vec<u8>>, String> {
    let name = command.get_program().display().to_string();
    match command.stdin(Stdio::null()).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(format!("cannot run {name}: {error}")),
        Ok(output) if output.status.success() => Ok(Some(output.stdout)),
        Ok(output) => {
            Err(format!("{name} failed: {}", clip(String::from_utf8_lossy(&output.stderr).trim(), 1500)))
        }
    }
}

/// The documents in a program's YAML that are not empty.
pub fn documents(name: &str, output: &[u8], rules: yaml::Rules) -> Result<Vec<Value>, String> {
    let documents =
        text::decode(output).map_err(|error| error.to_string()).and_then(|text| yaml::read_by(rules, &text));
    let mut documents = documents.map_err(|cause| format!("cannot read {name}: {cause}"))?;
    documents.retain(|document| !document.is_null());
    Ok(documents)
}
