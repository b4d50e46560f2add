//! The output of `history`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{VERSION, or_dash};
use crate::base::notice::EnvironmentId;
use crate::plan::app::{Counts, HistoryEntry, Outcome, RunInfo};
use crate::report::json::with_environment;
use crate::report::table;

/// A run, with its environment if the command has many.
pub type EnvironmentRun = (Option<Arc<EnvironmentId>>, HistoryEntry);

/// The table that `history` prints, with a row for each run.
pub fn text(runs: &[EnvironmentRun]) -> String {
    let environment =
        if runs.iter().any(|(environment, _)| environment.is_some()) { "ENVIRONMENT" } else { "" };
    let heading = ["TIME", "USER", "COMMIT", "OUTCOME", "CHANGES", "JOB", environment].map(String::from);
    let rows = runs.iter().map(|(environment, HistoryEntry { run, outcome, counts, .. })| {
        [
            run.time.clone(),
            or_dash(run.user.clone()),
            or_dash(run.short_commit()),
            word_for(*outcome).into(),
            or_dash(Some(describe(counts))),
            or_dash(run.job.clone()),
            environment.as_ref().map(ToString::to_string).unwrap_or_default(),
        ]
    });
    table::text([heading].into_iter().chain(rows))
}

fn word_for(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Succeeded => "succeeded",
        Outcome::Failed => "failed",
        Outcome::RolledBack => "rolled back",
        Outcome::Interrupted => "interrupted",
        Outcome::Unfinished => "unfinished",
    }
}

/// Writes the counts that are not zero, as in `2 created, 1 deleted`.
fn describe(counts: &Counts) -> String {
    let hooks = if counts.hooks == 1 { "hook" } else { "hooks" };
    let all = [
        (counts.created, "created"),
        (counts.updated, "updated"),
        (counts.deleted, "deleted"),
        (counts.hooks, hooks),
    ];
    let parts =
        all.into_iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}"));
    Vec::from_iter(parts).join(", ")
}

/// The report of `history -o json`, without its errors and warnings.
pub fn as_json(runs: &[EnvironmentRun]) -> Value {
    let entries = runs.iter().map(|(environment, HistoryEntry { run, outcome, counts, .. })| {
        let RunInfo { time, user, commit, dirty, job } = run;
        let entry = json!({
            "time": time,
            "user": user,
            "commit": commit,
            "dirty": dirty,
            "job": job,
            "outcome": outcome,
            "counts": counts,
        });
        with_environment(entry, environment.as_deref())
    });
    json!({"version": VERSION, "runs": Value::from_iter(entries)})
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::app::Inventory;

    #[test]
    fn the_history_matches_the_stored_sample() {
        let inventory = serde_json::from_str(include_str!("../../../testdata/inventory-v1.json")).unwrap();
        let runs = Vec::from_iter(Inventory::history_of(&inventory).into_iter().map(|entry| (None, entry)));
        assert_eq!(format!("{:#}\n", as_json(&runs)), include_str!("../../../testdata/history-v1.json"));
    }
}
