//! Runs the steps of the composite action as GitHub's runner would, and sets the replies of GitHub's API.

use std::collections::HashMap;
use std::fs;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::project::{Forge, Project};
use super::stand_in::TOKEN;
use crate::harness::programs::{outcome_of, program, project_yaml};
use crate::harness::tools::path_with;
use crate::harness::{Edit, Outcome, project_file};

const REPOSITORY: &str = "GET /repos/team/shop";
const RUNS: &str = "GET /repos/team/shop/actions/workflows/3/runs?per_page=100";

pub struct GitHub;

/// The values that the action's expressions name, such as `inputs.config`.
struct Contexts(HashMap<String, String>);

impl Contexts {
    fn new(action: &Value, project: &Project) -> Self {
        let mut values = HashMap::new();
        for (name, input) in action["inputs"].as_object().unwrap() {
            values.insert(format!("inputs.{name}"), input["default"].as_str().unwrap_or("").into());
        }
        let given = [
            ("inputs.config", project.config.clone()),
            ("inputs.kubeconfig", project.s.sandbox.read("kubeconfig")),
            ("inputs.plan-recipient", project.recipient.clone()),
            ("inputs.plan-identity", project.runner.read("key")),
            ("inputs.archive", project.archive_url.clone()),
            ("inputs.sha256", project.archive_sum.clone()),
            ("github.token", TOKEN.into()),
            ("runner.temp", project.runner.path("").display().to_string()),
        ];
        values.extend(given.map(|(name, value)| (name.into(), value)));
        Self(values)
    }

    fn expand(&self, text: &Value) -> String {
        let expression = Regex::new(r"\$\{\{ (\S+) \}\}").unwrap();
        expression.replace_all(text.as_str().unwrap(), |found: &Captures| self.0[&found[1]].clone()).into()
    }

    /// Knows only comparisons with a text, joined by `&&`.
    fn holds(&self, condition: &str) -> bool {
        condition.split(" && ").all(|comparison| {
            let [name, operator, text] = Vec::from_iter(comparison.split(' '))[..] else {
                panic!("{comparison}")
            };
            (self.0[name] == text.trim_matches('\'')) == (operator == "==")
        })
    }
}

/// Gives the outcome of the last script that has run.
fn run_action(project: &Project, event: &str) -> Outcome {
    let action = project_yaml(".github/actions/deploy/action.yml");
    let mut contexts = Contexts::new(&action, project);
    let runner = &project.runner;
    runner.write("event", r#"{"pull_request": {"number": 7}}"#).write("path", "");
    let mut last = None;
    for step in action["runs"]["steps"].as_array().unwrap() {
        if step["if"].as_str().is_some_and(|condition| !contexts.holds(condition)) {
            continue;
        }
        if step["uses"].is_string() {
            assert!(step.text("/uses").starts_with("actions/upload-artifact@"));
            upload(project, &contexts.expand(&step["with"]["name"]), &contexts.expand(&step["with"]["path"]));
            continue;
        }
        runner.file("outputs", "");
        let mut shell = project.shell(step.text("/run"));
        shell.envs(step["env"].as_object().unwrap().iter().map(|(name, text)| (name, contexts.expand(text))));
        shell.envs([
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_ACTION_PATH", &project_file(".github/actions/deploy")),
            ("GITHUB_API_URL", &project.api.url),
            ("GITHUB_EVENT_NAME", event),
            ("GITHUB_BASE_REF", if event == "push" { "" } else { "main" }),
            ("GITHUB_REF_NAME", if event == "push" { "main" } else { "7/merge" }),
            ("GITHUB_REPOSITORY", "team/shop"),
            ("GITHUB_RUN_ID", "120"),
            ("GITHUB_RUN_NUMBER", "20"),
            ("GITHUB_SHA", &project.head()),
            ("PATH", &(runner.read("path").replace('\n', ":") + path_with("age-keygen").to_str().unwrap())),
        ]);
        let files = [
            ("GITHUB_EVENT_PATH", "event"),
            ("GITHUB_OUTPUT", "outputs"),
            ("GITHUB_PATH", "path"),
            ("RUNNER_TEMP", ""),
        ];
        shell.envs(files.map(|(name, file)| (name, runner.path(file))));
        let outcome = outcome_of(&mut shell);
        if outcome.code != 0 {
            return outcome;
        }
        for (name, value) in runner.read("outputs").lines().filter_map(|line| line.split_once('=')) {
            contexts.0.insert(format!("steps.{}.outputs.{name}", step.text("/id")), value.into());
        }
        last = Some(outcome);
    }
    last.unwrap()
}

fn upload(project: &Project, name: &str, file: &str) {
    program(&project.runner, "python3", &format!("-m zipfile --create artifact.zip {file}")).succeeds();
    let api = &project.api;
    api.reply("GET /artifact", fs::read(project.runner.path("artifact.zip")).unwrap());
    let artifact =
        json!({"id": 1, "expired": false, "archive_download_url": format!("{}/artifact", api.url)});
    api.reply_json(
        &format!("{REPOSITORY}/actions/runs/112/artifacts?name={name}"),
        json!({"artifacts": [artifact]}),
    );
}

impl Forge for GitHub {
    fn plan(&self, project: &Project) -> Outcome {
        let outcome = run_action(project, "pull_request");
        project.runner.file("conclusion", if outcome.code == 0 { "success" } else { "failure" });
        outcome
    }

    fn merge(&self, project: &Project, is_from_a_fork: bool) {
        let head = project.head();
        let open = json!({"merged_at": null, "base": {"ref": "main"}, "head": {"sha": "open"}});
        let merged = json!({"merged_at": "2026-01-01T00:00:00Z", "base": {"ref": "main"}, "head": {"sha": "reviewed"}});
        project.api.reply_json(&format!("{REPOSITORY}/commits/{head}/pulls"), json!([open, merged]));

        let source = json!({"full_name": if is_from_a_fork { "fork/shop" } else { "team/shop" }});
        let run = |number: u64, conclusion: &str| json!({"id": 100 + number, "run_number": number, "conclusion": conclusion, "head_repository": source});
        let runs = [run(12, &project.runner.read("conclusion")), run(11, "success")];
        project.api.reply_json(
            &format!("{RUNS}&event=pull_request&head_sha=reviewed"),
            json!({"workflow_runs": runs}),
        );
    }

    fn list_runs(&self, project: &Project, has_the_earlier_ended: bool) {
        let run = |number: u64, status: &str| json!({"run_number": number, "status": status, "html_url": format!("runs/{number}")});
        let earlier = run(19, if has_the_earlier_ended { "completed" } else { "queued" });
        let runs = json!({"workflow_runs": [run(21, "in_progress"), run(20, "in_progress"), earlier]});
        project.api.reply_json(&format!("{REPOSITORY}/actions/runs/120"), json!({"workflow_id": 3}));
        project.api.reply_json(&format!("{RUNS}&event=push&branch=main"), runs);
    }

    fn apply(&self, project: &Project) -> Outcome {
        run_action(project, "push")
    }
}
