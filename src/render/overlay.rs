//! Jsonnet that is applied to each input's value: an overlay, or the expression of `eval`.

use serde_json::Value;

use super::Input;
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
        // `importstr` searches the library paths too, but reads only UTF-8.
        let documents = match Input::open(file) {
            Ok((_, Input::Data(data))) => data.documents().ok().map(|all| Value::from(all).to_string()),
            _ => None,
        };
        let documents = documents.unwrap_or_else(|| format!("{library}.parseYaml(importstr {literal})"));
        format!(
            "local overlays = [{library}.toOverlay(d) for d in {documents} if d != null];\n\
             std.foldl(function(sum, next) sum + next, overlays[1:], (overlays + [{{}}])[0])"
        )
    } else {
        format!("import {literal}")
    };
    overlay("--overlay-code-file", path, &code)
}

/// The field names before the `=`, if the argument starts with a path, and the rest.
fn split(argument: &str) -> (Vec<&str>, &str) {
    let (mut fields, mut rest) = (Vec::new(), argument);
    while let Some((field, after)) = first_field(rest) {
        fields.push(field);
        match after.split_at_checked(1) {
            Some((".", after)) => rest = after,
            Some(("=", value)) if !value.starts_with('=') => return (fields, value),
            _ => break,
        }
    }
    (Vec::new(), argument)
}

/// A bare name, or one in quotes, and what follows it.
fn first_field(text: &str) -> Option<(&str, &str)> {
    match text.chars().next()? {
        quote @ ('\'' | '"') => text[1..].split_once(quote),
        _ => {
            let end = text.find(|c: char| !c.is_alphanumeric() && !"_-".contains(c))?;
            (end > 0).then(|| text.split_at(end))
        }
    }
}

fn overlay(name: &str, path: Vec<&str>, code: &str) -> Place {
    let nest = |inner, field| format!("{{ {}+: {inner} }}", Value::from(field));
    function(name, &format!("root + {}", path.into_iter().rev().fold(format!("({code}\n)"), nest)))
}

/// An expression in which `$` is the input's value, and hidden fields can be named.
pub fn from_expression(expression: &str, keys_only: bool) -> Place {
    let value = match expression.trim() {
        // jrsonnet swaps `function(root) root` for a built-in whose parameter has another name.
        "$" | "" => "local value = root; value".into(),
        _ => format!(
            "(if std.isObject(root) then root {{ 'kubemeld expression':: ({expression}\n) }} \
             else error '--expr needs an input that is an object')['kubemeld expression']"
        ),
    };
    function("--expr", &if keys_only { format!("std.objectFields({value})") } else { value })
}
