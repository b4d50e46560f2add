//! Reports what a command that writes does, and with `--confirm` shows its plans and asks first.

use std::collections::BTreeSet;
use std::io::{IsTerminal, stdin};

use super::flags::execution::{DryRun, ExecutionFlags, ReviewFlags};
use super::output::Output;
use crate::apply::Event;
use crate::base::diagnostic::{Context, Errors, Result};
use crate::plan::{PlannedChange, Purpose};
use crate::render::Environment;
use crate::report::view::{Strategy, View};
use crate::report::{self, diff};
use crate::run::{Planned, Reporter, Run};

/// The [`Reporter`] of `update`, `replace`, `delete` and `patch`.
pub struct WriteReporter<'a> {
    output: &'a Output,
    confirms: bool,
    is_dry_run: bool,
    /// Whether the JSON report lists the environments, though there may be only one, or none.
    pub lists_environments: bool,
}

impl<'a> WriteReporter<'a> {
    /// Makes the reporter. It fails if `--confirm` is given and there is no terminal to ask on.
    pub fn new(
        output: &'a Output,
        review: &ReviewFlags,
        execution: &ExecutionFlags,
        is_each: bool,
    ) -> Result<Self> {
        if review.confirm && !stdin().is_terminal() {
            return Err(Errors::new("--confirm needs a terminal on standard input, to ask on"));
        }
        let is_dry_run = execution.dry_run != DryRun::None;
        Ok(Self { output, confirms: review.confirm, is_dry_run, lists_environments: is_each })
    }

    fn add_to_report(&self, run: &Run<Planned>) {
        if let Some(json) = self.output.report.json() {
            let pending = if self.is_dry_run { "planned" } else { "notStarted" };
            json.add_plans(run, self.lists_environments, Some(pending));
        }
    }

    /// Shows the plans, and fails unless the user agrees.
    fn ask(&self, run: &Run<Planned>) -> Result<()> {
        let console = &self.output.console;
        console.clear();
        let views = View::of_run(run, Strategy::Merge);
        let only_deletes = run.states().all(|planned| planned.plan.options.purpose == Purpose::Delete);
        let text = if only_deletes { diff::lines(&views) } else { diff::text(&views) };
        report::print(&text)?;
        console.prompt(&format!(
            "{}{}{}. Go ahead? [y/N] ",
            cluster_lines(run),
            diff::totals_by_environment(&views),
            diff::totals(&views)
        ));
        let mut answer = String::new();
        stdin().read_line(&mut answer).context(|| "cannot read the answer".into())?;
        if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
            return Err(Errors::new("not confirmed, so nothing was changed"));
        }
        Ok(())
    }
}

/// A line for each cluster and context that `run` would change.
fn cluster_lines(run: &Run<Planned>) -> String {
    let mut lines = BTreeSet::new();
    for Planned { observer, .. } in run.states().filter(|planned| planned.plan.has_changes()) {
        let cluster = &observer.cluster;
        let context = cluster.context.as_ref().map(|name| format!(", context {name}")).unwrap_or_default();
        lines.insert(report::printable(&format!("Cluster {}{context}", cluster.server)) + "\n");
    }
    lines.into_iter().collect()
}

impl Reporter for WriteReporter<'_> {
    /// Nothing is asked if there is nothing to do, or if the run is to fail anyway.
    fn review(&self, run: &Run<Planned>) -> Result<bool> {
        self.add_to_report(run);
        let asks = self.confirms
            && run.errors.is_empty()
            && run.states().all(|planned| planned.plan.check_refusals().is_ok())
            && run.states().any(|planned| planned.plan.has_changes());
        if asks {
            self.ask(run)?;
        }
        Ok(asks)
    }

    fn planned_again(&self, run: &Run<Planned>) {
        self.add_to_report(run);
    }

    fn would_change(&self, environment: &Environment, change: &PlannedChange) {
        let hook = change.hook_event.map(|event| format!(" ({event} hook)")).unwrap_or_default();
        let suffix = format!("{hook} (dry-run)");
        self.output.console.change(environment.id.as_deref(), change.action, change.object_ref, &suffix);
    }

    fn event(&self, environment: &Environment, event: Event) {
        if let Some(json) = self.output.report.json() {
            json.event(environment, &event);
        }
        self.output.console.event(environment.id.as_deref(), event);
    }

    fn applied(&self, environment: &Environment) {
        if let Some(json) = self.output.report.json() {
            json.applied(environment);
        }
    }
}
