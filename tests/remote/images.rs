//! `resolveImage`.

use serde_json::json;

use crate::harness::{Registry, Sandbox};

const RESOLVE: &str = "--resolve-images registry";

fn resolve(registry: &Registry, name: &str) -> String {
    format!("k.resolveImage('{}/{name}')", registry.host)
}

#[test]
fn by_default_a_name_is_only_completed() {
    let registry = Registry::open();
    assert_eq!(
        Sandbox::bare().eval(&resolve(&registry, "web"), "").json(),
        format!("{}/web:latest", registry.host)
    );
    assert_eq!(registry.gate.requests("/v2/"), 0);
}

#[test]
fn an_index_resolves_to_its_own_digest_with_one_look_up() {
    let registry = Registry::open();
    let pinned =
        format!("{}/web@{}", registry.host, registry.push_image("web", "latest", &["amd64", "arm64"]));
    let code = format!(
        "[{}, {}, k.resolveImage('{pinned}')]",
        resolve(&registry, "web"),
        resolve(&registry, "web:latest")
    );
    assert_eq!(Sandbox::bare().eval(&code, RESOLVE).json(), json!([pinned, pinned, pinned]));
    assert_eq!(registry.gate.requests("/manifests/"), 1);
}

#[test]
fn a_failed_look_up_is_an_error_unless_a_flag_says_otherwise() {
    let registry = Registry::open();
    let (project, name) = (Sandbox::bare(), format!("{}/absent:1", registry.host));
    let run = |flag: &str| project.eval(&resolve(&registry, "absent:1"), &format!("{RESOLVE} {flag}"));
    let ignored = run("--resolve-images-error ignore");
    assert_eq!((ignored.json(), ignored.stderr.as_str()), (json!(name), ""));
    assert_eq!(run("--resolve-images-error warn").warns_of(&[&name]).json(), name);
    for flag in ["", "--resolve-images-error error"] {
        run(flag).fails_with(&[&name, "Unknown name", "--resolve-images-error warn"]);
    }
}

#[test]
fn a_lock_holds_a_moved_tag_in_place_and_refuses_other_images() {
    let registry = Registry::open();
    let (project, code) = (Sandbox::bare(), resolve(&registry, "web:1"));
    let pinned = format!("{}/web@{}", registry.host, registry.push_image("web", "1", &["amd64"]));
    project.write("main.jsonnet", format!("local k = import 'kubecfg.libsonnet'; {code}"));
    project.run_line("lock main.jsonnet").succeeds();
    registry.push_image("web", "1", &["amd64", "arm64"]);
    project.clear_cache();
    assert_eq!(project.eval(&code, RESOLVE).json(), pinned);
    assert_eq!(project.eval(&code, &format!("{RESOLVE} --offline")).json(), pinned);
    project.eval(&resolve(&registry, "web:amd64"), RESOLVE).fails_with(&["web:amd64", "kubemeld.lock"]);
}
