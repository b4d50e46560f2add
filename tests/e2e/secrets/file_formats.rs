//! `decrypt` of dotenv and INI files, and `decryptBase64` of any file.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::Scenario;
use crate::harness::objects::{base64, config_map, object};
use crate::harness::sops::{DECRYPT, encrypt, encrypt_bytes, run, shows_no_value};

fn value_of(s: &Scenario, code: &str) -> Value {
    s.sandbox.file("main.jsonnet", code);
    run(s, "eval -o json main.jsonnet").succeeds().stdout.parse().unwrap()
}

#[rstest]
#[case::dotenv("db.env", "# note\nUSER=shop\nPASSWORD=a=b c\n", json!({"USER": "shop", "PASSWORD": "a=b c"}))]
#[case::dotenv_from_windows("db.env", "\u{feff}USER=shop\r\nPASSWORD=hunter\r\n", json!({"USER": "shop", "PASSWORD": "hunter"}))]
#[case::ini("db.ini", "level = 3\r\n; note\r\n[db]\r\npassword = hunter\r\n", json!({"DEFAULT": {"level": "3"}, "db": {"password": "hunter"}}))]
fn a_file_of_lines_is_an_object_of_strings(
    #[case] name: &str,
    #[case] text: &str,
    #[case] wanted: Value,
    #[values(false, true)] is_checked_out_on_windows: bool,
) {
    let s = Scenario::new();
    encrypt(&s.sandbox, name, text, ".");
    if is_checked_out_on_windows {
        s.sandbox.file(name, s.sandbox.read(name).replace('\n', "\r\n"));
    }

    assert_eq!(value_of(&s, &format!("{DECRYPT}(importstr '{name}')")), wanted);
}

#[rstest]
#[case("db.env", "PASSWORD=hunter-one\n", "PASSWORD")]
#[case("db.ini", "[db]\npassword = hunter-one\n", "db.password")]
fn its_values_are_masked_and_have_placeholders(#[case] name: &str, #[case] text: &str, #[case] field: &str) {
    let s = Scenario::new();
    encrypt(&s.sandbox, name, text, ".");
    let data = format!("{{ data: {{ key: {DECRYPT}(importstr '{name}').{field} }} }}");
    s.sandbox.file("main.jsonnet", format!("{} + {data}", config_map("settings")));

    shows_no_value(run(&s, "diff main.jsonnet").differs());
    assert!(run(&s, "show main.jsonnet --no-decrypt").succeeds().stdout.contains("key: encrypted"));
}

#[test]
fn a_binary_file_reaches_a_secret_byte_for_byte() {
    let s = Scenario::new();
    let bytes = Vec::from_iter((0..=255).chain(*b"\r\n\n"));
    encrypt_bytes(&s.sandbox, "store.jks", &bytes, ".");
    let secret = object("v1", "Secret", "store");
    let config =
        |function| format!("{secret} + {{ data: {{ store: {DECRYPT}{function}(importstr 'store.jks') }} }}");
    s.sandbox.write("main.jsonnet", config("Base64")).write("wrong.jsonnet", config(""));

    run(&s, "update main.jsonnet").succeeds();

    assert_eq!(s.field(&secret, "/data/store"), base64(bytes));
    run(&s, "validate main.jsonnet --no-decrypt").is_silent();
    run(&s, "show wrong.jsonnet").fails_with(&["not UTF-8", "decryptBase64"]);
}
