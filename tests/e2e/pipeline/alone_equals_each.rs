//! A law: a config alone gives the same output and exit code as it does under `--each`, but for the environment's name.

use std::sync::LazyLock;

use regex::Regex;
use rstest::rstest;
use serde_json::{Value, json};

use super::project::*;
use crate::harness::objects::*;
use crate::harness::{Edit, Outcome};

/// The commands, in the order in which they run. Those after `update` see what it has stored.
const COMMANDS: [&str; 20] = [
    "show",
    "show -o json",
    "validate",
    "validate -o json",
    "validate --kube-version 1.34",
    "diff",
    "diff -o summary",
    "diff -o json",
    "diff --against HEAD",
    "diff --against HEAD -o summary",
    "status",
    "status -o json",
    "replace --dry-run",
    "update --dry-run",
    "update --dry-run -o json",
    "update",
    "diff",
    "status",
    "delete --dry-run",
    "delete --dry-run -o json",
];

#[derive(Default)]
struct Case {
    /// The config that is committed and deployed before the commands run.
    before: Vec<Value>,
    config: Vec<Value>,
    /// Whether `diff` and `update` get `--gc-tag`.
    is_tagged: bool,
    /// The value of `--target`, for every command.
    target: Option<&'static str>,
    /// A text that `update` must print, which proves that the case does what its name says.
    update_prints: &'static str,
}

#[rstest]
#[case::creates(Case {
    config: vec![config_map("a"), deployment("web"), secret("login").with("/stringData/word", "hunter")],
    update_prints: "Creating deployments",
    ..Case::default()
})]
#[case::updates(Case {
    before: vec![config_map("a"), config_map("same"), deployment("web")],
    config: vec![coloured("a", "blue"), config_map("same"), deployment("web").with(IMAGE, "server:2")],
    update_prints: "Updating deployments",
    ..Case::default()
})]
#[case::garbage_under_a_tag(Case {
    before: vec![config_map("kept"), config_map("dropped")],
    config: vec![config_map("kept")],
    is_tagged: true,
    update_prints: "Garbage collecting configmaps",
    ..Case::default()
})]
#[case::crd_with_an_instance(Case {
    config: vec![parcel(json!({"size": 1})), parcel_crd()],
    update_prints: "Creating parcels",
    ..Case::default()
})]
#[case::namespace(Case {
    config: vec![in_new_namespace(config_map("a")), new_namespace()],
    update_prints: "Creating namespaces",
    ..Case::default()
})]
#[case::waves(Case {
    config: vec![in_wave(1, config_map("a")), config_map("b"), in_wave(-1, config_map("c"))],
    update_prints: "shop-NNNN.c\nCreating configmaps shop-NNNN.b\n",
    ..Case::default()
})]
#[case::hooks(Case {
    before: vec![config_map("a")],
    config: vec![
        coloured("a", "blue"),
        config_map_hook("migrate", "pre-upgrade"),
        config_map_hook("notify", "post-upgrade"),
        config_map_hook("back-up", "pre-delete"),
    ],
    update_prints: "(post-upgrade hook)",
    ..Case::default()
})]
#[case::target(Case {
    before: vec![config_map("a"), config_map("b")],
    config: vec![coloured("a", "blue"), coloured("b", "blue")],
    target: Some("configmap/b"),
    update_prints: "Updating configmaps shop-NNNN.b",
    ..Case::default()
})]
#[case::target_that_matches_nothing(Case {
    config: vec![config_map("a")],
    target: Some("configmap/typo"),
    update_prints: "matches no object",
    ..Case::default()
})]
#[case::unknown_field(Case {
    config: vec![config_map("a").with("/dta", 1), config_map("b")],
    update_prints: "dta: unknown field",
    ..Case::default()
})]
#[case::object_that_the_server_rejects(Case {
    config: vec![config_map("a"), deployment("web").with("/spec/replicas", -1)],
    update_prints: "spec.replicas",
    ..Case::default()
})]
#[case::immutable_change(Case {
    before: vec![config_map("a").with("/immutable", true)],
    config: vec![coloured("a", "blue").with("/immutable", true)],
    update_prints: "immutable",
    ..Case::default()
})]
#[case::unknown_kind(Case {
    config: vec![config_map("a"), of_unknown_kind()],
    update_prints: "unknown kind",
    ..Case::default()
})]
fn every_command_gives_the_same_result(#[case] case: Case) {
    // `update` writes, so each side has a namespace of its own.
    let alone = case.project();
    let each = case.project();
    let mut differences = Vec::new();

    for command in COMMANDS {
        let line = case.line(command);
        let expected = alone.run(&line);
        let actual = without_environment(each.run(&format!("{line} --each")));
        assert_ne!(expected.code, 2, "`{line}` is wrong usage: {expected}");
        if command == "update" {
            assert!(expected.stderr.contains(case.update_prints), "{expected}");
        }
        if actual.code != expected.code
            || actual.stdout != expected.stdout
            || actual.stderr != expected.stderr
        {
            differences.push(format!("`{line}` gave {expected}\nWith --each, it gave {actual}"));
        }
    }

    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

impl Case {
    fn project(&self) -> Project {
        let project = Project::new();
        project.write_config(&self.before);
        project.commit();
        if !self.before.is_empty() {
            project.run(&format!("update app.jsonnet{}", self.tag_flag())).succeeds();
        }
        project.write_config(&self.config);
        project
    }

    fn line(&self, command: &str) -> String {
        let mut line = format!("{command} app.jsonnet");
        if command.starts_with("diff") || command.starts_with("update") {
            line += &self.tag_flag();
        }
        if let Some(target) = self.target {
            line += &format!(" --target {target}");
        }
        line
    }

    fn tag_flag(&self) -> String {
        if self.is_tagged { format!(" --gc-tag {NS}") } else { String::new() }
    }
}

/// The first line of the error that lists the environments of a failed run by their outcomes.
const ROLLOUT_SUMMARY: &str = "the run did not finish in every environment";

/// Each way in which text names the environment: before a message, after an object, in the YAML
/// comment of `show`, and in the summary of a failed run.
static ENVIRONMENT_IN_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"app\.jsonnet( at 127\.0\.0\.1:NNNNN)?";
    let pattern = format!(r"(?m)\[{name}\] | \[{name}\]|^# {name}\n|^error: {ROLLOUT_SUMMARY}\n(  .*\n)+");
    Regex::new(&pattern).unwrap()
});

/// Removes all that `--each` may add.
fn without_environment(outcome: Outcome) -> Outcome {
    let stdout = match outcome.stdout.parse::<Value>() {
        Ok(report) if report["version"] == 1 => format!("{:#}\n", without_fleet_fields(report)),
        _ => outcome.stdout,
    };
    Outcome {
        code: outcome.code,
        stdout: ENVIRONMENT_IN_TEXT.replace_all(&stdout, "").into_owned(),
        stderr: ENVIRONMENT_IN_TEXT.replace_all(&outcome.stderr, "").into_owned(),
    }
}

fn without_fleet_fields(mut report: Value) -> Value {
    let fields = report.as_object_mut().unwrap();
    fields.remove("environments");
    for entries in fields.values_mut().filter_map(Value::as_array_mut) {
        entries.retain(|entry| entry["message"] != ROLLOUT_SUMMARY);
        for entry in entries.iter_mut().filter_map(Value::as_object_mut) {
            entry.remove("environment");
            entry.remove("server");
        }
    }
    report
}
