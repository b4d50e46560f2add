//! Runs kubemeld, kubectl and git from a command line that is written as one string.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::tools::tool;
use super::{Outcome, Sandbox, Scenario, project_file};

pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

pub fn offline(sandbox: &Sandbox, line: &str) -> Outcome {
    sandbox.run(&words(line))
}

pub fn run(s: &Scenario, line: &str) -> Outcome {
    s.run(&words(line))
}

/// Runs kubemeld, with the scenario's namespace in place of the word `TAG`.
pub fn run_with_tag(s: &Scenario, line: &str) -> Outcome {
    s.run(&Vec::from_iter(line.replace("TAG", &s.namespace).split(' ')))
}

pub fn program(sandbox: &Sandbox, path: impl AsRef<std::ffi::OsStr>, line: &str) -> Outcome {
    let mut command = Command::new(path);
    command
        .args(words(line))
        .current_dir(sandbox.path(""))
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("HOME", sandbox.path("home")).env("KUBECONFIG", sandbox.path("kubeconfig"));
    command.output().unwrap().into()
}

/// Bash as a CI runner starts it, with kubemeld on its path and the sandbox's kubeconfig.
pub fn bash(sandbox: &Sandbox, script: &str) -> Command {
    let ours = Path::new(env!("CARGO_BIN_EXE_kubemeld")).parent().unwrap();
    let mut command = sandbox.isolated("bash");
    command.args(["-e", "-o", "pipefail", "-c", script]);
    command.env("PATH", format!("{}:{}", ours.display(), std::env::var("PATH").unwrap()));
    command.env("KUBECONFIG", sandbox.path("kubeconfig"));
    command
}

pub fn outcome_of(command: &mut Command) -> Outcome {
    command.output().unwrap().into()
}

/// The value of a YAML file in the checkout.
pub fn project_yaml(path: &str) -> Value {
    Sandbox::new().run(&["eval", "-o", "json", &project_file(path)]).succeeds().stdout.parse().unwrap()
}

pub fn kubectl(s: &Scenario, line: &str) -> Outcome {
    program(&s.sandbox, tool("kubectl"), line)
}

pub fn commit(sandbox: &Sandbox) {
    for line in [
        "init -q",
        "add -A",
        "-c user.name=test -c user.email=test@example.com commit -q --allow-empty -m change",
    ] {
        program(sandbox, "git", line).succeeds();
    }
}
