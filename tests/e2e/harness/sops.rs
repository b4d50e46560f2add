//! Encrypts files with the real sops and age, and runs kubemeld with the key.

use super::objects::{config_map, deployment};
use super::programs::{program, words};
use super::tools::{path_with, tool};
use super::{Invocation, Outcome, Sandbox, Scenario};

pub const DECRYPT: &str = "(import 'kubemeld.libsonnet').decrypt";

/// Encrypts the fields that match `pattern`, for the sandbox's file `key`.
pub fn encrypt(sandbox: &Sandbox, file: &str, content: impl ToString, pattern: &str) {
    encrypt_bytes(sandbox, file, content.to_string().as_bytes(), pattern);
}

pub fn encrypt_bytes(sandbox: &Sandbox, file: &str, content: &[u8], pattern: &str) {
    if !sandbox.path("key").exists() {
        program(sandbox, tool("age-keygen"), "-o key").succeeds();
    }
    let recipient = program(sandbox, tool("age-keygen"), "-y key").stdout;
    sandbox.file(file, content);
    program(
        sandbox,
        tool("sops"),
        &format!("-e -i --age {} --encrypted-regex {pattern} {file}", recipient.trim()),
    )
    .succeeds();
}

pub fn with_key(invocation: Invocation) -> Invocation {
    invocation.env("PATH", path_with("sops")).env("SOPS_AGE_KEY_FILE", "key")
}

pub fn run(s: &Scenario, line: &str) -> Outcome {
    with_key(s.kubemeld(&words(line))).run()
}

#[track_caller]
pub fn shows_no_value(outcome: &Outcome) -> &Outcome {
    let text = outcome.text();
    assert!(
        !text.contains("hunter")
            && !text.contains("aHVudGVy")
            && !text.contains("dW50ZX")
            && !text.contains("bnRlci"),
        "{outcome}"
    );
    outcome
}

/// A config that puts the token in places where no mask for Secrets would look.
pub fn spread(sandbox: &Sandbox, token: &str) {
    encrypt(sandbox, "values.yaml", format!("token: {token}\nlist:\n# a comment\n- 1\n"), ".");
    let variables = "[{ name: 'PLAIN', value: 'visible' }, { name: 'AUTH', value: 'Basic ' + std.base64('me:' + token) }]";
    let data =
        "{ url: 'https://a.test/?t=' + token, file: std.lines(['first', 'password = ' + token, 'last']) }";
    sandbox.file("app.jsonnet", format!(
        "local token = {DECRYPT}(importstr 'values.yaml').token;\n[{} + {{ data: {data} }}, {} + {{ spec+: {{ template+: {{ spec+: {{ containers: [super.containers[0] {{ env: {variables} }}] }} }} }} }}]",
        config_map("settings"), deployment("web")
    ));
}
