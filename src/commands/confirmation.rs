//! `--confirm`: shows a plan, and asks.

use std::io::{IsTerminal, stdin};

use super::Invocation;
use crate::base::diagnostic::{Context, Failure, Result};
use crate::fleet::Fleet;
use crate::plan::Plan;
use crate::report::view::{Strategy, View};
use crate::report::{self, diff};

/// There is a terminal to ask on.
pub struct Confirmation(());

impl Confirmation {
    pub fn on_terminal() -> Result<Self> {
        let confirmation = stdin().is_terminal().then_some(Self(()));
        confirmation.ok_or_else(|| Failure::new("--confirm needs a terminal on standard input, to ask on"))
    }

    /// Asks nothing if there is nothing to do, or if the run is to fail anyway.
    pub fn obtain(
        self,
        invocation: &Invocation,
        fleet: &mut Fleet<Plan>,
        form: fn(&[View]) -> String,
    ) -> Result<()> {
        let plans = || fleet.members.iter().map(|(_, plan)| plan);
        let is_sound = plans().all(|plan| plan.check_refusals().is_ok()) && fleet.faults.failure.is_empty();
        if !is_sound || plans().all(|plan| !plan.has_changes()) {
            return Ok(());
        }
        invocation.console.clear();
        let views = View::of_fleet(fleet, Strategy::Merge);
        report::print(&form(&views))?;
        invocation.console.prompt(&format!(
            "{}{}. Go ahead? [y/N] ",
            diff::totals_by_environment(&views),
            diff::totals(&views)
        ));
        let mut answer = String::new();
        stdin().read_line(&mut answer).context(|| "cannot read the answer".into())?;
        if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
            return Err(Failure::new("not confirmed, so nothing was changed"));
        }
        fleet.members.iter_mut().for_each(|(_, plan)| plan.hold_as_reviewed());
        Ok(())
    }
}
