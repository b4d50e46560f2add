//! What `kubemeld pack` writes and pushes.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::time::SystemTime;

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::{Registry, Sandbox, Site};

const TO_FILE: &str = "pack unused app/main.jsonnet -J vendor --output out.tgz";

fn with_app() -> Sandbox {
    let project = Sandbox::bare();
    let main =
        "{ _kubecfg_pack_metadata:: { team: 'shop' }, a: import 'web.libsonnet', b: importstr 'note.txt' }";
    project.write("app/main.jsonnet", main).write("app/note.txt", "hi").write("app/unused.txt", "");
    project.write("vendor/web.libsonnet", "std.isObject(import 'kubecfg.libsonnet')");
    project
}

#[test]
fn the_same_files_give_the_same_bytes_whatever_their_place_time_and_mode() {
    let (first, second) = (with_app(), with_app());
    let note = File::options().write(true).open(second.path("app/note.txt")).unwrap();
    note.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    note.set_permissions(PermissionsExt::from_mode(0o700)).unwrap();
    let [one, other] = [&first, &second].map(|project| {
        project.run_line(TO_FILE).succeeds();
        fs::read(project.path("out.tgz")).unwrap()
    });
    assert_eq!(one, other);
    assert_eq!(first.tar("-tzf out.tgz"), "app/main.jsonnet\napp/note.txt\nvendor/web.libsonnet\n");
}

#[test]
fn paths_lose_their_common_prefix() {
    let project = with_app();
    project.write("app/main.jsonnet", "importstr 'note.txt'").run_line(&format!("{TO_FILE} -J .")).succeeds();
    assert_eq!(project.tar("-tzf out.tgz"), "main.jsonnet\nnote.txt\n");
}

#[test]
fn the_artifact_is_in_kubecfgs_format_with_docs_annotations_and_metadata() {
    let registry = Registry::open();
    let project = with_app();
    project.tar("-czf docs.tgz app/note.txt");
    let flags = "-J vendor --docs-tar-file docs.tgz --annotations a=1,b=x=y --annotations c=3";
    let push =
        |tag| project.run_line(&format!("pack {}/apps/web:{tag} app/main.jsonnet {flags}", registry.host));
    let printed = push("one").succeeds().stdout.clone();
    assert_eq!(push("two").succeeds().stdout, printed);

    let digest = printed.trim_end().strip_prefix(&format!("{}/apps/web@", registry.host)).unwrap();
    let manifest = registry.manifest("apps/web", "one");
    assert_eq!(manifest, registry.manifest("apps/web", digest));
    assert_eq!(["a", "b", "c"].map(|key| &manifest["annotations"][key]), ["1", "x=y", "3"]);
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.oci.empty.v1+json");
    assert_eq!(manifest["config"]["artifactType"], "application/vnd.kubecfg.bundle.config.v1+json");
    let config: Value = serde_json::from_slice(&registry.blob(&manifest["config"])).unwrap();
    assert_eq!(
        [&config["entrypoint"], &config["metadata"]["team"]],
        [&json!("app/main.jsonnet"), &json!("shop")]
    );

    project.run_line(TO_FILE).succeeds();
    for (index, kind, file) in [(0, "bundle", "out.tgz"), (1, "bundle.docs", "docs.tgz")] {
        let layer = &manifest["layers"][index];
        assert_eq!(layer["mediaType"], format!("application/vnd.kubecfg.{kind}.tar+gzip"));
        assert_eq!(registry.blob(layer), fs::read(project.path(file)).unwrap());
    }
}

#[rstest]
#[case("import 'absent.libsonnet'", "absent.libsonnet")]
#[case("importstr 'TOP/app/note.txt'", "absolute path")]
#[case("import 'SITE/a'", "only local files")]
#[case("{", "syntax error")]
fn a_program_that_would_not_work_elsewhere_is_refused(#[case] code: &str, #[case] cause: &str) {
    let (project, site) = (with_app(), Site::new());
    let code = code.replace("TOP/", &project.path("").display().to_string());
    project.write("app/main.jsonnet", code.replace("SITE", &site.write("/a", "1").url));
    project.run_line(TO_FILE).fails_with(&[cause]);
    assert!(!project.path("out.tgz").exists());
}

#[rstest]
#[case("apps/web:1 --offline", "must name a registry")]
#[case("HOST/web:1 --offline", "--offline forbids")]
#[case("HOST/web:1 --docs-tar-file app/note.txt", "not a tar.gz")]
fn an_invalid_push_sends_nothing(#[case] words: &str, #[case] cause: &str) {
    let site = Site::new();
    let words = words.replace("HOST", site.url.trim_start_matches("http://"));
    with_app().run_line(&format!("pack {words} app/main.jsonnet -J vendor")).fails_with(&[cause]);
    assert!(site.requests().is_empty());
}
