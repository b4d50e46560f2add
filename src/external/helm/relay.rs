//! The read-only relay on loopback that helm takes for its cluster. helm so never has a credential, and never picks a cluster.
//!
//! helm reads discovery, renders the chart with its look-ups, and then checks the objects against the cluster: it reads
//! discovery again to map their kinds, and gets each object to see whose it is. kubemeld makes both checks itself, and
//! knows of kinds that the run will bring. So the relay lets helm's checks pass.

use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};

use super::ClusterReader;
use super::discovery::Discovery;
use crate::base::runtime;
use crate::object::{ApiError, ApiResource, ObjectRef, is_path_segment};

/// A relay for one run of helm. It stops when it is dropped.
pub struct Relay {
    /// The address to give helm. Its path is the token, since client-go sends no `Authorization` header without TLS.
    pub url: String,
    state: Arc<State>,
    server: JoinHandle<()>,
}

/// One call of `lookup`, and what the cluster has answered.
pub struct LookUp {
    /// What was asked for. The name is empty for a list.
    pub object_ref: ObjectRef,
    pub result: Result<Option<Value>, ApiError>,
}

struct State {
    token: String,
    reader: Arc<dyn ClusterReader>,
    discovery: Discovery,
    /// What the chart is told.
    for_chart: Aggregated,
    /// What helm is told when it maps the kinds of the rendered objects. It asks anew for each object.
    for_checks: Aggregated,
    /// How often helm has begun to read discovery.
    discovery_count: AtomicUsize,
    /// Whether the last request was for the resources of one API version, as the first of each look-up is.
    has_begun_look_up: AtomicBool,
    look_ups: Mutex<Vec<LookUp>>,
}

/// The documents at `/api` and `/apis`.
struct Aggregated {
    core: Bytes,
    groups: Bytes,
}

impl Aggregated {
    fn of(discovery: &Discovery) -> Self {
        Self { core: body_of(&discovery.aggregated(true)), groups: body_of(&discovery.aggregated(false)) }
    }
}

fn body_of(value: &Value) -> Bytes {
    value.to_string().into()
}

impl Relay {
    /// Starts a relay to the cluster of `reader`. helm's checks accept the `unserved_kinds` too.
    pub fn start(
        reader: Arc<dyn ClusterReader>,
        discovery: Discovery,
        unserved_kinds: &[ApiResource],
    ) -> io::Result<Self> {
        let mut for_checks = discovery.clone();
        for resource in unserved_kinds {
            for_checks.add(resource.clone());
        }
        let state = Arc::new(State {
            token: random_token()?,
            reader,
            for_chart: Aggregated::of(&discovery),
            for_checks: Aggregated::of(&for_checks),
            discovery,
            has_begun_look_up: AtomicBool::new(false),
            discovery_count: AtomicUsize::new(0),
            look_ups: Mutex::default(),
        });
        let listener = runtime::block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let url = format!("http://{}/{}", listener.local_addr()?, state.token);
        let server = runtime::spawn(serve(listener, state.clone()));
        Ok(Self { url, state, server })
    }

    /// Stops the relay, and gives the look-ups that the chart has made.
    pub fn finish(self) -> Vec<LookUp> {
        std::mem::take(&mut self.state.look_ups.lock())
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.server.abort();
    }
}

fn random_token() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(hex::encode(bytes))
}

/// Serves each connection in a task of its own. The tasks end with this one.
async fn serve(listener: TcpListener, state: Arc<State>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let state = state.clone();
        let service = hyper::service::service_fn(move |request| {
            let state = state.clone();
            async move { Ok::<_, Infallible>(state.respond(&request).await) }
        });
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

/// The body of a failure, as the API server would give it.
fn status_body(status: StatusCode) -> Bytes {
    let text = status.canonical_reason().unwrap_or_default();
    body_of(&json!({
        "kind": "Status", "apiVersion": "v1", "status": "Failure",
        "code": status.as_u16(), "reason": text.replace(' ', ""), "message": text,
    }))
}

/// The media type of aggregated discovery, in the version that `request` prefers, if it asks for that.
fn aggregated_type(request: &Request<Incoming>) -> Option<HeaderValue> {
    let preferred = request.headers().get(header::ACCEPT)?.to_str().ok()?.split(',').next()?;
    if preferred.contains("APIGroupDiscoveryList") { preferred.parse().ok() } else { None }
}

impl State {
    async fn respond(&self, request: &Request<Incoming>) -> Response<Full<Bytes>> {
        let (status, body) = match self.answer(request).await {
            Ok(body) => (StatusCode::OK, body),
            Err(status) => (status, status_body(status)),
        };
        let mut response = Response::new(Full::new(body));
        *response.status_mut() = status;
        let media_type = aggregated_type(request).unwrap_or(HeaderValue::from_static("application/json"));
        response.headers_mut().insert(header::CONTENT_TYPE, media_type);
        response
    }

    async fn answer(&self, request: &Request<Incoming>) -> Result<Bytes, StatusCode> {
        let mut decoded = Vec::new();
        for segment in request.uri().path().split('/').skip(1) {
            decoded.push(percent_decode_str(segment).decode_utf8_lossy());
        }
        let segments = Vec::from_iter(decoded.iter().map(AsRef::as_ref));
        let Some((token, path)) = segments.split_first() else { return Err(StatusCode::UNAUTHORIZED) };
        if *token != self.token {
            return Err(StatusCode::UNAUTHORIZED);
        }
        if request.method() != Method::GET {
            return Err(StatusCode::METHOD_NOT_ALLOWED);
        }

        let is_discovery = aggregated_type(request).is_some();
        if is_discovery && path == ["api"] {
            self.discovery_count.fetch_add(1, Ordering::SeqCst);
        }
        let is_checking = self.discovery_count.load(Ordering::SeqCst) > 1;
        let has_begun_look_up = self.has_begun_look_up.swap(false, Ordering::SeqCst);
        let aggregated = if is_checking { &self.for_checks } else { &self.for_chart };
        let (api_version, rest) = match path {
            ["version"] => return Ok(body_of(&json!(self.discovery.version))),
            ["api"] if is_discovery => return Ok(aggregated.core.clone()),
            ["apis"] if is_discovery => return Ok(aggregated.groups.clone()),
            ["api", version, rest @ ..] => (version.to_string(), rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return Err(StatusCode::NOT_FOUND),
        };
        if rest.is_empty() {
            self.has_begun_look_up.store(true, Ordering::SeqCst);
            if self.discovery.unavailable.contains(&api_version) {
                return Err(StatusCode::SERVICE_UNAVAILABLE);
            }
            return self
                .discovery
                .resource_list(&api_version)
                .map(|list| body_of(&list))
                .ok_or(StatusCode::NOT_FOUND);
        }
        // Both signs are needed, since a look-up that is wrongly told "not found" would make a new password.
        if is_checking && !has_begun_look_up {
            return Err(StatusCode::NOT_FOUND);
        }
        self.look_up(object_ref_at(&self.discovery, &api_version, rest)?).await
    }

    async fn look_up(&self, object_ref: ObjectRef) -> Result<Bytes, StatusCode> {
        let result = self.reader.look_up(&object_ref).await;
        let answer = match &result {
            Ok(Some(found)) => Ok(body_of(found)),
            Ok(None) => Err(StatusCode::NOT_FOUND),
            Err(_) => Err(StatusCode::FORBIDDEN),
        };
        self.look_ups.lock().push(LookUp { object_ref, result });
        answer
    }
}

/// The object or the list at `path`, which follows `api_version` in a URL. A subresource is refused.
fn object_ref_at(discovery: &Discovery, api_version: &str, path: &[&str]) -> Result<ObjectRef, StatusCode> {
    let (namespace, plural, name) = match *path {
        _ if !path.iter().all(|segment| is_path_segment(segment)) => return Err(StatusCode::BAD_REQUEST),
        ["namespaces", namespace, plural, name] => (namespace, plural, name),
        ["namespaces", namespace, plural] => (namespace, plural, ""),
        [plural, name] => ("", plural, name),
        [plural] => ("", plural, ""),
        _ => return Err(StatusCode::BAD_REQUEST),
    };
    let resource = discovery.resource(api_version, plural).ok_or(StatusCode::NOT_FOUND)?;
    if !resource.is_valid_in_url() || !(resource.namespaced || namespace.is_empty()) {
        return Err(StatusCode::BAD_REQUEST);
    }
    Ok(ObjectRef { resource: resource.clone().into(), namespace: namespace.into(), name: name.into() })
}
