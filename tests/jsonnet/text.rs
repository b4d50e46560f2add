//! Numbers and line breaks where Go's text is odd. Each value is go-jsonnet 0.22's, or go-yaml's.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::{Project, evaluate};

#[rstest]
#[case("'%.0g' % 96.5", "14.0.09999999999999995e+01")]
#[case("'%.0g' % 7", "12.0.09999999999999995e+00")]
#[case("'%.0g' % 0.5", "5")]
#[case("'%#.0g' % 12345", "6.0e+04")]
#[case("'%#1.*F' % [-1, 0.1]", "5.0")]
#[case("'%.*f' % [-2, 314.159]", "364.0.0099999999999999378")]
#[case("'%.*f' % [1.5, 3.14159]", "3.4.1316701949486117")]
#[case("'%*.*d' % [4.5, 2.5, 3]", "  003")]
#[case("'%.*f %.*s' % [null, 3, 'unused', 3]", "3.000000 3")]
#[case("'%5e' % 5e-324", "0.000000e-308")]
#[case("std.toString(std.log(5e-324))", "-709.08956571282408")]
#[case("std.toString(std.pow(10, -310))", "9.9999999999999694e-311")]
fn formats_as_go_jsonnet_does(#[case] code: &str, #[case] text: &str) {
    assert_eq!(evaluate(code), Ok(json!(text)));
}

#[rstest]
fn refuses_a_precision_beyond_a_float(#[values("400", "-400", "1e300")] precision: &str) {
    let error = evaluate(&format!("'%.*f' % [{precision}, 3]")).unwrap_err();
    assert!(error.contains("at this precision"), "{error}");
}

#[rstest]
#[case("std.toString", "701646454405997.25")]
#[case("std.manifestJson", "701646454405997.2")]
#[case("std.manifestYamlDoc", "701646454405997.2")]
#[case("k.manifestJson", "701646454405997.2\n")]
#[case("k.manifestYaml", "7.016464544059972e+14\n")]
fn the_shortest_digits_break_a_tie_to_even(#[case] function: &str, #[case] text: &str) {
    assert_eq!(evaluate(&format!("{function}(701646454405997.25)")), Ok(json!(text)));
}

#[rstest]
#[case(r"std.parseYaml('- a\u2028- b')", json!(["a", "b"]))]
#[case(r"std.parseYaml('a\u2028---\u2028b')", json!("a"))]
#[case(r#"k.parseYaml('a: "b\u2029c\u0085d"')"#, json!([{"a": "b\u{2029}c d"}]))]
#[case(r"k.manifestYaml('a\u0085b')", json!("a b\n"))]
#[case(r"k.manifestYaml({ a: 'b\u2028' })", json!("a: 'b\u{2028}'\n"))]
#[case(r"k.manifestYaml('\ufeffa')", json!("\"\\uFEFF\\x61\"\n"))]
fn unicodes_line_breaks_are_go_yamls(#[case] code: &str, #[case] value: Value) {
    assert_eq!(evaluate(code), Ok(value));
}

#[test]
fn a_yaml_file_has_unicodes_line_breaks_too() {
    let text = "apiVersion: v1\u{85}kind: Probe\nmetadata: {name: p}\nvalue: |+\n  a\u{2028}  b\u{2029}";
    let object = Project::new().file("a.yaml", text).render("a.yaml").unwrap();
    assert_eq!(object["value"], "a\u{2028}b\u{2029}\n");
}
