//! Serves Jsonnet files as POST hooks. Each request is evaluated by a copy of this process, which can
//! be killed, and whose stack and memory are its own.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::base::diagnostic::{Context, Result};
use crate::base::notice::Notices;

const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_EVALUATIONS: u32 = 8;
/// Together with the limit on a body, this bounds the server's memory.
const MAX_CONNECTIONS: usize = 128;
const READ_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Hooks {
    /// The file behind each path.
    pub routes: HashMap<String, String>,
    pub timeout: Duration,
    pub notices: Notices,
}

type Refusal = (StatusCode, String);

impl Hooks {
    /// Runs until Ctrl-C or SIGTERM, and then finishes the evaluations under way.
    pub fn serve(self, address: &str, on_listening: impl FnOnce(SocketAddr)) -> Result<()> {
        let address = if address.starts_with(':') { format!("0.0.0.0{address}") } else { address.into() };
        let serving = async {
            let (mut interrupt, mut terminate) =
                (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
            let listener = TcpListener::bind(&address).await?;
            on_listening(listener.local_addr()?);
            let evaluations = Arc::new(Semaphore::new(MAX_EVALUATIONS as usize));
            tokio::select! {
                () = Arc::new(self).accept(listener, evaluations.clone()) => {}
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            drop(evaluations.acquire_many(MAX_EVALUATIONS).await);
            // The last answers are still on their way out.
            tokio::time::sleep(Duration::from_millis(100)).await;
            Ok(())
        };
        tokio::runtime::Runtime::new()
            .and_then(|runtime| runtime.block_on(serving))
            .context(|| format!("cannot listen on {address}"))
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, evaluations: Arc<Semaphore>) {
        let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(place) = connections.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                // Most likely the process is out of file descriptors, which passes.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (hooks, evaluations) = (self.clone(), evaluations.clone());
            tokio::spawn(async move {
                let service = hyper::service::service_fn(|request| hooks.respond(request, &evaluations));
                let mut server = hyper::server::conn::http1::Builder::new();
                let _ = server
                    .timer(TokioTimer::new())
                    .header_read_timeout(READ_TIMEOUT)
                    .serve_connection(TokioIo::new(stream), service)
                    .await;
                drop(place);
            });
        }
    }

    async fn respond(
        &self,
        request: Request<Incoming>,
        evaluations: &Semaphore,
    ) -> Result<Response<Full<Bytes>>, Infallible> {
        let line = format!("{} {}", request.method(), request.uri().path());
        let (status, content_type, body) = match self.answer(request, evaluations).await {
            Ok(json) => (StatusCode::OK, "application/json", json),
            Err((status, text)) => {
                (status, "text/plain; charset=utf-8", format!("{}\n", text.trim_end()).into())
            }
        };
        if status.is_server_error() {
            self.notices.log(format!("{line}: {status}\n{}", String::from_utf8_lossy(&body).trim_end()));
        } else {
            self.notices.explain(format!("{line}: {status}"));
        }
        let mut response = Response::new(Full::from(body));
        *response.status_mut() = status;
        response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
        response.headers_mut().insert(header::ALLOW, header::HeaderValue::from_static("POST"));
        Ok(response)
    }

    async fn answer(&self, request: Request<Incoming>, evaluations: &Semaphore) -> Result<Vec<u8>, Refusal> {
        let path = percent_encoding::percent_decode_str(request.uri().path()).decode_utf8_lossy();
        let file = self.routes.get(&*path).ok_or((StatusCode::NOT_FOUND, "no hook is served here".into()))?;
        if request.method() != Method::POST {
            return Err((StatusCode::METHOD_NOT_ALLOWED, "a hook takes only POST".into()));
        }
        let body = read_body(request.into_body()).await?;
        let _turn = timeout(self.timeout, evaluations.acquire())
            .await
            .map_err(|_| (StatusCode::SERVICE_UNAVAILABLE, "too many requests are waiting".into()))?;
        let failed = |text: String| (StatusCode::INTERNAL_SERVER_ERROR, text);
        let output = timeout(self.timeout, evaluate(file, body)).await;
        let output = output.map_err(|_| {
            failed(format!(
                "{file}: the evaluation timed out after {}",
                humantime::format_duration(self.timeout)
            ))
        })?;
        let output = output.map_err(|error| failed(format!("cannot evaluate {file}: {error}")))?;
        let messages = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
        if !output.status.success() {
            return Err(failed(if messages.is_empty() {
                format!("{file}: the evaluation ended ({})", output.status)
            } else {
                messages
            }));
        } else if !messages.is_empty() {
            self.notices.log(messages);
        }
        Ok(output.stdout)
    }
}

async fn read_body(body: Incoming) -> Result<Bytes, Refusal> {
    let too_large = || {
        (StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over the limit of {} MiB", MAX_BODY_BYTES >> 20))
    };
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    let body = match timeout(READ_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(body)) => body.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large()),
        Ok(Err(error)) => return Err((StatusCode::BAD_REQUEST, format!("cannot read the body: {error}"))),
        Err(_) => return Err((StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time".into())),
    };
    let not_json = |cause: String| (StatusCode::BAD_REQUEST, format!("the body is not JSON: {cause}"));
    let text = str::from_utf8(&body).map_err(|error| not_json(error.to_string()))?;
    serde_json::from_str::<serde::de::IgnoredAny>(text).map_err(|error| not_json(error.to_string()))?;
    Ok(body)
}

async fn evaluate(file: &str, body: Bytes) -> std::io::Result<std::process::Output> {
    let mut arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let end_of_flags = arguments.iter().position(|word| word == "--").unwrap_or(arguments.len());
    arguments.insert(end_of_flags, format!("--answer={file}").into());
    let mut command = tokio::process::Command::new(std::env::current_exe()?);
    // Its own process group keeps a terminal's Ctrl-C from cutting it short.
    command
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0);
    let mut child = command.spawn()?;
    let mut group = Unfinished(child.id().and_then(|id| id.try_into().ok()));
    if let Some(mut input) = child.stdin.take() {
        // If it ends before reading, its own message says why.
        let _ = input.write_all(&body).await;
    }
    let output = child.wait_with_output().await?;
    group.0 = None;
    Ok(output)
}

/// Kills the process group of an evaluation that is given up, and so any helm or kustomize that it started.
struct Unfinished(Option<libc::pid_t>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            // SAFETY: killpg only sends a signal.
            unsafe { libc::killpg(group, libc::SIGKILL) };
        }
    }
}
