//! Follows each guide in the shell of `scripts/demo --shell`, and checks what it says that each command prints.

use std::fs::{self, File};
use std::process::Command;

use rstest::rstest;

use super::transcript::{Step, steps_of};
use crate::harness::programs::{commit, outcome_of, program};
use crate::harness::tools::{script, tool};
use crate::harness::{Sandbox, http, project_file};

const LIBRARY_URL: &str = "https://github.com/jsonnet-libs/xtd.git";
const CHARTS_URL: &str = "https://stefanprodan.github.io/podinfo";

/// A repository with the one function that a guide takes from the library.
fn library() -> Sandbox {
    let repository = Sandbox::new();
    let function = "std.join('&', [key + '=' + query[key] for key in std.objectFields(query)])";
    repository.file("url.libsonnet", format!("{{ encodeQuery(query):: {function} }}"));
    commit(&repository);
    repository
}

/// The URL of a repository whose chart has the name, version and objects of the one that a guide fetches.
fn chart_repository() -> String {
    let folder = Sandbox::new();
    let helm = |line: &str| program(&folder, tool("helm"), line).succeeds().stdout.clone();
    helm("create podinfo");
    fs::remove_file(folder.path("podinfo/templates/serviceaccount.yaml")).unwrap();
    helm("package podinfo --version 6.9.4 --destination served");
    helm("repo index served");
    http::serve(move |request| fs::read(folder.path("served").join(request.line.strip_prefix("GET /")?)).ok())
}

/// Takes the steps in one shell, which can reach no other cluster and no remote repository.
fn follow(steps: &[Step]) {
    let sandbox = Sandbox::new();
    let library = library();
    let rewrite = format!("[url \"file://{}\"]\ninsteadOf = {LIBRARY_URL}\n", library.path("").display());
    sandbox.file("home/.gitconfig", rewrite);

    let results = sandbox.path("").display().to_string();
    let mut input = format!("export HOME={results}home GIT_ALLOW_PROTOCOL=file\nunset XDG_CONFIG_HOME\n");
    for (number, step) in steps.iter().enumerate() {
        input += &format!("{{ {}}} </dev/null >{results}{number}.output 2>&1\n", step.command);
        input += &format!("printf %s $? >{results}{number}.code\n");
    }
    let input = File::open(sandbox.path(sandbox.file("input", input))).unwrap();
    let mut demo = Command::new(script("demo"));
    outcome_of(demo.arg("--shell").env("KUBEMELD", env!("CARGO_BIN_EXE_kubemeld")).stdin(input)).succeeds();

    let mut faults = String::new();
    for (number, step) in steps.iter().enumerate() {
        let output = sandbox.read(&format!("{number}.output"));
        let code = sandbox.read(&format!("{number}.code")).parse().unwrap();
        if !step.allows(&output, code) {
            faults +=
                &format!("\n$ {}{}-- but it exited {code} and printed:\n{output}", step.command, step.output);
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

#[rstest]
fn each_command_prints_what_the_guide_says(#[files("docs/guides/*.md")] path: std::path::PathBuf) {
    let mut guide = fs::read_to_string(path).unwrap();
    if guide.contains(CHARTS_URL) {
        guide = guide.replace(CHARTS_URL, &chart_repository());
    }
    let steps = steps_of(&guide);
    assert!(steps.len() > 5);
    follow(&steps);
}

#[test]
fn the_example_with_a_chart_and_a_secret_deploys_as_its_comment_says() {
    let example = fs::read_to_string(project_file("examples/chart-and-secret/main.jsonnet")).unwrap();
    let commands = Vec::from_iter(example.lines().filter_map(|line| line.strip_prefix("//   ")));
    let [encrypt, update] = commands[..] else { panic!("{commands:?}") };
    follow(&steps_of(&format!(
        r#"```console
$ cp -R "$EXAMPLES/chart-and-secret/." .
$ export SOPS_AGE_KEY_FILE=$PWD/../key && age-keygen --output ../key
Public key: …
$ {encrypt}
$ {update}
Creating namespaces cache
Creating secrets cache.cache
Creating services cache.cache
Creating deployments cache.cache
$ {update}
$ sops set secrets.yaml '["password"]' '"another-password"' && {update}
Updating secrets cache.cache
Updating deployments cache.cache
```"#
    )));
}
