//! `kubemeld patch`

use std::sync::Arc;

use serde_json::Value;

use super::flags::execution::{ExecutionFlags, ReviewFlags};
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
    object: (String, String),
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

pub fn kind_and_name(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('/').filter(|(kind, name)| !kind.is_empty() && !name.is_empty());
    parts.map(|(kind, name)| (kind.into(), name.into())).ok_or("expected KIND/NAME, such as deployment/web")
}

impl Patch {
    pub async fn run(&self, context: &Context, output: &Output) -> Result<()> {
        // The fragment need not name its kind, and the server has not been asked yet.
        let is_secret = self.object.0.to_lowercase().contains("secret");
        let jsonnet = jsonnet::Options { is_secret, ..context.jsonnet_options()? };
        let shared = Sources::new(Vec::new(), jsonnet);
        let sources = opening::open(shared, self.filename.last(), &OpenOptions::default())?;
        let source_ref = SourceRef { file: sources.inputs[0].0.clone(), ..SourceRef::default() };
        let documents: Vec<_> =
            sources.values()?.into_iter().filter(|document| !document.is_null()).collect();
        let Ok([fragment @ Value::Object(_)]) = <[_; 1]>::try_from(documents) else {
            return Err(Errors::new(format!("{source_ref}: a fragment must be one object")));
        };
        let fragment = Rendered { object: Object(fragment), source_ref };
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
                vec![self.addressed(fragment.clone(), &resource, context.namespace_flag())?];
            Ok(connected)
        });
        let resolved = run::resolve(context, with_fragment.await, &options).await;
        let planned = run::plan(context, resolved, &options).await;
        run::apply(context, planned, self.execution.rollout(), &reporter).await
    }

    /// The kind that the command line names, as kubectl would find it.
    async fn find_kind(&self, cluster: &Cluster) -> Result<Arc<ApiResource>> {
        let discovery = cluster.discover().await?;
        let kind = &self.object.0;
        discovery.find(kind).cloned().ok_or_else(|| {
            let hint = did_you_mean(kind, discovery.kinds.iter().map(|served| served.resource.kind.as_str()));
            Diagnostic::new(format!("the server has no kind `{kind}`")).maybe_hint(hint).into()
        })
    }

    /// The fragment with the identity from the command line, which it may repeat but not contradict.
    fn addressed(
        &self,
        mut fragment: Rendered,
        resource: &ApiResource,
        namespace: Option<String>,
    ) -> Result<Rendered> {
        let object = &fragment.object;
        let refuse = |path: &[&str], cause: &str| {
            Err(Errors::new(format!("{}: {}: {cause}", fragment.source_ref, path.join("."))))
        };
        if !object["metadata"].is_object() && !object["metadata"].is_null() {
            return refuse(
                &["metadata"],
                &format!("expected an object, found {}", describe(&object["metadata"])),
            );
        }
        if object["status"].as_object().is_some_and(|status| !status.is_empty()) {
            return refuse(&["status"], "it belongs to the object's controller, and cannot be patched");
        }
        let version =
            if object.group() == resource.group() { object.api_version() } else { &resource.api_version };
        let namespace =
            namespace.filter(|_| resource.namespaced).unwrap_or_else(|| object.namespace().into());
        let named = [
            (&["apiVersion"][..], version),
            (&["kind"], &resource.kind),
            (&["metadata", "name"], &self.object.1),
            (&["metadata", "namespace"], &namespace),
        ];
        for (path, wanted) in named {
            let found = path.iter().fold(&object.0, |value, key| &value[key]);
            if !found.is_null() && text(found) != wanted {
                return refuse(path, &format!("the command line names `{wanted}`"));
            }
        }
        let object = &mut fragment.object;
        if object.api_version().is_empty() {
            object["apiVersion"] = resource.api_version.as_str().into();
        }
        object["kind"] = resource.kind.as_str().into();
        object.metadata_mut().insert("name".into(), self.object.1.as_str().into());
        Ok(fragment)
    }
}
