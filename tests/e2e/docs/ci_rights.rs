//! `examples/ci/rbac.yaml` gives each job of a pipeline the rights that it needs.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::harness::objects::*;
use crate::harness::programs::run_with_tag;
use crate::harness::secrets::{assert_no_password, login};
use crate::harness::statuses::rolled_out;
use crate::harness::{Edit, Outcome, Scenario, eventually, project_file};

struct Pipeline {
    s: Scenario,
}

impl Pipeline {
    fn set_up() -> Self {
        let s = Scenario::new();
        let rights = std::fs::read_to_string(project_file("examples/ci/rbac.yaml"))
            .unwrap()
            .replace("shop", &s.namespace);
        s.run(&["update", s.sandbox.file("rbac.yaml", rights)]).succeeds();
        // The authorizer hears of roles and bindings in order, so once this one applies so do those.
        s.grant("nobody", &["get"]);
        Self { s }
    }

    /// Runs the command that both pipelines have, as the service account of `step`.
    fn run(&self, step: &str, command: &str) -> Outcome {
        let line = match command {
            "diff" => "diff app.jsonnet --gc-tag TAG --save-plan app.plan --exit-zero -o markdown",
            _ => "update --plan app.plan --wait --rollback",
        };
        run_with_tag(&self.s.with_flags(&["--as", &self.account(step)]), line)
    }

    fn account(&self, step: &str) -> String {
        format!("system:serviceaccount:{}:kubemeld-{step}", self.s.namespace)
    }

    /// The verbs and resources that the example gives to `step`.
    fn granted(&self, step: &str) -> BTreeSet<(String, String)> {
        let rules = self.s.field(&object(RBAC, "Role", &format!("kubemeld-{step}")), "/rules");
        let words = |list: &Value| serde_json::from_value::<Vec<String>>(list.clone()).unwrap();
        let mut rights = BTreeSet::new();
        for rule in rules.as_array().unwrap() {
            for verb in words(&rule["verbs"]) {
                rights.extend(words(&rule["resources"]).into_iter().map(|resource| (verb.clone(), resource)));
            }
        }
        rights
    }
}

/// Runs a command that must succeed, and adds the rights that it has used to `used`.
fn audit(s: &Scenario, used: &mut BTreeSet<(String, String)>, command: impl FnOnce() -> Outcome) -> Outcome {
    let (outcome, requests) = s.requests_during(command);
    assert_no_password(&outcome.succeeds().text());
    // Every user may read discovery, and ask for their own name.
    let needs_a_right = |resource: &str| !["", "selfsubjectreviews"].contains(&resource);
    let allowed =
        requests.into_iter().filter(|request| request.code != 403 && needs_a_right(&request.resource));
    used.extend(allowed.map(|request| (request.verb, request.resource)));
    outcome
}

fn release(name: &str, version: &str) -> [Value; 4] {
    let objects =
        [config_map(name), login(version).with("/metadata/name", name), service(name), deployment(name)];
    objects.map(|object| object.with("/metadata/labels/version", version))
}

#[test]
fn each_step_has_the_rights_that_it_needs_and_no_more() {
    let pipeline = Pipeline::set_up();
    let (s, mut planning, mut applying) = (&pipeline.s, BTreeSet::new(), BTreeSet::new());
    for (name, version, totals) in
        [("a", "1", "4 to create"), ("a", "2", "4 to update"), ("b", "1", "4 to create, 4 to delete")]
    {
        s.sandbox.config(release(name, version));
        assert!(audit(s, &mut planning, || pipeline.run("plan", "diff")).stdout.contains(totals));
        std::thread::scope(|scope| {
            let apply = scope.spawn(|| audit(s, &mut applying, || pipeline.run("apply", "update")));
            let generation = eventually("the write", || {
                let live = s.live(&deployment(name));
                (apply.is_finished() || live["metadata"]["labels"]["version"] == version).then_some(live)
            })["metadata"]["generation"]
                .as_i64();
            s.set_status(&deployment(name), rolled_out(generation.unwrap()));
        });
        pipeline.run("plan", "diff").is_silent();
    }
    // Only the end of an app deletes its Lease.
    let as_apply = s.with_flags(&["--as", &pipeline.account("apply")]);
    audit(s, &mut applying, || as_apply.run(&["delete", "app.jsonnet"])).succeeds();
    assert_eq!(planning, pipeline.granted("plan"));
    assert_eq!(applying, pipeline.granted("apply"));
}

#[test]
fn only_the_apply_step_can_write_and_it_can_roll_back() {
    let pipeline = Pipeline::set_up();
    let s = &pipeline.s;
    s.update([config_map("web")]).succeeds();
    let refused = deployment("web").with("/spec/replicas", -1);
    s.sandbox.config([config_map("web").with("/data/colour", "blue"), login(""), refused]);
    pipeline.run("plan", "diff").succeeds();
    pipeline.run("plan", "update").fails_with(&["cannot create", "cannot update"]);
    pipeline.run("apply", "update").fails_with(&["spec.replicas", "(rollback)"]);
    assert!(!s.exists(&login("")));
    s.assert_settled([config_map("web")]);
}
