//! Recognises that the server rejects an object because of garbage of its kind, as when an Ingress is renamed.

use crate::object::{ApiError, ObjectRef};

/// The words by which a rejection says that two objects collide.
const WORDS: [&str; 8] =
    ["already", "collid", "conflict", "duplicate", "in use", "only one", "overlap", "taken"];

/// Whether two objects are of one kind, so that one may be in the other's way.
pub fn are_rivals(a: &ObjectRef, b: &ObjectRef) -> bool {
    a.resource.is(b.resource.group(), &b.resource.kind)
}

/// Gives what `error` says of the object that it rejects, without the words of the server that come before that.
fn reason_in(error: &ApiError) -> Option<&str> {
    let by_admission = error.message.split_once("is forbidden: ").map(|(_, reason)| reason);
    if error.is_unauthorised() { None } else { error.admission_denial().or(by_admission) }
}

/// Whether `error` says that the rejected object collides with `old`.
pub fn is_with(error: &ApiError, old: &ObjectRef) -> bool {
    let Some(reason) = reason_in(error) else { return false };
    says_so(reason) && names(reason, old)
}

/// Whether `reason` names `old`, and does not merely have its name as a word, as it may `default` or `ingress`.
fn names(reason: &str, old: &ObjectRef) -> bool {
    let is_part_of_a_name = |character: char| character.is_alphanumeric() || "-./".contains(character);
    let words = reason.split(|character| !is_part_of_a_name(character)).filter(|word| !word.is_empty());
    let words = Vec::from_iter(words.map(|word| word.trim_end_matches('.')));
    if words.contains(&&*format!("{}/{}", old.namespace, old.name)) {
        return true;
    }
    let is_quoted = ['"', '\''].iter().any(|quote| reason.contains(&format!("{quote}{}{quote}", old.name)));
    let introduces_a_name =
        |word: &str| ["by", "with"].contains(&word) || word.eq_ignore_ascii_case(&old.resource.kind);
    let follows_an_introduction =
        words.windows(2).any(|pair| introduces_a_name(pair[0]) && pair[1] == old.name);
    is_quoted || follows_an_introduction
}

fn says_so(reason: &str) -> bool {
    let reason = reason.to_lowercase();
    WORDS.iter().any(|word| reason.contains(word))
}

/// Says what to do if `error` may reject the object `rejected` only because of some of the run's `garbage`.
pub fn hint(error: &ApiError, rejected: &ObjectRef, garbage: &[ObjectRef]) -> Option<String> {
    let mut rivals = garbage.iter().filter(|old| are_rivals(old, rejected));
    if let Some(old) = rivals.clone().find(|old| is_with(error, old)) {
        return Some(format!(
            "{old} is in its way, and is collected only afterwards; --force deletes that first"
        ));
    }
    let may_collide = error.admission_denial().is_some() || reason_in(error).is_some_and(says_so);
    let old = rivals.next().filter(|_| may_collide)?;
    Some(format!("if it collides with {old}, which is collected only afterwards, delete that first"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::object::ApiResource;

    #[rstest]
    #[case(
        "admission webhook \"a\" denied the request: the host is already defined in ingress shop/old",
        true
    )]
    #[case("classes \"new\" is forbidden: PriorityClass old is already marked as default.", true)]
    #[case("admission webhook \"a\" denied the request: it conflicts with \"old\".", true)]
    #[case(
        "admission webhook \"a\" denied the request: the host is already defined in ingress bank/old",
        false
    )]
    #[case("admission webhook \"a\" denied the request: the host is already defined in old-2", false)]
    #[case("admission webhook \"a\" denied the request: the class is too old", false)]
    #[case("admission webhook \"old\" denied the request: the host is taken", false)]
    fn a_rejection_must_name_the_old_object_as_in_the_way(#[case] message: &str, #[case] counts: bool) {
        let kind = if message.contains("PriorityClass") { "PriorityClass" } else { "Ingress" };
        let resource = ApiResource::guessed("a.test/v1", kind).into();
        let old = ObjectRef { resource, namespace: "shop".into(), name: "old".into() };
        let error = ApiError { code: Some(403), message: message.into(), ..ApiError::default() };
        assert_eq!(is_with(&error, &old), counts);
    }

    #[rstest]
    #[case("ingress", "the host is already defined in ingress bank/web")]
    #[case("default", "PriorityClass other is already marked as default. Only one default can exist")]
    fn a_name_that_is_a_mere_word_of_the_rejection_does_not_count(#[case] name: &str, #[case] reason: &str) {
        let resource = ApiResource::guessed("networking.k8s.io/v1", "Ingress").into();
        assert!(!names(reason, &ObjectRef { resource, namespace: "shop".into(), name: name.into() }));
    }
}
