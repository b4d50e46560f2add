//! Cuts short an error message of helm or kustomize, where it starts to quote a file whose secret values we
//! do not know.

use std::sync::LazyLock;

use regex::Regex;

/// Matches where helm, kustomize or their YAML parser starts to quote its input:
/// the words that come before a quotation, or, in the group `start`, the first characters of one.
static QUOTATION: LazyLock<Regex> = LazyLock::new(|| {
    let words = [
        "literal sources?",
        "file sources: \\[[^\\]=]*=",
        "repeats the key",
        "with config",
        "node contents",
        "for value",
        "unknown anchor",
        "cannot decode",
        "map key",
        "cannot unmarshal !!\\w+",
        "can't iterate over",
        "cannot parse template",
        "evalsymlink failure on '[^']*: ",
        "from json string",
        "unable to parse",
        "invalid value",
    ];
    let starts = r#"(?<start>line \[|\[patch|map\[[^\]]*:|\{")"#;
    Regex::new(&format!("{}|{starts}", words.join("|"))).expect("a fixed pattern")
});

/// Gives `message` up to its first quotation, with a note that the rest is left out.
pub fn without_quotations(message: &str) -> String {
    let Some(found) = QUOTATION.captures(message) else { return message.into() };
    let end = match found.name("start") {
        Some(quotation) => quotation.start(),
        None => found.get_match().end(),
    };
    format!("{} … (the rest may quote a Secret; run the program itself to see it)", message[..end].trim_end())
}
