//! A loopback address that refuses connections.

use std::net::{SocketAddr, TcpListener, TcpStream};

/// The client's end of a connection: nothing listens there, and nobody else can take the port meanwhile.
pub struct ClosedPort {
    client: TcpStream,
    _server: TcpListener,
}

impl ClosedPort {
    pub fn reserve() -> Self {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        Self { client: TcpStream::connect(server.local_addr().unwrap()).unwrap(), _server: server }
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.address())
    }

    pub fn address(&self) -> SocketAddr {
        self.client.local_addr().unwrap()
    }
}
