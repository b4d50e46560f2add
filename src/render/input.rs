//! The kinds of input, told apart by their names.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use url::Url;

use super::tanka::{TankaEnvironment, is_spec};
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result};
use crate::base::files::{absolute, real_path};
use crate::base::text;
use crate::external::vendor::chartfile::CHART_YAML;
use crate::external::{Fetcher, is_remote, kustomize, sops, without_login};
use crate::format::{json, yaml};
use crate::jsonnet::ImportSource;
use crate::object::KindName;

/// An input, after the name that messages call it by.
pub type NamedInput = (String, Input);

/// One thing that a config is rendered from.
#[derive(Clone)]
pub enum Input {
    Jsonnet(ImportSource),
    Data(Data),
    /// YAML or JSON that has yet to be fetched.
    RemoteData(Url, InputSyntax),
    /// The absolute path of a folder that kustomize builds.
    Kustomization(PathBuf),
    Tanka(Arc<TankaEnvironment>),
}

/// The text of a YAML or JSON input. It is read once, since standard input cannot be read again.
#[derive(Clone)]
pub struct Data {
    pub name: String,
    pub text: String,
    syntax: InputSyntax,
}

/// The syntax in which an input that is not Jsonnet is written.
#[derive(Clone, Copy)]
pub enum InputSyntax {
    Json,
    Yaml,
    /// The input has no extension, so its text decides.
    Either,
}

/// What an input holds, once whatever it names has been fetched or built.
pub enum Content<'a> {
    Program(ImportSource),
    Data(Cow<'a, Data>),
}

/// The extension of `path` in small letters, or an empty string.
fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(super) fn is_jsonnet(path: &Path) -> bool {
    extension(path) == "jsonnet"
}

/// Whether a file is read as Jsonnet when the command line names it. A search takes no `.libsonnet`.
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

/// The syntax of the file at `path`, if that is read as YAML or JSON.
fn data_syntax(path: &Path) -> Option<InputSyntax> {
    if let Some(syntax) = InputSyntax::by_extension(path) {
        return Some(syntax);
    }
    // A shell makes such a path of `<(command)`.
    let is_pipe = ["/dev/stdin", "/dev/fd", "/proc/self/fd"].iter().any(|pipes| path.starts_with(pipes));
    if is_pipe { Some(InputSyntax::Either) } else { None }
}

impl Input {
    /// Opens the input that a command-line argument names.
    pub fn open(argument: &str) -> Result<NamedInput> {
        if argument == "-" {
            return Self::open_standard_input();
        }
        if let Some(encoded) = argument.strip_prefix("data:,") {
            let code = percent_encoding::percent_decode_str(encoded).decode_utf8_lossy();
            let program = ImportSource::inline("data URL", &code);
            return Ok((program.to_string(), Self::Jsonnet(program)));
        }
        let path = match Url::parse(argument) {
            Ok(url) if is_remote(&url) => return Ok((without_login(&url), Self::remote(url))),
            Ok(url) if url.scheme() == "file" => url.to_file_path().unwrap_or(argument.into()),
            _ => argument.into(),
        };
        let input = Self::open_path(argument, &path)?;
        Ok((argument.into(), input))
    }

    fn open_standard_input() -> Result<NamedInput> {
        let name = "standard input";
        let text = text::read_bytes(std::io::stdin()).and_then(|bytes| text::decode(&bytes));
        let text = text.context(|| format!("cannot read {name}"))?;
        Ok((name.into(), Self::Data(Data::piped(name, text))))
    }

    /// The input at a remote `url`, which is fetched only when it is evaluated.
    fn remote(url: Url) -> Self {
        if !url.scheme().starts_with("kustomize")
            && let Some(syntax) = data_syntax(Path::new(url.path()))
        {
            return Self::RemoteData(url, syntax);
        }
        Self::Jsonnet(ImportSource::Remote(url))
    }

    /// Opens the local file or kustomization at `path`, which `argument` names.
    fn open_path(argument: &str, path: &Path) -> Result<Self> {
        let cannot_read = || format!("cannot read {argument}");
        if kustomize::is_kustomization(path) {
            return Ok(Self::Kustomization(path.canonicalize().context(cannot_read)?));
        }
        if is_spec(path) {
            let error = Diagnostic::new(format!("{argument} describes an environment, and is no manifest"));
            return Err(error.hint("name its folder").into());
        }
        if path.ends_with(CHART_YAML) && path.is_file() {
            return Err(chart_error(
                path.parent().filter(|folder| folder.is_dir()).unwrap_or(Path::new(".")),
            )
            .into());
        }
        if let Some(syntax) = data_syntax(path) {
            let text = text::read_file(path).context(cannot_read)?;
            return Ok(Self::Data(Data::new(argument, text, syntax)));
        }
        if is_program(path) {
            return Ok(Self::Jsonnet(ImportSource::file(path)));
        }
        if let Some(error) = error_for_a_habit(argument, path) {
            return Err(error.into());
        }
        let cause =
            if path.is_dir() { "is a folder with no kustomization.yaml" } else { "has no known extension" };
        let hint = "name .jsonnet, .libsonnet, .json, .yaml or .yml files, or - for standard input";
        Err(Diagnostic::new(format!("{argument} {cause}")).hint(hint).into())
    }

    /// The folder from which the input's project and its lock file are looked for.
    pub fn folder(&self) -> PathBuf {
        self.folder_from(Path::new(""))
    }

    /// The input's [`Self::folder`] for a run in `working_directory`. An empty path stands for that of the process.
    pub(super) fn folder_from(&self, working_directory: &Path) -> PathBuf {
        match self {
            Self::Jsonnet(ImportSource::File(path)) => path.parent().unwrap_or(path).into(),
            Self::Tanka(environment) => environment.folder.base.clone(),
            _ => absolute(&working_directory.join(".")),
        }
    }

    /// The program that the input's evaluation starts from, if the input is Jsonnet.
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

    /// Fetches or builds whatever the input names. Errors call the input `name`.
    pub(super) fn content(&self, name: &str, fetcher: &Fetcher) -> Result<Content<'_>> {
        let cannot_read = || format!("cannot read {name}");
        match self {
            Self::Jsonnet(ImportSource::Remote(url)) => {
                let entry = fetcher.entry(url).context(cannot_read)?;
                Ok(Content::Program(ImportSource::Remote(entry)))
            }
            Self::Jsonnet(import_source) => Ok(Content::Program(import_source.clone())),
            Self::Tanka(environment) => Ok(Content::Program(ImportSource::file(&environment.folder.entry))),
            Self::Data(data) => {
                if Path::new(name).is_file() {
                    fetcher.local_files.require_on_disk(Path::new(name)).map_err(Errors::new)?;
                }
                Ok(Content::Data(Cow::Borrowed(data)))
            }
            Self::RemoteData(url, syntax) => {
                let text = fetch_text(url, fetcher).context(cannot_read)?;
                Ok(Content::Data(Cow::Owned(Data::new(name, text, *syntax))))
            }
            Self::Kustomization(folder) => {
                let (_, on_disk) = fetcher.local_files.open(folder).context(cannot_read)?;
                let built =
                    fetcher.external.kustomize_decrypted(&real_path(&on_disk), yaml::Flavour::Kubectl);
                let objects = built.context(cannot_read)?;
                let stream = json::entries(&objects).iter().map(Value::to_string).collect();
                Ok(Content::Data(Cow::Owned(Data::new(name, stream, InputSyntax::Json))))
            }
        }
    }
}

/// The error for a chart, given as an input.
pub(super) fn chart_error(chart: &Path) -> Diagnostic {
    let path = Value::from(chart.to_string_lossy());
    Diagnostic::new(format!("{} is a Helm chart, which is no input by itself", chart.display())).hint(format!(
        "name a Jsonnet file that has std.native('helmTemplate')('NAME', {path}, {{ calledFrom: std.thisFile, values: {{}} }})"
    ))
}

/// The error for an argument that helm or kubectl would take, such as a chart's archive, an object's `KIND/NAME` or a release's name.
fn error_for_a_habit(argument: &str, path: &Path) -> Option<Diagnostic> {
    if path.is_file() && extension(path) == "tgz" {
        return Some(chart_error(path));
    }
    if path.is_file() && extension(path) == "plan" {
        let error = Diagnostic::new(format!("{argument} has no known extension"));
        return Some(error.hint("apply a saved plan with `kubemeld update --plan FILE`"));
    }
    if path.exists() {
        return None;
    }
    let error = Diagnostic::new(format!("cannot read {argument}: there is no such file or folder"));
    let first_word = argument.split('/').next().unwrap_or(argument);
    if KindName::new(first_word).is_a_common_kind() && !Path::new(first_word).exists() {
        let target = if argument == first_word { format!("{argument}/NAME") } else { argument.into() };
        return Some(error.hint(format!(
            "kubemeld acts on a config, and not on live objects by name. For one object, name its config and add --target {target}"
        )));
    }
    if argument == first_word {
        return Some(error.hint("name a config's file or folder. `status`, `history` and `delete` also take an app, by --gc-tag or --name"));
    }
    Some(error)
}

fn fetch_text(url: &Url, fetcher: &Fetcher) -> Result<String, String> {
    let content = fetcher.file(url)?.ok_or("it was not found (404)")?;
    text::decode(&content).map_err(|error| error.to_string())
}

impl Data {
    pub(super) fn new(name: &str, text: String, syntax: InputSyntax) -> Self {
        Self { name: name.into(), text, syntax }
    }

    /// YAML or JSON that another program printed.
    pub fn piped(name: &str, text: String) -> Self {
        Self::new(name, text, InputSyntax::Either)
    }

    /// Parses the documents, and has `sops` decrypt them if they are encrypted and not meant for an operator.
    pub(super) fn decrypted(&self, fetcher: &Fetcher) -> Result<Vec<Value>> {
        let documents = self.documents()?;
        if !documents.iter().any(sops::is_encrypted) || documents.iter().any(sops::is_for_an_operator) {
            return Ok(documents);
        }
        let plain =
            fetcher.external.decrypt(&self.text).context(|| format!("cannot decrypt {}", self.name))?;
        Ok(plain.to_vec())
    }

    /// Parses the documents as they are written.
    pub fn documents(&self) -> Result<Vec<Value>> {
        let documents = match self.syntax {
            InputSyntax::Json => json::read(&self.text),
            // A stream of JSON values is not YAML, and YAML may start with a brace.
            InputSyntax::Either if self.text.trim_start().starts_with(['{', '[', '/']) => {
                match json::read(&self.text) {
                    Err(_) if !json::has_slash_comment(&self.text) => yaml::read(&self.text),
                    result => result,
                }
            }
            InputSyntax::Yaml | InputSyntax::Either => yaml::read(&self.text),
        };
        documents.context(|| self.name.clone())
    }
}
