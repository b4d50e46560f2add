//! Registries that answer in unusual ways, played by a web server.

use rstest::rstest;
use serde_json::json;

use crate::harness::{Certificates, LOGIN, Outcome, Sandbox, Site, digest_of};

/// `ann:sesame`
const BASIC: &str = "YW5uOnNlc2FtZQ==";
const MANIFEST: &str = "/v2/web/manifests/1";

fn host(site: &Site) -> &str {
    site.url.trim_start_matches("http://")
}

fn logged_in(host: &str) -> Sandbox {
    let (project, config) = (Sandbox::bare(), json!({"auths": {host: {"auth": BASIC}}}));
    project.write("home/.docker/config.json", config.to_string()).write("app.jsonnet", "7");
    project
}

fn resolve(site: &Site) -> Outcome {
    let code = format!("k.resolveImage('{}/web:1')", host(site));
    logged_in(host(site)).eval(&code, "--resolve-images registry --resolve-images-error error")
}

fn challenge(realm: &str) -> String {
    format!("401 Unauthorized\r\nWWW-Authenticate: Bearer realm=\"{realm}\"\r\n\r\n")
}

#[test]
fn a_digest_that_is_not_announced_is_computed() {
    let site = Site::new();
    site.write(MANIFEST, "{}");
    assert_eq!(resolve(&site).json(), format!("{}/web@{}", host(&site), digest_of("{}")));
}

#[test]
fn another_host_gets_no_login_by_a_redirect_or_its_own_challenge() {
    let (site, other) = (Site::new(), Site::new());
    site.raw(MANIFEST, &format!("307 Moved\r\nLocation: {}/hop\r\n\r\n", other.url));
    other.raw("/hop", "307 Moved\r\nLocation: /file\r\n\r\n");
    other.raw("/file", &challenge(&format!("{}/token", other.url)));
    resolve(&site).fails_with(&["docker login"]);
    let requests = other.requests();
    assert!(!requests.is_empty() && requests.iter().all(|head| !head.contains(BASIC)), "{requests:?}");
}

#[test]
fn a_registry_that_asks_for_nothing_gets_no_identity_token() {
    let (site, project) = (Site::new(), Sandbox::bare());
    let config = json!({"auths": {host(&site): {"identitytoken": "sesame"}}});
    site.write("/v2/", "{}").write(MANIFEST, "{}");
    project.write("home/.docker/config.json", config.to_string());
    project.eval(&format!("k.resolveImage('{}/web:1')", host(&site)), "--resolve-images registry").succeeds();
    let requests = site.requests().concat().to_lowercase();
    assert!(requests.contains(MANIFEST) && !requests.contains("authorization"), "{requests}");
}

#[test]
fn another_host_gets_no_login_with_an_upload() {
    let (site, other) = (Site::new(), Site::new());
    site.raw("/v2/web/blobs/uploads/", &format!("202 Accepted\r\nLocation: {}/file\r\n\r\n", other.url));
    logged_in(host(&site)).run_line(&format!("pack {}/web:1 app.jsonnet", host(&site))).exits(1);
    let requests = other.requests();
    assert!(requests[0].starts_with("PUT /file?digest=") && !requests[0].contains(BASIC), "{requests:?}");
}

#[test]
fn a_registry_with_tls_cannot_send_the_login_to_a_service_without() {
    let (site, proxy, certificates) = (Site::new(), Site::new(), Certificates::new());
    site.raw("/v2/", &challenge("http://tokens.test/token"));
    let address = certificates.serve("server", host(&site)).to_string();
    let project = logged_in(&address);
    let mut command = project.command(&format!("eval oci://{address}/web:1"));
    command.env("SSL_CERT_FILE", certificates.certificate("authority")).env("HTTP_PROXY", &proxy.url);
    Outcome::from(command.output().unwrap()).fails_with(&["tokens.test", "no TLS", "--insecure-registry"]);
    assert!(proxy.requests().is_empty());
}

#[rstest]
#[case("200 OK\r\n\r\n{\"refresh_token\": \"sesame\"}", "sent no token")]
#[case("200 OK\r\n\r\n{\"token\": \"sesame\\n\"}", "cannot be sent")]
#[case("500 Oops\r\n\r\nsesame", "500")]
fn a_broken_token_service_is_named_and_not_quoted(#[case] reply: &str, #[case] cause: &str) {
    let site = Site::new();
    site.raw("/v2/", &challenge(&format!("{}/token", site.url)));
    site.raw("/token?scope=repository%3Aweb%3Apull", reply);
    assert!(!resolve(&site).fails_with(&[cause]).text().contains(LOGIN.1));
}

#[test]
fn a_registrys_error_is_shown_without_the_login() {
    let site = Site::new();
    let errors = json!({"errors": [{"message": format!("quota spent by {BASIC}, or sesame")}]});
    let text =
        resolve(site.raw(MANIFEST, &format!("403 No\r\n\r\n{errors}"))).fails_with(&["quota spent"]).text();
    assert!(!text.contains(BASIC) && !text.contains(LOGIN.1), "{text}");
}

#[test]
fn an_identity_token_follows_no_redirect_to_another_host() {
    let (site, other, project) = (Site::new(), Site::new(), Sandbox::bare());
    let config = json!({"auths": {host(&site): {"identitytoken": "sesame"}}});
    site.raw("/v2/", &challenge(&format!("{}/token", site.url)));
    site.raw("/token", &format!("307 Moved\r\nLocation: {}/token\r\n\r\n", other.url));
    project.write("home/.docker/config.json", config.to_string());
    project.run_line(&format!("eval oci://{}/web:1", host(&site))).fails_with(&["another host"]);
    assert!(other.requests().is_empty());
}

#[test]
fn a_manifest_is_not_fetched_without_tls_from_a_registry_that_has_it() {
    let (site, certificates) = (Site::new(), Certificates::new());
    site.raw(MANIFEST, &format!("307 Moved\r\nLocation: {}/plain\r\n\r\n", site.url));
    let project = Sandbox::bare();
    let mut command =
        project.command(&format!("eval oci://{}/web:1", certificates.serve("server", host(&site))));
    command.env("SSL_CERT_FILE", certificates.certificate("authority"));
    Outcome::from(command.output().unwrap()).fails_with(&["HTTPS to plain HTTP"]);
}
