//! An app that is deployed from a git checkout, so that its objects have an origin.

use serde_json::Value;

use super::Scenario;
use super::objects::config_map;
use super::programs::{commit, program, run_with_tag};

pub fn write_config_maps(s: &Scenario, file: &str, names: &[&str]) {
    s.sandbox.file(file, Value::from_iter(names.iter().map(|name| config_map(name))).to_string());
}

/// Creates a scenario in which `shop/main.jsonnet` is committed, and deployed with a tag.
pub fn deployed_shop() -> Scenario {
    let s = Scenario::new();
    s.sandbox.file(".gitignore", "/home");
    write_config_maps(&s, "shop/main.jsonnet", &["a", "b"]);
    commit(&s.sandbox);
    program(&s.sandbox, "git", "remote add origin https://me:hunter@git.example.com/shop.git").succeeds();
    s.sandbox.file("report.md", "");
    run_with_tag(&s, "update shop/main.jsonnet --gc-tag TAG").succeeds();
    s
}

pub fn head_commit(s: &Scenario) -> String {
    program(&s.sandbox, "git", "rev-parse HEAD").stdout.trim().into()
}
