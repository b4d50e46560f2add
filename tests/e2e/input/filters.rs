//! `--filter` passes the objects through a program, as a plain pipe does.

use rstest::rstest;

use crate::harness::objects::*;
use crate::harness::{Edit, Sandbox, Scenario};

#[test]
fn filters_run_in_order_before_planning() {
    let scenario =
        Scenario::new().with_flags(&["--filter", "sed s/red/green/", "--filter", "sed s/green/blue/"]);

    scenario.deploy([config_map("settings")]);

    assert_eq!(scenario.field(&config_map("settings"), "/data/colour"), "blue");
}

#[rstest]
#[case("validate", 0)]
#[case("diff", 10)]
#[case("replace", 0)]
#[case("delete", 0)]
fn every_command_that_renders_takes_a_filter(#[case] command: &str, #[case] code: i32) {
    let scenario = Scenario::new();
    let config = scenario.sandbox.config([config_map("settings")]);

    scenario.run(&[command, config, "--filter", "tee seen.json"]).exits(code);

    let seen: serde_json::Value =
        std::fs::read_to_string(scenario.sandbox.path("seen.json")).unwrap().parse().unwrap();
    assert_eq!([seen.text("/kind"), seen.text("/items/0/metadata/name")], ["ResourceList", "settings"]);
}

#[test]
fn a_filter_may_answer_in_yaml_with_other_objects_and_its_own_bookkeeping() {
    let sandbox = Sandbox::new();
    let made = config_map("made").with("/metadata/annotations/config.kubernetes.io~1index", "0");
    sandbox.file(
        "reply",
        format!("kind: ResourceList\nitems:\n- {made}\nresults:\n- {{severity: warning, message: careful}}"),
    );
    let args = [sandbox.config([config_map("given")]), "--filter", "cat reply"];

    assert_eq!(sandbox.show(&args).objects(), [config_map("made")]);
    sandbox.show(&args).run().warns_of(&["careful"]);
}

#[test]
fn a_result_with_no_severity_from_a_filter_that_succeeds_is_only_a_remark() {
    let sandbox = Sandbox::new();
    let made = config_map("made");
    sandbox.file("reply", format!("{{kind: ResourceList, items: [{made}], results: [{{message: 3 set}}]}}"));
    let args = [sandbox.config([config_map("given")]), "--filter", "cat reply"];

    assert_eq!(sandbox.show(&args).objects(), [made]);
    assert_eq!(sandbox.show(&args).run().succeeds().stderr, "");
    assert!(sandbox.show(&args).args(["-v"]).run().succeeds().stderr.contains("3 set"));
}

#[rstest]
#[case::exit_code("cat; echo broken >&2; exit 3", "broken")]
#[case::not_installed("./no-such-filter", "no-such-filter")]
#[case::silence("true", "did not print a ResourceList")]
#[case::cut_short("head -n 5", "the filter `head -n 5`")]
#[case::error_result("cat error.yaml", "too red")]
#[case::result_and_exit_code("sed 's/severity: error, //' error.yaml; exit 1", "too red")]
#[case::not_objects("echo '{kind: ResourceList, items: [1]}'", "not a Kubernetes object")]
fn a_filter_that_fails_writes_nothing(#[case] filter: &str, #[case] error: &str) {
    let scenario = Scenario::new().with_flags(&["--filter", filter]);
    let reply = "{kind: ResourceList, items: [], results: [{severity: error, message: too red}]}";
    scenario.sandbox.file("error.yaml", reply);
    scenario.without_writing(|| scenario.update([config_map("settings")])).fails_with(&[error]);
}

#[test]
fn what_a_filter_says_is_shown_without_secret_values() {
    let sandbox = Sandbox::new();
    let config = sandbox.config([secret("key").with("/stringData/password", "opensesame")]);

    let outcome = sandbox.run(&["show", config, "--filter", "cat >&2; false"]);

    assert!(!outcome.fails_with(&["password"]).text().contains("opensesame"), "{outcome}");
}

#[test]
fn show_can_be_piped_into_update() {
    let scenario = Scenario::new();
    let shown = scenario.run(&["show", scenario.sandbox.config([config_map("a"), config_map("b")])]);

    scenario
        .kubemeld(&["update", "-"])
        .stdin(shown.succeeds().stdout.replace("red", "blue"))
        .run()
        .succeeds();

    scenario.assert_settled(["a", "b"].map(|name| config_map(name).with("/data/colour", "blue")));
}
