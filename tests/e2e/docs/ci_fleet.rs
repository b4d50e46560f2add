//! The fleet's commands, the job for forks and the Argo CD plugin of `docs/ci.md`, read from the page itself.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::programs::{commit, offline};
use crate::harness::{Edit, Outcome, Sandbox, Scenario, project_file};

/// The code blocks of one section.
fn blocks(heading: &str) -> Vec<String> {
    let page = std::fs::read_to_string(project_file("docs/ci.md")).unwrap();
    let section = page.split(&format!("\n## {heading}\n")).nth(1).unwrap().split("\n## ").next().unwrap();
    section.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1.into()).collect()
}

fn shell(sandbox: &Sandbox, folder: &str, script: &str, variables: &[(&str, &str)]) -> Outcome {
    let ours = Path::new(env!("CARGO_BIN_EXE_kubemeld")).parent().unwrap().display();
    let mut command = Command::new("sh");
    command
        .args(["-ec", script])
        .current_dir(sandbox.path(folder))
        .env_clear()
        .envs(variables.iter().copied());
    command
        .env("PATH", format!("{ours}:{}", std::env::var("PATH").unwrap()))
        .env("HOME", sandbox.path("home"));
    command.env("KUBECONFIG", sandbox.path("kubeconfig")).output().unwrap().into()
}

fn copy_example(sandbox: &Sandbox) {
    shell(sandbox, "", "cp -R \"$EXAMPLE\"/. .", &[("EXAMPLE", &project_file("examples/fleet"))]).succeeds();
}

#[test]
fn the_pipeline_plans_what_has_changed_and_rolls_it_out() {
    let s = Scenario::new();
    s.set_kubeconfig("/contexts/0/name", "kubemeld-demo");
    s.sandbox.file(".gitignore", "/home\n");
    commit(&s.sandbox);
    copy_example(&s.sandbox);
    let [plan, apply] = <[String; 2]>::try_from(blocks("A fleet")).unwrap();
    let step = |script: &str| shell(&s.sandbox, "", script, &[("BASE", "HEAD")]);
    let greeter = |name: &str| deployment("greeter").with("/metadata/namespace", format!("greeter-{name}"));

    step(&plan).is_silent();
    assert!(s.sandbox.read("report.md").contains("9 to create"));
    std::thread::scope(|scope| {
        let applying = scope.spawn(|| step(&apply));
        for name in ["canary", "france", "spain"] {
            crate::harness::eventually("the write", || s.exists(&greeter(name)).then_some(()));
            assert!(name != "canary" || !s.exists(&greeter("spain")));
            let counts = json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1});
            s.set_status(&greeter(name), counts);
        }
        applying.join().unwrap().succeeds();
    });

    commit(&s.sandbox);
    step(&plan).is_silent();
    step(&apply).is_silent();
    assert_eq!(s.sandbox.read("report.md"), "");
}

#[test]
fn the_plugin_prints_objects_with_their_namespace_or_fails() {
    let sandbox = Sandbox::new();
    copy_example(&sandbox);
    sandbox.file("plugin.yaml", &blocks("Argo CD")[0]);
    let plugin: Value = offline(&sandbox, "eval -o json plugin.yaml").succeeds().stdout.parse().unwrap();
    assert_eq!(plugin["spec"]["generate"]["command"], json!(["sh", "-ec"]));
    let generate = |folder: &str, namespace: &str, input: &str| {
        let variables = [
            ("ARGOCD_APP_NAMESPACE", namespace),
            ("ARGOCD_ENV_INPUT", input),
            ("KUBE_VERSION", "1.34.3"),
            ("KUBE_API_VERSIONS", "v1"),
        ];
        shell(&sandbox, folder, plugin.text("/spec/generate/args/0"), &variables)
    };
    assert_eq!(
        generate("environments/spain", "greeter-spain", "").succeeds().stdout.matches("\nkind: ").count(),
        3
    );
    generate("environments/spain", "other", "").fails_with(&["contradicts"]);

    sandbox.file(
        "web/my app.jsonnet",
        format!("{} + {{ data: {{ version: std.extVar('KUBE_VERSION') }} }}", config_map("web")),
    );
    let shown = generate("web", "shop", "my app.jsonnet");
    assert!(
        shown.succeeds().stdout.contains("namespace: shop") && shown.stdout.contains("1.34.3"),
        "{shown}"
    );
    sandbox.file("web/my app.jsonnet", "{}");
    assert_eq!(generate("web", "shop", "my app.jsonnet").fails_with(&["no object"]).stdout, "");
}

#[test]
fn the_job_for_forks_needs_no_cluster() {
    let sandbox = Sandbox::new();
    sandbox.file("check.yaml", &blocks("A job for forks")[0]);
    let workflow: Value = offline(&sandbox, "eval -o json check.yaml").succeeds().stdout.parse().unwrap();
    sandbox.file("cluster.schemas", std::fs::read(project_file("testdata/schemas-v1.json")).unwrap());
    let check = |name: &str| {
        sandbox.config([config_map(name)]);
        commit(&sandbox);
        let steps = workflow["jobs"]["check"]["steps"].as_array().unwrap();
        shell(&sandbox, "", steps.last().unwrap().text("/run"), &[("GITHUB_STEP_SUMMARY", "summary.md")])
    };
    assert!(check("Web_1").exits(1).stdout.starts_with("::error file=app.jsonnet,line="));
    check("web").is_silent();
    assert!(sandbox.read("summary.md").contains("1 to create, 1 to delete"));
}
