//! Reads what Helm's annotations say about a hook: when it runs, in which order, and when it is deleted.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::near_miss::is_near_miss;
use crate::object::{HOOK_EVENTS as EVENTS, Object};

const WEIGHT: &str = "helm.sh/hook-weight";
const POLICY: &str = "helm.sh/hook-delete-policy";

/// The events that Helm knows, and at which kubemeld runs nothing.
const NEVER_RUN: [&str; 4] = ["pre-rollback", "post-rollback", "test", "test-success"];
/// The events that only Helm 2 knew, and that charts still have.
const OF_HELM_2: [&str; 2] = ["crd-install", "test-failure"];
const POLICIES: [&str; 3] = ["before-hook-creation", "hook-succeeded", "hook-failed"];

/// Whether a hook runs before the change or after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    #[default]
    Pre,
    Post,
}

/// What a run does to the app, in Helm's words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Operation {
    Install,
    #[default]
    Upgrade,
    Delete,
}

/// An event at which hooks run, such as `pre-install`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HookEvent(pub Phase, pub Operation);

impl HookEvent {
    const ALL: [Self; 6] = [
        Self(Phase::Pre, Operation::Install),
        Self(Phase::Post, Operation::Install),
        Self(Phase::Pre, Operation::Upgrade),
        Self(Phase::Post, Operation::Upgrade),
        Self(Phase::Pre, Operation::Delete),
        Self(Phase::Post, Operation::Delete),
    ];

    fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|event| event.to_string() == name)
    }

    pub fn phase(self) -> Phase {
        self.0
    }

    fn operation(self) -> Operation {
        self.1
    }
}

impl fmt::Display for HookEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let phase = match self.phase() {
            Phase::Pre => "pre",
            Phase::Post => "post",
        };
        let operation = match self.operation() {
            Operation::Install => "install",
            Operation::Upgrade => "upgrade",
            Operation::Delete => "delete",
        };
        write!(f, "{phase}-{operation}")
    }
}

/// What the hook annotations of one object say.
#[derive(Debug, Default)]
pub struct HookSpec {
    /// The events at which the hook runs. There are none for a hook that we never run.
    pub events: Vec<HookEvent>,
    pub weight: i64,
    /// Whether the hook has the delete policy `hook-succeeded`.
    pub is_deleted_after_success: bool,
    /// Whether the hook has the delete policy `hook-failed`.
    pub is_deleted_after_failure: bool,
    /// The harmless mistakes in the annotations, which Helm would pass over in silence.
    pub warnings: Vec<String>,
    /// An annotation that would keep the hook from running when it should, and what is wrong with that annotation.
    pub error: Option<(&'static str, String)>,
}

pub fn is_hook(object: &Object) -> bool {
    object.annotation(EVENTS).is_some()
}

impl HookSpec {
    /// Reads the hook annotations of `object`. It gives `None` if the object is no hook.
    pub fn of(object: &Object) -> Option<Self> {
        let names = split_list(object.annotation(EVENTS)?);
        let mut spec = Self::default();
        let mut unknown = Vec::new();
        for name in names.iter().filter(|name| !NEVER_RUN.contains(&name.as_str())) {
            match HookEvent::named(name) {
                Some(event) => spec.events.push(event),
                None => unknown.push(name.as_str()),
            }
        }
        if !unknown.is_empty() {
            return Some(Self::of_unknown_events(&unknown, !spec.events.is_empty()));
        }
        spec.read_weight(object.annotation(WEIGHT).unwrap_or_default().trim());
        spec.read_delete_policies(object.annotation(POLICY).unwrap_or_default());
        Some(spec)
    }

    /// Gives the spec of a hook that names the `unknown` events, and with `has_others` a real one too.
    ///
    /// Helm skips such a hook, and old charts rely on that for `crd-install`. A likely typo is an error all the same,
    /// since it must not skip a migration.
    fn of_unknown_events(unknown: &[&str], has_others: bool) -> Self {
        let mut spec = Self::default();
        for name in unknown {
            if name.is_empty() && has_others {
                spec.error =
                    Some((EVENTS, "it has a comma too many, for which Helm would skip the hook".into()));
            } else if let Some(meant) = meant_by(name) {
                spec.error = Some((EVENTS, format!("`{name}` is no event; did you mean `{meant}`?")));
            } else {
                spec.warnings.push(format!("{EVENTS} names the unknown event `{name}`, so it is skipped"));
            }
        }
        spec
    }

    /// Sets the weight. A malformed one is an error only for a hook that runs, so the events must be read first.
    fn read_weight(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        match text.parse() {
            Ok(weight) => self.weight = weight,
            Err(_) if self.events.is_empty() => {}
            Err(_) => self.error = Some((WEIGHT, "it must be a whole number".into())),
        }
    }

    fn read_delete_policies(&mut self, list: &str) {
        for policy in split_list(list) {
            self.is_deleted_after_success |= policy == "hook-succeeded";
            self.is_deleted_after_failure |= policy == "hook-failed";
            if !policy.is_empty() && !POLICIES.contains(&policy.as_str()) {
                self.warnings.push(format!("{POLICY} names the unknown policy `{policy}`, which is ignored"));
            }
        }
    }

    /// Whether the hook runs in this phase of this operation.
    pub fn has(&self, phase: Phase, operation: Operation) -> bool {
        self.events.contains(&HookEvent(phase, operation))
    }

    /// Whether the hook runs before or after `operation`.
    pub fn runs_on(&self, operation: Operation) -> bool {
        self.events.iter().any(|event| event.operation() == operation)
    }

    pub fn runs_on_deletion(&self) -> bool {
        self.runs_on(Operation::Delete)
    }

    /// Whether the hook runs after the objects of an install or an upgrade are written.
    pub fn runs_after_deploy(&self) -> bool {
        self.has(Phase::Post, Operation::Install) || self.has(Phase::Post, Operation::Upgrade)
    }

    /// Whether the hook runs on an install or an upgrade.
    pub fn runs_on_deploy(&self) -> bool {
        self.runs_on(Operation::Install) || self.runs_on(Operation::Upgrade)
    }
}

/// The real events that the unknown `name` is close to, if any: by a typo, by kubemeld's word for an upgrade, or
/// by a separator other than a comma.
fn meant_by(name: &str) -> Option<String> {
    if OF_HELM_2.contains(&name) {
        return None;
    }
    let events =
        Vec::from_iter(HookEvent::ALL.iter().map(HookEvent::to_string).chain(NEVER_RUN.map(String::from)));
    let nearest = |word: &str| {
        let word = word.replace("update", "upgrade").replace("uninstall", "delete");
        let near = events.iter().filter(|event| is_near_miss(&word, event));
        near.min_by_key(|event| strsim::damerau_levenshtein(&word, event)).map(String::as_str)
    };
    if let Some(event) = nearest(name) {
        return Some(event.into());
    }
    let words = name.split(|letter: char| letter.is_whitespace() || ";|/[]\"'".contains(letter));
    let meant = Vec::from_iter(words.filter_map(nearest));
    if meant.is_empty() { None } else { Some(meant.join(",")) }
}

/// Splits an annotation at its commas, and gives each word trimmed and in lower case.
fn split_list(list: &str) -> Vec<String> {
    list.split(',').map(|word| word.trim().to_lowercase()).collect()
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
    fn events_are_read_as_helm_reads_them(#[case] text: &str, #[case] wanted: &str, #[case] warns: bool) {
        let spec = HookSpec::of(&Object(json!({"metadata": {"annotations": {EVENTS: text}}}))).unwrap();
        let events = Vec::from_iter(spec.events.iter().map(HookEvent::to_string)).join(" ");
        assert_eq!(events, wanted);
        assert_eq!(!spec.warnings.is_empty(), warns);
    }

    #[rstest]
    #[case("pre-upgrde", "1", Some(EVENTS))]
    #[case("pre-install,post_install", "1", Some(EVENTS))]
    #[case("pre-instal", "1", Some(EVENTS))]
    #[case("post-upgra", "1", Some(EVENTS))]
    #[case("pre-update", "1", Some(EVENTS))]
    #[case("pre-rolback", "1", Some(EVENTS))]
    #[case("pre-install pre-upgrade", "1", Some(EVENTS))]
    #[case("pre-install,", "1", Some(EVENTS))]
    #[case("crd-install,pre-upgrde", "1", Some(EVENTS))]
    #[case("crd-install", "1", None)]
    #[case("test-failure", "1", None)]
    #[case("nightly", "1", None)]
    #[case("pre-install", "1.5", Some(WEIGHT))]
    #[case("pre-install", "", None)]
    #[case("test", "first", None)]
    fn a_typo_is_an_error(#[case] events: &str, #[case] weight: &str, #[case] expected: Option<&str>) {
        let hook = Object(json!({"metadata": {"annotations": {EVENTS: events, WEIGHT: weight}}}));
        assert_eq!(HookSpec::of(&hook).unwrap().error.map(|(annotation, _)| annotation), expected);
    }

    #[rstest]
    #[case("-5", "Hook-Succeeded, hook-failed", -5, true, 0)]
    #[case("+2", "before-hook-creation", 2, false, 0)]
    #[case("1.5", "hook-succeded", 0, false, 1)]
    fn weights_and_delete_policies_are_read_as_helm_reads_them(
        #[case] weight: &str,
        #[case] policy: &str,
        #[case] parsed_weight: i64,
        #[case] is_deleted: bool,
        #[case] warnings: usize,
    ) {
        let annotations = json!({EVENTS: "pre-install", WEIGHT: weight, POLICY: policy});
        let spec = HookSpec::of(&Object(json!({"metadata": {"annotations": annotations}}))).unwrap();
        assert_eq!(spec.weight, parsed_weight);
        assert_eq!(spec.is_deleted_after_success, is_deleted);
        assert_eq!(spec.is_deleted_after_failure, is_deleted);
        assert_eq!(spec.warnings.len(), warnings);
    }
}
