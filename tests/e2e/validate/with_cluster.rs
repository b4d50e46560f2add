//! `validate` with a cluster.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use rstest::rstest;

use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

#[test]
fn a_good_config_passes_silently_for_a_user_with_no_rights() {
    let scenario = Scenario::new().as_user("nobody");
    let file = scenario.sandbox.config([deployment("web"), config_map("settings")]);
    scenario.without_writing(|| scenario.run(&["validate", file])).is_silent();
}

#[test]
fn every_error_is_reported() {
    let scenario = Scenario::new();
    let config = [deployment("web").with("/spec/replica", 2), config_map("settings").with("/data/port", 80)];
    let outcome = scenario.run(&["validate", scenario.sandbox.config(config)]);
    outcome.fails_with(&["web", "replicas", "settings", "data.port"]);
}

#[test]
fn an_unknown_kind_is_a_warning_unless_asked() {
    let scenario = Scenario::new();
    let file = scenario.sandbox.config([object("absent.example.com/v1", "Gadget", "a")]);
    scenario.run(&["validate", file]).warns_of(&["Gadget"]);
    scenario.run(&["validate", file, "--ignore-unknown=false"]).fails_with(&["Gadget"]);
}

#[rstest]
#[case::by_default(&[], true)]
#[case::switched_off(&["--repeat-eval=false"], false)]
fn a_render_that_differs_is_caught(#[case] flags: &[&str], #[case] caught: bool) {
    let scenario = Scenario::new();
    let sandbox = scenario.sandbox.clone();
    let source = format!("{} + {{ data: {{ stamp: importstr 'stamp' }} }}", config_map("settings"));
    let file = sandbox.file("app.jsonnet", source);
    // The first render reads a pipe, which is replaced by a file before that read can end.
    assert!(Command::new("mkfifo").arg(sandbox.path("stamp")).status().unwrap().success());
    std::thread::spawn(move || {
        let mut pipe = File::create(sandbox.path("stamp")).unwrap();
        fs::rename(sandbox.path(sandbox.file("next", "second")), sandbox.path("stamp")).unwrap();
        pipe.write_all(b"first").unwrap();
    });
    let outcome = scenario.kubemeld(&["validate", file]).args(flags).run();
    if caught {
        outcome.fails_with(&["settings", "data.stamp", "twice"])
    } else {
        outcome.is_silent()
    };
}
