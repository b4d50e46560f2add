//! Secrets merge like anything else, but their values never leave.

use serde_json::json;

use crate::harness::last_applied::{KUBECTL_LAST_APPLIED, as_written_by_kubecfg, last_applied_of};
use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

const OLD: &str = "swordfish-of-1932";
const NEW: &str = "xyzzy-and-plugh-77";

#[track_caller]
fn assert_no_leak(text: &str) {
    // The last is how gzip starts in base64, so it stands for anyone's last-applied annotation.
    for leak in [OLD, NEW, &base64(OLD)[..12], &base64(NEW)[..12], "H4sI"] {
        assert!(!text.contains(leak), "{leak} is in:\n{text}");
    }
}

#[test]
fn a_key_dropped_from_string_data_leaves_data() {
    let scenario = Scenario::new();
    let login = secret("login").with("/stringData/password", NEW);
    scenario.deploy([login.with("/stringData/previous", OLD)]);
    scenario.deploy([&login]);
    assert_eq!(scenario.field(&login, "/data"), json!({"password": base64(NEW)}));
}

#[test]
fn no_diff_log_or_last_applied_annotation_holds_a_value() {
    let scenario = Scenario::new().with_flags(&["-vvv"]);
    let old = secret("login").with("/stringData/password", OLD);
    let new = secret("login").with("/data/password", base64(NEW));
    assert_no_leak(&scenario.diff([&old]).differs().text());
    assert_no_leak(&scenario.update([&old]).succeeds().text());
    assert_no_leak(&last_applied_of(&scenario.live(&old)).to_string());

    let diff = scenario.diff([&new]);
    assert_no_leak(&diff.differs().text());
    assert!(diff.diff_lines('+').iter().any(|line| line.starts_with("password")), "{diff}");
    for strategy in ["all", "subset", "last-applied"] {
        let diff = scenario.with_flags(&["--diff-strategy", strategy]).diff([&new]);
        assert!([0, 10].contains(&diff.code), "{diff}");
        assert_no_leak(&diff.text());
    }

    assert_no_leak(&scenario.update([&new]).succeeds().text());
    assert_no_leak(&last_applied_of(&scenario.live(&new)).to_string());
    assert_eq!(scenario.field(&new, "/data/password"), base64(NEW));
}

#[test]
fn values_in_other_tools_last_applied_annotations_are_not_shown() {
    let scenario = Scenario::new();
    let old = secret("login").with("/stringData/password", OLD);
    scenario.create(&as_written_by_kubecfg(&old).with(KUBECTL_LAST_APPLIED, old.to_string()));
    let new = secret("login").with("/stringData/passphrase", NEW);
    for strategy in ["merge", "all", "subset", "last-applied"] {
        assert_no_leak(&scenario.with_flags(&["--diff-strategy", strategy]).diff([&new]).differs().text());
    }
}

#[test]
fn no_error_holds_a_value() {
    let scenario = Scenario::new();
    let login = secret("login");
    for wrong in [
        login.with("/data/password", NEW),
        login.with("/stringData/password", [NEW]),
        login.with("/stringData", NEW),
        login.with("/stringdata/password", NEW),
        login.with("/stringData/pass word", NEW),
        login.with("/type", "kubernetes.io/dockerconfigjson").with("/stringData/.dockerconfigjson", NEW),
    ] {
        assert_no_leak(&scenario.update([wrong]).fails_with(&["login"]).text());
    }
}

#[test]
fn a_misplaced_value_is_masked_too() {
    let scenario = Scenario::new().with_flags(&["--validate=false", "-vv"]);
    for field in [
        "/stringdata/password",
        "/Data/password",
        "/password",
        "/spec/data/password",
        "/metadata/stringData/password",
    ] {
        let wrong = secret("login").with(field, NEW);
        assert_no_leak(&scenario.diff([&wrong]).differs().text());
        assert_no_leak(&scenario.update([&wrong]).succeeds().text());
        assert_no_leak(&last_applied_of(&scenario.live(&wrong)).to_string());
    }
}

#[test]
fn no_error_of_a_patch_holds_a_value() {
    let scenario = Scenario::new();
    scenario.update([secret("login")]).succeeds();
    for (name, fragment) in [
        ("a.jsonnet", "{ data: { a: std.base64('VALUE') + {}.typo } }"),
        ("a.jsonnet", "{ data: { a: 'VALUE' b: 1 } }"),
        ("a.jsonnet", "{ data: { a: error std.trace('VALUE', 'VALUE') } }"),
        ("a.jsonnet", "{ data: { a: ['VALUE'] } }"),
        ("a.yaml", "data: {a: VALUE"),
        ("a.yaml", "data: {a: VALUE}"),
    ] {
        let file = scenario.sandbox.file(name, fragment.replace("VALUE", NEW));
        assert_no_leak(&scenario.run(&["patch", "secret/login", "-f", file]).exits(1).text());
    }
}

#[test]
fn a_takeover_removes_kubectls_copy_of_the_values() {
    let scenario = Scenario::new();
    let old = secret("login").with("/stringData/password", OLD);
    scenario.create(&old.with(KUBECTL_LAST_APPLIED, old.to_string()));

    scenario.deploy([old.with("/stringData/password", NEW)]);

    assert_eq!(scenario.field(&old, KUBECTL_LAST_APPLIED), json!(null));
}
