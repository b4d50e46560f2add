//! A run touches only what is its own, and loses no data unasked: `docs/reference/apps.md`.

mod adopt;
mod data_loss;
mod delete;
mod foreign_origin;
mod origin_annotation;
mod other_apps;

use serde_json::Value;

use crate::harness::objects::*;
use crate::harness::{Edit, Outcome, Scenario};

/// `NS` stands for the scenario's namespace, which also serves as its tag.
fn run(s: &Scenario, line: &str) -> Outcome {
    s.run(&Vec::from_iter(line.replace("NS", &s.namespace).split(' ')))
}

/// Asserts that `diff` prints what it can and fails, and that `update` fails before any write.
#[track_caller]
fn assert_refused(s: &Scenario, arguments: &str, words: &[&str]) {
    let diff = s.without_writing(|| run(s, &format!("diff {arguments} -o markdown")));
    let report = &diff.fails_with(words).stdout;
    assert!(report.contains("```diff") && words.iter().all(|word| report.contains(word)), "{diff}");
    s.without_writing(|| run(s, &format!("update {arguments}"))).fails_with(words);
}

fn write(s: &Scenario, file: &str, objects: &[Value]) {
    s.sandbox.file(file, Value::from(objects).to_string());
}

/// Whether the object exists, and no deletion waits for a finalizer.
fn stays(s: &Scenario, object: &Value) -> bool {
    s.exists(object) && s.field(object, "/metadata/deletionTimestamp").is_null()
}

/// Creates a second namespace, and gives its name.
fn second_namespace(s: &Scenario) -> String {
    let name = format!("{}-second", s.namespace);
    s.create(&namespace(&name));
    name
}
