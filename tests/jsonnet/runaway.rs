//! Input that would never finish ends with a short error that names the file.

use rstest::rstest;
use serde_json::json;

use crate::harness::{Project, evaluate};

#[track_caller]
fn assert_refused(project: Project, name: &str, text: &str, cause: &str) {
    let error = project.file(name, text).refusal(name);
    assert!(error.contains(name) && error.contains(cause) && error.len() < 2000, "{error:.3000}");
}

#[rstest]
#[case::field("{ next: self {}.next }", "endless recursion")]
#[case::two_fields("{ a: self.b, b: self.a }", "endless recursion")]
#[case::call("local up(n) = up(n + 1) * 2; up(0)", "limit of 2000")]
#[case::tailstrict("local up(n) = up(n + 1) tailstrict; up(0)", "limit of 100000")]
#[case::growing_string("local up(s) = if std.length(s) > 0 then up(s + 'x'); up('x')", "limit of 2000")]
#[case::growing_object("local up(o) = if o.n > 0 then up(o { n+: 1 }); up({ n: 1 })", "limit of 2000")]
#[case::comprehension("local up(n) = [up(n + 1) for x in [1]][0]; up(0)", "limit of 2000")]
#[case::condition("local up(n) = [x for x in [1] if up(n + 1)]; up(0)", "limit of 2000")]
#[case::filter("local up(n) = std.filter(std.id, [up(n + 1)]); up(0)", "limit of 2000")]
#[case::import_cycle("import 'endless.jsonnet'", "endless recursion")]
#[case::cyclic_result("{ again: $ }", "limit of 100")]
#[case::cyclic_manifest("local o = { o: o }; std.manifestYamlDoc(o)", "limit of 100")]
#[case::cyclic_text("local o = { o: o }; '' + o", "limit of 2000")]
#[case::huge_string("'x' * 1e17", "out of memory")]
fn endless_jsonnet(#[case] code: &str, #[case] cause: &str) {
    assert_refused(Project::new(), "endless.jsonnet", code, cause);
}

#[rstest]
#[case::object("local up(o) = up(o + o) tailstrict; up({ a: 1 })")]
#[case::result("local tree(n) = if n > 0 then local half = tree(n - 1); [half, half]; tree(60)")]
fn doubling_meets_the_memory_limit(#[case] code: &str) {
    let project = Project::new().variable("KUBEMELD_MAX_MEMORY_MIB", "80");
    assert_refused(project, "doubling.jsonnet", code, "limit of 80 MiB");
}

#[rstest]
fn extreme_nesting(#[values("deep.jsonnet", "deep.json", "deep.yaml")] name: &str) {
    assert_refused(Project::new(), name, &("[".repeat(500_000) + &"]".repeat(500_000)), "limit");
}

#[rstest]
#[case("(", ")")]
#[case("[", "][0]")]
#[case("{ a: ", "}.a")]
#[case("+", "")]
#[case("if true then ", "")]
#[case("[x for x in [", "]][0]")]
fn source_nests_up_to_the_limit(#[case] open: &str, #[case] close: &str) {
    let nested = |depth: usize| {
        let depth = depth / open.matches('[').count().max(1);
        open.repeat(depth) + "1" + &close.repeat(depth)
    };
    assert_eq!(evaluate(&nested(1990)), Ok(json!(1)));
    assert_refused(Project::new(), "deep.jsonnet", &nested(2010), "nested deeper than the limit of 2000");
}

#[rstest]
#[case("0 + ")]
#[case("local a = 0; ")]
#[case("if false then 0 else ")]
fn a_chain_is_not_nesting(#[case] link: &str) {
    assert_eq!(evaluate(&(link.repeat(5000) + "1")), Ok(json!(1)));
}

#[rstest]
#[case::objects("std.length(pile({ d: {} }, function(i) { d+: { ['k' + i]: i } }).d)", json!(6000))]
#[case::arrays("pile({ d: [] }, function(i) { ['d']+: [i] }).d[5999]", json!(6000))]
#[case::read_on_the_way("std.foldl(function(o, i) if o.n < i then o { n+: 1 }, std.range(1, 1200), { n: 0 }).n", json!(1200))]
#[case::text_is_still_gos("std.length(pile({ d: '' }, function(i) { d+: 0.1 }).d)", json!(6000 * 19))]
#[case::and_so_is_the_rest("[pile({ d: 0 }, function(i) { d+: 1 }).d, { s: '' } { s+: 0.1 }.s]", json!([6000, "0.10000000000000001"]))]
fn a_field_may_be_added_to_thousands_of_times(#[case] code: &str, #[case] wanted: serde_json::Value) {
    let pile = "local pile(base, layer) = std.foldl(function(o, i) o + layer(i), std.range(1, 6000), base);";
    let code = format!("{pile} {{ apiVersion: 'a/v1', kind: 'X', metadata: {{ name: 'x' }}, spec: {code} }}");
    let project = Project::new().variable("KUBEMELD_MAX_MEMORY_MIB", "200").file("a.jsonnet", &code);
    assert_eq!(project.render("a.jsonnet").unwrap()["spec"], wanted);
}

#[test]
fn alias_bomb() {
    let levels = (1..50).map(|n| format!("- &n{n} [*n{0}, *n{0}, *n{0}]\n", n - 1));
    let bomb = "- &n0 text\n".to_owned() + &levels.collect::<String>();
    assert_refused(Project::new(), "bomb.yaml", &bomb, "aliases expand");
    let project = Project::new().file("bomb.yaml", &bomb);
    assert_refused(project, "bomb.jsonnet", "std.parseYaml(importstr 'bomb.yaml')", "aliases expand");
}
