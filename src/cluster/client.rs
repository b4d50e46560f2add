//! Builds the HTTP client, and builds it again when its credentials expire or its connection hangs.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::rt::TokioExecutor;
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use percent_encoding::percent_decode_str;
use rustls::sign::SingleCertAndKey;
use tokio::sync::Mutex;
use tower::util::MapErr;
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

use super::oidc::OidcLogin;
use super::{credentials, proxy};
use crate::base::tls::{Authorities, Trust};

/// Hands out the current HTTP client of one connection, and builds a new one when that is needed.
pub struct ClientProvider {
    config: Config,
    oidc: Option<Arc<OidcLogin>>,
    state: Mutex<ClientState>,
}

#[derive(Default)]
struct ClientState {
    /// The result of the last login. It is `None` if the next request must log in.
    login: Option<Result<Login, String>>,
    client: Option<Client>,
    /// How many clients have been built.
    generation: u64,
}

/// A client config whose credentials are a plain token or certificate.
struct Login {
    config: Config,
    expiry: Option<SystemTime>,
}

impl Login {
    fn has_expired(&self) -> bool {
        self.expiry.is_some_and(|expiry| expiry <= SystemTime::now())
    }
}

/// A client, numbered so that many requests that saw it fail replace it only once.
pub struct ClientHandle {
    pub client: Client,
    generation: u64,
}

/// A failure to connect through a proxy.
#[derive(Debug)]
pub struct ProxyError {
    /// The proxy's host and port, without its login.
    address: String,
    cause: BoxError,
}

impl ProxyError {
    pub fn new(address: &str, cause: impl Into<BoxError>) -> Self {
        Self { address: address.into(), cause: cause.into() }
    }
}

impl fmt::Display for ProxyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "through the proxy {}", self.address)
    }
}

impl std::error::Error for ProxyError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.cause)
    }
}

impl ClientProvider {
    pub fn new(config: Config, oidc: Option<Arc<OidcLogin>>) -> Self {
        Self { config, oidc, state: Mutex::default() }
    }

    /// The server's address, without a final slash.
    pub fn server(&self) -> String {
        self.config.cluster_url.to_string().trim_end_matches('/').into()
    }

    /// The current client. It logs in and builds one first, if there is none or the credentials have expired.
    pub async fn handle(&self) -> Result<ClientHandle, String> {
        let state = &mut *self.state.lock().await;
        if matches!(&state.login, Some(Ok(login)) if login.has_expired()) {
            state.login = None;
        }
        let login = match &state.login {
            Some(login) => login,
            None => {
                state.client = None;
                let login = self.log_in().await;
                state.login.insert(login)
            }
        };
        let client = match &state.client {
            Some(client) => client,
            None => {
                state.generation += 1;
                let login = login.as_ref().map_err(String::clone)?;
                let client =
                    build(&login.config).map_err(|error| format!("cannot set up the connection: {error}"))?;
                state.client.insert(client)
            }
        };
        Ok(ClientHandle { client: client.clone(), generation: state.generation })
    }

    async fn log_in(&self) -> Result<Login, String> {
        let credentials = credentials::obtain(&self.config.auth_info, self.oidc.clone()).await?;
        let mut config = self.config.clone();
        config.auth_info = credentials.user;
        Ok(Login { config, expiry: credentials.expiry })
    }

    /// Makes the next [`Self::handle`] open new connections, unless the `failed` client has been replaced already.
    pub async fn reconnect(&self, failed: &ClientHandle) {
        let mut state = self.state.lock().await;
        if state.generation == failed.generation {
            state.client = None;
        }
    }

    /// Makes the next [`Self::handle`] ask for credentials again. Gives false if they cannot change.
    pub async fn log_in_again(&self, failed: &ClientHandle) -> bool {
        let mut state = self.state.lock().await;
        if state.generation == failed.generation {
            state.login = None;
        }
        self.oidc.is_some() || credentials::can_renew(&self.config.auth_info)
    }
}

/// Builds a client that connects directly or through a proxy.
///
/// kube's own stack speaks only HTTP/1.1, so each request in flight would cost a TLS handshake.
fn build(config: &Config) -> Result<Client, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    // A proxy that the kubeconfig or a flag names is used whatever the environment says.
    let proxy = match &config.proxy_url {
        Some(named) => Some(named.clone()),
        None => proxy::from_environment(&config.cluster_url)?,
    };
    let Some(proxy) = proxy else { return build_over(tcp, config) };
    match proxy.scheme_str() {
        Some("socks5" | "socks5h") => build_over_socks(&proxy, tcp, config),
        _ => build_over_tunnel(&proxy, tcp, config),
    }
}

fn build_over_socks(proxy: &Uri, tcp: HttpConnector, config: &Config) -> Result<Client, BoxError> {
    let ProxyAuthority { address, login } = ProxyAuthority::of(proxy);
    let host = proxy.host().unwrap_or_default();
    let port = proxy.port_u16().unwrap_or(1080);
    let mut socks = SocksV5::new(format!("socks5://{host}:{port}").parse()?, tcp);
    if let Some(login) = login {
        socks = socks.with_auth(login.user, login.password);
    }
    build_over(MapErr::new(socks, move |error| ProxyError::new(&address, error)), config)
}

/// Builds a client that reaches the server by a `CONNECT` request to an HTTP or HTTPS proxy.
fn build_over_tunnel(proxy: &Uri, tcp: HttpConnector, config: &Config) -> Result<Client, BoxError> {
    let ProxyAuthority { address, login } = ProxyAuthority::of(proxy);
    let to_proxy = HttpsConnectorBuilder::new().with_tls_config(tls(config)?).https_or_http().enable_http1();
    let mut tunnel = Tunnel::new(proxy.clone(), to_proxy.wrap_connector(tcp));
    if let Some(ProxyLogin { user, password }) = login {
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        tunnel = tunnel.with_auth(format!("Basic {encoded}").parse()?);
    }
    build_over(MapErr::new(tunnel, move |error| ProxyError::new(&address, error)), config)
}

/// The `user:password@host:port` of a proxy's URL, taken apart.
struct ProxyAuthority {
    /// The host and port.
    address: String,
    login: Option<ProxyLogin>,
}

struct ProxyLogin {
    user: String,
    password: String,
}

impl ProxyAuthority {
    fn of(proxy: &Uri) -> Self {
        let authority = proxy.authority().map(|authority| authority.as_str()).unwrap_or_default();
        let Some((login, address)) = authority.rsplit_once('@') else {
            return Self { address: authority.into(), login: None };
        };
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let decode = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let login = ProxyLogin { user: decode(user), password: decode(password) };
        Self { address: address.into(), login: Some(login) }
    }
}

/// Builds a client on top of `connector`, with TLS, decompression and the user's credentials.
fn build_over<C>(connector: C, config: &Config) -> Result<Client, BoxError>
where
    HttpsConnector<C>: Connect + Clone + Send + Sync + 'static,
{
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls(config)?).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = name.try_into().map_err(|_| "the TLS server name is no host name")?;
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let connector = https.enable_all_versions().wrap_connector(connector);
    let http = legacy::Client::builder(TokioExecutor::new()).build::<_, Body>(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace.clone()))
}

/// The TLS settings of `config`: which servers to trust, and the client certificate if there is one.
fn tls(config: &Config) -> Result<rustls::ClientConfig, BoxError> {
    let trust = match &config.root_cert {
        _ if config.accept_invalid_certs => Trust::Anyone,
        None => Trust::System,
        Some(listed) => {
            let authorities = Authorities::new(listed.iter().cloned().map(Into::into).collect());
            Trust::Only(authorities.ok_or("the certificate authority holds no valid certificate")?)
        }
    };
    let mut tls = trust.client_config()?;
    if let Some(identity) = credentials::identity(&config.auth_info)? {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    Ok(tls)
}
