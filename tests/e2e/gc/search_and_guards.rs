//! Garbage collection: what it finds, and the guards on a whole run.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::apps::{delete_inventories, is_for_app_state};
use crate::harness::faults::{Effect, Proxy};
use crate::harness::gc::{TAG_ANNOTATION, TAG_LABEL, collecting, tagged};
use crate::harness::last_applied::as_written_by_kubecfg;
use crate::harness::objects::*;
use crate::harness::{ControlPlane, Edit, Sandbox, Scenario, eventually};

#[test]
fn a_dropped_object_is_previewed_and_then_collected() {
    let scenario = collecting(&Scenario::new());
    let (kept, dropped, untagged) = (config_map("kept"), config_map("dropped"), config_map("untagged"));
    scenario.create(&untagged);
    scenario.update([&kept, &dropped]).succeeds();
    assert_eq!([TAG_LABEL, TAG_ANNOTATION].map(|tag| scenario.field(&kept, tag)), [&*scenario.namespace; 2]);
    let line = format!("Garbage collecting configmaps {}.dropped", scenario.namespace);

    scenario.without_writing(|| {
        assert!(scenario.diff([&kept]).differs().diff_lines('-').contains(&"name: dropped"));
        for flag in ["--dry-run", "--dry-run=server"] {
            let outcome = scenario.with_flags(&[flag]).update([&kept]);
            assert_eq!(outcome.succeeds().changes(), [format!("{line} (dry-run)")]);
        }
        scenario.with_flags(&["--skip-gc"]).update([&kept]).is_silent();
    });

    assert_eq!(scenario.deploy([&kept]), [line]);
    assert_eq!([kept, dropped, untagged].map(|object| scenario.exists(&object)), [true, false, true]);
}

#[test]
fn any_kind_in_any_namespace_is_collected_in_reverse_order_after_the_writes() {
    let scenario = collecting(&Scenario::new());
    let (here, far) = (&scenario.namespace, format!("{}-far", scenario.namespace));
    scenario.create(&namespace(&far));
    let dropped = [
        deployment("web"),
        secret("key").with("/metadata/namespace", &*far),
        object(RBAC, "ClusterRole", here),
    ];
    scenario.update(&dropped).succeeds();

    let (outcome, mut writes) = scenario.writes_during(|| scenario.update([config_map("new")]));

    outcome.succeeds();
    writes.retain(|write| !write.is_for_app_state());
    let writes: Vec<_> = writes.iter().map(|write| format!("{} {}", write.verb, write.resource)).collect();
    assert_eq!(writes, ["create configmaps", "delete deployments", "delete secrets", "delete clusterroles"]);
    assert!(!dropped.iter().any(|object| scenario.exists(object)));
}

#[test]
fn the_search_asks_for_metadata_by_label_and_in_pages() {
    let scenario = collecting(&Scenario::new());
    // These sort before the dropped object, and fill the first page.
    let fillers = (0..500).map(|n| tagged(&config_map(&format!("filler-{n}")), &scenario.namespace));
    fillers.for_each(|filler| scenario.create(&filler));
    scenario.update([config_map("old")]).succeeds();
    let proxy = Proxy::start(|call| {
        let for_metadata = call.headers.iter().any(|(_, value)| value.contains("PartialObjectMetadataList"));
        let is_search = call.uri.contains("labelSelector=") && !is_for_app_state(&call.uri);
        if is_search && !for_metadata { Effect::Fail(400) } else { Effect::Pass }
    });

    let (outcome, requests) =
        scenario.requests_during(|| proxy.before(&scenario).update([config_map("new")]));

    assert_eq!(outcome.succeeds().changes().len(), 2);
    assert!(!scenario.exists(&config_map("old")));
    let lists: Vec<_> = requests.iter().filter(|request| request.verb == "list").collect();
    assert!(lists.iter().all(|list| list.uri.contains("limit=")));
    // The namespace's claims are read for their owners.
    let unlabelled = lists.iter().filter(|list| !list.uri.contains("labelSelector="));
    assert_eq!(Vec::from_iter(unlabelled.map(|list| &list.resource)), ["persistentvolumeclaims"]);
    assert!(lists.iter().any(|list| list.uri.contains("continue=")));
}

#[test]
fn what_kubecfg_tagged_is_adopted_silently_and_collected() {
    let scenario = collecting(&Scenario::new());
    for name in ["kept", "dropped"] {
        scenario.create(&as_written_by_kubecfg(&tagged(&config_map(name), &scenario.namespace)));
    }

    scenario.assert_settled([config_map("kept"), config_map("dropped")]);
    assert_eq!(scenario.deploy([config_map("kept")]).len(), 1);

    assert!(!scenario.exists(&config_map("dropped")));
}

#[test]
fn tags_from_the_input_collect_only_by_those_tags() {
    let scenario = Scenario::new();
    let part = |name, app| tagged(&config_map(name), &format!("{}-{app}", scenario.namespace));
    let objects = [part("a1", "a"), part("b1", "b"), part("a2", "a"), part("b2", "b"), part("c1", "c")];
    scenario.update(&objects).succeeds();
    scenario.assert_settled(&objects[..2]);

    scenario.with_flags(&["--gc-tags-from-input"]).deploy(&objects[..2]);

    assert_eq!(objects.map(|object| scenario.exists(&object)), [true, true, false, false, true]);
}

#[rstest]
fn a_tag_that_is_no_label_value_is_refused(#[values("a,b", "a) ", "two words")] tag: &str) {
    let scenario = Scenario::new();
    scenario.without_writing(|| {
        scenario
            .with_flags(&["--gc-tag", tag])
            .update([config_map("a")])
            .fails_with(&["not a valid label value"]);
        let from_input = scenario.with_flags(&["--gc-tags-from-input"]);
        from_input.update([tagged(&config_map("a"), tag)]).fails_with(&["not a valid label value"]);
    });
}

#[test]
fn an_empty_config_collects_only_with_consent() {
    let (scenario, nothing) = (collecting(&Scenario::new()), Vec::<Value>::new());
    scenario.update([config_map("only")]).succeeds();

    scenario.without_writing(|| scenario.update(&nothing)).fails_with(&["--allow-empty"]);
    scenario.with_flags(&["--allow-empty"]).deploy(&nothing);

    assert!(!scenario.exists(&config_map("only")));
}

#[test]
fn nothing_is_collected_after_a_failure() {
    let scenario = collecting(&Scenario::new());
    scenario.update([config_map("old")]).succeeds();

    scenario.update([config_map("new").with("/data/not a key", "1")]).fails_with(&["not a key"]);
    let waiting = scenario.with_flags(&["--wait", "--timeout", "1s"]);
    waiting.update([deployment("web")]).fails_with(&["timed out"]);

    assert!(scenario.exists(&config_map("old")));
}

#[test]
fn max_deletions_counts_recreations_too_and_refuses_before_any_write() {
    let scenario = collecting(&Scenario::new()).with_flags(&["--force"]);
    scenario.update([config_map("old"), job("migrate")]).succeeds();
    let next = [config_map("new"), job("migrate").with(IMAGE, "server:2")];

    let limited = scenario.with_flags(&["--max-deletions", "1"]);
    for outcome in scenario.without_writing(|| [limited.diff(&next), limited.update(&next)]) {
        outcome.fails_with(&["--max-deletions", ".old", ".migrate"]);
    }

    assert_eq!(scenario.with_flags(&["--max-deletions", "2"]).deploy(&next).len(), 4);
}

#[test]
fn with_rights_in_one_namespace_it_looks_there_and_warns_once() {
    let scenario = Scenario::new();
    scenario.grant("nobody", &["*"]);
    let limited = collecting(&scenario).as_user("nobody");
    limited.update([config_map("kept"), config_map("dropped")]).succeeds();
    delete_inventories(&scenario);

    let outcome = limited.update([config_map("kept")]);

    outcome.warns_of(&[
        "could not check",
        "forbidden",
        &format!("namespaces other than {}", scenario.namespace),
    ]);
    assert_eq!(outcome.stderr.matches("warning:").count(), 1, "{outcome}");
    assert!(!scenario.exists(&config_map("dropped")));
}

#[test]
fn a_kind_that_may_not_be_listed_gives_a_warning_and_the_rest_is_collected() {
    let scenario = collecting(&Scenario::new());
    scenario.update([config_map("dropped"), secret("unseen")]).succeeds();
    let proxy =
        Proxy::start(|call| if call.uri.contains("/secrets?") { Effect::Fail(403) } else { Effect::Pass });

    proxy.before(&scenario).update([config_map("new")]).warns_of(&["could not check secrets"]);

    assert_eq!(
        [config_map("dropped"), secret("unseen")].map(|object| scenario.exists(&object)),
        [false, true]
    );
}

/// On a control plane of its own, since it would make every other test's garbage collection warn.
#[test]
fn a_broken_api_service_gives_a_warning_and_the_rest_is_collected() {
    let (plane, sandbox) = (ControlPlane::start().unwrap(), Sandbox::new());
    let kubeconfig = plane.folder().join("kubeconfig");
    let update = |objects: &[Value], tag: &str| {
        let args = ["update", sandbox.config(objects), "--gc-tag", tag];
        sandbox.kubemeld(&args).env("KUBECONFIG", &kubeconfig).run()
    };
    let spec = json!({
        "group": "metrics.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
        "insecureSkipTLSVerify": true, "service": {"namespace": "default", "name": "absent"},
    });
    let broken =
        object("apiregistration.k8s.io/v1", "APIService", "v1.metrics.example.com").with("/spec", spec);
    update(&[broken], "metrics").succeeds();
    eventually("discovery to list it", || {
        let outcome = sandbox.kubemeld(&["list"]).env("KUBECONFIG", &kubeconfig).run();
        outcome.succeeds().stderr.contains("warning:").then_some(())
    });
    update(&[config_map("kept"), config_map("dropped")], "shop").warns_of(&["could not check"]);

    let outcome = update(&[config_map("kept")], "shop");

    outcome.warns_of(&["could not check", "metrics.example.com/v1"]);
    assert_eq!(outcome.changes(), ["Garbage collecting configmaps default.dropped"]);
    plane.abandon();
}

#[test]
fn an_object_taken_over_from_another_tag_is_not_that_tags_garbage() {
    let scenario = Scenario::new();
    let theirs = format!("{}-theirs", scenario.namespace);
    let other_app = scenario.with_flags(&["--gc-tag", &theirs]);
    other_app.update([config_map("moved"), config_map("stays")]).succeeds();

    collecting(&scenario).with_flags(&["--take-tag"]).update([config_map("moved")]).succeeds();

    other_app.assert_settled([config_map("stays")]);
}
