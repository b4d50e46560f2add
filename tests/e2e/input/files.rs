//! Finding objects in Jsonnet, JSON and YAML, and refusing input that holds something else.

use rstest::rstest;
use serde_json::json;

use crate::harness::Sandbox;

const MAP: &str = "local map(name) = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: name } };\n";
const YAML: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: menu\ndata:\n  dish: crème brûlée\n";
const JSON: &str = r#"{"apiVersion": "v1", "kind": "ConfigMap",
    "metadata": {"name": "menu"}, "data": {"dish": "crème brûlée"}}"#;

#[rstest]
#[case::nested_in_key_order("{ z: map('c'), a: { deep: [[map('a')], map('b')] } }", &["a", "b", "c"])]
#[case::past_nulls("[null, map('a'), { off: null }]", &["a"])]
#[case::not_hidden_ones("{ base:: map('hidden'), shown: map('a') }", &["a"])]
#[case::in_lists("{ apiVersion: 'v1', kind: 'ConfigMapList', items: [map('a'), map('b')] }", &["a", "b"])]
#[case::once_if_identical("{ x: map('a'), y: map('a') }", &["a"])]
#[case::in_an_empty_config("{}", &[])]
#[case::between_starred_comments("[/** one **/ map('a'), /* two */ map('b')]", &["a", "b"])]
#[case::with_comment_marks_in_strings("[map('/** a **/'), /***/ map('b')]", &["/** a **/", "b"])]
fn objects_are_found(#[case] source: &str, #[case] names: &[&str]) {
    let sandbox = Sandbox::new();
    let file = sandbox.file("app.jsonnet", format!("{MAP}{source}"));
    assert_eq!(sandbox.show(&[file]).names(), names);
}

#[test]
fn starred_comments_hide_nothing_in_an_import_and_stay_in_imported_text() {
    let sandbox = Sandbox::new();
    sandbox.file("names.libsonnet", "[/** one **/ 'a', /* two */ 'b']");
    sandbox.file("banner.css", "/** banner **/");
    let source = "[map(name) for name in (import 'names.libsonnet') + [importstr 'banner.css']]";
    let file = sandbox.file("app.jsonnet", format!("{MAP}{source}"));
    assert_eq!(sandbox.show(&[file]).names(), ["a", "b", "/** banner **/"]);
}

#[rstest]
#[case::no_api_version("{ shop: { cache: { kind: 'Service', metadata: {} } } }", &["$.shop.cache", "apiVersion"])]
#[case::no_kind("{ shop: { cache: { apiVersion: 'v1', metadata: {} } } }", &["$.shop.cache", "kind"])]
#[case::stray_number("{ shop: [map('a'), 7] }", &["$.shop[1]"])]
#[case::differing_duplicates("{ old: map('a'), new: map('a') { immutable: true } }", &["$.old", "$.new"])]
#[case::assertion_in_an_empty_object("[map('a'), { assert 1 > 2 : 'quota exceeded' }]", &["quota exceeded"])]
#[case::syntax_error("{ a: map('a') b: }", &["app.jsonnet:2"])]
#[case::missing_import("import 'absent.libsonnet'", &["absent.libsonnet"])]
#[case::missing_variable("map(std.extVar('region'))", &["region"])]
fn bad_jsonnet_is_refused(#[case] source: &str, #[case] words: &[&str]) {
    let sandbox = Sandbox::new();
    let outcome = sandbox.run(&["show", sandbox.file("app.jsonnet", format!("{MAP}{source}"))]);
    outcome.fails_with(words).is_shorter_than(1000);
    assert_eq!(outcome.stdout, "");
}

#[test]
fn an_error_in_a_library_names_its_file_and_line() {
    let sandbox = Sandbox::new();
    sandbox.file("lib/base.libsonnet", "// Defaults.\n{\n  image: error 'choose an image',\n}\n");
    let file = sandbox.file("app.jsonnet", "(import 'lib/base.libsonnet').image");
    sandbox.run(&["show", file]).fails_with(&["choose an image", "base.libsonnet:3"]);
}

#[rstest]
#[case::broken_yaml("app.yaml", b"kind: [ConfigMap\nmetadata: {}\n")]
#[case::broken_json("app.json", b"{\"kind\": ")]
#[case::binary("app.jsonnet", b"\x00\x9f\x92\x96")]
#[case::unknown_extension("app.toml", b"kind = 'ConfigMap'")]
fn an_unreadable_file_is_named(#[case] name: &str, #[case] content: &[u8]) {
    let sandbox = Sandbox::new();
    sandbox.run(&["show", sandbox.file(name, content)]).fails_with(&[name]).is_shorter_than(600);
}

#[test]
fn a_missing_file_is_named() {
    Sandbox::new().run(&["show", "absent.jsonnet"]).fails_with(&["absent.jsonnet"]).is_shorter_than(300);
}

#[rstest]
#[case::yaml("menu.yaml", YAML.to_owned())]
#[case::yml("menu.yml", YAML.to_owned())]
#[case::capitals("MENU.YML", YAML.to_owned())]
#[case::byte_order_mark("menu.yaml", format!("\u{feff}{YAML}"))]
#[case::windows_line_ends("menu.yaml", YAML.replace('\n', "\r\n"))]
#[case::no_final_newline("menu.yaml", YAML.trim_end().to_owned())]
#[case::empty_documents("menu.yaml", format!("---\n# Generated.\n---\n{YAML}---\n\n---\n"))]
#[case::json("menu.json", JSON.to_owned())]
#[case::json_with_byte_order_mark("menu.Json", format!("\u{feff}{JSON}"))]
#[case::libsonnet("menu.libsonnet", JSON.to_owned())]
fn files_are_read_as_people_save_them(#[case] name: &str, #[case] content: String) {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.show(&[sandbox.file(name, content)]).objects(),
        [JSON.parse::<serde_json::Value>().unwrap()]
    );
}

#[rstest]
fn a_pipe_is_read(#[values("-", "/dev/fd/0")] name: &str, #[values(YAML, JSON)] content: &str) {
    assert_eq!(Sandbox::new().show(&[name]).stdin(content).names(), ["menu"]);
}

#[test]
fn a_file_can_be_named_by_its_url() {
    let sandbox = Sandbox::new();
    let url = url::Url::from_file_path(sandbox.path(sandbox.file("the menu.jsonnet", JSON))).unwrap();
    assert_eq!(sandbox.show(&[url.as_str()]).names(), ["menu"]);
}

#[test]
fn inline_code_imports_from_the_working_directory_and_follows_the_files() {
    let sandbox = Sandbox::new();
    sandbox.file("name.libsonnet", "'inline'");
    let (file, code) = (sandbox.file("app/menu.yaml", YAML), format!("{MAP}map(import 'name.libsonnet')"));
    assert_eq!(sandbox.show(&["--exec", &code, file]).names(), ["menu", "inline"]);
    sandbox.run(&["show", "-e", "{ a: }"]).fails_with(&["--exec", "syntax"]);
}

#[test]
fn several_files_can_be_named_with_or_without_a_flag() {
    let sandbox = Sandbox::new();
    let (menu, drinks) =
        (sandbox.file("a.yaml", YAML), sandbox.file("b.json", JSON.replace("menu", "drinks")));
    assert_eq!(sandbox.show(&[menu, drinks]).names(), ["menu", "drinks"]);
    assert_eq!(sandbox.show(&["-f", menu, "-f", drinks]).names(), ["menu", "drinks"]);
}

#[test]
fn yaml_values_are_typed_as_kubectl_types_them() {
    let spec = "
spec:
  mode: 0400
  switches: [on, No, 'on']
  grouped: 65_536
  time: 08:15:00
  date: 2031-05-06
  sign: =
  nothing: ~
  huge: 9007199254740995
  defaults: &defaults {cpu: 1, memory: 2}
  merged: {<<: *defaults, memory: 3}
";
    let shown = Sandbox::new().show(&["-"]).stdin(format!("{YAML}{spec}")).objects();
    let expected = json!({
        "mode": 256,
        "switches": [true, false, "on"],
        "grouped": 65536,
        "time": "08:15:00",
        "date": "2031-05-06",
        "sign": "=",
        "nothing": null,
        "huge": 9_007_199_254_740_995_u64,
        "defaults": {"cpu": 1, "memory": 2},
        "merged": {"cpu": 1, "memory": 3},
    });
    assert_eq!(shown[0]["spec"], expected);
}

#[test]
fn a_comment_in_piped_json_is_not_read_as_yaml() {
    let text = "{\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\", \"data\": {\n// note\n\"a\": \"1\"}}";
    Sandbox::new().show(&["-"]).stdin(text).run().fails_with(&["line 2", "no comments"]);
}
