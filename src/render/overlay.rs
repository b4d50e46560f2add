//! Jsonnet that is applied to each input's value: an overlay, or the expression of `eval`.

use serde_json::Value;

use crate::jsonnet::Place;

/// A Jsonnet function of one value. It is inline code, so it imports from the working directory.
fn function(name: &str, body: &str) -> Place {
    Place::Inline { name: name.into(), code: format!("function(root) {body}") }
}

/// `CODE` or `path.to.field=CODE`.
pub fn from_code(argument: &str) -> Place {
    let (path, code) = split(argument);
    overlay("--overlay-code", path, code)
}

/// `FILE` or `path.to.field=FILE`. YAML and JSON extend objects at every depth.
pub fn from_file(argument: &str) -> Place {
    let (path, file) = split(argument);
    let (name, literal) = (file.to_lowercase(), Value::from(file));
    let code = if [".yaml", ".yml", ".json"].iter().any(|extension| name.ends_with(extension)) {
        let library = "(import 'internal:///kubecfg.libsonnet')";
        format!(
            "local documents = [d for d in {library}.parseYaml(importstr {literal}) if d != null]; \
             std.foldl(function(sum, d) sum + {library}.toOverlay(d), documents[1:], {library}.toOverlay((documents + [{{}}])[0]))"
        )
    } else {
        format!("import {literal}")
    };
    overlay("--overlay-code-file", path, &code)
}

fn split(argument: &str) -> (Option<&str>, &str) {
    let is_path =
        |path: &str| !path.is_empty() && path.chars().all(|c| c.is_alphanumeric() || "._-'\"".contains(c));
    match argument.split_once('=') {
        Some((path, rest)) if is_path(path) && !rest.starts_with('=') => (Some(path), rest),
        _ => (None, argument),
    }
}

fn overlay(name: &str, path: Option<&str>, code: &str) -> Place {
    let fields = path.into_iter().flat_map(|path| path.rsplit('.'));
    let nested = fields.fold(format!("({code}\n)"), |inner, field| {
        format!("{{ {}+: {inner} }}", Value::from(field.trim_matches(['\'', '"'])))
    });
    function(name, &format!("root + {nested}"))
}

/// An expression in which `$` is the input's value, and hidden fields can be named.
pub fn from_expression(expression: &str, keys_only: bool) -> Place {
    let value = match expression.trim() {
        "$" | "" => "root".into(),
        _ => format!("(root {{ 'kubemeld expression':: ({expression}\n) }})['kubemeld expression']"),
    };
    function("--expr", &if keys_only { format!("std.objectFields({value})") } else { value })
}
