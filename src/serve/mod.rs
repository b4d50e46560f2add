//! Serves Jsonnet files as POST hooks. Each request is evaluated by a copy of this process, which can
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
/// How long a large reply waits for others to be taken. It holds its evaluation's turn meanwhile.
const MAX_REPLY_WAIT: Duration = Duration::from_secs(2);

pub struct Endpoints {
    /// The file behind each path.
    pub routes: HashMap<String, String>,
    pub timeout: Duration,
    pub notices: Notices,
}

/// What all connections share.
struct Capacity {
    evaluations: Semaphore,
    requests: BodyBudget,
    replies: BodyBudget,
}

type HttpError = (StatusCode, String);

impl Endpoints {
    /// Runs until Ctrl-C or SIGTERM, and then finishes the evaluations under way.
    pub async fn serve(self, address: &str, on_listening: impl FnOnce(SocketAddr)) -> Result<()> {
        let address = if address.starts_with(':') { format!("0.0.0.0{address}") } else { address.into() };
        let serving = async {
            let (mut interrupt, mut terminate) =
                (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
            let listener = TcpListener::bind(&address).await?;
            on_listening(listener.local_addr()?);
            let evaluations = Semaphore::new(MAX_EVALUATIONS as usize);
            let capacity = Arc::new(Capacity {
                evaluations,
                requests: BodyBudget::default(),
                replies: BodyBudget::default(),
            });
            tokio::select! {
                () = Arc::new(self).accept(listener, capacity.clone()) => {}
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            drop(capacity.evaluations.acquire_many(MAX_EVALUATIONS).await);
            // The last answers are still on their way out.
            tokio::time::sleep(Duration::from_millis(100)).await;
            Ok(())
        };
        let served: std::io::Result<()> = serving.await;
        served.context(|| format!("cannot listen on {address}"))
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, capacity: Arc<Capacity>) {
        let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(connection_permit) = connections.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                // Most likely the process is out of file descriptors, which passes.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (endpoints, capacity, hang_up) = (self.clone(), capacity.clone(), Arc::new(Notify::new()));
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

    async fn respond(
        &self,
        request: Request<Incoming>,
        capacity: &Capacity,
        hang_up: &Arc<Notify>,
    ) -> Result<Response<Full<Bytes>>, Infallible> {
        let line = format!("{} {}", request.method(), request.uri().path());
        let (status, content_type, body) = match self.answer(request, capacity).await {
            Ok(json) => (StatusCode::OK, "application/json", json),
            Err((status, text)) => (
                status,
                "text/plain; charset=utf-8",
                BudgetedBody { bytes: format!("{}\n", text.trim_end()).into(), budget: None },
            ),
        };
        if status.is_server_error() {
            self.notices
                .log(format!("{line}: {status}\n{}", String::from_utf8_lossy(&body.bytes).trim_end()));
        } else {
            self.notices.explain(format!("{line}: {status}"));
        }
        let mut response = Response::new(Full::from(reply::timed(body, hang_up.clone())));
        *response.status_mut() = status;
        response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
        response.headers_mut().insert(header::ALLOW, header::HeaderValue::from_static("POST"));
        Ok(response)
    }

    async fn answer(
        &self,
        request: Request<Incoming>,
        capacity: &Capacity,
    ) -> Result<BudgetedBody, HttpError> {
        let path = percent_encoding::percent_decode_str(request.uri().path()).decode_utf8_lossy();
        let file = self.routes.get(&*path).ok_or((StatusCode::NOT_FOUND, "no hook is served here".into()))?;
        if request.method() != Method::POST {
            return Err((StatusCode::METHOD_NOT_ALLOWED, "a hook takes only POST".into()));
        }
        let body = request::read_body(request.into_body(), &capacity.requests, self.timeout).await?;
        let _evaluation_permit = timeout(self.timeout, capacity.evaluations.acquire())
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
        if output.status.code() == Some(BAD_REQUEST.into()) {
            return Err((StatusCode::BAD_REQUEST, messages));
        } else if !output.status.success() {
            return Err(failed(if messages.is_empty() {
                format!("{file}: the evaluation ended ({})", output.status)
            } else {
                messages
            }));
        } else if !messages.is_empty() {
            self.notices.log(messages);
        }
        if output.stdout.len() > MAX_REPLY_BYTES {
            return Err(failed(format!(
                "{file}: the reply is over the limit of {} MiB",
                MAX_REPLY_BYTES >> 20
            )));
        }
        let budget = capacity.replies.take(output.stdout.len(), MAX_REPLY_WAIT).await?;
        Ok(BudgetedBody { bytes: output.stdout, budget })
    }
}
