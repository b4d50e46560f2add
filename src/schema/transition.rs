//! The CEL rules of a CRD that compare a value with its old self.

use serde_json::Value;

use crate::format::json::{entries, text};

/// A transition rule: a CEL rule that uses `oldSelf`.
#[derive(Debug, PartialEq)]
pub struct Transition {
    pub immutable_part: ImmutablePart,
    /// The text with which the server's rejection ends, if the rule is broken.
    pub message: String,
}

/// What a transition rule makes immutable.
#[derive(Debug, PartialEq)]
pub enum ImmutablePart {
    /// The rule is `self == oldSelf`, so the whole value is immutable.
    Itself,
    /// The rule is `self.name == oldSelf.name`, so that field is immutable.
    Field(String),
    /// The rule has another form, and only evaluating it would show what it forbids.
    Unknown,
}

/// Lists the transition rules of one node of a JSON schema.
pub fn of(schema: &Value) -> Vec<Transition> {
    let rules = entries(&schema["x-kubernetes-validations"]).iter();
    let transitions = rules.filter(|rule| text(&rule["rule"]).contains("oldSelf")).map(|rule| {
        let code = text(&rule["rule"]).trim();
        let message = text(&rule["message"]).trim();
        let message = if message.is_empty() { format!("failed rule: {code}") } else { message.into() };
        Transition { immutable_part: immutable_part_of(code), message }
    });
    transitions.collect()
}

fn immutable_part_of(code: &str) -> ImmutablePart {
    let code = code.replace(char::is_whitespace, "");
    let Some((left, right)) = code.trim_matches(['(', ')']).split_once("==") else {
        return ImmutablePart::Unknown;
    };
    let (new, old) = if left.starts_with("old") { (right, left) } else { (left, right) };
    match new.strip_prefix("self").filter(|rest| old.strip_prefix("oldSelf") == Some(rest)) {
        Some("") => ImmutablePart::Itself,
        Some(rest) => match rest.strip_prefix('.') {
            Some(name) if name.chars().all(char::is_alphanumeric) => ImmutablePart::Field(name.into()),
            _ => ImmutablePart::Unknown,
        },
        None => ImmutablePart::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("self == oldSelf", ImmutablePart::Itself)]
    #[case("(oldSelf==self)\n", ImmutablePart::Itself)]
    #[case("self.zone == oldSelf.zone", ImmutablePart::Field("zone".into()))]
    #[case("self.a == oldSelf.b", ImmutablePart::Unknown)]
    #[case("self >= oldSelf", ImmutablePart::Unknown)]
    #[case("self == oldSelf || oldSelf == ''", ImmutablePart::Unknown)]
    #[case("self.size() == oldSelf.size()", ImmutablePart::Unknown)]
    fn only_a_plain_equality_makes_a_value_immutable(
        #[case] code: &str,
        #[case] immutable_part: ImmutablePart,
    ) {
        assert_eq!(immutable_part_of(code), immutable_part);
    }
}
