//! Jsonnet that is applied to each input's value: an overlay, or the expression of `eval`.

use std::path::Path;

use serde_json::Value;

use super::input::{Data, InputSyntax};
use crate::base::diagnostic::{Context, Errors, Result};
use crate::base::text;
use crate::jsonnet::{ImportSource, Options, Resolver};

const CODE_FLAG: &str = "--overlay-code";
const FILE_FLAG: &str = "--overlay-code-file";

/// A change that is made to each input's value.
#[derive(Clone)]
pub enum Overlay {
    /// A Jsonnet function of the value.
    Code(ImportSource),
    /// A YAML or JSON file, which extends objects at every depth.
    Data { argument: String, syntax: InputSyntax },
}

impl Overlay {
    /// Whether the overlay's code is given on the command line, and so is in no file.
    pub(super) fn is_on_command_line(&self) -> bool {
        matches!(self, Self::Code(ImportSource::Inline { name, .. }) if name == CODE_FLAG)
    }

    /// The documents of a YAML or JSON overlay as an array, or null for an overlay of code. The file is found as an import is.
    pub(super) fn data(&self, options: &Options) -> Result<Value> {
        let Self::Data { argument, syntax } = self else { return Ok(Value::Null) };
        let resolver = Resolver::new(options);
        let (_, file) = split_path(argument);
        let found = resolver.find(&ImportSource::inline(FILE_FLAG, ""), file);
        let import_source = found.map_err(|unresolved| Errors::new(unresolved.cause()))?;
        let bytes = resolver.read(&import_source).map_err(Errors::new)?;
        let text = text::decode(&bytes).context(|| format!("cannot read {import_source}"))?;
        let data = Data::new(&import_source.to_string(), text, *syntax);
        Ok(Value::Array(data.decrypted(&options.fetcher)?))
    }

    /// The Jsonnet function that applies the overlay, given its [`Self::data`].
    pub(super) fn function(&self, data: &Value) -> ImportSource {
        let (path, file) = match self {
            Self::Code(import_source) => return import_source.clone(),
            Self::Data { argument, .. } => split_path(argument),
        };
        // The unused import makes the file a dependency.
        let code = format!(
            "local file = importstr {}, library = import 'internal:///kubecfg.libsonnet';\n\
             local overlays = [library.toOverlay(d) for d in {data} if d != null];\n\
             std.foldl(function(sum, next) sum + next, overlays[1:], (overlays + [{{}}])[0])",
            Value::from(file)
        );
        function_adding(FILE_FLAG, &path, &code)
    }
}

/// The overlay of `--overlay-code`, whose argument is `CODE` or `path.to.field=CODE`.
pub fn from_code(argument: &str) -> Overlay {
    let (path, code) = split_path(argument);
    Overlay::Code(function_adding(CODE_FLAG, &path, code))
}

/// The overlay of `--overlay-code-file`, whose argument is `FILE` or `path.to.field=FILE`.
pub fn from_file(argument: &str) -> Overlay {
    let (path, file) = split_path(argument);
    if let Some(syntax) = InputSyntax::by_extension(Path::new(file)) {
        return Overlay::Data { argument: argument.into(), syntax };
    }
    let code = format!("import {}", Value::from(file));
    Overlay::Code(function_adding(FILE_FLAG, &path, &code))
}

/// The overlay of `eval --expr`: an expression in which `$` is the input's value, and hidden fields can be named.
pub fn from_expression(expression: &str, keys_only: bool) -> Overlay {
    let outer = if keys_only { "std.objectFields" } else { "" };
    if matches!(expression.trim(), "$" | "") {
        return Overlay::Code(function_of_root("--expr", &format!("{outer}("), "root", ")"));
    }
    let before = "((if std.isObject(root) then root { 'kubemeld expression':: ";
    let after = " } else error '--expr needs an input that is an object')['kubemeld expression'])";
    Overlay::Code(function_of_root("--expr", &format!("{outer}{before}"), expression, after))
}

/// A Jsonnet function that adds `code` to the field at `path` of its argument.
fn function_adding(name: &str, path: &[&str], code: &str) -> ImportSource {
    let fields: String = path.iter().map(|field| format!("{{ {}+: ", Value::from(*field))).collect();
    function_of_root(name, &format!("root + {fields}"), code, &"}".repeat(path.len()))
}

/// A Jsonnet function of `root`, whose body has the user's `code` between `before` and `after`.
/// It is inline code, so it imports from the working directory.
fn function_of_root(name: &str, before: &str, code: &str, after: &str) -> ImportSource {
    ImportSource::wrapped(name, &format!("function(root) {before}("), code, &format!("\n){after}"))
}

/// Splits `path.to.field=VALUE` into the field names and the value. An argument that starts with no path is all value.
fn split_path(argument: &str) -> (Vec<&str>, &str) {
    let mut fields = Vec::new();
    let mut rest = argument;
    while let Some((field, after)) = split_first_field(rest) {
        fields.push(field);
        match after.split_at_checked(1) {
            Some((".", after)) => rest = after,
            Some(("=", value)) if !value.starts_with('=') => return (fields, value),
            _ => break,
        }
    }
    (Vec::new(), argument)
}

/// Splits `text` into the field name that it starts with, bare or in quotes, and what follows that.
fn split_first_field(text: &str) -> Option<(&str, &str)> {
    match text.chars().next()? {
        quote @ ('\'' | '"') => text[1..].split_once(quote),
        _ => {
            let end = text.find(|c: char| !c.is_alphanumeric() && !"_-".contains(c))?;
            if end > 0 { Some(text.split_at(end)) } else { None }
        }
    }
}
