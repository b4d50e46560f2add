//! A law: `validate` with no cluster refuses just what `update --dry-run` refuses on a cluster that has none of the objects.
//!
//! A row is its objects, then the errors that both commands must give, each as `KIND NAME: FIELD`.
//! An error of a fleet starts with `[ENVIRONMENT]`. A row with no errors must be accepted.

use rstest::rstest;
use serde_json::{Value, json};

use super::project::*;
use crate::harness::objects::*;
use crate::harness::{Edit, Outcome, minor_version};

/// The dry runs that find an error in a schema, a kind or a kubemeld annotation.
const EVERY_DRY_RUN: [&str; 2] = ["--dry-run", "--dry-run=server"];

#[rstest]
#[case::built_in_kinds(vec![config_map("a"), deployment("web"), service("web"), job("once")], &[])]
#[case::new_namespace(vec![in_new_namespace(config_map("a")), new_namespace()], &[])]
#[case::crd_with_an_instance(vec![parcel(json!({"size": 1})), parcel_crd()], &[])]
#[case::waves_and_hooks(vec![in_wave(1, config_map("a")), config_map_hook("migrate", "pre-install")], &[])]
#[case::one_object_twice(vec![config_map("a"), config_map("a")], &[])]
#[case::two_objects_with_one_name(
    vec![config_map("a"), coloured("a", "blue")],
    &["ConfigMap a is defined twice, differently"],
)]
#[case::unknown_field(vec![config_map("a").with("/dta", 1), config_map("b")], &["ConfigMap shop-NNNN.a: dta"])]
#[case::wrong_types(
    vec![config_map("a").with("/data/size", 1), deployment("web").with("/spec/replicas", "two")],
    &["ConfigMap shop-NNNN.a: data.size", "Deployment shop-NNNN.web: spec.replicas"],
)]
#[case::unknown_field_of_a_crd(vec![parcel(json!({"sise": 1})), parcel_crd()], &["Parcel shop-NNNN.a: spec.sise"])]
#[case::wrong_type_of_a_crd(vec![parcel(json!({"size": "big"})), parcel_crd()], &["Parcel shop-NNNN.a: spec.size"])]
#[case::version_that_the_crd_lacks(
    vec![parcel(json!({})).with("/apiVersion", format!("{NS}.example.com/v2")), parcel_crd()],
    &["Parcel a"],
)]
#[case::custom_kind_with_no_crd(vec![of_unknown_kind()], &["Undefined a"])]
#[case::misspelt_kind(vec![deployment("web").with("/kind", "Deploymnet")], &["Deploymnet web"])]
#[case::removed_version(vec![deployment("web").with("/apiVersion", "extensions/v1beta1")], &["Deployment web"])]
#[case::misspelt_hook_event(
    vec![config_map("a"), config_map_hook("b", "pre-instal")],
    &[r#"ConfigMap b: metadata.annotations["helm.sh/hook"]"#],
)]
fn for_one_config(#[case] objects: Vec<Value>, #[case] errors: &[&str]) {
    let project = Project::new();
    project.write_config(&objects);
    assert_agreement(&project, &format!("app.jsonnet -n {NS}"), &EVERY_DRY_RUN, errors);
}

/// `update` leaves these rules to the server, so only a dry run on the server finds the errors.
#[rstest]
#[case::name(vec![config_map("Web_1"), config_map("b")], &["ConfigMap shop-NNNN.Web_1: metadata.name"])]
#[case::bound(vec![deployment("web").with("/spec/replicas", -1)], &["Deployment shop-NNNN.web: spec.replicas"])]
#[case::two_objects(
    vec![service("web").with("/spec/type", "Public"), job("once").with("/spec/backoffLimit", -1)],
    &["Job shop-NNNN.once: spec.backoffLimit", "Service shop-NNNN.web: spec.type"],
)]
fn for_the_servers_rules(#[case] objects: Vec<Value>, #[case] errors: &[&str]) {
    let project = Project::new();
    project.write_config(&objects);
    assert_agreement(&project, &format!("app.jsonnet -n {NS}"), &["--dry-run=server"], errors);
}

/// The environments `a` and `b` are in one cluster and one namespace.
#[rstest]
#[case::separate_objects(vec![config_map("a")], vec![config_map("b")], &[])]
#[case::namespace_of_the_other(vec![in_new_namespace(config_map("a"))], vec![new_namespace()], &[])]
#[case::crd_with_an_instance(vec![parcel(json!({"size": 1})), parcel_crd()], vec![config_map("b")], &[])]
#[case::error_in_one(
    vec![config_map("a")],
    vec![parcel(json!({"sise": 1})), parcel_crd()],
    &["[environments/b] Parcel shop-NNNN.a: spec.sise"],
)]
#[case::kind_from_a_later_environment(vec![parcel(json!({"size": 1}))], vec![parcel_crd()], &[])]
#[case::error_by_the_schema_of_another_environment(
    vec![parcel(json!({"sise": 1}))],
    vec![parcel_crd()],
    &["[environments/a] Parcel shop-NNNN.a: spec.sise"],
)]
#[case::one_object_in_both(
    vec![config_map("a")],
    vec![config_map("a")],
    &["[environments/b] environments/a also claims ConfigMap shop-NNNN.a in this cluster"],
)]
#[case::error_in_each(
    vec![config_map("a").with("/dta", 1)],
    vec![of_unknown_kind()],
    &["[environments/a] ConfigMap shop-NNNN.a: dta", "[environments/b] Undefined shop-NNNN.a"],
)]
fn for_a_fleet(#[case] a: Vec<Value>, #[case] b: Vec<Value>, #[case] errors: &[&str]) {
    let project = Project::new();
    project.write_environment("a", 1, &a);
    project.write_environment("b", 1, &b);
    assert_agreement(&project, "--each environments", &EVERY_DRY_RUN, errors);
}

#[track_caller]
fn assert_agreement(project: &Project, inputs: &str, dry_runs: &[&str], errors: &[&str]) {
    // Without `--ignore-unknown=false`, `validate` only warns of a custom kind that `update` refuses.
    let validate = format!("validate {inputs} -o json --ignore-unknown=false {}", schema_flag(project));
    assert_errors(&validate, &project.run_without_cluster(&validate), errors);
    for dry_run in dry_runs {
        let update = format!("update {inputs} -o json {dry_run}");
        assert_errors(&update, &project.run(&update), errors);
    }
}

/// Gives the flag for the test server's kinds. A version whose schemas are not built in needs a snapshot.
fn schema_flag(project: &Project) -> String {
    match minor_version() {
        minor @ (33 | 34) => format!("--kube-version 1.{minor}"),
        _ => {
            project.run("schemas --output cluster.schemas").succeeds();
            "--schemas cluster.schemas".to_owned()
        }
    }
}

#[track_caller]
fn assert_errors(line: &str, outcome: &Outcome, expected: &[&str]) {
    let report: Value = outcome.stdout.parse().unwrap_or_else(|_| panic!("`{line}` gave {outcome}"));
    let mut found = Vec::new();
    for error in report["errors"].as_array().unwrap() {
        if error["message"] != "the run did not finish in every environment" {
            found.push(subject(error));
        }
    }
    found.sort();
    assert_eq!(found, expected, "`{line}` printed:\n{}", outcome.stderr);
    outcome.exits(if expected.is_empty() { 0 } else { 1 });
}

/// Gives the environment, the object and the field of an error. The cause is left out, since the
/// server and `validate` word it differently. An error that names no object is given whole.
fn subject(error: &Value) -> String {
    let mut parts = error.text("/message").split(": ");
    let mut subject = parts.next().unwrap().to_owned();
    // Only `validate` points to a field when a kind is unknown.
    if let Some(field) = parts.next()
        && !field.contains(' ')
        && !["kind", "apiVersion"].contains(&field)
    {
        subject += &format!(": {field}");
    }
    match error["environment"].as_str() {
        Some(environment) => format!("[{environment}] {subject}"),
        None => subject,
    }
}
