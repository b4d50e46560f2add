//! Encrypted input, with the real sops and age.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::programs::{commit, program, words};
use crate::harness::sops::{DECRYPT, encrypt, encrypt_bytes, run, shows_no_value, spread, with_key};
use crate::harness::tools::tool;
use crate::harness::{Edit, Outcome, Sandbox, Scenario};

#[rstest]
#[case::some_fields("secret.yaml", "^stringData$")]
#[case::all_fields("secret.json", ".")]
fn an_encrypted_manifest_is_deployed(#[case] file: &str, #[case] pattern: &str) {
    let s = Scenario::new();
    encrypt(&s.sandbox, file, secret("login").with("/stringData/word", "hunter-one"), pattern);
    s.sandbox.file(file, format!("\u{feff}{}", s.sandbox.read(file).replace('\n', "\r\n")));

    shows_no_value(run(&s, &format!("diff {file} -vv")).differs());
    let update = run(&s, &format!("update {file}"));

    assert_eq!(update.succeeds().changes(), [format!("Creating secrets {}.login", s.namespace)]);
    assert_eq!(s.field(&secret("login"), "/data/word"), base64("hunter-one"));
    run(&s, &format!("diff {file}")).is_silent();
}

#[test]
fn a_value_is_masked_wherever_it_lands_and_so_is_the_one_before_it() {
    let s = Scenario::new();
    let every_report = || {
        for form in ["summary", "markdown", "json"] {
            shows_no_value(
                run(&s, &format!("diff app.jsonnet --gc-tag {} -o {form}", s.namespace)).differs(),
            );
        }
        let text = run(&s, &format!("diff app.jsonnet --gc-tag {} -vv", s.namespace));
        shows_no_value(text.differs()).stdout.clone()
    };
    let update = || run(&s, &format!("update app.jsonnet --gc-tag {}", s.namespace));
    spread(&s.sandbox, "hunter-one");
    assert!(every_report().contains("url: https://a.test/?t=***"));
    update().succeeds();
    update().is_silent();
    assert_eq!(s.field(&config_map("settings"), "/data/url"), "https://a.test/?t=hunter-one");

    spread(&s.sandbox, "hunter-two");
    let rotation = every_report();
    assert!(
        rotation.contains("     first\n-    *** (before)\n+    password = ***\n")
            && rotation.contains("value: visible"),
        "{rotation}"
    );
    for strategy in ["all", "subset", "last-applied"] {
        shows_no_value(run(&s, &format!("diff app.jsonnet --diff-strategy {strategy}")).differs());
    }
    run(&s, &format!("diff app.jsonnet --gc-tag {} --save-plan a.plan", s.namespace)).differs();
    s.run(&words("update --plan a.plan")).succeeds();

    // No file has the value any longer: one object drops its fields, and the other is collected.
    s.sandbox.config([config_map("settings")]);
    every_report();
    update().succeeds();
    assert!(!s.field(&config_map("settings"), "/metadata/annotations").to_string().contains("decrypted"));
}

#[rstest]
#[case::go_json("std.native('manifestJson')(s, 2)")]
#[case::folded("std.native('manifestYaml')(s)")]
#[case::json_in_json("std.manifestJson({ a: std.manifestJson(s) })")]
#[case::shell_and_xml("std.escapeStringBash(s.odd) + std.escapeStringXML(s.odd)")]
#[case::parsed("std.parseJson(s.file).key")]
#[case::twice_in_base64("std.base64(std.manifestJson({ auth: std.base64('me:' + s.odd) }))")]
#[case::slice("'id-' + std.substr(s.long, 8, 15)")]
#[case::rounded("'%s %d' % [s.big, s.big]")]
fn no_spelling_gives_one_away(#[case] code: &str) {
    let s = Scenario::new();
    let long = Vec::from_iter((0..20).map(|n| format!("hunter{n}"))).join(" ");
    let values = json!({"odd": "hunter&<'\"\t1", "long": long, "file": r#"{"key": "hunter-inner"}"#, "big": 1_234_567_890_123_456_789_u64});
    encrypt(&s.sandbox, "values.yaml", values, ".");
    s.sandbox.file(
        "app.jsonnet",
        format!(
            "local s = {DECRYPT}(importstr 'values.yaml'); {} + {{ data: {{ a: {code} }} }}",
            config_map("a")
        ),
    );
    let diff = run(&s, "diff app.jsonnet");
    assert!(
        shows_no_value(diff.differs()).stdout.contains("***") && !diff.stdout.contains("12345678901"),
        "{diff}"
    );
}

#[test]
fn an_old_value_outside_a_secrets_data_stays_masked() {
    let s = Scenario::new();
    encrypt(&s.sandbox, "values.json", json!({"token": "hunter-one"}), ".");
    let note =
        format!("{{ metadata+: {{ annotations: {{ note: {DECRYPT}(importstr 'values.json').token }} }} }}");
    s.sandbox.file("app.jsonnet", format!("{} + {note}", secret("a")));
    run(&s, "update app.jsonnet").succeeds();
    shows_no_value(s.diff([secret("a")]).differs());
}

#[rstest]
#[case::error("error 'bad ' + token")]
#[case::trace("std.trace(token, [])")]
#[case::index("{}[token]")]
#[case::long("std.parseInt(std.repeat('x', 70) + token + std.repeat('y', 300))")]
#[case::name("{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: token + '_' } }")]
#[case::server(
    "{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a', labels: { a: token + ' ' } } }"
)]
fn no_error_or_log_has_one(
    #[case] code: &str,
    #[values("update -v -o json", "validate -o github")] command: &str,
) {
    let s = Scenario::new();
    encrypt(&s.sandbox, "values.json", json!({"token": "hunter-one"}), ".");
    s.sandbox.file("app.jsonnet", format!("local token = {DECRYPT}(importstr 'values.json').token; {code}"));
    assert_ne!(shows_no_value(&run(&s, &format!("{command} app.jsonnet"))).stderr, "");
}

#[test]
fn each_file_is_decrypted_once_and_leaves_nothing_on_the_disk() {
    let s = Scenario::new();
    spread(&s.sandbox, "hunter-one");
    s.sandbox.file(
        "other.jsonnet",
        format!("{} + {{ data: {{ a: {DECRYPT}(importstr 'values.yaml').token }} }}", config_map("b")),
    );
    s.sandbox
        .file("bin/sops", format!("#!/bin/sh\necho run >>runs\nexec {} \"$@\"\n", tool("sops").display()));
    program(&s.sandbox, "chmod", "+x bin/sops").succeeds();
    std::fs::create_dir(s.sandbox.path("tmp")).unwrap();

    let validate = with_key(s.kubemeld(&words("validate app.jsonnet other.jsonnet")));
    validate.env("PATH", s.sandbox.path("bin")).env("TMPDIR", s.sandbox.path("tmp")).run().is_silent();

    assert_eq!(s.sandbox.read("runs"), "run\n");
    program(&s.sandbox, "grep", "-r hunter .").exits(1);
}

#[test]
fn a_missing_program_or_key_stops_the_run_before_any_write() {
    let s = Scenario::new();
    spread(&s.sandbox, "hunter-one");
    let update = || with_key(s.kubemeld(&["update", "app.jsonnet"]));
    s.without_writing(|| update().env("PATH", "/absent").run())
        .fails_with(&["sops is not installed", "app.jsonnet:1"]);
    s.without_writing(|| update().env("SOPS_AGE_KEY_FILE", "absent").run()).fails_with(&["sops has no key"]);
    s.sandbox.file(
        "values.yaml",
        format!("more_unencrypted: 1\n{}", s.sandbox.read("values.yaml")).replace("list:", "lost:"),
    );
    s.without_writing(|| update().run()).fails_with(&["sops failed"]);
    s.sandbox.file("values.yaml", "token: plain");
    s.without_writing(|| update().run()).fails_with(&["not a file that SOPS has encrypted"]);
}

#[test]
fn placeholders_serve_where_nothing_is_written() {
    let sandbox = Sandbox::new();
    let login = |word: &str| {
        secret("login")
            .with("/type", "kubernetes.io/dockerconfigjson")
            .with("/data", json!({".dockerconfigjson": base64(word)}))
    };
    let limits = deployment("db")
        .with("/spec/template/spec/containers/0/resources", json!({"limits": {"cpu": "1"}}))
        .with("/spec/replicas", 2);
    spread(&sandbox, "hunter-one");
    encrypt(&sandbox, "login.yaml", login("{}"), "^data$");
    encrypt(&sandbox, "limits.json", limits, "^(cpu|replicas)$");
    commit(&sandbox);
    let keyless =
        |line: &str| sandbox.run(&words(&format!("{line} app.jsonnet login.yaml limits.json --no-decrypt")));

    keyless("validate --kube-version 1.34").is_silent();
    assert!(keyless("show").succeeds().stdout.contains("https://a.test/?t=encrypted"));
    keyless("diff --against HEAD").is_silent();
    encrypt(&sandbox, "login.yaml", login("{ }").with("/data/a b", ""), "^data$");
    keyless("validate --kube-version 1.34").fails_with(&["data[\"a b\"]"]);
    assert!(keyless("diff --against HEAD").differs().stdout.contains("*** (after)"));
    encrypt(&sandbox, "limits.json", secret("pin").with("/stringData/pin", 1234), "^stringData$");
    keyless("validate --kube-version 1.34").fails_with(&["stringData.pin: expected a string"]);
    for command in ["update", "delete", "replace", "diff", "export out", "pack"] {
        keyless(command).exits(2);
    }

    spread(&sandbox, "hunter-two");
    let with_keys = with_key(sandbox.kubemeld(&words("diff app.jsonnet --against HEAD"))).run();
    assert!(shows_no_value(with_keys.differs()).stdout.contains("*** (before)"));
}

#[rstest]
#[case::secret(secret("a").with("/stringData/a", "VALUE"), "token", "stringData.a")]
#[case::base64(secret("a").with("/data/a", "VALUE"), "std.base64('me:' + token)", "data.a")]
#[case::within_text(deployment("a").with(ENV, env("URL=VALUE")), "'db://me:%s@db' % token", "env[0].value")]
fn ciphertext_is_never_written(#[case] object: Value, #[case] code: &str, #[case] field: &str) {
    let s = Scenario::new();
    s.update([secret("a"), deployment("a")]).succeeds();
    encrypt(&s.sandbox, "values.json", json!({"token": "hunter-one"}), ".");
    let source = object.to_string().replace("\"VALUE\"", code);
    s.sandbox.file("app.jsonnet", format!("local token = (import 'values.json').token; {source}"));
    let patch = format!("patch {}/a -f", object.text("/kind"));

    for command in [
        "update",
        "update --validate=false",
        "diff",
        "replace",
        &patch,
        "validate",
        "validate --kube-version 1.34",
    ] {
        s.without_writing(|| run(&s, &format!("{command} app.jsonnet"))).fails_with(&[
            field,
            "encrypted",
            "decrypt(",
        ]);
    }

    run(&s, "show app.jsonnet").succeeds();
    assert!(run(&s, "status app.jsonnet").stdout.contains(&format!("{}.a", s.namespace)));
    run(&s, "delete app.jsonnet").succeeds();
    assert!(!s.exists(&object));
}

#[test]
fn an_operator_gets_its_ciphertext() {
    let sandbox = Sandbox::new();
    let object = object("isindir.github.com/v1alpha3", "SopsSecret", "a").with("/spec/a", "hunter");
    encrypt(&sandbox, "operator.yaml", object, "^spec$");
    assert!(sandbox.run(&["show", "operator.yaml"]).succeeds().stdout.contains("ENC["));
    sandbox.run(&words("validate operator.yaml --kube-version 1.34")).succeeds();
}

fn decrypted(sandbox: &Sandbox, file: &str) -> Outcome {
    sandbox.file("main.jsonnet", format!("{DECRYPT}(importstr '{file}')"));
    with_key(sandbox.kubemeld(&words("eval -o json main.jsonnet"))).run()
}

#[test]
fn decrypting_gives_the_exact_bytes_or_an_error() {
    let sandbox = Sandbox::new();
    let text = "zürich \u{fffd}\r\n\0 ";
    encrypt(&sandbox, "text.bin", text, ".");
    assert_eq!(
        decrypted(&sandbox, "text.bin").succeeds().stdout.parse::<Value>().unwrap(),
        json!({"data": text})
    );

    let yaml = "a: yes\nb: '1'\nc: |\n  one\n\n  two\nd:\n# note\n- '12:30'\n- ' x '\n";
    encrypt(&sandbox, "values.yaml", yaml, ".");
    let values = json!({"a": "yes", "b": "1", "c": "one\n\ntwo\n", "d": ["12:30", " x "]});
    assert_eq!(decrypted(&sandbox, "values.yaml").succeeds().stdout.parse::<Value>().unwrap(), values);

    encrypt_bytes(&sandbox, "store.p12", b"key\xff\xfe", ".");
    decrypted(&sandbox, "store.p12").fails_with(&["`data` is not UTF-8", "base64"]);
}

#[test]
fn a_file_in_which_nothing_is_encrypted_is_refused_unless_it_has_only_ordinary_objects() {
    let sandbox = Sandbox::new();
    encrypt(&sandbox, "values.json", json!({"password": "hunter-one"}), "^data$");
    encrypt(&sandbox, "login.json", secret("login").with("/stringData/word", "hunter-one"), "^data$");
    encrypt(&sandbox, "web.json", deployment("web"), "^data$");
    let show = |file| with_key(sandbox.kubemeld(&["show", file])).run();

    shows_no_value(decrypted(&sandbox, "values.json").fails_with(&["no value in it is encrypted"]));
    show("login.json").fails_with(&["no value in it is encrypted"]);
    assert!(show("web.json").succeeds().stdout.contains("name: web"));
}
