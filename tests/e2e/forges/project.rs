//! A user's repository, with its cluster, its forge and the settings of its pipeline.

use std::fs;
use std::process::Command;

use super::stand_in::StandIn;
use crate::harness::programs::{bash, commit, outcome_of, program};
use crate::harness::tools::{path_with, tool};
use crate::harness::{Outcome, Sandbox, Scenario};

/// What differs between forges. The pull request is number 7.
pub trait Forge: Sync {
    /// Runs the plan job, and keeps its artifact.
    fn plan(&self, project: &Project) -> Outcome;
    /// Has the forge say that the pull request is merged as `HEAD`. It may have been planned by a fork.
    fn merge(&self, project: &Project, is_from_a_fork: bool);
    /// Has the forge list an earlier, this and a later run of the default branch. The last two are under way.
    fn list_runs(&self, project: &Project, has_the_earlier_ended: bool);
    fn apply(&self, project: &Project) -> Outcome;
}

pub struct Project {
    pub s: Scenario,
    pub api: StandIn,
    /// What lies outside the checkout: the key, the release archive and temporary files.
    pub runner: Sandbox,
    /// The arguments of `kubemeld diff`.
    pub config: String,
    pub recipient: String,
    pub archive_url: String,
    pub archive_sum: String,
}

impl Project {
    pub fn on(forge: &impl Forge) -> Self {
        let s = Scenario::new();
        let runner = Sandbox::new();
        let api = StandIn::start();
        s.sandbox.file(".gitignore", "/home\n");
        program(&runner, tool("age-keygen"), "-o key").succeeds();
        let project = Self {
            config: format!("app.jsonnet --gc-tag {}", s.namespace),
            recipient: program(&runner, tool("age-keygen"), "-y key").stdout.trim().into(),
            archive_url: format!("{}/releases/kubemeld.tar.gz", api.url),
            archive_sum: publish_archive(&runner, &api),
            s,
            api,
            runner,
        };
        forge.list_runs(&project, true);
        project
    }

    pub fn commit(&self, objects: impl IntoIterator<Item = serde_json::Value>) {
        self.s.sandbox.config(objects);
        commit(&self.s.sandbox);
    }

    pub fn head(&self) -> String {
        head_of(&self.s.sandbox)
    }

    /// A job's shell in the checkout. It has age, and neither kubemeld nor a kubeconfig.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = bash(&self.s.sandbox, script);
        command
            .env("PATH", path_with("age-keygen"))
            .env_remove("KUBECONFIG")
            .env("TMPDIR", self.runner.path("home"));
        command
    }

    pub fn comments(&self) -> Vec<String> {
        self.api.state().comments.iter().map(|comment| comment["body"].as_str().unwrap().into()).collect()
    }
}

pub fn head_of(repository: &Sandbox) -> String {
    program(repository, "git", "rev-parse HEAD").succeeds().stdout.trim().into()
}

/// Serves a release archive that starts the built kubemeld, and gives its sum.
pub fn publish_archive(folder: &Sandbox, api: &StandIn) -> String {
    folder.file(
        "release/bin/kubemeld",
        concat!("#!/bin/sh\nexec '", env!("CARGO_BIN_EXE_kubemeld"), "' \"$@\"\n"),
    );
    let script =
        "chmod +x release/bin/kubemeld && tar -czf release.tar.gz release && sha256sum release.tar.gz";
    let sum = outcome_of(&mut bash(folder, script)).succeeds().stdout[..64].to_owned();
    api.reply("GET /releases/kubemeld.tar.gz", fs::read(folder.path("release.tar.gz")).unwrap());
    sum
}
