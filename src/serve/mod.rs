//! Serves Jsonnet files as webhooks, for `httpd`. Each request is evaluated by a child process, which can
//! be killed, and whose stack and memory are its own.

mod body_budget;
mod evaluation;
mod reply;
mod request;

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use body_budget::{BodyBudget, BudgetedBody};
use bytes::Bytes;
pub use evaluation::BAD_REQUEST;
use evaluation::{MAX_REPLY_BYTES, evaluate};
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, Semaphore};
use tokio::time::timeout;

use crate::base::diagnostic::{Context, Result};
use crate::base::notice::Notices;

const MAX_EVALUATIONS: u32 = 8;
const MAX_CONNECTIONS: usize = 128;
const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a large reply waits for room in the budget. It counts as a running evaluation meanwhile.
const MAX_REPLY_WAIT: Duration = Duration::from_secs(2);

/// The webhooks that `httpd` serves.
pub struct Endpoints {
    /// The Jsonnet file behind each URL path.
    pub routes: HashMap<String, String>,
    /// How long an evaluation may take, and how long a request may wait for the capacity to start one.
    pub timeout: Duration,
    pub notices: Notices,
}

/// The limits that all connections share.
struct Capacity {
    evaluations: Semaphore,
    requests: BodyBudget,
    replies: BodyBudget,
}

/// The reply to a request that has failed.
struct HttpError {
    status: StatusCode,
    message: String,
}

impl HttpError {
    fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    fn internal(message: String) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }
}

impl Endpoints {
    /// Serves until Ctrl-C or SIGTERM, and then finishes the evaluations under way.
    pub async fn serve(self, address: &str, on_listening: impl FnOnce(SocketAddr)) -> Result<()> {
        let address = if address.starts_with(':') { format!("0.0.0.0{address}") } else { address.into() };
        self.listen(&address, on_listening).await.context(|| format!("cannot listen on {address}"))
    }

    async fn listen(self, address: &str, on_listening: impl FnOnce(SocketAddr)) -> std::io::Result<()> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let listener = TcpListener::bind(address).await?;
        on_listening(listener.local_addr()?);
        let capacity = Arc::new(Capacity {
            evaluations: Semaphore::new(MAX_EVALUATIONS as usize),
            requests: BodyBudget::default(),
            replies: BodyBudget::default(),
        });
        tokio::select! {
            () = Arc::new(self).accept(listener, capacity.clone()) => {}
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        // All the permits are free only once every evaluation has ended.
        drop(capacity.evaluations.acquire_many(MAX_EVALUATIONS).await);
        // The last replies are still on their way out.
        tokio::time::sleep(Duration::from_millis(100)).await;
        Ok(())
    }

    /// Accepts connections for ever, and serves each in a task of its own.
    async fn accept(self: Arc<Self>, listener: TcpListener, capacity: Arc<Capacity>) {
        let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(connection_permit) = connections.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                // Most likely the process is out of file descriptors, which passes.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let endpoints = self.clone();
            let capacity = capacity.clone();
            let hang_up = Arc::new(Notify::new());
            tokio::spawn(async move {
                let service =
                    hyper::service::service_fn(|request| endpoints.respond(request, &capacity, &hang_up));
                let mut server = hyper::server::conn::http1::Builder::new();
                // Vectored writes keep a reply until it is sent, where a copy would end its timer.
                server.timer(TokioTimer::new()).header_read_timeout(READ_TIMEOUT).writev(true);
                tokio::select! {
                    _ = server.serve_connection(TokioIo::new(stream), service) => {}
                    () = hang_up.notified() => {}
                }
                drop(connection_permit);
            });
        }
    }

    /// Answers one request, and logs it. `hang_up` is notified if the client does not take the reply in time.
    async fn respond(
        &self,
        request: Request<Incoming>,
        capacity: &Capacity,
        hang_up: &Arc<Notify>,
    ) -> Result<Response<Full<Bytes>>, Infallible> {
        let line = format!("{} {}", request.method(), request.uri().path());
        let (status, body) = match self.answer(request, capacity).await {
            Ok(json) => (StatusCode::OK, json),
            Err(HttpError { status, message }) => {
                let bytes = format!("{}\n", message.trim_end()).into();
                (status, BudgetedBody { bytes, budget: None })
            }
        };
        let content_type =
            if status == StatusCode::OK { "application/json" } else { "text/plain; charset=utf-8" };
        if status.is_server_error() {
            let message = String::from_utf8_lossy(&body.bytes);
            self.notices.log(format!("{line}: {status}\n{}", message.trim_end()));
        } else {
            self.notices.explain(format!("{line}: {status}"));
        }
        let mut response = Response::new(Full::from(reply::timed(body, hang_up.clone())));
        *response.status_mut() = status;
        response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
        response.headers_mut().insert(header::ALLOW, header::HeaderValue::from_static("POST"));
        Ok(response)
    }

    /// The JSON that the request's endpoint gives for its body.
    async fn answer(
        &self,
        request: Request<Incoming>,
        capacity: &Capacity,
    ) -> Result<BudgetedBody, HttpError> {
        let path = percent_encoding::percent_decode_str(request.uri().path()).decode_utf8_lossy();
        let Some(file) = self.routes.get(&*path) else {
            return Err(HttpError::new(StatusCode::NOT_FOUND, "no hook is served here"));
        };
        if request.method() != Method::POST {
            return Err(HttpError::new(StatusCode::METHOD_NOT_ALLOWED, "a hook takes only POST"));
        }
        let body = request::read_body(request.into_body(), &capacity.requests, self.timeout).await?;
        let Ok(_evaluation_permit) = timeout(self.timeout, capacity.evaluations.acquire()).await else {
            return Err(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "too many requests are waiting"));
        };
        let json = self.evaluate_in_time(file, body).await?;
        let budget = capacity.replies.take(json.len(), MAX_REPLY_WAIT).await?;
        Ok(BudgetedBody { bytes: json, budget })
    }

    /// Evaluates `file` with `body` within the timeout, and gives what the child has printed.
    async fn evaluate_in_time(&self, file: &str, body: BudgetedBody) -> Result<Vec<u8>, HttpError> {
        let output = match timeout(self.timeout, evaluate(file, body)).await {
            Ok(Ok(output)) => output,
            Ok(Err(error)) => return Err(HttpError::internal(format!("cannot evaluate {file}: {error}"))),
            Err(_) => {
                let limit = humantime::format_duration(self.timeout);
                return Err(HttpError::internal(format!("{file}: the evaluation timed out after {limit}")));
            }
        };
        let mut messages = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
        if output.status.code() == Some(BAD_REQUEST.into()) {
            return Err(HttpError::new(StatusCode::BAD_REQUEST, messages));
        }
        if !output.status.success() {
            if messages.is_empty() {
                messages = format!("{file}: the evaluation ended ({})", output.status);
            }
            return Err(HttpError::internal(messages));
        }
        if !messages.is_empty() {
            self.notices.log(messages);
        }
        if output.stdout.len() > MAX_REPLY_BYTES {
            let limit = MAX_REPLY_BYTES >> 20;
            return Err(HttpError::internal(format!("{file}: the reply is over the limit of {limit} MiB")));
        }
        Ok(output.stdout)
    }
}
