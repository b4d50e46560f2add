//! The two jobs, on both forges.

use rstest::rstest;
use serde_json::Value;

use super::github::GitHub;
use super::gitlab::GitLab;
use super::project::{Forge, Project};
use super::stand_in::{BOT, PERSON};
use crate::harness::objects::*;
use crate::harness::secrets::{assert_no_password, login};
use crate::harness::{Edit, Outcome, eventually};

/// A project whose pull request creates a ConfigMap and a Secret, and has been planned.
fn planned(forge: &impl Forge) -> Project {
    let project = Project::on(forge);
    project.commit([config_map("web"), login("")]);
    assert_no_password(&forge.plan(&project).succeeds().text());
    project
}

#[rstest]
fn the_reviewed_plan_is_applied_after_the_merge(#[values(GitHub, GitLab)] forge: impl Forge) {
    let project = planned(&forge);
    assert!(project.comments()[0].contains("2 to create"));
    assert_no_password(&project.comments().concat());
    for reply in project.api.state().replies.values() {
        assert_no_password(&String::from_utf8_lossy(reply));
    }
    assert!(!project.s.exists(&config_map("web")));

    forge.merge(&project, false);
    assert_eq!(forge.apply(&project).succeeds().changes().len(), 2);
    let origin = project.s.field(&config_map("web"), "/metadata/annotations/kubemeld~1origin");
    let origin: Value = origin.text("").parse().unwrap();
    assert_eq!((origin.text("/commit"), &origin["dirty"]), (&*project.head(), &false.into()));
    forge.apply(&project).is_silent();

    forge.plan(&project).succeeds();
    assert_eq!(
        project.comments(),
        ["<!-- kubemeld plan: kubemeld -->\n<!-- run 20 -->\n**kubemeld**: no changes.\n"]
    );
}

#[rstest]
fn only_its_own_comment_is_edited(#[values(GitHub, GitLab)] forge: impl Forge) {
    let project = Project::on(&forge);
    project.api.state().add_comment(PERSON, "<!-- kubemeld plan: kubemeld -->\nA copy.");
    for _ in 0..120 {
        project.api.state().add_comment(BOT, "<!-- kubemeld plan: other -->\nAnother config.");
    }
    project.commit([config_map("web")]);
    forge.plan(&project).succeeds();
    project.api.state().add_comment(BOT, "Another workflow.");
    let before = project.comments();

    project.commit([config_map("web"), config_map("db")]);
    forge.plan(&project).succeeds();
    let mut after = project.comments();
    assert!(before[121].contains("1 to create") && after[121].contains("2 to create"));
    after[121].clone_from(&before[121]);
    assert_eq!(after, before);
}

#[rstest]
fn a_late_run_leaves_the_comment_of_a_newer_one(#[values(GitHub, GitLab)] forge: impl Forge) {
    let project = Project::on(&forge);
    let newer = "<!-- kubemeld plan: kubemeld -->\n<!-- run 100 -->\nThe plan of the next push.";
    project.api.state().add_comment(BOT, newer);
    project.commit([config_map("web")]);
    forge.plan(&project).succeeds();
    assert_eq!(project.comments(), [newer]);
}

/// Runs `job` while an earlier merge is under way. It must send nothing to the cluster until that has ended.
fn assert_waits(forge: &impl Forge, project: &Project, job: impl Fn() -> Outcome + Sync) {
    forge.list_runs(project, false);
    project.api.state().requests.clear();
    let polls = || project.api.state().requests.iter().filter(|(line, _)| line.ends_with("=main")).count();
    std::thread::scope(|scope| {
        let (running, requests) = project.s.requests_during(|| {
            let running = scope.spawn(&job);
            eventually("a second look", || (polls() > 1 || running.is_finished()).then_some(()));
            running
        });
        forge.list_runs(project, true);
        let outcome = running.join().unwrap();
        assert!(
            requests.is_empty() && outcome.succeeds().stderr.contains("earlier merges: runs/19\n"),
            "{outcome}"
        );
    });
}

#[rstest]
fn both_jobs_wait_for_an_earlier_merge(#[values(GitHub, GitLab)] forge: impl Forge) {
    let project = Project::on(&forge);
    project.commit([config_map("web")]);
    assert_waits(&forge, &project, || forge.plan(&project));
    forge.merge(&project, false);
    assert_waits(&forge, &project, || forge.apply(&project));
    assert!(project.s.exists(&config_map("web")));
}

#[rstest]
fn a_failed_plan_is_shown_and_an_earlier_one_is_not_applied(#[values(GitHub, GitLab)] forge: impl Forge) {
    let project = planned(&forge);
    project.commit([config_map("web").with("/dta", 1)]);
    forge.plan(&project).exits(1);
    let [comment] = &project.comments()[..] else { panic!("{:?}", project.comments()) };
    assert!(comment.contains("has failed") && comment.contains("dta"), "{comment}");
    forge.merge(&project, false);
    forge.apply(&project).fails_with(&["has not succeeded"]);
}

#[rstest]
fn a_plan_is_refused_unless_it_is_ours_and_of_the_merged_files(#[values(GitHub, GitLab)] forge: impl Forge) {
    let project = planned(&forge);
    forge.merge(&project, true);
    forge.apply(&project).fails_with(&["so it has no plan"]);

    project.commit([config_map("web"), config_map("merged-meanwhile")]);
    forge.merge(&project, false);
    forge.apply(&project).fails_with(&["other files than were merged"]);

    for (request, reply) in &mut project.api.state().replies {
        if request.contains("/commits/") {
            *reply = b"[]".into();
        }
    }
    forge.apply(&project).fails_with(&["no plan has been reviewed"]);
    assert!(!project.s.exists(&config_map("web")));
}

#[rstest]
fn the_config_is_split_into_words_and_never_run(#[values(GitHub, GitLab)] forge: impl Forge) {
    let mut project = Project::on(&forge);
    project.commit([]);
    project
        .s
        .sandbox
        .file("my app.jsonnet", format!("function(word) {} {{ data: {{ word: word }} }}", config_map("web")));
    project.config = "'my app.jsonnet'\n  -A \"word=$(echo ran) *\"".into();
    forge.plan(&project).succeeds();
    assert!(project.comments()[0].contains("word: $(echo ran) *"), "{:?}", project.comments());
}
