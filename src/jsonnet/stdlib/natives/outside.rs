//! The natives that reach outside the program: images, Helm and Kustomize.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jrsonnet_evaluator::function::{FuncVal, builtin};
use jrsonnet_evaluator::typed::FromUntyped;
use jrsonnet_evaluator::{IBytes, IStr, Result, Val, bail, error};
use jrsonnet_gcmodule::trace_acyclic;
use serde_json::{Map, Value};
use url::Url;

use super::{handover, keys, options, tanka_options};
use crate::base::diagnostic::clip;
use crate::base::files;
use crate::base::notice::Notices;
use crate::external::Fetcher;
use crate::external::helm::{self, Chart, ChartCall, Release, Templates};
use crate::format::json::{entries, text};
use crate::jsonnet::cause::Cause;
use crate::jsonnet::convert::{from_json, to_json};
use crate::jsonnet::runtime::Runtime;
use crate::jsonnet::{Binding, Dialect, Options, secrecy};

#[derive(Clone)]
pub struct Outside {
    fetcher: Fetcher,
    notices: Notices,
    dialect: Dialect,
    /// The texts of the external variables and top-level arguments.
    variables: Vec<String>,
}
trace_acyclic!(Outside);

impl Outside {
    pub fn new(options: &Options) -> Self {
        let text = |(_, binding): &(String, Binding)| {
            if let Binding::Text(text) = binding { Some(text.clone()) } else { None }
        };
        let variables = options.variables.iter().chain(&options.arguments).filter_map(text).collect();
        Self {
            fetcher: options.fetcher.clone(),
            notices: options.notices.clone(),
            dialect: options.dialect,
            variables,
        }
    }

    pub fn natives(&self) -> [(&'static str, FuncVal); 4] {
        [
            ("resolveImage", resolve_image { outside: self.clone() }.into()),
            ("parseHelmChart", parse_helm_chart { outside: self.clone() }.into()),
            ("helmTemplate", helm_template { outside: self.clone() }.into()),
            ("kustomizeBuild", kustomize_build { outside: self.clone() }.into()),
        ]
    }

    /// Renders a chart for the input that is being evaluated. Gives the objects of each template, keyed by its path.
    fn helm(&self, chart: Chart, mut release: Release) -> Result<Templates> {
        let runtime = Runtime::current();
        runtime.has_called_a_chart.set(true);
        let resolver = runtime.files.resolver();
        let Options { fetcher, environment, .. } = resolver.options();
        if environment.is_some() {
            // Tanka does not tell a chart the environment's namespace.
            release.namespace.get_or_insert_with(|| "default".into());
        }
        let call = Arc::new(ChartCall { chart, release, rules: self.dialect.yaml_rules() });
        fetcher.chart_calls.add(call.clone());
        if fetcher.chart_calls.only_lists() {
            return Ok(Templates::new());
        }
        let rendered = match fetcher.external.helm.render(&call, &fetcher.chart_target) {
            // The message has been scrubbed of the values, but the line of the call may hold them.
            Err(cause) if !call.release.values.is_empty() => return of_values(cause),
            rendered => rendered.map_err(|cause| error!("{cause}"))?,
        };
        let mut templates = rendered.templates.clone();
        // Under Tanka, kubectl drops an empty key.
        if environment.is_none() {
            templates.values_mut().flatten().for_each(helm::fill_empty_keys);
        }
        Ok(templates)
    }

    /// Tanka's natives take a path relative to `calledFrom`, which callers set to `std.thisFile`.
    fn beside_caller(&self, path: &str, options: &Value) -> Result<PathBuf> {
        let called_from = text(&options["calledFrom"]);
        let caller = match Url::parse(called_from) {
            _ if called_from.is_empty() => bail!("the option `calledFrom` must be set, to std.thisFile"),
            Ok(url) => match url.to_file_path() {
                Ok(file) if url.scheme() == "file" => file,
                _ => bail!("remote code may not name a local folder"),
            },
            Err(_) => called_from.into(),
        };
        let folder = match self.dialect {
            Dialect::Tanka => tanka_options::folder_of(&caller),
            _ if self.fetcher.local_files.is_folder(&self.fetcher.working_directory.join(&caller)) => &caller,
            _ => caller.parent().unwrap_or(Path::new("/")),
        };
        let folder = self.fetcher.working_directory.join(".").join(folder);
        if !handover::allows(
            &Runtime::current().files,
            &self.variables,
            called_from,
            &folder,
            path,
            &self.fetcher.working_directory,
        ) {
            bail!(
                "remote code is loaded, and the local config has not handed over this folder; write its whole path, and std.thisFile as `calledFrom`, in a local file"
            );
        }
        let joined = folder.join(path.trim_start_matches('/'));
        let named = if self.dialect == Dialect::Tanka { files::clean(&joined) } else { joined };
        self.fetcher.opened.note(named.clone());
        let (linked, on_disk) = self.fetcher.local_files.open(&named).map_err(|cause| error!("{cause}"))?;
        self.fetcher.opened.note(linked);
        on_disk.canonicalize().map_err(|cause| {
            error!("cannot open `{path}` in {}: {cause}", folder.components().collect::<PathBuf>().display())
        })
    }

    /// The options of the native `function`, with their usual spellings. It fails unless each is `known`.
    fn options(&self, function: &str, opts: &Val, known: &options::Known) -> Result<Value> {
        let mut options = plain(opts)?;
        if self.dialect == Dialect::Tanka {
            options = tanka_options::respell(options, known);
        } else if let Some(value) = options.as_object_mut().and_then(|options| options.remove("includeCRDs"))
        {
            options["includeCrds"] = value;
        }
        match options::check(&options, known) {
            Ok(()) => Ok(options),
            Err(cause) if options.get("values").is_some() => of_values(format!("{function}: {cause}")),
            Err(cause) => bail!("{function}: {cause}"),
        }
    }
}

/// Fails with `cause`, and does not show the line of the call, which may hold a chart's values.
fn of_values<T>(cause: String) -> Result<T> {
    secrecy::of_secret(|| Err(Cause::plain(cause).into()))
}

fn plain(value: &Val) -> Result<Value> {
    to_json(value).map_err(|failed| failed.error)
}

#[builtin(fields(outside: Outside))]
fn resolve_image(this: &resolve_image, image: IStr) -> Result<String> {
    let name =
        image.parse().map_err(|cause| error!("`{}` is not an image name: {cause}", clip(&image, 200)))?;
    this.outside.fetcher.resolve_image(name, &this.outside.notices).map_err(|cause| error!("{cause}"))
}

#[builtin(fields(outside: Outside))]
#[allow(non_snake_case, reason = "Jsonnet callers may name the arguments")]
fn parse_helm_chart(
    this: &parse_helm_chart,
    chartData: Val,
    releaseName: IStr,
    namespace: IStr,
    values: Val,
    capabilities: Val,
    #[default(true)] includeCrds: bool,
) -> Result<Val> {
    if chartData.as_str().is_some() {
        bail!(
            "parseHelmChart takes the bytes of a chart's archive, and no path: write importbin 'CHART.tgz', or for a folder call std.native('helmTemplate')"
        );
    }
    let chartData = IBytes::from_untyped(chartData)?;
    let release =
        options::release_of_arguments(&releaseName, &namespace, plain(&values)?, &plain(&capabilities)?)
            .or_else(|cause| of_values(format!("parseHelmChart: {cause}")))?;
    let release = Release { skip_crds: !includeCrds, ..release };
    let mut by_path = Map::new();
    for (path, mut objects) in this.outside.helm(Chart::Archive(chartData[..].into()), release)? {
        // Charts often leave the namespace to `helm install`. As in kubecfg, only the files in crds/ go without.
        if path.contains("/templates/") {
            objects.iter_mut().for_each(|object| fill_namespace(object, &namespace));
        }
        by_path.insert(path, objects.into());
    }
    Ok(from_json(by_path.into()))
}

fn fill_namespace(value: &mut Value, namespace: &str) {
    if text(&value["kind"]).ends_with("List")
        && let Some(items) = value.get_mut("items").and_then(Value::as_array_mut)
    {
        items.iter_mut().for_each(|item| fill_namespace(item, namespace));
    } else if value["metadata"].is_object() && text(&value["metadata"]["namespace"]).is_empty() {
        value["metadata"]["namespace"] = namespace.into();
    }
}

#[builtin(fields(outside: Outside))]
fn helm_template(this: &helm_template, name: IStr, chart: IStr, opts: Val) -> Result<Val> {
    let options = this.outside.options("helmTemplate", &opts, options::OF_HELM_TEMPLATE)?;
    let chart = Chart::Path(this.outside.beside_caller(&chart, &options)?);
    let templates = this.outside.helm(chart, options::release_of_options(&name, &options))?;
    by_name(templates.into_values().flatten().collect(), &options)
}

#[builtin(fields(outside: Outside))]
fn kustomize_build(this: &kustomize_build, path: IStr, opts: Val) -> Result<Val> {
    let options = this.outside.options("kustomizeBuild", &opts, options::OF_KUSTOMIZE_BUILD)?;
    let Outside { fetcher, dialect, .. } = &this.outside;
    let folder = this.outside.beside_caller(&path, &options)?;
    let built = if Runtime::current().may_decrypt_kustomizations() {
        fetcher.external.kustomize_decrypted(&folder, dialect.yaml_rules())
    } else {
        fetcher.external.kustomize(folder.as_os_str(), dialect.yaml_rules())
    };
    by_name(entries(&*built.map_err(|cause| error!("{cause}"))?).to_vec(), &options)
}

fn by_name(objects: Vec<Value>, options: &Value) -> Result<Val> {
    let keyed = keys::by_name(objects, text(&options["nameFormat"])).map_err(|cause| error!("{cause}"))?;
    Ok(from_json(keyed.into()))
}
