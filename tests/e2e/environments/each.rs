//! `--each` in one cluster: choosing, planning all before any write, and rolling out in groups.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::environments::{environment, here, ringed};
use crate::harness::objects::*;
use crate::harness::programs::{run, words};
use crate::harness::tools::tool;
use crate::harness::{ControlPlane, Edit, Scenario, Terminal};

fn two_rings() -> Scenario {
    let s = Scenario::new();
    environment(&s.sandbox, "a", config_map("a"), ringed(&s, "10"));
    environment(&s.sandbox, "b", config_map("b"), ringed(&s, "9"));
    s
}

fn named_with_server(name: &str) -> String {
    format!("{name} at {}", ControlPlane::shared().address)
}

#[test]
fn each_line_names_its_environment_and_groups_go_in_order() {
    let s = two_rings();
    run(&s, "validate --each environments").is_silent();
    let dry = s.without_writing(|| run(&s, "update --each environments --order-by ring --dry-run=server"));

    let update = run(&s, "update --each environments --order-by ring");

    let line = |name| {
        format!(
            "[{}] Creating configmaps {}.{name}",
            named_with_server(&format!("environments/{name}")),
            s.namespace
        )
    };
    assert_eq!(update.succeeds().changes(), [line("b"), line("a")]);
    assert_eq!(dry.succeeds().stderr.replace(" (dry-run)", ""), update.stderr);
    s.without_writing(|| run(&s, "update --each environments")).is_silent();
    assert_eq!(
        run(&s, "delete --each environments -l ring=9").succeeds().changes(),
        [line("b").replace("Creating", "Deleting")]
    );
}

#[test]
fn any_entry_point_is_an_environment() {
    let s = Scenario::new();
    s.set_kubeconfig("/current-context", "nobody");
    let settings = "kubemeld:: { name: 'web', context: 'admin', labels: { tier: 'prod' } }";
    s.sandbox.file("apps/base.libsonnet", format!("{{ {settings} }}"));
    s.sandbox
        .file("apps/web.jsonnet", format!("(import 'base.libsonnet') + {{ map: {} }}", config_map("web")));
    s.sandbox.file("apps/scratch.jsonnet", config_map("scratch").to_string());

    let update = run(&s, "update --each apps -l tier=prod");

    assert_eq!(
        update.succeeds().changes(),
        [format!("[{}] Creating configmaps {}.web", named_with_server("web"), s.namespace)]
    );
    run(&s, "diff apps/web.jsonnet").is_silent();
    run(&s, "diff apps/web.jsonnet --context nobody").fails_with(&["kubemeld.context"]);
    assert!(
        run(&s, "diff --each apps/scratch.jsonnet --context admin")
            .differs()
            .stdout
            .contains("[apps/scratch.jsonnet at")
    );
    s.sandbox.file("apps/base.libsonnet", "{ broken");
    run(&s, "diff --each apps").fails_with(&["apps/web.jsonnet"]);
}

#[rstest]
#[case::evaluation("error 'broken'".into(), "broken")]
#[case::validation(config_map("b").with("/dta", 1).to_string(), "environments/b/main.jsonnet:1")]
fn a_broken_environment_hides_no_diff_and_stops_every_write(#[case] source: String, #[case] error: &str) {
    let s = two_rings();
    s.sandbox.file("environments/b/main.jsonnet", source);

    let diff = run(&s, "diff --each environments --save-plan all.plan --exit-zero");
    let update = s.without_writing(|| run(&s, "update --each environments"));

    diff.fails_with(&[&format!("error: [{}]", named_with_server("environments/b")), error]);
    assert!(
        diff.stdout.contains(&format!(
            "+++ config configmaps {}.a [{}]",
            s.namespace,
            named_with_server("environments/a")
        )),
        "{diff}"
    );
    assert!(!s.sandbox.path("all.plan").exists());
    update.fails_with(&["applied: none", "failed: environments/b", "not started: environments/a"]);
}

#[test]
fn an_immutable_change_in_a_late_group_stops_the_first_too() {
    let s = two_rings();
    s.update([config_map("a").with("/immutable", true).with("/data/colour", "blue")]).succeeds();
    s.without_writing(|| run(&s, "update --each environments --order-by ring")).fails_with(&["immutable"]);
}

#[rstest]
#[case::object(config_map("a").to_string(), "", "ConfigMap")]
#[case::tag(config_map("b").to_string(), " --gc-tag shared", "the tag `shared`")]
fn two_environments_with_the_same_object_or_tag_conflict(
    #[case] source: String,
    #[case] flags: &str,
    #[case] conflict: &str,
) {
    let s = two_rings();
    s.sandbox.file("environments/b/main.jsonnet", source);
    s.without_writing(|| run(&s, &format!("update --each environments{flags}"))).fails_with(&[
        "[environments/b",
        "environments/a also claims",
        conflict,
    ]);
}

#[test]
fn a_failed_group_is_rolled_back_alone_and_holds_back_the_next() {
    let s = Scenario::new();
    environment(&s.sandbox, "first", config_map("first"), ringed(&s, "1"));
    environment(&s.sandbox, "sound", config_map("sound"), ringed(&s, "2"));
    environment(&s.sandbox, "stuck", deployment("stuck"), ringed(&s, "2"));
    environment(&s.sandbox, "last", config_map("last"), ringed(&s, "3"));

    let update = run(&s, "update --each environments --order-by ring --wait --timeout 1s --rollback -o json");

    let end = format!(
        "applied: {}, {}\n  failed: {}\n  not started: {}\n",
        named_with_server("environments/first"),
        named_with_server("environments/sound"),
        named_with_server("environments/stuck"),
        named_with_server("environments/last")
    );
    assert!(update.exits(1).stderr.ends_with(&end), "{update}");
    let exist = [config_map("first"), config_map("sound"), deployment("stuck"), config_map("last")]
        .map(|object| s.exists(&object));
    assert_eq!(exist, [true, true, false, false]);
    let report: Value = update.stdout.parse().unwrap();
    assert_eq!(
        report["environments"].column("outcome"),
        json!(["applied", "notStarted", "applied", "failed"])
    );
    assert_eq!(
        report["objects"].column("outcome"),
        json!(["applied", "notStarted", "applied", "rolledBack"])
    );
}

#[test]
fn a_later_group_may_use_a_kind_that_an_earlier_one_defines() {
    let s = Scenario::new();
    let kind = crd(&s.namespace, "Seed", json!({}));
    environment(&s.sandbox, "app", instance(&kind, "seed", json!({})), ringed(&s, "2"));
    environment(&s.sandbox, "platform", &kind, ringed(&s, "1"));

    run(&s, "diff --each environments --order-by ring --save-plan all.plan").differs();
    run(&s, "update --plan all.plan").succeeds();
    assert!(s.exists(&instance(&kind, "seed", json!({}))));
}

#[rstest]
#[case("update --each environments -l ring=1", 1, "none of the 2 environments")]
#[case("update --each environments home", 1, "no environment in home")]
#[case("update --each environments --order-by zone", 1, "no label `zone`")]
#[case("update --each environments -t configmap/typo", 1, "matches no object")]
#[case("update environments/a -l ring=1", 2, "--each")]
#[case("update environments/a --each=false --order-by ring", 2, "--each")]
#[case("update --each environments -l ring=1=2", 2, "KEY=VALUE")]
fn a_selection_that_cannot_be_meant_is_refused(#[case] line: &str, #[case] code: i32, #[case] error: &str) {
    let s = two_rings();
    let outcome = s.without_writing(|| run(&s, line));
    assert!(outcome.exits(code).stderr.contains(error), "{outcome}");
}

#[test]
fn a_target_need_match_in_only_one_environment() {
    let s = two_rings();
    let update = run(&s, "update --each environments -t configmap/a");
    assert_eq!(update.succeeds().stderr.lines().count(), 1, "{update}");
    assert_eq!(s.sandbox.show(&words("--each environments -t !.*/a")).names(), ["b"]);
    assert!(
        run(&s, "show --each environments")
            .succeeds()
            .stdout
            .contains(&format!("---\n# {}\n", named_with_server("environments/b")))
    );
}

#[test]
fn the_environments_of_a_cluster_share_its_discovery() {
    let s = Scenario::new();
    for name in (0..12).map(|n| format!("map-{n}")) {
        environment(&s.sandbox, &name, config_map(&name), here(&s));
    }
    let (diff, requests) = s.requests_during(|| run(&s, "diff --each environments"));
    diff.differs();
    let count = |uri: &str| requests.iter().filter(|request| request.uri == uri).count();
    assert_eq!([count("/api/v1"), count("/openapi/v3")], [1, 1]);
}

#[test]
fn one_question_names_every_environment() {
    let s = two_rings();
    let mut terminal =
        Terminal::start(&s, &words("update --each environments --confirm"), &[("NO_COLOR", "1")]);
    let question = terminal.await_question();
    assert!(
        question.contains(&format!("[{}] 1 to create", named_with_server("environments/b")))
            && question.contains("2 to create. Go ahead?"),
        "{question}"
    );
    terminal.press("y\n");
    terminal.exits(0);
    assert!(s.exists(&config_map("a")) && s.exists(&config_map("b")));
}

#[test]
fn charts_hear_of_their_environments_cluster() {
    let s = Scenario::new();
    s.sandbox.file("environments/a/chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    let template =
        config_map("a").with("/data/colour", "{{ .Capabilities.APIVersions.Has `apps/v1/Deployment` }}");
    s.sandbox.file("environments/a/chart/templates/a.yaml", template.to_string());
    environment(
        &s.sandbox,
        "a",
        "std.native('helmTemplate')('a', 'chart', { calledFrom: std.thisFile })",
        here(&s),
    );
    for input in ["--each environments", "environments/a"] {
        let line = format!("show -o json {input} --chart-capabilities cluster");
        assert_eq!(
            s.kubemeld(&words(&line)).env("PATH", tool("helm").parent().unwrap()).objects()[0]["data"]["colour"],
            "true"
        );
    }
}
