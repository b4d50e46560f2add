//! A proxy on loopback in front of the registry, for what crane lacks: a login, a count of requests,
//! and a disk that can fail.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use super::guard::{Guard, Request};

#[derive(Clone)]
pub struct Gate {
    pub address: String,
    registry: String,
    guard: Guard,
    tokens: Arc<Mutex<HashMap<String, String>>>,
    paths: Arc<Mutex<Vec<String>>>,
    damaged: Arc<Mutex<Vec<String>>>,
}

impl Gate {
    pub fn start(registry: &str, guard: Guard) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let gate = Self {
            address: listener.local_addr().unwrap().to_string(),
            registry: registry.into(),
            guard,
            tokens: Arc::default(),
            paths: Arc::default(),
            damaged: Arc::default(),
        };
        let server = gate.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.answer(&client));
            }
        });
        gate
    }

    /// How many requests had `part` in their path.
    pub fn requests(&self, part: &str) -> usize {
        self.paths.lock().unwrap().iter().filter(|path| path.contains(part)).count()
    }

    /// Adds a space to what is served under a digest. It stays readable, so that only its digest can tell.
    pub fn damage(&self, digest: &str) {
        self.damaged.lock().unwrap().push(digest.into());
    }

    fn answer(&self, mut client: &TcpStream) -> io::Result<()> {
        let mut request = BufReader::new(client);
        // A client tries TLS first, and takes a closed connection for a no.
        if !request.fill_buf()?.first().is_some_and(u8::is_ascii_uppercase) {
            return Ok(());
        }
        let head = read_head(&mut request);
        let mut body = vec![0; header(&head, "content-length").map_or(0, |length| length.parse().unwrap())];
        request.read_exact(&mut body)?;
        let path = head[0].split(' ').nth(1).unwrap();
        self.paths.lock().unwrap().push(path.into());
        // Any name but our own address leads here through TLS.
        let host = header(&head, "host").unwrap();
        let origin = format!("{}://{host}", if host == self.address { "http" } else { "https" });
        let (method, authorization) = (head[0].split(' ').next().unwrap(), header(&head, "authorization"));
        let asked = Request { method, path, origin, authorization, body: &body };
        if let Some(reply) = self.guard.stop(&asked, &mut self.tokens.lock().unwrap()) {
            return write!(client, "HTTP/1.0 {reply}");
        }

        // With HTTP/1.0 a reply is unchunked, and ends when the connection does.
        let mut registry = TcpStream::connect(&self.registry)?;
        write!(registry, "{}\r\n\r\n", head.join("\r\n").replacen("HTTP/1.1", "HTTP/1.0", 1))?;
        registry.write_all(&body)?;
        let mut reply = BufReader::new(registry);
        let (mut head, mut body) = (read_head(&mut reply), Vec::new());
        reply.read_to_end(&mut body)?;
        if self.damaged.lock().unwrap().iter().any(|digest| path.ends_with(digest)) {
            head.retain(|line| !line.starts_with("Content-Length:"));
            body.push(b' ');
        }
        client.write_all(&[head.join("\r\n").as_bytes(), b"\r\n\r\n", &body].concat())
    }
}

fn read_head(message: &mut impl BufRead) -> Vec<String> {
    message.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect()
}

fn header<'a>(head: &'a [String], name: &str) -> Option<&'a str> {
    let mut headers = head.iter().filter_map(|line| line.split_once(": "));
    headers.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}
