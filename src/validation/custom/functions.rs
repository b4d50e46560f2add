//! CEL's functions: Kubernetes' from kube-cel, and our own where the crates would give another answer than the server.

use std::sync::Arc;

use kube_cel::KubeCelExt;
use kube_cel::cel::extractors::{Arguments, This};
use kube_cel::cel::{self, Context, ExecutionError, FunctionContext};

use super::budget;
use crate::format::{duration, regexp};

pub fn all() -> Context<'static> {
    let mut functions = Context::default().with_all();
    functions.add_function(budget::FUNCTION, budget::check);
    functions.add_function("size", size);
    functions.add_function("matches", matches);
    functions.add_function("duration", |call: &FunctionContext, text: Arc<String>| {
        let nanos = duration::nanos(&text).ok_or_else(|| call.error("it is no duration"))?;
        Ok::<_, ExecutionError>(cel::Value::Duration(chrono::Duration::nanoseconds(nanos)))
    });
    // kube-cel's URLs are normalised, and Go's stay as they are written. So here a URL is its text.
    functions.add_function("isURL", |text: Arc<String>| url_parts(&text).is_some());
    functions.add_function("url", |call: &FunctionContext, text: Arc<String>| {
        url_parts(&text).map(|_| cel::Value::String(text.clone())).ok_or_else(|| call.error("it is no URL"))
    });
    for (index, name) in
        ["getScheme", "getHost", "getHostname", "getPort", "getEscapedPath"].into_iter().enumerate()
    {
        functions.add_function(name, move |This(url): This<Arc<String>>| {
            url_parts(&url)
                .map(|parts| cel::Value::from(parts[index].as_str()))
                .ok_or(ExecutionError::NoSuchOverload)
        });
    }
    functions.add_function("dyn", |value: cel::Value| Ok::<_, ExecutionError>(value));
    functions.add_function("type", |value: cel::Value| {
        Ok::<_, ExecutionError>(type_named(&value.type_of().to_string()))
    });
    for (name, own_name) in [
        ("bool", "bool"),
        ("double", "float"),
        ("int", "int"),
        ("list", "list"),
        ("map", "map"),
        ("string", "string"),
    ] {
        functions.add_variable_from_value(name, type_named(own_name));
    }
    functions
}

/// Gives a string that stands for a type. The cel crate has no values for types, and rules only compare them.
fn type_named(name: &str) -> cel::Value {
    format!("\0{name}").into()
}

/// Replaces the cel crate's `size`, which counts a string's bytes and hides a missing key.
fn size(call: &FunctionContext, Arguments(arguments): Arguments) -> Result<i64, ExecutionError> {
    Ok(match call.this.as_ref().or(arguments.first()) {
        Some(cel::Value::String(text)) => text.chars().count(),
        Some(cel::Value::Bytes(bytes)) => bytes.len(),
        Some(cel::Value::List(items)) => items.len(),
        Some(cel::Value::Map(entries)) => entries.map.len(),
        _ => return Err(ExecutionError::NoSuchOverload),
    } as i64)
}

/// Implements CEL's `matches` with Go's syntax for regular expressions.
fn matches(
    call: &FunctionContext,
    This(text): This<Arc<String>>,
    pattern: Arc<String>,
) -> Result<bool, ExecutionError> {
    Ok(regexp::compile(&pattern).map_err(|cause| call.error(cause))?.is_match(&text))
}

/// Splits an absolute URL or path into the scheme, the host with any port, the host's name, the port and the
/// path.
fn url_parts(text: &str) -> Option<[String; 5]> {
    let is_scheme = |word: &str| {
        word.starts_with(char::is_alphabetic)
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let (scheme, rest) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text));
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) if !scheme.is_empty() => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        _ => ("", if rest.starts_with('/') { rest } else { "" }),
    };
    let host = authority.rsplit('@').next().unwrap_or_default();
    let (name, port) = host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((host, ""));
    let is_valid = (!scheme.is_empty() || text.starts_with('/'))
        && !host.contains(' ')
        && port.chars().all(|c| c.is_ascii_digit());
    let parts =
        [&scheme.to_lowercase(), host, name.trim_matches(['[', ']']), port, &path.replace(' ', "%20")];
    is_valid.then(|| parts.map(String::from))
}
