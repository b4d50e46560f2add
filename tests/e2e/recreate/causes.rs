//! Which rejections `--force` takes for immutability, and which replacements it takes for valid.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::faults::{Effect, Proxy};
use crate::harness::objects::*;
use crate::harness::{ControlPlane, Edit, Sandbox, Scenario, eventually, minor_version};

fn forcing() -> Scenario {
    Scenario::new().with_flags(&["--force"])
}

fn forbid_updates_by_webhook(scenario: &Scenario, message: &'static str) {
    scenario.add_webhook(
        "Validating",
        &["UPDATE"],
        move |_| json!({"allowed": false, "status": {"message": message}}),
    );
}

/// Before 1.30, a policy engine is a webhook.
fn forbid_updates_by_policy(scenario: &Scenario, message: &'static str) {
    if minor_version() < 30 {
        return forbid_updates_by_webhook(scenario, message);
    }
    let (version, name) = ("admissionregistration.k8s.io/v1", &scenario.namespace);
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"]});
    let scope = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}, "resourceRules": [rule]});
    let spec =
        json!({"matchConstraints": scope, "validations": [{"expression": "false", "message": message}]});
    scenario.create(&object(version, "ValidatingAdmissionPolicy", name).with("/spec", spec));
    let spec = json!({"policyName": name, "validationActions": ["Deny"]});
    scenario.create(&object(version, "ValidatingAdmissionPolicyBinding", name).with("/spec", spec));
}

#[rstest]
#[case("updates are forbidden during the release freeze", false)]
#[case("the config cannot be changed until Monday", false)]
#[case("production is immutable until Monday", false)]
#[case("data.colour is immutable", true)]
fn a_denial_counts_only_if_it_calls_a_changed_field_immutable(
    #[case] message: &'static str,
    #[case] is_recreated: bool,
    #[values(forbid_updates_by_policy, forbid_updates_by_webhook)] forbid_updates: fn(
        &Scenario,
        &'static str,
    ),
) {
    let (scenario, settings) = (forcing(), config_map("settings"));
    scenario.update([&settings]).succeeds();
    let uid = scenario.field(&settings, UID);
    forbid_updates(&scenario, message);
    eventually("the denial to apply", || (!scenario.would_update(&settings)).then_some(()));

    let outcome = scenario.update([settings.with("/data/colour", "blue")]);

    assert_eq!([outcome.code == 0, scenario.field(&settings, UID) != uid], [is_recreated; 2], "{outcome}");
}

#[rstest]
#[case::bare(json!({"rule": "self == oldSelf"}), true)]
#[case::in_its_own_words(json!({"rule": "self == oldSelf", "message": "pick it once"}), true)]
#[case::one_way(json!({"rule": "self >= oldSelf"}), true)]
#[case::not_about_the_change(json!({"rule": "self >= 2"}), false)]
fn a_transition_rule_is_immutability(#[case] rule: Value, #[case] is_recreated: bool) {
    let scenario = forcing();
    let size = json!({"type": "integer", "x-kubernetes-validations": [rule]});
    let pools = crd(&scenario.namespace, "Pool", json!({"properties": {"size": size}}));
    let pool = |size: u8| instance(&pools, "main", json!({"size": size}));
    scenario.update([&pools, &pool(2)]).succeeds();

    let outcome = scenario.update([pool(1)]);

    assert_eq!([outcome.code == 0, outcome.stderr.contains("Deleting")], [is_recreated; 2], "{outcome}");
}

#[rstest]
#[case::only_by_its_old_self("1", true)]
#[case::by_others_too("2", false)]
fn a_quota_may_be_full(#[case] used: &str, #[case] is_recreated: bool) {
    let scenario = forcing();
    scenario.update([job("migrate")]).succeeds();
    let amount = |count: &str| json!({"count/jobs.batch": count});
    let quota = object("v1", "ResourceQuota", "jobs").with("/spec/hard", amount("1"));
    scenario.create(&quota);
    scenario.set_status(&quota, json!({"hard": amount("1"), "used": amount(used)}));
    eventually("the quota to apply", || (!scenario.would_admit(&job("other"))).then_some(()));
    let controller = scenario.clone();
    let proxy = Proxy::start(move |call| {
        if call.is_write() && call.method == "DELETE" {
            controller.set_status(&quota, json!({"used": amount("0")}));
        }
        Effect::Pass
    });

    let outcome = proxy.before(&scenario).update([job("migrate").with(IMAGE, "server:2")]);

    assert_eq!([outcome.code == 0, outcome.stderr.contains("Deleting")], [is_recreated; 2], "{outcome}");
}

/// On a control plane of its own, since it would be the default of every other test's pods.
#[test]
fn the_default_priority_class_does_not_collide_with_its_old_self() {
    let plane = ControlPlane::start().unwrap();
    let sandbox = Sandbox::new();
    let class = object("scheduling.k8s.io/v1", "PriorityClass", "usual").with("/globalDefault", true);
    let update = |value: u8| {
        let run = sandbox.kubemeld(&["update", "--force", sandbox.config([class.with("/value", value)])]);
        run.env("KUBECONFIG", plane.folder().join("kubeconfig")).run()
    };
    update(1).succeeds();

    assert_eq!(
        update(2).succeeds().changes(),
        ["Deleting priorityclasses usual", "Creating priorityclasses usual"]
    );
}
