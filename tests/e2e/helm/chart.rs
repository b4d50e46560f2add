//! A small chart in a scenario's sandbox, and runs of kubemeld with one of the real helms.

use serde_json::Value;

use crate::harness::programs::words;
use crate::harness::tools::path_with;
use crate::harness::{Invocation, Outcome, Scenario};

/// The call that renders the folder `shop`.
pub const CALL: &str = "std.native('helmTemplate')('shop', 'shop', { calledFrom: std.thisFile })";

/// A scenario whose `main.jsonnet` is [`CALL`].
pub struct Chart {
    pub s: Scenario,
    /// The tool that runs as helm: `helm` or `helm-3`.
    helm: &'static str,
}

impl Chart {
    pub fn new(helm: &'static str) -> Self {
        let s = Scenario::new();
        s.sandbox.file("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
        s.sandbox.file("main.jsonnet", CALL);
        Self { s, helm }
    }

    /// Writes the template `name`. Within an action, a string is written in backticks.
    pub fn template(&self, name: &str, text: impl ToString) -> &Self {
        self.s.sandbox.file(&format!("shop/templates/{name}.yaml"), text.to_string());
        self
    }

    /// Writes a template that gives `object` only if `condition` holds.
    pub fn template_if(&self, name: &str, condition: &str, object: &Value) -> &Self {
        self.template(name, format!("{{{{ if {condition} }}}}\n{object}\n{{{{ end }}}}"))
    }

    pub fn kubemeld(&self, line: &str) -> Invocation {
        self.s.kubemeld(&words(&line.replace("TAG", &self.s.namespace))).env("PATH", path_with(self.helm))
    }

    /// Runs kubemeld, with the scenario's namespace in place of the word `TAG`.
    pub fn run(&self, line: &str) -> Outcome {
        self.kubemeld(line).run()
    }

    /// Updates with these arguments, and asserts that a second run is silent.
    #[track_caller]
    pub fn deploy(&self, arguments: &str) {
        self.run(&format!("update {arguments}")).succeeds();
        self.s.without_writing(|| self.run(&format!("diff {arguments}"))).is_silent();
        self.s.without_writing(|| self.run(&format!("update {arguments}"))).is_silent();
    }
}
