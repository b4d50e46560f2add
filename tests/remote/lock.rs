//! `kubemeld lock`, `--offline` and the cache.

use std::fs;

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::{Sandbox, Site, digest_of};

const EVAL: &str = "eval -o json main.jsonnet";
const OFFLINE: &str = "eval -o json main.jsonnet --offline";

fn locked() -> (Sandbox, Site) {
    let (project, site) = (Sandbox::bare(), Site::new());
    site.write("/a", "import 'b'").write("/b", "1").write("/c", "3");
    project
        .write("main.jsonnet", format!("import '{}/a'", site.url))
        .run_line("lock main.jsonnet")
        .succeeds();
    site.requests();
    (project, site)
}

fn files(project: &Sandbox) -> Value {
    serde_json::from_str::<Value>(&project.read("kubemeld.lock")).unwrap()["files"].take()
}

#[test]
fn it_holds_the_sum_of_each_remote_file_even_one_not_evaluated() {
    let (project, site) = locked();
    let url = |path: &str| format!("{}/{path}", site.url);
    project.write("main.jsonnet", format!("if true then import '{}' else import '{}'", url("a"), url("c")));
    project.run_line("lock main.jsonnet").succeeds();
    assert_eq!(
        files(&project),
        json!({url("a"): digest_of("import 'b'"), url("b"): digest_of("1"), url("c"): digest_of("3")})
    );
}

#[test]
fn changed_content_is_refused_until_it_is_locked_again() {
    let (project, site) = locked();
    site.write("/b", "2");
    project.run_line(EVAL).fails_with(&["/b", "content has changed", &digest_of("1"), &digest_of("2")]);
    assert_eq!(project.run_line(OFFLINE).json(), 1);
    project.run_line("lock main.jsonnet").succeeds();
    assert_eq!(project.run_line(EVAL).json(), 2);
}

#[test]
fn what_the_lock_lacks_is_refused_unfetched_from_any_folder() {
    let (project, site) = locked();
    project.write("apps/other.jsonnet", format!("import '{}/c'", site.url));
    let mut command = project.command("eval other.jsonnet");
    let outcome = crate::harness::Outcome::from(command.current_dir(project.path("apps")).output().unwrap());
    outcome.fails_with(&["/c", "kubemeld.lock", "run `kubemeld lock`"]);
    assert!(site.requests().is_empty());
}

#[test]
fn a_locked_file_that_is_gone_is_not_replaced_by_a_library() {
    let (project, site) = locked();
    site.raw("/b", "404 Not Found\r\n\r\n");
    project.write("vendor/b", "9").run_line(&format!("{EVAL} -J vendor")).fails_with(&["no longer"]);
}

#[test]
fn other_inputs_keep_their_entries_unless_pruned() {
    let (project, site) = locked();
    project
        .write("other.jsonnet", format!("import '{}/c'", site.url))
        .run_line("lock other.jsonnet")
        .succeeds();
    assert_eq!(files(&project).as_object().unwrap().len(), 3);
    project.run_line("lock --prune other.jsonnet").succeeds();
    assert_eq!(files(&project), json!({format!("{}/c", site.url): digest_of("3")}));
}

#[test]
fn a_failed_run_leaves_the_lock_alone() {
    let (project, site) = locked();
    let before = project.read("kubemeld.lock");
    site.write("/a", "[import 'b']").raw("/b", "500 Oops\r\n\r\n");
    project.run_line("lock main.jsonnet").fails_with(&["500"]);
    assert_eq!(project.read("kubemeld.lock"), before);
}

#[rstest]
fn offline_renders_from_the_cache_alone(#[values(true, false)] has_lock: bool) {
    let (project, site) = locked();
    if !has_lock {
        fs::remove_file(project.path("kubemeld.lock")).unwrap();
    }
    assert_eq!(project.run_line(OFFLINE).json(), 1);
    project.clear_cache();
    project.run_line(OFFLINE).fails_with(&["not in the cache", "--offline"]);
    assert!(site.requests().is_empty());
}

#[test]
fn library_urls_work_under_a_lock_and_offline() {
    let (project, site) = (Sandbox::bare(), Site::new());
    site.write("/two/a", "2");
    let flags = format!("-U {0}/one -U {0}/two", site.url);
    project.write("main.jsonnet", "import 'a'").run_line(&format!("lock main.jsonnet {flags}")).succeeds();
    site.write("/one/a", "1");
    assert_eq!(project.run_line(&format!("{EVAL} {flags}")).json(), 2);
    assert_eq!(project.run_line(&format!("{OFFLINE} {flags}")).json(), 2);
}

#[test]
fn a_damaged_cache_is_never_used_and_mends_itself() {
    let (project, _site) = locked();
    let entry = format!("home/.cache/kubemeld/remote-v1/content/{}", &digest_of("1")[7..]);
    assert_eq!(project.read(&entry), "1");
    project.write(&entry, "666").run_line(OFFLINE).fails_with(&["not in the cache"]);
    assert_eq!(project.run_line(EVAL).json(), 1);
    assert_eq!(project.run_line(OFFLINE).json(), 1);
}

#[rstest]
#[case("<<<<<<< HEAD\n", "line 1")]
#[case("", "line 1")]
#[case(r#"{"version": 2}"#, "version 2")]
fn a_lock_that_cannot_be_read_stops_only_remote_imports(#[case] text: &str, #[case] cause: &str) {
    let (project, _site) = locked();
    project.write("kubemeld.lock", text).run_line(EVAL).fails_with(&["kubemeld.lock", cause]);
    assert_eq!(project.eval("1", "").json(), 1);
}

#[test]
fn without_it_a_remote_import_counts_as_changed() {
    let project = Sandbox::bare();
    let site = Site::new();
    site.write("/a", "{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } }");
    project.install(&["git"]).write("main.jsonnet", format!("import '{}/a'", site.url));
    project.write(".gitignore", "/home\n");
    let commit = || {
        for line in
            ["init -q", "add -A", "-c user.name=test -c user.email=test@example.com commit -q -m change"]
        {
            assert!(project.isolated("git").args(line.split(' ')).status().unwrap().success());
        }
    };
    let affected = || project.show(&["--each", "main.jsonnet", "--changed-since", "HEAD"]).names();
    commit();
    assert_eq!(affected(), ["a"]);
    project.run_line("lock main.jsonnet").succeeds();
    commit();
    assert_eq!(affected(), [""; 0]);
}
