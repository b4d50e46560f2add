//! `delete --gc-tag`, `delete --confirm`, and the warning about what a Namespace or CRD takes with it.

use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::programs::run_with_tag;
use crate::harness::{Edit, Scenario, Terminal};

#[test]
fn a_tags_objects_go_by_the_rules_of_garbage_collection() {
    let s = Scenario::new();
    s.with_flags(&["--gc-tag", &format!("{}-other", s.namespace)]).update([config_map("theirs")]).succeeds();
    s.with_flags(&["--gc-tag", &s.namespace])
        .update([config_map("a"), config_map("b"), claim("data")])
        .succeeds();
    s.create(
        &config_map("inherited").with("/metadata/labels", s.field(&config_map("a"), "/metadata/labels")),
    );

    assert_eq!(
        s.without_writing(|| run_with_tag(&s, "delete --gc-tag TAG --dry-run")).succeeds().changes().len(),
        2
    );
    assert_eq!(run_with_tag(&s, "delete --gc-tag TAG -t cm/a").succeeds().changes().len(), 1);
    run_with_tag(&s, "delete --gc-tag TAG --wait").warns_of(&["data is not collected", "--allow-data-loss"]);

    assert_eq!(
        [config_map("b"), config_map("theirs"), config_map("inherited"), claim("data")]
            .map(|one| s.exists(&one)),
        [false, true, true, true]
    );
    assert_eq!(run_with_tag(&s, "delete --gc-tag TAG --allow-data-loss").succeeds().changes().len(), 1);
    run_with_tag(&s, "delete --gc-tag TAG-typo").warns_of(&["no object has the tag"]);
    run_with_tag(&s, "delete --gc-tag=").exits(1);
    for narrowing in ["app.jsonnet", "--name a", "--filter false", "-l a=b"] {
        run_with_tag(&s, &format!("delete --gc-tag TAG {narrowing}")).exits(2);
    }
}

#[test]
fn it_says_where_a_tag_reaches_further_or_less_far_than_it_seems() {
    let s = Scenario::new();
    s.with_flags(&["--gc-tag", &s.namespace]).update([config_map("a")]).succeeds();
    run_with_tag(&s, "delete --gc-tag TAG -t cm/typo").warns_of(&["cm/typo matches no object"]);
    run_with_tag(&s, "delete --gc-tag TAG -n default --dry-run")
        .warns_of(&["no object in the namespace default has the tag"]);
    run_with_tag(&s, "delete --gc-tag TAG --context nobody")
        .fails_with(&["among those that could be listed"]);
    assert!(s.exists(&config_map("a")));
}

#[test]
fn it_waits_until_a_tags_objects_are_gone_even_when_run_again() {
    let (s, held) =
        (Scenario::new(), config_map("held").with("/metadata/finalizers", json!(["example.com/hold"])));
    s.with_flags(&["--gc-tag", &s.namespace]).update([&held]).succeeds();
    for _ in 0..2 {
        run_with_tag(&s, "delete --gc-tag TAG --wait --timeout 1s").fails_with(&["example.com/hold"]);
    }
    assert!(run_with_tag(&s, "delete --gc-tag TAG").succeeds().changes().is_empty());
    s.set(&held, "/metadata/finalizers", json!([]));
    run_with_tag(&s, "delete --gc-tag TAG --wait").succeeds();
}

#[test]
fn it_can_ask_first() {
    let s = Scenario::new();
    s.deploy([config_map("a")]);
    s.without_writing(|| run_with_tag(&s, "delete app.jsonnet --confirm")).fails_with(&["terminal"]);
    for (answer, code) in [("n\n", 1), ("y\n", 0)] {
        assert!(s.exists(&config_map("a")));
        let mut terminal = Terminal::start(&s, &["delete", "app.jsonnet", "--confirm"], &[("NO_COLOR", "1")]);
        assert!(terminal.await_question().contains(&format!("delete   configmaps {}.a", s.namespace)));
        terminal.press(answer);
        terminal.exits(code);
    }
    assert!(!s.exists(&config_map("a")));
}

#[test]
fn a_namespace_or_a_crd_names_what_goes_with_it() {
    let s = Scenario::new();
    let (name, kind) = (format!("{}-shared", s.namespace), crd(&s.namespace, "Seed", json!({})));
    let inside = |object: Value| object.with("/metadata/namespace", &*name);
    s.update([
        namespace(&name),
        inside(config_map("ours")),
        kind.clone(),
        instance(&kind, "ours", json!({})),
    ])
    .succeeds();
    for theirs in [
        inside(config_map("theirs")),
        inside(claim("data")),
        inside(config_map("kube-root-ca.crt")),
        instance(&kind, "theirs", json!({})),
    ] {
        s.create(&theirs);
    }

    let dry = s.without_writing(|| run_with_tag(&s, "delete app.jsonnet --dry-run --allow-data-loss"));

    dry.warns_of(&[&format!(
        "deleting namespaces {name} also deletes persistentvolumeclaims {name}.data, configmaps {name}.theirs"
    )]);
    dry.warns_of(&[&format!("also deletes seeds {}.theirs", s.namespace)]);
}
