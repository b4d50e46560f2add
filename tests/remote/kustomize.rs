//! Kustomizations as inputs, natives and imports.

use rstest::rstest;

use crate::harness::{Sandbox, Site};

const SETTINGS: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\n";

fn with_overlay() -> Sandbox {
    let project = Sandbox::bare();
    project
        .write("base/kustomization.yaml", "resources: [web.yaml]")
        .write("base/web.yaml", SETTINGS)
        .write("prod/kustomization.yaml", "resources: [../base]\nnamePrefix: prod-");
    project
}

#[rstest]
fn a_folder_is_an_input(#[values("kustomize", "kubectl")] program: &str) {
    let shown = with_overlay().install(&[program]).run_line("show -o json prod").json();
    assert_eq!(shown["metadata"]["name"], "prod-web");
}

#[test]
fn kustomize_comes_before_kubectl() {
    let project = with_overlay();
    project.install(&["kustomize"]).program("kubectl", "exit 1");
    assert_eq!(project.run_line("show -o json base").json()["metadata"]["name"], "web");
}

#[test]
fn the_native_keys_objects_as_tanka_does() {
    let code = "std.native('kustomizeBuild')('prod', { calledFrom: std.thisFile })";
    let built = with_overlay().install(&["kustomize"]).eval(code, "").json();
    assert_eq!(built["config_map_prod_web"]["kind"], "ConfigMap", "{built}");
}

#[test]
fn failures_say_why() {
    let project = with_overlay();
    project.run_line("show prod").fails_with(&["`kustomize`", "`kubectl`", "PATH"]);
    project.run_line("show bin").fails_with(&["no kustomization.yaml"]);
    project.install(&["kustomize"]).write("base/kustomization.yaml", "resources: [absent.yaml]");
    project.run_line("show prod").fails_with(&["prod", "absent.yaml"]);
}

#[test]
fn a_remote_kustomization_is_an_import_that_the_lock_covers() {
    let (project, site) = (with_overlay(), Site::new());
    project.install(&["kustomize", "git", "basename", "sed", "uname"]);
    let publish = |steps: &[&str]| {
        for step in steps {
            let mut git = project.isolated("git");
            git.args(["-c", "user.name=Ann", "-c", "user.email=ann@example.com"]).args(step.split(' '));
            assert!(git.output().unwrap().status.success(), "git {step}");
        }
    };
    publish(&["init", "add base prod", "commit -m one", "tag v1"]);
    // Git reads the repository in place of the URL, since a plain web server cannot serve a shallow fetch.
    let url = format!("{}/org/repo", site.url.replace("http:", "https:"));
    project.write(
        "home/.gitconfig",
        format!("[url \"file://{}\"]\ninsteadOf = {url}\n", project.path("").display()),
    );
    let code = format!("(import 'kustomize+{url}//prod?ref=v1')[0].metadata.name");
    assert_eq!(project.eval(&code, "").json(), "prod-web");

    project.run_line("lock main.jsonnet").succeeds();
    project.write("base/web.yaml", SETTINGS.replace("web", "other"));
    publish(&["commit -am two", "tag -f v1"]);
    project.eval(&code, "").fails_with(&["content has changed"]);
    assert_eq!(project.eval(&code, "--offline").json(), "prod-web");
}

#[test]
fn in_one_run_the_native_follows_the_dialect_and_an_input_does_not() {
    let project = with_overlay();
    // The real program quotes whatever the two would read differently.
    project.program("kustomize", "echo '{apiVersion: a/v1, kind: Widget, metadata: {name: w}, switch: on}'");
    let built = "std.native('kustomizeBuild')(path='prod', opts={ CALLEDFROM: std.thisFile }).widget_w";
    project.write("main.jsonnet", format!("{built} {{ metadata: {{ name: 'native' }} }}"));
    let outcome = project.run_line("show --dialect tanka prod main.jsonnet");
    let switches = outcome.succeeds().stdout.lines().filter(|line| line.starts_with("switch"));
    assert_eq!(Vec::from_iter(switches), ["switch: true", "switch: \"on\""]);
}

#[test]
fn in_tankas_dialect_a_path_climbs_out_of_a_link_and_not_its_target() {
    let project = with_overlay();
    let code = "std.native('kustomizeBuild')('../prod', { calledFrom: std.thisFile })";
    project.install(&["kustomize"]).write("far/away/main.libsonnet", code);
    std::os::unix::fs::symlink("far/away", project.path("near")).unwrap();
    let built = project.eval("import 'near/main.libsonnet'", "--dialect tanka").json();
    assert_eq!(built["config_map_prod_web"]["kind"], "ConfigMap", "{built}");
}

#[rstest]
fn no_error_holds_a_value(
    #[values(
        ("secretGenerator: [{name: s, literals: [hunter2]}]", ""),
        ("secretGenerator: [{name: s, files: [a=hunter2=]}]", ""),
        ("resources: [s.yaml]", "*hunter2"),
        ("resources: [s.yaml]", "!!int hunter2"),
        ("resources: [s.yaml]", "{{hunter2}}"),
        ("resources: [s.yaml]\npatches: [{patch: 'stringData: {a: hunter2}'}]", "b"),
        ("resources: [s.yaml]\npatchesStrategicMerge: ['stringData: {a: hunter2}']", "b"),
        ("resources: [s.yaml]\nreplacements: [{source: {fieldPath: stringData.a.b}, targets: [{select: {}}]}]", "hunter2"),
        ("resources: [s.yaml]\nreplacements: [{source: {fieldPath: stringData.a, options: {delimiter: /, index: 3}}, targets: [{select: {}}]}]", "hunter2")
    )]
    files: (&str, &str),
) {
    let project = Sandbox::bare();
    let secret =
        format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\nstringData: {{a: {}}}", files.1);
    project.install(&["kustomize"]).write("app/kustomization.yaml", files.0).write("app/s.yaml", secret);
    let text = project.run_line("show app").fails_with(&["kustomize failed"]).text();
    assert!(!text.contains("hunter"), "{text}");
}

/// What local code gives to a remote function, what that asks for, and whether it may.
#[rstest]
#[case("std.thisFile, 'prod'", "from, path", true)]
#[case("std.thisFile, ''", "from, './' + 'prod'", true)]
#[case("std.thisFile, '../common/'", "from, path + 'web'", true)]
#[case("'app/', 'prod'", "from, path", true)]
#[case("std.thisFile, 'prod'", "from, '../common/web'", false)]
#[case("std.thisFile, '../common/'", "from, path + '../common/web'", false)]
#[case("std.thisFile, 'prod'", "from + '/../../common/x', 'web'", false)]
#[case("0, 0", "'app/main.jsonnet', 'prod'", false)]
#[case("0, 0", "'file://TOP/app/main.jsonnet', 'prod'", false)]
#[case("'app/', 0", "from, 'prod'", false)]
fn remote_code_renders_only_what_it_was_handed(
    #[case] given: &str,
    #[case] asked: &str,
    #[case] is_allowed: bool,
) {
    let (project, site) = (Sandbox::bare(), Site::new());
    for folder in ["app/prod", "common/web"] {
        project
            .write(&format!("{folder}/kustomization.yaml"), "resources: [web.yaml]")
            .write(&format!("{folder}/web.yaml"), SETTINGS);
    }
    project.write(
        "vendor/build.libsonnet",
        "function(from, path) std.native('kustomizeBuild')(path, { calledFrom: from })",
    );
    let asked = asked.replace("TOP/", &project.path("").display().to_string());
    site.write("/a", &format!("function(from, path) (import 'build.libsonnet')({asked})"));
    project.install(&["kustomize"]).write("app/main.jsonnet", format!("(import '{}/a')({given})", site.url));

    let outcome = project.run_line("show app/main.jsonnet -J vendor");

    assert_eq!([outcome.code == 0, !outcome.stderr.contains("handed")], [is_allowed; 2], "{outcome}");
}
