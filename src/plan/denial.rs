//! Whether a webhook or a policy refuses an update because a field is immutable.
//!
//! It may forbid updates for any reason, and recreating would go round it. So it must say that very thing,
//! of a field that changes.

use std::sync::LazyLock;

use regex::Regex;

/// These stand for the whole object.
const VAGUE: [&str; 4] = ["metadata", "resource", "spec", "template"];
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

/// `keys` are those on the way to each value that changes.
pub fn calls_immutable(denial: &str, keys: &[&str]) -> bool {
    static QUOTED_VALUE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("Invalid value: .*?: ").expect("a fixed pattern"));
    let denial = QUOTED_VALUE.replace_all(denial, "").to_lowercase();
    let words: Vec<_> =
        denial.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    (0..words.len()).filter(|at| words[*at] == "immutable").any(|at| {
        let subject = words[..at].iter().rfind(|word| !FILLER.contains(word));
        let is_adjective = words.get(at + 1).is_some_and(|next| next.starts_with("field"));
        let named = words[at + 1..]
            .iter()
            .find(|word| is_adjective && !FILLER.contains(word) && !VAGUE.contains(word));
        subject.into_iter().chain(named).any(|word| ends_in_one_of(word, keys))
    })
}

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
    fn a_denial_must_say_it_of_a_field_that_changes(#[case] denial: &str, #[case] counts: bool) {
        assert_eq!(super::calls_immutable(denial, &["spec", "containers", "image", "storageClass"]), counts);
    }
}
