//! What Helm's annotations say about a hook: when it runs, in which order, and when it goes.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::near_miss::is_near_miss;
use crate::object::Object;

const EVENTS: &str = "helm.sh/hook";
const WEIGHT: &str = "helm.sh/hook-weight";
const POLICY: &str = "helm.sh/hook-delete-policy";

const NEVER_RUN: [&str; 4] = ["pre-rollback", "post-rollback", "test", "test-success"];
const POLICIES: [&str; 3] = ["before-hook-creation", "hook-succeeded", "hook-failed"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    #[default]
    Pre,
    Post,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Operation {
    Install,
    #[default]
    Upgrade,
    Delete,
}

/// Such as `pre-install`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HookEvent(pub Phase, pub Operation);

impl fmt::Display for HookEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let phase = if self.0 == Phase::Pre { "pre" } else { "post" };
        let operation = match self.1 {
            Operation::Install => "install",
            Operation::Upgrade => "upgrade",
            Operation::Delete => "delete",
        };
        write!(f, "{phase}-{operation}")
    }
}

#[derive(Debug, Default)]
pub struct HookSpec {
    /// None for a hook that we never run.
    pub events: Vec<HookEvent>,
    pub weight: i64,
    pub goes_after_success: bool,
    pub goes_after_failure: bool,
    /// What Helm would pass over in silence, and does no harm.
    pub warnings: Vec<String>,
    /// An annotation that would keep the hook from running in its turn, and what is wrong with it.
    pub error: Option<(&'static str, String)>,
}

pub fn is_hook(object: &Object) -> bool {
    object.annotation(EVENTS).is_some()
}

fn words(list: &str) -> Vec<String> {
    list.split(',').map(|word| word.trim().to_lowercase()).collect()
}

impl HookSpec {
    /// `None` if the object is no hook.
    pub fn of(object: &Object) -> Option<Self> {
        let (events, mut spec) = (words(object.annotation(EVENTS)?), Self::default());
        let all = [Operation::Install, Operation::Upgrade, Operation::Delete]
            .map(|operation| [HookEvent(Phase::Pre, operation), HookEvent(Phase::Post, operation)]);
        for event in events.iter().filter(|event| !NEVER_RUN.contains(&event.as_str())) {
            let Some(moment) = all.as_flattened().iter().find(|moment| moment.to_string() == *event) else {
                return Some(Self::of_unknown_event(event, all.as_flattened()));
            };
            spec.events.push(*moment);
        }
        if let Some(weight) = object.annotation(WEIGHT).map(str::trim).filter(|weight| !weight.is_empty()) {
            match weight.parse() {
                Ok(weight) => spec.weight = weight,
                Err(_) if spec.events.is_empty() => {}
                Err(_) => spec.error = Some((WEIGHT, "it must be a whole number".into())),
            }
        }
        for policy in words(object.annotation(POLICY).unwrap_or_default()) {
            spec.goes_after_success |= policy == "hook-succeeded";
            spec.goes_after_failure |= policy == "hook-failed";
            if !policy.is_empty() && !POLICIES.contains(&policy.as_str()) {
                spec.warnings.push(format!("{POLICY} names the unknown policy `{policy}`, which is ignored"));
            }
        }
        Some(spec)
    }

    /// Helm skips such a hook, and old charts rely on that for `crd-install`. A slip must not skip a migration.
    fn of_unknown_event(event: &str, known: &[HookEvent]) -> Self {
        let mut spec = Self::default();
        let is_meant =
            |moment: &&HookEvent| event != "crd-install" && is_near_miss(event, &moment.to_string());
        match known.iter().find(is_meant) {
            Some(meant) => {
                spec.error = Some((EVENTS, format!("`{event}` is no event; did you mean `{meant}`?")))
            }
            None => {
                spec.warnings.push(format!("{EVENTS} names the unknown event `{event}`, so it is skipped"))
            }
        }
        spec
    }

    pub fn has(&self, phase: Phase, operation: Operation) -> bool {
        self.events.contains(&HookEvent(phase, operation))
    }

    pub fn runs_on(&self, operation: Operation) -> bool {
        self.events.iter().any(|event| event.1 == operation)
    }

    pub fn runs_on_deletion(&self) -> bool {
        self.runs_on(Operation::Delete)
    }

    pub fn runs_on_deploy(&self) -> bool {
        self.events.iter().any(|event| event.1 != Operation::Delete)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("pre-install", "pre-install", false)]
    #[case(" Post-Upgrade ,\nPRE-DELETE", "post-upgrade pre-delete", false)]
    #[case("test, pre-rollback, post-install", "post-install", false)]
    #[case("test-success", "", false)]
    #[case("pre-install,crd-install", "", true)]
    #[case("", "", true)]
    fn events_are_read_as_helm_reads_them(#[case] text: &str, #[case] wanted: &str, #[case] doubted: bool) {
        let spec = HookSpec::of(&Object(json!({"metadata": {"annotations": {EVENTS: text}}}))).unwrap();
        let events = Vec::from_iter(spec.events.iter().map(HookEvent::to_string)).join(" ");
        assert_eq!((&*events, !spec.warnings.is_empty()), (wanted, doubted));
    }

    #[rstest]
    #[case("pre-upgrde", "1", Some(EVENTS))]
    #[case("pre-install,post_install", "1", Some(EVENTS))]
    #[case("crd-install", "1", None)]
    #[case("pre-install", "1.5", Some(WEIGHT))]
    #[case("pre-install", "", None)]
    #[case("test", "first", None)]
    fn a_typo_is_an_error(#[case] events: &str, #[case] weight: &str, #[case] expected: Option<&str>) {
        let hook = Object(json!({"metadata": {"annotations": {EVENTS: events, WEIGHT: weight}}}));
        assert_eq!(HookSpec::of(&hook).unwrap().error.map(|(annotation, _)| annotation), expected);
    }

    #[rstest]
    #[case("-5", "Hook-Succeeded, hook-failed", (-5, true, true, 0))]
    #[case("+2", "before-hook-creation", (2, false, false, 0))]
    #[case("1.5", "hook-succeded", (0, false, false, 1))]
    fn weights_and_delete_policies_are_read_as_helm_reads_them(
        #[case] weight: &str,
        #[case] policy: &str,
        #[case] wanted: (i64, bool, bool, usize),
    ) {
        let annotations = json!({EVENTS: "pre-install", WEIGHT: weight, POLICY: policy});
        let spec = HookSpec::of(&Object(json!({"metadata": {"annotations": annotations}}))).unwrap();
        assert_eq!(
            (spec.weight, spec.goes_after_success, spec.goes_after_failure, spec.warnings.len()),
            wanted
        );
    }
}
