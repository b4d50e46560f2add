//! An HTTPS server on loopback for the real API server to call, as it calls a webhook or a kubelet.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::ControlPlane;
use super::http::{Request, answer};

/// Serves until the tests end, with the API server's own certificate. `reply` gets each request's method and target, and its body.
pub fn callee(reply: impl Fn(&str, &str) -> String + Copy + Send + 'static) -> SocketAddr {
    let file = |name| ControlPlane::shared().folder().join(name);
    let chain = CertificateDer::pem_file_iter(file("apiserver.crt")).unwrap().map(Result::unwrap).collect();
    #[allow(deprecated, reason = "ring is the provider that kube is built with")]
    let tls = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_file(file("apiserver.key")).unwrap());
    let (tls, listener) = (Arc::new(tls.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), client);
            let reply = move |request: &Request| {
                Some(reply(&request.line, &String::from_utf8_lossy(&request.body)).into())
            };
            thread::spawn(move || answer(stream, reply).ok());
        }
    });
    address
}
