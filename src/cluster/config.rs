//! Finds the server and the credentials as kubectl does: flags, then kubeconfig files, then the pod.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kube::Config;
use kube::config::{self, AuthInfo, ExecAuthCluster};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{oidc, proxy};
use crate::base::diagnostic::{Context, Diagnostic, Failure, Result, did_you_mean};
use crate::format::json::{entries, text};
use crate::format::yaml;

const SERVICE_ACCOUNT_DIR: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

#[derive(Clone, Default)]
pub struct Options {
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
}

pub struct Loaded {
    pub config: Config,
    /// An `oidc` auth-provider, which is kept from kube.
    pub oidc: Option<(oidc::Settings, oidc::Store)>,
    pub context: Option<String>,
    /// The names of the cluster and the user.
    pub login: [Option<String>; 2],
}

pub fn load(options: &Options) -> Result<Loaded> {
    let files = Files::read(options)?;
    let context_name = options.context.as_deref().or(files.current_context());
    let context: Value = files.entry("context", context_name)?;
    let cluster_name = options.cluster.as_deref().or(context["cluster"].as_str());
    let mut cluster: config::Cluster = match files.entry("cluster", cluster_name) {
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
            return Err(Failure::new(format!("the kubeconfig's cluster `{name}` has no server")));
        }
        (cluster, user) = pod.as_ref().map(Pod::login).ok_or_else(|| {
            Diagnostic::new("no cluster is configured: no kubeconfig selects one, and this is not a pod")
                .hint("set KUBECONFIG, or pass --kubeconfig, --context or --server")
        })?;
    }
    // As in kubectl, a pod's namespace is the default even when a kubeconfig names the server.
    let namespace = options.namespace.clone().or_else(|| context["namespace"].as_str().map(String::from));
    let namespace = namespace.or_else(|| pod?.namespace());
    override_cluster(&mut cluster, options);
    override_user(&mut user, options);
    refuse_contradictions(&cluster, &user)?;
    let mut config = assemble(cluster, user, namespace)?;
    let provider = config.auth_info.auth_provider.take_if(|provider| provider.name == "oidc");
    let oidc = provider.zip(user_name).and_then(|(provider, name)| {
        let store = oidc::Store { file: files.find("user", name)?.0.clone(), user: name.into() };
        Some((oidc::Settings(provider.config), store))
    });
    let login = [cluster_name, user_name].map(|name| name.map(String::from));
    Ok(Loaded { config, oidc, context: context_name.map(String::from), login })
}

pub struct NamedContext {
    pub name: String,
    pub cluster: String,
    pub server: String,
    pub namespace: String,
}

pub fn contexts(options: &Options) -> Result<Vec<NamedContext>> {
    let files = Files::read(options)?;
    let in_force = files.all("context").map(|(_, entry)| entry).filter(|entry| {
        files.find("context", text(&entry["name"])).is_some_and(|(_, first)| std::ptr::eq(first, *entry))
    });
    let contexts = in_force.map(|entry| {
        let cluster = files.find("cluster", text(&entry["context"]["cluster"]));
        NamedContext {
            name: text(&entry["name"]).into(),
            cluster: text(&entry["context"]["cluster"]).into(),
            server: cluster.map_or("", |(_, cluster)| text(&cluster["cluster"]["server"])).into(),
            namespace: text(&entry["context"]["namespace"]).into(),
        }
    });
    Ok(contexts.collect())
}

/// The kubeconfig documents with their paths. The first to define a name wins.
///
/// kube's own reader takes an empty string for a setting, and quotes credentials in its errors.
struct Files(Vec<(PathBuf, Value)>);

impl Files {
    fn read(options: &Options) -> Result<Self> {
        let mut paths: Vec<_> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => env::split_paths(&list).collect(),
            None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
        };
        paths.retain(|path| !matches!(path.try_exists(), Ok(false)));
        let mut files = Vec::new();
        for path in options.kubeconfig.clone().map_or(paths, |path| vec![path]) {
            let cannot = || format!("cannot use the kubeconfig {}", path.display());
            for document in
                yaml::read(&crate::base::text::read_file(&path).context(cannot)?).context(cannot)?
            {
                let is_config = document.is_object() && matches!(text(&document["kind"]), "" | "Config");
                if !is_config && !document.is_null() {
                    return Err(Failure::new(format!("{}: it holds something else", cannot())));
                }
                files.push((path.clone(), document));
            }
        }
        Ok(Self(files))
    }

    fn current_context(&self) -> Option<&str> {
        self.0.iter().map(|(_, document)| text(&document["current-context"])).find(|name| !name.is_empty())
    }

    /// Each `context`, `cluster` or `user`, with its file.
    fn all(&self, what: &str) -> impl Iterator<Item = (&PathBuf, &Value)> {
        self.0.iter().flat_map(move |(path, document)| {
            entries(&document[format!("{what}s")]).iter().map(move |entry| (path, entry))
        })
    }

    fn find(&self, what: &str, name: &str) -> Option<(&PathBuf, &Value)> {
        self.all(what).find(|(_, entry)| entry["name"] == name)
    }

    /// The settings of the entry called `name`, or none if no name is given.
    fn entry<T: DeserializeOwned + Default>(&self, what: &str, name: Option<&str>) -> Result<T> {
        let Some(name) = name else { return Ok(T::default()) };
        let (path, entry) = self.find(what, name).ok_or_else(|| {
            let hint = did_you_mean(name, self.all(what).map(|(_, entry)| text(&entry["name"])));
            Diagnostic::new(format!("the kubeconfig has no {what} `{name}`")).maybe_hint(hint)
        })?;
        let settings = tidy(&entry[what], path.parent().unwrap_or(path));
        serde_json::from_value(settings).map_err(|error| {
            // The start of the message quotes the value, which may be a credential.
            let error = error.to_string();
            let expected = error.rsplit(", expected ").next().unwrap_or_default();
            let path = path.display();
            Failure::new(format!("the {what} `{name}` in {path} has a wrong value: expected {expected}"))
        })
    }
}

/// Settings as kubectl takes them: empty ones are unset, base64 may be wrapped, and paths start at `folder`.
fn tidy(settings: &Value, folder: &Path) -> Value {
    let beside = |path: &Value| folder.join(text(path)).to_string_lossy().into();
    let fields = settings.as_object().into_iter().flatten();
    let fields = fields.filter(|(_, value)| !value.is_null() && *value != "").map(|(key, value)| {
        let value = match key.as_str() {
            "exec" | "auth-provider" | "config" => tidy(value, folder),
            _ if !value.is_string() => value.clone(),
            "certificate-authority" | "client-certificate" | "client-key" | "tokenFile" => beside(value),
            "command" if text(value).contains('/') => beside(value),
            _ if key.ends_with("-data") => text(value).split_whitespace().collect::<String>().into(),
            _ => value.clone(),
        };
        (key.clone(), value)
    });
    Value::Object(fields.collect())
}

/// The pod that this process runs in.
struct Pod {
    server: String,
    /// The folder of its service account.
    account: String,
}

impl Pod {
    fn detect() -> Option<Self> {
        let (host, port) = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        let account = variable("KUBEMELD_SERVICE_ACCOUNT_DIR").unwrap_or(SERVICE_ACCOUNT_DIR.into());
        let has_token = Path::new(&account).join("token").exists();
        has_token.then(|| Self { server: format!("https://{host}:{port}"), account })
    }

    fn login(&self) -> (config::Cluster, AuthInfo) {
        let file = |name| Some(format!("{}/{name}", self.account));
        let server = Some(self.server.clone());
        (
            config::Cluster { server, certificate_authority: file("ca.crt"), ..Default::default() },
            AuthInfo { token_file: file("token"), ..Default::default() },
        )
    }

    fn namespace(&self) -> Option<String> {
        let from_file = || std::fs::read_to_string(format!("{}/namespace", self.account)).ok();
        let name = variable("POD_NAMESPACE").or_else(from_file)?;
        Some(name.trim().to_owned()).filter(|name| !name.is_empty())
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn replace<T: From<String>>(field: &mut Option<T>, flag: &Option<String>) {
    if let Some(value) = flag {
        *field = Some(value.clone().into());
    }
}

fn override_cluster(cluster: &mut config::Cluster, options: &Options) {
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
    if let Some(server) = cluster.server.as_mut().filter(|server| !server.contains("://")) {
        server.insert_str(0, "https://");
    }
    cluster.disable_compression = options.disable_compression.then_some(true).or(cluster.disable_compression);
}

fn override_user(user: &mut AuthInfo, options: &Options) {
    // Each flag also clears the fields that would outrank it.
    if options.token.is_some() {
        (user.token_file, user.auth_provider, user.username) = (None, None, None);
    }
    user.client_certificate_data.take_if(|_| options.client_certificate.is_some());
    user.client_key_data.take_if(|_| options.client_key.is_some());
    replace(&mut user.token, &options.token);
    replace(&mut user.username, &options.username);
    replace(&mut user.password, &options.password);
    replace(&mut user.client_certificate, &options.client_certificate);
    replace(&mut user.client_key, &options.client_key);
    replace(&mut user.impersonate, &options.as_user);
    replace(&mut user.impersonate_uid, &options.as_uid);
    for (key, value) in &options.as_extras {
        user.impersonate_user_extra
            .get_or_insert_default()
            .entry(key.clone())
            .or_default()
            .push(value.clone());
    }
    if !options.as_groups.is_empty() {
        user.impersonate_groups = Some(options.as_groups.clone());
    }
}

fn refuse_contradictions(cluster: &config::Cluster, user: &AuthInfo) -> Result<()> {
    let has_authority =
        cluster.certificate_authority.is_some() || cluster.certificate_authority_data.is_some();
    let refines_impersonation = user.impersonate_uid.is_some()
        || user.impersonate_groups.as_ref().is_some_and(|groups| !groups.is_empty())
        || user.impersonate_user_extra.as_ref().is_some_and(|extra| !extra.is_empty());
    Err(Failure::new(if has_authority && cluster.insecure_skip_tls_verify == Some(true) {
        "certificate-authority contradicts insecure-skip-tls-verify; give only one"
    } else if user.token.is_some() && user.username.is_some() {
        "a token contradicts a username and password; give only one"
    } else if refines_impersonation && user.impersonate.is_none() {
        "to impersonate a group, UID or extra attribute, also name a user with --as"
    } else {
        return Ok(());
    }))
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
            return Err(Failure::new("the certificate authority holds no PEM certificate"));
        }
        config.root_cert = Some(roots);
    }
    if let Some(plugin) = user.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = Some(loaded);
    }
    config.proxy_url = cluster.proxy_url.as_deref().map(proxy::address).transpose().map_err(Failure::new)?;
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
