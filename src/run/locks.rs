//! Takes the locks of the apps that a run changes, and finds out whether its plans still stand.
//!
//! A run takes all its locks or none, and holds none while it waits for its first. So two fleets cannot block each other.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures::future::join_all;

use super::apps::AppsOfConnection;
use super::lock_wait::version_of;
use super::{Context, Locking, Planned, Run};
use crate::apply::{Attempt, Lock};
use crate::base::diagnostic::{Errors, Result};
use crate::cluster::lease;
use crate::observe::app_state;
use crate::render::Environment;

/// How many locks are taken side by side. Those requests bypass `--concurrency`.
const MAX_AT_ONCE: usize = 32;

/// How long a run that was overtaken waits before it plans again. This counts toward `--timeout`, and so bounds its attempts.
const PAUSE: Duration = Duration::from_millis(250);

/// What a run is to do once it has tried to take its locks.
#[derive(PartialEq)]
pub enum Next {
    Apply,
    /// Another run has held one of the apps since they were read.
    PlanAgain,
    /// The run has an error.
    Stop,
}

/// The locks that a run holds, by the positions of their environments.
#[derive(Default)]
pub struct Locks(HashMap<usize, Lock>);

impl Locks {
    /// Takes the lock of each app that `run` changes, unless it has that already. It keeps all of them or none.
    ///
    /// An error goes to `run`, and one that has an error takes none.
    pub async fn take(&mut self, context: &Context, run: &mut Run<Planned>) -> Next {
        if !run.errors.is_empty() {
            return Next::Stop;
        }
        let Some(locking) = &context.locking else { return Next::Apply };
        let deadline = locking.budget.lock().deadline();
        let mut taken = Self::default();
        let mut errors = Vec::new();
        let has_all = taken.take_all(context, locking, self.lacking(run), &mut errors).await;
        for (environment, failure) in errors {
            run.errors.add(&environment, failure);
        }
        if has_all {
            match are_undisturbed(context, run, locking).await {
                Ok(true) => {
                    self.0.extend(taken.0);
                    return Next::Apply;
                }
                result => run.errors.note(result.map(drop)),
            }
        }
        taken.release().await;
        if !run.errors.is_empty() {
            return Next::Stop;
        }
        tokio::time::sleep(PAUSE).await;
        locking.budget.lock().charge(deadline);
        let error = if context.interrupt.is_requested() {
            "interrupted while waiting for another run"
        } else if deadline <= Instant::now() {
            "gave up waiting, since other runs keep taking the lock first"
        } else {
            return Next::PlanAgain;
        };
        run.errors.note(Err(Errors::new(error)));
        Next::Stop
    }

    /// The environments of `run` that change an app and have no lock yet, in the order that every run takes them in.
    fn lacking<'a>(&self, run: &'a Run<Planned>) -> Vec<&'a (Environment, Planned)> {
        let mut lacking = Vec::from_iter(&run.items);
        lacking.retain(|(environment, planned)| {
            planned.plan.inventory.is_some()
                && planned.plan.has_changes()
                && !self.0.contains_key(&environment.position)
        });
        lacking.sort_by_key(|(_, Planned { observer, .. })| {
            (&observer.planner.destination.app, &observer.cluster.server)
        });
        lacking
    }

    /// Takes the first lock alone, so that one of two runs which start together wins, and then the rest side by side.
    /// It gives whether it has taken them all.
    async fn take_all(
        &mut self,
        context: &Context,
        locking: &Locking,
        lacking: Vec<&(Environment, Planned)>,
        errors: &mut Vec<(Environment, Errors)>,
    ) -> bool {
        let Some((first, rest)) = lacking.split_first() else { return true };
        // From here on, an interrupt must let the run give its locks back.
        context.interrupt.begin_writing();
        for together in [std::slice::from_ref(first)].into_iter().chain(rest.chunks(MAX_AT_ONCE)) {
            let taking = together
                .iter()
                .map(|(_, planned)| Lock::take(&planned.observer, &planned.plan, &locking.identity));
            let mut has_all = true;
            for ((environment, _), result) in together.iter().zip(join_all(taking).await) {
                has_all &= matches!(result, Ok(Attempt::Taken(_)));
                match result {
                    Ok(Attempt::Taken(lock)) => _ = self.0.insert(environment.position, lock),
                    Ok(Attempt::Overtaken) => {}
                    Err(failure) => errors.push((environment.clone(), failure)),
                }
            }
            if !has_all {
                return false;
            }
        }
        true
    }

    /// Hands over the lock of `environment`, if the run has one.
    pub fn remove(&mut self, environment: &Environment) -> Option<Lock> {
        self.0.remove(&environment.position)
    }

    /// Gives back the locks of the environments that were not applied.
    pub async fn release(self) {
        join_all(self.0.into_values().map(Lock::release)).await;
    }
}

/// Whether each Lease of the apps of `run` is this run's, or is still as it was before the apps were planned.
///
/// A run with no change takes no lock, and needs this too: what it has read may be another run's work, half done.
async fn are_undisturbed(context: &Context, run: &Run<Planned>, locking: &Locking) -> Result<bool> {
    let connections =
        AppsOfConnection::all(run.items.iter().map(|(environment, planned)| (environment, &planned.config)));
    let checks = connections.iter().map(async |connection| {
        let AppsOfConnection { cluster, apps } = connection;
        let leases = if let Some(leases) = context.connections.prefetch(cluster).take_last_look().await {
            leases
        } else if apps.iter().any(|app| app.config.app.may_list_leases) {
            app_state::find(cluster, &lease::resource(), &connection.wanted()).await?
        } else {
            app_state::get_by_name(cluster, &lease::resource(), &connection.wanted()).await?
        };
        Ok(apps.iter().all(|app| {
            let before = Vec::from_iter(app.config.app.leases.iter().map(version_of));
            let own = app.own(&leases);
            own.iter()
                .all(|live| lease::holder_of(live) == locking.identity || before.contains(&version_of(live)))
        }))
    });
    Ok(Errors::gather(join_all(checks).await)?.into_iter().all(|is_undisturbed| is_undisturbed))
}
