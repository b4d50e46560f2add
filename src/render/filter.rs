//! Passes objects through a KRM function: a command that reads and prints a ResourceList.

use std::collections::HashMap;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};

use super::input::Data;
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result, SourceRef, clip};
use crate::base::notice::Notices;
use crate::format::json::{self, entries, text};
use crate::jsonnet::Options;
use crate::object::{self, Object, ObjectKey, Rendered, secret};

/// Annotations that function frameworks add for their own use.
const BOOKKEEPING: [&str; 4] = [
    "internal.config.kubernetes.io/",
    "config.kubernetes.io/index",
    "config.kubernetes.io/path",
    "config.k8s.io/id",
];

/// How serious an entry of a filter's `results` is.
#[derive(Debug, PartialEq)]
enum Severity {
    Info,
    Warning,
    Error,
}

impl Severity {
    /// The severity of a result that has `stated` this one, from a filter that has `succeeded` or not.
    ///
    /// The specification defaults to `error`, but also has exit 0 mean success. Its own library, kyaml,
    /// reads no severity as `info`, and functions report their ordinary work that way.
    fn of(stated: &str, succeeded: bool) -> Self {
        match stated.to_lowercase().as_str() {
            "info" => Self::Info,
            "warning" => Self::Warning,
            "error" => Self::Error,
            _ if !succeeded => Self::Error,
            "" => Self::Info,
            _ => Self::Warning,
        }
    }
}

/// Passes `objects` through the shell `command`, and gives the objects that it prints.
pub fn apply(command: &str, objects: Vec<Rendered>, options: &Options) -> Result<Vec<Rendered>> {
    let name = format!("the filter `{}`", clip(command, 80));
    let items: Vec<_> = objects.iter().map(|rendered| &rendered.object).collect();
    let list = json!({"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items": items});
    let output =
        run(command, &list, &options.fetcher.working_directory).context(|| format!("cannot run {name}"))?;

    let secrets = secret::Values::of(items);
    let documents = read_documents(&output.stdout, &name);
    // A filter that has failed says why, which matters more than that its output cannot be read.
    report_results(&name, &output, documents.as_deref().unwrap_or_default(), &secrets, &options.notices)?;
    match documents?.as_mut_slice() {
        [list] if text(&list["kind"]).ends_with("List") && list["items"].is_array() => {
            read_objects(list["items"].take(), &objects, name)
        }
        _ => Err(Errors::new(format!("{name} did not print a ResourceList with `items`"))),
    }
}

/// Runs `command` on `input`. The input is an unnamed file, so that a filter which prints before it has read cannot deadlock.
fn run(command: &str, input: &Value, working_directory: &Path) -> std::io::Result<Output> {
    let mut file = tempfile::tempfile()?;
    file.write_all(json::pretty(input, 2).as_bytes())?;
    file.rewind()?;
    Command::new("sh").args(["-c", command]).current_dir(working_directory.join(".")).stdin(file).output()
}

/// The documents that the filter called `name` has printed, without the empty ones.
fn read_documents(stdout: &[u8], name: &str) -> Result<Vec<Value>> {
    let printed = crate::base::text::decode(stdout).context(|| name.to_owned())?;
    let mut documents = Data::piped(name, printed).documents()?;
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

/// Passes on what a filter says in its `results` and on standard error. It fails if the filter has failed or reports an error.
fn report_results(
    name: &str,
    output: &Output,
    documents: &[Value],
    secrets: &secret::Values,
    notices: &Notices,
) -> Result<()> {
    // What a filter says may quote the Secrets that it was given.
    let masked = |text: &str| clip(&secrets.scrub(text), 2000);
    let stderr = masked(&String::from_utf8_lossy(&output.stderr));
    let mut error = Diagnostic::new(format!("{name} failed ({})", output.status)).detail(&stderr);
    let mut has_failed = !output.status.success();
    for result in documents.iter().flat_map(|list| entries(&list["results"])) {
        let message = masked(text(&result["message"]));
        match Severity::of(text(&result["severity"]), output.status.success()) {
            Severity::Info => notices.explain(format!("{name}: {message}")),
            Severity::Warning => notices.warn(format!("{name}: {message}")),
            Severity::Error => {
                has_failed = true;
                error = error.detail(message);
            }
        }
    }
    if has_failed {
        return Err(error.into());
    }
    for line in stderr.lines() {
        notices.explain(format!("{name}: {line}"));
    }
    Ok(())
}

/// The objects among a filter's `items`. One whose key is among the objects from `before` keeps its source reference.
fn read_objects(items: Value, before: &[Rendered], name: String) -> Result<Vec<Rendered>> {
    let originals: HashMap<_, _> =
        before.iter().map(|rendered| (ObjectKey::of(&rendered.object), rendered)).collect();
    let mut objects = object::find(items, SourceRef { file: name, ..SourceRef::default() })?;
    for Rendered { object, source_ref } in &mut objects {
        let original = originals.get(&ObjectKey::of(object));
        remove_added_bookkeeping(object, original.map(|original| &original.object));
        if let Some(original) = original {
            *source_ref = original.source_ref.clone();
        }
    }
    object::fold_duplicates(objects)
}

/// Removes from `object` those of the [`BOOKKEEPING`] annotations that its `original` did not have.
fn remove_added_bookkeeping(object: &mut Object, original: Option<&Object>) {
    let Some(annotations) = object["metadata"]["annotations"].as_object() else { return };
    let mut added = Vec::new();
    for key in annotations.keys() {
        let is_bookkeeping = BOOKKEEPING.iter().any(|prefix| key.starts_with(prefix));
        if is_bookkeeping && original.is_none_or(|original| original.annotation(key).is_none()) {
            added.push(key.clone());
        }
    }
    for key in &added {
        object.remove_annotation(key);
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("", true, Severity::Info)]
    #[case("", false, Severity::Error)]
    #[case("Error", true, Severity::Error)]
    #[case("warn", true, Severity::Warning)]
    #[case("fatal", false, Severity::Error)]
    #[case("warning", false, Severity::Warning)]
    #[case("info", false, Severity::Info)]
    fn the_exit_code_settles_what_a_result_leaves_open(
        #[case] stated: &str,
        #[case] succeeded: bool,
        #[case] severity: Severity,
    ) {
        assert_eq!(Severity::of(stated, succeeded), severity);
    }
}
