//! Determines whether an admission webhook or policy has denied an update because a field is immutable.
//!
//! A webhook may forbid updates for any reason, and recreating the object would go round it. So its message must call
//! a field immutable, and that field must be one that the update changes.

use std::sync::LazyLock;

use regex::Regex;

/// The words that stand for the whole object, and so name no field.
const VAGUE: [&str; 4] = ["metadata", "resource", "spec", "template"];
/// A word of a field's name, with any quotes, dots and indexes. It does not end in a dot, which would end a sentence.
const FIELD: &str = r#"["'`]?[\w/-]+(?:\.[\w/-]+|\[[\w/.-]*\])*["'`]?"#;
/// What may follow a ban on changes. With any other words, such as `during the freeze`, it may be a policy's.
const END: &str = r"(?:\s*(?:$|[.;,\](\n])| (?:once|after|on an existing|for an existing)\b)";

/// The ways in which a message says that some fields are immutable. `LIST` stands for their names.
const FORMS: [&str; 7] = [
    r"LIST:? (?:(?:the|this|is|are|a|an|field|fields|value|forbidden):? )*immutable",
    r"LIST (?:cannot be changed|may not be changed),? (?:as|because) it is immutable",
    r"immutable(?: (?:spec )?(?:field|fields|field\(s\)|properties))(?: (?:changed|modified))?(?: \(-old \+new\))?:? LIST",
    r"(?:are immutable|cannot be (?:changed|modified|updated)|may not change these fields): LIST",
    r"LIST:? (?:(?:the|this|field|fields|value|forbidden):? )*(?:cannot|can't|can not|may not|must not) be (?:changed|modified|updated)END",
    r"(?:cannot|can't|may not|not allowed to) (?:change|modify|update) (?:the )?(?:field )?LISTEND",
    r"(?:updates? (?:to|on|of)|changes? to|changing|updating|modifying) (?:the )?LIST (?:is|are) (?:all )?(?:forbidden|not allowed|not supported)END",
];

/// Whether the message `denial` calls one of `changed_keys` immutable. Those are all the keys in the paths of the
/// values that change.
pub fn calls_immutable(denial: &str, changed_keys: &[&str]) -> bool {
    static QUOTED_VALUE: LazyLock<Regex> = LazyLock::new(|| pattern("Invalid value: .*?: "));
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(FIELD));
    static SENTENCES: LazyLock<[Regex; 7]> = LazyLock::new(|| {
        let list = format!(r"(\[{FIELD}(?:,? {FIELD}|,{FIELD})*\]|{FIELD}(?:(?:, ?|,? and ){FIELD})*)");
        FORMS.map(|form| pattern(&form.replace("LIST", &list).replace("END", END)))
    });
    let denial = QUOTED_VALUE.replace_all(denial, "").to_lowercase();
    let lists = SENTENCES
        .iter()
        .flat_map(|sentence| sentence.captures_iter(&denial))
        .filter_map(|found| found.get(1));
    let mut fields = lists.flat_map(|list| NAME.find_iter(list.as_str()));
    fields.any(|field| ends_in_one_of(field.as_str().trim_matches(['"', '\'', '`']), changed_keys))
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

/// Whether the last name in the path `field` is one of `keys`, and does not stand for the whole object.
pub fn ends_in_one_of(field: &str, keys: &[&str]) -> bool {
    let last = field.rsplit('.').next().unwrap_or_default();
    let last = last.split('[').next().unwrap_or_default();
    let is_it =
        |key: &&str| key.eq_ignore_ascii_case(last) || key.eq_ignore_ascii_case(&last.replace('_', ""));
    !VAGUE.contains(&last) && keys.iter().any(is_it)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("spec.storageClass is immutable", true)]
    #[case("field \"image\" is immutable after creation", true)]
    #[case("spec.storageClass: Invalid value: \"fast\": field is immutable", true)]
    #[case("[spec.zone: Required value, spec.containers[0]: Forbidden: field is immutable]", true)]
    #[case("cannot update immutable field spec.storageClass", true)]
    #[case("storageClass cannot be changed, as it is immutable", true)]
    #[case("cannot make changes to immutable field(s): [spec.zone spec.storageClass]; see the manual", true)]
    #[case("immutable fields: [\"zone\", \"storage_class\"]", true)]
    #[case("fields [storageClass, zone] are immutable", true)]
    #[case("image, zone and tier are immutable", true)]
    #[case("the following fields are immutable: zone, image", true)]
    #[case("update may not change these fields: spec.zone,spec.image", true)]
    #[case("spec.storageClass: Forbidden: cannot be modified", true)]
    #[case("the image can't be changed once it is set", true)]
    #[case("cannot change storageClass.", true)]
    #[case("updates on zone, image, and tier are all forbidden", true)]
    #[case("updating 'spec.storageClass' is not allowed", true)]
    #[case("spec.zone is immutable", false)]
    #[case("immutable field(s): [spec.zone]; the image is fine", false)]
    #[case("immutable field spec.containers.zone", false)]
    #[case("the spec is immutable during the release freeze", false)]
    #[case("image tags must be immutable: use a digest", false)]
    #[case("containers must use immutable image references", false)]
    #[case("image may not change: production is immutable", false)]
    #[case("the image cannot be changed until Monday", false)]
    #[case("changing the image is not allowed during the freeze", false)]
    #[case("cannot change image without a ticket", false)]
    fn a_denial_must_call_a_changed_field_immutable(#[case] denial: &str, #[case] counts: bool) {
        assert_eq!(super::calls_immutable(denial, &["spec", "containers", "image", "storageClass"]), counts);
    }
}
