//! Holds a run to the server that its config names.

use url::Url;

use super::{Options, config};
use crate::base::diagnostic::{Diagnostic, Result, list_some};
use crate::base::notice::Notices;

fn is_same_address(a: &str, b: &str) -> bool {
    let plain = |address: &str| {
        let full = if address.contains("://") { address.to_owned() } else { format!("https://{address}") };
        Url::parse(&full).map_or(full, String::from).trim_end_matches('/').to_owned()
    };
    plain(a) == plain(b)
}

impl Options {
    /// Chooses a context with this address, unless flags have chosen. It sends no request.
    pub fn pinned_to(mut self, server: &str, notices: &Notices) -> Result<Self> {
        let chosen = config::load(&self).map(|loaded| loaded.config.cluster_url.to_string());
        if chosen.as_ref().is_ok_and(|chosen| is_same_address(chosen, server)) {
            return Ok(self);
        }
        let flags = [("--server", &self.server), ("--cluster", &self.cluster), ("--context", &self.context)];
        if let Some((flag, Some(value))) = flags.into_iter().find(|(_, value)| value.is_some()) {
            let message = format!(
                "{flag} {value} selects {}, which contradicts the config's kubemeld.server, {server}",
                chosen?
            );
            return Err(Diagnostic::new(message).into());
        }
        let mut contexts = config::contexts(&self)?;
        contexts.retain(|context| is_same_address(&context.server, server));
        let names: Vec<_> = contexts.iter().map(|context| context.name.clone()).collect();
        let several = format!("several contexts have the server {server}: {}", list_some(&names, 5));
        match &contexts[..] {
            [] => {
                return Err(Diagnostic::new(format!(
                    "no kubeconfig context has the server {server}, which the config names"
                ))
                .into());
            }
            [_] => {}
            [first, rest @ ..]
                if self.namespace.is_some()
                    || rest.iter().all(|other| other.namespace == first.namespace) =>
            {
                notices.warn(format!("{several}; using the first"));
            }
            _ => {
                return Err(Diagnostic::new(several)
                    .hint("their namespaces differ, so choose one with --context")
                    .into());
            }
        }
        self.context = names.into_iter().next();
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("https://Prod.example.test:443/", true)]
    #[case("prod.example.test", true)]
    #[case("https://prod.example.test:6443", false)]
    #[case("https://prod.example.test/clusters/b", false)]
    fn addresses_compare_by_meaning(#[case] address: &str, #[case] same: bool) {
        assert_eq!(is_same_address(address, "https://prod.example.test"), same);
    }
}
