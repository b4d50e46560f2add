//! Builds the HTTP client, and builds it again when its credentials expire or its connection hangs.

use std::time::SystemTime;

use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use tokio::sync::Mutex;
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

use super::credentials;

pub struct Clients {
    config: Config,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The config with its credentials spelt out, and their expiry.
    login: Option<Result<(Config, Option<SystemTime>), String>>,
    client: Option<Client>,
    generation: u64,
}

/// A client, numbered so that many requests that saw it fail replace it only once.
pub struct Lease {
    pub client: Client,
    generation: u64,
}

impl Clients {
    pub fn new(config: Config) -> Self {
        Self { config, state: Mutex::default() }
    }

    pub async fn lease(&self) -> Result<Lease, String> {
        let state = &mut *self.state.lock().await;
        state.login.take_if(|login| matches!(login, Ok((_, Some(expiry))) if *expiry <= SystemTime::now()));
        let login = match &state.login {
            Some(login) => login,
            None => {
                state.client = None;
                state.login.insert(credentials::obtain(&self.config.auth_info).await.map(|(user, expiry)| {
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
        Ok(Lease { client: client.clone(), generation: state.generation })
    }

    /// Makes the next lease open new connections.
    pub async fn reconnect(&self, failed: &Lease) {
        let state = &mut *self.state.lock().await;
        state.client.take_if(|_| state.generation == failed.generation);
    }

    /// Makes the next lease ask for credentials again. False if they cannot change.
    pub async fn log_in_again(&self, failed: &Lease) -> bool {
        let state = &mut *self.state.lock().await;
        state.login.take_if(|_| state.generation == failed.generation);
        credentials::can_renew(&self.config.auth_info)
    }
}

fn build(config: &Config) -> Result<Client, BoxError> {
    if config.proxy_url.is_some() {
        return Ok(Client::try_from(config.clone())?);
    }
    // kube's own stack speaks only HTTP/1.1, so each request in flight costs a TLS handshake.
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let mut tls =
        HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?).https_or_http();
    if let Some(name) = config.tls_server_name.clone().filter(|name| !name.is_empty()) {
        tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    let http = legacy::Client::builder(TokioExecutor::new())
        .build::<_, Body>(tls.enable_all_versions().wrap_connector(tcp));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace.clone()))
}
