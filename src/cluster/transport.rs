//! Sends one request: throttled, timed, retried and logged.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderMap, Method, Response, header};
use http_body_util::BodyExt;
use hyper_util::client::legacy;
use kube::client::Body;
use parking_lot::Mutex;
use serde::Deserialize;

use super::ConnectionOptions;
use super::client::{ClientHandle, ClientProvider, ProxyError};
use super::retry::{Attempts, CircuitBreaker, Priority, Retryable};
use super::throttle::Throttle;
use crate::base::diagnostic::root_cause;
use crate::base::error_chain::causes_of_type;
use crate::base::interrupt::Interrupt;
use crate::base::notice::{Notice, Notices};
use crate::base::tls;
use crate::object::ApiError;

pub const MAX_REPLY_BYTES: usize = 256 << 20;
/// The status that stands for a reply past its request's `max_bytes`.
const TOO_LARGE: u16 = 413;

pub struct Request {
    pub method: Method,
    pub path: String,
    pub accept: &'static str,
    pub body: Bytes,
    pub max_bytes: usize,
    pub priority: Priority,
    /// Whether it is dropped if the run is interrupted before its first attempt.
    pub cancellable: bool,
}

impl Request {
    pub fn get(path: String) -> Self {
        Self {
            method: Method::GET,
            path,
            accept: "application/json",
            body: Bytes::new(),
            max_bytes: MAX_REPLY_BYTES,
            priority: Priority::Essential,
            cancellable: false,
        }
    }

    pub fn with_body(method: Method, path: String, body: Bytes) -> Self {
        Self { method, body, ..Self::get(path) }
    }
}

pub struct Reply {
    pub body: Bytes,
    pub warnings: Vec<String>,
}

impl Reply {
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ApiError> {
        // The parser's own message may quote the reply.
        serde_json::from_slice(&self.body).map_err(|error| {
            ApiError::unanswered(format!(
                "the server's reply is not the JSON expected (at column {})",
                error.column()
            ))
        })
    }
}

/// A clone shares all but its notices.
#[derive(Clone)]
pub struct Transport {
    pub notices: Notices,
    server: String,
    client_provider: Arc<ClientProvider>,
    throttle: Arc<Throttle>,
    timeout: Duration,
    answer_count: Arc<AtomicU64>,
    /// Set once the server has stopped answering, so that waiting requests fail at once.
    unreachable_error: Arc<OnceLock<ApiError>>,
    /// The same, once it has answered only that it is busy.
    overloaded_error: Arc<Mutex<Option<ApiError>>>,
    circuit_breaker: Arc<CircuitBreaker>,
    pub interrupt: Arc<Interrupt>,
}

impl Transport {
    pub fn new(
        client_provider: ClientProvider,
        options: &ConnectionOptions,
        notices: Notices,
        interrupt: Arc<Interrupt>,
    ) -> Self {
        Self {
            notices,
            server: client_provider.server(),
            client_provider: client_provider.into(),
            throttle: Throttle::new(options.concurrency, options.requests_per_second).into(),
            timeout: options.request_timeout,
            answer_count: Arc::default(),
            unreachable_error: Arc::default(),
            overloaded_error: Arc::default(),
            circuit_breaker: Arc::default(),
            interrupt,
        }
    }

    /// How long all the attempts at a request may take.
    pub fn time_limit(&self, priority: Priority) -> Duration {
        priority.time(self.timeout)
    }

    /// Sends `request` and passes on the server's warnings.
    pub async fn send(&self, request: &Request) -> Result<Reply, ApiError> {
        let reply = self.send_quietly(request).await?;
        for warning in &reply.warnings {
            self.notices.warn(warning);
        }
        Ok(reply)
    }

    /// Repeating a write is safe: a second create or a stale update is refused with a conflict.
    pub async fn send_quietly(&self, request: &Request) -> Result<Reply, ApiError> {
        let mut may_have_acted = false;
        let result = self.send_with_retries(request, &mut may_have_acted).await;
        result.map_err(|error| ApiError { may_have_acted, ..error })
    }

    async fn send_with_retries(
        &self,
        request: &Request,
        may_have_acted: &mut bool,
    ) -> Result<Reply, ApiError> {
        let (mut attempts, mut first_start, mut logged_in_again) = (Attempts::default(), None, false);
        let (time, counts_against_server) =
            (request.priority.time(self.timeout), request.priority != Priority::Dispensable);
        loop {
            let slot = self.throttle.acquire().await;
            if let Some(error) =
                self.unreachable_error.get().cloned().or_else(|| self.overloaded_error().clone())
            {
                return Err(error);
            }
            if request.cancellable && first_start.is_none() && self.interrupt.is_requested() {
                return Err(ApiError::cancelled());
            }
            let handle = self.client_provider.handle().await.map_err(ApiError::unanswered)?;
            let started = *first_start.get_or_insert_with(Instant::now);
            let timeout = self.timeout.min(time.saturating_sub(started.elapsed()));
            let outcome = self.attempt(&handle, request, timeout).await;
            slot.finish(counts_against_server && matches!(&outcome, Err((error, _)) if error.is(429)));
            match &outcome {
                Ok(_) | Err((_, None)) => self.circuit_breaker.reset(),
                Err((_, Some(Retryable::Busy(_)))) if counts_against_server => {
                    self.circuit_breaker.add_busy_reply()
                }
                Err(_) => {}
            }
            let (error, retryable) = match outcome {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            if error.is(401) && !logged_in_again && self.client_provider.log_in_again(&handle).await {
                logged_in_again = true;
                continue;
            }
            let Some(retryable) = retryable else { return Err(error) };
            *may_have_acted |= !error.is(429) && retryable != Retryable::NeverReached;
            match attempts.after(retryable, started.elapsed()).filter(|wait| started.elapsed() + *wait < time)
            {
                Some(wait) => tokio::time::sleep(wait).await,
                None if counts_against_server => return Err(self.give_up(error, request.priority)),
                None => return Err(error),
            }
        }
    }

    /// The error of a request that has run out of attempts, which may end the whole run.
    fn give_up(&self, error: ApiError, priority: Priority) -> ApiError {
        if error.code.is_none() {
            return self.unreachable_error.get_or_init(|| error).clone();
        }
        if priority != Priority::Essential || !self.circuit_breaker.add_exhausted() {
            return error;
        }
        let message =
            format!("the server {} refuses every request, so the run gives up: {error}", self.server);
        self.overloaded_error().get_or_insert(ApiError::unanswered(message)).clone()
    }

    fn overloaded_error(&self) -> parking_lot::MutexGuard<'_, Option<ApiError>> {
        self.overloaded_error.lock()
    }

    pub fn try_again(&self) {
        self.circuit_breaker.reset();
        self.overloaded_error().take();
    }

    /// The body of a reply that goes on and on. It is not retried, and takes no place in the throttle.
    pub async fn stream(&self, request: &Request) -> Option<Body> {
        let handle = self.client_provider.handle().await.ok()?;
        let reply = tokio::time::timeout(self.timeout, self.open(&handle, request)).await.ok()?.ok()?;
        self.notices.send(Notice::Request(format!("GET {}: {}", request.path, reply.status().as_u16())));
        reply.status().is_success().then(|| reply.into_body())
    }

    async fn attempt(
        &self,
        handle: &ClientHandle,
        request: &Request,
        timeout: Duration,
    ) -> Result<Reply, (ApiError, Option<Retryable>)> {
        let (started, answer_count) = (Instant::now(), self.answer_count.load(Ordering::Relaxed));
        let outcome = match tokio::time::timeout(timeout, self.exchange(handle, request)).await {
            Ok(outcome) => outcome,
            Err(_) => {
                self.client_provider.reconnect(handle).await;
                let timeout = humantime::format_duration(timeout);
                let error = ApiError::unanswered(format!(
                    "the server {} timed out: no answer within {timeout}",
                    self.server
                ));
                Err((
                    error,
                    Some(Retryable::TimedOut {
                        silent: answer_count == self.answer_count.load(Ordering::Relaxed),
                    }),
                ))
            }
        };
        let result = match &outcome {
            Ok(_) => "ok".into(),
            Err((error, _)) => error.code.map_or_else(|| error.to_string(), |code| code.to_string()),
        };
        let Request { method, path, .. } = request;
        self.notices.send(Notice::Request(format!(
            "{method} {path}: {result} in {} ms",
            started.elapsed().as_millis()
        )));
        outcome
    }

    async fn exchange(
        &self,
        handle: &ClientHandle,
        request: &Request,
    ) -> Result<Reply, (ApiError, Option<Retryable>)> {
        let (head, mut stream) = self.open(handle, request).await?.into_parts();
        let mut body = Vec::new();
        while let Some(frame) = stream.frame().await {
            let frame = frame.map_err(|error| self.connection_failure(&error))?;
            body.extend_from_slice(frame.data_ref().map_or(&[][..], |data| data));
            if body.len() > request.max_bytes {
                let message =
                    format!("the server's reply is over the limit of {} KiB", request.max_bytes >> 10);
                return Err((ApiError { code: Some(TOO_LARGE), message, ..ApiError::default() }, None));
            }
        }
        self.answer_count.fetch_add(1, Ordering::Relaxed);
        if head.status.is_success() {
            return Ok(Reply { body: body.into(), warnings: warnings(&head.headers) });
        }
        let error = ApiError::from_reply(head.status.as_u16(), &body);
        let is_temporary = head.status == 429 || head.status.is_server_error() && !error.is_permanent();
        let retry_after =
            head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let retryable = if error.is(503) && request.priority != Priority::Essential && retry_after.is_none() {
            Retryable::Unavailable
        } else {
            Retryable::Busy(retry_after.map(Duration::from_secs))
        };
        Err((error, is_temporary.then_some(retryable)))
    }

    async fn open(
        &self,
        handle: &ClientHandle,
        request: &Request,
    ) -> Result<Response<Body>, (ApiError, Option<Retryable>)> {
        let built = http::Request::builder()
            .method(&request.method)
            .uri(&request.path)
            .header(header::USER_AGENT, concat!("kubemeld/", env!("CARGO_PKG_VERSION")))
            .header(header::ACCEPT, request.accept)
            .header(header::CONTENT_TYPE, "application/json")
            .body(Body::from(request.body.clone()))
            .map_err(|error| (ApiError::unanswered(format!("cannot form a request: {error}")), None))?;
        handle.client.send(built).await.map_err(|error| self.connection_failure(&error))
    }

    fn connection_failure(&self, error: &kube::Error) -> (ApiError, Option<Retryable>) {
        let message = format!("cannot reach the server {}: {}", self.server, describe(error));
        let has_answered = self.answer_count.load(Ordering::Relaxed) > 0;
        (ApiError::unanswered(message), retryable_of(error, has_answered))
    }
}

/// The cause of a failed exchange, after the proxy's address if no connection could be made through it.
fn describe(error: &kube::Error) -> String {
    let cause = root_cause(error);
    match causes_of_type::<ProxyError>(error).next() {
        Some(proxy) => format!("{proxy}: {cause}"),
        None => cause,
    }
}

/// How a failed exchange is retried, or `None` if another attempt would fail alike.
/// `has_answered` is whether the server has answered any request of this run.
fn retryable_of(error: &kube::Error, has_answered: bool) -> Option<Retryable> {
    if tls::is_certificate_error(error) || matches!(error, kube::Error::Auth(_)) {
        return None;
    }
    let could_not_connect = causes_of_type::<legacy::Error>(error).any(legacy::Error::is_connect);
    // A reset shows that something listens at the address.
    let was_reset =
        causes_of_type::<io::Error>(error).any(|error| error.kind() == io::ErrorKind::ConnectionReset);
    if could_not_connect && !was_reset && !has_answered {
        Some(Retryable::NeverReached)
    } else {
        Some(Retryable::ConnectionLost)
    }
}

/// The texts of headers such as `Warning: 299 - "text"`.
fn warnings(headers: &HeaderMap) -> Vec<String> {
    let text = |value: &http::HeaderValue| {
        let header = String::from_utf8_lossy(value.as_bytes());
        serde_json::Deserializer::from_str(&header[header.find('"')?..]).into_iter().next()?.ok()
    };
    headers.get_all(header::WARNING).iter().filter_map(text).collect()
}

#[cfg(test)]
mod tests {
    use std::io::ErrorKind::{ConnectionRefused, ConnectionReset};

    use hyper_util::rt::{TokioExecutor, TokioIo};
    use rstest::rstest;
    use rustls::{AlertDescription, CertificateError};
    use tokio::net::TcpStream;
    use tower::BoxError;

    use super::*;

    /// The error of a request whose connector fails with `cause`. No socket is opened.
    async fn connect_error(cause: BoxError) -> kube::Error {
        let cause = Arc::new(Mutex::new(Some(cause)));
        let connector = tower::service_fn(move |_: http::Uri| {
            std::future::ready(Err::<TokioIo<TcpStream>, _>(cause.lock().take().unwrap()))
        });
        let client = legacy::Client::builder(TokioExecutor::new()).build::<_, Body>(connector);
        let request = http::Request::get("https://server.test").body(Body::empty()).unwrap();
        kube::Error::Service(client.request(request).await.unwrap_err().into())
    }

    /// Wraps `error` twice, as tokio-rustls and then hyper-rustls do.
    fn in_handshake(error: rustls::Error) -> io::Error {
        io::Error::other(io::Error::new(io::ErrorKind::InvalidData, error))
    }

    #[rstest]
    #[case::refused(ConnectionRefused.into(), Some(Retryable::NeverReached))]
    #[case::reset(ConnectionReset.into(), Some(Retryable::ConnectionLost))]
    #[case::reset_in_handshake(
        io::Error::other(io::Error::from(ConnectionReset)),
        Some(Retryable::ConnectionLost)
    )]
    #[case::untrusted(in_handshake(CertificateError::UnknownIssuer.into()), None)]
    #[case::alert(
        in_handshake(rustls::Error::AlertReceived(AlertDescription::InternalError)),
        Some(Retryable::NeverReached)
    )]
    #[case::misleading_words(io::Error::other("reset the certificate"), Some(Retryable::NeverReached))]
    #[tokio::test]
    async fn the_type_of_a_cause_decides_on_retries(
        #[case] cause: io::Error,
        #[case] expected: Option<Retryable>,
        #[values(false, true)] has_proxy: bool,
    ) {
        let cause = if has_proxy { ProxyError::new("proxy.test:3128", cause).into() } else { cause.into() };
        assert_eq!(retryable_of(&connect_error(cause).await, false), expected);
    }

    #[tokio::test]
    async fn a_server_that_has_answered_counts_as_reached() {
        let error = connect_error(io::Error::from(ConnectionRefused).into()).await;
        assert_eq!(retryable_of(&error, true), Some(Retryable::ConnectionLost));
    }

    #[tokio::test]
    async fn a_proxy_is_named_before_the_cause() {
        let cause = ProxyError::new("proxy.test:3128", io::Error::from(ConnectionRefused));
        let error = connect_error(cause.into()).await;
        assert_eq!(describe(&error), "through the proxy proxy.test:3128: connection refused");
    }
}
