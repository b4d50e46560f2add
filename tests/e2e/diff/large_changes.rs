//! How `diff` condenses a large change, so that a person can read it.

use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::programs::commit;
use crate::harness::{Edit, Outcome, Sandbox};

/// The reports are the same with a cluster, and quicker without.
fn diff(before: Vec<Value>, after: Vec<Value>) -> impl Fn(&[&str]) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.config(before);
    commit(&sandbox);
    sandbox.config(after);
    move |flags| sandbox.kubemeld(&["diff", "app.jsonnet", "--against", "HEAD"]).args(flags).run()
}

#[test]
fn what_many_share_is_shown_once_after_what_matters_most() {
    let release = |version: &str| {
        let maps = (0..300)
            .map(|n| config_map(&format!("c{n}")).with("/data/colour", if n == 7 { version } else { "red" }));
        let web = deployment("web").with("/spec/template/spec/containers/0/image", format!("web:{version}"));
        let secrets =
            (0..5).map(|n| secret(&format!("s{n}")).with("/stringData/word", format!("{n}{version}")));
        let labelled = maps
            .chain([role("reader", &["pods"], &[version]), web])
            .map(|one| one.with("/metadata/labels/version", version));
        Vec::from_iter(labelled.chain(secrets))
    };
    let report = diff([release("one"), vec![service("gone")]].concat(), release("two"));

    let (summary, page) = (report(&["-o", "summary"]), report(&["-o", "markdown"]));

    let subjects =
        Vec::from_iter(summary.differs().stdout.lines().map(|line| line.split_whitespace().nth(1).unwrap()));
    assert_eq!(
        subjects,
        [&["services", "deployments", "roles", "configmaps"][..], &["secrets"; 5], &["302"]].concat()
    );
    let page = &page.differs().stdout;
    assert!(
        page.contains("-metadata.labels.version: \"one\"")
            && page.contains("image: web:two")
            && page.contains("default.c299"),
        "{page}"
    );
    assert!(
        page.len() < 12_000 && !page.contains("left out") && !page.contains("+    version: two"),
        "{page}"
    );
    assert_eq!(report(&[]).stdout.matches("+    version: two").count(), 302);
}

#[test]
fn a_change_to_a_schema_is_summed_up() {
    let text = |description: &str| json!({"type": "string", "description": description});
    let nested = json!({"type": "array", "items": {"type": "object", "properties": {"inner": text("")}}});
    let seeds = |fields| vec![crd("farm", "Seed", json!({"properties": fields}))];
    let report = diff(
        seeds(json!({"gone": text(""), "kept": text("old words"), "tier": text("")})),
        seeds(
            json!({"kept": text("new words"), "new": nested, "tier": text("").with("/enum", json!(["a"]))}),
        ),
    );
    let page = report(&["-o", "markdown"]).differs().stdout.clone();
    assert!(
        page.contains("- v1.spec.gone\n+ v1.spec.new\n! v1.spec.tier: enum\n```") && !page.contains("words"),
        "{page}"
    );
    assert!(report(&["-o", "summary"]).stdout.contains("1 removed, 1 added, 1 changed, 1 described anew"));
    assert!(report(&[]).stdout.contains("new words"));
}

#[test]
fn a_long_line_is_shown_around_its_changes() {
    let board = |title: &str| {
        let panels = (0..400).map(|n| json!({"id": n, "title": if n % 300 == 50 { title } else { "cpu" }}));
        let text = Value::from_iter(panels).to_string();
        vec![config_map("a").with("/data", json!({"board": text, "same": text.replace(title, "")}))]
    };
    let outcome = diff(board("old"), board("new"))(&[]);
    assert_eq!(outcome.differs().is_shorter_than(1500).stdout.matches("new").count(), 2, "{outcome}");
}

#[test]
fn remarks_name_entries_by_key_and_colour_marks_the_words() {
    let web =
        |variables| vec![deployment("web").with("/spec/template/spec/containers/0/env", env(variables))];
    let report = diff(web("A=1 LEVEL=info"), web("A=1 LEVEL=debug"));
    assert!(
        report(&[]).stdout.contains("].env[LEVEL].value\n")
            && !report(&["--color=never"]).stdout.contains('\u{1b}')
    );
    assert!(report(&["-o", "json"]).stdout.contains("containers[0].env[1].value"));
    assert!(report(&["--color", "always"]).stdout.contains("\u{1b}[7m\u{1b}[32mdebug\u{1b}[0m"));
}

#[test]
fn a_custom_resources_new_image_leads_and_its_diff_outranks_dashboards() {
    let release = |version: &str| {
        let panels =
            |board| Vec::from_iter((0..300).map(|line| format!("panel {board} {line} {version}"))).join("\n");
        let mut objects =
            Vec::from_iter((0..60).map(|n| config_map(&format!("board{n}")).with("/data/json", panels(n))));
        let spec = json!({"image": format!("example.com/monitor:{version}"), "retention": version});
        objects.push(object("example.com/v1", "Monitor", "zulu").with("/spec", spec));
        objects.push(service("zulu").with("/metadata/labels/tier", version));
        objects
    };
    let diff = diff(release("v1"), release("v2"));
    let summary = diff(&["-o", "summary"]).differs().stdout.clone();
    assert!(
        summary.lines().next().unwrap().ends_with("(example.com/monitor:v1 -> example.com/monitor:v2)"),
        "{summary}"
    );

    let report = diff(&["-o", "markdown"]).differs().stdout.clone();
    assert!(
        report[..500].contains("| `example.com/monitor:v1` | `example.com/monitor:v2` |"),
        "{}",
        &report[..500]
    );
    assert!(report.len() <= 64_000 && report.contains("left out"));
    for line in ["retention: v2", "tier: v2", "panel 0 0 v1"] {
        assert!(report.contains(line), "{line}");
    }
}

#[test]
fn many_new_images_leave_room_for_refusals_and_rights() {
    let release = |version: &str| {
        let web = |number| {
            deployment(&format!("a{number}")).with(IMAGE, format!("example.com/a{number}:{version}"))
        };
        let mut objects = Vec::from_iter((0..600).map(web));
        objects.push(role("zulu", &["secrets"], &[version]));
        objects.push(job("zulu").with("/spec/completions", version.len()));
        objects
    };
    let report = diff(release("get"), release("list"))(&["-o", "markdown"]).differs().stdout.clone();
    for line in ["- list", "completions: 4"] {
        assert!(report.contains(line), "{line}");
    }
}
