//! `--overlay-code` and `--overlay-code-file` add Jsonnet to each input.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::config_map;
use crate::harness::{Edit, Sandbox};

const APP: &str = "{
  config:: { size: 's', tags: { a: '1' } },
  map: { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: $.config.size }, data: $.config.tags },
}";

fn map(name: &str, data: Value) -> Value {
    config_map(name).with("/data", data)
}

#[rstest]
#[case::at_the_root("{ config+: { size: 'xl' } } // a comment", map("xl", json!({"a": "1"})))]
#[case::with_an_equals_sign("local size='xl'; { config+: { size: size } }", map("xl", json!({"a": "1"})))]
#[case::at_a_path("config.tags={ b: '2' }", map("s", json!({"a": "1", "b": "2"})))]
#[case::at_a_quoted_name("map.data.'a.test/b'='2'", map("s", json!({"a": "1", "a.test/b": "2"})))]
#[case::empty("", map("s", json!({"a": "1"})))]
fn code_is_added_to_the_input(#[case] code: &str, #[case] expected: Value) {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.show(&[sandbox.file("app.jsonnet", APP), "--overlay-code", code]).objects(),
        [expected]
    );
}

#[rstest]
#[case::jsonnet("", "live.jsonnet", "{ config+: { tags+: { b: '2' } } }")]
#[case::at_a_path("config.tags=", "live.libsonnet", "{ b: '2' }")]
#[case::yaml("", "live.yaml", "config:\n  tags:\n    b: '2'\n")]
#[case::yaml_from_windows("config=", "LIVE.YML", "\u{feff}tags:\r\n  b: '2'\r\n")]
#[case::yaml_documents("config=", "live.yaml", "---\ntags: {b: '1'}\n---\ntags: {b: '2'}\n---\n")]
#[case::json("", "live.json", r#"{"config": {"tags": {"b": "2"}}}"#)]
fn a_file_is_added_to_the_input(#[case] path: &str, #[case] name: &str, #[case] content: &str) {
    let sandbox = Sandbox::new();
    let overlay = format!("{path}{}", sandbox.file(name, content));
    let show = sandbox.show(&[sandbox.file("app/main.jsonnet", APP), "--overlay-code-file", &overlay]);
    assert_eq!(show.objects(), [map("s", json!({"a": "1", "b": "2"}))]);
}

#[test]
fn a_data_file_may_be_utf16_or_lie_in_a_library_path() {
    let sandbox = Sandbox::new();
    let yaml = "config: {size: xl}";
    sandbox.file(
        "wide.yaml",
        Vec::from_iter(format!("\u{feff}{yaml}").encode_utf16().flat_map(u16::to_le_bytes)),
    );
    sandbox.file("lib/found.yaml", yaml);
    for overlay in ["wide.yaml", "found.yaml"] {
        let args = [sandbox.file("app.jsonnet", APP), "-J", "lib", "--overlay-code-file", overlay];
        assert_eq!(sandbox.show(&args).names(), ["xl"]);
    }
}

#[test]
fn each_document_of_each_input_gets_the_overlay() {
    let sandbox = Sandbox::new();
    let first = sandbox.file("a.yaml", format!("{}\n---\n---\n{}", config_map("a"), config_map("b")));
    let second = sandbox.file("c.jsonnet", config_map("c").to_string());
    let show = sandbox.show(&[first, second, "--overlay-code", "metadata={ name+: '-live' }"]);
    assert_eq!(show.names(), ["a-live", "b-live", "c-live"]);
}

#[test]
fn a_bad_overlay_is_named() {
    let sandbox = Sandbox::new();
    let show = |flags: &[&str]| sandbox.show(&[sandbox.file("app.jsonnet", APP)]).args(flags).run();
    show(&["--overlay-code", "{ a: }"]).fails_with(&["--overlay-code", "syntax"]);
    show(&["--overlay-code-file", "absent.jsonnet"]).fails_with(&["absent.jsonnet"]);
    show(&["--overlay-code-file", sandbox.file("broken.yaml", "a: [")]).fails_with(&["broken.yaml"]);
    show(&["--overlay-code", "{}", "--overlay-code-file", "app.jsonnet"]).exits(2);
}
