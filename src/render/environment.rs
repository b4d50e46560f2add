//! A config with its name, its labels and its cluster. It may be a Tanka environment, or any other entry point.

use std::sync::Arc;

use serde_json::{Value, json};

use super::settings::Settings;
use super::tanka::TankaEnvironment;
use super::{ChartSummary, Sources};
use crate::base::diagnostic::Result;
use crate::base::notice::{EnvironmentId, Notices};
use crate::format::selector::Labels;
use crate::jsonnet;

/// One config, and what is known of it. A config that runs alone is an environment with no name.
#[derive(Clone)]
pub struct Environment {
    /// The position among the environments of the run, which stays the same when others drop out.
    pub position: usize,
    /// The name is empty for a config that runs alone.
    pub name: String,
    /// What messages call the environment. A config that runs alone has no id, and its messages have no prefix.
    pub id: Option<Arc<EnvironmentId>>,
    /// Until the config is rendered, these are only the settings that are known without rendering.
    pub settings: Settings,
    pub sources: Sources,
    /// What is known of the config's charts, once it is rendered and if it has any.
    pub charts: Option<ChartSummary>,
    /// The file or folder that the environment was found in.
    pub entry_point: String,
    /// Where the environment's notices go before they are marked with its name.
    unmarked_notices: Notices,
}

impl Environment {
    /// The environment of a config that runs alone.
    pub fn unnamed(sources: Sources) -> Result<Self> {
        let settings = Settings::before_evaluation(&sources)?;
        Ok(Self::new(settings, sources))
    }

    /// An environment whose objects are not rendered: they come from a saved plan, or from the cluster.
    pub fn without_inputs(settings: Settings, notices: Notices) -> Self {
        let options = jsonnet::Options { notices, ..Default::default() };
        Self::new(settings, Sources::new(Vec::new(), options))
    }

    /// An environment that was found in `entry_point`. It has the name that its settings give, or else that of the entry point.
    pub(super) fn named(settings: Settings, sources: Sources, entry_point: &str) -> Self {
        let name = settings.name.clone().unwrap_or_else(|| entry_point.into());
        let mut environment = Self::new(settings, sources);
        environment.name.clone_from(&name);
        environment.entry_point = entry_point.into();
        environment.set_title(name);
        environment
    }

    fn new(settings: Settings, sources: Sources) -> Self {
        let unmarked_notices = sources.jsonnet.notices.clone();
        Self {
            position: 0,
            name: String::new(),
            id: None,
            settings,
            sources,
            charts: None,
            entry_point: String::new(),
            unmarked_notices,
        }
    }

    /// The environment's name in messages, which includes its entry point if another environment has the same name.
    pub fn title(&self) -> &str {
        self.id.as_ref().map_or("", |id| &id.name)
    }

    pub(super) fn set_title(&mut self, title: String) {
        let server = self.written_server().map(String::from);
        self.id = Some(Arc::new(EnvironmentId { name: title, server }));
    }

    pub fn notices(&self) -> &Notices {
        &self.sources.jsonnet.notices
    }

    /// Marks all later notices about the environment with its name, if it has one.
    pub fn mark_notices(&mut self) {
        if let Some(id) = &self.id {
            self.sources.jsonnet.notices = self.unmarked_notices.within(id);
        }
    }

    /// Sends the environment's notices to `notices`, marked with its name, in place of wherever they went.
    pub fn set_notices(&mut self, notices: Notices) {
        self.unmarked_notices = notices;
        self.mark_notices();
    }

    /// Makes later messages name `server`, in place of the server that the config writes.
    pub fn set_server(&mut self, server: &str) {
        if let Some(id) = &mut self.id {
            Arc::make_mut(id).server = Some(server.into());
            self.mark_notices();
        }
    }

    /// For an inline Tanka environment, the other environments that its file holds.
    pub fn others_in_file(&self) -> Vec<Self> {
        let Some(tanka) = self.tanka() else { return Vec::new() };
        let mut others = Vec::new();
        for other in tanka.others_in_file() {
            let sources = self.sources.with_inputs(vec![other.input()]);
            if let Ok(settings) = Settings::before_evaluation(&sources) {
                others.push(Self::named(settings, sources, &other.input_name()));
            }
        }
        others
    }

    pub fn labels(&self) -> &Labels {
        &self.settings.labels
    }

    /// The Tanka environment that this is, if it is one.
    pub fn tanka(&self) -> Option<&Arc<TankaEnvironment>> {
        self.settings.tanka.as_ref()
    }

    /// Whether `--name` may call the environment `name`, where it has been chosen by its path.
    pub fn matches_name(&self, name: &str) -> bool {
        match self.tanka() {
            Some(tanka) => tanka.matches_name(name),
            None => self.name == name,
        }
    }

    /// The server as the config writes it, which may be a pattern.
    pub fn written_server(&self) -> Option<&str> {
        self.settings.written_server()
    }

    /// The cluster and the namespace as the config writes them, in words. It is empty if the config writes neither.
    pub fn describe_destination(&self) -> String {
        let mut parts = self.settings.describe_cluster();
        if let Some(name) = &self.settings.namespace {
            parts.push(format!("namespace {name}"));
        }
        parts.join(", ")
    }

    /// The environment as Tanka's Environment object. One that is not Tanka's gets the fields that it has a setting for.
    pub fn to_tanka_object(&self) -> Value {
        if let Some(tanka) = self.tanka() {
            return tanka.spec.object.clone();
        }
        let mut spec = json!({});
        if let Some(server) = &self.settings.server {
            spec["apiServer"] = json!(server);
        }
        if let Some(context) = &self.settings.context {
            spec["contextNames"] = json!([context]);
        }
        if let Some(namespace) = &self.settings.namespace {
            spec["namespace"] = json!(namespace);
        }
        json!({
            "apiVersion": "tanka.dev/v1alpha1",
            "kind": "Environment",
            "metadata": {"name": self.name, "namespace": self.entry_point, "labels": self.settings.labels},
            "spec": spec,
        })
    }
}
