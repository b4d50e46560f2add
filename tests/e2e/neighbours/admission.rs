//! A mutating webhook on loopback, which the real server calls.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::harness::objects::{base64, config_map, webhook};
use crate::harness::{ControlPlane, Edit, Scenario, eventually};

/// Gives the JSON patch for an object.
pub type Rewrite = fn(&Value) -> Value;

/// Has the server pass each of these operations in the scenario's namespace through `rewrite`.
pub fn admit(scenario: &Scenario, operations: &[&str], rewrite: Rewrite) {
    let file = |name| ControlPlane::shared().folder().join(name);
    let chain = CertificateDer::pem_file_iter(file("apiserver.crt")).unwrap().map(Result::unwrap).collect();
    #[allow(deprecated, reason = "ring is the provider that kube is built with")]
    let tls = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_file(file("apiserver.key")).unwrap());
    let (tls, listener) = (Arc::new(tls.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("https://{}/", listener.local_addr().unwrap());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), client);
            thread::spawn(move || answer(stream, rewrite).ok());
        }
    });
    let settings = json!({
        "clientConfig": {"url": url, "caBundle": base64(std::fs::read(file("apiserver.crt")).unwrap())},
        "objectSelector": {},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": scenario.namespace}},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "scope": "Namespaced", "operations": operations}],
    });
    scenario.create(&webhook("Mutating", &scenario.namespace).with_fields("/webhooks/0", settings));
    eventually("the webhook to apply", || (!scenario.would_admit(&config_map("probe"))).then_some(()));
}

fn answer(stream: StreamOwned<ServerConnection, TcpStream>, rewrite: Rewrite) -> io::Result<()> {
    let (mut stream, mut length) = (BufReader::new(stream), 0);
    for line in stream.by_ref().lines() {
        match line?.split_once(": ") {
            Some(("Content-Length", value)) => length = value.parse().unwrap(),
            None if length > 0 => break,
            _ => {}
        }
    }
    let review: Value = serde_json::from_reader(stream.by_ref().take(length))?;
    let request = &review["request"];
    let patch = if request["object"]["spec"].is_null() { json!([]) } else { rewrite(&request["object"]) };
    let response = json!({
        "uid": request["uid"],
        "allowed": request["name"] != "probe",
        "patchType": "JSONPatch",
        "patch": base64(patch.to_string()),
    });
    let body = review.with("/request", Value::Null).with("/response", response).to_string();
    let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close";
    write!(stream.get_mut(), "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())?;
    stream.get_mut().flush()
}
