//! Stands between kubemeld and the real server, and lets a test decide what becomes of each request.

use std::sync::Arc;

use http_body_util::BodyExt;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;

use crate::harness::{ControlPlane, Scenario};

type Connection = BufReader<TcpStream>;
type Decide = dyn Fn(&Call) -> Effect + Send + Sync;

pub struct Call {
    pub method: String,
    pub uri: String,
    pub body: String,
    pub headers: Vec<(String, String)>,
}

impl Call {
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.uri.contains("dryRun=All")
    }
}

/// What the proxy does with one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Pass,
    /// 429 with a `Retry-After` of a second.
    Throttle,
    /// This status, and the server never hears of the request.
    Fail(u16),
    Reset,
    /// No answer, for as long as kubemeld waits.
    Hang,
    /// The same three, once the server has acted.
    FailAfter(u16),
    ResetAfter,
    HangAfter,
}

pub struct Proxy {
    url: String,
    runtime: Option<Runtime>,
}

impl Proxy {
    /// `decide` may block, to hold a request back or to act on the cluster first.
    pub fn start(decide: impl Fn(&Call) -> Effect + Send + Sync + 'static) -> Self {
        let (plane, runtime) = (ControlPlane::shared(), Runtime::new().unwrap());
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        // It has no credentials of its own, and passes on kubemeld's.
        let mut config = kube::Config::new(plane.url().parse().unwrap());
        config.accept_invalid_certs = true;
        let client = runtime.block_on(async { kube::Client::try_from(config).unwrap() });
        let decide: Arc<Decide> = Arc::new(decide);
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                stream.set_nodelay(true).ok();
                tokio::spawn(serve(BufReader::new(stream), client.clone(), decide.clone()));
            }
        });
        Self { url, runtime: Some(runtime) }
    }

    /// The same scenario, with kubemeld's requests going through this proxy.
    pub fn before(&self, scenario: &Scenario) -> Scenario {
        scenario.with_flags(&["--server", &self.url])
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

async fn serve(mut connection: Connection, client: kube::Client, decide: Arc<Decide>) -> Option<()> {
    loop {
        let (call, decide) = (read_call(&mut connection).await?, decide.clone());
        let (effect, call) = tokio::task::spawn_blocking(move || (decide(&call), call)).await.ok()?;
        if matches!(effect, Effect::FailAfter(_) | Effect::ResetAfter | Effect::HangAfter) {
            forward(&client, &call).await?;
        }
        match effect {
            Effect::Pass => relay(forward(&client, &call).await?, &mut connection).await?,
            Effect::Throttle => refuse(&mut connection, 429, "Retry-After: 1\r\n").await?,
            Effect::Fail(code) | Effect::FailAfter(code) => refuse(&mut connection, code, "").await?,
            Effect::Reset | Effect::ResetAfter => return reset(connection),
            Effect::Hang | Effect::HangAfter => return connection.read_u8().await.ok().map(drop),
        }
    }
}

async fn read_call(connection: &mut Connection) -> Option<Call> {
    let mut lines = connection.lines();
    let first = lines.next_line().await.ok()??;
    let (mut words, mut headers) = (first.split(' ').map(String::from), Vec::new());
    while let Some((name, value)) = lines.next_line().await.ok()??.split_once(": ") {
        headers.push((name.to_lowercase(), value.to_owned()));
    }
    let length = headers.iter().find(|(name, _)| name == "content-length");
    let mut body = vec![0; length.map_or(0, |(_, value)| value.parse().unwrap())];
    connection.read_exact(&mut body).await.ok()?;
    Some(Call { method: words.next()?, uri: words.next()?, body: String::from_utf8(body).unwrap(), headers })
}

async fn forward(client: &kube::Client, call: &Call) -> Option<http::Response<kube::client::Body>> {
    let headers = call.headers.iter().filter(|(name, _)| name != "host" && name != "accept-encoding");
    let request = http::Request::builder().method(&*call.method).uri(&call.uri);
    let request = headers.fold(request, |request, (name, value)| request.header(name, value));
    client.send(request.body(call.body.clone().into_bytes().into()).unwrap()).await.ok()
}

/// In chunks, so that a watch's events pass as they come.
async fn relay(reply: http::Response<kube::client::Body>, connection: &mut Connection) -> Option<()> {
    let (head, mut body) = reply.into_parts();
    let mut text = format!("HTTP/1.1 {}\r\nTransfer-Encoding: chunked\r\n", head.status);
    for (name, value) in &head.headers {
        if ["content-type", "warning", "retry-after", "location"].contains(&name.as_str()) {
            text += &format!("{name}: {}\r\n", String::from_utf8_lossy(value.as_bytes()));
        }
    }
    connection.write_all((text + "\r\n").as_bytes()).await.ok()?;
    while let Some(frame) = body.frame().await {
        if let Some(data) = frame.ok()?.data_ref().filter(|data| !data.is_empty()) {
            let chunk = [format!("{:x}\r\n", data.len()).as_bytes(), data, b"\r\n"].concat();
            connection.write_all(&chunk).await.ok()?;
        }
    }
    connection.write_all(b"0\r\n\r\n").await.ok()
}

async fn refuse(connection: &mut Connection, code: u16, headers: &str) -> Option<()> {
    let reply = format!("HTTP/1.1 {code} Injected\r\n{headers}Content-Length: 0\r\n\r\n");
    connection.write_all(reply.as_bytes()).await.ok()
}

/// Closing a socket that may not linger sends a reset.
fn reset(connection: Connection) -> Option<()> {
    connection.get_ref().set_zero_linger().ok()
}
