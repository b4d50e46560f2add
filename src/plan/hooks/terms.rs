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
pub enum Occasion {
    Install,
    #[default]
    Upgrade,
    Delete,
}

/// Such as `pre-install`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment(pub Phase, pub Occasion);

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let phase = if self.0 == Phase::Pre { "pre" } else { "post" };
        let occasion = match self.1 {
            Occasion::Install => "install",
            Occasion::Upgrade => "upgrade",
            Occasion::Delete => "delete",
        };
        write!(f, "{phase}-{occasion}")
    }
}

#[derive(Debug, Default)]
pub struct Terms {
    /// None for a hook that we never run.
    pub moments: Vec<Moment>,
    pub weight: i64,
    pub goes_after_success: bool,
    pub goes_after_failure: bool,
    /// What Helm would pass over in silence, and does no harm.
    pub doubts: Vec<String>,
    /// An annotation that would keep the hook from running in its turn, and what is wrong with it.
    pub fault: Option<(&'static str, String)>,
}

pub fn is_hook(object: &Object) -> bool {
    object.annotation(EVENTS).is_some()
}

fn words(list: &str) -> Vec<String> {
    list.split(',').map(|word| word.trim().to_lowercase()).collect()
}

impl Terms {
    /// `None` if the object is no hook.
    pub fn of(object: &Object) -> Option<Self> {
        let (events, mut terms) = (words(object.annotation(EVENTS)?), Self::default());
        let all = [Occasion::Install, Occasion::Upgrade, Occasion::Delete]
            .map(|occasion| [Moment(Phase::Pre, occasion), Moment(Phase::Post, occasion)]);
        for event in events.iter().filter(|event| !NEVER_RUN.contains(&event.as_str())) {
            let Some(moment) = all.as_flattened().iter().find(|moment| moment.to_string() == *event) else {
                return Some(Self::of_unknown_event(event, all.as_flattened()));
            };
            terms.moments.push(*moment);
        }
        if let Some(weight) = object.annotation(WEIGHT).map(str::trim).filter(|weight| !weight.is_empty()) {
            match weight.parse() {
                Ok(weight) => terms.weight = weight,
                Err(_) if terms.moments.is_empty() => {}
                Err(_) => terms.fault = Some((WEIGHT, "it must be a whole number".into())),
            }
        }
        for policy in words(object.annotation(POLICY).unwrap_or_default()) {
            terms.goes_after_success |= policy == "hook-succeeded";
            terms.goes_after_failure |= policy == "hook-failed";
            if !policy.is_empty() && !POLICIES.contains(&policy.as_str()) {
                terms.doubts.push(format!("{POLICY} names the unknown policy `{policy}`, which is ignored"));
            }
        }
        Some(terms)
    }

    /// Helm skips such a hook, and old charts rely on that for `crd-install`. A slip must not skip a migration.
    fn of_unknown_event(event: &str, known: &[Moment]) -> Self {
        let mut terms = Self::default();
        let is_meant = |moment: &&Moment| event != "crd-install" && is_near_miss(event, &moment.to_string());
        match known.iter().find(is_meant) {
            Some(meant) => {
                terms.fault = Some((EVENTS, format!("`{event}` is no event; did you mean `{meant}`?")))
            }
            None => {
                terms.doubts.push(format!("{EVENTS} names the unknown event `{event}`, so it is skipped"))
            }
        }
        terms
    }

    pub fn has(&self, phase: Phase, occasion: Occasion) -> bool {
        self.moments.contains(&Moment(phase, occasion))
    }

    pub fn runs_on(&self, occasion: Occasion) -> bool {
        self.moments.iter().any(|moment| moment.1 == occasion)
    }

    pub fn runs_on_deletion(&self) -> bool {
        self.runs_on(Occasion::Delete)
    }

    pub fn runs_on_deploy(&self) -> bool {
        self.moments.iter().any(|moment| moment.1 != Occasion::Delete)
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
        let terms = Terms::of(&Object(json!({"metadata": {"annotations": {EVENTS: text}}}))).unwrap();
        let moments = Vec::from_iter(terms.moments.iter().map(Moment::to_string)).join(" ");
        assert_eq!((&*moments, !terms.doubts.is_empty()), (wanted, doubted));
    }

    #[rstest]
    #[case("pre-upgrde", "1", Some(EVENTS))]
    #[case("pre-install,post_install", "1", Some(EVENTS))]
    #[case("crd-install", "1", None)]
    #[case("pre-install", "1.5", Some(WEIGHT))]
    #[case("pre-install", "", None)]
    #[case("test", "first", None)]
    fn a_slip_is_a_fault(#[case] events: &str, #[case] weight: &str, #[case] expected: Option<&str>) {
        let hook = Object(json!({"metadata": {"annotations": {EVENTS: events, WEIGHT: weight}}}));
        assert_eq!(Terms::of(&hook).unwrap().fault.map(|(annotation, _)| annotation), expected);
    }

    #[rstest]
    #[case("-5", "Hook-Succeeded, hook-failed", (-5, true, true, 0))]
    #[case("+2", "before-hook-creation", (2, false, false, 0))]
    #[case("1.5", "hook-succeded", (0, false, false, 1))]
    fn so_are_weights_and_policies(
        #[case] weight: &str,
        #[case] policy: &str,
        #[case] wanted: (i64, bool, bool, usize),
    ) {
        let annotations = json!({EVENTS: "pre-install", WEIGHT: weight, POLICY: policy});
        let terms = Terms::of(&Object(json!({"metadata": {"annotations": annotations}}))).unwrap();
        assert_eq!(
            (terms.weight, terms.goes_after_success, terms.goes_after_failure, terms.doubts.len()),
            wanted
        );
    }
}
