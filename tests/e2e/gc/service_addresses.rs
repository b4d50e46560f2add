//! A new Service needs the node port or the address of a Service that is collected.

use rstest::rstest;
use serde_json::Value;

use crate::harness::gc::collecting;
use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

/// Deploys `old`, and gives a successor that asks for what it was allocated there.
fn renamed(s: &Scenario, pointer: &str) -> Value {
    let exposed = |name| service(name).with("/spec/type", "NodePort");
    s.update([exposed("old")]).succeeds();
    exposed("new").with(pointer, s.field(&service("old"), pointer))
}

#[rstest]
fn it_goes_first_only_under_force(#[values("/spec/ports/0/nodePort", "/spec/clusterIP")] pointer: &str) {
    let s = collecting(&Scenario::new());
    let new = renamed(&s, pointer);
    s.without_writing(|| s.update([&new])).fails_with(&["--force", "old"]);
    let forced = s.with_flags(&["--force"]);
    assert!(forced.with_flags(&["--preflight"]).diff([&new]).differs().stdout.contains("deleted first"));

    let update = forced.update([&new]);

    let lines = [("Garbage collecting", "old"), ("Creating", "new")]
        .map(|(verb, name)| format!("{verb} services {}.{name}", s.namespace));
    assert_eq!(update.succeeds().changes(), lines);
    s.assert_settled([new]);
}

#[test]
fn it_stays_if_its_successor_has_another_error() {
    let s = collecting(&Scenario::new());
    let new = renamed(&s, "/spec/ports/0/nodePort").with("/spec/ports/0/port", 70_000);
    s.with_flags(&["--force"]).update([&new]).fails_with(&["70000", "left as it is"]);
    assert!(s.exists(&service("old")));
}
