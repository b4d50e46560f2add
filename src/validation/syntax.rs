//! The forms that names, keys and paths must have.

use std::net::IpAddr;

/// A form that a string must have.
#[derive(Clone, Copy)]
pub struct Syntax {
    pub accepts: fn(&str) -> bool,
    /// The words that follow "it must be" in a message.
    pub description: &'static str,
}

const fn syntax(accepts: fn(&str) -> bool, description: &'static str) -> Syntax {
    Syntax { accepts, description }
}

pub const DNS_LABEL: Syntax =
    syntax(is_dns_label, "at most 63 lower-case letters, digits and `-`, with a letter or digit at each end");
pub const SUBDOMAIN: Syntax = syntax(
    is_subdomain,
    "at most 253 lower-case letters, digits, `-` and `.`, with a letter or digit at each end and beside each dot",
);
pub const SERVICE_NAME: Syntax = syntax(
    |text| is_dns_label(text) && !text.starts_with(|c: char| c.is_ascii_digit()),
    "at most 63 lower-case letters, digits and `-`, starting with a letter and ending with a letter or digit",
);
pub const HOST_PATTERN: Syntax = syntax(
    |text| text.len() <= 253 && is_subdomain(text.strip_prefix("*.").unwrap_or(text)),
    "a lower-case host name, which may start with `*.`",
);
pub const QUALIFIED_NAME: Syntax = syntax(
    is_qualified_name,
    "at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end, and may follow a lower-case domain and `/`",
);
pub const ANNOTATION_KEY: Syntax =
    syntax(|text| is_qualified_name(&text.to_lowercase()), QUALIFIED_NAME.description);
pub const LABEL_VALUE: Syntax = syntax(
    |text| text.is_empty() || is_plain_name(text),
    "at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end",
);
pub const DATA_KEY: Syntax = syntax(
    |text| {
        is_made_of(text, 253, |c| c.is_ascii_alphanumeric() || "-_.".contains(c))
            && text != "."
            && !text.starts_with("..")
    },
    "at most 253 letters, digits, `-`, `_` and `.`, and neither be `.` nor start with `..`",
);
pub const PORT_NAME: Syntax = syntax(
    |text| {
        text.len() <= 15
            && is_dns_label(text)
            && !text.contains("--")
            && text.contains(|c: char| c.is_ascii_lowercase())
    },
    "a port's name: at most 15 lower-case letters, digits and single `-` between them, with at least one letter",
);
pub const VARIABLE_NAME: Syntax = syntax(
    |text| is_made_of(text, usize::MAX, |c| (' '..='~').contains(&c) && c != '='),
    "printable ASCII, without `=`",
);
pub const HEADER_NAME: Syntax = syntax(
    |text| is_made_of(text, usize::MAX, |c| c.is_ascii_alphanumeric() || c == '-'),
    "letters, digits and `-`",
);
pub const PATH_SEGMENT: Syntax =
    syntax(crate::object::is_path_segment, "a name without `/` or `%`, and not `.` or `..`");
pub const DESCENDING_PATH: Syntax =
    syntax(|text| !text.starts_with('/') && !steps_back(text), "a relative path without `..`");
pub const PROJECTED_PATH: Syntax = syntax(
    |text| (DESCENDING_PATH.accepts)(text) && !text.starts_with(".."),
    "a relative path that has no `..` as a step or at its start",
);
pub const STRAIGHT_PATH: Syntax = syntax(|text| !steps_back(text), "a path without `..`");
pub const ABSOLUTE_PATH: Syntax = syntax(|text| text.starts_with('/'), "a path that starts with `/`");
pub const IP: Syntax = syntax(|text| address(text).is_some(), "an IP address");
pub const CIDR: Syntax = syntax(|text| network(text).is_some(), "a network such as 192.0.2.0/24");
pub const PERCENTAGE: Syntax =
    syntax(|text| percent(text).is_some(), "a number, or a percentage such as `25%`");

fn is_made_of(text: &str, longest: usize, is_allowed: impl Fn(char) -> bool) -> bool {
    (1..=longest).contains(&text.len()) && text.chars().all(is_allowed)
}

fn has_plain_ends(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_plain) && text.ends_with(is_plain)
}

fn is_domain_part(text: &str) -> bool {
    has_plain_ends(text) && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}

fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_domain_part(text)
}

fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_domain_part)
}

fn is_plain_name(text: &str) -> bool {
    has_plain_ends(text) && is_made_of(text, 63, |c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn is_qualified_name(text: &str) -> bool {
    match text.split_once('/') {
        Some((domain, name)) => is_subdomain(domain) && is_plain_name(name),
        None => is_plain_name(text),
    }
}

/// Whether a path has `..` as a step.
fn steps_back(path: &str) -> bool {
    path.split('/').any(|step| step == "..")
}

/// Parses a percentage such as `25%`.
pub fn percent(text: &str) -> Option<f64> {
    text.strip_suffix('%')
        .filter(|digits| is_made_of(digits, usize::MAX, |c| c.is_ascii_digit()))?
        .parse()
        .ok()
}

/// Parses an IP address. Kubernetes still accepts leading zeros.
pub fn address(text: &str) -> Option<IpAddr> {
    let octets = text.split('.').map(|octet| if octet.starts_with('+') { None } else { octet.parse().ok() });
    let padded = || Some(IpAddr::from(<[u8; 4]>::try_from(octets.collect::<Option<Vec<u8>>>()?).ok()?));
    text.parse().ok().or_else(padded)
}

/// Parses a CIDR into its address and the length of its prefix.
pub fn network(text: &str) -> Option<(IpAddr, u32)> {
    let (start, length) = text.split_once('/')?;
    let start = address(start)?;
    let length = length.parse().ok()?;
    (length <= if start.is_ipv4() { 32 } else { 128 }).then_some((start, length))
}
