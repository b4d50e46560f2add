//! `--target` limits a run to some of a config's objects.

use serde_json::json;

use crate::harness::gc::tagged_scenario;
use crate::harness::objects::{config_map, crd, instance, service};
use crate::harness::reports::reported;
use crate::harness::{Edit, Scenario};

#[test]
fn a_targeted_run_writes_and_collects_only_its_target() {
    let s = tagged_scenario();
    s.update(["web-old", "db-old", "db"].map(config_map)).succeeds();
    let next = [config_map("web-new"), config_map("db").with("/data/colour", "blue"), service("api")];
    let targeted = s.with_flags(&["--target", "CONFIGMAP/web-.*", "--target", "service/api"]);
    let diff = targeted.with_flags(&["-o", "json"]).diff(&next);
    assert_eq!(reported(&diff, "action"), json!({"web-new": "create", "api": "create", "web-old": "delete"}));
    assert_eq!(targeted.deploy(&next).len(), 3);
    let rest = s.with_flags(&["-o", "json"]).diff(&next);
    let actions = json!({"web-new": "unchanged", "api": "unchanged", "db": "update", "db-old": "delete"});
    assert_eq!(reported(&rest, "action"), actions);

    let collected = s.with_flags(&["--target", "configmap/db-old"]).update(&next);
    assert_eq!(collected.warns_of(&["matches no object"]).changes().len(), 1);
    assert!(!s.exists(&config_map("db-old")));
}

#[test]
fn every_command_that_renders_takes_it() {
    let s = Scenario::new();
    s.update(["web", "db"].map(config_map)).succeeds();
    let file =
        s.sandbox.config([config_map("web").with("/data/colour", "blue"), config_map("db").with("/bad", 1)]);
    let run = |command| s.run(&[command, file, "--target", "configmap/web"]);
    for command in ["show", "eval"] {
        let shown = run(command);
        assert!(shown.succeeds().stdout.contains("name: web") && !shown.stdout.contains("name: db"));
    }
    run("validate").succeeds();
    run("replace").succeeds();
    assert_eq!(s.field(&config_map("web"), "/data/colour"), "blue");
    run("delete").succeeds();
    assert!(!s.exists(&config_map("web")) && s.exists(&config_map("db")));
}

#[test]
fn a_target_must_be_valid_and_match() {
    let s = Scenario::new();
    for (target, error) in [("configmap/we", "matches no object"), ("web", "KIND/NAME"), ("(", "--target")] {
        s.without_writing(|| s.with_flags(&["--target", target]).update([config_map("web")]))
            .fails_with(&[error]);
    }
}

#[test]
fn a_kind_may_be_spelt_as_the_server_or_the_config_spells_it() {
    let s = tagged_scenario();
    let names = json!({"plural": "geese", "shortNames": [s.namespace]});
    let kind = crd(&s.namespace, "Goose", json!({})).with_fields("/spec/names", names);
    let kind = kind.with("/metadata/name", format!("geese.{}", kind.text("/spec/group")));
    let goose = instance(&kind, "web", json!({}));
    let file = s.sandbox.config([&kind, &goose]);
    assert_eq!(s.sandbox.show(&[file, "-t", "geese/web"]).names(), ["web"]);
    s.update([&kind, &goose, &config_map("web")]).succeeds();

    let lines = s
        .with_flags(&["-t", &format!("{}/web", s.namespace)])
        .deploy([goose.with("/metadata/labels/a", "b")]);
    assert_eq!(lines, [format!("Updating geese {}.web", s.namespace)]);
    s.with_flags(&["-t", "geese/.*"]).update([config_map("web")]).succeeds();
    assert!(!s.exists(&goose) && s.exists(&kind));
}

#[test]
fn a_target_that_matches_nothing_beside_others_is_warned_of() {
    let s = Scenario::new().with_flags(&["-t", "cm/web", "-t", "cm/wbe"]);
    s.update([config_map("web")]).warns_of(&["--target cm/wbe matches no object"]);
}

#[test]
fn a_target_that_starts_with_an_exclamation_mark_excludes() {
    let sandbox = crate::harness::Sandbox::new();
    let config = sandbox.config([config_map("a"), config_map("b"), service("c")]);
    assert_eq!(sandbox.show(&[config, "-t", "!configmap/a"]).names(), ["b", "c"]);
    assert_eq!(sandbox.show(&[config, "-t", "configmap/.*", "-t", "!.*/a"]).names(), ["b"]);
    sandbox.show(&[config, "-t", "!configmap/typo"]).run().warns_of(&["!configmap/typo"]);
    sandbox.show(&[config, "-t", "!.*"]).run().fails_with(&["excludes every object"]);
}
