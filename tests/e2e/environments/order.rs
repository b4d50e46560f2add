//! The order of environments that need each other's Namespaces and CRDs.

use rstest::rstest;
use serde_json::json;

use crate::harness::environments::{environment, ringed};
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::{Edit, Outcome, Scenario};

fn environments_of(outcome: &Outcome) -> Vec<String> {
    let lines = outcome.succeeds().stderr.lines().filter_map(|line| line.strip_prefix("[environments/"));
    let mut names = Vec::from_iter(lines.map(|line| line.split(' ').next().unwrap().to_owned()));
    names.dedup();
    names
}

#[rstest]
fn a_namespace_comes_before_its_users_and_goes_after_them(#[values("", " --order-by ring")] flags: &str) {
    let s = Scenario::new();
    let name = format!("{}-shop", s.namespace);
    environment(&s.sandbox, "app", config_map("a").with("/metadata/namespace", &*name), ringed(&s, "2"));
    environment(&s.sandbox, "base", namespace(&name), ringed(&s, "1"));

    let dry = s.without_writing(|| run(&s, &format!("update --each environments --dry-run=server{flags}")));
    let update = run(&s, &format!("update --each environments{flags}"));
    let delete = run(&s, &format!("delete --each environments --allow-data-loss{flags}"));

    dry.warns_of(&["skipped what needs a namespace"]);
    assert_eq!(environments_of(&update), ["base", "app"]);
    assert_eq!(environments_of(&delete), ["app", "base"]);
}

#[test]
fn a_crd_goes_after_its_users() {
    let s = Scenario::new();
    let kind = crd(&s.namespace, "Seed", json!({}));
    environment(&s.sandbox, "base", &kind, ringed(&s, "1"));
    environment(&s.sandbox, "user", instance(&kind, "seed", json!({})), ringed(&s, "2"));
    run(&s, "update --each environments --order-by ring").succeeds();
    assert_eq!(environments_of(&run(&s, "delete --each environments --allow-data-loss")), ["user", "base"]);
}
