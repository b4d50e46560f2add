//! `diff` reports changes to immutable fields, and the table of those fields is checked against the server.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::last_applied::as_written_by_kubecfg;
use crate::harness::objects::*;
use crate::harness::{Edit, Scenario, minor_version};

fn of(api_version: &str, kind: &str, fields: &str) -> Value {
    extended(object(api_version, kind, "x"), "", fields)
}

fn selecting(kind: &str) -> Value {
    workload(kind, "x").with("/spec/template/metadata/labels/tier", "a")
}

/// What older servers lack or are stricter about, each with the first minor version that is as the table says.
const SINCE: [(&str, u32); 9] = [
    ("/spec/storageClassName=\"a\"", 26),
    ("podFailurePolicy", 26),
    ("schedulingGates", 27),
    ("backoffLimitPerIndex", 29),
    ("revisionHistoryLimit", 31),
    ("successPolicy", 31),
    ("managedBy", 32),
    ("ResourceClaim", 34),
    ("VolumeAttributesClass", 34),
];

/// Objects, each with changes as `POINTER=JSON`. Some are refused and some are not: the server says which.
fn rows(family: &str) -> Vec<(Value, &'static str)> {
    let indexed =
        extended(job("x"), "/spec", r#""completionMode": "Indexed", "completions": 2, "parallelism": 2"#);
    let volume = r#""spec": {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/a"}}"#;
    let balancer =
        extended(service("x"), "/spec", r#""type": "LoadBalancer", "loadBalancerClass": "a.test/a""#);
    let selector =
        r#"/spec/selector/matchLabels/tier="a" /spec/minReadySeconds=1 /spec/template/spec/hostname="h""#;
    match family {
        "workloads" => vec![
            (selecting("Deployment"), selector),
            (selecting("DaemonSet"), selector),
            (selecting("ReplicaSet"), selector),
            (selecting("StatefulSet"), selector),
            (
                selecting("StatefulSet"),
                r#"/spec/serviceName="s" /spec/podManagementPolicy="Parallel" /spec/podManagementPolicy="OrderedReady" /spec/revisionHistoryLimit=3 /spec/volumeClaimTemplates=[{"metadata":{"name":"d"},"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":1}}}}]"#,
            ),
        ],
        "jobs" => vec![
            (
                job("x"),
                r#"/spec/template/spec/containers/0/image="b" /spec/template/spec/nodeSelector/a="b" /spec/template/spec/dnsPolicy="ClusterFirst" /spec/completions=2 /spec/parallelism=2 /spec/backoffLimit=1 /spec/completionMode="Indexed" /spec/completionMode="NonIndexed" /spec/suspend=true /spec/managedBy="a.test/b" /spec/podFailurePolicy={"rules":[{"action":"Ignore","onPodConditions":[{"type":"A","status":"True"}]}]}"#,
            ),
            (
                job("x").with("/spec/suspend", true),
                r#"/spec/template/spec/containers/0/image="b" /spec/template/spec/nodeSelector/a="b" /spec/template/metadata/labels/a="b""#,
            ),
            (
                indexed,
                r#"/spec/completions=3 /spec/backoffLimitPerIndex=1 /spec/successPolicy={"rules":[{"succeededCount":1}]}"#,
            ),
        ],
        "pods" => vec![
            (
                pod("x", "x"),
                r#"/spec/containers/0/image="b" /spec/containers/0/args=["a"] /spec/containers/0/name="b" /spec/activeDeadlineSeconds=9 /spec/nodeSelector/a="b" /spec/tolerations=[{"key":"a"}] /spec/restartPolicy="Always" /metadata/labels/a="b""#,
            ),
            (
                pod("x", "x").with("/spec/tolerations", json!([{"key": "a"}])),
                r#"/spec/tolerations/0/key="b""#,
            ),
            (
                pod("x", "x").with("/spec/activeDeadlineSeconds", 9),
                r#"/spec/activeDeadlineSeconds=8 /spec/activeDeadlineSeconds=10 /spec/activeDeadlineSeconds=null /spec/schedulingGates=[{"name":"a"}]"#,
            ),
            (
                extended(pod("x", "x"), "/spec", r#""enableServiceLinks": true"#),
                "/spec/enableServiceLinks=null",
            ),
            (
                extended(
                    pod("x", "x"),
                    "/spec/containers/0/resources",
                    r#""limits": {"cpu": 1}, "requests": {"cpu": 1}"#,
                ),
                "/spec/containers/0/resources/requests=null",
            ),
            (
                pod("x", "x").with("/spec/schedulingGates", json!([{"name": "a"}])),
                r#"/spec/nodeSelector/a="b" /spec/schedulingGates=[]"#,
            ),
        ],
        "data" => vec![
            (
                claim("x"),
                r#"/spec/accessModes/0="ReadWriteMany" /spec/resources/requests/storage="2Gi" /spec/resources/requests/storage="1024Mi" /spec/volumeMode="Block" /spec/storageClassName="a" /spec/volumeName="a""#,
            ),
            (
                extended(claim("x"), "/spec", r#""storageClassName": "a", "volumeName": "a""#),
                r#"/spec/storageClassName="b" /spec/volumeName="b""#,
            ),
            (
                of("v1", "PersistentVolume", volume),
                r#"/spec/hostPath/path="/b" /spec/capacity/storage="2Gi" /spec/volumeMode="Block" /spec/persistentVolumeReclaimPolicy="Delete""#,
            ),
            (config_map("x"), r#"/data/colour="b" /immutable=true"#),
            (
                config_map("x").with("/immutable", true),
                r#"/data/colour="b" /binaryData/a="YQ==" /immutable=false /metadata/labels/a="b""#,
            ),
            (secret("x"), r#"/type="a.test/b" /type="Opaque" /stringData/a="b""#),
            (secret("x").with("/immutable", true), r#"/stringData/a="b""#),
        ],
        "recent" => vec![
            (
                of(
                    "storage.k8s.io/v1",
                    "VolumeAttributesClass",
                    r#""driverName": "a", "parameters": {"a": "a"}"#,
                ),
                r#"/driverName="b" /parameters/a="b""#,
            ),
            (
                of("storage.k8s.io/v1", "CSIStorageCapacity", r#""storageClassName": "a""#),
                r#"/storageClassName="b" /nodeTopology={"matchLabels":{"a":"b"}} /capacity="1Gi""#,
            ),
            (
                of(
                    "resource.k8s.io/v1",
                    "ResourceClaim",
                    r#""spec": {"devices": {"requests": [{"name": "a", "exactly": {"deviceClassName": "a"}}]}}"#,
                ),
                r#"/spec/devices/requests/0/exactly/count=2 /spec/devices/requests/0/exactly/count=1"#,
            ),
        ],
        _ => vec![
            (service("x"), r#"/spec/clusterIP="None" /spec/type="NodePort" /spec/selector/app="b""#),
            (
                service("x").with("/spec/clusterIP", "None"),
                r#"/spec/clusterIP=null /spec/clusterIP="" /spec/selector/app="b""#,
            ),
            (balancer, r#"/spec/loadBalancerClass="a.test/b""#),
            (
                of("v1", "ResourceQuota", r#""spec": {"hard": {"pods": 9999}}"#),
                r#"/spec/scopes=["Terminating"] /spec/hard/pods=999"#,
            ),
            (
                of("v1", "ResourceQuota", r#""spec": {"scopes": ["Terminating", "BestEffort"]}"#),
                r#"/spec/scopes=["BestEffort","Terminating"]"#,
            ),
            (
                role_binding("x", "a", "someone"),
                r#"/roleRef/name="b" /roleRef/apiGroup="" /subjects/0/name="b""#,
            ),
            (
                of("discovery.k8s.io/v1", "EndpointSlice", r#""addressType": "IPv4""#),
                r#"/addressType="IPv6""#,
            ),
            (
                of("networking.k8s.io/v1", "IngressClass", r#""spec": {"controller": "a.test/a"}"#),
                r#"/spec/controller="a.test/b""#,
            ),
            (
                of("node.k8s.io/v1", "RuntimeClass", r#""handler": "a""#),
                r#"/handler="b" /scheduling/nodeSelector/a="b""#,
            ),
            (
                of("scheduling.k8s.io/v1", "PriorityClass", r#""value": 1"#),
                r#"/value=2 /preemptionPolicy="Never" /description="b""#,
            ),
            (
                of("storage.k8s.io/v1", "CSIDriver", r#""spec": {}"#),
                r#"/spec/attachRequired=false /spec/volumeLifecycleModes=["Ephemeral"] /spec/requiresRepublish=true"#,
            ),
            (
                of("storage.k8s.io/v1", "StorageClass", r#""provisioner": "a""#),
                r#"/provisioner="b" /parameters/a="b" /reclaimPolicy="Retain" /reclaimPolicy="Delete" /volumeBindingMode="WaitForFirstConsumer" /allowVolumeExpansion=true"#,
            ),
        ],
    }
}

#[rstest]
fn a_viewer_is_told_of_just_the_changes_that_the_server_refuses(
    #[values("workloads", "jobs", "pods", "data", "recent", "others")] family: &str,
) {
    let (scenario, minor) = (Scenario::new(), minor_version());
    let (mut before, mut after, mut changes) = (Vec::new(), Vec::new(), Vec::new());
    for (object, row) in rows(family) {
        let applies = |change: &&str| {
            SINCE.iter().all(|(word, since)| minor >= *since || !format!("{object} {change}").contains(word))
        };
        for (pointer, value) in row.split(' ').filter(applies).map(|change| change.split_once('=').unwrap()) {
            let name = format!("{}-{}", scenario.namespace, before.len());
            let object = object.with("/metadata/name", &*name);
            changes.push((name, format!("{} {pointer}={value}", object["kind"])));
            after.push(object.with(pointer, value.parse::<Value>().unwrap()));
            before.push(object);
        }
    }
    scenario.update(&before).succeeds();

    let preview = scenario.as_viewer().with_flags(&["-o", "summary"]).diff(&after);
    let verdict = scenario.with_flags(&["--dry-run=server"]).update(&after);

    let is_about = |line: &str, name: &str| line.split([' ', '.', ':']).any(|word| word == name);
    let wrong = changes.iter().filter(|(name, _)| {
        let is_predicted =
            preview.stdout.lines().any(|line| is_about(line, name) && line.contains("immutable"));
        is_predicted
            != verdict.exits(1).stderr.lines().any(|line| line.starts_with("error:") && is_about(line, name))
    });
    assert_eq!(Vec::from_iter(wrong), Vec::<&(String, String)>::new(), "{preview}\n{verdict}");
}

#[rstest]
#[case::on_the_field(json!({"properties": {"zone": {"type": "string", "x-kubernetes-validations": [{"rule": "self == oldSelf"}]}}}))]
#[case::on_its_parent(json!({"properties": {"zone": {"type": "string"}}, "x-kubernetes-validations": [{"rule": "self.zone == oldSelf.zone"}]}))]
fn a_viewer_is_told_of_a_rule_that_makes_a_field_immutable(#[case] spec: Value) {
    let scenario = Scenario::new();
    let pools = crd(&scenario.namespace, "Pool", spec.with("/properties/size/type", "integer"));
    let pool = instance(&pools, "main", json!({"zone": "north"}));
    scenario.update([&pools, &pool]).succeeds();
    let viewer = scenario.as_viewer().with_flags(&["--preflight"]);

    viewer.diff([&pools, &pool.with("/spec/size", 2)]).differs();
    viewer.diff([&pools, &pool.with("/spec/zone", "south")]).fails_with(&["spec.zone", "immutable"]);
}

#[test]
fn an_immutable_change_is_in_every_report_and_stops_update_before_its_first_write() {
    let scenario = Scenario::new();
    scenario.update([config_map("settings"), job("migrate")]).succeeds();
    let next = [config_map("settings").with("/data/colour", "blue"), job("migrate").with(IMAGE, "server:2")];

    for output in ["text", "summary", "markdown", "json"] {
        let diff = scenario.as_viewer().with_flags(&["-o", output]).diff(&next);
        assert!(diff.differs().stdout.contains("immutable"), "{diff}");
    }
    scenario.without_writing(|| scenario.update(&next)).fails_with(&["spec.template", "immutable"]);
}

#[test]
fn preflight_has_the_server_check_what_the_user_may_change() {
    let scenario = Scenario::new().with_flags(&["--preflight", "--exit-zero"]);
    let invalid = [deployment("web").with("/spec/replicas", -1)];

    let checked = scenario.without_writing(|| scenario.with_flags(&["--save-plan=app.plan"]).diff(&invalid));

    assert!(checked.fails_with(&["spec.replicas"]).stdout.contains("replicas: -1"), "{checked}");
    assert!(!scenario.sandbox.path("app.plan").exists());
    scenario.as_viewer().diff([deployment("web")]).warns_of(&["may not change", "web"]);
    scenario.as_viewer().diff(&invalid).fails_with(&["spec.replicas"]);
}

#[test]
fn a_service_stops_being_headless_only_by_being_recreated() {
    let scenario = Scenario::new();
    scenario.update([service("db").with("/spec/clusterIP", "None")]).succeeds();

    scenario.without_writing(|| scenario.update([service("db")])).fails_with(&["spec.clusterIP", "--force"]);
    scenario.with_flags(&["--force"]).deploy([service("db")]);

    assert_ne!(scenario.field(&service("db"), "/spec/clusterIP"), "None");
}

#[test]
fn an_immutable_selector_that_always_had_more_is_no_drift() {
    let (scenario, web) =
        (Scenario::new(), deployment("web").with("/spec/template/metadata/labels/tier", "a"));
    let stored = as_written_by_kubecfg(&web);
    scenario.create(&stored.with("/spec/selector/matchLabels/tier", "a"));

    scenario.with_flags(&["--force"]).assert_settled([web]);
}

#[rstest]
fn a_rule_that_comes_or_goes_in_the_same_run_counts_as_it_will_be(#[values(false, true)] comes: bool) {
    let scenario = Scenario::new();
    let pools = |is_fixed: bool| {
        let rules =
            if is_fixed { json!([{"rule": "self == oldSelf", "message": "immutable"}]) } else { json!([]) };
        crd(
            &scenario.namespace,
            "Pool",
            json!({"properties": {"zone": {"type": "string", "x-kubernetes-validations": rules}}}),
        )
    };
    let pool = |zone: &str| instance(&pools(true), "main", json!({"zone": zone}));
    scenario.update([pools(!comes), pool("north")]).succeeds();

    let diff = scenario.with_flags(&["--force", "--save-plan=app.plan"]).diff([pools(comes), pool("south")]);
    let applied = scenario.run(&["update", "--plan=app.plan"]);

    assert_eq!(
        [diff.differs().stdout.contains("recreated"), applied.succeeds().stderr.contains("Deleting")],
        [comes; 2]
    );
}
