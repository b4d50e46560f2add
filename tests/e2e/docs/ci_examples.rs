//! The Argo CD plugin and the job for forks, in `examples/ci`.

use serde_json::json;

use crate::harness::objects::*;
use crate::harness::programs::{bash, commit, outcome_of, project_yaml};
use crate::harness::{Edit, Sandbox, project_file};

#[test]
fn the_guide_shows_the_example_pipelines() {
    let read = |path| std::fs::read_to_string(project_file(path)).unwrap();
    for example in ["examples/ci/github.yml", "examples/ci/gitlab.yml"] {
        assert!(read("docs/guides/ci.md").contains(&read(example)), "{example}");
    }
}

#[test]
fn the_plugin_prints_objects_with_their_namespace_or_fails() {
    let sandbox = Sandbox::new();
    let plugin = project_yaml("examples/ci/argo-cd-plugin.yaml");
    assert_eq!(plugin["spec"]["generate"]["command"], json!(["sh", "-ec"]));
    let generate = |folder: &str, input: &str| {
        let mut command = bash(&sandbox, "sh -ec \"$SCRIPT\"");
        command.current_dir(sandbox.path(folder)).envs([
            ("SCRIPT", plugin.text("/spec/generate/args/0")),
            ("ARGOCD_APP_NAMESPACE", "destination"),
            ("ARGOCD_ENV_INPUT", input),
            ("KUBE_VERSION", "1.34.3"),
            ("KUBE_API_VERSIONS", "v1"),
        ]);
        outcome_of(&mut command)
    };
    let spain = generate(&project_file("examples/fleet/environments/spain"), "");
    assert_eq!(spain.succeeds().stdout.matches("\n  namespace: greeter-spain\n").count(), 2);

    let web = format!("{} + {{ data: {{ version: std.extVar('KUBE_VERSION') }} }}", config_map("web"));
    for (settings, namespace) in
        [("", "destination"), ("gcTag: 'a'", "destination"), ("namespace: 'shop'", "shop")]
    {
        sandbox.file("web/my app.jsonnet", format!("{{ kubemeld:: {{ {settings} }}, web: {web} }}"));
        let shown = generate("web", "my app.jsonnet");
        assert!(shown.succeeds().stdout.contains(&format!("namespace: {namespace}")), "{shown}");
        assert!(shown.stdout.contains("1.34.3"), "{shown}");
    }
    sandbox.file("plain/main.jsonnet", &web);
    assert!(generate("plain", "main.jsonnet").succeeds().stdout.contains("namespace: destination"));
    sandbox.file("web/my app.jsonnet", "{}");
    assert_eq!(generate("web", "my app.jsonnet").fails_with(&["no object"]).stdout, "");
}

#[test]
fn the_job_for_forks_needs_no_cluster() {
    let sandbox = Sandbox::new();
    let workflow = project_yaml("examples/ci/github-forks.yml");
    sandbox.file("cluster.schemas", std::fs::read(project_file("testdata/schemas-v1.json")).unwrap());
    let check = |name: &str| {
        sandbox.config([config_map(name)]);
        commit(&sandbox);
        let steps = workflow["jobs"]["check"]["steps"].as_array().unwrap();
        outcome_of(
            bash(&sandbox, steps.last().unwrap().text("/run")).env("GITHUB_STEP_SUMMARY", "summary.md"),
        )
    };
    assert!(check("Web_1").exits(1).stdout.starts_with("::error file=app.jsonnet,line="));
    check("web").is_silent();
    assert!(sandbox.read("summary.md").contains("1 to create, 1 to delete"));
}
