//! Passes objects through a KRM function: a command that reads and prints a ResourceList.

use std::collections::HashMap;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::input::Data;
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result, SourceRef, clip};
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

#[derive(Debug, PartialEq)]
enum Severity {
    Info,
    Warning,
    Error,
}

impl Severity {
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

pub fn apply(command: &str, objects: Vec<Rendered>, options: &Options) -> Result<Vec<Rendered>> {
    let notices = &options.notices;
    let name = format!("the filter `{}`", clip(command, 80));
    let items: Vec<_> = objects.iter().map(|rendered| &rendered.object).collect();
    let list = json!({"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items": items});
    let output =
        run(command, &list, &options.fetcher.working_directory).context(|| format!("cannot run {name}"))?;
    // What a filter says may quote what it was given.
    let secrets = secret::Values::of(items);
    let safe = |text: &str| clip(&secrets.scrub(text), 2000);
    let reply = crate::base::text::decode(&output.stdout)
        .context(|| name.clone())
        .and_then(|text| Data::piped(&name, text).documents());
    let mut reply = reply
        .map(|documents| documents.into_iter().filter(|document| !document.is_null()).collect::<Vec<_>>());
    let mut error = Diagnostic::new(format!("{name} failed ({})", output.status))
        .detail(safe(&String::from_utf8_lossy(&output.stderr)));
    let mut failed = !output.status.success();
    for result in reply.iter().flatten().flat_map(|list| entries(&list["results"])) {
        let message = safe(text(&result["message"]));
        match Severity::of(text(&result["severity"]), output.status.success()) {
            Severity::Info => notices.explain(format!("{name}: {message}")),
            Severity::Warning => notices.warn(format!("{name}: {message}")),
            Severity::Error => (failed, error) = (true, error.detail(message)),
        }
    }
    if failed {
        return Err(error.into());
    }
    error.details.iter().for_each(|line| notices.explain(format!("{name}: {line}")));
    match reply.as_mut().map_err(|errors| errors.clone())?.as_mut_slice() {
        [list] if text(&list["kind"]).ends_with("List") && list["items"].is_array() => {
            adopt(list["items"].take(), &objects, name)
        }
        _ => Err(Errors::new(format!("{name} did not print a ResourceList with `items`"))),
    }
}

/// The input is an unnamed file, so that a filter which prints before it has read cannot deadlock.
fn run(command: &str, input: &Value, working_directory: &Path) -> std::io::Result<std::process::Output> {
    let mut file = tempfile::tempfile()?;
    file.write_all(json::pretty(input, 2).as_bytes())?;
    file.rewind()?;
    Command::new("sh").args(["-c", command]).current_dir(working_directory.join(".")).stdin(file).output()
}

/// The filter's objects. One that it kept the identity of keeps its place in the source too.
fn adopt(items: Value, before: &[Rendered], name: String) -> Result<Vec<Rendered>> {
    let originals: HashMap<_, _> =
        before.iter().map(|rendered| (ObjectKey::of(&rendered.object), rendered)).collect();
    let mut objects = object::find(items, SourceRef { file: name, ..SourceRef::default() })?;
    for Rendered { object, source_ref } in &mut objects {
        let original = originals.get(&ObjectKey::of(object));
        let is_added =
            |key: &&String| original.is_none_or(|original| original.object.annotation(key).is_none());
        let keys = annotation_keys(object)
            .filter(|key| BOOKKEEPING.iter().any(|prefix| key.starts_with(prefix)))
            .filter(is_added);
        keys.cloned().collect::<Vec<_>>().iter().for_each(|key| object.remove_annotation(key));
        if let Some(original) = original {
            *source_ref = original.source_ref.clone();
        }
    }
    object::fold_duplicates(objects)
}

fn annotation_keys(object: &Object) -> impl Iterator<Item = &String> {
    object["metadata"]["annotations"].as_object().into_iter().flat_map(|annotations| annotations.keys())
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
