//! The kinds of input, told apart by their names.

use serde_json::Value;
use url::Url;

use crate::diagnostic::{Context, Diagnostic, Result};
use crate::jsonnet::Place;
use crate::{json, text, yaml};

#[derive(Clone)]
pub enum Input {
    Jsonnet(Place),
    Data(Data),
}

/// YAML or JSON, read once: standard input cannot be read again.
#[derive(Clone)]
pub struct Data {
    pub name: String,
    pub text: String,
    syntax: Syntax,
}

#[derive(Clone, Copy)]
enum Syntax {
    Json,
    Yaml,
    Either,
}

impl Input {
    /// The input that a command-line argument names, and what errors call it.
    pub fn open(argument: &str) -> Result<(String, Self)> {
        let from_url = Url::parse(argument).ok().filter(|url| url.scheme() == "file");
        let path = &from_url.and_then(|url| url.to_file_path().ok()).unwrap_or(argument.into());
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let (name, syntax, text) = match extension.as_str() {
            _ if argument == "-" => {
                let text = text::read_bytes(std::io::stdin()).and_then(|bytes| text::decode(&bytes));
                ("standard input", Syntax::Either, text)
            }
            "jsonnet" | "libsonnet" => return Ok((argument.into(), Self::Jsonnet(Place::file(path)))),
            "json" => (argument, Syntax::Json, text::read_file(path)),
            "yaml" | "yml" => (argument, Syntax::Yaml, text::read_file(path)),
            // What a shell makes of `<(command)`.
            _ if ["/dev/stdin", "/dev/fd", "/proc/self/fd"].iter().any(|pipes| path.starts_with(pipes)) => {
                (argument, Syntax::Either, text::read_file(path))
            }
            _ => {
                let fault = if path.is_dir() { "is a folder" } else { "has no known extension" };
                let hint = "name .jsonnet, .libsonnet, .json, .yaml or .yml files, or - for standard input";
                return Err(Diagnostic::new(format!("{argument} {fault}")).hint(hint).into());
            }
        };
        let text = text.context(|| format!("cannot read {name}"))?;
        Ok((name.into(), Self::Data(Data { name: name.into(), text, syntax })))
    }
}

impl Data {
    /// YAML or JSON that another program printed.
    pub fn piped(name: &str, text: String) -> Self {
        Self { name: name.into(), text, syntax: Syntax::Either }
    }

    pub fn documents(&self) -> Result<Vec<Value>> {
        match self.syntax {
            Syntax::Json => json::read(&self.text),
            // A stream of JSON values is not YAML, and YAML may start with a brace.
            Syntax::Either if self.text.trim_start().starts_with(['{', '[']) => {
                json::read(&self.text).or_else(|_| yaml::read(&self.text))
            }
            Syntax::Yaml | Syntax::Either => yaml::read(&self.text),
        }
        .context(|| self.name.clone())
    }
}
