//! Puts TLS in front of a plain server on loopback.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::Certificates;

impl Certificates {
    /// The address at which `plain` is served with the certificate `name`.
    pub fn serve(&self, name: &str, plain: &str) -> SocketAddr {
        let chain = CertificateDer::pem_file_iter(self.certificate(name)).unwrap().map(Result::unwrap);
        let key = PrivateKeyDer::from_pem_file(self.key(name)).unwrap();
        #[allow(deprecated, reason = "ring is the only provider that is built")]
        let config = ServerConfig::builder().with_no_client_auth().with_single_cert(chain.collect(), key);
        let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let (address, plain) = (listener.local_addr().unwrap(), plain.parse::<SocketAddr>().unwrap());
        let serving = async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((client, _)) = listener.accept().await {
                let handshake = acceptor.accept(client);
                tokio::spawn(async move {
                    let mut client = handshake.await?;
                    tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(plain).await?).await
                });
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        std::thread::spawn(move || runtime.block_on(serving));
        address
    }
}
