//! What `update` prints, the order in which it writes, and its flags.

use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

#[test]
fn each_changed_object_gets_one_line_in_stage_then_name_order() {
    let scenario = Scenario::new();
    let namespace = &scenario.namespace;
    let created = scenario.update([deployment("api"), config_map("two"), config_map("one")]);
    assert_eq!(
        created.succeeds().stderr,
        format!(
            "Creating configmaps {namespace}.one\n\
             Creating configmaps {namespace}.two\n\
             Creating deployments {namespace}.api\n"
        )
    );

    let config = [deployment("api"), config_map("two").with("/data/colour", "blue"), config_map("one")];
    let (updated, writes) = scenario.writes_during(|| scenario.update(&config));
    assert_eq!(updated.succeeds().stderr, format!("Updating configmaps {namespace}.two\n"));
    assert_eq!(writes.len(), 1, "{writes:#?}");
}

#[test]
fn objects_are_written_stage_by_stage_with_webhooks_last() {
    let scenario = Scenario::new();
    let own_namespace = format!("{}-new", scenario.namespace);
    let queues = crd(&scenario.namespace, "Queue", json!({"properties": {"depth": {"type": "integer"}}}));
    let config = [
        webhook("Validating", &scenario.namespace),
        webhook("Mutating", &scenario.namespace),
        deployment("web").with("/metadata/namespace", own_namespace.as_str()),
        instance(&queues, "orders", json!({"depth": 3})).with("/metadata/namespace", own_namespace.as_str()),
        config_map("settings").with("/metadata/namespace", own_namespace.as_str()),
        object(RBAC, "ClusterRole", &own_namespace),
        namespace(&own_namespace),
        queues,
    ];
    let (_, writes) = scenario.writes_during(|| scenario.deploy(&config));

    let stage = |resource: &str| match resource {
        "customresourcedefinitions" => 0,
        "namespaces" => 1,
        "clusterroles" => 2,
        "configmaps" | "queues" => 3,
        "deployments" => 4,
        "mutatingwebhookconfigurations" | "validatingwebhookconfigurations" => 5,
        other => panic!("a write to {other}"),
    };
    let stages: Vec<_> =
        writes.iter().filter(|write| write.code == 201).map(|write| stage(&write.resource)).collect();
    assert_eq!(stages, [0, 1, 2, 3, 3, 4, 5, 5], "{writes:#?}");
}

#[test]
fn a_role_is_written_before_its_binding() {
    let scenario = Scenario::new();
    // The server refuses a binding to a missing role, unless its author may bind anything.
    scenario.grant("nobody", &["get", "list", "create"]);
    let names = (0..8).map(|n| format!("viewer-{n}"));
    let config =
        names.flat_map(|name| [role_binding(&name, &name, "alice"), role(&name, &["pods"], &["get"])]);
    assert_eq!(scenario.as_user("nobody").deploy(config).len(), 16);
}

#[test]
fn a_dry_run_announces_its_changes_and_writes_nothing() {
    let scenario = Scenario::new();
    let namespace = &scenario.namespace;
    scenario.deploy([deployment("web"), service("web")]);
    let config = [deployment("web").with(IMAGE, "server:2"), service("web"), config_map("settings")];
    let outcome = scenario.without_writing(|| scenario.with_flags(&["--dry-run"]).update(&config));
    assert_eq!(
        outcome.succeeds().changes(),
        [
            format!("Creating configmaps {namespace}.settings (dry-run)"),
            format!("Updating deployments {namespace}.web (dry-run)"),
        ]
    );
}

#[test]
fn create_false_updates_but_will_not_create() {
    let scenario = Scenario::new();
    let (map, cautious) = (config_map("settings"), scenario.with_flags(&["--create=false"]));
    scenario.without_writing(|| cautious.update([&map])).fails_with(&["settings"]);
    scenario.create(&map.with("/data/colour", "grey"));
    cautious.update([&map]).succeeds();
    assert_eq!(scenario.field(&map, "/data/colour"), "red");
}

#[test]
fn the_namespace_flag_outranks_the_context_but_not_the_object() {
    let (scenario, elsewhere) = (Scenario::new(), Scenario::new());
    let pinned = config_map("pinned").with("/metadata/namespace", scenario.namespace.as_str());
    scenario.with_flags(&["-n", &elsewhere.namespace]).deploy([&pinned, &config_map("free")]);
    for (name, here) in [("pinned", true), ("free", false)] {
        assert_eq!((scenario.exists(&config_map(name)), elsewhere.exists(&config_map(name))), (here, !here));
    }
}

#[test]
fn the_output_of_show_can_be_piped_in() {
    let scenario = Scenario::new();
    let config = [config_map("settings"), deployment("web")];
    let shown = scenario.run(&["show", scenario.sandbox.config(&config)]);
    scenario.kubemeld(&["update", "-"]).stdin(shown.succeeds().stdout.as_str()).run().succeeds();
    scenario.assert_settled(&config);
}

#[test]
fn verbose_runs_explain_themselves_without_the_credential() {
    let scenario = Scenario::new();
    let map = config_map("settings");
    scenario.deploy([&map]);
    let decisions = scenario.with_flags(&["-v"]).update([&map]);
    assert!(decisions.succeeds().stderr.contains("settings"), "{decisions}");
    let requests = scenario.with_flags(&["-vv"]).update([&map]);
    assert!(requests.succeeds().stderr.contains("GET"), "{requests}");
    assert!(!requests.text().contains(scenario.kubeconfig().text("/users/0/user/token")), "{requests}");
}

#[test]
fn listing_is_not_needed() {
    let scenario = Scenario::new();
    scenario.grant("nobody", &["get", "create", "update"]);
    for colour in ["green", "blue"] {
        let maps = (0..25).map(|n| config_map(&format!("map-{n}")).with("/data/colour", colour));
        assert_eq!(scenario.as_user("nobody").deploy(maps).len(), 25);
    }
}

#[test]
fn nothing_is_lost_to_a_writer_who_keeps_causing_conflicts() {
    let scenario = Scenario::new();
    let map = config_map("contested");
    scenario.deploy([&map]);

    let labels = thread::scope(|scope| {
        let updates = scope.spawn(|| {
            for round in 1..=8 {
                scenario.update([map.with("/data/round", round.to_string())]).succeeds();
            }
        });
        let mut labels = json!({});
        for label in (0..).map(|n| format!("label-{n}")) {
            scenario.edit(&map, json!({"metadata": {"labels": {&label: "set"}}}));
            labels[label] = json!("set");
            if updates.is_finished() {
                break;
            }
            // Without a gap between these writes, no retry could win.
            thread::sleep(Duration::from_millis(40));
        }
        labels
    });
    assert_eq!(scenario.field(&map, "/metadata/labels"), labels);
    assert_eq!(scenario.field(&map, "/data/round"), "8");
}
