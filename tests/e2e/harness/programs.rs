//! Runs kubemeld, kubectl and git from a command line that is written as one string.

use std::process::Command;

use super::tools::tool;
use super::{Outcome, Sandbox, Scenario};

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
