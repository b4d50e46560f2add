//! Helm's hook annotations: which hooks run, and when.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::gc::{collecting, is_deleted};
use crate::harness::jobs::{DELETE_POLICY, EVENTS, Jobs, WEIGHT, hook};
use crate::harness::objects::*;
use crate::harness::{Edit, Scenario, project_file};

fn settings(colour: &str) -> Value {
    config_map("settings").with("/data/colour", colour)
}

/// Notes the colour that each run meets.
fn jobs() -> Jobs {
    Jobs::noting(&Scenario::new(), |s| {
        format!(":{}", s.live(&settings(""))["data"]["colour"].as_str().unwrap_or("-"))
    })
}

fn with_every_hook(colour: &str) -> Vec<Value> {
    let events = "pre-install post-install pre-upgrade post-upgrade pre-delete post-delete pre-rollback test";
    events.split(' ').map(|event| hook(event, event)).chain([settings(colour)]).collect()
}

#[test]
fn each_runs_at_its_event_and_only_around_a_change() {
    let jobs = jobs();
    let s = collecting(&jobs.scenario);
    for (colour, runs) in
        [("red", "pre-install:- post-install:red"), ("blue", "pre-upgrade:red post-upgrade:blue")]
    {
        s.update(with_every_hook(colour)).succeeds();
        s.assert_settled(with_every_hook(colour));
        s.as_viewer().diff(with_every_hook(colour)).is_silent();
        assert_eq!(jobs.runs(), runs);
    }

    jobs.scenario.run(&["delete", "app.jsonnet"]).succeeds();

    assert_eq!(jobs.runs(), "pre-delete:blue post-delete:-");
    assert!(!s.exists(&job("pre-install")) && !s.exists(&job("test")));
    s.without_writing(|| jobs.scenario.run(&["delete", "app.jsonnet"])).is_silent();
}

#[test]
fn diff_and_a_dry_run_list_what_update_then_runs() {
    let jobs = jobs();
    let (s, objects) = (&jobs.scenario, [hook("both", "pre-install,post-install"), settings("red")]);
    let diff = s.without_writing(|| s.diff(&objects));
    let report: Value = s.with_flags(&["-o", "json"]).diff(&objects).differs().stdout.parse().unwrap();
    let dry = s.without_writing(|| s.with_flags(&["--dry-run=server"]).update(&objects));

    let update = s.with_flags(&["-o", "json"]).update(&objects);

    assert_eq!(diff.differs().stdout.matches("# it will run as a").count(), 2, "{diff}");
    assert_eq!(report["hooks"].column("event"), json!(["pre-install", "post-install"]));
    assert_eq!(dry.succeeds().stderr.replace(" (dry-run)", ""), update.succeeds().stderr);
    assert_eq!(update.changes()[0], format!("Creating jobs {}.both (pre-install hook)", s.namespace));
    assert_eq!(
        update.stdout.parse::<Value>().unwrap()["hooks"].column("outcome"),
        json!(["succeeded", "succeeded"])
    );
    assert_eq!(jobs.runs(), "both:- both:red");
}

#[test]
fn they_go_by_weight_and_name_and_a_service_account_outlives_its_job() {
    let account = object("v1", "ServiceAccount", "a").with(EVENTS, "pre-install").with(WEIGHT, "-10");
    let (account, seen) = (account.with(DELETE_POLICY, "hook-succeeded"), account.clone());
    let jobs = Jobs::noting(&Scenario::new(), move |s| format!(":{}", s.exists(&seen)));
    let weighing = |name, weight| hook(name, "pre-install").with(WEIGHT, weight);
    let last = weighing("a", "10").with(DELETE_POLICY, "hook-succeeded");

    jobs.scenario
        .update([&last, &weighing("d", "9"), &weighing("c", "9"), &account, &settings("red")])
        .succeeds();

    assert_eq!(jobs.runs(), "c:true d:true a:true");
    assert_eq!([account, last, job("c")].map(|object| jobs.scenario.exists(&object)), [false, false, true]);
}

#[test]
fn a_generated_name_is_new_each_time_and_is_not_collected() {
    let jobs = Jobs::start(&Scenario::new());
    let s = collecting(&jobs.scenario);
    let migrate = hook("x", "pre-install,pre-upgrade")
        .with("/metadata/name", "")
        .with("/metadata/generateName", "migrate-");
    let names = ["red", "blue"].map(|colour| {
        s.update([&migrate, &settings(colour)]).succeeds();
        s.assert_settled([&migrate, &settings(colour)]);
        jobs.runs()
    });
    assert_ne!(names[0], names[1]);
    assert!(names.iter().all(|name| name.starts_with("migrate-") && s.exists(&job(name))), "{names:?}");
}

#[test]
fn a_new_namespace_and_a_new_kind_come_before_the_first_hook() {
    let s = Scenario::new();
    let (new, kind) = (format!("{}-new", s.namespace), crd(&s.namespace, "Seed", json!({})));
    let seed =
        instance(&kind, "seed", json!({})).with(EVENTS, "pre-install").with("/metadata/namespace", &*new);
    let objects = [settings("red").with("/metadata/namespace", &*new), seed, kind, namespace(&new)];

    let update = s.update(&objects);

    let kinds: Vec<_> = update.succeeds().stderr.lines().filter_map(|line| line.split(' ').nth(1)).collect();
    assert_eq!(kinds, ["customresourcedefinitions", "namespaces", "seeds", "configmaps"]);
    s.assert_settled(&objects);
}

#[test]
fn a_chart_that_joins_a_config_is_installed_while_the_rest_is_upgraded() {
    let jobs = Jobs::start(&Scenario::new());
    let release = |name: &str| {
        let hooks =
            ["install", "upgrade"].map(|event| hook(&format!("{name}-{event}"), &format!("pre-{event}")));
        Vec::from_iter(
            hooks
                .into_iter()
                .chain([config_map(name)])
                .map(|object| object.with("/metadata/labels/release", name)),
        )
    };
    jobs.scenario.update(release("a")).succeeds();
    jobs.scenario.update([release("a"), release("b")].concat()).succeeds();
    assert_eq!(jobs.runs(), "a-install a-upgrade b-install");
}

#[test]
fn garbage_collection_is_a_change_and_a_dropped_hook_is_collected() {
    let jobs = Jobs::start(&Scenario::new());
    let (s, migrate) = (collecting(&jobs.scenario), hook("migrate", "pre-upgrade"));
    s.update([&migrate, &settings("red"), &config_map("old")]).succeeds();
    s.update([&migrate, &settings("red")]).succeeds();
    assert_eq!((jobs.runs().as_str(), s.exists(&migrate)), ("migrate", true));

    s.deploy([settings("red")]);
    assert!(is_deleted(&s, &migrate));
}

#[test]
fn someone_elses_object_is_never_deleted_to_make_room() {
    let s = Scenario::new();
    s.create(&job("migrate"));
    s.without_writing(|| s.update([hook("migrate", "pre-install"), settings("red")]))
        .fails_with(&["neither a hook nor ours"]);
}

#[test]
fn a_claim_that_is_a_hook_keeps_its_data() {
    let (s, data) = (Scenario::new(), claim("data").with(EVENTS, "pre-install,pre-upgrade"));
    let data = data.with(DELETE_POLICY, "before-hook-creation,hook-succeeded");
    s.update([&data, &settings("red")]).succeeds();
    let uid = s.field(&data, UID);
    s.update([&data, &settings("blue")]).succeeds();
    assert_eq!((s.field(&data, UID), is_deleted(&s, &data)), (uid, false));
}

#[test]
fn a_namespace_that_is_a_hook_is_never_made_afresh() {
    let s = Scenario::new().with_flags(&["--allow-data-loss"]);
    let own_namespace = namespace(&format!("{}-home", s.namespace)).with(EVENTS, "pre-install,pre-upgrade");
    s.update([&own_namespace, &settings("red")]).succeeds();
    s.update([&own_namespace, &settings("blue")]).succeeds();
    assert!(!is_deleted(&s, &own_namespace));
}

#[test]
fn deleting_a_part_runs_no_delete_hook() {
    let (s, pre_delete) = (Scenario::new(), config_map("farewell").with(EVENTS, "pre-delete"));
    s.deploy([&pre_delete, &settings("red"), &service("web")]);
    s.run(&["delete", "app.jsonnet", "--target", "configmap/.*"]).warns_of(&["farewell", "don't run"]);
    assert_eq!(
        [pre_delete, settings(""), service("web")].map(|object| s.exists(&object)),
        [false, false, true]
    );
}

#[test]
fn the_next_colour_of_a_release_is_an_upgrade() {
    let jobs = Jobs::start(&Scenario::new());
    for colour in ["blue", "green"] {
        let objects = [hook("migrate", "pre-upgrade"), config_map(colour)];
        collecting(&jobs.scenario)
            .update(objects.map(|one| one.with("/metadata/labels/release", colour)))
            .succeeds();
    }
    assert_eq!(jobs.runs(), "migrate");
}

#[rstest]
#[case::partial_install(vec![hook("odd", "pre-install"), settings("red"), service("web")], &["--target", "job/.*", "--target", "configmap/.*"], "install hooks")]
#[case::unknown_event(vec![hook("odd", "crd-install"), settings("red")], &[], "crd-install")]
#[case::left_out(vec![hook("odd", "pre-upgrade"), settings("red")], &["--target", "configmap/.*"], "--target")]
fn a_hook_that_will_not_run_is_warned_of(
    #[case] objects: Vec<Value>,
    #[case] flags: &[&str],
    #[case] word: &str,
) {
    let s = Scenario::new();
    s.with_flags(flags).update(objects).warns_of(&[word]);
    assert!(!s.exists(&job("odd")));
}

#[rstest]
#[case::event(hook("odd", "pre-instal"), "did you mean `pre-install`")]
#[case::weight(hook("odd", "pre-install").with(WEIGHT, "first"), "whole number")]
fn a_mistake_in_a_hook_stops_the_run(#[case] hook: Value, #[case] cause: &str) {
    let s = Scenario::new();
    s.without_writing(|| s.update([hook, settings("red")])).fails_with(&[cause]);
}

#[test]
fn a_saved_plan_runs_its_hooks_once() {
    let jobs = jobs();
    let s = &jobs.scenario;
    s.with_flags(&["--save-plan", "app.plan"]).diff(with_every_hook("red")).differs();
    s.run(&["update", "--plan", "app.plan"]).succeeds();
    s.without_writing(|| s.run(&["update", "--plan", "app.plan"])).is_silent();
    assert_eq!(jobs.runs(), "pre-install:- post-install:red");
}

#[test]
fn a_saved_plan_runs_no_hook_that_was_not_reviewed() {
    let s = Scenario::new();
    let objects = [settings("red"), config_map("other"), hook("migrate", "pre-upgrade")];
    s.with_flags(&["--save-plan", "app.plan"]).diff(&objects).differs();
    s.update(&objects[..1]).succeeds();
    s.without_writing(|| s.run(&["update", "--plan", "app.plan"])).fails_with(&["migrate"]);
}

#[test]
fn the_stored_sample_of_a_plan_with_hooks_still_applies() {
    let s = Scenario::new();
    let sample: Value =
        std::fs::read_to_string(project_file("testdata/plan-v2.json")).unwrap().parse().unwrap();
    let sample = sample.with("/cluster/uid", s.field(&namespace("kube-system"), UID));
    let changes = [
        "Creating namespaces plan-v2",
        "Creating configmaps plan-v2.seed (pre-install hook)",
        "Creating configmaps plan-v2.settings",
    ];
    assert_eq!(
        s.run(&["update", "--plan", s.sandbox.file("app.plan", sample.to_string())]).succeeds().changes(),
        changes
    );
}
