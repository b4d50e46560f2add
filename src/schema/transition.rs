//! The CEL rules of a CRD that compare a value with its old self.

use serde_json::Value;

use crate::format::json::{entries, text};

/// A transition rule: a CEL rule that uses `oldSelf`.
#[derive(Debug, PartialEq)]
pub struct Transition {
    pub fixes: Fixes,
    /// The text with which the server's rejection ends, if the rule is broken.
    pub message: String,
}

/// What a transition rule makes immutable.
#[derive(Debug, PartialEq)]
pub enum Fixes {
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
        Transition { fixes: fixed_by(code), message }
    });
    transitions.collect()
}

fn fixed_by(code: &str) -> Fixes {
    let code = code.replace(char::is_whitespace, "");
    let Some((left, right)) = code.trim_matches(['(', ')']).split_once("==") else { return Fixes::Unknown };
    let (new, old) = if left.starts_with("old") { (right, left) } else { (left, right) };
    match new.strip_prefix("self").filter(|rest| old.strip_prefix("oldSelf") == Some(rest)) {
        Some("") => Fixes::Itself,
        Some(rest) => match rest.strip_prefix('.') {
            Some(name) if name.chars().all(char::is_alphanumeric) => Fixes::Field(name.into()),
            _ => Fixes::Unknown,
        },
        None => Fixes::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("self == oldSelf", Fixes::Itself)]
    #[case("(oldSelf==self)\n", Fixes::Itself)]
    #[case("self.zone == oldSelf.zone", Fixes::Field("zone".into()))]
    #[case("self.a == oldSelf.b", Fixes::Unknown)]
    #[case("self >= oldSelf", Fixes::Unknown)]
    #[case("self == oldSelf || oldSelf == ''", Fixes::Unknown)]
    #[case("self.size() == oldSelf.size()", Fixes::Unknown)]
    fn only_a_plain_equality_fixes_a_value(#[case] code: &str, #[case] fixes: Fixes) {
        assert_eq!(fixed_by(code), fixes);
    }
}
