//! A later group is checked against the cluster when its turn comes, and a saved plan can be applied a group at a time.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::apps::*;
use crate::harness::environments::entry_point;
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::*;

const ROLLOUT: [&str; 4] = ["--each", "fleet", "--order-by", "ring"];

fn write_fleet(s: &Scenario, is_tagged: bool, staging: &[Value], prod: &[Value]) {
    for (name, ring, objects) in [("staging", "1", staging), ("prod", "2", prod)] {
        let tag = if is_tagged { json!(format!("{}-{name}", s.namespace)) } else { Value::Null };
        entry_point(&s.sandbox, name, json!({"gcTag": tag, "labels": {"ring": ring}}), objects);
    }
}

/// Deploys a fleet, and then gives its first group a gate.
fn with_a_gate_in_staging(is_tagged: bool) -> Scenario {
    let s = Scenario::new();
    write_fleet(&s, is_tagged, &[config_map("staging")], &[config_map("prod"), secret("prod")]);
    commit_at(&s, 0);
    run(&s, "update --each fleet").succeeds();
    write_fleet(&s, is_tagged, &[config_map("staging"), gate()], &[config_map("prod"), secret("prod")]);
    commit_at(&s, 1);
    s
}

#[rstest]
fn what_has_drifted_while_the_first_group_ran_is_mended(#[values(true, false)] is_tagged: bool) {
    let s = with_a_gate_in_staging(is_tagged);
    let rollout = start_up_to_the_gate(&s, &ROLLOUT);
    s.set(&config_map("prod"), "/data/colour", "blue");
    s.delete(&secret("prod"));
    open_gate(&s);
    rollout.finish().succeeds();
    run(&s, "diff --each fleet").is_silent();
}

#[rstest]
fn a_newer_commit_that_has_reached_the_later_group_meanwhile_stays(#[values(true, false)] is_tagged: bool) {
    let s = with_a_gate_in_staging(is_tagged);
    git(&s, "worktree add -q --detach clone");
    let rollout = start_up_to_the_gate(&s, &["--each", "clone/fleet", "--order-by", "ring"]);
    write_fleet(&s, is_tagged, &[], &[config_map("prod").with("/data/colour", "newer"), secret("prod")]);
    let newer = commit_at(&s, 2);
    run(&s, "update fleet/prod.jsonnet").succeeds();
    open_gate(&s);
    rollout.finish().fails_with(&[&newer[..12], "applied: staging", "failed: prod"]);
    assert_eq!(s.field(&config_map("prod"), "/data/colour"), "newer");
}

#[test]
fn a_saved_plan_that_has_gone_stale_meanwhile_stops_at_that_group() {
    let s = with_a_gate_in_staging(true);
    run(&s, "diff --each fleet --order-by ring --save-plan app.plan").differs();
    let rollout = start_up_to_the_gate(&s, &["--plan", "app.plan"]);
    s.set(&config_map("prod"), "/data/colour", "blue");
    open_gate(&s);
    rollout.finish().fails_with(&["the plan is stale", "failed: prod"]);
    assert_eq!(s.field(&config_map("prod"), "/data/colour"), "blue");
}

#[rstest]
#[case("-l ring=1")]
#[case("--name staging")]
fn one_plan_goes_to_staging_first_and_to_the_rest_later(#[case] selection: &str) {
    let s = Scenario::new();
    write_fleet(&s, true, &[config_map("old")], &[config_map("moves")]);
    run(&s, "update --each fleet").succeeds();
    let login = secret("login").with("/stringData/key", "hunter");
    write_fleet(&s, true, &[login.clone(), config_map("moves")], &[config_map("prod")]);
    run(&s, "diff --each fleet --order-by ring --save-plan app.plan").differs();

    assert_eq!(run(&s, &format!("update --plan app.plan {selection}")).succeeds().changes().len(), 3);
    assert!(s.exists(&login) && !s.exists(&config_map("prod")));
    assert_eq!(run(&s, "update --plan app.plan").succeeds().changes().len(), 1);
    s.without_writing(|| run(&s, "update --each fleet")).is_silent();
}

#[test]
fn a_selection_that_fits_no_environment_of_the_plan_is_an_error() {
    let s = Scenario::new();
    write_fleet(&s, false, &[config_map("staging")], &[config_map("prod")]);
    run(&s, "diff --each fleet --save-plan fleet.plan").differs();
    run(&s, "diff fleet/prod.jsonnet --save-plan one.plan").differs();
    s.without_writing(|| {
        run(&s, "update --plan fleet.plan -l ring=3")
            .fails_with(&["none of the plan's environments", "prod, staging"]);
        run(&s, "update --plan fleet.plan --name pro").fails_with(&["none of the plan's environments"]);
        run(&s, "update --plan one.plan -l ring=1")
            .fails_with(&["--selector needs a plan from `diff --each`"]);
        run(&s, "update --plan one.plan --name prod").fails_with(&["--name needs a plan from `diff --each`"]);
    });
}
