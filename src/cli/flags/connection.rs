//! The flags that say which cluster to use, and as whom. They mean what they mean to kubectl.

use std::path::PathBuf;
use std::time::Duration;

use crate::cluster;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ConnectionFlags {
    /// The kubeconfig file, in place of KUBECONFIG and ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<String>,
    /// The kubeconfig context
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The namespace of objects that name none
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// The kubeconfig cluster, in place of the context's
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// The kubeconfig user, in place of the context's
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The API server's address
    #[arg(short, long, value_name = "URL")]
    server: Option<String>,
    /// A bearer token
    #[arg(long)]
    token: Option<String>,
    /// A name for basic authentication
    #[arg(long, value_name = "NAME")]
    username: Option<String>,
    /// A password for basic authentication
    #[arg(long)]
    password: Option<String>,
    /// A user to impersonate
    #[arg(long = "as", value_name = "USER")]
    as_user: Option<String>,
    /// A group to impersonate; repeatable
    #[arg(long, value_name = "GROUP")]
    as_group: Vec<String>,
    /// A UID to impersonate
    #[arg(long, value_name = "UID")]
    as_uid: Option<String>,
    /// An extra attribute to impersonate; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    as_user_extra: Vec<(String, String)>,
    /// The certificate authority that signed the server's certificate
    #[arg(long, value_name = "FILE")]
    certificate_authority: Option<String>,
    /// A client certificate
    #[arg(long, value_name = "FILE")]
    client_certificate: Option<String>,
    /// The client certificate's key
    #[arg(long, value_name = "FILE")]
    client_key: Option<String>,
    /// The name to expect in the server's certificate
    #[arg(long, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// Accept any server certificate
    #[arg(long)]
    insecure_skip_tls_verify: bool,
    /// An HTTP, HTTPS or SOCKS5 proxy
    #[arg(long, value_name = "URL")]
    proxy_url: Option<String>,
    /// Ask for uncompressed replies
    #[arg(long)]
    disable_compression: bool,
    /// How long to wait for one reply; 0 waits for ever
    #[arg(long, value_name = "DURATION", default_value = "35s", value_parser = duration)]
    request_timeout: Duration,
    /// The most requests to start in a second; 0 or less sets no limit
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    qps_limit: Option<f64>,
    /// The most requests in flight at once
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..=1000))]
    concurrency: u16,
}

/// Parses a duration such as `90s` or `1m30s`. A bare number is seconds. Zero means no limit, and gives a year, which is the most.
pub fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let duration = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => humantime::parse_duration(text)?,
    };
    Ok(if duration.is_zero() { YEAR } else { duration.min(YEAR) })
}

/// Parses a value `KEY=VALUE`.
pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

impl ConnectionFlags {
    /// Whether `-n` is given with no value, as an unset variable gives it.
    pub fn has_empty_namespace(&self) -> bool {
        self.namespace.as_deref() == Some("")
    }

    pub fn options(&self) -> cluster::ConnectionOptions {
        // Scripts pass `--context="$UNSET"`, which kubectl takes as no flag.
        let given = |flag: &Option<String>| flag.clone().filter(|value| !value.is_empty());
        cluster::ConnectionOptions {
            kubeconfig: given(&self.kubeconfig).map(PathBuf::from),
            context: given(&self.context),
            cluster: given(&self.cluster),
            user: given(&self.user),
            namespace: given(&self.namespace),
            server: given(&self.server),
            certificate_authority: given(&self.certificate_authority),
            insecure_skip_tls_verify: self.insecure_skip_tls_verify,
            tls_server_name: given(&self.tls_server_name),
            proxy_url: given(&self.proxy_url),
            disable_compression: self.disable_compression,
            token: given(&self.token),
            username: given(&self.username),
            password: given(&self.password),
            client_certificate: given(&self.client_certificate),
            client_key: given(&self.client_key),
            as_user: given(&self.as_user),
            as_uid: given(&self.as_uid),
            as_groups: self.as_group.clone(),
            as_extras: self.as_user_extra.clone(),
            request_timeout: self.request_timeout,
            requests_per_second: self.qps_limit.filter(|rate| *rate > 0.0),
            concurrency: self.concurrency.into(),
            files: Default::default(),
        }
    }
}
