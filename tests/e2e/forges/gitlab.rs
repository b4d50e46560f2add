//! Runs the jobs of the template as GitLab's runner would, and sets the replies of GitLab's API.

use std::fs;

use serde_json::json;

use super::project::{Forge, Project, head_of};
use super::stand_in::{BOT, TOKEN};
use crate::harness::programs::{bash, commit, outcome_of, project_yaml};
use crate::harness::{Edit, Outcome, Sandbox, project_file};

const PROJECT: &str = "GET /projects/9";

pub struct GitLab;

fn run_job(project: &Project, name: &str) -> Outcome {
    let mirror = Sandbox::new();
    let mut copy = bash(&mirror, "mkdir scripts && cp -R \"$SCRIPTS\" scripts");
    outcome_of(copy.env("SCRIPTS", project_file("scripts/ci"))).succeeds();
    commit(&mirror);

    let template = project_yaml(".gitlab/deploy.yml");
    let job = &template[name];
    let lines = [&template[job.text("/extends")]["before_script"], &job["script"]];
    let lines =
        Vec::from_iter(lines.iter().flat_map(|list| list.as_array().unwrap()).map(|line| line.text("")));
    let branch_variable =
        if name == "kubemeld-plan" { "CI_MERGE_REQUEST_TARGET_BRANCH_NAME" } else { "CI_COMMIT_BRANCH" };
    let mut shell = project.shell(&lines.join("\n"));
    shell.envs([
        ("GITLAB_CI", "true"),
        ("GITLAB_TOKEN", TOKEN),
        ("CI_API_V4_URL", &project.api.url),
        (branch_variable, "main"),
        ("CI_COMMIT_SHA", &project.head()),
        ("CI_MERGE_REQUEST_IID", "7"),
        ("CI_PIPELINE_ID", "20"),
        ("CI_PROJECT_ID", "9"),
        ("KUBEMELD_ARCHIVE", &project.archive_url),
        ("KUBEMELD_COMMIT", &head_of(&mirror)),
        ("KUBEMELD_CONFIG", &project.config),
        ("KUBEMELD_SHA256", &project.archive_sum),
        ("PLAN_RECIPIENT", &project.recipient),
    ]);
    shell.env("KUBEMELD_SOURCE", mirror.path(""));
    shell.env("KUBE_CONFIG", project.s.sandbox.path("kubeconfig"));
    outcome_of(shell.env("PLAN_IDENTITY", project.runner.path("key")))
}

impl Forge for GitLab {
    fn plan(&self, project: &Project) -> Outcome {
        let api = &project.api;
        api.reply_json("GET /user", json!({"id": BOT.1}));
        let outcome = run_job(project, "kubemeld-plan");
        let artifact = project.s.sandbox.path("plan.age");
        if outcome.code == 0 {
            api.reply(&format!("{PROJECT}/jobs/5/artifacts/plan.age"), fs::read(&artifact).unwrap());
            fs::remove_file(artifact).unwrap();
        }
        let job = json!({"id": 5, "name": "kubemeld-plan", "status": if outcome.code == 0 { "success" } else { "failed" }});
        let other = json!({"id": 6, "name": "lint", "status": "success"});
        api.reply_json(&format!("{PROJECT}/pipelines/12/jobs?per_page=100&page=1"), json!([other, job]));
        outcome
    }

    fn merge(&self, project: &Project, is_from_a_fork: bool) {
        let open = json!({"iid": 8, "state": "opened", "target_branch": "main"});
        let merged = json!({"iid": 7, "state": "merged", "target_branch": "main", "merged_at": "2026-01-01T00:00:00Z"});
        let request = format!("{PROJECT}/repository/commits/{}/merge_requests", project.head());
        project.api.reply_json(&request, json!([open, merged]));

        let source = if is_from_a_fork { 10 } else { 9 };
        let pipeline = |id: u64, name: &str| json!({"id": id, "ref": name, "project_id": source});
        let pipelines = [
            pipeline(13, "feature"),
            pipeline(12, "refs/merge-requests/7/head"),
            pipeline(11, "refs/merge-requests/7/head"),
        ];
        project
            .api
            .reply_json(&format!("{PROJECT}/merge_requests/7/pipelines?per_page=100"), json!(pipelines));
    }

    fn list_runs(&self, project: &Project, has_the_earlier_ended: bool) {
        let pipeline =
            |id: u64, status: &str| json!({"id": id, "status": status, "web_url": format!("runs/{id}")});
        let earlier = pipeline(19, if has_the_earlier_ended { "failed" } else { "pending" });
        let pipelines = json!([pipeline(21, "running"), pipeline(20, "running"), earlier]);
        project.api.reply_json(&format!("{PROJECT}/pipelines?per_page=100&source=push&ref=main"), pipelines);
    }

    fn apply(&self, project: &Project) -> Outcome {
        run_job(project, "kubemeld-apply")
    }
}

#[test]
fn a_newer_merge_cancels_no_apply_job() {
    let template = project_yaml(".gitlab/deploy.yml");
    assert_eq!(template["workflow"]["auto_cancel"]["on_new_commit"], "interruptible");
    assert_eq!(template["kubemeld-apply"]["interruptible"], false);
}
