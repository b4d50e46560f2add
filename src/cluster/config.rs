//! Finds the server and the credentials as kubectl does: flags, then kubeconfig files, then the pod.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kube::Config;
use kube::config::{self, AuthInfo, ExecAuthCluster};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

use super::kubeconfig::Kubeconfigs;
use super::pinning::{self, AmbiguousAddress, ClusterSelector};
use super::{oidc, proxy};
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result};
use crate::format::json::text;

const SERVICE_ACCOUNT_DIR: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// The flags that choose a cluster, and say how to reach it and as whom. Most are kubectl's.
#[derive(Clone, Default)]
pub struct ConnectionOptions {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub namespace: Option<String>,
    pub server: Option<String>,
    pub certificate_authority: Option<String>,
    pub insecure_skip_tls_verify: bool,
    pub tls_server_name: Option<String>,
    pub proxy_url: Option<String>,
    pub disable_compression: bool,
    pub token: Option<String>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub as_user: Option<String>,
    pub as_uid: Option<String>,
    pub as_groups: Vec<String>,
    pub as_extras: Vec<(String, String)>,
    pub request_timeout: Duration,
    pub requests_per_second: Option<f64>,
    pub concurrency: usize,
    /// The kubeconfig files, once they have been read. Clones of these options share them.
    pub files: Arc<OnceLock<Result<Kubeconfigs>>>,
}

impl ConnectionOptions {
    /// These options without those that choose a cluster, or say how to reach it and as whom.
    pub fn kubeconfig_only(&self) -> Self {
        Self {
            kubeconfig: self.kubeconfig.clone(),
            request_timeout: self.request_timeout,
            requests_per_second: self.requests_per_second,
            concurrency: self.concurrency,
            files: self.files.clone(),
            ..Self::default()
        }
    }

    /// The address of the server that these options lead to.
    pub fn address(&self) -> Result<String> {
        Ok(load(self)?.config.cluster_url.to_string())
    }

    /// Chooses a context that leads to the cluster of `selector`, unless flags have chosen one.
    /// It also gives any other contexts that fit as well. No request is sent.
    pub fn for_selector(self, selector: &ClusterSelector) -> Result<(Self, Option<AmbiguousAddress>)> {
        let choice = pinning::choose_context(self, selector)?;
        Ok((choice.options, choice.ambiguous))
    }
}

/// What the flags, the kubeconfig and the pod say together.
pub struct LoadedConfig {
    pub config: Config,
    /// The user's `oidc` auth-provider, which is taken out of `config` so that kube does not run it.
    pub oidc: Option<OidcConfig>,
    pub context: Option<String>,
    /// The name of the cluster's entry in the kubeconfig.
    pub cluster_name: Option<String>,
    /// The name of the user's entry in the kubeconfig.
    pub user_name: Option<String>,
}

/// The settings of an `oidc` auth-provider, and the kubeconfig entry that new tokens are saved in.
pub struct OidcConfig {
    pub settings: oidc::ProviderSettings,
    pub store: oidc::Store,
}

/// Finds the server, the credentials and the default namespace for `options`.
pub fn load(options: &ConnectionOptions) -> Result<LoadedConfig> {
    let files = Kubeconfigs::of(options)?;
    let context_name = options.context.as_deref().or(files.current_context());
    let context: Value = files.entry("context", context_name)?;
    let cluster_name = options.cluster.as_deref().or(context["cluster"].as_str());
    let mut cluster: config::Cluster = match files.entry("cluster", cluster_name) {
        // With `--server`, the context may name a cluster that the kubeconfig lacks.
        Err(_) if options.server.is_some() && files.find("cluster", text(&context["cluster"])).is_none() => {
            files.entry("cluster", options.cluster.as_deref())?
        }
        found => found?,
    };
    let user_name = options.user.as_deref().or(context["user"].as_str());
    let mut user = files.entry("user", user_name)?;
    let pod = Pod::detect();
    if cluster.server.is_none() && options.server.is_none() {
        if let Some(name) = cluster_name {
            return Err(Errors::new(format!("the kubeconfig's cluster `{name}` has no server")));
        }
        let Some(pod) = &pod else {
            let error =
                Diagnostic::new("no cluster is configured: no kubeconfig selects one, and this is not a pod");
            return Err(error.hint("set KUBECONFIG, or pass --kubeconfig, --context or --server").into());
        };
        cluster = pod.cluster();
        user = pod.user();
    }
    let mut namespace = options.namespace.clone().or_else(|| context["namespace"].as_str().map(String::from));
    // As in kubectl, a pod's namespace is the default even when a kubeconfig names the server.
    if namespace.is_none()
        && let Some(pod) = &pod
    {
        namespace = pod.namespace();
    }
    override_cluster(&mut cluster, options);
    override_user(&mut user, options);
    refuse_contradictions(&cluster, &user)?;
    let mut config = assemble(cluster, user, namespace)?;
    let oidc = take_oidc_provider(&mut config.auth_info, user_name, files);
    Ok(LoadedConfig {
        config,
        oidc,
        context: context_name.map(String::from),
        cluster_name: cluster_name.map(String::from),
        user_name: user_name.map(String::from),
    })
}

/// Takes an `oidc` auth-provider out of `user`, if it has one.
fn take_oidc_provider(
    user: &mut AuthInfo,
    user_name: Option<&str>,
    files: &Kubeconfigs,
) -> Option<OidcConfig> {
    let provider = user.auth_provider.take_if(|provider| provider.name == "oidc")?;
    let user_name = user_name?;
    let entry = files.find("user", user_name)?;
    let store = oidc::Store { file: entry.file.into(), user: user_name.into() };
    Some(OidcConfig { settings: oidc::ProviderSettings(provider.config), store })
}

/// The pod that this process runs in.
struct Pod {
    server: String,
    /// The folder in which the pod's service account is mounted.
    account: String,
}

impl Pod {
    /// Gives `None` unless this process runs in a pod that has a service account token.
    fn detect() -> Option<Self> {
        let host = variable("KUBERNETES_SERVICE_HOST")?;
        let port = variable("KUBERNETES_SERVICE_PORT")?;
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        let account = variable("KUBEMELD_SERVICE_ACCOUNT_DIR").unwrap_or(SERVICE_ACCOUNT_DIR.into());
        if !Path::new(&account).join("token").exists() {
            return None;
        }
        Some(Self { server: format!("https://{host}:{port}"), account })
    }

    fn account_file(&self, name: &str) -> String {
        format!("{}/{name}", self.account)
    }

    fn cluster(&self) -> config::Cluster {
        config::Cluster {
            server: Some(self.server.clone()),
            certificate_authority: Some(self.account_file("ca.crt")),
            ..Default::default()
        }
    }

    fn user(&self) -> AuthInfo {
        AuthInfo { token_file: Some(self.account_file("token")), ..Default::default() }
    }

    fn namespace(&self) -> Option<String> {
        let name = match variable("POD_NAMESPACE") {
            Some(name) => name,
            None => std::fs::read_to_string(self.account_file("namespace")).ok()?,
        };
        match name.trim() {
            "" => None,
            name => Some(name.into()),
        }
    }
}

/// The value of an environment variable. An empty one counts as unset.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Sets `field` to the value of `flag`, if that flag is given.
fn replace<T: From<String>>(field: &mut Option<T>, flag: &Option<String>) {
    if let Some(value) = flag {
        *field = Some(value.clone().into());
    }
}

fn override_cluster(cluster: &mut config::Cluster, options: &ConnectionOptions) {
    if options.insecure_skip_tls_verify || options.certificate_authority.is_some() {
        cluster.insecure_skip_tls_verify = Some(options.insecure_skip_tls_verify);
        cluster.certificate_authority = options.certificate_authority.clone();
        cluster.certificate_authority_data = None;
    }
    if options.server.is_some() || options.tls_server_name.is_some() {
        cluster.tls_server_name = options.tls_server_name.clone();
    }
    replace(&mut cluster.server, &options.server);
    replace(&mut cluster.proxy_url, &options.proxy_url);
    if let Some(server) = &mut cluster.server
        && !server.contains("://")
    {
        server.insert_str(0, "https://");
    }
    if options.disable_compression {
        cluster.disable_compression = Some(true);
    }
}

fn override_user(user: &mut AuthInfo, options: &ConnectionOptions) {
    // Each flag also clears the fields that would outrank it.
    if options.token.is_some() {
        user.token_file = None;
        user.auth_provider = None;
        user.username = None;
    }
    if options.client_certificate.is_some() {
        user.client_certificate_data = None;
    }
    if options.client_key.is_some() {
        user.client_key_data = None;
    }
    replace(&mut user.token, &options.token);
    replace(&mut user.username, &options.username);
    replace(&mut user.password, &options.password);
    replace(&mut user.client_certificate, &options.client_certificate);
    replace(&mut user.client_key, &options.client_key);
    replace(&mut user.impersonate, &options.as_user);
    replace(&mut user.impersonate_uid, &options.as_uid);
    for (key, value) in &options.as_extras {
        let extras = user.impersonate_user_extra.get_or_insert_default();
        extras.entry(key.clone()).or_default().push(value.clone());
    }
    if !options.as_groups.is_empty() {
        user.impersonate_groups = Some(options.as_groups.clone());
    }
}

/// Fails if two of the settings cannot be used together.
fn refuse_contradictions(cluster: &config::Cluster, user: &AuthInfo) -> Result<()> {
    let has_authority =
        cluster.certificate_authority.is_some() || cluster.certificate_authority_data.is_some();
    let refines_impersonation = user.impersonate_uid.is_some()
        || user.impersonate_groups.as_ref().is_some_and(|groups| !groups.is_empty())
        || user.impersonate_user_extra.as_ref().is_some_and(|extra| !extra.is_empty());
    if has_authority && cluster.insecure_skip_tls_verify == Some(true) {
        return Err(Errors::new("certificate-authority contradicts insecure-skip-tls-verify; give only one"));
    }
    if user.token.is_some() && user.username.is_some() {
        return Err(Errors::new("a token contradicts a username and password; give only one"));
    }
    if refines_impersonation && user.impersonate.is_none() {
        return Err(Errors::new(
            "to impersonate a group, UID or extra attribute, also name a user with --as",
        ));
    }
    Ok(())
}

/// Fills in kube's `Config` by hand, since its own loader fails on many a `NO_PROXY` that kubectl takes.
fn assemble(cluster: config::Cluster, mut user: AuthInfo, namespace: Option<String>) -> Result<Config> {
    let server = cluster.server.as_deref().unwrap_or_default();
    let mut config = Config::new(server.parse().context(|| format!("`{server}` is no server address"))?);
    let loaded =
        ExecAuthCluster::try_from(&cluster).context(|| "cannot use the cluster's settings".into())?;
    if let Some(pem) = &loaded.certificate_authority_data {
        let roots: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().map(|root| root.to_vec()).collect();
        if roots.is_empty() {
            return Err(Errors::new("the certificate authority holds no PEM certificate"));
        }
        config.root_cert = Some(roots);
    }
    if let Some(plugin) = &mut user.exec
        && plugin.provide_cluster_info
    {
        plugin.cluster = Some(loaded);
    }
    if let Some(proxy_url) = &cluster.proxy_url {
        config.proxy_url = Some(proxy::address(proxy_url).map_err(Errors::new)?);
    }
    // Credentials never cross a network in the clear.
    let stays_local = proxy::is_loopback(&config.cluster_url) && config.proxy_url.is_none();
    if config.cluster_url.scheme_str() == Some("https") || stays_local {
        config.auth_info = user;
    }
    config.default_namespace = namespace.unwrap_or("default".into());
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.disable_compression = cluster.disable_compression == Some(true);
    config.tls_server_name = cluster.tls_server_name;
    Ok(config)
}
