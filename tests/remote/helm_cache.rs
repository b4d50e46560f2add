//! When helm runs: side by side, and not at all for a rendering that the cache has.

use std::fs;

use rstest::rstest;

use crate::harness::{Sandbox, tool};

const SETTINGS: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {word: '{{ tpl .Values.word . }}'}}";

/// A project whose helm runs `code` in the shell before each rendering.
fn project(code: &str) -> Sandbox {
    let project = Sandbox::bare();
    project.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    project.write("web/values.yaml", "word: one").write("web/templates/a.yaml", SETTINGS).write("runs", "");
    let helm = tool("helm");
    project
        .program("helm", &format!("if [ $1 = template ]; then {code}; fi; exec '{}' \"$@\"", helm.display()));
    project
}

fn call(name: &str, options: &str) -> String {
    format!("std.native('helmTemplate')('{name}', 'web', {{ calledFrom: std.thisFile, {options} }})")
}

/// The word that the chart gives, and whether helm has run for it.
fn render(project: &Sandbox, options: &str) -> (String, bool) {
    project.write("runs", "");
    let word = project.eval(&call("shop", options), "").json()["config_map_a"]["data"]["word"].clone();
    (word.as_str().unwrap().into(), !project.read("runs").is_empty())
}

#[test]
fn a_repeated_rendering_comes_from_the_cache_until_an_input_changes() {
    let project = project("echo >>runs");
    assert_eq!(render(&project, ""), ("one".into(), true));
    assert_eq!(render(&project, ""), ("one".into(), false));

    project.write("web/values.yaml", "word: two");
    assert_eq!(render(&project, ""), ("two".into(), true));
    assert_eq!(render(&project, "values: { word: '{{ .Release.Namespace }}' }"), ("default".into(), true));
    assert_eq!(
        render(&project, "values: { word: '{{ .Release.Namespace }}' }, namespace: 'b'"),
        ("b".into(), true)
    );
    project.program("helm", &format!("echo >>runs; exec '{}' \"$@\"", tool("helm-3").display()));
    let version = "values: { word: '{{ .Capabilities.HelmVersion.Version | trunc 2 }}' }";
    assert_eq!(render(&project, version).0, "v3");
    project.program("helm", &format!("echo >>runs; exec '{}' \"$@\"", tool("helm").display()));
    assert_ne!(render(&project, version).0, "v3");
}

#[test]
fn a_damaged_cache_only_misses() {
    let project = project("echo >>runs");
    render(&project, "");
    render(&project, "values: { word: 'two' }");
    let entries = project.path("home/.cache/kubemeld/charts-v1").read_dir().unwrap();
    let files = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    let texts = Vec::from_iter(files.iter().map(|file| fs::read_to_string(file).unwrap()));

    for damaged in
        [[&texts[1], &texts[0]].map(String::from), [0, 1].map(|at| texts[at].replace("one", "six"))]
    {
        for (file, text) in files.iter().zip(damaged) {
            fs::write(file, text).unwrap();
        }
        assert_eq!(render(&project, ""), ("one".into(), true));
    }
}

#[rstest]
#[case::random("web/values.yaml", "word: '{{ randAlpha 9 }}'", "")]
#[case::clock_in_the_values("other", "", "values: { word: '{{ now | date `2006` }}' }")]
#[case::secret("web/templates/b.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: b}}", "")]
#[case::listed_secret(
    "web/templates/b.yaml",
    "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret}]}",
    "nameFormat: 'config_map_{{ or .metadata.name `b` }}'"
)]
fn what_may_vary_or_holds_a_secret_is_not_cached(
    #[case] file: &str,
    #[case] text: &str,
    #[case] options: &str,
) {
    let project = project("echo >>runs");
    project.write(file, text);
    render(&project, options);
    assert!(!project.path("home/.cache/kubemeld/charts-v1").exists());
}

#[test]
fn a_packed_subchart_that_may_vary_is_not_cached() {
    let project = project("echo >>runs");
    project
        .write("part/Chart.yaml", "{apiVersion: v2, name: part, version: 1.0.0}")
        .write("web/charts/.keep", "");
    project.write(
        "part/templates/b.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ uuidv4 }}'}}",
    );
    project.tar("-czf web/charts/part.tgz part");
    render(&project, "");
    assert!(render(&project, "").1);
}

#[test]
fn charts_are_rendered_side_by_side_and_traces_are_printed_once() {
    // Each run waits for the other to start, and so would time out alone.
    let project = project("echo >>runs; until [ $(wc -l <runs) -ge 2 ]; do sleep 0.05; done");
    project.install(&["wc", "sleep"]);
    let patched = format!("{} {{ config_map_a: super.config_map_a }}", call("a", ""));
    project.write("main.jsonnet", format!("std.trace('once', {{ a: {patched}, b: {} }})", call("b", "")));

    let shown = project.run_line("show main.jsonnet --request-timeout 10s");

    assert_eq!(shown.succeeds().stderr.matches("once").count(), 1, "{shown}");
}
