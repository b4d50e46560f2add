//! What has become of each environment of a run, for the error that a failed run ends with.

use std::collections::{BTreeMap, HashMap};

use super::EnvironmentErrors;
use crate::base::diagnostic::Diagnostic;
use crate::render::Environment;

/// What has become of one environment.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum EnvironmentOutcome {
    Applied,
    Unchanged,
    Failed,
    NotStarted,
}

/// The last error of a failed run, which says what has become of each environment.
/// `outcomes` has those that have started, by their positions.
pub fn summary(
    environments: &[Environment],
    outcomes: &HashMap<usize, EnvironmentOutcome>,
    errors: &EnvironmentErrors,
) -> Diagnostic {
    let mut names = BTreeMap::<_, Vec<String>>::new();
    for always_listed in
        [EnvironmentOutcome::Applied, EnvironmentOutcome::Failed, EnvironmentOutcome::NotStarted]
    {
        names.insert(always_listed, Vec::new());
    }
    let mut add = |outcome, name: String| {
        let names = names.entry(outcome).or_default();
        if !names.contains(&name) {
            names.push(name);
        }
    };
    for environment in environments {
        if let Some(id) = &environment.id
            && !errors.failed.contains(id)
        {
            let outcome = outcomes.get(&environment.position).unwrap_or(&EnvironmentOutcome::NotStarted);
            add(*outcome, id.to_string());
        }
    }
    for id in &errors.failed {
        add(EnvironmentOutcome::Failed, id.to_string());
    }
    let mut error = Diagnostic::new("the run did not finish in every environment");
    for (outcome, names) in names {
        let word = match outcome {
            EnvironmentOutcome::Applied => "applied",
            EnvironmentOutcome::Unchanged => "unchanged",
            EnvironmentOutcome::Failed => "failed",
            EnvironmentOutcome::NotStarted => "not started",
        };
        let names = if names.is_empty() { "none".into() } else { names.join(", ") };
        error = error.detail(format!("{word}: {names}"));
    }
    error
}
