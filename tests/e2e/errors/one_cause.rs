//! One failure gives one error, however many objects meet it.

use rstest::rstest;
use serde_json::Value;

use crate::harness::objects::*;
use crate::harness::{Edit, Outcome, Scenario};

fn in_no_namespace(object: Value) -> Value {
    object.with("/metadata/namespace", "no-such-namespace")
}

#[track_caller]
fn assert_one_error(outcome: &Outcome, words: &[&str]) {
    assert_eq!(outcome.fails_with(words).stderr.matches("error: ").count(), 1, "{outcome}");
}

#[rstest]
#[case::a_missing_namespace("admin", |name: &str| in_no_namespace(config_map(name)))]
#[case::a_missing_right("nobody", config_map)]
#[case::an_unknown_kind("admin", |name: &str| object("no.example.com/v1", "Absent", name))]
fn objects_that_fail_alike_share_an_error(#[case] user: &str, #[case] make: fn(&str) -> Value) {
    let outcome = Scenario::new().as_user(user).update(["first", "second", "third"].map(make));
    assert_one_error(&outcome, &["first", "second", "third"]);
}

#[rstest]
fn a_failed_write_has_no_second_error_about_hooks(#[values("pre-install", "post-install")] event: &str) {
    let hook = config_map("hook").with("/metadata/annotations/helm.sh~1hook", event);
    let s = Scenario::new();
    assert_one_error(
        &s.update([hook.clone(), deployment("web").with("/spec/replicas", -1)]),
        &["spec.replicas"],
    );
    assert_one_error(&s.update([hook, config_map("web")].map(in_no_namespace)), &["no-such-namespace"]);
}
