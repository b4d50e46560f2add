//! An exported file that holds a secret value is private.

use std::os::unix::fs::PermissionsExt;

use rstest::rstest;
use serde_json::json;

use crate::harness::objects::*;
use crate::harness::sops::{DECRYPT, encrypt, run};
use crate::harness::{Edit, Scenario};

#[rstest]
#[case("show env/main.jsonnet --export-dir out --export-filename-format {{.metadata.name}}")]
#[case("export out env --format {{.metadata.name}}")]
fn only_a_file_with_a_secret_value_is_private(#[case] command: &str) {
    let s = Scenario::new();
    encrypt(&s.sandbox, "env/values.json", json!({"token": "hunter-one"}), ".");
    let login = secret("login").with("/stringData/word", "plain");
    let decrypted = format!("{} + {{ data: {DECRYPT}(importstr 'values.json') }}", config_map("decrypted"));
    s.sandbox.file("env/main.jsonnet", format!("[{login}, {decrypted}, {}]", config_map("plain")));
    s.sandbox.file("env/spec.json", json!({"spec": {"namespace": "shop"}}).to_string());
    s.sandbox.file("jsonnetfile.json", "{}");

    run(&s, command).succeeds();

    let mode = |file: &str| s.sandbox.path(file).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["out/login.yaml", "out/decrypted.yaml"].map(mode), [0o600; 2]);
    assert_eq!(mode("out/plain.yaml"), mode("jsonnetfile.json"));
}
