//! Cuts short what helm and kustomize say, before they quote a file that we have not seen.

use std::sync::LazyLock;

use regex::Regex;

/// After these words, or from these signs on, the two programs and their YAML parser quote their input.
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
    let signs = r#"(?<sign>line \[|\[patch|map\[[^\]]*:|\{")"#;
    Regex::new(&format!("{}|{signs}", words.join("|"))).expect("a fixed pattern")
});

pub fn without_quotations(message: &str) -> String {
    let Some(found) = QUOTATION.captures(message) else { return message.into() };
    let end = found.name("sign").map_or(found.get_match().end(), |sign| sign.start());
    format!("{} … (the rest may quote a Secret; run the program itself to see it)", message[..end].trim_end())
}
