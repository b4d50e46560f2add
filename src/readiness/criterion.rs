//! An object's own rule for when it is ready: the annotation `kubemeld/ready-when`.

use std::str::FromStr;

use serde_json::Value;

use super::Readiness;
use super::conditions::{describe, is_stale};
use crate::base::diagnostic::{Diagnostic, clip};
use crate::format::field_path::FieldPath;
use crate::format::json::{entries, text};
use crate::object::{Object, Rendered, is_built_in};

pub const READY_WHEN: &str = "kubemeld/ready-when";

#[derive(Debug, PartialEq)]
pub enum Criterion {
    Exists,
    Condition { name: String, status: String },
    Field(FieldPath, String),
}

impl Criterion {
    pub fn of(config: &Rendered) -> Result<Option<Self>, Diagnostic> {
        let parsed = config.object.annotation(READY_WHEN).map(str::parse).transpose();
        parsed.map_err(|cause: String| {
            config.error(FieldPath::keys(&["metadata", "annotations", READY_WHEN]), &cause)
        })
    }

    pub(super) fn check(&self, live: &Object) -> Readiness {
        let shortfall = match self {
            Self::Exists => None,
            Self::Condition { name, status } => {
                let mut all = entries(&live["status"]["conditions"]).iter();
                match all.find(|entry| text(&entry["type"]).eq_ignore_ascii_case(name)) {
                    None => Some(format!("it has no condition {name}")),
                    Some(entry) if is_stale(live, entry) => Some(super::NOT_OBSERVED.into()),
                    Some(entry) if text(&entry["status"]).eq_ignore_ascii_case(status) => None,
                    Some(entry) => Some(describe(entry)),
                }
            }
            Self::Field(path, wanted) => {
                let found = path.spelt_as_in(live).and_then(|path| path.lookup(live));
                match found.map(|value| value.as_str().map_or_else(|| Value::to_string(value), String::from))
                {
                    // Go leaves a zero out, which tells once the controller has seen this generation.
                    None if ["0", "false"].contains(&wanted.as_str())
                        && live["status"]["observedGeneration"]
                            .as_i64()
                            .is_some_and(|seen| live["metadata"]["generation"] == seen)
                        && is_built_in(live.group()) =>
                    {
                        None
                    }
                    None => Some(format!("{path} is not set")),
                    Some(found) if found == *wanted => None,
                    Some(_) if live.is_secret() => Some(format!("{path} has another value")),
                    Some(found) => Some(format!("{path} is `{}`, not `{wanted}`", clip(&found, 100))),
                }
            }
        };
        shortfall.map_or(Readiness::Ready, Readiness::Pending)
    }
}

impl FromStr for Criterion {
    type Err = String;

    fn from_str(rule: &str) -> Result<Self, String> {
        let malformed = || format!("`{rule}` is none of `exists`, `condition=TYPE` and `PATH=VALUE`");
        let mut is_inside = false;
        let outside_brackets = |character| {
            is_inside = (is_inside || character == '[') && character != ']';
            !is_inside && character == '='
        };
        let Some((subject, wanted)) = rule.split_once(outside_brackets).map(|(a, b)| (a.trim(), b.trim()))
        else {
            return if rule.trim().eq_ignore_ascii_case("exists") {
                Ok(Self::Exists)
            } else {
                Err(malformed())
            };
        };
        let (name, status) = wanted.split_once('=').unwrap_or((wanted, "True"));
        match subject.to_lowercase().as_str() {
            "condition" if !name.is_empty() && !status.is_empty() => {
                Ok(Self::Condition { name: name.trim().into(), status: status.trim().into() })
            }
            // kubectl's `jsonpath={…}` would be a field that never comes.
            "" | "condition" | "jsonpath" => Err(malformed()),
            _ if subject.contains('*') => Err(format!("`{rule}` must name one field, so it cannot hold `*`")),
            _ if subject.contains('{') || subject.ends_with(['!', '<', '>']) || wanted.starts_with('=') => {
                Err(malformed())
            }
            _ => Ok(Self::Field(subject.parse()?, wanted.into())),
        }
    }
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
    fn judges(#[case] rule: &str, #[case] shortfall: Option<&str>) {
        let conditions = json!([
            {"type": "Synced", "status": "True"},
            {"type": "Degraded", "status": "False"},
            {"type": "Old", "status": "True", "observedGeneration": 1},
        ]);
        let status = json!({"phase": "up", "count": 3, "a.b/c": "x=1", "conditions": conditions});
        let live = Object(json!({"metadata": {"generation": 2}, "status": status}));
        let expected = shortfall.map_or(Readiness::Ready, |why| Readiness::Pending(why.into()));
        assert_eq!(rule.parse::<Criterion>().unwrap().check(&live), expected);
    }

    #[rstest]
    fn refuses(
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
        let verdict = "status.replicas=0".parse::<Criterion>().unwrap().check(&live);
        assert_eq!(verdict == Readiness::Ready, seen == 2);
    }

    #[test]
    fn keeps_a_secrets_value_to_itself() {
        let live = Object(json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": "c2VjcmV0"}}));
        let verdict = "data.key=eA==".parse::<Criterion>().unwrap().check(&live);
        assert_eq!(verdict, Readiness::Pending("data.key has another value".into()));
    }
}
