//! A web server on loopback, which can also stand in for a proxy.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

type Page = Arc<dyn Fn(&mut TcpStream) -> io::Result<()> + Send + Sync>;

#[derive(Clone)]
pub struct Site {
    pub url: String,
    pages: Arc<Mutex<HashMap<String, Page>>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let site = Self { url, pages: Arc::default(), requests: Arc::default() };
        let server = site.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.answer(stream));
            }
        });
        site
    }

    fn answer(&self, mut stream: TcpStream) -> io::Result<()> {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        let page = self.pages.lock().unwrap().get(head.split(' ').nth(1).unwrap_or_default()).cloned();
        self.requests.lock().unwrap().push(head);
        match page {
            Some(page) => page(&mut stream),
            None => stream.write_all(b"HTTP/1.0 404 Not Found\r\n\r\n"),
        }
    }

    fn page(&self, path: &str, page: Page) -> &Self {
        self.pages.lock().unwrap().insert(path.into(), page);
        self
    }

    /// `reply` starts at the status code.
    pub fn raw(&self, path: &str, reply: &str) -> &Self {
        let reply = format!("HTTP/1.0 {reply}");
        self.page(path, Arc::new(move |stream| stream.write_all(reply.as_bytes())))
    }

    pub fn write(&self, path: &str, text: &str) -> &Self {
        self.raw(path, &format!("200 OK\r\nContent-Length: {}\r\n\r\n{text}", text.len()))
    }

    pub fn bytes(&self, path: &str, content: Vec<u8>) -> &Self {
        let head = format!("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n", content.len());
        self.page(path, Arc::new(move |stream| stream.write_all(&[head.as_bytes(), &content].concat())))
    }

    /// Starts a reply, and then waits for the client to hang up.
    pub fn stalled(&self, path: &str) -> &Self {
        self.page(
            path,
            Arc::new(|stream| {
                stream.write_all(b"HTTP/1.0 200 OK\r\n\r\n{")?;
                stream.read(&mut [0]).map(drop)
            }),
        )
    }

    /// That many spaces, with no length announced.
    pub fn spaces(&self, path: &str, count: usize) -> &Self {
        self.page(
            path,
            Arc::new(move |stream| {
                stream.write_all(b"HTTP/1.0 200 OK\r\n\r\n")?;
                stream.write_all(&vec![b' '; count])
            }),
        )
    }

    /// The heads of the requests since the last call.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}
