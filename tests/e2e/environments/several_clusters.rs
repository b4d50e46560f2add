//! A fleet on two real API servers.

use serde_json::{Value, json};

use crate::harness::environments::{add_context, environment, here, ringed};
use crate::harness::objects::*;
use crate::harness::programs::{kubectl, run};
use crate::harness::{ClosedPort, ControlPlane, Edit, Proxy, Scenario, project_file};

fn settings(colour: &str) -> Value {
    config_map("settings").with("/data/colour", colour)
}

/// `eu` in the usual cluster and `us` in the second, with objects of the same name.
fn in_both() -> Scenario {
    let s = Scenario::new();
    add_context(
        &s,
        "second",
        json!({"server": ControlPlane::second().url(), "certificate-authority": ControlPlane::second().folder().join("apiserver.crt")}),
    );
    kubectl(&s, &format!("--context second create namespace {}", s.namespace)).succeeds();
    environment(&s.sandbox, "eu", settings("red"), ringed(&s, "1"));
    environment(
        &s.sandbox,
        "us",
        settings("blue"),
        ringed(&s, "2").with("/spec/apiServer", ControlPlane::second().url()),
    );
    s
}

fn colours(s: &Scenario) -> [String; 2] {
    ["admin", "second"].map(|context| {
        kubectl(s, &format!("--context {context} get cm settings -o jsonpath={{.data.colour}}")).stdout
    })
}

#[test]
fn one_plan_is_applied_to_both_with_no_source_and_one_tag() {
    let s = in_both();
    let diff = run(&s, &format!("diff --each environments --gc-tag {} --save-plan all.plan", s.namespace));
    assert!(
        diff.differs().stdout.contains(&format!("[environments/us at {}]", ControlPlane::second().address)),
        "{diff}"
    );
    std::fs::remove_dir_all(s.sandbox.path("environments")).unwrap();

    run(&s, "update --plan all.plan").succeeds();

    assert_eq!(colours(&s), ["red", "blue"]);
    run(&s, "update --plan all.plan").is_silent();
}

#[test]
fn a_plan_that_is_stale_in_the_last_cluster_writes_to_none() {
    let s = in_both();
    run(&s, "diff --each environments --order-by ring --save-plan all.plan").differs();
    kubectl(&s, "--context second create cm settings --from-literal colour=green").succeeds();
    run(&s, "update --plan all.plan --order-by zone").fails_with(&["contradicts the plan's order"]);

    run(&s, "update --plan all.plan").fails_with(&[
        "[environments/us",
        "stale",
        "not started: environments/eu",
    ]);

    assert_eq!(colours(&s), ["", "green"]);
}

#[test]
fn a_cluster_that_is_down_hides_no_diff_and_stops_every_write() {
    let (s, closed) = (in_both(), ClosedPort::reserve());
    add_context(&s, "down", json!({"server": closed.url()}));
    environment(&s.sandbox, "asia", settings("gold"), here(&s).with("/spec/apiServer", closed.url()));
    let diff = run(&s, "diff --each environments -o summary");
    assert_eq!(diff.fails_with(&["[environments/asia", "cannot reach"]).stdout.lines().count(), 3, "{diff}");
    run(&s, "update --each environments").exits(1);
    assert_eq!(colours(&s), ["", ""]);
}

#[test]
fn one_cluster_under_two_addresses_is_still_one() {
    let (s, proxy, plane) = (Scenario::new(), Proxy::start(), ControlPlane::shared());
    let authority = plane.folder().join("apiserver.crt");
    let cluster = json!({"server": "https://alias.test", "proxy-url": proxy.url(), "tls-server-name": "127.0.0.1", "certificate-authority": authority});
    add_context(&s, "alias", cluster);
    environment(&s.sandbox, "a", settings("red"), here(&s));
    environment(&s.sandbox, "b", settings("blue"), here(&s).with("/spec/apiServer", "alias.test"));
    run(&s, "update --each environments").fails_with(&["also claims"]);
}

#[test]
fn the_stored_sample_of_a_fleets_plan_still_applies() {
    let s = Scenario::new();
    let mut sample: Value =
        std::fs::read_to_string(project_file("testdata/plan-v3.json")).unwrap().parse().unwrap();
    for environment in sample["environments"].as_array_mut().unwrap() {
        environment["plan"]["cluster"]["uid"] = s.field(&namespace("kube-system"), "/metadata/uid");
        environment["plan"]["policy"]["server"] = ControlPlane::shared().url().into();
    }
    let update = s.run(&["update", "--plan", s.sandbox.file("all.plan", sample.to_string())]);
    let created: Vec<_> =
        update.succeeds().stderr.lines().filter_map(|line| line.rsplit(' ').next()).collect();
    assert_eq!(created, ["plan-v3-z", "plan-v3-z.settings", "plan-v3-a", "plan-v3-a.settings"]);
}
