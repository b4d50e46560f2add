//! Which proxy the environment names for a server, by Go's rules.

use std::net::IpAddr;

use http::Uri;

use crate::base::web;

/// The proxy that `HTTPS_PROXY` or `HTTP_PROXY` names for `server`, unless `NO_PROXY` lists it or it is on
/// this machine.
pub fn from_environment(server: &Uri) -> Result<Option<Uri>, String> {
    if is_loopback(server) || is_listed(server, &variable("no_proxy").unwrap_or_default()) {
        return Ok(None);
    }
    let name = if server.scheme_str() == Some("http") { "http_proxy" } else { "https_proxy" };
    match variable(name) {
        Some(text) => address(&text).map(Some),
        None => Ok(None),
    }
}

/// The value of the environment variable `name` in upper case, or else as it is given. An empty one counts as unset.
fn variable(name: &str) -> Option<String> {
    let read = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    read(&name.to_uppercase()).or_else(|| read(name))
}

/// Parses a proxy's address, in which `http://` may be left out.
/// The error does not quote `text`, which may hold a password.
pub fn address(text: &str) -> Result<Uri, String> {
    let scheme = if text.contains("://") { "" } else { "http://" };
    match format!("{scheme}{text}").parse::<Uri>() {
        Ok(url) if matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h")) => Ok(url),
        _ => Err("the proxy's address must be an http, https or socks5 URL".into()),
    }
}

fn host_of(url: &Uri) -> String {
    url.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase()
}

pub fn is_loopback(url: &Uri) -> bool {
    url.host().is_some_and(web::is_loopback)
}

/// Whether a `NO_PROXY` list covers `server`. Entries that make no sense are ignored.
fn is_listed(server: &Uri, list: &str) -> bool {
    let host = host_of(server);
    let default_port = if server.scheme_str() == Some("http") { 80 } else { 443 };
    let port = server.port_u16().unwrap_or(default_port);
    list.to_lowercase().split(',').any(|entry| entry_covers(entry.trim(), &host, port))
}

/// Whether one entry of `NO_PROXY` covers a host.
/// It is `*`, a CIDR range, or an IP address or domain with an optional port.
fn entry_covers(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    let address = host.parse::<IpAddr>().ok();
    if let Some((network, bits)) = entry.split_once('/') {
        let Some(address) = address else { return false };
        let Ok(network) = network.parse() else { return false };
        return bits.parse().is_ok_and(|bits| share_prefix(address, network, bits));
    }
    let name = match entry.strip_suffix(&format!(":{port}")) {
        // The last group of an IPv6 address may look like a port.
        Some(name) if entry.parse::<IpAddr>().is_err() => name.trim_matches(['[', ']']),
        _ => entry,
    };
    if let Some(address) = address {
        return name.parse() == Ok(address);
    }
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(parent) => host.ends_with(&format!(".{parent}")),
        None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

/// Whether two addresses of the same family agree in their first `bits` bits.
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
