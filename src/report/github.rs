//! `validate -o github`: workflow commands, which GitHub shows on the lines of a pull request.

use std::path::Path;

use super::{environment_prefix, printable};
use crate::base::diagnostic::Diagnostic;
use crate::base::files::absolute;
use crate::object::secret;

/// An `::error` command for each error, and then a `::warning` command for each warning.
pub fn annotations(errors: &[Diagnostic], warnings: &[Diagnostic]) -> String {
    let mut out = String::new();
    for error in errors {
        out += &annotation("error", error);
    }
    for warning in warnings {
        out += &annotation("warning", warning);
    }
    out
}

fn annotation(level: &str, diagnostic: &Diagnostic) -> String {
    let (file, line) = diagnostic.file_and_line();
    let mut properties = Vec::new();
    if let Some(file) = file {
        properties.push(property("file", &in_workspace(file)));
    }
    if let Some(line) = line {
        properties.push(property("line", &line.to_string()));
    }
    let title = match diagnostic.field_ref.as_ref().and_then(|field_ref| field_ref.rule) {
        Some(rule) => format!("kubemeld ({rule})"),
        None => "kubemeld".into(),
    };
    properties.push(property("title", &title));

    let mut message = environment_prefix(diagnostic.environment.as_deref()) + &diagnostic.message;
    if let Some(hint) = &diagnostic.hint {
        message += &format!("\nhint: {hint}");
    }
    let message = escaped(&secret::scrub_message(&message));
    format!("::{level} {}::{message}\n", properties.join(","))
}

/// One `name=value` of a command, with the characters escaped that would end it.
fn property(name: &str, value: &str) -> String {
    format!("{name}={}", escaped(value).replace(':', "%3A").replace(',', "%2C"))
}

/// The path of `file` from the top of the checkout, which is where GitHub starts, wherever a step runs.
fn in_workspace(file: &str) -> String {
    let path = absolute(Path::new(file));
    if let Some(workspace) = std::env::var_os("GITHUB_WORKSPACE")
        && let Ok(relative) = path.strip_prefix(absolute(Path::new(&workspace)))
    {
        return relative.display().to_string();
    }
    file.trim_start_matches("./").into()
}

/// Escapes `text` for a workflow command. A line break would let a config write commands of its own.
fn escaped(text: &str) -> String {
    printable(text).replace('%', "%25").replace('\n', "%0A")
}
