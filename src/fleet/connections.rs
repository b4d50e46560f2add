//! From a config's settings to its cluster. Configs with one login share a connection.

use std::collections::HashMap;
use std::sync::Arc;

use super::Session;
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::interrupt::Interrupt;
use crate::base::notice::Notices;
use crate::cluster::{Cluster, ConnectionOptions, Destination};
use crate::plan::{Policy, collect};
use crate::render::settings::Settings;
use crate::render::tanka::Spec;

pub struct Connections {
    flags: ConnectionOptions,
    interrupt: Arc<Interrupt>,
    /// Each also by whether the config names a namespace, which settles a choice between contexts.
    found: HashMap<(Destination, bool), Result<Cluster>>,
    open: HashMap<[Option<String>; 2], Cluster>,
}

impl Connections {
    pub fn new(flags: ConnectionOptions, interrupt: Arc<Interrupt>) -> Self {
        Self { flags, interrupt, found: HashMap::new(), open: HashMap::new() }
    }

    pub fn named_namespace(&self, settings: &Settings) -> Result<Option<String>> {
        settings.namespace_with(self.flags.namespace.clone())
    }

    /// The flags join `settings`, which then hold all that is in force. No request is sent yet.
    pub fn session(
        &mut self,
        mut policy: Policy,
        settings: &mut Settings,
        notices: Notices,
    ) -> Result<Session> {
        let tanka = settings.tanka.clone();
        let spec = tanka.as_ref().map(|tanka| &tanka.spec);
        settings.namespace = self.named_namespace(settings)?;
        settings.gc_tag = settings.tag_with(policy.tag.take())?;
        policy.tag.clone_from(&settings.gc_tag);
        policy.tag.as_deref().map(collect::check_tag).transpose().map_err(Failure::new)?;
        if policy.collection.as_ref().is_some_and(|collection| collection.prunes) {
            policy.pruned_label = label_to_prune(spec, &policy)?;
        }
        let destination = Destination { preferred_context: policy.context.clone(), ..destination(settings)? };
        let cluster = self.cluster(destination, settings.namespace.clone(), &notices)?;
        (policy.namespace, policy.server) = (cluster.namespace.clone(), settings.server.clone());
        if spec.is_some() || settings.context.is_some() {
            // A saved plan may be applied where the contexts have other names.
            (policy.server, policy.context) = (Some(cluster.server.clone()), cluster.context.clone());
        }
        Ok(Session { cluster: cluster.into(), policy: policy.into(), notices, ahead: Default::default() })
    }

    /// Where a config that is not in this run would go. Its own choice of a cluster outranks the flags.
    pub fn server_of(&self, settings: &Settings) -> Option<String> {
        let (destination, mut flags) = (destination(settings).ok()?, self.flags.clone());
        if destination != Destination::default() {
            (flags.context, flags.cluster, flags.server) = (None, None, None);
        }
        // Contexts that differ only in their namespaces lead to one server.
        flags.namespace = Some("default".into());
        let address = flags.bound_for(&destination, &Notices::default()).ok()?.address().ok()?;
        Some(address.trim_end_matches('/').into())
    }

    fn cluster(
        &mut self,
        destination: Destination,
        namespace: Option<String>,
        notices: &Notices,
    ) -> Result<Cluster> {
        let find = |(destination, _): &(Destination, bool)| {
            let options = ConnectionOptions { namespace: namespace.clone(), ..self.flags.clone() }
                .bound_for(destination, notices)?;
            Cluster::new(&options, notices.clone(), self.interrupt.clone())
        };
        let mut cluster =
            self.found.entry((destination, namespace.is_some())).or_insert_with_key(find).clone()?;
        if let Some(namespace) = namespace {
            cluster.namespace = namespace;
        }
        let first = self.open.entry(cluster.login.clone()).or_insert_with(|| cluster.clone());
        Ok(cluster.share(first, notices.clone()))
    }
}

fn destination(settings: &Settings) -> Result<Destination> {
    let of_tanka = settings.tanka.as_ref().map(|tanka| destination_of(&tanka.spec)).transpose()?;
    Ok(Destination {
        context: settings.context.clone(),
        server: settings.server.clone(),
        ..of_tanka.unwrap_or_default()
    })
}

fn destination_of(spec: &Spec) -> Result<Destination> {
    let fault = match (spec.api_server.is_empty(), spec.context_names.is_empty()) {
        (true, true) => "names no cluster; set spec.apiServer or spec.contextNames",
        (false, false) => "sets both spec.apiServer and spec.contextNames; keep one",
        _ if spec.namespace.is_empty() => "has an empty spec.namespace; name one",
        (has_no_server, _) => {
            let server_pattern = (!has_no_server).then(|| spec.api_server.clone());
            return Ok(Destination {
                server_pattern,
                context_patterns: spec.context_names.clone(),
                ..Destination::default()
            });
        }
    };
    Err(Failure::new(format!("the environment {} {fault}", spec.name)))
}

fn label_to_prune(spec: Option<&Spec>, policy: &Policy) -> Result<Option<String>> {
    let label = spec.and_then(|spec| spec.label.clone());
    if label.is_none() && policy.tag.is_none() {
        let hint = if spec.is_some() {
            "set spec.injectLabels to true, and update once"
        } else {
            "give it a tag, with --gc-tag or kubemeld.gcTag"
        };
        return Err(Diagnostic::new("--prune cannot tell which objects are this config's").hint(hint).into());
    }
    Ok(label)
}
