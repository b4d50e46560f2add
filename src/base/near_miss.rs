//! Tells a misspelt key from one that means something else.

/// Whether `written` is `known` but for letter case, punctuation and one slip, or two in a long name.
pub fn is_near_miss(written: &str, known: &str) -> bool {
    let letters = |name: &str| name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
    let limit = if known.len() > 6 { 2 } else { 1 };
    let written = letters(written);
    written.len().abs_diff(known.len()) <= limit
        && strsim::damerau_levenshtein(&written, &letters(known)) <= limit
}
