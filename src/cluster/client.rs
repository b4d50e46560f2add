//! Builds the HTTP client, and builds it again when its credentials expire or its connection hangs.

use std::net::IpAddr;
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
use kube::config::AuthInfo;
use kube::{Client, Config};
use percent_encoding::percent_decode_str;
use rustls::sign::SingleCertAndKey;
use tokio::sync::Mutex;
use tower::util::MapErr;
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

use super::credentials;
use crate::base::diagnostic::root_cause;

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

/// kube's own stack speaks only HTTP/1.1, so each request in flight would cost a TLS handshake.
fn build(config: &Config) -> Result<Client, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let Some(proxy) = proxy_for(config)? else { return build_over(tcp, config) };
    let authority = proxy.authority().map(|authority| authority.as_str()).unwrap_or_default();
    let (login, address) = authority.rsplit_once('@').map_or((None, authority), |(a, b)| (Some(a), b));
    let login = login.map(|login| {
        let (name, password) = login.split_once(':').unwrap_or((login, ""));
        [name, password].map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned())
    });
    let address = address.to_owned();
    let blame = move |error: &(dyn std::error::Error + 'static)| {
        BoxError::from(format!("through the proxy {address}: {}", root_cause(error)))
    };
    if matches!(proxy.scheme_str(), Some("socks5" | "socks5h")) {
        let port = proxy.port_u16().unwrap_or(1080);
        let mut socks =
            SocksV5::new(format!("socks5://{}:{port}", proxy.host().unwrap_or_default()).parse()?, tcp);
        if let Some([name, password]) = login {
            socks = socks.with_auth(name, password);
        }
        return build_over(MapErr::new(socks, move |error| blame(&error)), config);
    }
    let to_proxy = HttpsConnectorBuilder::new().with_tls_config(tls(config)?).https_or_http().enable_http1();
    let mut tunnel = Tunnel::new(proxy.clone(), to_proxy.wrap_connector(tcp));
    if let Some(login) = login {
        tunnel = tunnel.with_auth(format!("Basic {}", BASE64_STANDARD.encode(login.join(":"))).parse()?);
    }
    build_over(MapErr::new(tunnel, move |error| blame(&error)), config)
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
    let mut anonymous = config.clone();
    anonymous.auth_info = AuthInfo::default();
    let mut tls = anonymous.rustls_client_config()?;
    if let Some(identity) = credentials::identity(&config.auth_info)? {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    Ok(tls)
}

/// A proxy that is asked for by name always serves. One from the environment follows Go's rules.
fn proxy_for(config: &Config) -> Result<Option<Uri>, String> {
    let variable = |name: &str| {
        let spellings = [name.to_uppercase(), name.into()];
        spellings.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty())
    };
    let server = &config.cluster_url;
    let exempt = is_loopback(server) || is_listed(server, &variable("no_proxy").unwrap_or_default());
    if config.proxy_url.is_some() || exempt {
        return Ok(config.proxy_url.clone());
    }
    let name = if server.scheme_str() == Some("http") { "http_proxy" } else { "https_proxy" };
    variable(name).as_deref().map(proxy_address).transpose()
}

/// The error does not quote `text`, which may hold a password.
pub fn proxy_address(text: &str) -> Result<Uri, String> {
    let scheme = if text.contains("://") { "" } else { "http://" };
    let usable = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h"));
    let url = format!("{scheme}{text}").parse().ok().filter(usable);
    url.ok_or_else(|| "the proxy's address must be an http, https or socks5 URL".into())
}

fn host_of(url: &Uri) -> String {
    url.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase()
}

pub fn is_loopback(url: &Uri) -> bool {
    let host = host_of(url);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Whether a `NO_PROXY` list covers `server`. Entries that make no sense are ignored.
fn is_listed(server: &Uri, list: &str) -> bool {
    let host = host_of(server);
    let port = server.port_u16().unwrap_or(if server.scheme_str() == Some("http") { 80 } else { 443 });
    let address = host.parse::<IpAddr>().ok();
    list.to_lowercase().split(',').map(str::trim).any(|entry| {
        if let Some((network, bits)) = entry.split_once('/') {
            return matches!((address, network.parse(), bits.parse()), (Some(a), Ok(b), Ok(n)) if share_prefix(a, b, n));
        }
        let name = match entry.strip_suffix(&format!(":{port}")) {
            Some(name) if entry.parse::<IpAddr>().is_err() => name.trim_matches(['[', ']']),
            _ => entry,
        };
        match (address, name.strip_prefix("*.").or(name.strip_prefix('.'))) {
            _ if entry == "*" => true,
            (Some(address), _) => name.parse() == Ok(address),
            (None, Some(parent)) => host.ends_with(&format!(".{parent}")),
            (None, None) => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
        }
    })
}

fn share_prefix(first: IpAddr, second: IpAddr, bits: u32) -> bool {
    match (first, second) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros() >= bits,
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros() >= bits,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("api.corp.test", "*", true)]
    #[case("api.corp.test", "other.test, CORP.test,", true)]
    #[case("api.corp.test", "orp.test,,a b", false)]
    #[case("api.corp.test", "*.corp.test", true)]
    #[case("corp.test", ".corp.test", false)]
    #[case("corp.test", "corp.test:443", true)]
    #[case("corp.test:6443", "corp.test:443", false)]
    #[case("192.0.2.9:6443", "192.0.2.9:6443", true)]
    #[case("192.0.2.9", "192.0.2.0/28", true)]
    #[case("192.0.2.9", "192.0.2.0/29,2.9,192.0.2.9/99", false)]
    #[case("[2001:db8::1]", "2001:db8::/32", true)]
    #[case("[2001:db8::443]", "2001:db8::443", true)]
    #[case("[2001:db8::1]:6443", "[2001:db8::1]:6443", true)]
    fn no_proxy_is_read_as_go_reads_it(#[case] server: &str, #[case] list: &str, #[case] listed: bool) {
        assert_eq!(is_listed(&format!("https://{server}").parse().unwrap(), list), listed);
    }
}
