//! The kinds of input, told apart by their names.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use url::Url;

use super::tanka::{TankaEnvironment, is_spec};
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result};
use crate::base::text;
use crate::external::{Fetcher, is_remote, kustomize, sops, without_login};
use crate::format::{json, yaml};
use crate::jsonnet::{ImportSource, absolute};

#[derive(Clone)]
pub enum Input {
    Jsonnet(ImportSource),
    Data(Data),
    RemoteData(Url, InputSyntax),
    /// An absolute path.
    Kustomization(PathBuf),
    Tanka(Arc<TankaEnvironment>),
}

/// YAML or JSON, read once: standard input cannot be read again.
#[derive(Clone)]
pub struct Data {
    pub name: String,
    pub text: String,
    syntax: InputSyntax,
}

#[derive(Clone, Copy)]
pub enum InputSyntax {
    Json,
    Yaml,
    Either,
}

/// An input with whatever it names fetched or built.
pub enum Content<'a> {
    Program(ImportSource),
    Data(Cow<'a, Data>),
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(super) fn is_jsonnet(path: &Path) -> bool {
    extension(path) == "jsonnet"
}

/// Whether it is read as Jsonnet when it is named. A search takes no `.libsonnet`.
fn is_program(path: &Path) -> bool {
    ["jsonnet", "libsonnet"].contains(&extension(path).as_str())
}

impl InputSyntax {
    pub(super) fn by_extension(path: &Path) -> Option<Self> {
        match extension(path).as_str() {
            "json" => Some(Self::Json),
            "yaml" | "yml" => Some(Self::Yaml),
            _ => None,
        }
    }
}

fn data_syntax(path: &Path) -> Option<InputSyntax> {
    // What a shell makes of `<(command)`.
    let is_pipe = ["/dev/stdin", "/dev/fd", "/proc/self/fd"].iter().any(|pipes| path.starts_with(pipes));
    InputSyntax::by_extension(path).or(is_pipe.then_some(InputSyntax::Either))
}

impl Input {
    /// The input that a command-line argument names, and what errors call it.
    pub fn open(argument: &str) -> Result<(String, Self)> {
        if let Some(code) = argument.strip_prefix("data:,") {
            let import_source = ImportSource::inline(
                "data URL",
                &percent_encoding::percent_decode_str(code).decode_utf8_lossy(),
            );
            return Ok((import_source.to_string(), Self::Jsonnet(import_source)));
        }
        let path = &match Url::parse(argument) {
            Ok(url) if is_remote(&url) => {
                let (name, syntax) = (
                    without_login(&url),
                    data_syntax(Path::new(url.path())).filter(|_| !url.scheme().starts_with("kustomize")),
                );
                return Ok((
                    name,
                    syntax.map_or(Self::Jsonnet(ImportSource::Remote(url.clone())), |syntax| {
                        Self::RemoteData(url, syntax)
                    }),
                ));
            }
            Ok(url) if url.scheme() == "file" => url.to_file_path().unwrap_or(argument.into()),
            _ => argument.into(),
        };
        let (name, syntax, text) = match data_syntax(path) {
            _ if argument == "-" => (
                "standard input",
                InputSyntax::Either,
                text::read_bytes(std::io::stdin()).and_then(|bytes| text::decode(&bytes)),
            ),
            _ if kustomize::is_kustomization(path) => {
                return Ok((
                    argument.into(),
                    Self::Kustomization(path.canonicalize().context(|| format!("cannot read {argument}"))?),
                ));
            }
            _ if is_spec(path) => {
                let error =
                    Diagnostic::new(format!("{argument} describes an environment, and is no manifest"));
                return Err(error.hint("name its folder").into());
            }
            Some(syntax) => (argument, syntax, text::read_file(path)),
            None if is_program(path) => {
                return Ok((argument.into(), Self::Jsonnet(ImportSource::file(path))));
            }
            None => {
                let fault = if path.is_dir() {
                    "is a folder with no kustomization.yaml"
                } else {
                    "has no known extension"
                };
                let hint = "name .jsonnet, .libsonnet, .json, .yaml or .yml files, or - for standard input";
                return Err(Diagnostic::new(format!("{argument} {fault}")).hint(hint).into());
            }
        };
        let text = text.context(|| format!("cannot read {name}"))?;
        Ok((name.into(), Self::Data(Data::new(name, text, syntax))))
    }

    /// Where the search for its project and its lock file starts.
    pub fn folder(&self) -> PathBuf {
        self.folder_from(Path::new(""))
    }

    /// Like [`Self::folder`], with `working_directory` in place of that of the process, unless it is empty.
    pub(super) fn folder_from(&self, working_directory: &Path) -> PathBuf {
        match self {
            Self::Jsonnet(ImportSource::File(path)) => path.parent().unwrap_or(path).into(),
            Self::Tanka(environment) => environment.folder.base.clone(),
            _ => absolute(&working_directory.join(".")),
        }
    }

    /// The entry point, if it is Jsonnet.
    pub(super) fn program(&self, fetcher: &Fetcher) -> Result<Option<ImportSource>> {
        Ok(match self {
            Self::Jsonnet(ImportSource::Remote(url)) => {
                Some(ImportSource::Remote(fetcher.entry(url).map_err(Errors::new)?))
            }
            Self::Jsonnet(import_source) => Some(import_source.clone()),
            Self::Tanka(environment) => Some(ImportSource::file(&environment.folder.entry)),
            Self::Data(_) | Self::RemoteData(..) | Self::Kustomization(_) => None,
        })
    }

    pub(super) fn content(&self, name: &str, fetcher: &Fetcher) -> Result<Content<'_>> {
        let data = |text, syntax| Content::Data(Cow::Owned(Data::new(name, text, syntax)));
        match self {
            Self::Jsonnet(ImportSource::Remote(url)) => {
                fetcher.entry(url).map(|url| Content::Program(ImportSource::Remote(url)))
            }
            Self::Jsonnet(import_source) => Ok(Content::Program(import_source.clone())),
            Self::Tanka(environment) => Ok(Content::Program(ImportSource::file(&environment.folder.entry))),
            Self::Data(data) => Ok(Content::Data(Cow::Borrowed(data))),
            Self::RemoteData(url, syntax) => fetcher.file(url).and_then(|content| {
                let text = text::decode(&content.ok_or("it was not found (404)")?)
                    .map_err(|error| error.to_string())?;
                Ok(data(text, *syntax))
            }),
            Self::Kustomization(folder) => {
                let objects = fetcher.external.kustomize(&folder.to_string_lossy(), yaml::Flavour::Kubectl);
                objects.map(|objects| {
                    data(json::entries(&objects).iter().map(Value::to_string).collect(), InputSyntax::Json)
                })
            }
        }
        .context(|| format!("cannot read {name}"))
    }
}

impl Data {
    pub(super) fn new(name: &str, text: String, syntax: InputSyntax) -> Self {
        Self { name: name.into(), text, syntax }
    }

    /// YAML or JSON that another program printed.
    pub fn piped(name: &str, text: String) -> Self {
        Self::new(name, text, InputSyntax::Either)
    }

    /// Its documents, through `sops` if they are encrypted.
    pub(super) fn decrypted(&self, fetcher: &Fetcher) -> Result<Vec<Value>> {
        let documents = self.documents()?;
        if !documents.iter().any(sops::is_encrypted) || documents.iter().any(sops::is_for_an_operator) {
            return Ok(documents);
        }
        let plain =
            fetcher.external.decrypt(&self.text).context(|| format!("cannot decrypt {}", self.name))?;
        Ok(plain.to_vec())
    }

    pub fn documents(&self) -> Result<Vec<Value>> {
        match self.syntax {
            InputSyntax::Json => json::read(&self.text),
            // A stream of JSON values is not YAML, and YAML may start with a brace.
            InputSyntax::Either if self.text.trim_start().starts_with(['{', '[', '/']) => {
                match json::read(&self.text) {
                    Err(_) if !json::has_slash_comment(&self.text) => yaml::read(&self.text),
                    result => result,
                }
            }
            InputSyntax::Yaml | InputSyntax::Either => yaml::read(&self.text),
        }
        .context(|| self.name.clone())
    }
}
