//! Builds the HTTP client, and builds it again when its credentials expire or its connection hangs.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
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

pub struct ClientProvider {
    config: Config,
    oidc: Option<Arc<OidcLogin>>,
    state: Mutex<ClientState>,
}

#[derive(Default)]
struct ClientState {
    /// The config with its credentials spelt out, and their expiry.
    login: Option<Result<(Config, Option<SystemTime>), String>>,
    client: Option<Client>,
    generation: u64,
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

    pub fn server(&self) -> String {
        self.config.cluster_url.to_string().trim_end_matches('/').into()
    }

    pub async fn handle(&self) -> Result<ClientHandle, String> {
        let state = &mut *self.state.lock().await;
        state.login.take_if(|login| matches!(login, Ok((_, Some(expiry))) if *expiry <= SystemTime::now()));
        let login = match &state.login {
            Some(login) => login,
            None => {
                state.client = None;
                let obtained = credentials::obtain(&self.config.auth_info, self.oidc.clone()).await;
                state.login.insert(obtained.map(|(user, expiry)| {
                    let mut config = self.config.clone();
                    config.auth_info = user;
                    (config, expiry)
                }))
            }
        };
        let client = match &state.client {
            Some(client) => client,
            None => {
                state.generation += 1;
                let built = build(&login.as_ref().map_err(String::clone)?.0);
                state.client.insert(built.map_err(|error| format!("cannot set up the connection: {error}"))?)
            }
        };
        Ok(ClientHandle { client: client.clone(), generation: state.generation })
    }

    /// Makes the next lease open new connections.
    pub async fn reconnect(&self, failed: &ClientHandle) {
        let state = &mut *self.state.lock().await;
        state.client.take_if(|_| state.generation == failed.generation);
    }

    /// Makes the next lease ask for credentials again. False if they cannot change.
    pub async fn log_in_again(&self, failed: &ClientHandle) -> bool {
        let state = &mut *self.state.lock().await;
        state.login.take_if(|_| state.generation == failed.generation);
        self.oidc.is_some() || credentials::can_renew(&self.config.auth_info)
    }
}

/// kube's own stack speaks only HTTP/1.1, so each request in flight would cost a TLS handshake.
fn build(config: &Config) -> Result<Client, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    // A proxy that is asked for by name always serves.
    let proxy = match &config.proxy_url {
        Some(named) => Some(named.clone()),
        None => proxy::from_environment(&config.cluster_url)?,
    };
    let Some(proxy) = proxy else { return build_over(tcp, config) };
    let authority = proxy.authority().map(|authority| authority.as_str()).unwrap_or_default();
    let (login, address) = authority.rsplit_once('@').map_or((None, authority), |(a, b)| (Some(a), b));
    let login = login.map(|login| {
        let (name, password) = login.split_once(':').unwrap_or((login, ""));
        [name, password].map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned())
    });
    let address = address.to_owned();
    if matches!(proxy.scheme_str(), Some("socks5" | "socks5h")) {
        let port = proxy.port_u16().unwrap_or(1080);
        let mut socks =
            SocksV5::new(format!("socks5://{}:{port}", proxy.host().unwrap_or_default()).parse()?, tcp);
        if let Some([name, password]) = login {
            socks = socks.with_auth(name, password);
        }
        return build_over(MapErr::new(socks, move |error| ProxyError::new(&address, error)), config);
    }
    let to_proxy = HttpsConnectorBuilder::new().with_tls_config(tls(config)?).https_or_http().enable_http1();
    let mut tunnel = Tunnel::new(proxy.clone(), to_proxy.wrap_connector(tcp));
    if let Some(login) = login {
        tunnel = tunnel.with_auth(format!("Basic {}", BASE64_STANDARD.encode(login.join(":"))).parse()?);
    }
    build_over(MapErr::new(tunnel, move |error| ProxyError::new(&address, error)), config)
}

fn build_over<C>(connector: C, config: &Config) -> Result<Client, BoxError>
where
    HttpsConnector<C>: Connect + Clone + Send + Sync + 'static,
{
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls(config)?).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = name.try_into().map_err(|_| "the TLS server name is no host name")?;
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let http = legacy::Client::builder(TokioExecutor::new())
        .build::<_, Body>(https.enable_all_versions().wrap_connector(connector));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace.clone()))
}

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
