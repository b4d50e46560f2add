//! Talks to the API server. No other module knows kube.

mod client;
mod config;
mod conflict;
mod credentials;
mod discovery;
mod kubeconfig;
mod listing;
mod objects;
mod oidc;
mod page;
mod pinning;
mod proxy;
mod retry;
mod schemas;
mod throttle;
mod transport;
mod watch;

use std::collections::HashMap;
use std::sync::Arc;

pub use config::ConnectionOptions;
pub use conflict::{Attempt, Conflict};
pub use discovery::ApiCapabilities;
pub use listing::ListParams;
pub use objects::{DeleteParams, PostParams};
pub use page::{Page, PageItem};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
pub use pinning::{AmbiguousAddress, ClusterSelector};
pub use retry::Priority;
use serde_json::Value;
use tokio::sync::OnceCell;
pub use transport::Reply;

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

#[derive(Clone)]
pub struct Cluster {
    /// The namespace of `-n`, or else of the kubeconfig.
    pub namespace: String,
    pub server: String,
    pub context: Option<String>,
    pub concurrency: usize,
    connection_key: ConnectionKey,
    /// The UID of `kube-system`, once it has been asked for.
    uids: Arc<Memo<Option<String>>>,
    transport: transport::Transport,
    discovery: Arc<Memo<Arc<[discovery::ApiCapabilities]>>>,
    schemas: Arc<schemas::Schemas>,
}

impl Cluster {
    /// Reads the kubeconfig. No request is sent yet.
    pub fn new(options: &ConnectionOptions, notices: Notices, interrupt: Arc<Interrupt>) -> Result<Self> {
        let config::LoadedConfig { config, oidc, context, login } = config::load(options)?;
        let oidc = oidc.map(|(settings, store)| {
            oidc::OidcLogin::new(settings, store, options.request_timeout, notices.clone(), interrupt.clone())
        });
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let [cluster_name, user_name] = login;
        Ok(Self {
            namespace: config.default_namespace.clone(),
            connection_key: ConnectionKey { cluster_name, user_name, server: server.clone() },
            uids: Arc::default(),
            server,
            context,
            concurrency: options.concurrency,
            transport: transport::Transport::new(
                client::ClientProvider::new(config, oidc),
                options,
                notices,
                interrupt,
            ),
            discovery: Arc::default(),
            schemas: Arc::default(),
        })
    }

    pub fn connection_key(&self) -> ConnectionKey {
        self.connection_key.clone()
    }

    /// This context over the connection of `other`, which has the same key. They share discovery and the limit on requests.
    pub fn over_connection_of(self, other: &Self) -> Self {
        Self { namespace: self.namespace, context: self.context, ..other.clone() }
    }

    /// The same cluster, whose warnings and logged requests go to `notices`.
    pub fn with_notices(&self, notices: &Notices) -> Self {
        let mut cluster = self.clone();
        cluster.transport.notices = notices.clone();
        cluster
    }

    /// What is known of this cluster with no request: its address.
    pub fn info(&self) -> ClusterInfo {
        ClusterInfo { address: Some(self.server.clone()), ..ClusterInfo::default() }
    }

    /// The address, and the UID of `kube-system` if this user may read that. A connection asks once.
    pub async fn info_with_uid(&self, priority: Priority) -> Result<ClusterInfo, ApiError> {
        let read = async {
            let resource = ApiResource { namespaced: false, ..ApiResource::core("Namespace") }.into();
            let object_ref = ObjectRef { resource, namespace: String::new(), name: "kube-system".into() };
            let request =
                transport::Request { priority, ..transport::Request::get(objects::object_path(&object_ref)) };
            match self.transport.send_quietly(&request).await {
                Err(error) if error.is(403) || error.is(404) => Ok(None),
                reply => Ok(reply?.json::<Value>()?["metadata"]["uid"].as_str().map(String::from)),
            }
        };
        // A hasty attempt that has failed does not stand for a patient one.
        let attempt = if priority == Priority::Essential { "patient" } else { "hasty" };
        Ok(ClusterInfo { uid: self.uids.get(attempt, read).await?, ..self.info() })
    }

    /// Like [`Self::info_with_uid`], but a cluster that does not answer within the time for `need` is known by its address.
    pub async fn info_or_address(&self, priority: Priority) -> ClusterInfo {
        // The limit also covers a credential plugin that waits for someone to log in.
        match tokio::time::timeout(self.transport.time_limit(priority), self.info_with_uid(priority)).await {
            Ok(Ok(info)) => info,
            _ => self.info(),
        }
    }

    /// Lets requests be sent after the run has given up on a busy server, which may yet take other ones.
    pub fn try_again(&self) {
        self.transport.try_again();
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
    async fn get(&self, key: &str, fetch: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
        let cell = self.0.lock().entry(key.into()).or_default().clone();
        cell.get_or_init(|| fetch).await.clone()
    }

    fn forget(&self, key: &str) {
        self.0.lock().remove(key);
    }
}

/// `text` as one segment of a path, or one value of a query.
fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// `/api/v1` or `/apis/GROUP/VERSION`.
fn version_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}
