//! Imports and registries over TLS, directly and through a proxy.

use std::path::Path;

use rstest::rstest;
use serde_json::json;

use crate::harness::{
    AUTHORITY, Certificates, Guard, LOGIN, LOOPBACK, Outcome, Proxy, Registry, Sandbox, Site,
};

const NO_BUNDLE: &str = "absent";

/// Runs on a system that trusts only `bundle`.
fn run(project: &Sandbox, words: &str, bundle: impl AsRef<Path>, variables: &[(&str, &str)]) -> Outcome {
    let mut command = project.command(words);
    command.env("SSL_CERT_FILE", bundle.as_ref()).env("SSL_CERT_DIR", NO_BUNDLE);
    command.envs(variables.iter().copied()).output().unwrap().into()
}

fn secure_site(certificates: &Certificates, name: &str) -> (Site, std::net::SocketAddr) {
    let site = Site::new();
    site.write("/a.jsonnet", "import 'b'").write("/b", "7");
    let address = certificates.serve(name, site.url.trim_start_matches("http://"));
    (site, address)
}

#[test]
fn plain_http_needs_no_system_authorities() {
    let (project, site, registry) = (Sandbox::bare(), Site::new(), Registry::open());
    project.write("app.jsonnet", "7");
    site.write("/a.jsonnet", "7");
    run(&project, &format!("pack {}/web:1 app.jsonnet", registry.host), NO_BUNDLE, &[]).succeeds();
    for url in [format!("{}/a.jsonnet", site.url), format!("oci://{}/web:1", registry.host)] {
        assert_eq!(run(&project, &format!("eval -o json {url}"), NO_BUNDLE, &[]).json(), 7);
    }
}

#[test]
fn an_import_is_trusted_by_the_systems_bundle() {
    let (project, certificates) = (Sandbox::bare(), Certificates::new());
    certificates.issue("own", "own", &[LOOPBACK, AUTHORITY]);
    let import = |served: &str, trusted: &str| {
        let words = format!("eval -o json https://{}/a.jsonnet", secure_site(&certificates, served).1);
        run(&project, &words, certificates.certificate(trusted), &[])
    };
    assert_eq!(import("server", "authority").json(), 7);
    assert_eq!(import("server", "server").json(), 7);
    assert_eq!(import("own", "own").json(), 7);
    import("own", "authority").fails_with(&["certificate"]);
    import("server", NO_BUNDLE).fails_with(&["SSL_CERT_FILE"]);
}

#[test]
fn a_redirect_from_https_to_plain_http_is_refused() {
    let (project, certificates) = (Sandbox::bare(), Certificates::new());
    let (site, address) = secure_site(&certificates, "server");
    site.raw("/b", &format!("302 Found\r\nLocation: {}/c\r\n\r\n", site.url)).write("/c", "7");
    run(&project, &format!("eval https://{address}/a.jsonnet"), certificates.certificate("authority"), &[])
        .fails_with(&["HTTPS to plain HTTP"]);
}

#[rstest]
fn an_import_is_tunnelled_through_the_proxy(#[values(false, true)] proxy_has_tls: bool) {
    let (project, certificates) = (Sandbox::bare(), Certificates::new());
    let (site, address) = secure_site(&certificates, "server");
    let proxy = Proxy::to(address);
    let url = if proxy_has_tls {
        format!("https://ann:sesame@{}", certificates.serve("server", &proxy.address.to_string()))
    } else {
        proxy.url().replace("//", "//ann:sesame@")
    };
    let (words, bundle) =
        ("eval -o json https://server.test/a.jsonnet", certificates.certificate("authority"));
    assert_eq!(run(&project, words, bundle, &[("HTTPS_PROXY", &url)]).json(), 7);
    let greetings = proxy.greetings();
    assert!(greetings.starts_with("CONNECT server.test:443 ") && greetings.contains("YW5uOnNlc2FtZQ=="));
    assert!(site.requests().iter().all(|head| !head.contains("YW5uOnNlc2FtZQ==")));
}

#[test]
fn no_proxy_exempts_an_import() {
    let (project, certificates) = (Sandbox::bare(), Certificates::new());
    let address = secure_site(&certificates, "server").1;
    let (proxy, words) = (Proxy::to(address), format!("eval -o json https://{address}/a.jsonnet"));
    let variables = [("HTTPS_PROXY", &*proxy.url()), ("NO_PROXY", "127.0.0.0/8")];
    assert_eq!(run(&project, &words, certificates.certificate("authority"), &variables).json(), 7);
    assert_eq!(proxy.greetings(), "");
}

#[test]
fn a_registry_and_its_token_service_are_reached_through_the_proxy() {
    let (project, certificates, registry) =
        (Sandbox::bare(), Certificates::new(), Registry::behind(Guard::Bearer));
    let proxy = Proxy::to(certificates.serve("server", &registry.host));
    let config = json!({"auths": {"server.test": {"username": LOGIN.0, "password": LOGIN.1}}});
    project.write("home/.docker/config.json", config.to_string()).write("app.jsonnet", "7");
    let run =
        |words| run(&project, words, certificates.certificate("authority"), &[("HTTPS_PROXY", &proxy.url())]);
    run("pack server.test/web:1 app.jsonnet").succeeds();
    assert_eq!(run("eval -o json oci://server.test/web:1").json(), 7);
}

#[rstest]
fn an_untrusted_registry_is_not_tried_without_tls(#[values("stranger", NO_BUNDLE)] trusted: &str) {
    let (certificates, registry) = (Certificates::new(), Registry::open());
    certificates.issue("stranger", "stranger", &[AUTHORITY]);
    let words = format!("eval oci://{}/web:1", certificates.serve("server", &registry.host));
    run(&Sandbox::bare(), &words, certificates.certificate(trusted), &[]).fails_with(&["certificate"]);
}
