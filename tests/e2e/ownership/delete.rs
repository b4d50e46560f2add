//! `delete FILE` follows the rules of garbage collection.

use rstest::rstest;

use super::*;

fn kept(mark: &str, value: &str) -> Value {
    config_map("kept").with(&format!("/metadata/annotations/{}", mark.replace('/', "~1")), value)
}

#[rstest]
#[case::helm(kept("helm.sh/resource-policy", "keep"))]
#[case::flux(kept("kustomize.toolkit.fluxcd.io/prune", "disabled"))]
#[case::argo_cd(kept("argocd.argoproj.io/sync-options", "Prune=false"))]
fn data_and_kept_objects_stay_and_it_says_so(#[case] kept: Value) {
    let s = Scenario::new();
    s.deploy([&config_map("plain"), &claim("data"), &kept]);

    let delete = run(&s, "delete app.jsonnet");

    delete
        .warns_of(&["data is not deleted", "--allow-data-loss"])
        .warns_of(&["kept is not deleted", "marked"]);
    assert!(!s.exists(&config_map("plain")) && stays(&s, &claim("data")));
    run(&s, "delete app.jsonnet --allow-data-loss").succeeds();
    assert!(!stays(&s, &claim("data")) && s.exists(&kept));
}

#[test]
fn another_apps_object_stays_until_it_is_taken() {
    let s = Scenario::new();
    write(&s, "theirs.json", &[config_map("a")]);
    run(&s, "update theirs.json --gc-tag NS").succeeds();
    s.sandbox.config([config_map("a")]);

    s.without_writing(|| run(&s, "delete app.jsonnet")).warns_of(&["belongs to", "--take-tag"]);

    run(&s, "delete app.jsonnet --take-tag").succeeds();
    assert!(!s.exists(&config_map("a")));
}

#[rstest]
#[case::is_kept(kept("helm.sh/resource-policy", "keep"), "", "marked")]
#[case::is_another_apps(config_map("theirs"), " --gc-tag NS-theirs", "--take-tag")]
fn a_namespace_stays_with_an_object_that(#[case] content: Value, #[case] tag: &str, #[case] cause: &str) {
    let s = Scenario::new();
    let shared = namespace(&format!("{}-shared", s.namespace));
    s.with_flags(&["--gc-tag", &s.namespace]).deploy([&shared]);
    write(&s, "theirs.json", &[content]);
    run(&s, &format!("update theirs.json -n NS-shared{tag}")).succeeds();

    for what in ["app.jsonnet", "--gc-tag NS"] {
        run(&s, &format!("delete {what} --allow-data-loss")).warns_of(&["-shared is not", cause]);
    }

    assert!(stays(&s, &shared));
}

#[test]
fn a_namespace_flag_narrows_a_tag_and_must_fit_a_config() {
    let s = Scenario::new();
    let far = config_map("far").with("/metadata/namespace", second_namespace(&s));
    s.with_flags(&["--gc-tag", &s.namespace]).deploy([&config_map("near"), &far]);
    s.sandbox.config([&far]);

    s.without_writing(|| run(&s, "delete app.jsonnet -n NS")).fails_with(&["no object", "leave -n out"]);
    run(&s, "delete --gc-tag NS -n NS").succeeds();
    assert!(!s.exists(&config_map("near")) && s.exists(&far));

    run(&s, "delete --gc-tag NS -n NS --gc-all-namespaces").succeeds();
    assert!(!s.exists(&far));
}

#[test]
fn an_empty_namespace_flag_does_not_stand_for_all() {
    let s = Scenario::new();
    s.with_flags(&["--gc-tag", &s.namespace]).deploy([config_map("a")]);
    s.without_writing(|| run(&s, "delete --gc-tag NS --namespace=")).fails_with(&["-n is empty"]);
}
