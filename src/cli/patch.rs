//! `kubemeld patch`

use std::sync::Arc;

use serde_json::Value;

use super::flags::execution::{ExecutionFlags, ReviewFlags};
use super::flags::{KindAndName, kind_and_name};
use super::output::Output;
use super::reporter::WriteReporter;
use crate::base::diagnostic::{Diagnostic, Errors, Result, SourceRef, did_you_mean};
use crate::cluster::Cluster;
use crate::format::json::{describe, text};
use crate::jsonnet;
use crate::object::{ApiResource, Object, Rendered};
use crate::plan::{Mode, PlanOptions};
use crate::render::{OpenOptions, Sources, opening};
use crate::run::{self, Context, RenderedConfig};

#[derive(clap::Args)]
pub struct Patch {
    /// The live object, such as deployment/web
    #[arg(value_name = "KIND/NAME", value_parser = kind_and_name)]
    object: KindAndName,
    /// The partial object, as Jsonnet, JSON or YAML; - reads standard input
    #[arg(short, long, value_name = "FILE", required = true)]
    filename: Vec<String>,
    /// Check the fragment against the server's schema
    #[arg(long, default_value_t = true)]
    validate: bool,
    /// Also make a change that loses data, such as dropping a CRD's field that is in use
    #[arg(long)]
    allow_data_loss: bool,
    #[command(flatten)]
    execution: ExecutionFlags,
}

impl Patch {
    pub async fn run(&self, context: &Context, output: &Output) -> Result<()> {
        // The fragment need not name its kind, and the server has not been asked yet.
        let is_secret = self.object.kind.to_lowercase().contains("secret");
        let jsonnet = jsonnet::Options { is_secret, ..context.jsonnet_options()? };
        let shared = Sources::new(Vec::new(), jsonnet);
        let sources = opening::open(shared, self.filename.last(), &OpenOptions::default())?;
        let fragment = read_fragment(&sources)?;
        let options = Arc::new(PlanOptions {
            mode: Mode::Patch,
            ignores_hooks: true,
            create: false,
            validate: self.validate,
            allow_data_loss: self.allow_data_loss,
            ..PlanOptions::default()
        });
        let reporter = WriteReporter::new(output, &ReviewFlags::default(), &self.execution, false)?;

        let empty = RenderedConfig::run_without_inputs(context, sources.evaluate_settings());
        let connected = run::connect(context, empty, &options).await;
        let with_fragment = connected.advance(async |_, mut connected| {
            let resource = self.find_kind(connected.api.cluster()?).await?;
            connected.objects =
                vec![self.with_object_key(fragment.clone(), &resource, context.namespace_flag())?];
            Ok(connected)
        });
        let resolved = run::resolve(context, with_fragment.await, &options).await;
        let planned = run::plan(context, resolved, &options).await;
        run::apply(context, planned, &options, self.execution.rollout(), &reporter).await
    }

    /// The kind that the command line names, as kubectl would find it.
    async fn find_kind(&self, cluster: &Cluster) -> Result<Arc<ApiResource>> {
        let discovery = cluster.discover().await?;
        let kind = &self.object.kind;
        if let Some(resource) = discovery.find(kind) {
            return Ok(resource.clone());
        }
        let hint = did_you_mean(kind, discovery.kinds.iter().map(|served| served.resource.kind.as_str()));
        Err(Diagnostic::new(format!("the server has no kind `{kind}`")).maybe_hint(hint).into())
    }

    /// Gives the fragment the kind and the name from the command line. It may repeat those and the `namespace`, but not contradict them.
    fn with_object_key(
        &self,
        mut fragment: Rendered,
        resource: &ApiResource,
        namespace: Option<String>,
    ) -> Result<Rendered> {
        let object = &fragment.object;
        let error_at = |path: &[&str], cause: &str| {
            Err(Errors::new(format!("{}: {}: {cause}", fragment.source_ref, path.join("."))))
        };
        if !object["metadata"].is_object() && !object["metadata"].is_null() {
            return error_at(
                &["metadata"],
                &format!("expected an object, found {}", describe(&object["metadata"])),
            );
        }
        if object["status"].as_object().is_some_and(|status| !status.is_empty()) {
            return error_at(&["status"], "it belongs to the object's controller, and cannot be patched");
        }
        let version =
            if object.group() == resource.group() { object.api_version() } else { &resource.api_version };
        let namespace = match namespace {
            Some(namespace) if resource.namespaced => namespace,
            _ => object.namespace().into(),
        };
        let named = [
            (&["apiVersion"][..], version),
            (&["kind"], &resource.kind),
            (&["metadata", "name"], &self.object.name),
            (&["metadata", "namespace"], &namespace),
        ];
        for (path, wanted) in named {
            let found = path.iter().fold(&object.0, |value, key| &value[key]);
            if !found.is_null() && text(found) != wanted {
                return error_at(path, &format!("the command line names `{wanted}`"));
            }
        }
        let object = &mut fragment.object;
        if object.api_version().is_empty() {
            object["apiVersion"] = resource.api_version.as_str().into();
        }
        object["kind"] = resource.kind.as_str().into();
        object.metadata_mut().insert("name".into(), self.object.name.as_str().into());
        Ok(fragment)
    }
}

/// Evaluates the input of `sources`, which must give exactly one object.
fn read_fragment(sources: &Sources) -> Result<Rendered> {
    let (name, _) = &sources.inputs[0];
    let source_ref = SourceRef { file: name.clone(), ..SourceRef::default() };
    let mut documents = sources.values()?;
    documents.retain(|document| !document.is_null());
    let [fragment @ Value::Object(_)] = &mut documents[..] else {
        return Err(Errors::new(format!("{source_ref}: a fragment must be one object")));
    };
    Ok(Rendered { object: Object(fragment.take()), source_ref })
}
