//! An updated object equals a fresh one, whatever configs came before.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

/// A kind's smallest object, and the values that each of some fields may take.
struct Family(Value, Vec<(String, Value)>);

fn family(base: Value, under: &str, choices: Value) -> Family {
    let choices = choices.as_object().unwrap().iter();
    Family(base, choices.map(|(field, values)| (format!("{under}/{field}"), values.clone())).collect())
}

fn pools(scenario: &Scenario) -> Value {
    let texts = json!({"type": "array", "items": {"type": "string"}});
    let entry = json!({"type": "object", "properties": {"name": {"type": "string"}}});
    let properties = json!({
        "allow": texts.with("/default", json!(["*"])),
        "zones": texts.with("/default", json!(["a"])).with("/x-kubernetes-list-type", "set"),
        "weights": {"type": "object", "additionalProperties": {"type": "integer"}, "default": {"a": 1}},
        "values": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
        "limit": {"type": "integer", "nullable": true, "default": 5},
        "steps": {"type": "array", "items": entry, "x-kubernetes-preserve-unknown-fields": true},
    });
    crd(&scenario.namespace, "Pool", json!({"properties": properties}))
}

fn families(pools: &Value) -> [Family; 5] {
    let rules = json!([[], [{"ports": [{"port": 443}]}], [{}]]);
    let policy = object("networking.k8s.io/v1", "NetworkPolicy", "x").with("/spec/podSelector", json!({}));
    let schedule = json!({"schedule": "@daily", "jobTemplate": {"spec": job("x")["spec"]}});
    let on_exit = json!({"rules": [{"action": "Ignore", "onExitCodes": {"operator": "In", "values": [1]}}]});
    [
        family(
            policy,
            "/spec",
            json!({"egress": rules, "ingress": rules, "policyTypes": [["Egress"], ["Ingress"]]}),
        ),
        family(
            deployment("x"),
            CONTAINER,
            json!({
                "image": ["server:2", "server:latest", "server"],
                "imagePullPolicy": ["Always", "IfNotPresent"],
                "args": [[], ["-v"]],
                "env": [env("A=1"), env("B=1 A=2")],
                "resources": [{"requests": {"cpu": 1.0 / 3.0}}, {"requests": {"cpu": "0.0001"}, "limits": {"cpu": 1}}],
                "livenessProbe": [{"httpGet": {"port": 80}}, {"tcpSocket": {"port": 80}, "periodSeconds": 10}],
            }),
        ),
        family(
            service("x"),
            "/spec",
            json!({"type": ["ClusterIP", "NodePort", "LoadBalancer"], "sessionAffinity": ["ClientIP", "None"]}),
        ),
        family(
            object("batch/v1", "CronJob", "x").with("/spec", schedule),
            "/spec/jobTemplate/spec",
            json!({"parallelism": [1, 2], "podFailurePolicy": [on_exit]}),
        ),
        family(
            instance(pools, "x", json!({})),
            "/spec",
            json!({
                "allow": [[], ["b"]],
                "zones": [[], ["b"], ["b", "c"]],
                "limit": [1, 5],
                "weights": [{}, {"b": 2}],
                "values": [{"limits": {"cpu": null, "memory": 1}}, {"limits": {"cpu": 1}}, {"limits": null}, {}],
                "steps": [[{"name": "a", "extra": 1}], [{"name": "a"}]],
            }),
        ),
    ]
}

fn draw(Family(base, choices): &Family, random: &mut fastrand::Rng) -> Value {
    choices.iter().fold(base.clone(), |object, (pointer, values)| {
        let values = values.as_array().unwrap();
        values
            .get(random.usize(..=values.len()))
            .map_or(object.clone(), |value| object.with(pointer, value.clone()))
    })
}

fn without_allocations(mut spec: Value) -> Value {
    spec.as_object_mut().unwrap().retain(|name, _| !name.starts_with("clusterIP"));
    if let Some(Value::Object(port)) = spec.pointer_mut("/ports/0") {
        port.remove("nodePort");
    }
    spec
}

#[rstest]
fn random_histories_end_in_what_a_creation_makes(#[values(1, 2)] seed: u64) {
    let (scenario, mut random) = (Scenario::new(), fastrand::Rng::with_seed(seed));
    let (viewer, pools) = (scenario.as_viewer(), pools(&scenario));
    scenario.deploy([&pools]);
    let families = families(&pools);
    for step in 0..15 {
        let configs: Vec<_> = families.iter().map(|family| draw(family, &mut random)).collect();
        scenario.update(&configs).succeeds();
        for config in &configs {
            let fresh = scenario.as_created(&config.with("/metadata/name", "fresh"));
            let [updated, fresh] =
                [scenario.field(config, "/spec"), fresh["spec"].clone()].map(without_allocations);
            assert_eq!(updated, fresh, "step {step}: {config}");
        }
        viewer.diff(&configs).is_silent();
    }
}

#[test]
fn a_derived_default_that_someone_has_set_stays() {
    let (scenario, web, policy) =
        (Scenario::new(), deployment("web"), format!("{CONTAINER}/imagePullPolicy"));
    scenario.deploy([&web]);
    scenario.set(&web, &policy, "Never");
    scenario.deploy([web.with(IMAGE, "server:latest")]);
    assert_eq!(scenario.field(&web, &policy), "Never");
}

#[test]
fn a_derived_default_follows_a_change_that_someone_made_by_hand_first() {
    let scenario = Scenario::new();
    let policy = object("networking.k8s.io/v1", "NetworkPolicy", "x").with("/spec/podSelector", json!({}));
    scenario.deploy([policy.with("/spec/egress", json!([{"ports": [{"port": 443}]}]))]);
    scenario.edit(&policy, json!({"spec": {"egress": null}}));
    scenario.deploy([&policy]);
    assert_eq!(scenario.field(&policy, "/spec/policyTypes"), json!(["Ingress"]));
}

#[test]
fn a_derived_default_is_shown() {
    let (scenario, web) = (Scenario::new(), deployment("web"));
    scenario.deploy([&web]);
    let shown = scenario.as_viewer().diff([web.with(IMAGE, "server:latest")]);
    assert!(shown.differs().diff_lines('+').contains(&"imagePullPolicy: Always"), "{shown}");
}

#[test]
fn a_jobs_counts_may_be_dropped_at_their_defaults() {
    let scenario = Scenario::new();
    scenario.deploy([job("work").with_fields("/spec", json!({"parallelism": 1, "completions": 1}))]);
    scenario.deploy([job("work")]);
    assert_eq!(scenario.field(&job("work"), "/spec/completions"), 1);
}

#[rstest]
#[case::paused(json!({}), json!({"parallelism": 0}), json!([0, 1]))]
#[case::default_set(json!({}), json!({"parallelism": 1}), json!([1, 1]))]
#[case::dropped(json!({"parallelism": 3}), json!({}), json!([1, null]))]
#[case::default_dropped(json!({"parallelism": 1}), json!({}), json!([1, null]))]
fn a_jobs_old_count_of_completions_stays_where_it_has_the_same_effect(
    #[case] before: Value,
    #[case] after: Value,
    #[case] counts: Value,
) {
    let (scenario, work) = (Scenario::new(), job("work").with_fields("/spec", after));
    scenario.deploy([job("work").with_fields("/spec", before)]);

    scenario.deploy([&work]);

    let spec = scenario.field(&work, "/spec");
    assert_eq!(json!([spec["parallelism"], spec["completions"]]), counts);
    scenario.assert_settled([&work]);
    scenario.deploy([work.with("/spec/backoffLimit", 2)]);
}

#[rstest]
fn a_jobs_old_count_of_completions_never_holds_its_parallelism_down(
    #[values(json!({}), json!({"parallelism": 1}))] between: Value,
) {
    let scenario = Scenario::new();
    scenario.update([job("work")]).succeeds();
    scenario.update([job("work").with_fields("/spec", between)]).succeeds();
    let parallel = job("work").with("/spec/parallelism", 3);

    scenario.without_writing(|| scenario.update([&parallel])).fails_with(&["spec.completions", "--force"]);

    scenario.with_flags(&["--force"]).update([&parallel]).succeeds();
    assert_eq!(scenario.field(&parallel, "/spec/completions"), Value::Null);
}

#[test]
fn null_turns_off_the_default_of_a_nullable_field() {
    let scenario = Scenario::new();
    let pools = pools(&scenario);
    for (spec, stored) in
        [(json!({"limit": null}), json!(null)), (json!({}), json!(5)), (json!({"limit": null}), json!(null))]
    {
        let pool = instance(&pools, "x", spec);
        scenario.deploy([&pools, &pool]);
        assert_eq!(scenario.field(&pool, "/spec").get("limit"), Some(&stored));
    }
}

#[test]
fn a_stateful_set_has_a_partition_only_while_it_names_no_strategy() {
    let scenario = Scenario::new();
    let plain = deployment("x").with("/kind", "StatefulSet").with("/spec/serviceName", "x");
    let (named, partition) =
        (plain.with("/spec/updateStrategy/type", "RollingUpdate"), json!({"partition": 0}));
    for (set, expected) in [(&plain, &partition), (&named, &Value::Null), (&plain, &partition)] {
        scenario.deploy([set]);
        assert_eq!(scenario.field(set, "/spec/updateStrategy")["rollingUpdate"], *expected);
    }
}
