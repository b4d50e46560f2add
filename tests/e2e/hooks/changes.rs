//! A hook that is new, edited or missing is a change, though no other object has one.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::apps::inventories;
use crate::harness::gc::collecting;
use crate::harness::jobs::{DELETE_POLICY, EVENTS, Jobs, hook};
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::{Edit, Scenario};

const IMAGE: &str = "/spec/template/spec/containers/0/image";

fn login(password: &str, events: &str) -> Value {
    object("v1", "Secret", "login").with("/stringData/pw", password).with(EVENTS, events)
}

/// Deploys a ConfigMap with `hooks`, and asserts that `diff` foresees that and is silent afterwards.
#[track_caller]
fn deploy(s: &Scenario, hooks: &[&Value]) {
    let settings = config_map("settings");
    let objects = Vec::from_iter(hooks.iter().copied().chain([&settings]));
    s.without_writing(|| s.diff(objects.clone())).differs();
    s.update(objects.clone()).succeeds();
    s.assert_settled(objects);
}

#[rstest]
fn a_hook_that_stays_is_kept_in_step(
    #[values("pre-install,pre-upgrade", "pre-install", "post-install")] events: &str,
) {
    let jobs = Jobs::start(&Scenario::new());
    let s = &jobs.scenario;
    let migrate = hook("migrate", "pre-upgrade");
    let password = || s.field(&login("", ""), "/data/pw");
    deploy(s, &[&login("one", events), &migrate]);
    let edited = login("two", events);

    deploy(s, &[&edited, &migrate]);
    assert_eq!(password(), base64("two"));

    s.set(&edited, "/data/pw", base64("drift"));
    run(s, "status app.jsonnet").differs();
    deploy(s, &[&edited, &migrate]);
    assert_eq!(password(), base64("two"));

    s.delete(&edited);
    deploy(s, &[&edited, &migrate]);
    assert_eq!(password(), base64("two"));
    assert_eq!(jobs.runs(), "migrate migrate migrate");
}

#[test]
fn an_edited_hook_of_the_install_is_updated_in_place_and_its_job_does_not_run_again() {
    let jobs = Jobs::start(&Scenario::new());
    let s = collecting(&jobs.scenario);
    let seed = hook("seed", "post-install");
    deploy(&s, &[&login("one", "pre-install"), &seed]);
    let uid = s.field(&login("", ""), "/metadata/uid");

    deploy(&s, &[&login("two", "pre-install"), &seed.with(IMAGE, "other")]);

    assert_eq!(s.field(&login("", ""), "/metadata/uid"), uid);
    assert_eq!(jobs.runs(), "seed");
}

#[rstest]
#[case::by_what_it_has_left(false, "before-hook-creation", "migrate")]
#[case::by_the_inventory(true, "hook-succeeded", "migrate")]
#[case::with_no_witness(false, "hook-succeeded", "")]
fn an_edited_job_runs_if_anything_can_tell(
    #[case] is_tagged: bool,
    #[case] policy: &str,
    #[case] runs: &str,
) {
    let jobs = Jobs::start(&Scenario::new());
    let s = if is_tagged { collecting(&jobs.scenario) } else { jobs.scenario.clone() };
    let migrate = hook("migrate", "pre-install,pre-upgrade").with(DELETE_POLICY, policy);
    deploy(&s, &[&migrate]);
    jobs.runs();

    let edited = [migrate.with(IMAGE, "other"), config_map("settings")];
    s.update(&edited).succeeds();

    assert_eq!(jobs.runs(), runs);
    s.assert_settled(&edited);
}

#[test]
fn a_job_that_was_cleaned_up_does_not_run_again() {
    let jobs = Jobs::start(&Scenario::new());
    let s = collecting(&jobs.scenario);
    let migrate = hook("migrate", "pre-install,pre-upgrade");
    deploy(&s, &[&migrate]);

    s.send("DELETE", &migrate, "", Some(&json!({"propagationPolicy": "Background"})));

    s.assert_settled([&migrate, &config_map("settings")]);
}

#[rstest]
fn a_config_of_nothing_but_a_hook_runs_it_once(
    #[values("pre-install", "post-upgrade", "pre-install,pre-upgrade")] events: &str,
) {
    let jobs = Jobs::start(&Scenario::new());
    let objects = [hook("migrate", events)];

    jobs.scenario.update(&objects).succeeds();

    jobs.scenario.assert_settled(&objects);
    assert_eq!(jobs.runs(), "migrate");
}

#[test]
fn a_saved_plan_runs_a_new_hook_once_and_the_inventory_has_no_digest_of_a_password() {
    let jobs = Jobs::start(&Scenario::new());
    let s = collecting(&jobs.scenario);
    let with_password = |password| {
        let hooks = [hook("migrate", "pre-upgrade"), login(password, "pre-upgrade")];
        Vec::from_iter(
            hooks
                .map(|hook| hook.with(DELETE_POLICY, "hook-succeeded"))
                .into_iter()
                .chain([config_map("settings")]),
        )
    };
    let digests =
        || inventories(&s.namespace)[0].text("/data/inventory").parse::<Value>().unwrap()["hooks"].clone();
    deploy(&s, &[]);
    s.with_flags(&["--save-plan", "app.plan"]).diff(with_password("one")).differs();

    run(&jobs.scenario, "update --plan app.plan").succeeds();
    run(&jobs.scenario, "update --plan app.plan").is_silent();

    assert_eq!(jobs.runs(), "migrate");
    s.assert_settled(with_password("one"));
    let before = digests();
    s.update(with_password("two").iter().chain([&config_map("more")])).succeeds();
    assert_eq!(before.as_object().unwrap().len(), 2);
    assert_eq!(digests(), before);
}
