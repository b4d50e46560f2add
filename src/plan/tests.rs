//! Tests each decision of the planner with a table of cases.

use std::sync::Arc;

use rstest::rstest;
use serde_json::{Value, json};

use super::fixtures::{desired, object, planner, stored};
use super::gc::{Filter, SkipReason, TAG};
use super::preflight::Preflight;
use super::*;
use crate::object::{ApiError, Object, ObjectKey};

fn config_map(fields: &str) -> Object {
    object("v1", "ConfigMap", fields)
}

fn web(app: &str) -> Object {
    object("apps/v1", "Deployment", &format!("spec: {{selector: {{matchLabels: {{app: {app}}}}}}}"))
}

fn forcing() -> PlanOptions {
    PlanOptions { force: true, ..PlanOptions::default() }
}

fn rejection(code: u16, message: &str, causes: &[(&str, &str)]) -> ApiError {
    let causes = causes.iter().map(|(field, text)| ((*field).into(), (*text).into())).collect();
    ApiError { code: Some(code), message: message.into(), causes, ..ApiError::default() }
}

fn immutable() -> ApiError {
    rejection(422, "", &[("spec.selector", "field is immutable")])
}

/// Describes the planner's answer in a few words.
fn name(next: Result<DecisionOrRequest>) -> String {
    match next {
        Ok(DecisionOrRequest::Decided(Change::Update(update))) if update.immutable_change.is_some() => {
            "refused".into()
        }
        Ok(DecisionOrRequest::Decided(change)) => change.action().map_or("unchanged", Action::name).into(),
        Ok(DecisionOrRequest::DryRunUpdate(_)) => "try the update".into(),
        Ok(DecisionOrRequest::DryRunReplacement(_)) => "try the replacement".into(),
        Ok(DecisionOrRequest::ReadSources(_)) => "read the sources".into(),
        Ok(DecisionOrRequest::ListAutoscalers(_)) => "list the autoscalers".into(),
        Err(_) => "error".into(),
    }
}

/// Plans an object that needs a dry run of its update, and gives the planner `answer` for that.
fn after_dry_run(
    planner: &Planner,
    config: Object,
    live: Object,
    answer: Result<Object, ApiError>,
) -> Result<DecisionOrRequest> {
    let desired = desired(config);
    autoscaling::note_live(planner, live.namespace(), Some(Vec::new()));
    let Ok(DecisionOrRequest::DryRunUpdate(update)) = planner.start_object(&desired, Some(live)) else {
        panic!("no dry run was asked for")
    };
    planner.after_dry_run(&desired, update, answer)
}

fn recreation(config: Object, live: Object) -> Box<Recreation> {
    match after_dry_run(&planner(forcing()), config, live, Err(immutable())) {
        Ok(DecisionOrRequest::DryRunReplacement(recreation)) => recreation,
        other => panic!("{}", name(other)),
    }
}

fn step(config: Object, live: Option<Object>) -> Step {
    let desired = desired(config);
    let change = decision::decide(&planner(PlanOptions::default()), &desired, live).unwrap();
    Step { desired, change, is_provisional: false }
}

#[rstest]
#[case::absent(config_map("data: {a: b}"), None, "create")]
#[case::as_written(config_map("data: {a: b}"), Some(stored(&config_map("data: {a: b}"), "")), "unchanged")]
#[case::added_to(config_map("data: {a: b}"), Some(stored(&config_map("data: {a: b}"), "data: {c: d}")), "unchanged")]
#[case::changed(config_map("data: {a: c}"), Some(stored(&config_map("data: {a: b}"), "")), "update")]
#[case::without_a_last_applied_annotation(
    config_map("data: {a: b}"),
    Some(config_map("data: {a: b}")),
    "update"
)]
#[case::perhaps_rewritten(config_map("data: {a: b}"), Some(stored(&config_map("data: {a: b}"), "data: {a: c}")), "try the update")]
#[case::being_deleted(config_map(""), Some(stored(&config_map(""), "metadata: {deletionTimestamp: now}")), "error")]
#[case::immutable_field(web("b"), Some(stored(&web("a"), "")), "try the update")]
#[case::stops_being_headless(object("v1", "Service", "spec: {}"), Some(stored(&object("v1", "Service", "spec: {clusterIP: None}"), "")), "try the update")]
fn the_live_object_decides_what_comes_first(
    #[case] config: Object,
    #[case] live: Option<Object>,
    #[case] next: &str,
) {
    assert_eq!(name(planner(PlanOptions::default()).start_object(&desired(config), live)), next);
}

#[rstest]
#[case::accepted_after_all(Ok(web("b")), false, "update")]
#[case::confirmed(Err(immutable()), false, "refused")]
#[case::forced(Err(immutable()), true, "try the replacement")]
#[case::in_other_words(Err(rejection(422, "", &[("spec", "no")])), true, "try the replacement")]
#[case::frozen(Err(rejection(422, "policy 'a' denied request: updates are forbidden", &[("", "cannot be changed")])), true, "refused")]
#[case::named_by_a_webhook(Err(rejection(400, "webhook \"a\" denied the request: selector is immutable", &[])), true, "try the replacement")]
#[case::another_field_named(Err(rejection(400, "webhook \"a\" denied the request: zone is immutable", &[])), true, "refused")]
#[case::server_gone(Err(ApiError::unanswered("gone")), true, "error")]
fn a_dry_run_confirms_or_clears_an_immutable_change(
    #[case] answer: Result<Object, ApiError>,
    #[case] force: bool,
    #[case] next: &str,
) {
    let planner = planner(PlanOptions { force, ..PlanOptions::default() });
    assert_eq!(name(after_dry_run(&planner, web("b"), stored(&web("a"), ""), answer)), next);
}

#[rstest]
#[case(Detail::ForPreview, "recreate")]
#[case(Detail::ForWriting, "refused")]
fn only_a_preview_recreates_by_the_tables_alone(#[case] detail: Detail, #[case] next: &str) {
    let answer = Err(rejection(403, "User \"a\" cannot update resource", &[]));
    let planner = planner(PlanOptions { detail, ..forcing() });
    assert_eq!(name(after_dry_run(&planner, web("b"), stored(&web("a"), ""), answer)), next);
}

#[rstest]
#[case("data: {a: c}", "unchanged")]
#[case("data: {a: b}", "update")]
fn a_rewrite_that_recurs_is_no_change(#[case] answer: &str, #[case] next: &str) {
    let config = config_map("data: {a: b}");
    let live = stored(&config, "data: {a: c}");
    let answer = Ok(stored(&config, answer));
    assert_eq!(name(after_dry_run(&planner(PlanOptions::default()), config, live, answer)), next);
}

#[rstest]
#[case(false, "error")]
#[case(true, "try the replacement")]
fn a_claim_is_recreated_only_with_allow_data_loss(#[case] allow_data_loss: bool, #[case] next: &str) {
    let claim = |mode| object("v1", "PersistentVolumeClaim", &format!("spec: {{volumeMode: {mode}}}"));
    let planner = planner(PlanOptions { allow_data_loss, ..forcing() });
    assert_eq!(name(after_dry_run(&planner, claim("b"), stored(&claim("a"), ""), Err(immutable()))), next);
}

#[rstest]
#[case(None, 7)]
#[case(Some(2), 2)]
fn a_replacement_keeps_a_count_that_the_config_does_not_name(
    #[case] configured: Option<u8>,
    #[case] sent: u8,
) {
    let mut config = web("b");
    config["spec"]["replicas"] = configured.into();
    let recreation = recreation(config, stored(&web("a"), "spec: {replicas: 7}"));
    assert_eq!(recreation.body.object()["spec"]["replicas"], sent);
}

#[rstest]
#[case("StatefulSet", "a", true)]
#[case("StatefulSet", "b", false)]
#[case("Deployment", "a", false)]
fn pods_are_orphaned_only_for_a_stateful_set_that_will_adopt_them(
    #[case] kind: &str,
    #[case] app: &str,
    #[case] orphans: bool,
) {
    let workload = |app, name| {
        object("apps/v1", kind, &format!("spec: {{selector: {{app: {app}}}, serviceName: {name}}}"))
    };
    assert_eq!(recreation(workload(app, "new"), stored(&workload("a", "old"), "")).orphans_pods(), orphans);
}

#[rstest]
#[case(Ok(()), true)]
#[case(Err(rejection(409, "already exists", &[])), true)]
#[case(Err(rejection(403, "exceeded quota: q, requested: count/a=1, used: count/a=1, limited: count/a=1", &[])), true)]
#[case(Err(rejection(403, "User \"a\" cannot create resource", &[])), false)]
#[case(Err(rejection(422, "invalid", &[])), false)]
fn a_replacement_may_collide_only_with_its_old_self(
    #[case] answer: Result<(), ApiError>,
    #[case] stands: bool,
) {
    let recreation = recreation(web("b"), stored(&web("a"), ""));
    assert_eq!(recreation.check_dry_run(&desired(web("b")), answer).is_ok(), stands);
}

#[rstest]
#[case(PlanOptions::default(), true)]
#[case(PlanOptions { create: false, ..PlanOptions::default() }, false)]
#[case(PlanOptions { max_deletions: Some(0), ..PlanOptions::default() }, true)]
fn a_creation_after_a_conflict_obeys_the_options(#[case] options: PlanOptions, #[case] is_admitted: bool) {
    let Step { desired, change, .. } = step(web("a"), None);
    let limits = ReplanLimits::of(
        &Plan::new(options.into(), Vec::new(), Vec::new(), Default::default()),
        RunDeletions::default(),
    );
    assert_eq!(limits.admit(&desired, change).is_ok(), is_admitted);
}

#[rstest]
fn a_recreation_counts_as_a_deletion_whenever_it_is_planned(#[values(0, 1)] limit: usize) {
    let options = Arc::new(PlanOptions { max_deletions: Some(limit), ..forcing() });
    let change = || Change::Recreate(recreation(web("b"), stored(&web("a"), "")));
    let step = Step { desired: desired(web("b")), change: change(), is_provisional: false };
    let limits = ReplanLimits::of(
        &Plan::new(options.clone(), Vec::new(), Vec::new(), Default::default()),
        RunDeletions::default(),
    );
    let is_allowed = limit == 1;
    // An object that is planned again twice counts once.
    for _ in 0..2 {
        assert_eq!(limits.admit(&step.desired, change()).is_ok(), is_allowed);
    }
    let deleted =
        Plan::new(options.clone(), vec![step], Vec::new(), Default::default()).deletions_toward_limit();
    assert_eq!(options.limit_deletions(&deleted).is_ok(), is_allowed);
}

#[test]
fn recreations_after_conflicts_count_towards_the_limit_of_the_whole_run() {
    let options = Arc::new(PlanOptions { max_deletions: Some(1), ..forcing() });
    let plans = [(); 2].map(|()| Plan::new(options.clone(), Vec::new(), Vec::new(), Default::default()));
    let run_deletions = RunDeletions::of(&plans);
    let admitted = plans.map(|plan| {
        let change = Change::Recreate(recreation(web("b"), stored(&web("a"), "")));
        ReplanLimits::of(&plan, run_deletions.clone()).admit(&desired(web("b")), change).is_ok()
    });
    assert_eq!(admitted, [true, false]);
}

#[rstest]
#[case::the_same(Some("data: {a: b}"), true)]
#[case::beside_an_addition(Some("data: {other: c}"), true)]
#[case::from_another_value(Some("data: {a: edited}"), false)]
#[case::gone(None, false)]
fn only_the_reviewed_change_is_admitted(#[case] now: Option<&str>, #[case] is_admitted: bool) {
    let old = config_map("data: {a: b}");
    let new = config_map("data: {a: new}");
    let reviewed = step(new.clone(), Some(stored(&old, "")));
    let mut plan = Plan::new(Default::default(), vec![reviewed], Vec::new(), Default::default());
    plan.hold_as_reviewed();
    let Step { desired, change, .. } = step(new, now.map(|fields| stored(&old, fields)));
    assert_eq!(ReplanLimits::of(&plan, RunDeletions::default()).admit(&desired, change).is_ok(), is_admitted);
}

#[rstest]
#[case("Deployment", "", "spec: {template: {a: c}}", true)]
#[case("Deployment", "", "spec: {template: {a: b}, replicas: 2}", false)]
#[case("Deployment", "spec: {paused: true}", "spec: {template: {a: c}}", false)]
#[case("DaemonSet", "spec: {updateStrategy: {type: OnDelete}}", "spec: {template: {a: c}}", false)]
#[case("ReplicaSet", "", "spec: {template: {a: c}}", false)]
fn a_new_template_restarts_pods(
    #[case] kind: &str,
    #[case] live: &str,
    #[case] config: &str,
    #[case] restarts: bool,
) {
    let live = stored(&object("apps/v1", kind, "spec: {template: {a: b}}"), live);
    let step = step(object("apps/v1", kind, config), Some(live));
    assert_eq!(step.restarts_pods(&step.edits()), restarts);
}

fn crd(versions: &[&str]) -> Object {
    let mut crd =
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "metadata: {name: pools.a.test}");
    let versions: Value = versions.iter().map(|name| json!({"name": name, "served": true})).collect();
    crd["spec"] = json!({"group": "a.test", "names": {"kind": "Pool"}, "versions": versions});
    crd
}

#[rstest]
#[case("a.test/v2", Some("a.test/v1"))]
#[case("a.test/v1", None)]
fn an_object_in_a_new_version_is_looked_for_in_the_old(#[case] version: &str, #[case] older: Option<&str>) {
    let steps =
        [step(crd(&["v1", "v2"]), Some(stored(&crd(&["v1"]), ""))), step(object(version, "Pool", ""), None)];
    let mut desired = Vec::new();
    let mut observations = Vec::new();
    for step in steps {
        desired.push(step.desired);
        observations.push(Observation { change: Ok(step.change), read_error: None, is_provisional: false });
    }
    let found = older_versions(&desired, &observations);
    assert_eq!(found.first().map(|found| found.object_ref.resource.api_version.as_str()), older);
}

#[rstest]
#[case(object("v1", "Namespace", "metadata: {name: shop}"), true)]
#[case(object("v1", "Namespace", "metadata: {name: other}"), false)]
#[case(crd(&["v1"]), true)]
fn what_needs_an_earlier_step_cannot_be_checked(#[case] first: Object, #[case] is_premature: bool) {
    let steps = vec![step(first, None), step(object("a.test/v1", "Pool", ""), None)];
    let plan = Plan::new(Default::default(), steps, Vec::new(), Default::default());
    assert_eq!(Preflight::of(&plan, &Peers::default()).premature.len(), usize::from(is_premature));
}

#[rstest]
#[case(("a.test", "Pool", "main"), crd(&["v1"]), Some(SkipReason::HoldsConfigured))]
#[case(("b.test", "Pool", "main"), crd(&["v1"]), Some(SkipReason::HoldsConfigured))]
#[case(("b.test", "Lake", "main"), crd(&["v1"]), None)]
#[case(("extensions", "Deployment", "web"), web("a"), Some(SkipReason::MayBeConfigured))]
#[case(("apps", "Deploymnet", "web"), web("a"), Some(SkipReason::MayBeConfigured))]
#[case(("a.test", "Monitor", "web"), web("a"), None)]
#[case(("extensions", "Deployment", "other"), web("a"), None)]
fn a_skipped_object_spares_what_it_may_mean_or_need(
    #[case] skipped: (&str, &str, &str),
    #[case] mut written: Object,
    #[case] spared: Option<SkipReason>,
) {
    let (group, kind, name) = skipped;
    let skipped =
        ObjectKey { group: group.into(), kind: kind.into(), namespace: String::new(), name: name.into() };
    let resolved = Resolved { unknown: vec![skipped], ..Resolved::default() };
    let mut filter = Filter::new(&resolved, &planner(PlanOptions::default()));
    filter.selector.tags = ["a".into()].into();
    filter.allow_data_loss = true;
    written.set_label(TAG, "a");
    assert_eq!(filter.skip_reason(&stored(&written, "")), spared);
}

fn secret(value: &str) -> Object {
    object("v1", "Secret", &format!("data: {{a: {value}}}"))
}

#[rstest]
#[case::created(None, secret("b3Vycw"), Some(stored(&secret("b3Vycw"), "")), "delete")]
#[case::created_and_gone(None, secret("b3Vycw"), None, "nothing")]
#[case::secret_written_since(None, secret("b3Vycw"), Some(stored(&secret("b3RoZXI"), "")), "leave")]
#[case::another_object_with_its_name(None, web("a"), Some(stored(&web("a"), "metadata: {uid: other}")), "leave")]
#[case::holds_data(None, crd(&[]), Some(stored(&crd(&[]), "")), "leave")]
#[case::updated(Some(config_map("data: {a: b}")), config_map(""), Some(stored(&config_map(""), "")), "restore")]
#[case::never_arrived(Some(config_map("data: {a: b}")), config_map(""), Some(stored(&config_map("data: {a: b}"), "")), "nothing")]
#[case::updated_again(Some(config_map("data: {a: b}")), config_map(""), Some(stored(&config_map("data: {c: d}"), "")), "leave")]
#[case::updated_and_gone(Some(config_map("data: {a: b}")), config_map(""), None, "leave")]
fn a_rollback_undoes_only_this_runs_write(
    #[case] old: Option<Object>,
    #[case] config: Object,
    #[case] current: Option<Object>,
    #[case] wanted: &str,
) {
    let Step { desired, change, .. } = step(config.clone(), old.map(|old| stored(&old, "")));
    let written = Written::new(&desired, &change, Some(stored(&config, ""))).unwrap();
    let undo = match written.undo(current, &PlanOptions::default()) {
        Undo::Nothing(None) => "nothing",
        Undo::Nothing(Some(_)) => "leave",
        Undo::Delete(_) => "delete",
        Undo::Restore { .. } => "restore",
    };
    assert_eq!(undo, wanted);
}

#[rstest]
#[case("", "", 0, 0)]
#[case("", "-1", -1, -1)]
#[case("2", "1", 2, 1)]
fn a_namespace_joins_the_first_wave_unless_it_names_one(
    #[case] own: &str,
    #[case] other: &str,
    #[case] namespace_wave: i64,
    #[case] deployment_wave: i64,
) {
    let in_wave = |mut object: Object, wave: &str| {
        if !wave.is_empty() {
            object.set_annotation("kubemeld/wave", wave);
        }
        Arc::into_inner(desired(object)).unwrap()
    };
    let mut all = [in_wave(web("a"), other), in_wave(object("v1", "Namespace", ""), own)];
    sort(&mut all);
    let wave = |kind| all.iter().find(|desired| desired.object().kind() == kind).unwrap().wave;
    assert_eq!(wave("Namespace"), namespace_wave);
    assert_eq!(wave("Deployment"), deployment_wave);
}
