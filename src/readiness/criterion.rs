//! An object's own rule for when it is ready: the annotation `kubemeld/ready-when`.

use std::str::FromStr;

use serde_json::Value;

use super::conditions::{describe, is_stale};
use super::{NOT_OBSERVED, Readiness};
use crate::base::diagnostic::{Diagnostic, clip};
use crate::format::field_path::FieldPath;
use crate::format::json::{entries, text};
use crate::object::{Object, Rendered, is_built_in};

pub const READY_WHEN: &str = "kubemeld/ready-when";

/// The parsed value of the annotation [`READY_WHEN`].
#[derive(Debug, PartialEq)]
pub enum Criterion {
    /// The object is ready as soon as it exists.
    Exists,
    /// The object is ready when its condition of the type `name` has this status.
    Condition { name: String, status: String },
    /// The object is ready when the field at this path has this value.
    Field(FieldPath, String),
}

impl Criterion {
    /// Parses the annotation of `config`. Gives `None` if the object has no such annotation.
    pub fn of(config: &Rendered) -> Result<Option<Self>, Diagnostic> {
        let Some(rule) = config.object.annotation(READY_WHEN) else { return Ok(None) };
        match rule.parse() {
            Ok(criterion) => Ok(Some(criterion)),
            Err(cause) => {
                Err(config.error(FieldPath::keys(&["metadata", "annotations", READY_WHEN]), &cause))
            }
        }
    }

    /// Gives the readiness of `live` by this criterion alone. It is never [`Readiness::Failed`].
    pub(super) fn check(&self, live: &Object) -> Readiness {
        match self {
            Self::Exists => Readiness::Ready,
            Self::Condition { name, status } => check_condition(live, name, status),
            Self::Field(path, wanted) => check_field(live, path, wanted),
        }
    }
}

fn check_condition(live: &Object, name: &str, wanted_status: &str) -> Readiness {
    let conditions = entries(&live["status"]["conditions"]);
    let Some(condition) =
        conditions.iter().find(|condition| text(&condition["type"]).eq_ignore_ascii_case(name))
    else {
        return Readiness::Pending(format!("it has no condition {name}"));
    };
    if is_stale(live, condition) {
        Readiness::Pending(NOT_OBSERVED.into())
    } else if text(&condition["status"]).eq_ignore_ascii_case(wanted_status) {
        Readiness::Ready
    } else {
        Readiness::Pending(describe(condition))
    }
}

fn check_field(live: &Object, path: &FieldPath, wanted: &str) -> Readiness {
    let Some(value) = path.spelt_as_in(live).and_then(|path| path.lookup(live)) else {
        if ["0", "false"].contains(&wanted) && absent_field_is_zero(live) {
            return Readiness::Ready;
        }
        return Readiness::Pending(format!("{path} is not set"));
    };
    let found = match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    if found == wanted {
        Readiness::Ready
    } else if live.is_secret() {
        Readiness::Pending(format!("{path} has another value"))
    } else {
        Readiness::Pending(format!("{path} is `{}`, not `{wanted}`", clip(&found, 100)))
    }
}

/// Whether a field that `live` lacks stands for 0 or false.
/// The server leaves those values out of a built-in kind, but that proves something only once the controller
/// has seen this generation.
fn absent_field_is_zero(live: &Object) -> bool {
    let Some(observed) = live["status"]["observedGeneration"].as_i64() else { return false };
    live["metadata"]["generation"] == observed && is_built_in(live.group())
}

impl FromStr for Criterion {
    type Err = String;

    fn from_str(rule: &str) -> Result<Self, String> {
        let malformed = || format!("`{rule}` is none of `exists`, `condition=TYPE` and `PATH=VALUE`");
        if rule.trim().eq_ignore_ascii_case("exists") {
            return Ok(Self::Exists);
        }
        let equals_sign = find_equals_sign(rule).ok_or_else(malformed)?;
        let subject = rule[..equals_sign].trim();
        let wanted = rule[equals_sign + 1..].trim();

        let keyword = subject.to_lowercase();
        if keyword == "condition" {
            let (name, status) = wanted.split_once('=').unwrap_or((wanted, "True"));
            if name.is_empty() || status.is_empty() {
                return Err(malformed());
            }
            return Ok(Self::Condition { name: name.trim().into(), status: status.trim().into() });
        }
        // kubectl's `jsonpath={…}` would be taken for a field that never comes.
        if subject.is_empty() || keyword == "jsonpath" {
            return Err(malformed());
        }
        if subject.contains('*') {
            return Err(format!("`{rule}` must name one field, so it cannot hold `*`"));
        }
        let has_other_operator = subject.ends_with(['!', '<', '>']) || wanted.starts_with('=');
        if subject.contains('{') || has_other_operator {
            return Err(malformed());
        }
        Ok(Self::Field(subject.parse()?, wanted.into()))
    }
}

/// Gives the position of the first `=` in `rule` that is outside square brackets, as in
/// `conditions[type=Ready].status=True`.
fn find_equals_sign(rule: &str) -> Option<usize> {
    let mut is_in_brackets = false;
    for (position, character) in rule.char_indices() {
        match character {
            '[' => is_in_brackets = true,
            ']' => is_in_brackets = false,
            '=' if !is_in_brackets => return Some(position),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(" Exists\n", None)]
    #[case("condition=synced", None)]
    #[case("condition=Degraded=false", None)]
    #[case("condition=Degraded", Some("Degraded is False"))]
    #[case("condition=Old", Some(crate::readiness::NOT_OBSERVED))]
    #[case("condition=Ready", Some("it has no condition Ready"))]
    #[case("status.phase = up", None)]
    #[case(".status.phase=down", Some("status.phase is `up`, not `down`"))]
    #[case("status.count=3", None)]
    #[case("status.a.b/c=x=1", None)]
    #[case("status.conditions[0].status=True", None)]
    #[case("status.conditions[type=Degraded].status=False", None)]
    #[case("status.other=0", Some("status.other is not set"))]
    #[case("status.other=", Some("status.other is not set"))]
    fn a_rule_is_met_or_says_why_not(#[case] rule: &str, #[case] reason: Option<&str>) {
        let conditions = json!([
            {"type": "Synced", "status": "True"},
            {"type": "Degraded", "status": "False"},
            {"type": "Old", "status": "True", "observedGeneration": 1},
        ]);
        let status = json!({"phase": "up", "count": 3, "a.b/c": "x=1", "conditions": conditions});
        let live = Object(json!({"metadata": {"generation": 2}, "status": status}));
        let expected = reason.map_or(Readiness::Ready, |why| Readiness::Pending(why.into()));
        assert_eq!(rule.parse::<Criterion>().unwrap().check(&live), expected);
    }

    #[rstest]
    fn a_malformed_rule_is_refused(
        #[values(
            "",
            "ready",
            "=1",
            "condition=",
            "a..b=1",
            "a==1",
            "a[*].b=1",
            "{.a}=1",
            "jsonpath={.a}=1",
            "a!=1",
            "a >= 2"
        )]
        rule: &str,
    ) {
        assert!(rule.parse::<Criterion>().is_err());
    }

    #[rstest]
    fn a_zero_that_the_server_leaves_out_counts_once_it_is_current(#[values(1, 2)] seen: i64) {
        let live = Object(
            json!({"apiVersion": "apps/v1", "metadata": {"generation": 2}, "status": {"observedGeneration": seen}}),
        );
        let readiness = "status.replicas=0".parse::<Criterion>().unwrap().check(&live);
        assert_eq!(readiness == Readiness::Ready, seen == 2);
    }

    #[test]
    fn the_value_of_a_secret_is_not_shown() {
        let live = Object(json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": "c2VjcmV0"}}));
        let readiness = "data.key=eA==".parse::<Criterion>().unwrap().check(&live);
        assert_eq!(readiness, Readiness::Pending("data.key has another value".into()));
    }
}
