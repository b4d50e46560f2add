//! `kubemeld schemas`, and the snapshots that are built in.

use std::collections::BTreeSet;

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::{Edit, Sandbox, Scenario, minor_version, project_file};

#[rstest]
fn a_snapshot_stands_in_for_its_cluster(#[values("admin", "nobody")] user: &str) {
    let s = Scenario::new();
    let size = json!({"type": "integer", "description": "prose", "x-kubernetes-validations": [{"rule": "self > 0"}]});
    let kind = crd(&s.namespace, "Seed", json!({"properties": {"description": size}}));
    s.deploy([&kind, &instance(&kind, "a", json!({}))]);
    let (file, own_lines) = ("cluster.schemas", |text: String| {
        Vec::from_iter(
            text.lines().filter(|line| line.contains(&format!("{}.", s.namespace))).map(String::from),
        )
    });
    let take = || {
        s.as_user(user).run(&["schemas", "--output", file]).succeeds();
        Some(own_lines(s.sandbox.read(file))).filter(|lines| lines.concat().contains("self > 0"))
    };
    let first = crate::harness::eventually("the published schema", take);
    let validate =
        |objects: [Value; 2]| s.sandbox.run(&["validate", "--schemas", file, s.sandbox.config(objects)]);

    assert!(!first.concat().contains("prose"));
    assert_eq!(take().map(|lines| lines.concat().replace(',', "")), Some(first.concat().replace(',', "")));
    validate([instance(&kind, "a", json!({"description": 1})), deployment("web")]).is_silent();
    validate([instance(&kind, "a", json!({"description": 0})), deployment("web").with("/spec/replica", 1)])
        .fails_with(&["self > 0", "spec.replica"]);
}

#[test]
fn the_stored_sample_still_serves_and_a_later_version_is_named() {
    let sandbox = Sandbox::new();
    let sample = std::fs::read_to_string(project_file("testdata/schemas-v1.json")).unwrap();
    let file =
        sandbox.config([config_map("A"), object("farm.example.com/v1", "Seed", "a").with("/spec/size", 0)]);
    for (snapshot, errors) in [
        (format!("\u{feff}{}", sample.replace('\n', "\r\n")), ["metadata.name", "spec.size"]),
        (sample.replace("\"version\":1", "\"version\":2"), ["format version 2", "cluster.schemas"]),
        (sample[..400].to_owned(), ["damaged", "cluster.schemas"]),
    ] {
        sandbox
            .run(&["validate", "--schemas", sandbox.file("cluster.schemas", snapshot), file])
            .fails_with(&errors);
    }
}

#[test]
fn it_overwrites_only_a_snapshot() {
    let s = Scenario::new();
    let file = s.sandbox.config([config_map("a")]);
    s.run(&["schemas", "--output", file]).fails_with(&["not a snapshot"]);
    assert!(s.sandbox.read(file).contains("ConfigMap"));
}

#[test]
fn what_is_built_in_is_what_that_version_publishes() {
    let (s, minor) = (Scenario::new(), minor_version());
    let own_lines = |text: &str| {
        let lines = text
            .lines()
            .filter(|line| line.starts_with("\"io.k8s.") || line.contains("\"definition\":\"io.k8s."));
        BTreeSet::from_iter(lines.map(|line| line.trim_end_matches(',').to_owned()))
    };
    let published = own_lines(&s.run(&["schemas"]).succeeds().stdout);
    for version in [33, 34] {
        let packed =
            std::fs::File::open(project_file(&format!("src/resolve/built_in/1.{version}.json.gz"))).unwrap();
        let built_in = own_lines(&std::io::read_to_string(flate2::read::GzDecoder::new(packed)).unwrap());
        assert_eq!(built_in == published, version == minor, "1.{version}");
    }
}
