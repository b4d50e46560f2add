//! Jsonnet that is applied to each input's value: an overlay, or the expression of `eval`.

use std::path::Path;

use serde_json::Value;

use super::input::{Data, InputSyntax};
use crate::base::diagnostic::{Context, Errors, Result};
use crate::base::text;
use crate::jsonnet::{ImportSource, Options, Resolver};

const CODE_FLAG: &str = "--overlay-code";
const FILE_FLAG: &str = "--overlay-code-file";

#[derive(Clone)]
pub enum Overlay {
    /// A function of the value.
    Code(ImportSource),
    /// A YAML or JSON file, which extends objects at every depth.
    Data { argument: String, syntax: InputSyntax },
}

impl Overlay {
    /// Whether its code is in no file.
    pub(super) fn is_on_command_line(&self) -> bool {
        matches!(self, Self::Code(ImportSource::Inline { name, .. }) if name == CODE_FLAG)
    }

    /// An array of its documents. The file is found as an import is.
    pub(super) fn data(&self, options: &Options) -> Result<Value> {
        let Self::Data { argument, syntax } = self else { return Ok(Value::Null) };
        let resolver = Resolver::new(options);
        let found = resolver.find(&ImportSource::inline(FILE_FLAG, ""), split(argument).1);
        let import_source = found.map_err(|unresolved| Errors::new(unresolved.cause()))?;
        let bytes = resolver.read(&import_source).map_err(Errors::new)?;
        let text = text::decode(&bytes).context(|| format!("cannot read {import_source}"))?;
        Ok(Data::new(&import_source.to_string(), text, *syntax).decrypted(&options.fetcher)?.into())
    }

    /// The function that applies it, given its [`Self::data`].
    pub(super) fn function(&self, data: &Value) -> ImportSource {
        let (path, file) = match self {
            Self::Code(import_source) => return import_source.clone(),
            Self::Data { argument, .. } => split(argument),
        };
        // The unused import makes the file a dependency.
        let code = format!(
            "local file = importstr {}, library = import 'internal:///kubecfg.libsonnet';\n\
             local overlays = [library.toOverlay(d) for d in {data} if d != null];\n\
             std.foldl(function(sum, next) sum + next, overlays[1:], (overlays + [{{}}])[0])",
            Value::from(file)
        );
        added(FILE_FLAG, path, &code)
    }
}

/// A Jsonnet function of one value. It is inline code, so it imports from the working directory.
fn function(name: &str, [before, code, after]: [&str; 3]) -> ImportSource {
    ImportSource::wrapped(name, &format!("function(root) {before}("), code, &format!("\n){after}"))
}

/// `CODE` or `path.to.field=CODE`.
pub fn from_code(argument: &str) -> Overlay {
    let (path, code) = split(argument);
    Overlay::Code(added(CODE_FLAG, path, code))
}

/// `FILE` or `path.to.field=FILE`.
pub fn from_file(argument: &str) -> Overlay {
    let (path, file) = split(argument);
    match InputSyntax::by_extension(Path::new(file)) {
        Some(syntax) => Overlay::Data { argument: argument.into(), syntax },
        None => Overlay::Code(added(FILE_FLAG, path, &format!("import {}", Value::from(file)))),
    }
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

fn added(name: &str, path: Vec<&str>, code: &str) -> ImportSource {
    let fields: String = path.iter().map(|field| format!("{{ {}+: ", Value::from(*field))).collect();
    function(name, [&format!("root + {fields}"), code, &"}".repeat(path.len())])
}

/// An expression in which `$` is the input's value, and hidden fields can be named.
pub fn from_expression(expression: &str, keys_only: bool) -> Overlay {
    let [before, code, after] = match expression.trim() {
        "$" | "" => ["(", "root", ")"],
        _ => [
            "((if std.isObject(root) then root { 'kubemeld expression':: ",
            expression,
            " } else error '--expr needs an input that is an object')['kubemeld expression'])",
        ],
    };
    let before = format!("{}{before}", if keys_only { "std.objectFields" } else { "" });
    Overlay::Code(function("--expr", [&before, code, after]))
}
