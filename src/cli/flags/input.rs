//! The flags that say what to render.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use url::Url;

use super::environment_name;
use crate::base::diagnostic::{Context, Errors, Result};
use crate::base::notice::Notices;
use crate::external::local_files::LocalFiles;
use crate::external::sops::Sops;
use crate::external::vendor::Downloads;
use crate::external::{External, ExternalSettings, Fetcher, ImageLookup, OnImageError, is_remote};
use crate::jsonnet::{self, Binding, Dialect, ImportSource};
use crate::object::Selection;
use crate::render::{OpenOptions, Sources, inline, overlay};
use crate::run::select::{CapabilitySource, ChartOptions, ClusterUse};
use crate::run::{self, Inputs, NamedApp};

#[derive(clap::Args)]
#[command(next_help_heading = "Jsonnet")]
pub struct JsonnetFlags {
    /// A folder to import libraries from, searched after those in KUBECFG_JPATH
    #[arg(short = 'J', long, value_name = "DIR")]
    jpath: Vec<PathBuf>,
    /// A URL to import libraries from, searched after the folders
    #[arg(short = 'U', long, value_name = "URL", value_parser = library_url)]
    jurl: Vec<Url>,
    /// An external variable as text; a bare NAME reads the environment
    #[arg(short = 'V', long, value_name = "NAME[=TEXT]")]
    ext_str: Vec<String>,
    /// An external variable as a file's text
    #[arg(long, value_name = "NAME=FILE")]
    ext_str_file: Vec<String>,
    /// An external variable as Jsonnet
    #[arg(long, value_name = "NAME[=CODE]")]
    ext_code: Vec<String>,
    /// An external variable as a Jsonnet file
    #[arg(long, value_name = "NAME=FILE")]
    ext_code_file: Vec<String>,
    /// A top-level argument as text; a bare NAME reads the environment
    #[arg(short = 'A', long, value_name = "NAME[=TEXT]")]
    tla_str: Vec<String>,
    /// A top-level argument as a file's text
    #[arg(long, value_name = "NAME=FILE")]
    tla_str_file: Vec<String>,
    /// A top-level argument as Jsonnet
    #[arg(long, value_name = "NAME[=CODE]")]
    tla_code: Vec<String>,
    /// A top-level argument as a Jsonnet file
    #[arg(long, value_name = "NAME=FILE")]
    tla_code_file: Vec<String>,
    /// Whose native functions the config was written for; by default KUBEMELD_DIALECT, or else kubecfg
    #[arg(long, value_name = "TOOL", ignore_case = true)]
    dialect: Option<Dialect>,
    /// Take libraries, charts, remote files, bundles and image digests from the cache alone
    #[arg(long)]
    offline: bool,
    /// Speak plain HTTP to an OCI registry that has no TLS
    #[arg(long)]
    insecure_registry: bool,
    /// What resolveImage does
    #[arg(long, value_name = "HOW", default_value = "noop")]
    resolve_images: ImageLookup,
    /// What to do when an image cannot be resolved
    #[arg(long, value_name = "ACTION", default_value = "error")]
    resolve_images_error: OnImageError,
}

/// Parses the value of `--jurl` into a URL that ends in a slash.
fn library_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(&format!("{}/", text.trim_end_matches('/'))).map_err(|error| error.to_string())?;
    if !is_remote(&url) && url.scheme() != "file" {
        return Err("expected an http, https, oci or file URL".into());
    }
    Ok(url)
}

impl JsonnetFlags {
    /// How Jsonnet is evaluated. `timeout` limits each request for a remote file.
    pub fn options(&self, notices: Notices, timeout: Duration, sops: Arc<Sops>) -> Result<jsonnet::Options> {
        let settings = ExternalSettings {
            offline: self.offline,
            insecure_registry: self.insecure_registry,
            images: self.resolve_images,
            on_image_error: self.resolve_images_error,
            timeout,
            locking: false,
        };
        let local_files = LocalFiles::new(Downloads::new(settings, notices.clone()));
        let fetcher = Fetcher { external: External::new(settings, sops), local_files, ..Fetcher::default() };
        let variable_flags = BindingFlags {
            prefix: "ext",
            text: &self.ext_str,
            text_file: &self.ext_str_file,
            code: &self.ext_code,
            code_file: &self.ext_code_file,
        };
        let argument_flags = BindingFlags {
            prefix: "tla",
            text: &self.tla_str,
            text_file: &self.tla_str_file,
            code: &self.tla_code,
            code_file: &self.tla_code_file,
        };
        let variables = variable_flags.bindings()?;
        let arguments = argument_flags.bindings()?;
        let dialect = match self.dialect {
            Some(dialect) => dialect,
            None => dialect_from_environment()?,
        };
        Ok(jsonnet::Options {
            library_paths: self.library_paths(),
            library_urls: self.jurl.iter().filter(|url| is_remote(url)).cloned().collect(),
            fetcher,
            variables,
            arguments,
            notices,
            dialect,
            is_dialect_given: self.dialect.is_some(),
            ..jsonnet::Options::default()
        })
    }

    /// The folders of `KUBECFG_JPATH`, then those of `-J`, and then those that `-U` names by `file:` URLs.
    fn library_paths(&self) -> Vec<PathBuf> {
        let from_environment = env::var_os("KUBECFG_JPATH").unwrap_or_default();
        let mut paths = Vec::from_iter(env::split_paths(&from_environment));
        paths.retain(|path| !path.as_os_str().is_empty());
        paths.extend(self.jpath.iter().cloned());
        for url in &self.jurl {
            if !is_remote(url)
                && let Ok(path) = url.to_file_path()
            {
                paths.push(path);
            }
        }
        paths
    }
}

/// The dialect that `KUBEMELD_DIALECT` names, or else the default.
fn dialect_from_environment() -> Result<Dialect> {
    match env::var("KUBEMELD_DIALECT").unwrap_or_default().as_str() {
        "" => Ok(Dialect::default()),
        name => clap::ValueEnum::from_str(name, true)
            .map_err(|_| Errors::new(format!("KUBEMELD_DIALECT is `{name}`, and must be kubecfg or tanka"))),
    }
}

/// The values of the four flags that give external variables, or of the four that give top-level arguments.
struct BindingFlags<'a> {
    /// What the flags' names start with: `ext` or `tla`.
    prefix: &'static str,
    text: &'a [String],
    text_file: &'a [String],
    code: &'a [String],
    code_file: &'a [String],
}

impl BindingFlags<'_> {
    /// Each name with its value, or else the errors of all the flags.
    fn bindings(&self) -> Result<Vec<(String, Binding)>> {
        let flags = [
            ("str", self.text),
            ("str-file", self.text_file),
            ("code", self.code),
            ("code-file", self.code_file),
        ];
        let mut results = Vec::new();
        for (suffix, entries) in flags {
            for entry in entries {
                results.push(self.parse(suffix, entry));
            }
        }
        Errors::gather(results)
    }

    /// Parses one `entry` of the flag whose name ends in `suffix`. A bare name takes its value from the environment.
    fn parse(&self, suffix: &str, entry: &str) -> Result<(String, Binding)> {
        let flag = format!("--{}-{suffix}", self.prefix);
        let (name, value) = match entry.split_once('=') {
            Some((name, value)) => (name, value.to_owned()),
            None if suffix.ends_with("file") => {
                return Err(Errors::new(format!("{flag} {entry}: expected NAME=FILE")));
            }
            None => (entry, env::var(entry).context(|| format!("{flag} {entry}"))?),
        };
        let binding = match suffix {
            "str" => Binding::Text(value),
            "str-file" => Binding::TextFile(value.into()),
            "code" => Binding::Code(ImportSource::inline(format!("{flag} {name}"), &value)),
            _ => Binding::Code(ImportSource::file(Path::new(&value))),
        };
        Ok((name.to_owned(), binding))
    }
}

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Input", group = clap::ArgGroup::new("input").multiple(true).required(true))]
pub struct InputFlags {
    /// A Jsonnet, YAML or JSON file or URL; the folder of an environment, a kustomization or manifests; or - for standard input
    #[arg(value_name = "FILE", group = "input")]
    files: Vec<String>,
    /// Another way to name an input
    #[arg(short, long, value_name = "FILE", group = "input")]
    filename: Vec<String>,
    /// Read the subfolders of a folder of manifests too
    #[arg(short = 'R', long)]
    recursive: bool,
    /// The name of the environment to use, where an input holds several
    #[arg(long, value_parser = environment_name)]
    name: Vec<String>,
    /// Jsonnet to render, which imports from the working directory
    #[arg(short, long, value_name = "CODE", group = "input", allow_hyphen_values = true)]
    exec: Vec<String>,
    /// Jsonnet to add to each input, or with a dotted path to one of its fields
    #[arg(long, value_name = "[PATH=]CODE", conflicts_with = "overlay_code_file")]
    overlay_code: Vec<String>,
    /// A Jsonnet, YAML or JSON file to add to each input, or with a dotted path to one of its fields
    #[arg(long, alias = "overlay", value_name = "[PATH=]FILE")]
    overlay_code_file: Vec<String>,
    /// A shell command that takes and prints a ResourceList, to pass the objects through; repeatable
    #[arg(long, value_name = "COMMAND")]
    filter: Vec<String>,
    /// Only the objects that match this regular expression, or with ! the others; repeatable
    #[arg(short, long, value_name = "KIND/NAME")]
    target: Vec<String>,
    /// What charts are rendered for; by default the cluster, unless the command has none or the config is a Tanka environment
    #[arg(long, value_name = "SOURCE")]
    chart_capabilities: Option<CapabilitySource>,
}

/// The flags that name, change or narrow a config, and so mean nothing beside a tag that stands for one.
pub const CONFIG_FLAGS: [&str; 11] = [
    "files",
    "filename",
    "exec",
    "recursive",
    "name",
    "overlay_code",
    "overlay_code_file",
    "filter",
    "each",
    "selector",
    "changed_since",
];

/// Lets `--name` stand in place of a config, for a command that can act on a deployed app.
pub fn as_app_name(name: clap::Arg) -> clap::Arg {
    name.group("input")
        .help("The name of the environment to use; with no input, the app that was deployed from it")
}

impl InputFlags {
    /// What these flags ask to render, as one config.
    pub fn inputs(&self, context: &run::Context) -> Result<Inputs> {
        // Scripts pass `--exec="$UNSET"`, which kubecfg takes as no flag.
        let given = |values: &[String]| values.last().filter(|value| !value.is_empty()).cloned();
        let mut shared = Sources::new(Vec::new(), context.jsonnet_options()?);
        shared.overlays.extend(given(&self.overlay_code).map(|code| overlay::from_code(&code)));
        shared.overlays.extend(given(&self.overlay_code_file).map(|file| overlay::from_file(&file)));
        shared.filters.clone_from(&self.filter);
        Ok(Inputs {
            arguments: self.files.iter().chain(&self.filename).cloned().collect(),
            code: given(&self.exec),
            shared,
            open_options: self.open_options(),
            each: None,
            order_by: None,
            charts: ChartOptions { capabilities: self.chart_capabilities, cluster_use: ClusterUse::Objects },
        })
    }

    pub fn open_options(&self) -> OpenOptions {
        OpenOptions { name: self.name.last().cloned(), recursive: self.recursive, ..OpenOptions::default() }
    }

    /// The app that the command line names in place of a config: by `--gc-tag` if `has_tag`, or by `--name` with no input.
    pub fn named_app(&self, has_tag: bool) -> Option<NamedApp> {
        if has_tag {
            return Some(NamedApp::ByTag);
        }
        let has_input = !self.files.is_empty() || !self.filename.is_empty() || !self.exec.is_empty();
        if has_input { None } else { self.name.last().cloned().map(NamedApp::ByEnvironment) }
    }

    /// Opens the inputs as one config, for a command that evaluates it and deploys nothing.
    pub fn sources(&self, context: &run::Context) -> Result<(Sources, OpenOptions)> {
        let mut inputs = self.inputs(context)?;
        inputs.shared.may_join_environments = true;
        inputs.charts.cluster_use = ClusterUse::Nothing;
        let mut environments = run::select(context, &inputs)?.finish()?;
        let (mut environment, _) = environments.remove(0);
        if self.uses_cluster_capabilities() {
            // An inline environment names the cluster.
            inline::open_environments(&mut environment.sources, &inputs.open_options)?;
        }
        Ok((environment.sources, inputs.open_options))
    }

    /// What `--target` selects. Its clones share what each pattern has matched, so a command asks for it once.
    pub fn selection(&self) -> Result<Selection> {
        Selection::new(&self.target)
    }

    pub fn uses_cluster_capabilities(&self) -> bool {
        self.chart_capabilities == Some(CapabilitySource::Cluster)
    }
}
