//! The natives that reach outside the program: images, Helm and Kustomize.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jrsonnet_evaluator::function::{FuncVal, builtin};
use jrsonnet_evaluator::{IBytes, IStr, Result, Val, bail, error};
use jrsonnet_gcmodule::trace_acyclic;
use serde_json::{Map, Value};
use url::Url;

use super::{handover, tanka_options};
use crate::base::diagnostic::clip;
use crate::base::notice::Notices;
use crate::external::Fetcher;
use crate::external::helm::{Chart, Release};
use crate::format::json::{entries, text};
use crate::format::template::Template;
use crate::jsonnet::cause::Cause;
use crate::jsonnet::convert::{from_json, to_json};
use crate::jsonnet::runtime::Runtime;
use crate::jsonnet::{Binding, Dialect, Options, secrecy};

const TANKA_NAMES: &str = r#"{{ print .kind "_" .metadata.name | snakecase }}"#;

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

    fn helm(&self, name: &str, chart: &Chart, release: &Release) -> Result<Arc<Value>> {
        let rendered = self.fetcher.external.helm(name, chart, release, self.dialect.yaml_rules());
        match rendered {
            // The message has been scrubbed of the values, but the line of the call may hold them.
            Err(cause) if release.values.as_ref().is_some_and(|values| !values.is_empty()) => {
                secrecy::of_secret(|| Err(Cause::plain(cause).into()))
            }
            rendered => rendered.map_err(|cause| error!("{cause}")),
        }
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
            _ if self.fetcher.working_directory.join(&caller).is_dir() => &caller,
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
        let named = if self.dialect == Dialect::Tanka { tanka_options::clean(&joined) } else { joined };
        self.fetcher.opened.note(named.clone());
        named.canonicalize().map_err(|cause| {
            error!("cannot open `{path}` in {}: {cause}", folder.components().collect::<PathBuf>().display())
        })
    }

    fn options(&self, opts: &Val) -> Result<Value> {
        let options = plain(opts)?;
        Ok(if self.dialect == Dialect::Tanka { tanka_options::respell(options) } else { options })
    }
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
    chartData: IBytes,
    releaseName: IStr,
    namespace: IStr,
    values: Val,
    capabilities: Val,
) -> Result<Val> {
    let values = plain(&values)?;
    let capabilities = plain(&capabilities)?;
    let values = match values {
        Value::Object(values) if capabilities.is_object() => values,
        _ => bail!("a chart's values and capabilities must be objects"),
    };
    let release = Release {
        values: Some(values),
        namespace: Some(namespace.to_string()),
        kube_version: capabilities["KubeVersion"]["Version"].as_str().map(String::from),
        api_versions: Some(
            entries(&capabilities["APIVersions"]).iter().map(|version| text(version).into()).collect(),
        ),
        ..Release::default()
    };
    let rendered = this.outside.helm(&releaseName, &Chart::Archive(&chartData), &release)?;
    let mut templates = Value::clone(&rendered);
    // Charts often leave the namespace to `helm install`. As in kubecfg, only the files in crds/ go without.
    let templated =
        templates.as_object_mut().into_iter().flatten().filter(|(path, _)| path.contains("/templates/"));
    for value in templated.filter_map(|(_, objects)| objects.as_array_mut()).flatten() {
        fill_namespace(value, &namespace);
    }
    Ok(from_json(templates))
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
    let options = this.outside.options(&opts)?;
    // The parser's own message may quote a value.
    let release = serde_json::from_value(options.clone())
        .map_err(|_| error!("helmTemplate: an option has the wrong type"))?;
    let chart = this.outside.beside_caller(&chart, &options)?;
    let templates = this.outside.helm(&name, &Chart::Path(&chart), &release)?;
    by_name(templates.as_object().into_iter().flat_map(Map::values).flat_map(entries), &options)
}

#[builtin(fields(outside: Outside))]
fn kustomize_build(this: &kustomize_build, path: IStr, opts: Val) -> Result<Val> {
    let options = this.outside.options(&opts)?;
    let Outside { fetcher, dialect, .. } = &this.outside;
    let folder = this.outside.beside_caller(&path, &options)?;
    let built = fetcher.external.kustomize(&folder.to_string_lossy(), dialect.yaml_rules());
    by_name(entries(&*built.map_err(|cause| error!("{cause}"))?).iter(), &options)
}

fn by_name<'a>(objects: impl Iterator<Item = &'a Value>, options: &Value) -> Result<Val> {
    let format = options["nameFormat"].as_str().filter(|format| !format.is_empty()).unwrap_or(TANKA_NAMES);
    let template = Template::new(format).map_err(|cause| error!("nameFormat: {cause}"))?;
    let mut named = Map::new();
    for (index, object) in objects.enumerate() {
        let name = template.apply(object, index).map_err(|cause| error!("nameFormat: {cause}"))?;
        if named.insert(name.clone(), object.clone()).is_some() {
            bail!("two objects are both named `{name}`; tell them apart with the option `nameFormat`");
        }
    }
    Ok(from_json(named.into()))
}
