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
pub use discovery::Served;
pub use listing::Listing;
pub use objects::{Removal, Write};
pub use page::{Page, PageItem};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
pub use pinning::Destination;
pub use retry::Need;
use tokio::sync::OnceCell;
pub use transport::Reply;

use crate::base::diagnostic::Result;
use crate::base::interrupt::Interrupt;
use crate::base::notice::Notices;
use crate::object::ApiError;

#[derive(Clone)]
pub struct Cluster {
    /// The namespace of `-n`, or else of the kubeconfig.
    pub namespace: String,
    pub server: String,
    pub context: Option<String>,
    pub concurrency: usize,
    /// The kubeconfig's names of the cluster and the user. Contexts that agree on these can share a connection.
    pub login: [Option<String>; 2],
    transport: transport::Transport,
    discovery: Arc<Memo<Arc<[discovery::Served]>>>,
    schemas: Arc<schemas::Schemas>,
}

impl Cluster {
    /// Reads the kubeconfig. No request is sent yet.
    pub fn new(options: &ConnectionOptions, notices: Notices, interrupt: Arc<Interrupt>) -> Result<Self> {
        let config::Loaded { config, oidc, context, login } = config::load(options)?;
        let oidc = oidc.map(|(settings, store)| {
            oidc::OidcLogin::new(settings, store, options.request_timeout, notices.clone(), interrupt.clone())
        });
        Ok(Self {
            namespace: config.default_namespace.clone(),
            server: config.cluster_url.to_string().trim_end_matches('/').into(),
            context,
            concurrency: options.concurrency,
            login,
            transport: transport::Transport::new(
                client::Clients::new(config, oidc),
                options,
                notices,
                interrupt,
            ),
            discovery: Arc::default(),
            schemas: Arc::default(),
        })
    }

    /// Goes through the connection of `other`, which has the same login, with its discovery and its limit on requests.
    pub fn share(self, other: &Self, notices: Notices) -> Self {
        let mut shared = Self { namespace: self.namespace, context: self.context, ..other.clone() };
        shared.transport.notices = notices;
        shared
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
