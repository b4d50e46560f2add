//! A changed ConfigMap or Secret: whose pods keep the old value, and which workloads restart.

use rstest::rstest;
use serde_json::{Value, json};

use super::{cluster, waiting};
use crate::harness::apps::commit_at;
use crate::harness::kubelet::pods;
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::reports::report;
use crate::harness::*;

const RESTART: &str = "/metadata/annotations/kubemeld~1restart-on-change";

fn login(password: &str) -> Value {
    secret("login").with("/stringData", json!({"password": password, "other": "same"}))
}

/// A Deployment that has one key of the Secret `login` as a variable.
fn reading(name: &str, key: &str) -> Value {
    deployment(name)
        .with(ENV, json!([{"name": "A", "valueFrom": {"secretKeyRef": {"name": "login", "key": key}}}]))
}

fn mounting(name: &str, sub_path: &str) -> Value {
    deployment(name)
        .with(&format!("{POD}/volumes"), json!([{"name": "v", "secret": {"secretName": "login"}}]))
        .with(
            &format!("{CONTAINER}/volumeMounts"),
            json!([{"name": "v", "mountPath": "/v", "subPath": sub_path}]),
        )
}

fn web() -> Value {
    reading("web", "password").with(RESTART, "true")
}

fn template(s: &Scenario) -> Value {
    s.field(&web(), "/spec/template")
}

#[rstest]
fn diff_names_only_the_workloads_that_keep_the_old_value(
    #[values("", " --target secret/login", " --against HEAD --kube-version 1.34")] flags: &str,
) {
    let s = Scenario::new();
    let config = |password, image| {
        let unaffected = [
            reading("other-key", "other"),
            mounting("whole", ""),
            job("once").with(ENV, web().pointer(ENV).cloned()),
        ];
        let affected = [reading("variable", "password"), mounting("sub-path", "password")];
        [&[login(password), reading("new-image", "password").with(IMAGE, image)], &unaffected[..], &affected]
            .concat()
    };
    s.update(config("first", "server:1")).succeeds();
    commit_at(&s, 0);
    s.sandbox.config(config("second", "server:2"));
    let mut expected = vec!["sub-path", "variable"];
    if flags.contains("--target") {
        expected.insert(0, "new-image");
    }

    let line = format!("diff app.jsonnet -n {}{flags}", s.namespace);
    let objects = report(&run(&s, &format!("{line} -o json")))["objects"].take();
    let mut named = Vec::from_iter(
        objects[0]["outdatedWorkloads"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()),
    );
    named.sort();
    assert_eq!(
        named,
        Vec::from_iter(expected.iter().map(|name| format!("Deployment {}.{name}", s.namespace)))
    );
    assert!(run(&s, &line).differs().stdout.contains("keep the old value until they restart"));
}

#[test]
fn a_workload_restarts_when_the_data_that_it_uses_changes_and_only_then() {
    let (s, _kubelet) = cluster();
    let pod_names = || Value::from(pods(&s)).column("metadata").column("name");
    waiting(&s).update([login("first"), reading("web", "password")]).succeeds();
    let first = pod_names();
    for unrelated in
        [login("first"), login("first").with("/stringData/other", "new").with("/metadata/labels/a", "b")]
    {
        waiting(&s).update([unrelated, web()]).succeeds();
        assert_eq!(pod_names(), first);
    }

    let diff = s.diff([login("second"), web()]);
    assert!(
        diff.differs().stdout.contains("its pods will restart") && !diff.stdout.contains("drift"),
        "{diff}"
    );
    waiting(&s).update([login("second"), web()]).succeeds();
    let second = pod_names();
    assert_ne!(second, first);
    s.assert_settled([login("second"), web()]);
    s.run(&["status", "app.jsonnet"]).succeeds();

    waiting(&s).run(&["replace", "app.jsonnet"]).succeeds();
    waiting(&s).update([login("second"), reading("web", "password")]).succeeds();
    assert_eq!(pod_names(), second);
}

#[rstest]
#[case::a_target(&["update app.jsonnet --target secret/login", "update app.jsonnet --target deployment/web"])]
#[case::a_saved_plan(&["diff app.jsonnet --save-plan app.plan --exit-zero", "update --plan app.plan", "update --plan app.plan"])]
#[case::replace(&["replace app.jsonnet"])]
fn the_restart_happens_exactly_once(#[case] lines: &[&str]) {
    let s = Scenario::new();
    s.deploy([login("first"), web()]);
    s.sandbox.config([login("second"), web()]);
    for line in lines {
        run(&s, line).succeeds();
    }
    assert_eq!(template(&s)["metadata"]["annotations"], json!({"kubemeld/restarts": "1"}));
    s.assert_settled([login("second"), web()]);
}

#[test]
fn another_writers_secret_restarts_it_at_the_next_run_and_no_digest_comes_twice() {
    let s = Scenario::new();
    s.create(&login("first"));
    s.deploy([web()]);
    let digests = || {
        s.field(&web(), "/metadata/annotations/kubemeld~1used-data")
            .as_str()
            .unwrap()
            .parse::<Value>()
            .unwrap()["digests"]
            .take()
    };
    let first = digests();
    for password in ["second", "first"] {
        s.set(&login(""), "/data/password", base64(password));
        assert_eq!(s.deploy([web()]).len(), 1);
        assert_ne!(digests(), first);
    }
}

#[test]
fn a_required_secret_restarts_nothing_when_it_first_comes_or_while_it_is_missing() {
    let s = Scenario::new();
    let restarts = || template(&s)["metadata"]["annotations"]["kubemeld/restarts"].take();
    s.deploy([web()]);
    s.create(&login("first"));
    s.deploy([web()]);
    s.delete(&login(""));
    s.assert_settled([web()]);
    assert_eq!(restarts(), Value::Null);
    s.create(&login("second"));
    s.deploy([web()]);
    assert_eq!(restarts(), "1");
}

#[test]
fn the_run_that_adds_the_annotation_restarts_for_its_own_change_and_a_rollback_undoes_both() {
    let s = Scenario::new();
    s.deploy([login("first"), reading("web", "password")]);
    s.deploy([login("second"), web()]);
    let restarted = template(&s);
    assert!(restarted["metadata"]["annotations"].is_object());
    let failing = s.with_flags(&["--wait", "--timeout", "1s", "--rollback"]);
    failing.update([login("third"), web()]).fails_with(&["(rollback)"]);
    assert_eq!(template(&s), restarted);
    s.assert_settled([login("second"), web()]);
}

#[rstest]
#[case::on_a_secret(vec![login("a").with(RESTART, "true")], "no effect on this kind")]
#[case::another_value(vec![web().with(RESTART, "yes")], "must be")]
#[case::a_later_wave(vec![login("a").with(WAVE, "1"), web()], "a later wave")]
fn an_annotation_that_cannot_be_honoured_is_an_error(#[case] objects: Vec<Value>, #[case] error: &str) {
    let s = Scenario::new();
    s.without_writing(|| s.update(objects)).fails_with(&[error]);
}
