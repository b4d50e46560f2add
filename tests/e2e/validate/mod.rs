//! `kubemeld validate` checks a config, and is held against the real server: `docs/reference/validation.md`.

mod cel;
mod mutations;
mod required_and_enum;
mod rules;
mod with_cluster;
mod without_cluster;

use std::collections::HashMap;

use serde_json::Value;

use crate::harness::programs::words;
use crate::harness::{API, Edit, Sandbox, Scenario, minor_version, project_file};

/// The value of Jsonnet that may import this folder's files.
fn evaluated(s: &Scenario, code: &str) -> Value {
    let (folder, group) =
        (project_file("tests/e2e/validate"), format!("-Vgroup={}.example.com", s.namespace));
    let file = s.sandbox.file("cases.jsonnet", code);
    s.sandbox.run(&["eval", "-o", "json", "-J", &folder, &group, file]).succeeds().stdout.parse().unwrap()
}

/// Installs the CRD of `custom.libsonnet`, and saves it in the folder `schemas`.
fn install_things(s: &Scenario) {
    let crd = evaluated(s, "(import 'custom.libsonnet')(std.extVar('group')).crd");
    install(s, &[crd]);
}

fn install(s: &Scenario, crds: &[Value]) {
    s.sandbox.file("schemas/crds.json", Value::from(crds).to_string());
    s.run(&["update", "--wait", "schemas/crds.json"]).succeeds();
}

/// Why the server would not create it, if it would not. A name is found to be taken only after all else has passed.
fn rejection(s: &Scenario, object: &Value) -> Option<Value> {
    let path = crate::harness::eventually("its kind", || API.list_url(object, &s.namespace));
    let reply = API.send("POST", &format!("{path}?dryRun=All&fieldValidation=Strict"), Some(object));
    (reply.code >= 300 && reply.code != 409).then_some(reply.body)
}

/// For each object, the errors that `validate` gives with no cluster, for the version of the test server.
fn errors_of(s: &Scenario, objects: &[Value]) -> Vec<Vec<Value>> {
    let mut flags = vec!["--schemas".to_owned(), "schemas".into()];
    match minor_version() {
        minor @ (33 | 34) => flags.push(format!("--kube-version=1.{minor}")),
        _ => _ = s.run(&["schemas", "--output", "schemas/snapshot.json"]).succeeds(),
    }
    let files = Vec::from_iter((0..objects.len()).map(|index| format!("objects/{index}.json")));
    files.iter().zip(objects).for_each(|(file, object)| _ = s.sandbox.file(file, object.to_string()));
    // A CRD would count for the other environments of its run.
    let (crds, others): (Vec<_>, Vec<_>) =
        files.iter().zip(objects).partition(|(_, object)| object["kind"] == "CustomResourceDefinition");
    let mut errors = HashMap::<_, Vec<_>>::new();
    for batch in crds.chunks(50).chain(others.chunks(1000)) {
        for error in report_of(&s.sandbox, &flags, batch.iter().map(|(file, _)| *file)) {
            errors.entry(error.text("/environment").to_owned()).or_default().push(error);
        }
    }
    let each = files.iter().map(|file| errors.remove(file).unwrap_or_default()).collect();
    assert_eq!(errors, HashMap::new());
    each
}

fn report_of<'a>(sandbox: &Sandbox, flags: &[String], files: impl Iterator<Item = &'a String>) -> Vec<Value> {
    let outcome =
        sandbox.kubemeld(&words("validate --each -o json --repeat-eval=false")).args(flags).args(files).run();
    let report: Value = outcome.stdout.parse().expect(&outcome.stderr);
    let mut errors = report["errors"].as_array().unwrap().clone();
    // Many cases give their object the same name. Each is validated alone.
    errors.retain(|error| !error.text("/message").contains(" also claims "));
    errors
}
