//! A git checkout and a namespace in which kubemeld prints the same text on every run.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::harness::environments::environment;
use crate::harness::jobs::EVENTS;
use crate::harness::objects::{WAVE, config_map, crd, instance, namespace, object};
use crate::harness::programs::{commit, program, words};
use crate::harness::{ControlPlane, Edit, Outcome, Scenario, eventually};

/// Stands for the project's namespace in objects, command lines and output. It also serves as a tag.
/// It is as long as the real name, so that columns stay aligned.
pub const NS: &str = "shop-NNNN";

/// The name of a namespace that exists only if the config has it.
pub const NEW_NS: &str = "shop-NNNN-new";

static TIME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ").unwrap());

pub struct Project {
    pub scenario: Scenario,
}

impl Project {
    pub fn new() -> Self {
        let scenario = Scenario::in_namespace(|uid| format!("shop-{uid:04}"));
        scenario.sandbox.file(".gitignore", "/home\n/kubeconfig\n");
        Self { scenario }
    }

    /// Writes the objects to `app.jsonnet`.
    pub fn write_config(&self, objects: &[Value]) {
        self.scenario.sandbox.file("app.jsonnet", self.source(objects));
    }

    /// Writes the Tanka environment `environments/NAME`, for the project's cluster and namespace.
    pub fn write_environment(&self, name: &str, ring: u32, objects: &[Value]) {
        let head = json!({
            "metadata": {"labels": {"ring": ring.to_string()}},
            "spec": {"apiServer": ControlPlane::shared().url(), "namespace": self.scenario.namespace},
        });
        environment(&self.scenario.sandbox, name, self.source(objects), head);
    }

    fn source(&self, objects: &[Value]) -> String {
        format!("{:#}\n", Value::from(objects)).replace(NS, &self.scenario.namespace)
    }

    pub fn commit(&self) {
        commit(&self.scenario.sandbox);
    }

    /// Runs git, and gives what it prints.
    pub fn git(&self, line: &str) -> String {
        program(&self.scenario.sandbox, "git", line).succeeds().stdout.trim().to_owned()
    }

    /// Runs kubemeld against the cluster.
    ///
    /// A search for a tag warns of another test's CRD that cannot be listed for a moment. That warning is dropped
    /// from stderr. If a report on stdout has it, the command is repeated, so such a command must not write.
    pub fn run(&self, line: &str) -> Outcome {
        let line = line.replace(NS, &self.scenario.namespace);
        let mut outcome = eventually("every kind to be listable", || {
            let outcome = self.scenario.run(&words(&line));
            if mentions_unlistable_kind(&outcome.stdout) { None } else { Some(outcome) }
        });
        outcome.stderr = outcome
            .stderr
            .split_inclusive('\n')
            .filter(|line| !(line.starts_with("warning:") && mentions_unlistable_kind(line)))
            .collect();
        self.with_placeholders(outcome)
    }

    /// Runs kubemeld with no kubeconfig.
    pub fn run_without_cluster(&self, line: &str) -> Outcome {
        let line = line.replace(NS, &self.scenario.namespace);
        self.with_placeholders(self.scenario.sandbox.run(&words(&line)))
    }

    fn with_placeholders(&self, outcome: Outcome) -> Outcome {
        let port = ControlPlane::shared().address.port();
        let replace = |text: &str| {
            let text = text
                .replace(&self.scenario.namespace, NS)
                .replace(&format!("127.0.0.1:{port}"), "127.0.0.1:NNNNN")
                .replace(&format!("127.0.0.1&#58;{port}"), "127.0.0.1&#58;NNNNN");
            TIME.replace_all(&text, "YYYY-MM-DDThh:mm:ssZ").into_owned()
        };
        Outcome { code: outcome.code, stdout: replace(&outcome.stdout), stderr: replace(&outcome.stderr) }
    }
}

fn mentions_unlistable_kind(text: &str) -> bool {
    text.contains("(listing failed)") || text.contains("(unavailable)")
}

pub fn coloured(name: &str, colour: &str) -> Value {
    config_map(name).with("/data/colour", colour)
}

/// A CRD whose kind has one field, the integer `spec.size`.
pub fn parcel_crd() -> Value {
    crd(NS, "Parcel", json!({"properties": {"size": {"type": "integer"}}}))
}

pub fn parcel(spec: Value) -> Value {
    instance(&parcel_crd(), "a", spec)
}

/// An object of a kind that no test defines, so that no hint suggests another test's CRD.
pub fn of_unknown_kind() -> Value {
    object(&format!("{NS}.example.com/v1"), "Undefined", "a")
}

pub fn new_namespace() -> Value {
    namespace(NEW_NS)
}

pub fn in_new_namespace(object: Value) -> Value {
    object.with("/metadata/namespace", NEW_NS)
}

pub fn in_wave(wave: i32, object: Value) -> Value {
    object.with(WAVE, wave.to_string())
}

/// A hook that needs no controller, since a ConfigMap is done once it exists.
pub fn config_map_hook(name: &str, events: &str) -> Value {
    config_map(name).with(EVENTS, events)
}
