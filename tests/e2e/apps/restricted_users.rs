//! The inventory and the lock, for a user who has rights only in the app's namespaces.

use rstest::rstest;
use serde_json::Value;

use crate::harness::apps::*;
use crate::harness::gc::collecting;
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::*;

const VERBS: [&str; 6] = ["get", "list", "watch", "create", "update", "delete"];

/// A tagged scenario as the user `nobody`, and a second namespace of that user's whose name has this prefix.
fn with_rights_in_two_namespaces(prefix: &str) -> (Scenario, Scenario) {
    let s = Scenario::new();
    let second = Scenario::in_namespace(|uid| format!("{prefix}-{uid}"));
    s.grant("nobody", &VERBS);
    second.grant("nobody", &VERBS);
    (collecting(&s).as_user("nobody"), second)
}

fn within(object: Value, scenario: &Scenario) -> Value {
    object.with("/metadata/namespace", scenario.namespace.as_str())
}

#[rstest]
#[case::the_inventory_lies_in_the_dropped_one("a")]
#[case::it_lies_in_the_one_that_stays("z")]
fn a_namespace_that_the_config_has_dropped_is_collected(#[case] prefix: &str) {
    let (s, second) = with_rights_in_two_namespaces(prefix);
    let far = within(service("far"), &second);
    s.update([secret("a"), far.clone()]).succeeds();
    s.delete(&far);
    assert!(run(&s, "status").stdout.contains("missing"));
    s.update([secret("a"), far.clone()]).succeeds();
    assert_eq!(history(&s, &[]).column("user"), Value::from(["nobody"; 2]));

    s.diff([secret("a")]).differs();
    s.update([secret("a")]).succeeds();
    assert!(!s.exists(&far));
    assert!(inventories(&second.namespace).is_empty() && leases(&second.namespace).is_empty());
    assert_eq!(history(&s, &[]).as_array().unwrap().len(), 3);
    s.assert_settled([secret("a")]);
}

#[test]
fn an_unchanged_run_is_silent_and_takes_at_most_fifteen_requests() {
    let (s, _) = with_rights_in_two_namespaces("z");
    let objects = [secret("a"), deployment("web")];
    s.update(&objects).warns_of(&["could not check"]);
    let (outcome, requests) = s.requests_during(|| s.update(&objects));
    outcome.is_silent();
    assert!(requests.len() <= 15, "{requests:#?}");
}

#[test]
fn a_user_with_wider_rights_does_not_rely_on_a_restricted_search() {
    let (s, _) = with_rights_in_two_namespaces("z");
    let admin = s.as_user("admin");
    let stray = within(service("stray"), &Scenario::in_namespace(|uid| format!("z-{uid}")));
    admin.update([secret("a"), stray.clone()]).succeeds();
    s.delete(&inventories(&s.namespace)[0]);
    s.update([secret("a"), secret("b")]).succeeds();
    admin.deploy([secret("a"), secret("b")]);
    assert!(!s.exists(&stray));
}

#[test]
fn a_restricted_run_waits_for_an_unrestricted_one() {
    let (s, _) = with_rights_in_two_namespaces("z");
    let holding = start_up_to_the_gate(&s.as_user("admin"), &[s.sandbox.config([gate()])]);
    run(&s, "update app.jsonnet --timeout 1s").fails_with(&["gave up waiting", "held by admin"]);
    open_gate(&s);
    holding.finish().succeeds();
}
