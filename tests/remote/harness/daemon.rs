//! A server program that lives as long as a test, and requests to it.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use regex::Regex;
use tempfile::NamedTempFile;

use super::{TIMEOUT, eventually};

pub struct Daemon {
    pub child: Child,
    pub address: String,
    log: NamedTempFile,
}

impl Daemon {
    /// Waits until it logs its port on loopback.
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let sink = || File::options().append(true).open(log.path()).unwrap();
        let child = command.stdin(Stdio::null()).stdout(sink()).stderr(sink()).spawn().unwrap();
        let mut daemon = Self { child, address: String::new(), log };
        let listening =
            Regex::new(r"(?:Listening on http://127\.0\.0\.1:|serving on port )([0-9]+)\n").unwrap();
        daemon.address = eventually("the server to listen", || {
            assert!(daemon.child.try_wait().unwrap().is_none(), "the server ended:\n{}", daemon.log());
            listening.captures(&daemon.log()).map(|found| format!("127.0.0.1:{}", &found[1]))
        });
        daemon
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    /// `line` is a method and a path, or a URL of this server.
    pub fn request(&self, line: &str, media_type: &str, body: impl AsRef<[u8]>) -> Reply {
        let body = body.as_ref();
        let headers =
            format!("Content-Type: {media_type}\r\nAccept: {media_type}\r\nContent-Length: {}", body.len());
        exchange(&self.address, line, &headers, body)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

pub fn exchange(address: &str, line: &str, headers: &str, body: &[u8]) -> Reply {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    // HTTP/1.0 keeps replies unchunked.
    let version = if headers.contains("chunked") { "1.1" } else { "1.0" };
    write!(stream, "{line} HTTP/{version}\r\nHost: {address}\r\nConnection: close\r\n{headers}\r\n\r\n")
        .unwrap();
    // A server that refuses a request may hang up before all of it is sent.
    let mut reply = Vec::new();
    let _ = (stream.write_all(body), stream.read_to_end(&mut reply));
    let reply = String::from_utf8_lossy(&reply);
    let (head, body) = reply.split_once("\r\n\r\n").expect("a reply");
    Reply { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
}
