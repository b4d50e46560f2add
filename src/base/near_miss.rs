//! Tells a misspelt key from one that means something else.

/// Whether `written` is `known` but for letter case, punctuation and one typo, or two typos in a long name.
pub fn is_near_miss(written: &str, known: &str) -> bool {
    let max_typos = if known.len() > 6 { 2 } else { 1 };
    let written = letters_of(written);
    let known = letters_of(known);
    if written.len().abs_diff(known.len()) > max_typos {
        return false;
    }
    strsim::damerau_levenshtein(&written, &known) <= max_typos
}

/// The letters and digits of `name`, in lower case.
fn letters_of(name: &str) -> String {
    name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "")
}
