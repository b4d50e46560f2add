//! What a config pulls in from outside: URLs, OCI bundles, image digests, Helm charts and kustomizations.
//! Nothing here is set up until a config uses it. Errors are plain text, to which the evaluator adds a position.

pub mod bundle;
mod cache;
pub mod checkout;
pub mod ci;
pub mod commit_order;
pub mod git;
pub mod helm;
mod http;
pub mod image;
pub mod kustomize;
pub mod local_files;
pub mod lock;
pub mod opened;
pub mod origin_history;
mod pinned;
mod program;
pub mod registry;
pub mod removals;
pub mod sops;
pub mod temp_checkout;
pub mod vendor;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use image::ImageName;
use parking_lot::Mutex;
pub use pinned::{Fetcher, is_remote, without_login};
use registry::Registry;
use serde_json::Value;

use crate::base::digest::sha256;
use crate::base::runtime;
use crate::format::yaml;

/// The most that one URL, or one layer of a bundle, may hold.
const MAX_DOWNLOAD_BYTES: usize = 64 << 20;

const NOT_CACHED: &str = "it is not in the cache, and --offline forbids fetching it";

/// The value of `--resolve-images`.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum ImageLookup {
    /// Only complete each name
    #[default]
    Noop,
    /// Ask the registry for each image's digest
    Registry,
}

/// The value of `--resolve-images-error`.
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

/// The flags that say how things from outside are fetched.
#[derive(Clone, Copy, Default)]
pub struct ExternalSettings {
    pub offline: bool,
    pub insecure_registry: bool,
    pub images: ImageLookup,
    pub on_image_error: OnImageError,
    /// How long one request may take. A program such as helm may take a few times as long.
    pub timeout: Duration,
    /// Whether to ignore any lock, and note what is fetched for a new one.
    pub locking: bool,
}

/// Fetches and runs what one rendering needs from outside. Each distinct thing is fetched or run once, on any thread.
#[derive(Default)]
pub struct External {
    pub settings: ExternalSettings,
    pub helm: Arc<helm::Helm>,
    sops: Arc<sops::Sops>,
    files: BlockingMemo<String, Option<Arc<[u8]>>>,
    bundles: BlockingMemo<String, Arc<bundle::Bundle>>,
    digests: BlockingMemo<String, String>,
    registries: BlockingMemo<String, Registry>,
    locks: BlockingMemo<PathBuf, Option<Arc<pinned::LockFile>>>,
    kustomizations: BlockingMemo<(OsString, yaml::Flavour), Arc<Value>>,
    decrypted_kustomizations: BlockingMemo<(PathBuf, yaml::Flavour), Arc<Value>>,
    fetched: Mutex<lock::Lock>,
}

impl External {
    pub fn new(settings: ExternalSettings, sops: Arc<sops::Sops>) -> Arc<Self> {
        let helm = helm::Helm::new(settings.timeout).into();
        Arc::new(Self { settings, helm, sops, ..Self::default() })
    }

    /// A copy with the same settings, which fetches and runs everything again.
    ///
    /// It remembers only what was decrypted, and the charts, whose generated values are expected to differ.
    pub fn afresh(&self) -> Arc<Self> {
        Arc::new(Self {
            settings: self.settings,
            sops: self.sops.clone(),
            helm: self.helm.clone(),
            ..Self::default()
        })
    }

    /// A copy that runs helm again, and repeats nothing else.
    pub fn with_charts_afresh(&self) -> Arc<Self> {
        Arc::new(Self {
            settings: self.settings,
            helm: self.helm.afresh().into(),
            sops: self.sops.clone(),
            files: self.files.clone(),
            bundles: self.bundles.clone(),
            digests: self.digests.clone(),
            kustomizations: self.kustomizations.clone(),
            decrypted_kustomizations: self.decrypted_kustomizations.clone(),
            ..Self::default()
        })
    }

    /// A copy that ignores any lock, and notes what is fetched for a new lock.
    pub fn for_locking(&self) -> Arc<Self> {
        Self::new(ExternalSettings { locking: true, ..self.settings }, self.sops.clone())
    }

    /// Everything fetched so far, as a lock.
    pub fn fetched(&self) -> lock::Lock {
        self.fetched.lock().clone()
    }

    /// Builds a kustomization into a list of objects, and decrypts none of its files.
    /// `location` is an absolute path or a URL, and so never looks like a flag.
    pub fn kustomize(&self, location: &OsStr, rules: yaml::Flavour) -> Result<Arc<Value>, String> {
        let build = || kustomize::build(location, rules, self.settings.timeout).map(Arc::new);
        self.kustomizations.get((location.into(), rules), build)
    }

    /// Builds the kustomization in `folder`, whose path has no link, with its encrypted files decrypted.
    pub fn kustomize_decrypted(&self, folder: &Path, rules: yaml::Flavour) -> Result<Arc<Value>, String> {
        let build =
            || kustomize::build_decrypted(folder, &self.sops, rules, self.settings.timeout).map(Arc::new);
        self.decrypted_kustomizations.get((folder.into(), rules), build)
    }

    /// The documents of an encrypted input file.
    pub fn decrypt(&self, text: &str) -> Result<Arc<[Value]>, String> {
        self.sops.decrypt(text, self.settings.timeout)
    }

    /// The documents of an encrypted file of values, for the Jsonnet function `decrypt`.
    pub fn decrypt_values(&self, text: &str) -> Result<Arc<[Value]>, String> {
        self.sops.decrypt_values(text, self.settings.timeout)
    }

    /// The content that a file had before it was encrypted, for the Jsonnet function `decryptBase64`.
    pub fn decrypt_content(&self, text: &str) -> Result<Arc<[u8]>, String> {
        self.sops.decrypt_content(text, false, self.settings.timeout)
    }

    /// Uploads the blobs, and then the manifest that names them. Gives the manifest's digest.
    pub fn push(&self, image: &ImageName, blobs: Vec<Vec<u8>>, manifest: Vec<u8>) -> Result<String, String> {
        let registry = self.registry(image)?;
        let digest = digest_of(&manifest);
        for blob in blobs {
            self.run_request(registry.upload_blob(image, blob))?;
        }
        self.run_request(registry.upload_manifest(image, manifest))?;
        Ok(digest)
    }

    /// The registry of `image`. The first use of each finds its logins and asks how to log in.
    fn registry(&self, image: &ImageName) -> Result<Registry, String> {
        let host = &image.registry;
        self.registries.get(host.clone(), || {
            // A credential helper may wait for the user, so it runs outside the timeout.
            let logins = registry::find_logins(host)?;
            self.run_request(Registry::open(host, self.settings.insecure_registry, logins))
        })
    }

    /// Runs a request to its end, within the timeout.
    fn run_request<T>(&self, request: impl Future<Output = Result<T, String>>) -> Result<T, String> {
        let timeout = self.settings.timeout;
        match block_on(timeout, request) {
            Some(result) => result,
            None => Err(format!(
                "timed out after {}; --request-timeout sets that",
                humantime::format_duration(timeout)
            )),
        }
    }
}

/// Runs `work` to its end, or gives `None` if it takes longer than `limit`.
fn block_on<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    runtime::block_on(async { tokio::time::timeout(limit, work).await.ok() })
}

type Remembered<V> = Arc<OnceLock<Result<V, String>>>;

/// Results that are computed once for each key. Other threads that want the same key wait for it.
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
    fn get(&self, key: K, compute: impl FnOnce() -> Result<V, String>) -> Result<V, String> {
        let answer = self.0.lock().entry(key).or_default().clone();
        answer.get_or_init(compute).clone()
    }
}

/// The digest of `content` as OCI writes it: `sha256:…`.
fn digest_of(content: &[u8]) -> String {
    format!("sha256:{}", sha256(content))
}
