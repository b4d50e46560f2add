//! `scripts/render-tools`, with a stand-in for the installer.

use std::path::Path;

use crate::harness::{Outcome, Sandbox, script};

const INSTALLER: &str = r#"echo "$*" >>installs
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin" && ln -s "$0" "$2/bin/helm" && ln -s "$0" "$2/bin/kustomize""#;

fn machine() -> Sandbox {
    let machine = Sandbox::bare();
    machine.install(&["bash", "dirname", "ln", "mkdir", "mktemp", "readlink", "rm"]);
    machine
}

fn run(machine: &Sandbox) -> Outcome {
    machine.isolated(script("render-tools")).output().unwrap().into()
}

#[test]
fn programs_on_the_path_come_first() {
    let machine = machine();
    machine.program("helm", "").program("kustomize", "").program("conda", INSTALLER);
    assert_eq!(run(&machine).succeeds().stdout, format!("{0}:{0}\n", machine.path("bin").display()));
}

#[test]
fn the_first_installer_that_works_fills_the_cache_once() {
    let machine = machine();
    machine.program("micromamba", "exit 1").program("conda", INSTALLER);
    for _ in 0..2 {
        assert!(Path::new(run(&machine).succeeds().stdout.trim_end()).join("helm").exists());
    }
    let installs = machine.read("installs");
    assert!(
        installs.lines().count() == 1 && installs.contains("conda-forge kubernetes-helm kustomize"),
        "{installs}"
    );
}

#[test]
fn without_an_installer_it_says_what_to_do() {
    assert_eq!(run(&machine()).fails_with(&["helm", "PATH", "micromamba"]).stdout, "");
}
