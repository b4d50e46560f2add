//! `oci://` as an input and an import.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use rstest::rstest;
use serde_json::json;

use crate::harness::{Outcome, Registry, Sandbox};

const BODY: &str = "application/vnd.kubecfg.bundle.tar+gzip";

/// Packs app/main.jsonnet as `web:1`, and gives its digest.
fn publish(registry: &Registry, files: &[(&str, &str)], flags: &str) -> String {
    let author = Sandbox::bare();
    for (name, text) in files {
        author.write(name, text);
    }
    let outcome = author.run_line(&format!("pack {}/web:1 app/main.jsonnet {flags}", registry.host));
    outcome.succeeds().stdout.trim_end().split_once('@').unwrap().1.into()
}

fn pull(registry: &Registry) -> Outcome {
    Sandbox::bare().eval(&format!("import 'oci://{}/web:1'", registry.host), "")
}

#[test]
fn a_bundle_is_an_input_and_an_import_by_tag_digest_and_path() {
    let registry = Registry::open();
    let main =
        "function(name='web') { apiVersion: 'v1', kind: import 'kind.libsonnet', metadata: { name: name } }";
    let digest =
        publish(&registry, &[("app/main.jsonnet", main), ("vendor/kind.libsonnet", "'Secret'")], "-J vendor");
    let (user, url) = (Sandbox::bare(), format!("oci://{}/web", registry.host));
    let shown = user.run_line(&format!("show -o json {url}:1 --tla-str name=mine")).json();
    assert_eq!([&shown["kind"], &shown["metadata"]["name"]], ["Secret", "mine"]);
    let code = format!("[(import '{url}@{digest}')().metadata.name, import '{url}:1/vendor/kind.libsonnet']");
    assert_eq!(user.eval(&code, "").json(), json!(["web", "Secret"]));
    user.eval(&format!("import '{url}:1/absent'"), "").fails_with(&["absent", "not found"]);
    user.run_line(&format!("show {url}:2")).fails_with(&["web:2", "Unknown manifest"]);
}

#[rstest]
#[case::through_a_library_path_above_every_file("app/a.txt", "app/a.txt", "-J .")]
#[case::up_and_down_again("../app/a.txt", "app/a.txt", "")]
#[case::with_signs_of_a_url("a b#1?%20.txt", "app/a b#1?%20.txt", "")]
fn an_import_that_worked_before_packing_works_after(
    #[case] path: &str,
    #[case] file: &str,
    #[case] flags: &str,
) {
    let registry = Registry::open();
    publish(&registry, &[("app/main.jsonnet", &format!("importstr '{path}'")), (file, "found")], flags);
    assert_eq!(pull(&registry).json(), "found");
}

#[test]
fn a_host_that_is_no_registry_does_not_mean_docker_hub() {
    Sandbox::bare().run_line("show --offline oci://registry/web:1").fails_with(&["must name a registry"]);
}

#[test]
fn a_lock_holds_a_moved_tag_in_place() {
    let registry = Registry::open();
    let (user, code) = (Sandbox::bare(), format!("import 'oci://{}/web:1'", registry.host));
    let digest = publish(&registry, &[("app/main.jsonnet", "'old'")], "");
    user.write("main.jsonnet", &code).run_line("lock main.jsonnet").succeeds();
    assert!(user.read("kubemeld.lock").contains(&digest));

    publish(&registry, &[("app/main.jsonnet", "'new'")], "");
    user.clear_cache();
    user.eval(&code, "--offline").fails_with(&["not in the cache"]);
    assert_eq!(user.eval(&code, "").json(), "old");
    user.run_line("lock main.jsonnet").succeeds();
    drop(registry);
    assert_eq!(user.eval(&code, "--offline").json(), "new");
}

#[rstest]
fn content_with_another_digest_is_refused(#[values("", "/config/digest", "/layers/0/digest")] part: &str) {
    let registry = Registry::open();
    let digest = publish(&registry, &[("app/main.jsonnet", "1")], "");
    let (manifest, user) = (registry.manifest("web", "1"), Sandbox::bare());
    registry.gate.damage(manifest.pointer(part).unwrap().as_str().unwrap_or(&digest));
    user.run_line(&format!("eval oci://{}/web@{digest}", registry.host)).fails_with(&["digest"]);
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// One entry of a tar file, which may claim another size than it has.
fn entry(name: &str, size: u64, text: &str) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_size(size);
    header.set_cksum();
    let mut bytes = [header.as_bytes(), text.as_bytes()].concat();
    bytes.resize(bytes.len().next_multiple_of(512), 0);
    bytes
}

#[rstest]
#[case::too_large(BODY, gzip(&entry("main.jsonnet", 257 << 20, "")), "256 MiB")]
#[case::too_many(BODY, gzip(&entry("a", 0, "").repeat(100_001)), "100000 files")]
#[case::climbing(BODY, gzip(&entry("../main.jsonnet", 1, "1")), "outside the bundle")]
#[case::cut_short(BODY, gzip(&entry("main.jsonnet", 600, "1")), "cannot unpack")]
#[case::no_archive(BODY, b"plain text, and no archive".into(), "cannot unpack")]
#[case::no_entry_point(BODY, gzip(&entry("other", 1, "1")), "not found")]
#[case::an_image("application/vnd.oci.image.layer.v1.tar", vec![0; 1024], "not a bundle")]
fn an_invalid_bundle_is_refused(#[case] media_type: &str, #[case] layer: Vec<u8>, #[case] cause: &str) {
    let registry = Registry::open();
    registry.push("web", "1", &json!({"entrypoint": "main.jsonnet"}), media_type, &layer);
    pull(&registry).fails_with(&[cause]);
}

#[test]
fn another_tools_bundle_cannot_name_a_local_file() {
    let registry = Registry::open();
    let user = Sandbox::bare();
    let private =
        user.write("private", "hunter2").write("vendor/a", "").path("private").display().to_string();
    for path in [&private, &format!("file://{private}"), "../private"] {
        let code = format!("importstr '{path}'");
        let layer = gzip(&entry("main.jsonnet", code.len() as u64, &code));
        registry.push("web", "1", &json!({"entrypoint": "main.jsonnet"}), BODY, &layer);
        user.run_line(&format!("eval oci://{}/web:1 -J vendor", registry.host))
            .fails_with(&["remote code may not"]);
    }
}
