//! A run does not undo what a newer commit has deployed.

use std::sync::atomic::{AtomicBool, Ordering};

use rstest::rstest;
use serde_json::Value;

use crate::harness::apps::*;
use crate::harness::faults::{Effect, Proxy};
use crate::harness::gc::collecting;
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::*;

fn version(number: u32) -> Value {
    config_map("a").with("/data/version", number.to_string())
}

/// Commits `app.jsonnet` with these objects, and gives the commit.
fn release(s: &Scenario, seconds: u32, objects: &[Value]) -> String {
    s.sandbox.config(objects);
    commit_at(s, seconds)
}

/// Makes `clone`, which has only this commit and its `depth`, as a CI job's checkout has.
fn clone_at(s: &Scenario, commit: &str, depth: &str) {
    git(s, &format!("branch -f job {commit}"));
    git(s, &format!("clone -q --single-branch -b job {depth} file://{} clone", s.sandbox.path("").display()));
    git(s, "-C clone remote set-url origin https://git.example.com/shop.git");
}

fn add_remote(s: &Scenario) {
    git(s, "remote add origin https://git.example.com/shop.git");
}

#[rstest]
fn an_older_commit_is_refused_until_it_is_allowed(#[values(true, false)] is_tagged: bool) {
    let untagged = Scenario::new();
    let s = if is_tagged { collecting(&untagged) } else { untagged.clone() };
    // git knows better than the clocks do.
    let old = release(&s, 9, &[version(1)]);
    let new = release(&s, 1, &[version(2)]);
    run(&s, "update app.jsonnet").succeeds();
    git(&s, &format!("checkout -q {old}"));
    for line in
        ["update app.jsonnet", "replace app.jsonnet", "diff app.jsonnet", "update app.jsonnet --dry-run"]
    {
        s.without_writing(|| run(&s, line)).fails_with(&[&new[..12], "--allow-older"]);
    }
    s.without_writing(|| run(&untagged, "delete app.jsonnet")).fails_with(&[&new[..12], "--allow-older"]);

    run(&s, "update app.jsonnet --allow-older").succeeds();
    run(&s, "update app.jsonnet").is_silent();
    git(&s, "checkout -q main");
    assert_eq!(run(&s, "update app.jsonnet").succeeds().stderr.lines().count(), 1);
}

#[rstest]
#[case::collecting(&["a"], &["a", "b"])]
#[case::creating_what_was_collected(&["a", "b"], &["a"])]
fn an_older_commit_neither_collects_nor_brings_back(#[case] old: &[&str], #[case] new: &[&str]) {
    let s = collecting(&Scenario::new());
    let commits = [old, new].map(|names| {
        let commit = release(&s, 0, &Vec::from_iter(names.iter().map(|name| config_map(name))));
        run(&s, "update app.jsonnet").succeeds();
        commit
    });
    git(&s, &format!("checkout -q {}", commits[0]));
    s.without_writing(|| run(&s, "update app.jsonnet")).fails_with(&[&commits[1][..12]]);
}

#[rstest]
fn a_clone_that_lacks_the_deployed_commit_goes_by_time(
    #[values("--depth=1", "--no-tags")] depth: &str,
    #[values((0, false), (2, true), (3, true))] job: (usize, bool),
    #[values(0, 10)] seconds_between: u32,
) {
    let (position, is_newer) = job;
    let s = Scenario::new();
    let mut commits = Vec::new();
    for number in 0..4 {
        // The parent is known by name in any clone. An ancestor beyond it needs an earlier time.
        commits.push(release(&s, number * seconds_between + number / 3, &[version(number)]));
        if number == 1 {
            add_remote(&s);
            run(&s, "update app.jsonnet").succeeds();
        }
    }
    clone_at(&s, &commits[position], depth);
    let outcome = run(&s, "update clone/app.jsonnet");
    if is_newer {
        assert_eq!(outcome.succeeds().stderr.lines().count(), 1, "{outcome}");
    } else {
        outcome.fails_with(&[&commits[1][..12], "--allow-older"]);
    }
}

#[test]
fn another_branch_gets_a_warning_and_a_revert_passes() {
    let s = Scenario::new();
    let base = release(&s, 0, &[version(1)]);
    let deployed = release(&s, 9, &[version(2)]);
    run(&s, "update app.jsonnet").succeeds();
    git(&s, &format!("checkout -q -b hotfix {base}"));
    release(&s, 5, &[version(3)]);
    run(&s, "update app.jsonnet").warns_of(&[&deployed[..12], "another branch"]);
    run(&s, "update app.jsonnet").is_silent();
    git(&s, "revert --no-edit HEAD");
    assert_eq!(run(&s, "update app.jsonnet").succeeds().stderr.lines().count(), 1);
}

#[test]
fn another_repositorys_commit_is_not_compared() {
    let s = Scenario::new();
    let old = release(&s, 0, &[version(1)]);
    release(&s, 9, &[version(2)]);
    git(&s, "remote add origin https://git.example.com/billing.git");
    run(&s, "update app.jsonnet").succeeds();
    clone_at(&s, &old, "--depth=1");
    run(&s, "update clone/app.jsonnet").succeeds();
}

#[test]
fn a_saved_plan_is_judged_only_by_its_staleness() {
    let s = collecting(&Scenario::new());
    let old = release(&s, 0, &[version(1)]);
    release(&s, 9, &[version(2)]);
    run(&s, "update app.jsonnet").succeeds();
    git(&s, &format!("checkout -q {old}"));
    run(&s, "diff app.jsonnet --allow-older --save-plan back.plan").differs();
    run(&s, "update --plan back.plan").succeeds();
    run(&s, "update app.jsonnet").is_silent();
}

#[test]
fn a_newer_commit_that_writes_first_is_not_overwritten_after_the_conflict() {
    let s = Scenario::new();
    release(&s, 0, &[version(1)]);
    run(&s, "update app.jsonnet").succeeds();
    let old = release(&s, 1, &[version(2)]);
    let new = release(&s, 2, &[version(3)]);
    add_remote(&s);
    clone_at(&s, &old, "--depth=1");
    let (direct, has_intruded) = (s.clone(), AtomicBool::new(false));
    let proxy = Proxy::start(move |call| {
        if call.is_write() && !has_intruded.swap(true, Ordering::SeqCst) {
            run(&direct, "update app.jsonnet").succeeds();
        }
        Effect::Pass
    });
    run(&proxy.before(&s), "update clone/app.jsonnet").fails_with(&[&new[..12]]);
    assert_eq!(s.field(&config_map("a"), "/data/version"), "3");
}

#[test]
fn a_saved_plan_is_stale_once_another_commit_has_deployed_what_it_deletes() {
    let s = collecting(&Scenario::new());
    release(&s, 0, &[version(1), secret("db")]);
    run(&s, "update app.jsonnet").succeeds();
    release(&s, 1, &[version(1)]);
    run(&s, "diff app.jsonnet --save-plan app.plan").differs();
    release(&s, 2, &[version(1), secret("db"), service("web")]);
    run(&s, "update app.jsonnet").succeeds();
    s.without_writing(|| run(&s, "update --plan app.plan")).fails_with(&["stale", "another commit"]);
}

#[test]
fn an_older_commit_brings_nothing_back_after_its_file_has_moved() {
    let s = collecting(&Scenario::new());
    let old = release(&s, 0, &[version(1), secret("dropped")]);
    run(&s, "update app.jsonnet").succeeds();
    s.sandbox.config([version(1)]);
    git(&s, "mv app.jsonnet moved.jsonnet");
    commit_at(&s, 1);
    run(&s, "update moved.jsonnet").succeeds();
    git(&s, &format!("checkout -q {old}"));
    s.without_writing(|| run(&s, "update app.jsonnet")).fails_with(&["--allow-older"]);
}
