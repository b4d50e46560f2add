//! Sends one request: throttled, timed, retried and logged.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Method, Response, header};
use http_body_util::BodyExt;
use kube::client::Body;
use parking_lot::Mutex;

use super::ConnectionOptions;
use super::client::{ClientHandle, ClientProvider};
use super::connection_failure::{describe, retryable_of};
use super::fence::Fence;
use super::reply::{Reply, retry_after};
use super::retry::{Attempts, CircuitBreaker, Priority, Retryable};
use super::throttle::Throttle;
use crate::base::interrupt::Interrupt;
use crate::base::notice::{Notice, Notices};
use crate::object::ApiError;

pub const MAX_REPLY_BYTES: usize = 256 << 20;
/// The status that stands for a reply past its request's `max_bytes`.
const TOO_LARGE: u16 = 413;

/// A request to the API server.
pub struct Request {
    pub method: Method,
    pub path: String,
    pub accept: &'static str,
    pub body: Bytes,
    /// The most bytes that the reply may have.
    pub max_bytes: usize,
    pub priority: Priority,
    /// Whether the request is dropped if the run is interrupted before its first attempt.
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

/// The failure of one attempt at a request.
struct AttemptError {
    error: ApiError,
    /// How the failure is retried, or `None` if another attempt would fail alike.
    retryable: Option<Retryable>,
}

/// Sends the requests of one connection. A clone shares everything but its notices and its fences.
#[derive(Clone)]
pub struct Transport {
    pub notices: Notices,
    server: String,
    client_provider: Arc<ClientProvider>,
    throttle: Arc<Throttle>,
    timeout: Duration,
    /// How many replies the server has sent in full, whatever their status.
    pub(super) answer_count: Arc<AtomicU64>,
    /// When the last successful reply came, and its time by the server's clock.
    pub(super) last_date: Arc<Mutex<Option<(Instant, jiff::Timestamp)>>>,
    /// This error is set once the server has stopped answering, so that waiting requests fail at once.
    unreachable_error: Arc<OnceLock<ApiError>>,
    /// This error is set once the server answers only that it is busy, so that waiting requests fail at once.
    overloaded_error: Arc<Mutex<Option<ApiError>>>,
    circuit_breaker: Arc<CircuitBreaker>,
    pub interrupt: Arc<Interrupt>,
    /// The fences of the Leases that this clone's writes depend on.
    pub fences: Arc<[Arc<Fence>]>,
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
            last_date: Arc::default(),
            unreachable_error: Arc::default(),
            overloaded_error: Arc::default(),
            circuit_breaker: Arc::default(),
            interrupt,
            fences: Arc::default(),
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

    /// Sends `request`, and leaves the server's warnings to the caller.
    ///
    /// Retrying a write is safe: the server rejects a second create or a stale update with a conflict.
    pub async fn send_quietly(&self, request: &Request) -> Result<Reply, ApiError> {
        let mut may_have_acted = false;
        let result = self.send_with_retries(request, &mut may_have_acted).await;
        result.map_err(|error| ApiError { may_have_acted, ..error })
    }

    /// Makes attempts at `request` until one succeeds or the retry policy gives up.
    /// It sets `may_have_acted` if an attempt may have taken effect unseen.
    async fn send_with_retries(
        &self,
        request: &Request,
        may_have_acted: &mut bool,
    ) -> Result<Reply, ApiError> {
        let time_limit = self.time_limit(request.priority);
        let counts_against_server = request.priority != Priority::BestEffort;
        let mut attempts = Attempts::default();
        let mut first_start = None;
        let mut logged_in_again = false;
        loop {
            let slot = self.throttle.acquire().await;
            if let Some(error) = self.given_up_error() {
                return Err(error);
            }
            if request.cancellable && first_start.is_none() && self.interrupt.is_requested() {
                return Err(ApiError::cancelled());
            }
            let handle = self.client_provider.handle().await.map_err(ApiError::unanswered)?;
            if request.method != Method::GET {
                self.await_fences().await?;
            }
            let started = *first_start.get_or_insert_with(Instant::now);
            let timeout = self.timeout.min(time_limit.saturating_sub(started.elapsed()));
            let outcome = self.attempt(&handle, request, timeout).await;

            let is_rate_limited = matches!(&outcome, Err(failure) if failure.error.is(429));
            slot.finish(counts_against_server && is_rate_limited);
            match &outcome {
                Ok(_) | Err(AttemptError { retryable: None, .. }) => self.circuit_breaker.reset(),
                Err(AttemptError { retryable: Some(Retryable::Busy(_)), .. }) if counts_against_server => {
                    self.circuit_breaker.add_busy_reply()
                }
                Err(_) => {}
            }

            let AttemptError { error, retryable } = match outcome {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            if error.is(401) && !logged_in_again && self.client_provider.log_in_again(&handle).await {
                logged_in_again = true;
                continue;
            }
            let Some(retryable) = retryable else { return Err(error) };
            if !error.is(429) && retryable != Retryable::NeverReached {
                *may_have_acted = true;
            }
            match attempts.after(retryable, started.elapsed()) {
                Some(wait) if started.elapsed() + wait < time_limit => tokio::time::sleep(wait).await,
                _ if counts_against_server => return Err(self.give_up(error, request.priority)),
                _ => return Err(error),
            }
        }
    }

    /// Waits until a write may be sent, and fails if a Lease is lost.
    async fn await_fences(&self) -> Result<(), ApiError> {
        for fence in self.fences.iter() {
            if !fence.await_open().await {
                return Err(ApiError::unanswered("this run has lost its lock"));
            }
        }
        Ok(())
    }

    /// Makes one attempt at `request`, ahead of the throttle, so that a run's other requests cannot delay its Lease.
    pub async fn send_at_once(&self, request: &Request, timeout: Duration) -> Result<Reply, ApiError> {
        let handle = self.client_provider.handle().await.map_err(ApiError::unanswered)?;
        let outcome = self.attempt(&handle, request, timeout.min(self.timeout)).await;
        if matches!(&outcome, Err(failure) if failure.error.is(401)) {
            self.client_provider.log_in_again(&handle).await;
        }
        outcome.map_err(|failure| failure.error)
    }

    /// The error with which the run has given up on the server, if it has.
    fn given_up_error(&self) -> Option<ApiError> {
        match self.unreachable_error.get() {
            Some(error) => Some(error.clone()),
            None => self.overloaded_error.lock().clone(),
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
        self.overloaded_error.lock().get_or_insert(ApiError::unanswered(message)).clone()
    }

    /// Lets requests be sent again after the run has given up on a busy server.
    pub fn reset_circuit_breaker(&self) {
        self.circuit_breaker.reset();
        *self.overloaded_error.lock() = None;
    }

    /// Opens a reply that does not end, such as a watch. It is not retried, and does not count in the throttle.
    pub async fn stream(&self, request: &Request) -> Option<Body> {
        let handle = self.client_provider.handle().await.ok()?;
        let Ok(Ok(reply)) = tokio::time::timeout(self.timeout, self.open(&handle, request)).await else {
            return None;
        };
        self.notices.send(Notice::Request(format!("GET {}: {}", request.path, reply.status().as_u16())));
        if reply.status().is_success() { Some(reply.into_body()) } else { None }
    }

    /// Sends `request` once, within `timeout`, and logs the outcome.
    async fn attempt(
        &self,
        handle: &ClientHandle,
        request: &Request,
        timeout: Duration,
    ) -> Result<Reply, AttemptError> {
        let started = Instant::now();
        let answers_before = self.answer_count.load(Ordering::Relaxed);
        let outcome = match tokio::time::timeout(timeout, self.exchange(handle, request)).await {
            Ok(outcome) => outcome,
            Err(_) => {
                self.client_provider.reconnect(handle).await;
                let timeout = humantime::format_duration(timeout);
                let message = format!("the server {} timed out: no answer within {timeout}", self.server);
                let silent = answers_before == self.answer_count.load(Ordering::Relaxed);
                Err(AttemptError {
                    error: ApiError::unanswered(message),
                    retryable: Some(Retryable::TimedOut { silent }),
                })
            }
        };
        let result = match &outcome {
            Ok(_) => "ok".into(),
            Err(AttemptError { error, .. }) => match error.code {
                Some(code) => code.to_string(),
                None => error.to_string(),
            },
        };
        let Request { method, path, .. } = request;
        let milliseconds = started.elapsed().as_millis();
        self.notices.send(Notice::Request(format!("{method} {path}: {result} in {milliseconds} ms")));
        outcome
    }

    /// Sends `request` once, and reads the whole reply.
    async fn exchange(&self, handle: &ClientHandle, request: &Request) -> Result<Reply, AttemptError> {
        let (head, mut stream) = self.open(handle, request).await?.into_parts();
        let mut body = Vec::new();
        while let Some(frame) = stream.frame().await {
            let frame = frame.map_err(|error| self.connection_failure(&error))?;
            if let Some(data) = frame.data_ref() {
                body.extend_from_slice(data);
            }
            if body.len() > request.max_bytes {
                let message =
                    format!("the server's reply is over the limit of {} KiB", request.max_bytes >> 10);
                let error = ApiError { code: Some(TOO_LARGE), message, ..ApiError::default() };
                return Err(AttemptError { error, retryable: None });
            }
        }
        self.answer_count.fetch_add(1, Ordering::Relaxed);
        if head.status.is_success() {
            let reply = Reply::new(&head.headers, body.into());
            *self.last_date.lock() = reply.date.map(|date| (Instant::now(), date));
            return Ok(reply);
        }
        let error = ApiError::from_reply(head.status.as_u16(), &body);
        let is_temporary = head.status == 429 || (head.status.is_server_error() && !error.is_permanent());
        let retry_after = retry_after(&head.headers);
        let retryable = if !is_temporary {
            None
        } else if error.is(503) && request.priority != Priority::Essential && retry_after.is_none() {
            Some(Retryable::Unavailable)
        } else {
            Some(Retryable::Busy(retry_after))
        };
        Err(AttemptError { error, retryable })
    }

    /// Sends `request` once, and waits only for the headers of the reply.
    async fn open(&self, handle: &ClientHandle, request: &Request) -> Result<Response<Body>, AttemptError> {
        let built = http::Request::builder()
            .method(&request.method)
            .uri(&request.path)
            .header(header::USER_AGENT, concat!("kubemeld/", env!("CARGO_PKG_VERSION")))
            .header(header::ACCEPT, request.accept)
            .header(header::CONTENT_TYPE, "application/json")
            .body(Body::from(request.body.clone()));
        let built = built.map_err(|error| AttemptError {
            error: ApiError::unanswered(format!("cannot form a request: {error}")),
            retryable: None,
        })?;
        handle.client.send(built).await.map_err(|error| self.connection_failure(&error))
    }

    fn connection_failure(&self, error: &kube::Error) -> AttemptError {
        let message = format!("cannot reach the server {}: {}", self.server, describe(error));
        let has_answered = self.answer_count.load(Ordering::Relaxed) > 0;
        AttemptError { error: ApiError::unanswered(message), retryable: retryable_of(error, has_answered) }
    }
}
