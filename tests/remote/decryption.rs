//! Remote code, and what SOPS has encrypted.

use rstest::rstest;
use serde_json::json;

use crate::harness::{Outcome, Sandbox, Site, tool};

const DECRYPT: &str = "(import 'kubemeld.libsonnet').decrypt";

/// With `lib/secrets.json`, which its own key opens.
fn project() -> Sandbox {
    let project = Sandbox::bare();
    let run = |program: &str, line: &str| {
        let outcome = Outcome::from(project.isolated(tool(program)).args(line.split(' ')).output().unwrap());
        outcome.succeeds().stdout.trim().to_owned()
    };
    project.install(&["sops"]).write("lib/secrets.json", json!({"token": "hunter"}).to_string());
    project.write("lib/opened.libsonnet", format!("{DECRYPT}(importstr 'secrets.json')"));
    project.write("lib/text.libsonnet", "importstr 'secrets.json'");
    run("age-keygen", "-o key");
    run("sops", &format!("-e -i --age {} lib/secrets.json", run("age-keygen", "-y key")));
    project
}

fn eval(project: &Sandbox, input: &str) -> Outcome {
    project
        .command(&format!("eval -o json -J lib {input}"))
        .env("SOPS_AGE_KEY_FILE", "key")
        .output()
        .unwrap()
        .into()
}

#[rstest]
#[case::itself(&format!("{DECRYPT}(importstr 'secrets.json')"))]
#[case::through_a_library("import 'opened.libsonnet'")]
#[case::by_its_text(&format!("{DECRYPT}(import 'text.libsonnet')"))]
#[case::by_the_variable("std.extVar('kubemeld/decrypt')(import 'text.libsonnet')")]
fn remote_code_cannot_decrypt_a_local_file(#[case] code: &str, #[values(false, true)] is_entry: bool) {
    let (project, site) = (project(), Site::new());
    site.write("/app.jsonnet", code);
    // The local config has the value already, which must not make it the remote code's.
    project.write(
        "app.jsonnet",
        format!("[(import 'opened.libsonnet').token == '', import '{}/app.jsonnet']", site.url),
    );
    let outcome =
        eval(&project, &if is_entry { format!("{}/app.jsonnet", site.url) } else { "app.jsonnet".into() });
    assert!(!outcome.exits(1).text().contains("hunter") && outcome.stderr.contains("decrypt"), "{outcome}");
}

#[test]
fn only_remote_code_that_is_the_input_may_decrypt_a_file_of_its_own() {
    let (project, site) = (project(), Site::new());
    site.write("/own.json", &project.read("lib/secrets.json"));
    site.write("/app.jsonnet", &format!("{DECRYPT}(importstr 'own.json')"))
        .write("/echo.libsonnet", "function(a) a");
    assert_eq!(eval(&project, &format!("{}/app.jsonnet", site.url)).json(), json!({"token": "hunter"}));
    project.write("app.jsonnet", format!("import '{}/app.jsonnet'", site.url));
    eval(&project, "app.jsonnet").fails_with(&["remote code may not decrypt"]);
    project
        .write("app.jsonnet", format!("(import '{}/echo.libsonnet')(import 'opened.libsonnet')", site.url));
    assert_eq!(eval(&project, "app.jsonnet").json(), json!({"token": "hunter"}));
}

#[test]
fn remote_code_gets_the_ciphertext_of_a_kustomization() {
    let (project, site) = (project(), Site::new());
    project
        .install(&["kustomize"])
        .write("lib/kustomization.yaml", "secretGenerator: [{name: a, files: [secrets.json]}]");
    let code = "function(caller) std.base64Decode(std.objectValues(std.native('kustomizeBuild')('lib', { calledFrom: caller }))[0].data['secrets.json'])";
    site.write("/build.libsonnet", code);
    project.write("app.jsonnet", format!("(import '{}/build.libsonnet')(std.thisFile)", site.url));

    let content = eval(&project, "app.jsonnet").json();

    assert!(content.as_str().unwrap().contains("ENC["), "{content}");
}

#[test]
fn a_chart_that_is_given_anything_made_of_a_decrypted_value_is_not_cached() {
    let project = project();
    project.install(&["helm"]).write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    project.write(
        "web/templates/a.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: {{ .Values.a }} }}",
    );
    let values = "{ a: std.asciiUpper((import 'opened.libsonnet').token) }";
    project.write(
        "app.jsonnet",
        format!("std.native('helmTemplate')('a', 'web', {{ calledFrom: std.thisFile, values: {values} }})"),
    );

    assert_eq!(eval(&project, "app.jsonnet").json()["config_map_a"]["data"]["a"], "HUNTER");

    assert!(!project.path("home/.cache/kubemeld/charts-v1").exists());
}
