//! The report of `diff -o markdown`.

use serde_json::json;

use crate::harness::gc::tagged_scenario;
use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

/// The lines outside fenced code, by CommonMark's rules.
fn prose(markdown: &str) -> Vec<&str> {
    let (mut lines, mut open) = (Vec::new(), None);
    for line in markdown.split(['\n', '\r']) {
        let text = line.trim_start_matches(' ');
        let run = text.len() - text.trim_start_matches('`').len();
        match open {
            Some(length) if run >= length && text[run..].trim().is_empty() => open = None,
            Some(_) => {}
            None if run >= 3 => open = Some(run),
            None => lines.extend(Some(line).filter(|line| !line.is_empty())),
        }
    }
    assert_eq!(open, None, "a fence is left open");
    lines
}

#[test]
fn deletions_images_and_restarts_come_first() {
    let s = tagged_scenario();
    s.update([config_map("old"), deployment("web")]).succeeds();
    let diff = s
        .with_flags(&["-o", "markdown"])
        .diff([config_map("new"), deployment("web").with(IMAGE, "server:2")]);
    let text = diff.differs().stdout.replace(&s.namespace, "shop");
    let expected = [
        "### kubemeld: 1 to create, 1 to update, 1 to delete",
        "> [!CAUTION]",
        "> **Objects that will be deleted: 1**",
        "> - `configmaps shop.old`",
        "| Old image | New image | In |",
        "|---|---|---|",
        "| `server:1` | `server:2` | `deployments shop.web` |",
        "> [!WARNING]",
        "> **Workloads whose pods will restart: 1**",
        "| Action | Object | Notes |",
        "|---|---|---|",
        "| 🔴 **delete** | `configmaps shop.old` |  |",
        "| update | `deployments shop.web` | ⚠️ **restarts pods** |",
        "| create | `configmaps shop.new` |  |",
        "<details><summary>🔴 delete <code>configmaps shop.old</code></summary>",
    ];
    assert_eq!(prose(&text)[..expected.len()], expected);
    assert!(text.contains("+      - image: server:2"), "{text}");
}

#[test]
fn nothing_in_an_object_breaks_out() {
    const HOSTILE: &str = "BREAK ` | <img src=x> @team www.example.test [a](b) \\";
    let s = Scenario::new();
    let lines = format!("{HOSTILE}\n```\n\r````\n~~~\n\n# BREAK\x1b[2J");
    let role = role(&lines, &["pods"], &["get"]);
    let web = config_map("web").with("/data/file", format!("{lines}\n</details>\n``````\n/merge\n"));
    s.update([&web]).succeeds();
    let manager: String = HOSTILE.bytes().map(|byte| format!("%{byte:02X}")).collect();
    s.send("PATCH", &web, &format!("?fieldManager={manager}"), Some(&json!({"data": {"file": "x"}})));

    let diff = s.with_flags(&["-o", "markdown"]).diff([role, web]);
    assert!(!diff.differs().stdout.contains(['\x1b', '\r']));
    let prose = prose(&diff.stdout);
    assert_eq!(prose.len(), 9, "a heading, four rows and two folds: {prose:#?}");
    for row in &prose[3..5] {
        assert!(row.contains("BREAK") && row.matches('|').count() == 4, "{row}");
        let outside_code: String = row.split('`').step_by(2).collect();
        assert!(outside_code.chars().all(|c| c.is_ascii_lowercase() || " |".contains(c)), "{row}");
    }
    for summary in [prose[5], prose[7]] {
        assert!(summary.starts_with("<details><summary>") && summary.matches('<').count() == 5, "{summary}");
    }
}

#[test]
fn a_large_report_fits_a_comment_and_counts_what_it_omits() {
    let s = tagged_scenario();
    s.update([config_map("old")]).succeeds();
    let huge = config_map("a").with("/data/file", format!("{}\n", "é`".repeat(300)).repeat(300));
    let many = (0..200).map(|number| config_map(&format!("{}{number}", "b".repeat(200))));
    let diff = s.with_flags(&["-o", "markdown"]).diff(many.chain([huge]));
    assert!(diff.differs().stdout.len() <= 64_000);
    let prose = prose(&diff.stdout).join("\n");
    assert!(prose.contains("201 to create, 1 to delete") && prose.contains("<summary>🔴 delete"), "{prose}");
    let (rows, folds) = (prose.matches("\n| create").count() + 1, prose.matches("</details>").count());
    assert!(prose.contains(&format!("| {} more objects are left out", 202 - rows)), "{prose}");
    assert!(prose.contains(&format!("The diffs of {} more objects", 202 - folds)), "{prose}");
    assert!(diff.stdout.contains("more lines are left out"));
}

#[test]
fn an_emptied_selector_is_not_alike_to_a_dropped_one_and_no_diff_is_empty() {
    let s = Scenario::new();
    let budget =
        |n| object("policy/v1", "PodDisruptionBudget", &format!("b{n}")).with("/spec/minAvailable", 1);
    let workloads = |image| {
        (0..5).map(move |n| {
            deployment(&format!("web{n}")).with("/spec/template/spec/containers/0/image", image)
        })
    };
    let selecting = (0..6).map(|n| budget(n).with("/spec/selector/matchLabels/app", "web"));
    s.update(selecting.chain(workloads("server:1"))).succeeds();
    let emptied = budget(5).with("/spec/selector", serde_json::json!({}));
    s.sandbox.config((0..5).map(budget).chain([emptied]).chain(workloads("server:2")));

    let outcome = s.run(&["diff", "app.jsonnet", "-o", "markdown"]);

    let report = &outcome.differs().stdout;
    assert_eq!(
        (report.matches("5 objects</b> alike").count(), report.matches("<details>").count()),
        (2, 3),
        "{report}"
    );
    assert!(report.contains("+  selector: {}"), "{report}");
}
