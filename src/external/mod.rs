//! What a config pulls in from outside: URLs, OCI bundles, image digests, Helm charts and kustomizations.
//! Nothing here is set up until a config uses it. Errors are plain text, for the evaluator to place.

pub mod bundle;
mod cache;
pub mod checkout;
pub mod git;
pub mod helm;
mod http;
pub mod image;
pub mod kustomize;
pub mod lock;
pub mod opened;
pub mod origin_history;
mod pinned;
mod program;
pub mod registry;
pub mod sops;
pub mod temp_checkout;
pub mod vendoring;

use std::collections::HashMap;
use std::hash::Hash;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
pub use pinned::{Fetcher, is_remote, without_login};
use serde_json::Value;

use crate::base::digest::sha256;
use crate::base::runtime;
use crate::format::yaml;

/// The most that one URL, or one layer of a bundle, may hold.
const MAX_DOWNLOAD_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum ImageLookup {
    /// Only complete each name
    #[default]
    Noop,
    /// Ask the registry for each image's digest
    Registry,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum OnImageError {
    /// Keep the tag
    Ignore,
    /// Keep the tag, with a warning
    Warn,
    /// Fail
    #[default]
    #[value(alias = "report")]
    Error,
}

#[derive(Clone, Copy, Default)]
pub struct ExternalSettings {
    pub offline: bool,
    pub insecure_registry: bool,
    pub images: ImageLookup,
    pub on_image_error: OnImageError,
    pub timeout: Duration,
    /// Whether to ignore any lock, and note what is fetched for a new one.
    pub locking: bool,
}

/// One rendering's dealings with the outside. Each distinct thing is fetched or run once, on any thread.
#[derive(Default)]
pub struct External {
    pub settings: ExternalSettings,
    pub capabilities: helm::Capabilities,
    sops: Arc<sops::Sops>,
    files: BlockingMemo<String, Option<Arc<[u8]>>>,
    bundles: BlockingMemo<String, Arc<bundle::Bundle>>,
    digests: BlockingMemo<String, String>,
    registries: BlockingMemo<String, registry::Registry>,
    locks: BlockingMemo<PathBuf, Option<Arc<(PathBuf, lock::Lock)>>>,
    charts: Arc<BlockingMemo<helm::ChartKey, Arc<Value>>>,
    kustomizations: BlockingMemo<(String, yaml::Flavour), Arc<Value>>,
    fetched: Mutex<lock::Lock>,
}

impl External {
    pub fn new(settings: ExternalSettings, sops: Arc<sops::Sops>) -> Arc<Self> {
        Arc::new(Self { settings, sops, ..Self::default() })
    }

    /// One with the same settings, that remembers only what was decrypted and the charts, whose generated values are no fault.
    pub fn afresh(&self) -> Arc<Self> {
        Arc::new(Self {
            settings: self.settings,
            capabilities: self.capabilities.clone(),
            sops: self.sops.clone(),
            charts: self.charts.clone(),
            ..Self::default()
        })
    }

    /// One that ignores any lock, and notes what is fetched for a new one.
    pub fn for_locking(&self) -> Arc<Self> {
        Self::new(ExternalSettings { locking: true, ..self.settings }, self.sops.clone())
    }

    /// Everything fetched so far, as a lock.
    pub fn fetched(&self) -> lock::Lock {
        self.fetched.lock().clone()
    }

    /// Runs a request to its end, within the timeout.
    fn finish<T>(&self, request: impl Future<Output = Result<T, String>>) -> Result<T, String> {
        let timeout = self.settings.timeout;
        block_on(timeout, request).ok_or_else(|| {
            format!("timed out after {}; --request-timeout sets that", humantime::format_duration(timeout))
        })?
    }
}

/// Runs `work` to its end. `None` if it takes longer than `limit`.
fn block_on<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    runtime::block_on(async { tokio::time::timeout(limit, work).await.ok() })
}

type Remembered<V> = Arc<OnceLock<Result<V, String>>>;

struct BlockingMemo<K, V>(Mutex<HashMap<K, Remembered<V>>>);

impl<K, V> Default for BlockingMemo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone, V> Clone for BlockingMemo<K, V> {
    fn clone(&self) -> Self {
        Self(self.0.lock().clone().into())
    }
}

impl<K: Eq + Hash, V: Clone> BlockingMemo<K, V> {
    fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    fn keys(&self) -> Vec<K>
    where
        K: Clone,
    {
        self.0.lock().keys().cloned().collect()
    }

    fn get(&self, key: K, compute: impl FnOnce() -> Result<V, String>) -> Result<V, String> {
        let answer = self.0.lock().entry(key).or_default().clone();
        answer.get_or_init(compute).clone()
    }
}

/// `sha256:…`, as OCI writes it.
fn digest_of(content: &[u8]) -> String {
    format!("sha256:{}", sha256(content))
}
