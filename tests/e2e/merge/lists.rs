//! Merging keyed lists, sets, and lists that are replaced whole.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

#[rstest]
#[case::entry_dropped(env("A=1 B=2"), env("B=2"))]
#[case::reordered(env("DSN=$(USER)@db USER=shop"), env("USER=shop DSN=$(USER)@db"))]
#[case::first_of_a_repeated_name_dropped(env("MODE=a X=1 MODE=b"), env("X=1 MODE=b"))]
#[case::name_repeated(env("MODE=a"), env("MODE=a MODE=b"))]
#[case::value_becomes_a_reference(
    env("TOKEN=none"),
    json!([{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "api", "key": "token"}}}]),
)]
fn our_entries_end_up_as_configured(#[case] before: Value, #[case] after: Value) {
    let scenario = Scenario::new();
    let web = deployment("web");
    scenario.deploy([web.with(ENV, before)]);
    scenario.deploy([web.with(ENV, after.clone())]);
    assert_eq!(scenario.field(&web, ENV), after);
}

#[test]
fn dropping_a_whole_list_removes_only_our_entries() {
    let scenario = Scenario::new();
    let web = deployment("web");
    scenario.deploy([web.with(ENV, env("A=1 B=2"))]);
    scenario.set(&web, ENV, env("A=1 TRACING=on B=2"));
    scenario.deploy([&web]);
    assert_eq!(scenario.field(&web, ENV), env("TRACING=on"));
}

#[test]
fn an_injected_container_outlives_a_new_image() {
    let scenario = Scenario::new();
    let web = deployment("web");
    scenario.deploy([&web]);
    scenario.set(&web, &format!("{CONTAINERS}/-"), json!({"name": "mesh", "image": "mesh:7"}));
    scenario.assert_settled([&web]);
    scenario.deploy([web.with(IMAGE, "server:2")]);
    assert_eq!(scenario.field(&web, CONTAINERS).column("image"), json!(["server:2", "mesh:7"]));
}

#[test]
fn a_renamed_container_is_not_doubled() {
    let scenario = Scenario::new();
    let web = deployment("web");
    scenario.deploy([&web]);
    scenario.deploy([web.with_fields(CONTAINER, json!({"name": "frontend"}))]);
    assert_eq!(scenario.field(&web, CONTAINERS).column("name"), json!(["frontend"]));
}

#[test]
fn finalizers_merge_by_value() {
    let scenario = Scenario::new();
    let (map, finalizers) = (config_map("settings"), "/metadata/finalizers");
    scenario.deploy([map.with(finalizers, ["example.com/kept", "example.com/dropped"])]);
    scenario.set(&map, "/metadata/finalizers/-", "example.com/backup");
    scenario.deploy([map.with(finalizers, ["example.com/kept"])]);
    assert_eq!(scenario.field(&map, finalizers), json!(["example.com/kept", "example.com/backup"]));
}

#[test]
fn tcp_and_udp_on_one_port_are_separate_entries() {
    let scenario = Scenario::new();
    let tcp = json!({"name": "h2", "port": 443});
    let udp = json!({"name": "h3", "port": 443, "protocol": "UDP"});
    let deploy = |ports: Value| {
        let web = service("web").with("/spec/ports", ports);
        scenario.deploy([&web]);
        let live = scenario.field(&web, "/spec/ports");
        (live.column("protocol"), live.column("targetPort"))
    };
    assert_eq!(deploy(json!([tcp])), (json!(["TCP"]), json!([443])));
    assert_eq!(deploy(json!([tcp, udp])), (json!(["TCP", "UDP"]), json!([443, 443])));
    assert_eq!(
        deploy(json!([tcp, udp.with("/targetPort", 8443)])),
        (json!(["TCP", "UDP"]), json!([443, 8443]))
    );
    assert_eq!(deploy(json!([udp.with("/targetPort", 8443)])), (json!(["UDP"]), json!([8443])));
}

#[test]
fn a_list_without_keys_is_replaced() {
    let scenario = Scenario::new();
    let args = format!("{CONTAINER}/args");
    let web = deployment("web").with(&args, ["--serve"]);
    scenario.deploy([&web]);
    scenario.set(&web, &args, ["--serve", "--debug"]);
    scenario.deploy([&web]);
    assert_eq!(scenario.field(&web, &args), json!(["--serve"]));
}

#[test]
fn a_field_added_by_hand_inside_a_replaced_list_is_not_taken_for_a_default() {
    let scenario = Scenario::new();
    let policy = object("networking.k8s.io/v1", "NetworkPolicy", "outbound")
        .with("/spec", json!({"podSelector": {}, "egress": [{"ports": [{"port": 5432}]}]}));
    scenario.deploy([&policy]);
    scenario.set(&policy, "/spec/egress/0/ports/0/endPort", 65535);
    scenario.deploy([&policy]);
    assert_eq!(scenario.field(&policy, "/spec/egress/0/ports"), json!([{"port": 5432, "protocol": "TCP"}]));
}
