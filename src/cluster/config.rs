//! Finds the server and the credentials as kubectl does: flags, then kubeconfig files, then the pod.

use std::env;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kube::Config;
use kube::config::{self, AuthInfo, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext};

use crate::diagnostic::{Context, Diagnostic, Failure, Result, did_you_mean};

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

pub fn load(options: &Options) -> Result<Config> {
    let files = read_files(options)?;
    let context_name = options.context.as_ref().or(files.current_context.as_ref());
    let contexts = files.contexts.iter().map(|entry| (&entry.name, &entry.context));
    let context = choose("context", context_name, contexts)?;
    let clusters = files.clusters.iter().map(|entry| (&entry.name, &entry.cluster));
    let mut cluster = choose("cluster", options.cluster.as_ref().or(Some(&context.cluster)), clusters)?;
    let users = files.auth_infos.iter().map(|entry| (&entry.name, &entry.auth_info));
    let mut user = choose("user", options.user.as_ref().or(context.user.as_ref()), users)?;
    let mut namespace = options.namespace.clone().or(context.namespace).filter(|name| !name.is_empty());
    if cluster.server.is_none() && options.server.is_none() {
        let pod_namespace;
        (cluster, user, pod_namespace) = in_cluster().ok_or_else(|| {
            Diagnostic::new("no cluster is configured: no kubeconfig selects one, and this is not a pod")
                .hint("set KUBECONFIG, or pass --kubeconfig, --context or --server")
        })?;
        namespace = namespace.or(pod_namespace);
    }
    override_cluster(&mut cluster, options)?;
    override_user(&mut user, options);
    assemble(cluster, user, namespace)
}

fn read_files(options: &Options) -> Result<Kubeconfig> {
    let read = |path: &Path| {
        // A parse error goes on to quote the file, credentials and all.
        let first_line =
            |error: config::KubeconfigError| error.to_string().lines().next().unwrap_or_default().to_owned();
        Kubeconfig::read_from(path)
            .map_err(first_line)
            .context(|| format!("cannot use the kubeconfig {}", path.display()))
    };
    if let Some(path) = &options.kubeconfig {
        return read(path);
    }
    let paths: Vec<_> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).collect(),
        None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    paths.iter().filter(|path| path.exists()).try_fold(Kubeconfig::default(), |merged, path| {
        let mut next = read(path)?;
        next.current_context.take_if(|name| name.is_empty());
        merged.merge(next).context(|| format!("cannot merge the kubeconfig {}", path.display()))
    })
}

/// The entry called `name`, or an empty one if no name is given.
fn choose<'a, T: Clone + Default + 'a>(
    what: &str,
    name: Option<&String>,
    entries: impl Iterator<Item = (&'a String, &'a Option<T>)> + Clone,
) -> Result<T> {
    let Some(name) = name.filter(|name| !name.is_empty()) else { return Ok(T::default()) };
    let found =
        entries.clone().find(|entry| entry.0 == name).map(|entry| entry.1.clone().unwrap_or_default());
    found.ok_or_else(|| {
        let hint = did_you_mean(name, entries.map(|entry| entry.0.as_str()));
        Diagnostic::new(format!("the kubeconfig has no {what} `{name}`")).maybe_hint(hint).into()
    })
}

fn in_cluster() -> Option<(config::Cluster, AuthInfo, Option<String>)> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let (host, port) = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
    let host = if host.contains(':') { format!("[{host}]") } else { host };
    let folder = variable("KUBEMELD_SERVICE_ACCOUNT_DIR").unwrap_or(SERVICE_ACCOUNT_DIR.into());
    let token = Some(format!("{folder}/token")).filter(|path| Path::new(path).exists())?;
    let cluster = config::Cluster {
        server: Some(format!("https://{host}:{port}")),
        certificate_authority: Some(format!("{folder}/ca.crt")),
        ..Default::default()
    };
    let namespace =
        variable("POD_NAMESPACE").or_else(|| std::fs::read_to_string(format!("{folder}/namespace")).ok());
    Some((
        cluster,
        AuthInfo { token_file: Some(token), ..Default::default() },
        namespace.map(|name| name.trim().into()),
    ))
}

fn replace<T: From<String>>(field: &mut Option<T>, flag: &Option<String>) {
    if let Some(value) = flag {
        *field = Some(value.clone().into());
    }
}

fn override_cluster(cluster: &mut config::Cluster, options: &Options) -> Result<()> {
    if options.insecure_skip_tls_verify && options.certificate_authority.is_some() {
        return Err(Failure::new("--certificate-authority contradicts --insecure-skip-tls-verify"));
    }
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
    Ok(())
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

fn assemble(cluster: config::Cluster, user: AuthInfo, namespace: Option<String>) -> Result<Config> {
    let name = || String::from("chosen");
    let proxy = cluster.proxy_url.clone().filter(|url| !url.is_empty());
    let context = config::Context { cluster: name(), user: Some(name()), namespace, ..Default::default() };
    let mut config = Config::try_from(Kubeconfig {
        clusters: vec![NamedCluster { name: name(), cluster: Some(cluster), ..Default::default() }],
        auth_infos: vec![NamedAuthInfo { name: name(), auth_info: Some(user), ..Default::default() }],
        contexts: vec![NamedContext { name: name(), context: Some(context), ..Default::default() }],
        current_context: Some(name()),
        ..Default::default()
    })
    .context(|| "cannot use the cluster's settings".into())?;
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback =
        host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    // A proxy that is asked for by name overrides NO_PROXY; one from the environment never serves loopback.
    if proxy.is_some() || is_loopback {
        config.proxy_url =
            proxy.map(|url| url.parse()).transpose().context(|| "the proxy URL is malformed".into())?;
    }
    // Credentials never cross a network in the clear.
    if config.cluster_url.scheme_str() != Some("https") && !is_loopback {
        config.auth_info = AuthInfo::default();
    }
    // kube's own retries replay POSTs.
    config.default_retry = false;
    Ok(config)
}
