//! Readiness by the standard `status.conditions`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Readiness;
use crate::base::diagnostic::clip;
use crate::format::json::{entries, text};
use crate::object::{Object, secret};

/// Gives the condition of `object` that has this type, if it also has this status.
pub fn find_condition<'a>(object: &'a Value, condition_type: &str, status: &str) -> Option<&'a Value> {
    let conditions = entries(&object["status"]["conditions"]);
    conditions.iter().find(|condition| condition["type"] == condition_type && condition["status"] == status)
}

/// Reads the `observedGeneration` of a status or of a condition. Argo Rollouts writes it as a string.
pub fn observed_generation(status: &Value) -> Option<i64> {
    let observed = &status["observedGeneration"];
    observed.as_i64().or_else(|| observed.as_str()?.parse().ok())
}

/// Whether `condition` is about an older generation of `object`.
pub fn is_stale(object: &Value, condition: &Value) -> bool {
    let Some(observed) = observed_generation(condition) else { return false };
    object["metadata"]["generation"].as_i64().is_some_and(|generation| observed < generation)
}

/// Gives the `reason` and the `message` of a condition, an event or a container's state, as one masked line.
pub fn explanation(state: &Value) -> String {
    let mut parts = vec![text(&state["reason"]), text(&state["message"])];
    parts.retain(|part| !part.is_empty());
    let masked = secret::scrub_message(&without_logins(&parts.join(": ")));
    clip(&Vec::from_iter(masked.split_whitespace()).join(" "), 300)
}

/// Takes out of `message` what a failed pull may quote of a registry's login: a URL's user and query, and a token.
fn without_logins(message: &str) -> String {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r#"(https?://)[^\s/@"]+(@)|(https?://[^\s?"]+\?)[^\s"]+|\b(Bearer |Basic )[\w+/=.~-]{16,}"#;
        Regex::new(pattern).expect("a fixed pattern")
    });
    LOGIN.replace_all(message, "${1}${3}${4}***${2}").into_owned()
}

/// Describes a condition, as in `Ready is False (NoDisk: no disk is free)`.
pub fn describe(condition: &Value) -> String {
    let state = format!("{} is {}", text(&condition["type"]), text(&condition["status"]));
    let why = explanation(condition);
    if why.is_empty() { state } else { format!("{state} ({why})") }
}

pub fn crd(crd: &Object) -> Readiness {
    if let Some(rejected_names) = find_condition(crd, "NamesAccepted", "False") {
        Readiness::Failed(describe(rejected_names))
    } else if find_condition(crd, "Established", "True").is_some() {
        Readiness::Ready
    } else {
        Readiness::Pending("it is not established".into())
    }
}

pub fn api_service(service: &Object) -> Readiness {
    match entries(&service["status"]["conditions"]).iter().find(|condition| condition["type"] == "Available")
    {
        Some(available) if available["status"] == "True" => Readiness::Ready,
        Some(available) => Readiness::Pending(describe(available)),
        None => Readiness::Pending("it is not Available yet".into()),
    }
}

/// Lists the conditions by which the controller of `object` has given up on it.
pub fn failures(object: &Value) -> Vec<&Value> {
    let mut failures = Vec::from_iter(find_condition(object, "Stalled", "True"));
    failures.extend(find_condition(object, "Progressing", "False").filter(|progressing| {
        ["ProgressDeadlineExceeded", "RolloutAborted"].contains(&text(&progressing["reason"]))
    }));
    failures.retain(|condition| !is_stale(object, condition));
    failures
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case(r#"Get "https://r.test/token?account=me&t=abc": 401"#, r#"Get "https://r.test/token?***": 401"#)]
    #[case("pull https://me:hunter@r.test/v2/ failed", "pull https://***@r.test/v2/ failed")]
    #[case("Authorization: Bearer abcdefgh.ijklmnop.qrs", "Authorization: Bearer ***")]
    #[case(
        "r.test/app@sha256:ab: not found, Basic auth failed",
        "r.test/app@sha256:ab: not found, Basic auth failed"
    )]
    fn a_registrys_login_is_taken_out_of_a_message(#[case] message: &str, #[case] shown: &str) {
        assert_eq!(super::without_logins(message), shown);
    }
}
