//! A proxy on loopback that joins every client to one server, whatever host it asks for.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Proxy {
    pub address: SocketAddr,
    greetings: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    /// It speaks HTTP's CONNECT, and SOCKS5 with a login.
    pub fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), greetings: Arc::default() };
        let greetings = proxy.greetings.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let greetings = greetings.clone();
                thread::spawn(move || serve(client, server, &greetings).ok());
            }
        });
        proxy
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// What clients have opened with: the head of a CONNECT, or `SOCKS5 NAME:PASSWORD`.
    pub fn greetings(&self) -> String {
        self.greetings.lock().unwrap().concat()
    }
}

fn serve(mut client: TcpStream, server: SocketAddr, greetings: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut head = take(&client, 1)?;
    let (greeting, welcome): (_, &[u8]) = if head == [5] {
        (socks_login(&client)?, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])
    } else {
        while !head.ends_with(b"\r\n\r\n") {
            head.extend(take(&client, 1)?);
        }
        (String::from_utf8_lossy(&head).into_owned(), b"HTTP/1.1 200 OK\r\n\r\n")
    };
    greetings.lock().unwrap().push(greeting);
    let server = TcpStream::connect(server)?;
    client.write_all(welcome)?;
    thread::scope(|scope| {
        for (mut from, mut to) in [(&client, &server), (&server, &client)] {
            scope.spawn(move || (io::copy(&mut from, &mut to).ok(), to.shutdown(Shutdown::Write).ok()));
        }
    });
    Ok(())
}

/// RFC 1928 and 1929, from after the first byte to the end of a request for an IPv4 address.
fn socks_login(mut client: &TcpStream) -> io::Result<String> {
    let counted = move || take(client, take(client, 1)?[0].into());
    counted()?;
    client.write_all(&[5, 2])?;
    take(client, 1)?;
    let login = [counted()?, counted()?].join(&b':');
    client.write_all(&[1, 0])?;
    take(client, 10)?;
    Ok(format!("SOCKS5 {}", String::from_utf8_lossy(&login)))
}

fn take(mut stream: &TcpStream, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    stream.read_exact(&mut bytes).map(|()| bytes)
}
