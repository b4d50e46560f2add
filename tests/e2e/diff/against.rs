//! `diff --against`, with the real git and no cluster.

use std::fs;

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::environments::{entry_point, environment, inline};
use crate::harness::objects::*;
use crate::harness::programs::{commit, program, words};
use crate::harness::{Edit, Outcome, Sandbox, tools};

fn diff(sandbox: &Sandbox, line: &str) -> Outcome {
    sandbox
        .kubemeld(&words("diff --against HEAD"))
        .args(words(line))
        .env("PATH", tools::path_with("helm"))
        .run()
}

fn changed(before: impl IntoIterator<Item = Value>, after: impl IntoIterator<Item = Value>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config(before);
    commit(&sandbox);
    sandbox.config(after);
    sandbox
}

fn summary(sandbox: &Sandbox, line: &str) -> Vec<String> {
    let outcome = diff(sandbox, &format!("-o summary {line}"));
    outcome.differs().stdout.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
}

fn coloured(code: &str) -> String {
    format!("{} + {{ data: {{ colour: {code} }} }}", config_map("a"))
}

#[test]
fn it_marks_what_diff_would_and_leaves_the_checkout_alone() {
    let word = |word| secret("login").with("/stringData/word", word);
    let image = "/spec/template/spec/containers/0/image";
    let sandbox = changed(
        [deployment("web"), job("once"), word("hunter-old"), config_map("dropped"), config_map("same")],
        [
            deployment("web").with(image, "new"),
            job("once").with(image, "new"),
            word("hunter-new"),
            config_map("Web_1"),
            config_map("same"),
        ],
    );
    sandbox.file("staged", "");
    program(&sandbox, "git", "add staged").succeeds();
    let state = || {
        (program(&sandbox, "git", "status --short").stdout, program(&sandbox, "git", "worktree list").stdout)
    };
    let before = state();

    let lines = summary(&sandbox, "app.jsonnet -n shop");

    let expected = [
        "delete configmaps shop.dropped (left the config, and is not collected)",
        "update jobs shop.once (server:1 -> new; will be refused as immutable)",
        "update deployments shop.web (restarts pods; server:1 -> new)",
        "create configmaps shop.Web_1 (will be refused: metadata.name",
        "update secrets shop.login",
    ];
    assert!(
        lines.len() == 5 && lines.iter().zip(expected).all(|(line, start)| line.starts_with(start)),
        "{lines:?}"
    );
    for form in ["text", "markdown", "json"] {
        let text = diff(&sandbox, &format!("app.jsonnet -o {form}")).differs().text();
        assert!(
            text.contains("dropped")
                && !text.contains("will be deleted")
                && !text.contains("hunter")
                && !text.contains(&base64("hunter-old")),
            "{text}"
        );
    }
    assert!(
        diff(&sandbox, "app.jsonnet --gc-tag a --exit-zero")
            .succeeds()
            .stdout
            .contains("deleted by garbage collection")
    );
    assert!(summary(&sandbox, "app.jsonnet --force -t job/once")[0].starts_with("recreate jobs"));
    diff(&sandbox, "app.jsonnet --preflight").fails_with(&["metadata.name", "immutable", "app.jsonnet:"]);
    diff(&sandbox, "app.jsonnet -t configmap/same").is_silent();
    assert_eq!(state(), before);
}

#[test]
fn to_spell_out_a_default_restarts_nothing() {
    let with = |fields| workload("StatefulSet", "db").with_fields("/spec/template/spec/containers/0", fields);
    let plain = with(json!({"resources": {"limits": {"cpu": 1}}}));
    let spelt = with(json!({"resources": {"limits": {"cpu": "1000m"}}, "terminationMessagePolicy": "File"}));
    let sandbox = changed([plain], [spelt.with("/spec/podManagementPolicy", "OrderedReady")]);
    assert_eq!(summary(&sandbox, "app.jsonnet"), ["update statefulsets default.db"]);
}

#[rstest]
#[case::library("import 'colour.libsonnet'", "lib/colour.libsonnet", "")]
#[case::flag("import 'colour.libsonnet'", "other/colour.libsonnet", " -J TOP/other")]
#[case::absolute("import 'TOP/colour.libsonnet'", "colour.libsonnet", "")]
#[case::variable("std.extVar('colour')", "colour.libsonnet", " --ext-code-file colour=colour.libsonnet")]
#[case::chart(
    "std.objectValues(std.native('helmTemplate')('a', 'chart', { calledFrom: std.thisFile }))[0].data.colour",
    "chart/colour",
    ""
)]
#[case::rooted(
    "std.objectValues(std.native('helmTemplate')('a', 'chart', { calledFrom: std.extVar('root') }))[0].data.colour",
    "chart/colour",
    " -V root=TOP/"
)]
fn the_revision_has_its_own_files(
    #[case] code: &str,
    #[case] file: &str,
    #[case] flags: &str,
    #[values("app.jsonnet", "TOP/app.jsonnet")] input: &str,
) {
    let sandbox = Sandbox::new();
    let placed = |text: &str| text.replace("TOP", sandbox.path("").to_str().unwrap().trim_end_matches('/'));
    sandbox.file("jsonnetfile.json", "{}");
    sandbox.file(".gitattributes", "* export-ignore");
    sandbox.file("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    sandbox.file(
        "chart/templates/a.yaml",
        config_map("a").with("/data/colour", "{{ .Files.Get `colour` | trimAll `'` }}").to_string(),
    );
    sandbox.file("app.jsonnet", placed(&coloured(code)) + " + { data+: { file: std.thisFile } }");
    sandbox.file(file, "'red'");
    commit(&sandbox);
    let line = placed(&format!("{input}{flags}"));
    diff(&sandbox, &line).is_silent();
    sandbox.file(file, "'blue'");
    let outcome = diff(&sandbox, &line);
    assert!(outcome.differs().stdout.starts_with("--- HEAD configmaps"), "{outcome}");
    assert_eq!([outcome.diff_lines('-'), outcome.diff_lines('+')], [["colour: red"], ["colour: blue"]]);
}

#[test]
fn a_file_that_git_ignores_serves_both_sides() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "local.txt").write("local.txt", "!").write("own/a", "'red'");
    sandbox.file("app.jsonnet", coloured("(import 'own/a') + importstr 'local.txt'"));
    commit(&sandbox);
    sandbox.file("own/a", "'blue'");
    assert_eq!(diff(&sandbox, "app.jsonnet").differs().diff_lines('-'), ["colour: red!"]);
}

#[test]
fn a_submodule_is_as_it_was_too() {
    let sandbox = Sandbox::new();
    let set = |colour: &str| {
        sandbox.file("module/colour", colour);
        for line in
            ["init -q", "add -A", "-c user.name=test -c user.email=test@example.com commit -qm change"]
        {
            program(&sandbox, "git", &format!("-C module {line}")).succeeds();
        }
    };
    set("red");
    sandbox.file("app.jsonnet", coloured("importstr 'module/colour'"));
    commit(&sandbox);
    set("blue");
    assert_eq!(diff(&sandbox, "app.jsonnet").differs().diff_lines('-'), ["colour: red"]);
    fs::remove_dir_all(sandbox.path("module")).unwrap();
    sandbox.config([config_map("a")]);
    diff(&sandbox, "app.jsonnet").fails_with(&["the submodule module is not checked out"]);
}

#[rstest]
fn a_link_leads_where_it_did(
    #[values("", "TOP")] target: &str,
    #[values("current", "TOP/current/a.yaml")] input: &str,
) {
    let sandbox = Sandbox::new();
    let top = sandbox.path("").canonicalize().unwrap();
    let link = |name: &str| {
        sandbox.file(&format!("{name}/a.yaml"), config_map("a").with("/data/colour", name).to_string());
        let _ = fs::remove_file(sandbox.path("current"));
        std::os::unix::fs::symlink(
            if target.is_empty() { name.into() } else { top.join(name) },
            sandbox.path("current"),
        )
        .unwrap();
    };
    link("red");
    commit(&sandbox);
    link("blue");
    sandbox.file("red/a.yaml", config_map("a").with("/data/colour", "blue").to_string());
    assert_eq!(
        diff(&sandbox, &input.replace("TOP", top.to_str().unwrap())).differs().diff_lines('-'),
        ["colour: red"]
    );
}

#[test]
fn neither_a_hooks_variables_nor_a_sparse_checkout_is_a_change() {
    let sandbox = Sandbox::new();
    for name in ["a", "b"] {
        environment(&sandbox, name, config_map(name), json!({}));
    }
    commit(&sandbox);
    program(&sandbox, "git", "sparse-checkout set environments/a").succeeds();
    let line = words("diff --each environments --against HEAD");
    sandbox.kubemeld(&line).env("GIT_DIR", ".git").env("GIT_INDEX_FILE", ".git/index").run().is_silent();
}

#[test]
fn an_input_that_git_ignores_is_refused() {
    let sandbox = changed([], []);
    sandbox.file(".gitignore", "made.yaml");
    diff(&sandbox, sandbox.file("made.yaml", config_map("a").to_string()))
        .fails_with(&["git ignores made.yaml"]);
}

#[rstest]
fn a_service_cannot_become_headless_or_stop(#[values(false, true)] was: bool) {
    let side = |is: bool| [service("web").with("/spec/clusterIP", is.then_some("None"))];
    assert_eq!(
        summary(&changed(side(was), side(!was)), "app.jsonnet"),
        ["update services default.web (will be refused as immutable)"]
    );
}

#[test]
fn an_input_may_be_new_or_gone_and_the_checkout_may_lie_below() {
    let sandbox = Sandbox::new();
    sandbox.file("repo/old.yaml", config_map("old").to_string());
    for line in [
        "init -q",
        "add -A",
        "-c user.name=test -c user.email=test@example.com commit -qm change",
        "mv old.yaml new.yaml",
    ] {
        program(&sandbox, "git", &format!("-C repo {line}")).succeeds();
    }
    assert_eq!(summary(&sandbox, "repo/new.yaml"), ["create configmaps default.old"]);
    assert!(summary(&sandbox, "repo/old.yaml")[0].starts_with("delete configmaps default.old"));
    diff(&sandbox, "repo/old.yaml repo/new.yaml").is_silent();
    diff(&sandbox, "repo/typo.yaml").fails_with(&["typo.yaml"]);
    diff(&sandbox, &format!("repo/new.yaml {}", sandbox.config([config_map("a")])))
        .fails_with(&["not in the checkout"]);
}

#[test]
fn environments_come_go_move_and_fail_each_on_its_own() {
    let sandbox = Sandbox::new();
    let write = |name: &str, source: String, server: &str| {
        environment(&sandbox, name, source, json!({"spec": {"apiServer": server, "namespace": name}}));
    };
    for name in ["changed", "gone", "moved", "same"] {
        write(name, config_map("a").to_string(), "a.test");
    }
    write("mended", "error 'was broken'".into(), "a.test");
    sandbox.file("environments/inline/main.jsonnet", inline("eu", json!({}), config_map("a")));
    commit(&sandbox);
    write("changed", coloured("'blue'"), "a.test");
    write("moved", config_map("a").to_string(), "b.test");
    write("mended", config_map("a").to_string(), "a.test");
    sandbox.file("environments/inline/main.jsonnet", inline("us", json!({}), config_map("a")));
    fs::remove_dir_all(sandbox.path("environments/gone")).unwrap();

    let outcome = diff(&sandbox, "--each environments -o json");

    let report: Value = outcome
        .fails_with(&["[environments/mended at a.test] at HEAD", "was broken", "another cluster"])
        .stdout
        .parse()
        .unwrap();
    let changes = report["objects"].as_array().unwrap().iter().map(|one| {
        format!("{} {}", one.text("/action"), one.text("/environment").replace("environments/", ""))
    });
    // The environment `eu` is renamed to `us`, and its object stays where it is.
    let expected =
        ["update changed", "create moved", "unchanged same", "unchanged us", "delete gone", "delete moved"];
    assert_eq!(Vec::from_iter(changes), expected);
    assert!(
        diff(&sandbox, "--each environments -o markdown")
            .exits(1)
            .stdout
            .contains("| `environments/same` | `https://a.test` | unchanged |")
    );
    assert_eq!(summary(&sandbox, "--each environments --name environments/changed").len(), 1);
    assert_eq!(summary(&sandbox, "environments/inline --name us"), ["create configmaps default.a"]);
}

#[rstest]
fn a_revision_is_only_ever_a_revision(
    #[values("absent", "--output=stolen", "--index-output=stolen", "HEAD..HEAD", "")] revision: &str,
) {
    let sandbox = changed([config_map("a")], []);
    sandbox.run(&["diff", "app.jsonnet", &format!("--against={revision}")]).fails_with(&["--against"]);
    assert!(!sandbox.path("stolen").exists());
}

#[rstest]
#[case("diff app.jsonnet --against HEAD --save-plan a.plan", 2)]
#[case("diff app.jsonnet --against HEAD --diff-strategy all", 2)]
#[case("diff app.jsonnet --kube-version 1.34", 2)]
#[case("diff - --against HEAD", 1)]
fn what_cannot_be_honoured_is_refused(#[case] line: &str, #[case] code: i32) {
    let outcome = changed([config_map("a")], []).run(&words(line));
    assert!(outcome.exits(code).stderr.contains("--against"), "{outcome}");
}

#[rstest]
fn the_base_revisions_checkout_is_removed(#[values(false, true)] is_interrupted: bool) {
    let sandbox = changed([config_map("a")], [config_map("b")]);
    let scratch = tempfile::tempdir().unwrap();
    // The filter's parent is kubemeld.
    sandbox.file("stop.sh", "kill -INT \"$1\"; exec sleep 5 >/dev/null 2>&1");
    let filter = if is_interrupted { "exec sh stop.sh $PPID" } else { "cat" };

    let outcome = sandbox
        .kubemeld(&words("diff --against HEAD app.jsonnet --filter"))
        .args([filter])
        .env("TMPDIR", scratch.path())
        .run();

    if is_interrupted {
        outcome.fails_with(&["interrupted"])
    } else {
        outcome.differs()
    };
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
    assert!(sandbox.path("app.jsonnet").exists());
}

#[test]
fn an_excluded_environment_with_the_name_of_a_selected_one_is_not_shown() {
    let sandbox = Sandbox::new();
    sandbox.file("jsonnetfile.json", "{}");
    let write = |name: &str| {
        let [eu, us] = ["eu", "us"].map(|region| {
            let head = json!({"metadata": {"labels": {"region": region}}, "spec": {"apiServer": format!("{region}.test")}});
            inline("shop", head, config_map(name))
        });
        sandbox.file("environments/shop/main.jsonnet", format!("[{eu}, {us}]"));
    };
    write("old");
    commit(&sandbox);
    diff(&sandbox, "--each environments -l region=eu").is_silent();

    write("new");
    let lines = summary(&sandbox, "--each environments -l region=eu");
    assert_eq!(lines.len(), 2, "{lines:?}");
    assert!(lines.iter().all(|line| line.contains("eu.test")), "{lines:?}");
}

#[test]
fn an_object_of_an_unknown_kind_lies_in_its_environments_namespace() {
    let sandbox = Sandbox::new();
    let monitor = object("example.com/v1", "Monitor", "web");
    let write = |name: &str, objects: &[Value]| {
        entry_point(&sandbox, name, json!({"context": "prod", "namespace": name, "gcTag": name}), objects);
    };
    write("a", &[config_map("a"), monitor.clone()]);
    write("b", &[config_map("b"), monitor.clone()]);
    write("c", &[config_map("c")]);
    commit(&sandbox);
    diff(&sandbox, "--each fleet").exits(0);

    write("b", &[config_map("b")]);
    write("c", &[config_map("c"), monitor]);
    assert_eq!(summary(&sandbox, "--each fleet"), ["delete monitors web [b]", "create monitors web [c]"]);
}

#[rstest]
fn an_object_is_the_same_with_and_without_its_crd(
    #[values("Namespaced", "Cluster")] scope: &str,
    #[values(false, true)] is_added: bool,
) {
    let kind = crd("shop", "Crate", json!({})).with("/spec/scope", scope);
    let one = instance(&kind, "one", json!({}));
    let with_crd = vec![kind, one.clone()];
    let sandbox = if is_added { changed([one], with_crd) } else { changed(with_crd, [one]) };
    let lines = summary(&sandbox, "app.jsonnet --gc-tag shop");
    assert!(lines.iter().all(|line| line.contains("customresourcedefinitions")), "{lines:?}");
}
