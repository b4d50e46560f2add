//! A temporary folder in which to run kubemeld, with its own home, cache and PATH.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::{Outcome, tool};

pub struct Project(TempDir);

impl Project {
    pub fn new() -> Self {
        let project = Self(TempDir::new().unwrap());
        ["bin", "tmp"].iter().for_each(|folder| fs::create_dir(project.path(folder)).unwrap());
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Puts real programs on PATH, which starts empty.
    pub fn install(&self, names: &[&str]) -> &Self {
        names.iter().for_each(|name| symlink(tool(name), self.path("bin").join(name)).unwrap());
        self
    }

    /// Puts a shell script on PATH.
    pub fn program(&self, name: &str, code: &str) -> &Self {
        // Were this process to write the file, another test's fork could hold it open: "text file busy".
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0""#;
        let file = self.path("bin").join(name);
        assert!(Command::new("sh").args(["-c", write]).arg(file).arg(code).status().unwrap().success());
        self
    }

    pub fn tar(&self, arguments: &str) -> String {
        let output = Command::new("tar").current_dir(&self.0).args(arguments.split(' ')).output();
        Outcome::from(output.unwrap()).succeeds().stdout.clone()
    }

    pub fn isolated(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env_clear();
        command.env("HOME", self.path("home")).env("PATH", self.path("bin")).env("TMPDIR", self.path("tmp"));
        command
    }

    /// `words` are set apart by spaces.
    pub fn command(&self, words: &str) -> Command {
        let mut command = self.isolated(env!("CARGO_BIN_EXE_kubemeld"));
        command.args(words.split_whitespace());
        command
    }

    pub fn run(&self, words: &str) -> Outcome {
        self.command(words).output().unwrap().into()
    }

    /// Evaluates `code` as main.jsonnet, with the library bound to `k`.
    pub fn eval(&self, code: &str, flags: &str) -> Outcome {
        self.file("main.jsonnet", format!("local k = import 'kubecfg.libsonnet';\n{code}"));
        self.run(&format!("eval -o json main.jsonnet {flags}"))
    }

    pub fn clear_cache(&self) {
        fs::remove_dir_all(self.path("home/.cache/kubemeld")).unwrap();
    }
}

impl Outcome {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.succeeds().stdout).unwrap_or_else(|_| panic!("expected JSON, got {self}"))
    }
}

pub fn digest_of(content: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", Sha256::digest(content).iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}
