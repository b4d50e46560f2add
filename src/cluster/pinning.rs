//! Holds a run to the server that its config names.

use regex::Regex;
use url::Url;

use super::kubeconfig::Kubeconfigs;
use super::{ConnectionOptions, config, kubeconfig};
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result, list_some};
use crate::object::is_same_address;

/// All that a config says of its cluster. Each part that is set must hold.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct ClusterSelector {
    /// Tanka's `apiServer`.
    pub server_pattern: Option<String>,
    /// Tanka's `contextNames`.
    pub context_patterns: Vec<String>,
    pub context: Option<String>,
    pub server: Option<String>,
    /// The context to take among several that have `server`.
    pub preferred_context: Option<String>,
}

/// Tanka's `apiServer`, which may be any part of an address.
enum ServerPattern<'a> {
    /// Its dots are only dots, and it cannot stop within a number: either would be another machine.
    Address(&'a str),
    Expression(Regex),
}

impl<'a> ServerPattern<'a> {
    fn new(written: &'a str) -> Self {
        let is_plain = !written.contains(['\\', '+', '*', '?', '(', ')', '|', '[', ']', '{', '}', '^', '$']);
        let is_ipv6 = Url::parse(written).is_ok_and(|url| matches!(url.host(), Some(url::Host::Ipv6(_))));
        match (!is_plain && !is_ipv6).then(|| Regex::new(written)) {
            Some(Ok(expression)) => Self::Expression(expression),
            _ => Self::Address(written),
        }
    }

    fn fits(&self, address: &str) -> bool {
        let is_digit = |character: char| character.is_ascii_digit();
        match self {
            Self::Expression(expression) => expression.is_match(address.trim_end_matches('/')),
            Self::Address(part) => {
                let is_whole = |rest: &str| !(part.ends_with(is_digit) && rest.starts_with(is_digit));
                address.split_once(part).is_some_and(|(_, rest)| is_whole(rest))
                    || is_same_address(part, address)
            }
        }
    }
}

/// Several contexts that fit a config equally well, and that have one address. They may still lead to several clusters.
pub struct AmbiguousAddress {
    /// What the config says, as an error names it.
    pub setting: String,
    /// The names of the contexts. The first has been chosen.
    pub contexts: Vec<String>,
    /// The kubeconfig's current context, which may be one of them.
    pub current_context: Option<String>,
    /// What to say if the first is taken.
    pub warning: Option<String>,
}

impl AmbiguousAddress {
    /// `None` unless there are several `contexts`.
    fn among(
        contexts: &[kubeconfig::NamedContext],
        setting: String,
        options: &ConnectionOptions,
    ) -> Option<Self> {
        if contexts.len() < 2 {
            return None;
        }
        let current_context = Kubeconfigs::of(options).ok()?.current_context().map(String::from);
        let contexts = contexts.iter().map(|context| context.name.clone()).collect();
        Some(Self { setting, contexts, current_context, warning: None })
    }
}

/// Refuses a pattern that fits several clusters, since the order of their names is no choice between them.
fn require_one_server(setting: &str, contexts: &[kubeconfig::NamedContext]) -> Result<()> {
    if contexts.windows(2).all(|pair| is_same_address(&pair[0].server, &pair[1].server)) {
        return Ok(());
    }
    let choices =
        Vec::from_iter(contexts.iter().map(|context| format!("{} ({})", context.name, context.server)));
    let error = Diagnostic::new(format!("{setting} matches several servers: {}", list_some(&choices, 5)));
    Err(error.hint("write it in full, or choose one with --context").into())
}

impl ConnectionOptions {
    /// Chooses a context that leads there, unless flags have chosen, and gives any others that fit as well. It sends no request.
    pub fn bound_for(mut self, selector: &ClusterSelector) -> Result<(Self, Option<AmbiguousAddress>)> {
        let ClusterSelector { server_pattern, context_patterns, context, server, preferred_context } =
            selector;
        let mut ambiguous = None;
        if let Some(pattern) = server_pattern {
            (self, ambiguous) = self.matching_server(pattern)?;
        }
        if !context_patterns.is_empty() {
            (self, ambiguous) = self.matching_context(context_patterns)?;
        }
        if let Some(name) = context {
            self = self.in_context(name, "the config's kubemeld.context")?;
            ambiguous = None;
        }
        let Some(server) = server else { return Ok((self, ambiguous)) };
        if let (Some(name), None) = (preferred_context, self.choosing_flag()) {
            let is_it = |known: &kubeconfig::NamedContext| {
                known.name == *name && is_same_address(&known.server, server)
            };
            self.context = kubeconfig::contexts(&self)?.into_iter().find(is_it).map(|known| known.name);
        }
        let (pinned, ambiguous_server) = self.pinned_to(server)?;
        Ok((pinned, ambiguous_server.or(ambiguous)))
    }

    /// Such as `--context prod`.
    fn choosing_flag(&self) -> Option<String> {
        let flags = [("--server", &self.server), ("--cluster", &self.cluster), ("--context", &self.context)];
        flags.into_iter().find_map(|(flag, value)| Some(format!("{flag} {}", value.as_ref()?)))
    }

    pub fn address(&self) -> Result<String> {
        config::load(self).map(|loaded| loaded.config.cluster_url.to_string())
    }

    /// The one server that fits, through its first cluster and context by name.
    fn matching_server(mut self, written: &str) -> Result<(Self, Option<AmbiguousAddress>)> {
        let pattern = ServerPattern::new(written);
        let mut contexts = kubeconfig::contexts(&self)?;
        let is_chosen = self.choosing_flag().is_some() || contexts.is_empty();
        if is_chosen && self.address().is_ok_and(|address| pattern.fits(&address)) {
            return Ok((self, None));
        }
        if let Some(flag) = self.choosing_flag() {
            let chosen = self.address()?;
            return Err(Errors::new(format!(
                "{flag} selects {chosen}, which contradicts the environment's spec.apiServer, {written}"
            )));
        }
        contexts.retain(|context| pattern.fits(&context.server));
        contexts.sort_by_key(|context| {
            (!is_same_address(written, &context.server), context.cluster.clone(), context.name.clone())
        });
        let Some(first) = contexts.first() else {
            return Err(Errors::new(format!(
                "no kubeconfig context has the server {written}, which the environment names"
            )));
        };
        if !is_same_address(written, &first.server) {
            require_one_server(&format!("spec.apiServer {written}"), &contexts)?;
        }
        self.context = Some(first.name.clone());
        let address = first.server.clone();
        contexts.retain(|context| is_same_address(&context.server, &address));
        let ambiguous = AmbiguousAddress::among(&contexts, format!("spec.apiServer {written}"), &self);
        Ok((self, ambiguous))
    }

    /// The first context by name that matches the first pattern that any does.
    fn matching_context(self, written: &[String]) -> Result<(Self, Option<AmbiguousAddress>)> {
        let patterns = written
            .iter()
            .map(|pattern| Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$"))));
        let patterns = patterns.collect::<Result<Vec<_>, _>>().context(|| "spec.contextNames".into())?;
        let setting = "the environment's spec.contextNames";
        if let Some(name) = self.context.clone()
            && patterns.iter().any(|pattern| pattern.is_match(&name))
        {
            return Ok((self.in_context(&name, setting)?, None));
        }
        let mut contexts = kubeconfig::contexts(&self)?;
        let is_used = |pattern: &Regex| contexts.iter().any(|context| pattern.is_match(&context.name));
        let Some((text, pattern)) = written.iter().zip(&patterns).find(|(_, pattern)| is_used(pattern))
        else {
            return Err(Errors::new(format!(
                "no kubeconfig context matches {setting}, {}",
                written.join(", ")
            )));
        };
        contexts.retain(|context| pattern.is_match(&context.name));
        contexts.sort_by_key(|context| (context.name != *text, context.name.clone()));
        let name = contexts[0].name.clone();
        let mut ambiguous = None;
        if name != *text {
            let written = format!("`{text}` in spec.contextNames");
            require_one_server(&written, &contexts)?;
            ambiguous = AmbiguousAddress::among(&contexts, written, &self);
        }
        Ok((self.in_context(&name, setting)?, ambiguous))
    }

    fn in_context(self, name: &str, setting: &str) -> Result<Self> {
        let wanted = Self { context: Some(name.into()), ..self.clone() };
        let contradiction =
            |flag| Err(Errors::new(format!("{flag} contradicts {setting}, which selects `{name}`")));
        if let Some(other) = self.context.as_ref().filter(|other| *other != name) {
            return contradiction(format!("--context {other}"));
        }
        let plain = Self { server: None, cluster: None, ..wanted.clone() };
        match self.choosing_flag() {
            Some(flag) if !is_same_address(&wanted.address()?, &plain.address()?) => contradiction(flag),
            _ => Ok(wanted),
        }
    }

    fn pinned_to(mut self, server: &str) -> Result<(Self, Option<AmbiguousAddress>)> {
        let chosen = self.address();
        if chosen.as_ref().is_ok_and(|chosen| is_same_address(chosen, server)) {
            return Ok((self, None));
        }
        if let Some(flag) = self.choosing_flag() {
            let message = format!(
                "{flag} selects {}, which contradicts the config's kubemeld.server, {server}",
                chosen?
            );
            return Err(Diagnostic::new(message).into());
        }
        let mut contexts = kubeconfig::contexts(&self)?;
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
                    || rest.iter().all(|other| other.namespace == first.namespace) => {}
            _ => {
                return Err(Diagnostic::new(several)
                    .hint("their namespaces differ, so choose one with --context")
                    .into());
            }
        }
        self.context = names.into_iter().next();
        let ambiguous = AmbiguousAddress::among(&contexts, format!("kubemeld.server {server}"), &self);
        Ok((
            self,
            ambiguous.map(|ambiguous| AmbiguousAddress {
                warning: Some(format!("{several}; using the first")),
                ..ambiguous
            }),
        ))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("https://prod.test", "https://prod.test:6443", true)]
    #[case("https://prod-.*", "https://prod-2.test", true)]
    #[case("https://192.0.2.1", "https://192.0.2.1:6443", true)]
    #[case("https://192.0.2.1", "https://192.0.2.12", false)]
    #[case("https://prod.eu", "https://prod-eu.test", false)]
    #[case("https://[::1]:6443", "https://[::1]:6443/", true)]
    #[case("https://[::1]", "https://192.0.2.1", false)]
    #[case("https://prod.test:443", "https://prod.test", true)]
    #[case("https://prod.test:644", "https://prod.test:6443", false)]
    fn a_pattern_may_be_any_part_of_an_address_but_part_of_a_number(
        #[case] pattern: &str,
        #[case] address: &str,
        #[case] expected: bool,
    ) {
        assert_eq!(ServerPattern::new(pattern).fits(address), expected);
    }
}
