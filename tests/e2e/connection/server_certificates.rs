//! Which server certificates are trusted, held against kubectl.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::harness::objects::*;
use crate::harness::tools::tool;
use crate::harness::{
    AUTHORITY, Certificates, ControlPlane, Edit, LOOPBACK, Outcome, Sandbox, Scenario, eventually,
};

/// The server notices new files by itself.
fn serve(plane: &ControlPlane, certificates: &Certificates, name: &str) {
    fs::copy(certificates.key(name), plane.folder().join("apiserver.key")).unwrap();
    fs::copy(certificates.certificate(name), plane.folder().join("apiserver.crt")).unwrap();
    let pem = fs::read_to_string(certificates.certificate(name)).unwrap();
    let own = pem.split("-----END").next().unwrap();
    eventually("the server to show its new certificate", || {
        let shown =
            Command::new("openssl").args(["s_client", "-connect", &plane.address.to_string()]).output();
        String::from_utf8_lossy(&shown.unwrap().stdout).contains(own).then_some(())
    });
}

/// What kubectl and kubemeld make of the server, on a system that trusts nobody.
fn verdicts(plane: &ControlPlane, authority: &Path) -> [Outcome; 2] {
    let (sandbox, kubeconfig) = (Sandbox::new(), plane.folder().join("kubeconfig"));
    let flags = [
        "--kubeconfig",
        kubeconfig.to_str().unwrap(),
        "--certificate-authority",
        authority.to_str().unwrap(),
    ];
    let mut kubectl = Command::new(tool("kubectl"));
    kubectl.args(["get", "--raw", "/version"]).args(flags).env_clear().env("HOME", sandbox.path("home"));
    let update = sandbox.kubemeld(&["update", sandbox.config([config_map("a")])]).args(flags);
    [
        kubectl.output().unwrap().into(),
        update.env("SSL_CERT_FILE", "absent").env("SSL_CERT_DIR", "absent").run(),
    ]
}

#[test]
fn a_certificate_is_trusted_just_when_kubectl_trusts_it() {
    let (plane, certificates) = (ControlPlane::start().unwrap(), Certificates::new());
    certificates.issue("self-signed", "self-signed", &[LOOPBACK]);
    certificates.issue("self-signed-ca", "self-signed-ca", &[LOOPBACK, AUTHORITY]);
    certificates.issue("signed-ca", "authority", &[LOOPBACK, "basicConstraints = CA:TRUE, pathlen:0"]);
    certificates.issue("misnamed", "misnamed", &["subjectAltName = DNS:other.test", AUTHORITY]);
    certificates.issue("for-clients", "authority", &[LOOPBACK, AUTHORITY, "extendedKeyUsage = clientAuth"]);
    certificates.issue_for_days("expired", "authority", &[LOOPBACK], -1);
    certificates.issue_for_days("expired-ca", "expired-ca", &[LOOPBACK, AUTHORITY], -1);
    certificates.issue("narrow", "narrow", &[AUTHORITY, "nameConstraints = excluded;IP:127.0.0.0/255.0.0.0"]);
    certificates.issue("excluded", "narrow", &[LOOPBACK, AUTHORITY]);
    certificates.issue("middle", "authority", &[AUTHORITY]);
    certificates.issue("chained", "middle", &[LOOPBACK, AUTHORITY]);
    let chain = ["chained", "middle"].map(|name| fs::read(certificates.certificate(name)).unwrap());
    fs::write(certificates.certificate("chained"), chain.concat()).unwrap();
    // The same names, with other keys.
    let impostors = Certificates::new();
    impostors.issue("self-signed-ca", "self-signed-ca", &[LOOPBACK, AUTHORITY]);

    for (served, holder, trusted, is_accepted) in [
        ("server", &certificates, "authority", true),
        ("server", &certificates, "server", true),
        ("server", &impostors, "server", false),
        ("self-signed", &certificates, "self-signed", true),
        ("self-signed-ca", &certificates, "self-signed-ca", true),
        ("self-signed-ca", &certificates, "authority", false),
        ("self-signed-ca", &impostors, "self-signed-ca", false),
        ("signed-ca", &certificates, "signed-ca", true),
        ("signed-ca", &certificates, "authority", true),
        ("signed-ca", &impostors, "authority", false),
        ("chained", &certificates, "authority", true),
        ("chained", &certificates, "middle", true),
        ("excluded", &certificates, "narrow", false),
        ("misnamed", &certificates, "misnamed", false),
        ("for-clients", &certificates, "for-clients", false),
        ("expired", &certificates, "expired", false),
        ("expired-ca", &certificates, "expired-ca", false),
    ] {
        serve(&plane, &certificates, served);
        for outcome in verdicts(&plane, &holder.certificate(trusted)) {
            assert_eq!(outcome.code == 0, is_accepted, "{served}, trusting {trusted}: {outcome}");
            assert!(is_accepted || outcome.stderr.contains("certificate"), "{outcome}");
        }
    }
    assert!(plane.abandon().success());
}

#[test]
fn the_systems_authorities_are_needed_only_where_they_decide() {
    let (scenario, plane) = (Scenario::new(), ControlPlane::shared());
    let update = |cluster, bundle: &Path| {
        scenario
            .set_kubeconfig("/clusters/0/cluster", json!({"server": plane.url()}).with_fields("", cluster));
        let update = scenario.kubemeld(&["update", scenario.sandbox.config([config_map("a")])]);
        update.env("SSL_CERT_FILE", bundle).env("SSL_CERT_DIR", "absent").run()
    };
    update(json!({"insecure-skip-tls-verify": true}), Path::new("absent")).succeeds();
    update(json!({}), &plane.folder().join("apiserver.crt")).is_silent();
    update(json!({}), Path::new("absent")).fails_with(&["SSL_CERT_FILE"]).is_shorter_than(300);
}
