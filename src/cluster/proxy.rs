//! Which proxy the environment names for a server, by Go's rules.

use std::net::IpAddr;

use http::Uri;

use crate::base::web;

pub fn from_environment(server: &Uri) -> Result<Option<Uri>, String> {
    let variable = |name: &str| {
        let spellings = [name.to_uppercase(), name.into()];
        spellings.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty())
    };
    if is_loopback(server) || is_listed(server, &variable("no_proxy").unwrap_or_default()) {
        return Ok(None);
    }
    let name = if server.scheme_str() == Some("http") { "http_proxy" } else { "https_proxy" };
    variable(name).as_deref().map(address).transpose()
}

/// The error does not quote `text`, which may hold a password.
pub fn address(text: &str) -> Result<Uri, String> {
    let scheme = if text.contains("://") { "" } else { "http://" };
    let usable = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h"));
    let url = format!("{scheme}{text}").parse().ok().filter(usable);
    url.ok_or_else(|| "the proxy's address must be an http, https or socks5 URL".into())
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
