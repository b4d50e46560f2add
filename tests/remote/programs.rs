//! How helm and kustomize end.

use std::fs;
use std::process::Command;

use rstest::rstest;

use crate::harness::{Sandbox, eventually};

const CALLS: [&str; 2] = [
    "k.parseHelmChart([], 'a', 'b', { a: 'hunter2' })",
    "std.native('kustomizeBuild')('.', { calledFrom: std.thisFile })",
];

fn hanging() -> Sandbox {
    let project = Sandbox::bare();
    for name in ["helm", "kustomize"] {
        project.program(name, "echo $$ >pid; exec sleep 300");
    }
    project.install(&["sleep"]);
    project
}

/// Returns once the process whose number is in this file has ended.
pub fn await_end(project: &Sandbox, file: &str) {
    let id = project.read(file).trim().to_owned();
    eventually("the program to end", || {
        // An orphan stays a zombie where nothing reaps it.
        let is_zombie = fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| stat.contains(") Z"));
        let exists = Command::new("sh").args(["-c", "kill -0 $0", &id]).output().unwrap().status.success();
        (is_zombie || !exists).then_some(())
    });
}

#[rstest]
fn each_has_a_time_limit(#[values(0, 1)] call: usize) {
    let project = hanging();
    project
        .eval(CALLS[call], "--request-timeout 1s")
        .fails_with(&["timed out after 3s", "--request-timeout"]);
    await_end(&project, "pid");
}

#[test]
#[cfg(target_os = "linux")]
fn a_kill_leaves_neither_helm_nor_a_file() {
    let project = hanging();
    project.write("main.jsonnet", format!("local k = import 'kubecfg.libsonnet'; {}", CALLS[0]));
    let mut run = project.command("show main.jsonnet").spawn().unwrap();
    eventually("helm to start", || {
        fs::read_to_string(project.path("pid")).ok().filter(|id| id.ends_with('\n'))
    });

    run.kill().unwrap();
    run.wait().unwrap();

    await_end(&project, "pid");
    assert_eq!(project.path("tmp").read_dir().unwrap().count(), 0);
}
