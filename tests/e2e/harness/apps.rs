//! An app's inventory and Lease, objects that hold a run up, and commits to deploy from.

use serde_json::Value;

use super::faults::Call;
use super::objects::{WAVE, config_map};
use super::programs::program;
use super::{API, Edit, Outcome, Running, Scenario, eventually};

/// The inventories in `namespace`, of any app.
pub fn inventories(namespace: &str) -> Vec<Value> {
    labelled("/api/v1", "configmaps", "ConfigMap", namespace)
}

/// The Leases in `namespace`, of any app.
pub fn leases(namespace: &str) -> Vec<Value> {
    labelled("/apis/coordination.k8s.io/v1", "leases", "Lease", namespace)
}

fn labelled(root: &str, plural: &str, kind: &str, namespace: &str) -> Vec<Value> {
    let path = format!("{root}/namespaces/{namespace}/{plural}?labelSelector=kubemeld%2Fapp");
    let list = API.send("GET", &path, None).accepted();
    let items = list["items"].as_array().unwrap().iter();
    items.map(|item| item.with("/apiVersion", list["apiVersion"].clone()).with("/kind", kind)).collect()
}

/// Deletes the inventories in the scenario's namespace, so that the next run searches every kind.
pub fn delete_inventories(s: &Scenario) {
    inventories(&s.namespace).iter().for_each(|inventory| s.delete(inventory));
}

/// Whether a request for `uri` is about a Lease, or names or looks for an inventory.
pub fn is_for_app_state(uri: &str) -> bool {
    ["/leases", "kubemeld-app-", "kubemeld%2Fapp"].iter().any(|part| uri.contains(part))
}

/// Whether `call` writes an object of a config, for an app that has its inventory already.
pub fn writes_an_object(call: &Call) -> bool {
    call.is_write() && !is_for_app_state(&call.uri) && !call.uri.contains("/selfsubjectreviews")
}

/// A ConfigMap that is not ready until [`open_gate`] is called.
pub fn gate() -> Value {
    config_map("gate").with("/metadata/annotations/kubemeld~1ready-when", "data.phase=done")
}

pub fn open_gate(s: &Scenario) {
    s.set(&gate(), "/data/phase", "done");
}

/// An object that is written only once the [`gate`] is ready.
pub fn behind_the_gate(object: &Value) -> Value {
    object.with(WAVE, "1")
}

/// Starts `update` with `--wait`, and returns once it waits for the [`gate`].
pub fn start_up_to_the_gate(s: &Scenario, args: &[&str]) -> Running {
    let run = Running::start(s, &[&["update", "--wait", "-vv"], args].concat());
    run.await_text("/configmaps?watch=true");
    eventually("the gate", || s.exists(&gate()).then_some(()));
    run
}

/// Runs git in the sandbox, with an author, and gives what it prints.
#[track_caller]
pub fn git(s: &Scenario, line: &str) -> String {
    let line = format!("-c user.name=test -c user.email=test@example.com {line}");
    program(&s.sandbox, "git", &line).succeeds().stdout.trim().into()
}

/// Commits the sandbox as of this many seconds after a fixed time, and gives the commit.
pub fn commit_at(s: &Scenario, seconds: u32) -> String {
    s.sandbox.file(".gitignore", "/home\n/kubeconfig\n/clone*\n");
    git(s, "init -q -b main");
    git(s, "add -A");
    let mut command = s.sandbox.isolated("git");
    command.args(
        "-c user.name=test -c user.email=test@example.com commit -q --allow-empty -m change".split(' '),
    );
    command.env("GIT_COMMITTER_DATE", format!("{} +0000", 1_700_000_000 + seconds));
    Outcome::from(command.output().unwrap()).succeeds();
    git(s, "rev-parse HEAD")
}

/// The runs that `history -o json` prints, with these further arguments.
#[track_caller]
pub fn history(s: &Scenario, args: &[&str]) -> Value {
    let outcome = s.run(&[&["history", "-o", "json"], args].concat());
    outcome.succeeds().stdout.parse::<Value>().unwrap()["runs"].take()
}
