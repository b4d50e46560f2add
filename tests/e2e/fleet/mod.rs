//! Tanka's environments, and many environments in one run: `docs/tanka.md` and `docs/fleets.md`.

mod changed_since;
mod clusters;
mod each;
mod export;
mod folders;
mod order;
mod pipelines;
mod pruning;
mod reports;
mod searching;
mod sharing;
mod tanka;

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::tools::tool;
use crate::harness::{ControlPlane, Edit, Outcome, Sandbox, Scenario};

/// Writes the static environment `environments/NAME`. `head` is added to its spec.json.
pub fn environment(sandbox: &Sandbox, name: &str, source: impl ToString, head: Value) {
    sandbox.file("jsonnetfile.json", "{}");
    sandbox.file(&format!("environments/{name}/spec.json"), head.to_string());
    sandbox.file(&format!("environments/{name}/main.jsonnet"), source.to_string());
}

/// The spec.json of an environment in the scenario's cluster and namespace.
fn here(s: &Scenario) -> Value {
    json!({"spec": {"apiServer": ControlPlane::shared().url(), "namespace": s.namespace}})
}

fn ringed(s: &Scenario, ring: &str) -> Value {
    here(s).with("/metadata/labels/ring", ring)
}

/// The code of an inline environment.
pub fn inline(name: &str, head: Value, data: impl std::fmt::Display) -> String {
    let head = head
        .with("/apiVersion", "tanka.dev/v1alpha1")
        .with("/kind", "Environment")
        .with("/metadata/name", name);
    format!("{head} + {{ data: {data} }}")
}

pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

pub fn offline(sandbox: &Sandbox, line: &str) -> Outcome {
    sandbox.run(&words(line))
}

pub fn run(s: &Scenario, line: &str) -> Outcome {
    s.run(&words(line))
}

pub fn program(sandbox: &Sandbox, path: impl AsRef<std::ffi::OsStr>, line: &str) -> Outcome {
    let mut command = Command::new(path);
    command
        .args(words(line))
        .current_dir(sandbox.path(""))
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("HOME", sandbox.path("home")).env("KUBECONFIG", sandbox.path("kubeconfig"));
    command.output().unwrap().into()
}

fn kubectl(s: &Scenario, line: &str) -> Outcome {
    program(&s.sandbox, tool("kubectl"), line)
}

pub fn commit(sandbox: &Sandbox) {
    for line in [
        "init -q",
        "add -A",
        "-c user.name=test -c user.email=test@example.com commit -q --allow-empty -m change",
    ] {
        program(sandbox, "git", line).succeeds();
    }
}
