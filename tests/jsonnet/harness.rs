//! Files, flags and variables with which to run `kubemeld show` in a sandbox.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Outcome, Sandbox};

pub struct Project {
    sandbox: Sandbox,
    flags: Vec<String>,
    environment: Vec<(String, String)>,
}

impl Project {
    pub fn new() -> Self {
        Self { sandbox: Sandbox::bare(), flags: Vec::new(), environment: Vec::new() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.sandbox.path(name)
    }

    pub fn file(self, name: &str, text: &str) -> Self {
        self.sandbox.file(name, text);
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

    fn show(&self, input: &str) -> Outcome {
        let show = self.sandbox.show(&[input]).args(&self.flags);
        self.environment.iter().fold(show, |show, (name, value)| show.env(name, value)).run()
    }

    /// The error that rendering `input` must end with.
    #[track_caller]
    pub fn refusal(&self, input: &str) -> String {
        self.show(input).exits(1).stderr.clone()
    }

    /// What an expression comes to, or its error. The library is bound to `k`.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Result<Value, String> {
        let probe = "{ apiVersion: 'v1', kind: 'Probe', metadata: { name: 'p' }, value: value }";
        let code = format!("local k = import 'kubecfg.libsonnet'; local value = ({expression}\n);\n{probe}");
        self.sandbox.file("probe.jsonnet", code);
        Ok(self.render("probe.jsonnet")?["value"].take())
    }

    /// The one object in `input`, or the error.
    #[track_caller]
    pub fn render(&self, input: &str) -> Result<Value, String> {
        let outcome = self.show(input);
        if outcome.code != 0 {
            return Err(outcome.exits(1).stderr.clone());
        }
        Ok(serde_json::from_str(&outcome.stdout).unwrap())
    }

    /// All that rendering `input` says on standard error, whether or not it succeeds.
    pub fn messages(&self, input: &str) -> String {
        self.show(input).stderr
    }
}

#[track_caller]
pub fn evaluate(expression: &str) -> Result<Value, String> {
    Project::new().evaluate(expression)
}
