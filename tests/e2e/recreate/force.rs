//! `--force` and the annotation `kubemeld/recreate` delete an object and create it again.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::faults::{Effect, Proxy};
use crate::harness::gc::is_deleted;
use crate::harness::objects::*;
use crate::harness::{Edit, Running, Scenario, eventually};

fn forcing(scenario: &Scenario) -> Scenario {
    scenario.with_flags(&["--force"])
}

/// The server hands out the lowest ports and addresses last, so tests can pin those.
fn pinned(name: &str, address: u8, port: u16) -> Value {
    let spec = json!({"type": "NodePort", "clusterIP": format!("127.64.0.{address}")});
    service(name).with_fields("/spec", spec).with("/spec/ports/0/nodePort", port)
}

#[rstest]
#[case::job(job("x"), IMAGE, json!("server:2"))]
#[case::indexed_job(extended(job("x"), "/spec", r#""completionMode": "Indexed", "completions": 2"#), "/spec/completions", json!(3))]
#[case::containers(pod("x", "x"), "/spec/containers/0/name", json!("other"))]
#[case::tolerations(pod("x", "x").with("/spec/tolerations", json!([{"key": "a"}])), "/spec/tolerations/0/key", json!("b"))]
#[case::selector(
    deployment("x").with("/spec/template/metadata/labels/tier", "a"),
    "/spec/selector/matchLabels/tier",
    json!("a")
)]
#[case::pod(pod("x", "x"), "/spec/restartPolicy", json!("Never"))]
#[case::role_binding(role_binding("x", "old", "someone"), "/roleRef/name", json!("new"))]
#[case::config_map(config_map("x").with("/immutable", true), "/data/colour", json!("blue"))]
#[case::secret_type(secret("x"), "/type", json!("example.com/other"))]
#[case::headless(service("x"), "/spec/clusterIP", json!("None"))]
#[case::address_with_a_pinned_port(pinned("x", 201, 30071), "/spec/clusterIP", json!("127.64.0.202"))]
fn an_immutable_change_is_refused_with_a_hint_and_then_forced(
    #[case] before: Value,
    #[case] field: &str,
    #[case] value: Value,
) {
    let (scenario, after) = (Scenario::new(), before.with(field, value.clone()));
    scenario.update([&before]).succeeds();
    let uid = scenario.field(&before, UID);

    scenario.update([&after]).fails_with(&["--force", "kubemeld/recreate"]).is_shorter_than(1000);
    assert_eq!(scenario.field(&before, UID), uid);

    let lines = forcing(&scenario).deploy([&after]);
    assert!(lines[0].starts_with("Deleting") && lines[1].starts_with("Creating"), "{lines:?}");
    assert_ne!(scenario.field(&after, UID), uid);
    assert_eq!(scenario.field(&after, field), value);
}

#[test]
fn only_what_must_be_is_recreated_and_a_dry_run_says_so_first() {
    let scenario = Scenario::new();
    scenario.update([job("migrate"), config_map("settings")]).succeeds();
    let next = [config_map("settings").with("/data/colour", "blue"), job("migrate").with(IMAGE, "server:2")];
    let uid = scenario.field(&next[0], UID);

    let preview =
        scenario.without_writing(|| scenario.with_flags(&["--force", "--dry-run=server"]).update(&next));
    let lines = forcing(&scenario).deploy(&next);

    assert_eq!(
        preview.succeeds().changes(),
        Vec::from_iter(lines.iter().map(|line| format!("{line} (dry-run)")))
    );
    assert_eq!(scenario.field(&next[0], UID), uid);
}

#[test]
fn the_annotation_recreates_its_own_object_and_no_other() {
    let scenario = Scenario::new();
    let jobs = [job("asks").with(RECREATE, "true"), job("silent")];
    scenario.deploy(&jobs);

    scenario.update(jobs.iter().map(|job| job.with(IMAGE, "server:2"))).fails_with(&["silent", "immutable"]);

    assert_eq!(jobs.each_ref().map(|job| scenario.field(job, IMAGE)), ["server:1", "server:1"]);

    assert_eq!(scenario.deploy([&jobs[0].with(IMAGE, "server:2"), &jobs[1]]).len(), 2);
}

#[test]
fn nothing_is_deleted_for_an_invalid_replacement() {
    let scenario = forcing(&Scenario::new());
    scenario.update([job("migrate")]).succeeds();
    let invalid = job("migrate").with(&format!("{CONTAINER}/name"), "Not Valid");

    scenario.without_writing(|| scenario.update([invalid])).fails_with(&["Not Valid", "left as it is"]);
}

#[test]
fn nothing_is_deleted_by_a_user_who_may_not_create() {
    let scenario = Scenario::new();
    scenario.update([job("migrate")]).succeeds();
    scenario.grant("nobody", &["get", "update", "delete"]);
    let (limited, changed) = (forcing(&scenario).as_user("nobody"), job("migrate").with(IMAGE, "server:2"));

    scenario.without_writing(|| limited.update([changed])).fails_with(&["forbidden", "left as it is"]);
}

#[test]
fn a_service_is_not_deleted_for_an_address_or_port_that_another_holds() {
    let (scenario, neighbour) = (forcing(&Scenario::new()), Scenario::new());
    neighbour.create(&pinned("holder", 211, 30072));
    scenario.update([pinned("web", 212, 30073)]).succeeds();

    scenario
        .without_writing(|| scenario.update([pinned("web", 211, 30073)]))
        .fails_with(&["127.64.0.211", ".holder"]);
    scenario.update([pinned("web", 213, 30072)]).fails_with(&["already allocated"]);

    assert_eq!(scenario.field(&service("web"), "/spec/clusterIP"), "127.64.0.212");
}

#[test]
fn a_claim_needs_consent_and_is_created_once_the_old_one_has_gone() {
    let (scenario, changed) = (Scenario::new(), claim("data").with("/spec/accessModes/0", "ReadWriteMany"));
    scenario.update([claim("data")]).succeeds();

    scenario.update([&changed]).fails_with(&["--force", "--allow-data-loss"]);
    scenario.without_writing(|| forcing(&scenario).update([&changed])).fails_with(&["--allow-data-loss"]);

    let args = ["update", scenario.sandbox.config([&changed]), "--force", "--allow-data-loss"];
    let run = Running::start(&scenario, &args);
    eventually("the deletion", || is_deleted(&scenario, &changed).then_some(()));
    scenario.set(&changed, "/metadata/finalizers", json!([]));
    run.finish().succeeds();
    assert_eq!(scenario.field(&changed, "/spec/accessModes/0"), "ReadWriteMany");
}

#[test]
fn an_object_that_does_not_go_is_an_error_that_names_its_finalizer() {
    let scenario = Scenario::new().with_flags(&["--force", "--timeout", "1s"]);
    let held = job("migrate").with("/metadata/finalizers", json!(["example.com/hold"]));
    scenario.update([&held]).succeeds();

    scenario.update([held.with(IMAGE, "server:2")]).fails_with(&["not gone yet", "example.com/hold"]);
}

#[test]
fn a_deletion_is_reported_when_the_replacement_then_fails() {
    let (scenario, changed) = (forcing(&Scenario::new()), job("migrate").with(IMAGE, "server:2"));
    scenario.update([job("migrate")]).succeeds();
    let proxy =
        Proxy::start(
            |call| if call.is_write() && call.method == "POST" { Effect::Fail(403) } else { Effect::Pass },
        );

    proxy.before(&scenario).update([&changed]).fails_with(&["Deleting jobs", "no replacement yet"]);

    scenario.deploy([&changed]);
}

fn reselected(workload: &Value) -> Value {
    workload.with("/spec/selector/matchLabels/app", "b").with("/spec/template/metadata/labels/app", "b")
}

#[test]
fn the_preview_shows_all_that_goes_and_the_live_count_stays() {
    let (scenario, web) = (forcing(&Scenario::new()), deployment("web"));
    scenario.update([&web]).succeeds();
    scenario.edit(&web, json!({"metadata": {"labels": {"team": "ops"}}, "spec": {"replicas": 7}}));
    scenario.set(&web, &format!("{CONTAINERS}/-"), json!({"name": "sidecar", "image": "sidecar:1"}));

    for user in [scenario.clone(), scenario.as_viewer()] {
        let diff = user.diff([reselected(&web)]);
        let removed = diff.differs().diff_lines('-');
        assert!(removed.contains(&"team: ops") && removed.contains(&"name: sidecar"), "{diff}");
        assert!(
            diff.stdout.contains("# what others added is lost") && !removed.contains(&"replicas: 7"),
            "{diff}"
        );
    }
    scenario.deploy([reselected(&web)]);

    assert_eq!(scenario.field(&web, "/spec/replicas"), 7);
}

#[test]
fn a_saved_recreation_is_stale_once_it_would_lose_more() {
    let (scenario, web) = (Scenario::new(), deployment("web"));
    scenario.update([&web]).succeeds();
    forcing(&scenario).with_flags(&["--save-plan=app.plan"]).diff([reselected(&web)]).differs();
    scenario.set(&web, "/metadata/labels", json!({"team": "ops"}));

    scenario
        .without_writing(|| scenario.run(&["update", "--plan=app.plan"]))
        .fails_with(&["stale", "labels"]);
}

#[test]
fn a_stateful_set_leaves_its_pods_to_its_replacement_unless_the_selector_changes() {
    let (scenario, database) = (forcing(&Scenario::new()), workload("StatefulSet", "db"));
    let renamed = database.with("/spec/serviceName", "other");
    scenario.update([&database]).succeeds();
    let diff = scenario.diff([&renamed]);
    assert!(diff.stderr.contains("cannot take on another service name"), "{diff}");
    assert!(diff.stdout.contains("pods are kept") && !diff.stdout.contains("restart"), "{diff}");

    let run = Running::start(&scenario, &["update", scenario.sandbox.config([&renamed])]);
    eventually("the deletion", || is_deleted(&scenario, &database).then_some(()));
    assert_eq!(scenario.field(&database, "/metadata/finalizers"), json!(["orphan"]));
    scenario.set(&database, "/metadata/finalizers", json!([]));
    run.finish().succeeds();

    // No controller is here to end an orphaning, so this would not finish.
    scenario.deploy([reselected(&renamed)]);
}
