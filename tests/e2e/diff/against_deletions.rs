//! `diff --against` deletes, spares and moves what the real run does. Each case is held against a real cluster.

use std::collections::BTreeSet;
use std::fs;

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::environments::entry_point;
use crate::harness::objects::*;
use crate::harness::programs::{commit, run};
use crate::harness::{Edit, Outcome, Scenario};

/// An object written as `KIND:NAME`. A ConfigMap needs only its name.
fn written(s: &Scenario, word: &str) -> Value {
    let second_namespace = format!("{}-second", s.namespace);
    let keep =
        |object: Value| object.with("/metadata/annotations", json!({"helm.sh/resource-policy": "keep"}));
    match word.split_once(':').unwrap_or(("", word)) {
        ("secret", name) => secret(name),
        ("claim", name) => claim(name),
        ("kept", name) => keep(config_map(name)),
        ("user", name) => deployment("web")
            .with("/spec/template/spec/containers/0/envFrom", json!([{"secretRef": {"name": name}}])),
        ("namespace", _) => namespace(&second_namespace),
        ("inside", name) => config_map(name).with("/metadata/namespace", second_namespace),
        ("kept-inside", name) => keep(config_map(name)).with("/metadata/namespace", second_namespace),
        (_, name) => config_map(name),
    }
}

/// Writes the environments of `text`, each as `NAME/TAG OBJECT…`, and removes any others.
fn write_fleet(s: &Scenario, text: &str) {
    _ = fs::remove_dir_all(s.sandbox.path("fleet"));
    for environment in text.split(", ") {
        let mut words = environment.split(' ');
        let (name, tag) = words.next().unwrap().split_once('/').unwrap();
        let settings = json!({"namespace": s.namespace, "gcTag": format!("{}-{tag}", s.namespace)});
        entry_point(&s.sandbox, name, settings, &Vec::from_iter(words.map(|word| written(s, word))));
    }
}

/// The lines of a summary as `ACTION NAME`, less those of objects that nothing collects.
fn changes(s: &Scenario, outcome: &Outcome) -> BTreeSet<String> {
    let lines = outcome
        .stdout
        .lines()
        .filter(|line| !line.contains("is not collected") && !line.starts_with("error"));
    let change = |line: &str| {
        let words = Vec::from_iter(line.split_whitespace());
        format!("{} {}", words[0], words[2].rsplit('.').next().unwrap().replace(&s.namespace, "NS"))
    };
    lines.map(change).collect()
}

#[rstest]
#[case::dropped("a/a x y", "a/a x", "", &["delete y"], 10)]
#[case::moved("a/a x mover, b/b y", "a/a x, b/b y mover", "--max-deletions 0", &["update mover"], 10)]
#[case::moved_from_a_removed_environment("a/a mover, b/b y", "b/b y mover", "", &["update mover"], 10)]
#[case::moved_to_an_unselected_environment("a/a x y mover, b/b z", "a/a x, b/b z mover", "--name a", &["delete y"], 10)]
#[case::renamed_with_its_tag("a/t x y", "b/t x", "", &["delete y"], 10)]
#[case::kept("a/a x y kept:z claim:data", "a/a x", "--max-deletions 1", &["delete y"], 10)]
#[case::data_loss_allowed("a/a x claim:data", "a/a x", "--allow-data-loss", &["delete data"], 10)]
#[case::a_secret_in_use("a/a y user:key secret:key", "a/a user:key", "--max-deletions 1", &["delete y"], 10)]
#[case::an_empty_namespace("a/a x namespace:", "a/a x", "--allow-data-loss", &["delete NS-second"], 10)]
#[case::a_namespace_in_use("a/a x y namespace:, b/b inside:z", "a/a x, b/b inside:z", "--allow-data-loss", &["delete y"], 10)]
#[case::a_namespace_with_a_kept_object("a/a x y namespace: kept-inside:z", "a/a x", "--allow-data-loss", &["delete y"], 10)]
#[case::one_namespace_only("a/a x y namespace: inside:z", "a/a x namespace:", "--gc-all-namespaces=false", &["delete y"], 10)]
#[case::a_target("a/a x y z", "a/a x", "--target configmap/y", &["delete y"], 10)]
#[case::skipped("a/a x y", "a/a x z", "--skip-gc --max-deletions 0", &["create z"], 10)]
#[case::too_many("a/a x y z", "a/a x", "--max-deletions 1", &["delete y", "delete z"], 1)]
#[case::emptied("a/a x", "a/a", "", &[], 1)]
#[case::one_object_in_two("a/a x, b/b y", "a/a x z, b/b y z", "", &["create z"], 1)]
fn it_agrees_with_a_diff_against_the_cluster(
    #[case] before: &str,
    #[case] after: &str,
    #[case] flags: &str,
    #[case] expected: &[&str],
    #[case] code: i32,
) {
    let s = Scenario::new();
    write_fleet(&s, before);
    commit(&s.sandbox);
    run(&s, "update --each fleet").succeeds();
    write_fleet(&s, after);

    let line = format!("diff --each fleet -o summary {flags}");
    let live = run(&s, line.trim());
    let (offline, requests) = s.requests_during(|| run(&s, &format!("{} --against HEAD", line.trim())));
    assert!(requests.is_empty(), "{requests:#?}");
    let expected = BTreeSet::from_iter(expected.iter().map(ToString::to_string));
    assert_eq!(changes(&s, live.exits(code)), expected, "{live}");
    assert_eq!(changes(&s, offline.exits(code)), expected, "{offline}");
}
