//! Determines whether an admission webhook or policy has denied an update because a field is immutable.
//!
//! A webhook may forbid updates for any reason, and recreating the object would go round it. So its message must call
//! a field immutable, and that field must be one that the update changes.

use std::sync::LazyLock;

use regex::Regex;

/// The words that stand for the whole object, and so name no field.
const VAGUE: [&str; 4] = ["metadata", "resource", "spec", "template"];
/// The words that may stand between a field's name and "immutable".
const FILLER: [&str; 15] = [
    "a",
    "an",
    "and",
    "are",
    "as",
    "be",
    "because",
    "cannot",
    "changed",
    "field",
    "fields",
    "forbidden",
    "is",
    "it",
    "value",
];

/// Whether the message `denial` calls one of `changed_keys` immutable. Those are all the keys in the paths of the
/// values that change.
pub fn calls_immutable(denial: &str, changed_keys: &[&str]) -> bool {
    static QUOTED_VALUE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("Invalid value: .*?: ").expect("a fixed pattern"));
    let denial = QUOTED_VALUE.replace_all(denial, "").to_lowercase();
    let words = Vec::from_iter(denial.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()));
    for (position, word) in words.iter().enumerate() {
        if *word != "immutable" {
            continue;
        }
        let before = field_before(&words[..position]);
        let after = field_after(&words[position + 1..]);
        if before.into_iter().chain(after).any(|field| ends_in_one_of(field, changed_keys)) {
            return true;
        }
    }
    false
}

/// Finds the field in a message such as "zone is immutable", given the words before "immutable".
fn field_before<'a>(words: &[&'a str]) -> Option<&'a str> {
    words.iter().copied().rfind(|word| !FILLER.contains(word))
}

/// Finds the field in a message such as "immutable field spec.zone", given the words after "immutable".
fn field_after<'a>(words: &[&'a str]) -> Option<&'a str> {
    if !words.first()?.starts_with("field") {
        return None;
    }
    words.iter().copied().find(|word| !FILLER.contains(word) && !VAGUE.contains(word))
}

/// Whether the last part of the dotted path `field` is one of `keys`, and does not stand for the whole object.
pub fn ends_in_one_of(field: &str, keys: &[&str]) -> bool {
    let last = field.rsplit('.').next().unwrap_or_default();
    !VAGUE.contains(&last) && keys.iter().any(|key| key.eq_ignore_ascii_case(last))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("spec.storageClass is immutable", true)]
    #[case("field \"image\" is immutable after creation", true)]
    #[case("spec.storageClass: Invalid value: \"fast\": field is immutable", true)]
    #[case("spec.storageClass: Forbidden: field is immutable", true)]
    #[case("cannot update immutable field spec.storageClass", true)]
    #[case("storageClass cannot be changed, as it is immutable", true)]
    #[case("spec.zone is immutable", false)]
    #[case("the spec is immutable during the release freeze", false)]
    #[case("image tags must be immutable: use a digest", false)]
    #[case("containers must use immutable image references", false)]
    #[case("image may not change: production is immutable", false)]
    fn a_denial_must_call_a_changed_field_immutable(#[case] denial: &str, #[case] counts: bool) {
        assert_eq!(super::calls_immutable(denial, &["spec", "containers", "image", "storageClass"]), counts);
    }
}
