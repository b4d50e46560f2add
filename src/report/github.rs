//! `validate -o github`: workflow commands, which GitHub shows on the lines of a pull request.

use std::path::{Path, PathBuf};

use super::printable;
use crate::base::diagnostic::Diagnostic;
use crate::jsonnet::absolute;
use crate::object::secret;

pub fn annotations(errors: &[Diagnostic], warnings: &[Diagnostic]) -> String {
    let errors = errors.iter().map(|error| annotation("error", error));
    errors.chain(warnings.iter().map(|warning| annotation("warning", warning))).collect()
}

fn annotation(level: &str, diagnostic: &Diagnostic) -> String {
    let (file, line) = diagnostic.file_and_line();
    let rule = diagnostic.field_ref.as_ref().and_then(|field_ref| field_ref.rule);
    let title = rule.map_or("kubemeld".into(), |rule| format!("kubemeld ({rule})"));
    let properties = [
        ("file", file.map(in_workspace)),
        ("line", line.map(|line| line.to_string())),
        ("title", Some(title)),
    ];
    let properties = properties.into_iter().filter_map(|(name, value)| {
        Some(format!("{name}={}", escaped(&value?).replace(':', "%3A").replace(',', "%2C")))
    });
    let prefix =
        diagnostic.environment.as_ref().map(|environment| format!("[{environment}] ")).unwrap_or_default();
    let hint = diagnostic.hint.as_ref().map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
    let message = escaped(&secret::scrub_message(&format!("{prefix}{}{hint}", diagnostic.message)));
    format!("::{level} {}::{message}\n", Vec::from_iter(properties).join(","))
}

/// GitHub counts from the top of the checkout, wherever a step runs.
fn in_workspace(file: &str) -> String {
    let (path, top) = (absolute(Path::new(file)), std::env::var_os("GITHUB_WORKSPACE").map(PathBuf::from));
    let inside = top.and_then(|top| Some(path.strip_prefix(absolute(&top)).ok()?.display().to_string()));
    inside.unwrap_or_else(|| file.trim_start_matches("./").into())
}

/// A line break would let a config write commands of its own.
fn escaped(text: &str) -> String {
    printable(text).replace('%', "%25").replace('\n', "%0A")
}
