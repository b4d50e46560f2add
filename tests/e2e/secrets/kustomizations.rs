//! Encrypted files within a kustomization, as Flux lays them out.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::environments::{environment, here};
use crate::harness::objects::*;
use crate::harness::programs::{program, words};
use crate::harness::sops::{encrypt, encrypt_bytes, shows_no_value};
use crate::harness::tools::{path_with, tool};
use crate::harness::{Edit, Outcome, Sandbox, Scenario};

const KEY_STORE: &[u8] = b"\xfe\xed\0\r\nhunter\xff";

/// Runs kubemeld with sops, kustomize and the key, and with the sandbox's folder `tmp` for temporary files.
fn run(s: &Scenario, line: &str) -> Outcome {
    std::fs::create_dir_all(s.sandbox.path("tmp")).unwrap();
    let mut path = path_with("sops");
    path.push(format!(":{}", tool("kustomize").parent().unwrap().display()));
    s.kubemeld(&words(line)).env("PATH", path).env("SOPS_AGE_KEY_FILE", "key").run()
}

fn login() -> Value {
    object("v1", "Secret", "login").with("/stringData/pw", "hunter-one")
}

/// Writes the overlay `prod` of the base `base`. With `is_encrypted`, its secret files are.
fn write_overlay(sandbox: &Sandbox, namespace: &str, is_encrypted: bool) {
    let files: [(&str, Vec<u8>, &str); 6] = [
        ("base/login.yaml", login().to_string().into(), "^stringData$"),
        (
            "prod/patch.yaml",
            login().with("/stringData", json!({"pin": "hunter-two"})).to_string().into(),
            "^stringData$",
        ),
        ("prod/db.env", "# a comment\nPASSWORD=hunter=three\n".into(), "."),
        ("prod/files/store.jks", KEY_STORE.into(), "."),
        ("prod/files/app.yaml", "token: hunter-four\n".into(), "."),
        ("prod/files/app.ini", "[db]\npassword = hunter-five\n".into(), "."),
    ];
    for (name, content, pattern) in files {
        if is_encrypted {
            encrypt_bytes(sandbox, name, &content, pattern);
        } else {
            sandbox.file(name, content);
        }
    }
    sandbox.file("base/settings.yaml", config_map("settings").to_string());
    sandbox.file("base/kustomization.yaml", "resources: [login.yaml, settings.yaml]");
    let generator = json!({"name": "db", "envs": ["db.env"], "files": ["keys=files/store.jks", "files/app.yaml", "files/app.ini"]});
    let overlay = json!({
        "namespace": namespace, "namePrefix": "prod-", "resources": ["../base"],
        "patches": [{"path": "patch.yaml"}], "secretGenerator": [generator],
    });
    sandbox.file("prod/kustomization.yaml", overlay.to_string());
}

#[rstest]
fn the_objects_are_those_of_the_clear_files(#[values("prod", "main.jsonnet")] input: &str) {
    let s = Scenario::new();
    s.sandbox.file("main.jsonnet", "std.native('kustomizeBuild')('prod', { calledFrom: std.thisFile })");
    write_overlay(&s.sandbox, &s.namespace, false);
    let from_clear_files = run(&s, &format!("show {input}")).succeeds().stdout.clone();
    write_overlay(&s.sandbox, &s.namespace, true);

    assert_eq!(run(&s, &format!("show {input}")).succeeds().stdout, from_clear_files);

    shows_no_value(run(&s, &format!("diff {input}")).differs());
    run(&s, &format!("update {input}")).succeeds();
    run(&s, &format!("update {input}")).is_silent();
    assert_eq!(
        s.field(&secret("prod-login"), "/data"),
        json!({"pw": base64("hunter-one"), "pin": base64("hunter-two")})
    );
    assert!(s.all_like(&secret("")).iter().any(|live| live["data"]["keys"] == base64(KEY_STORE)));
    assert_eq!(s.sandbox.path("tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn no_clear_value_is_in_a_file_while_kustomize_runs() {
    let s = Scenario::new();
    write_overlay(&s.sandbox, &s.namespace, true);
    let code = format!(
        "grep -rl hunter tmp >found; stat -c %a tmp/* >modes; exec '{}' \"$@\"",
        tool("kustomize").display()
    );
    s.sandbox.file("wrapper.txt", format!("#!/bin/sh\n{code}"));
    program(&s.sandbox, "install", "wrapper.txt wrapper").succeeds();
    std::fs::create_dir(s.sandbox.path("tmp")).unwrap();

    let show = s.kubemeld(&["show", "prod"]).env("PATH", path_with("sops")).env("SOPS_AGE_KEY_FILE", "key");
    let shown = show.env("TANKA_KUSTOMIZE_PATH", "./wrapper").run();

    assert!(shown.succeeds().stdout.contains("hunter-one") || shown.stdout.contains(&base64("hunter-one")));
    assert_eq!(s.sandbox.read("found"), "");
    assert_eq!(s.sandbox.read("modes"), "700\n");
}

#[test]
fn with_no_key_it_fails_or_has_placeholders() {
    let s = Scenario::new();
    write_overlay(&s.sandbox, &s.namespace, true);
    std::fs::remove_file(s.sandbox.path("key")).unwrap();

    s.without_writing(|| run(&s, "update prod")).fails_with(&["cannot decrypt", "base/login.yaml"]);
    run(&s, "validate prod --no-decrypt").is_silent();
    let shown = run(&s, "show prod --no-decrypt");
    assert!(
        shown.succeeds().stdout.contains("name: prod-login") && !shown.stdout.contains("ENC["),
        "{shown}"
    );
}

#[test]
fn one_file_may_join_plain_and_encrypted_documents_and_a_sops_secret_stays_encrypted() {
    let s = Scenario::new();
    let for_operator =
        object("isindir.github.com/v1alpha3", "SopsSecret", "own").with("/stringData/pw", "hunter-two");
    let mut joined = config_map("settings").to_string();
    for object in [login(), for_operator] {
        encrypt(&s.sandbox, "part.yaml", object, "^stringData$");
        joined += &format!("\n---\n{}", s.sandbox.read("part.yaml"));
    }
    s.sandbox
        .write("app/all.yaml", joined.replace('\n', "\r\n"))
        .write("app/kustomization.yaml", "resources: [all.yaml]");

    let shown = run(&s, "show app");

    assert!(
        shown.succeeds().stdout.contains("pw: hunter-one") && !shown.stdout.contains("hunter-two"),
        "{shown}"
    );
}

#[test]
fn an_error_names_the_original_file_and_a_link_out_of_the_folder_is_still_refused() {
    let s = Scenario::new();
    encrypt(&s.sandbox, "outside.yaml", login(), "^stringData$");
    s.sandbox.file("app/kustomization.yaml", "resources: [login.yaml]");
    std::os::unix::fs::symlink("../outside.yaml", s.sandbox.path("app/login.yaml")).unwrap();

    let outcome = run(&s, "show app");

    assert!(!outcome.fails_with(&["security", "app/login.yaml"]).stderr.contains("kubemeld."), "{outcome}");
}

#[test]
fn the_export_of_a_tanka_environment_keeps_its_ciphertext() {
    let s = Scenario::new();
    encrypt(&s.sandbox, "app/login.yaml", login(), "^stringData$");
    s.sandbox.file("app/kustomization.yaml", "resources: [login.yaml]");
    environment(
        &s.sandbox,
        "prod",
        "std.native('kustomizeBuild')('../../app', { calledFrom: std.thisFile })",
        here(&s),
    );

    run(&s, "export out environments/prod").succeeds();
    run(&s, "update environments/prod").succeeds();

    assert!(s.sandbox.read("out/v1.Secret-login.yaml").contains("pw: ENC["));
    assert_eq!(s.field(&login(), "/data/pw"), base64("hunter-one"));
}
