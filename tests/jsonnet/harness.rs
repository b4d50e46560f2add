//! A temporary folder in which to run `kubemeld show`.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub struct Project {
    folder: TempDir,
    flags: Vec<String>,
    environment: Vec<(String, String)>,
}

impl Project {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), flags: Vec::new(), environment: Vec::new() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn file(self, name: &str, text: &str) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        self
    }

    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(ToString::to_string));
        self
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    fn show(&self, input: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubemeld"));
        command.current_dir(&self.folder).env_clear().envs(self.environment.clone());
        command.args(["show", "-o", "json", input]).args(&self.flags).output().unwrap()
    }

    /// The error that rendering `input` must end with.
    #[track_caller]
    pub fn refusal(&self, input: &str) -> String {
        error_of(&self.show(input))
    }

    /// What an expression comes to, or its error. The library is bound to `k`.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Result<Value, String> {
        let probe = "{ apiVersion: 'v1', kind: 'Probe', metadata: { name: 'p' }, value: value }";
        let code = format!("local k = import 'kubecfg.libsonnet'; local value = ({expression}\n);\n{probe}");
        fs::write(self.path("probe.jsonnet"), code).unwrap();
        Ok(self.render("probe.jsonnet")?["value"].take())
    }

    /// The one object in `input`, or the error.
    #[track_caller]
    pub fn render(&self, input: &str) -> Result<Value, String> {
        let output = self.show(input);
        if !output.status.success() {
            return Err(error_of(&output));
        }
        Ok(serde_json::from_slice(&output.stdout).unwrap())
    }

    /// All that rendering `input` says on standard error, whether or not it succeeds.
    pub fn messages(&self, input: &str) -> String {
        String::from_utf8_lossy(&self.show(input).stderr).into_owned()
    }
}

#[track_caller]
pub fn evaluate(expression: &str) -> Result<Value, String> {
    Project::new().evaluate(expression)
}

#[track_caller]
fn error_of(output: &Output) -> String {
    let error = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(1), "{error}");
    assert!(!error.contains("panicked"), "{error}");
    error
}
