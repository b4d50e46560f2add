//! Talks to the API server. No other module knows kube.

mod chart_reader;
mod client;
mod config;
mod conflict;
mod connection_failure;
mod credentials;
mod discovery;
mod fence;
mod kubeconfig;
pub mod lease;
mod listing;
mod objects;
mod oidc;
mod page;
mod pinning;
mod proxy;
mod reply;
mod retry;
mod schemas;
mod throttle;
mod transport;
mod watch;

use std::collections::HashMap;
use std::sync::Arc;

pub use chart_reader::ChartReader;
pub use config::ConnectionOptions;
pub use conflict::{Attempt, Conflict};
pub use discovery::ApiCapabilities;
pub use fence::{Fence, LEASE_DURATION, Loss};
pub use kubeconfig::contexts;
pub use listing::ListParams;
pub use objects::{DeleteParams, PostParams};
pub use page::{Page, PageItem};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
pub use pinning::{AmbiguousAddress, ClusterSelector, may_stand_for_context};
pub use reply::Reply;
pub use retry::Priority;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::base::diagnostic::Result;
use crate::base::interrupt::Interrupt;
use crate::base::notice::Notices;
use crate::object::{ApiError, ApiResource, ClusterInfo, ObjectRef};

/// What contexts must agree on to share a connection.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ConnectionKey {
    /// The name of the cluster's entry in the kubeconfig.
    pub cluster_name: Option<String>,
    user_name: Option<String>,
    server: String,
}

/// A connection to an API server, with the namespace and context that it is used in.
///
/// A clone shares the client, the throttle and the caches. The requests are in one file for each verb:
/// `objects`, `listing`, `watch`, `discovery` and `schemas`.
#[derive(Clone)]
pub struct Cluster {
    /// The namespace of `-n`, or else of the kubeconfig.
    pub namespace: String,
    pub server: String,
    pub context: Option<String>,
    /// The most requests that may be in flight at once.
    pub concurrency: usize,
    connection_key: ConnectionKey,
    /// The UID of `kube-system`, once it has been asked for.
    uids: Arc<Memo<Option<String>>>,
    /// The user's name, once it has been asked for.
    user_name: Arc<OnceCell<Option<String>>>,
    transport: transport::Transport,
    discovery: Arc<Memo<Arc<[discovery::ApiCapabilities]>>>,
    schemas: Arc<schemas::Schemas>,
}

impl Cluster {
    /// Reads the kubeconfig. No request is sent yet.
    pub fn new(options: &ConnectionOptions, notices: Notices, interrupt: Arc<Interrupt>) -> Result<Self> {
        let config::LoadedConfig { config, oidc, context, cluster_name, user_name } = config::load(options)?;
        let oidc_login = oidc.map(|config::OidcConfig { settings, store }| {
            oidc::OidcLogin::new(settings, store, options.request_timeout, notices.clone(), interrupt.clone())
        });
        let namespace = config.default_namespace.clone();
        let client_provider = client::ClientProvider::new(config, oidc_login);
        let server = client_provider.server();
        Ok(Self {
            namespace,
            connection_key: ConnectionKey { cluster_name, user_name, server: server.clone() },
            uids: Arc::default(),
            user_name: Arc::default(),
            server,
            context,
            concurrency: options.concurrency,
            transport: transport::Transport::new(client_provider, options, notices, interrupt),
            discovery: Arc::default(),
            schemas: Arc::default(),
        })
    }

    pub fn connection_key(&self) -> ConnectionKey {
        self.connection_key.clone()
    }

    /// Moves this context onto the connection of `other`, which has the same key.
    /// They share discovery and the throttle.
    pub fn over_connection_of(self, other: &Self) -> Self {
        Self { namespace: self.namespace, context: self.context, ..other.clone() }
    }

    /// A clone of this cluster whose warnings and logged requests go to `notices`.
    pub fn with_notices(&self, notices: &Notices) -> Self {
        let mut cluster = self.clone();
        cluster.transport.notices = notices.clone();
        cluster
    }

    /// A clone of this cluster that sends a write only while each of `fences` lets it.
    pub fn with_fences(&self, fences: Vec<Arc<Fence>>) -> Self {
        let mut cluster = self.clone();
        cluster.transport.fences = fences.into();
        cluster
    }

    /// The name under which the server knows this login, if it tells. It does so from Kubernetes 1.28 on.
    pub async fn user_name(&self) -> Option<String> {
        let ask = async || {
            let review =
                serde_json::json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
            let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews".into();
            let request = transport::Request::with_body(http::Method::POST, path, review.to_string().into());
            let request = transport::Request { priority: Priority::BestEffort, ..request };
            let review: Value = self.transport.send_quietly(&request).await.ok()?.json().ok()?;
            review["status"]["userInfo"]["username"].as_str().map(String::from)
        };
        self.user_name.get_or_init(ask).await.clone()
    }

    /// What is known of this cluster with no request: its address.
    pub fn info(&self) -> ClusterInfo {
        ClusterInfo { address: Some(self.server.clone()), ..ClusterInfo::default() }
    }

    /// The cluster's address, and the UID of `kube-system` if this user may read that. A connection asks once.
    pub async fn info_with_uid(&self, priority: Priority) -> Result<ClusterInfo, ApiError> {
        // The failure of a request with a low priority must not be remembered for an essential one.
        let memo_key = if priority == Priority::Essential { "essential" } else { "other" };
        let uid = self.uids.get(memo_key, self.fetch_uid(priority)).await?;
        Ok(ClusterInfo { uid, ..self.info() })
    }

    /// Reads the UID of `kube-system`. Gives `None` if that Namespace is missing or this user may not read it.
    async fn fetch_uid(&self, priority: Priority) -> Result<Option<String>, ApiError> {
        let resource = ApiResource { namespaced: false, ..ApiResource::core("Namespace") }.into();
        let object_ref = ObjectRef { resource, namespace: String::new(), name: "kube-system".into() };
        let request =
            transport::Request { priority, ..transport::Request::get(objects::object_path(&object_ref)) };
        let namespace: Value = match self.transport.send_quietly(&request).await {
            Err(error) if error.is(403) || error.is(404) => return Ok(None),
            reply => reply?.json()?,
        };
        Ok(namespace["metadata"]["uid"].as_str().map(String::from))
    }

    /// The result of [`Self::info_with_uid`], or only the address if that fails or takes longer than `priority` allows.
    pub async fn info_or_address(&self, priority: Priority) -> ClusterInfo {
        // The limit also covers a credential plugin that waits for someone to log in.
        let time_limit = self.transport.time_limit(priority);
        match tokio::time::timeout(time_limit, self.info_with_uid(priority)).await {
            Ok(Ok(info)) => info,
            _ => self.info(),
        }
    }

    /// Lets requests be sent after the run has given up on a busy server, which may yet take other ones.
    pub fn reset_circuit_breaker(&self) {
        self.transport.reset_circuit_breaker();
    }
}

/// Answers that are fetched once for each key, however many callers wait for them.
struct Memo<T>(Mutex<HashMap<String, Answer<T>>>);

type Answer<T> = Arc<OnceCell<Result<T, ApiError>>>;

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Memo<T> {
    /// The answer for `key`, which `fetch` gives if there is none yet. An error is remembered too.
    async fn get(&self, key: &str, fetch: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
        let cell = self.0.lock().entry(key.into()).or_default().clone();
        cell.get_or_init(|| fetch).await.clone()
    }

    fn forget(&self, key: &str) {
        self.0.lock().remove(key);
    }
}

/// Percent-encodes `text` as one segment of a path, or one value of a query.
fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The URL path of an API version: `/api/v1` or `/apis/GROUP/VERSION`.
fn version_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}
