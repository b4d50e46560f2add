//! Chooses the kubeconfig context that leads to the cluster that a config names, and refuses flags that contradict it.

use regex::Regex;
use url::Url;

use super::ConnectionOptions;
use super::kubeconfig::{self, Kubeconfigs, NamedContext};
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result, list_some};
use crate::object::is_same_address;

/// All that a config says of its cluster. Each part that is set must hold.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct ClusterSelector {
    /// Tanka's `spec.apiServer`.
    pub server_pattern: Option<String>,
    /// Tanka's `spec.contextNames`.
    pub context_patterns: Vec<String>,
    /// The config's `kubemeld.context`.
    pub context: Option<String>,
    /// The config's `kubemeld.server`.
    pub server: Option<String>,
    /// The context to take among several that have `server`.
    pub preferred_context: Option<String>,
}

/// Tanka's `apiServer`, which may be any part of an address.
enum ServerPattern<'a> {
    /// Plain text. Its dots match only dots, and it cannot stop within a number: either would be another machine.
    Address(&'a str),
    Expression(Regex),
}

impl<'a> ServerPattern<'a> {
    fn new(written: &'a str) -> Self {
        let is_plain = !written.contains(['\\', '+', '*', '?', '(', ')', '|', '[', ']', '{', '}', '^', '$']);
        let is_ipv6 = Url::parse(written).is_ok_and(|url| matches!(url.host(), Some(url::Host::Ipv6(_))));
        if is_plain || is_ipv6 {
            return Self::Address(written);
        }
        match Regex::new(written) {
            Ok(expression) => Self::Expression(expression),
            Err(_) => Self::Address(written),
        }
    }

    fn fits(&self, address: &str) -> bool {
        let is_digit = |character: char| character.is_ascii_digit();
        match self {
            Self::Expression(expression) => expression.is_match(address.trim_end_matches('/')),
            Self::Address(part) => {
                let splits_a_number = |rest: &str| part.ends_with(is_digit) && rest.starts_with(is_digit);
                let is_part = address.split_once(part).is_some_and(|(_, rest)| !splits_a_number(rest));
                is_part || is_same_address(part, address)
            }
        }
    }
}

/// Several contexts that fit a config equally well, and that have one address. They may still lead to several clusters.
pub struct AmbiguousAddress {
    /// The config's setting, as an error names it.
    pub setting: String,
    /// The names of the contexts. The first has been chosen.
    pub contexts: Vec<String>,
    /// The kubeconfig's current context, which may be one of `contexts`.
    pub current_context: Option<String>,
    /// The warning to print if the first context is taken.
    pub warning: Option<String>,
}

impl AmbiguousAddress {
    /// The ambiguity between `contexts`, or `None` unless there are several.
    fn among(contexts: &[NamedContext], setting: String, options: &ConnectionOptions) -> Option<Self> {
        if contexts.len() < 2 {
            return None;
        }
        let current_context = Kubeconfigs::of(options).ok()?.current_context().map(String::from);
        let contexts = contexts.iter().map(|context| context.name.clone()).collect();
        Some(Self { setting, contexts, current_context, warning: None })
    }
}

/// Options that lead to a config's cluster, with the other contexts that would do so as well.
pub(super) struct Choice {
    pub options: ConnectionOptions,
    pub ambiguous: Option<AmbiguousAddress>,
}

impl Choice {
    fn unambiguous(options: ConnectionOptions) -> Self {
        Self { options, ambiguous: None }
    }
}

/// Applies each part of `selector` to `options`. A context that one part has chosen binds the next, as a flag would.
pub(super) fn choose_context(options: ConnectionOptions, selector: &ClusterSelector) -> Result<Choice> {
    let mut choice = Choice::unambiguous(options);
    if let Some(pattern) = &selector.server_pattern {
        choice = by_server_pattern(choice.options, pattern)?;
    }
    if !selector.context_patterns.is_empty() {
        choice = by_context_patterns(choice.options, &selector.context_patterns)?;
    }
    if let Some(name) = &selector.context {
        let options = in_context(choice.options, name, "the config's kubemeld.context")?;
        choice = Choice::unambiguous(options);
    }
    let Some(server) = &selector.server else { return Ok(choice) };
    if let Some(preferred) = &selector.preferred_context
        && choosing_flag(&choice.options).is_none()
    {
        let contexts = kubeconfig::contexts(&choice.options)?;
        if contexts.iter().any(|known| known.name == *preferred && is_same_address(&known.server, server)) {
            choice.options.context = Some(preferred.clone());
        }
    }
    let pinned = by_server(choice.options, server)?;
    Ok(Choice { options: pinned.options, ambiguous: pinned.ambiguous.or(choice.ambiguous) })
}

/// Whether the context `used` can be taken to lead where the context `wanted` does, which has the same address.
///
/// It cannot if the kubeconfig has several clusters at that address, unless a flag has chosen or both contexts name one cluster.
pub fn may_stand_for_context(options: &ConnectionOptions, used: &str, wanted: &str) -> Result<bool> {
    if used == wanted || choosing_flag(options).is_some() {
        return Ok(true);
    }
    let contexts = kubeconfig::contexts(options)?;
    let Some(used) = contexts.iter().find(|context| context.name == used) else { return Ok(true) };
    if contexts.iter().any(|context| context.name == wanted && context.cluster == used.cluster) {
        return Ok(true);
    }
    let mut at_the_address = contexts.iter().filter(|context| is_same_address(&context.server, &used.server));
    Ok(at_the_address.all(|context| context.cluster == used.cluster))
}

/// The flag that has chosen the cluster, with its value, such as `--context prod`.
fn choosing_flag(options: &ConnectionOptions) -> Option<String> {
    let flags =
        [("--server", &options.server), ("--cluster", &options.cluster), ("--context", &options.context)];
    for (flag, value) in flags {
        if let Some(value) = value {
            return Some(format!("{flag} {value}"));
        }
    }
    None
}

/// Chooses the one server that fits Tanka's `apiServer`, through the first of its clusters and contexts by name.
fn by_server_pattern(mut options: ConnectionOptions, written: &str) -> Result<Choice> {
    let pattern = ServerPattern::new(written);
    let mut contexts = kubeconfig::contexts(&options)?;
    let is_chosen = choosing_flag(&options).is_some() || contexts.is_empty();
    if is_chosen && options.address().is_ok_and(|address| pattern.fits(&address)) {
        return Ok(Choice::unambiguous(options));
    }
    if let Some(flag) = choosing_flag(&options) {
        let chosen = options.address()?;
        return Err(Errors::new(format!(
            "{flag} selects {chosen}, which contradicts the environment's spec.apiServer, {written}"
        )));
    }
    contexts.retain(|context| pattern.fits(&context.server));
    contexts.sort_by_key(|context| {
        let is_inexact = !is_same_address(written, &context.server);
        (is_inexact, context.cluster.clone(), context.name.clone())
    });
    let Some(first) = contexts.first() else {
        return Err(Errors::new(format!(
            "no kubeconfig context has the server {written}, which the environment names"
        )));
    };
    let setting = format!("spec.apiServer {written}");
    if !is_same_address(written, &first.server) {
        require_one_server(&setting, &contexts)?;
    }
    options.context = Some(first.name.clone());
    let address = first.server.clone();
    contexts.retain(|context| is_same_address(&context.server, &address));
    let ambiguous = AmbiguousAddress::among(&contexts, setting, &options);
    Ok(Choice { options, ambiguous })
}

/// Chooses by Tanka's `contextNames`: the first pattern that matches any context, and its first match by name.
fn by_context_patterns(options: ConnectionOptions, written: &[String]) -> Result<Choice> {
    let mut patterns = Vec::new();
    for pattern in written {
        patterns.push(whole_name_regex(pattern).context(|| "spec.contextNames".into())?);
    }
    let setting = "the environment's spec.contextNames";
    if let Some(name) = options.context.clone()
        && patterns.iter().any(|pattern| pattern.is_match(&name))
    {
        return in_context(options, &name, setting).map(Choice::unambiguous);
    }
    let mut contexts = kubeconfig::contexts(&options)?;
    let matches_a_context = |pattern: &Regex| contexts.iter().any(|context| pattern.is_match(&context.name));
    let Some(index) = patterns.iter().position(matches_a_context) else {
        return Err(Errors::new(format!("no kubeconfig context matches {setting}, {}", written.join(", "))));
    };
    let text = &written[index];
    contexts.retain(|context| patterns[index].is_match(&context.name));
    // A context whose name is the pattern itself comes first, and leaves nothing ambiguous.
    contexts.sort_by_key(|context| (context.name != *text, context.name.clone()));
    let name = &contexts[0].name;
    let mut ambiguous = None;
    if name != text {
        let pattern_setting = format!("`{text}` in spec.contextNames");
        require_one_server(&pattern_setting, &contexts)?;
        ambiguous = AmbiguousAddress::among(&contexts, pattern_setting, &options);
    }
    Ok(Choice { options: in_context(options, name, setting)?, ambiguous })
}

/// Compiles `pattern` so that it must match a whole name.
fn whole_name_regex(pattern: &str) -> Result<Regex, regex::Error> {
    // It is checked alone first, so that an error quotes it as it was written.
    Regex::new(pattern)?;
    Regex::new(&format!("^(?:{pattern})$"))
}

/// Refuses a pattern that fits several servers, since the order of their names is no choice between them.
fn require_one_server(setting: &str, contexts: &[NamedContext]) -> Result<()> {
    if contexts.windows(2).all(|pair| is_same_address(&pair[0].server, &pair[1].server)) {
        return Ok(());
    }
    let choices =
        Vec::from_iter(contexts.iter().map(|context| format!("{} ({})", context.name, context.server)));
    let error = Diagnostic::new(format!("{setting} matches several servers: {}", list_some(&choices, 5)));
    Err(error.hint("write it in full, or choose one with --context").into())
}

/// Selects the context `name`, which `setting` asks for.
/// It fails if a flag names another context or leads to another server.
fn in_context(options: ConnectionOptions, name: &str, setting: &str) -> Result<ConnectionOptions> {
    let contradiction =
        |flag: String| Errors::new(format!("{flag} contradicts {setting}, which selects `{name}`"));
    if let Some(other) = &options.context
        && other != name
    {
        return Err(contradiction(format!("--context {other}")));
    }
    let flag = choosing_flag(&options);
    let with_flags = ConnectionOptions { context: Some(name.into()), ..options };
    if let Some(flag) = flag {
        let context_alone = ConnectionOptions { server: None, cluster: None, ..with_flags.clone() };
        if !is_same_address(&with_flags.address()?, &context_alone.address()?) {
            return Err(contradiction(flag));
        }
    }
    Ok(with_flags)
}

/// Chooses by `kubemeld.server`: `options` as they are if they lead there, and else the first context that does.
fn by_server(mut options: ConnectionOptions, server: &str) -> Result<Choice> {
    let chosen = options.address();
    if chosen.as_ref().is_ok_and(|chosen| is_same_address(chosen, server)) {
        return Ok(Choice::unambiguous(options));
    }
    if let Some(flag) = choosing_flag(&options) {
        let chosen = chosen?;
        return Err(Errors::new(format!(
            "{flag} selects {chosen}, which contradicts the config's kubemeld.server, {server}"
        )));
    }
    let mut contexts = kubeconfig::contexts(&options)?;
    contexts.retain(|context| is_same_address(&context.server, server));
    let Some((first, others)) = contexts.split_first() else {
        return Err(Errors::new(format!(
            "no kubeconfig context has the server {server}, which the config names"
        )));
    };
    let names: Vec<_> = contexts.iter().map(|context| context.name.clone()).collect();
    let several = format!("several contexts have the server {server}: {}", list_some(&names, 5));
    let namespaces_differ = others.iter().any(|other| other.namespace != first.namespace);
    if namespaces_differ && options.namespace.is_none() {
        let error = Diagnostic::new(several).hint("their namespaces differ, so choose one with --context");
        return Err(error.into());
    }
    options.context = Some(first.name.clone());
    let mut ambiguous = AmbiguousAddress::among(&contexts, format!("kubemeld.server {server}"), &options);
    if let Some(ambiguous) = &mut ambiguous {
        ambiguous.warning = Some(format!("{several}; using the first"));
    }
    Ok(Choice { options, ambiguous })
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
