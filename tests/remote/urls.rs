//! Imports and inputs over HTTP.

use rstest::rstest;
use serde_json::json;

use crate::harness::{Outcome, Sandbox, Site};

fn import(site: &Site, path: &str, flags: &str) -> Outcome {
    Sandbox::bare().eval(&format!("import '{}{path}'", site.url), flags)
}

#[test]
fn relative_imports_resolve_against_the_url_and_each_file_is_fetched_once() {
    let site = Site::new();
    site.write(
        "/lib/a.libsonnet",
        "[import 'b.libsonnet', importstr '../note.txt', importstr 'b.libsonnet']",
    )
    .write("/lib/b.libsonnet", "1 + 1")
    .write("/note.txt", "hello");
    assert_eq!(import(&site, "/lib/a.libsonnet", "").json(), json!([2, "hello", "1 + 1"]));
    assert_eq!(site.requests().len(), 3);
}

#[rstest]
#[case("/app.jsonnet", "{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'w' + 'eb' } }")]
#[case("/app.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: web}")]
fn a_url_is_an_input(#[case] path: &str, #[case] text: &str) {
    let site = Site::new();
    site.write(path, text);
    assert_eq!(
        Sandbox::bare().run_line(&format!("show -o json {}{path}", site.url)).json()["metadata"]["name"],
        "web"
    );
}

#[test]
fn library_urls_are_searched_in_order_after_the_folders() {
    let (project, site) = (Sandbox::bare(), Site::new());
    site.write("/one/a", "'one'").write("/one/b", "'one'").write("/two/b", "'two'").write("/two/c", "'two'");
    project.write("vendor/a", "'local'");
    let flags = format!("-U {0}/one -U {0}/two/ -J vendor", site.url);
    assert_eq!(
        project.eval("[import 'a', import 'b', import 'c']", &flags).json(),
        json!(["local", "one", "two"])
    );
}

#[test]
fn the_proxy_is_used_unless_the_host_is_exempt() {
    let (project, site, proxy) = (Sandbox::bare(), Site::new(), Site::new());
    let url = format!("{}/a.jsonnet", site.url);
    site.write("/a.jsonnet", "'direct'");
    proxy.write(&url, "'proxied'");
    let mut command = project.command(&format!("eval -o json {url}"));
    assert_eq!(Outcome::from(command.env("HTTP_PROXY", &proxy.url).output().unwrap()).json(), "proxied");
    assert_eq!(Outcome::from(command.env("NO_PROXY", "127.0.0.1").output().unwrap()).json(), "direct");
}

#[test]
fn a_stalled_download_times_out() {
    import(Site::new().stalled("/a"), "/a", "--request-timeout 300ms")
        .fails_with(&["timed out", "--request-timeout"]);
}

#[test]
fn a_download_over_the_limit_is_refused_whether_announced_or_not() {
    let site = Site::new();
    site.raw("/announced", "200 OK\r\nContent-Length: 67108865\r\n\r\n").spaces("/streamed", (64 << 20) + 1);
    import(&site, "/announced", "").fails_with(&["64 MiB"]);
    import(&site, "/streamed", "").fails_with(&["64 MiB"]);
}

#[rstest]
#[case("404 Not Found\r\n\r\n", "404")]
#[case("503 Service Unavailable\r\n\r\n{}", "503")]
#[case("302 Found\r\nLocation: /a\r\n\r\n", "too many redirects")]
#[case("200 OK\r\nContent-Length: 9\r\n\r\n12", "end of file")]
fn a_failed_download_says_why(#[case] reply: &str, #[case] cause: &str) {
    let site = Site::new();
    import(site.raw("/a", reply), "/a", "").fails_with(&[&site.url, cause]);
}

#[test]
fn a_redirect_is_followed() {
    let site = Site::new();
    site.raw("/a", "302 Found\r\nLocation: /b\r\n\r\n").write("/b", "7");
    assert_eq!(import(&site, "/a", "").json(), 7);
}

#[test]
fn a_login_follows_redirects_only_until_one_leaves_its_host() {
    let (site, other) = (Site::new(), Site::new());
    let to = |location: &str| format!("302 Found\r\nLocation: {location}\r\n\r\n");
    site.raw("/a.jsonnet", &to("b")).raw("/b", &to(&format!("{}/c", other.url)));
    other.raw("/c", &to("/d")).write("/d", "7");
    let url = site.url.replace("//", "//ann:sesame@");
    assert_eq!(Sandbox::bare().run_line(&format!("eval -o json {url}/a.jsonnet")).json(), 7);
    let logins = |site: &Site| site.requests().concat().matches("YW5uOnNlc2FtZQ==").count();
    assert_eq!([logins(&site), logins(&other)], [2, 0]);
}

#[test]
fn a_login_in_the_url_is_sent_and_never_shown() {
    let (project, site) = (Sandbox::bare(), Site::new());
    site.write("/a.jsonnet", "import 'b'")
        .write("/b", "std.thisFile")
        .write("/bad.jsonnet", "import 'absent'");
    let url = site.url.replace("//", "//ann:sesame@");
    let failure = project.run_line(&format!("eval {url}/bad.jsonnet")).fails_with(&["absent"]).text();
    let value = project.run_line(&format!("eval {url}/a.jsonnet")).succeeds().text();
    project.run_line(&format!("lock {url}/a.jsonnet")).succeeds();
    let requests = site.requests();
    assert!(requests.iter().all(|head| head.contains("Basic YW5uOnNlc2FtZQ==")), "{requests:?}");
    for text in [failure, value, project.read("kubemeld.lock")] {
        assert!(text.contains(&site.url) && !text.contains("sesame"), "{text}");
    }
}

#[rstest]
fn remote_code_cannot_name_a_local_file(
    #[values("TOP/private", "file://TOP/private", "../private", "sub/../../private", "private")] path: &str,
) {
    let (project, site) = (Sandbox::bare(), Site::new());
    project.write("private", "hunter2").write("vendor/sub/a", "1");
    let path = path.replace("TOP/", &project.path("").display().to_string());
    site.write("/a", &format!("importstr '{path}'"));
    let outcome = project.eval(&format!("import '{}/a'", site.url), "-J vendor");
    assert!(!outcome.fails_with(&["cannot import"]).text().contains("hunter2"));
    assert_eq!(project.eval(&format!("importstr '{path}'"), "-J vendor").json(), "hunter2");
}

#[test]
fn library_paths_still_serve_remote_code() {
    let (project, site) = (Sandbox::bare(), Site::new());
    project.write("vendor/k.libsonnet", "5");
    site.write("/a", "[import 'k.libsonnet', std.isObject(import 'kubecfg.libsonnet')]");
    assert_eq!(project.eval(&format!("import '{}/a'", site.url), "-J vendor").json(), json!([5, true]));
}
