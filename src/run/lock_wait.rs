//! Waits until no other run holds the locks of this run's apps, and says for whom.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::apps::{AppEnvironment, AppsOfConnection};
use crate::apply::describe_holder;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::interrupt::Interrupt;
use crate::base::poll::{Polled, WaitBudget, poll_until_mut};
use crate::cluster::lease;
use crate::object::Object;
use crate::observe::app_state::{self, FoundState};

/// How often a wait for the same holder is mentioned again.
const REMINDER_PERIOD: Duration = Duration::from_secs(60);

/// What a run that may write brings to the locks of its apps.
pub struct Locking {
    /// What the run's Leases name as their holder.
    pub identity: String,
    /// How long the run may still wait for other runs.
    pub(super) budget: Mutex<WaitBudget>,
}

impl Locking {
    pub fn new(timeout: Duration) -> Self {
        Self { identity: format!("kubemeld-{:016x}", fastrand::u64(..)), budget: WaitBudget(timeout).into() }
    }
}

pub fn is_free(lease: &Object) -> bool {
    lease::holder_of(lease).is_empty()
}

/// One wait for the Leases of the apps of one connection.
pub struct LockWaiter<'a> {
    connection: &'a AppsOfConnection<'a>,
    identity: &'a str,
    /// When each version of a Lease expires by this run's clock, by its UID and its `resourceVersion`.
    expiries: HashMap<(String, String), Instant>,
    /// The versions that have been seen to expire.
    expired: HashSet<(String, String)>,
    /// When the wait for each holder was last mentioned, by the UID of the Lease and the holder.
    mentioned: HashMap<(String, String), Instant>,
}

impl<'a> LockWaiter<'a> {
    pub fn new(connection: &'a AppsOfConnection<'a>, locking: &'a Locking) -> Self {
        Self {
            connection,
            identity: &locking.identity,
            expiries: HashMap::new(),
            expired: HashSet::new(),
            mentioned: HashMap::new(),
        }
    }

    /// Reads the Leases until no other run holds any, or until `deadline`. It gives them as they were last read.
    pub async fn await_free(&mut self, interrupt: &Interrupt, deadline: Instant) -> Result<FoundState> {
        let look = async || match self.look().await {
            Ok((leases, true)) => Polled::Pending(Ok(leases)),
            ended => Polled::Done(ended.map(|(leases, _)| leases)),
        };
        poll_until_mut(interrupt, deadline, look).await
    }

    /// Reads the Leases once, and also gives whether another run holds any.
    async fn look(&mut self) -> Result<(FoundState, bool)> {
        let connection = self.connection;
        // A Lease counts as expired only if it is still the same when it is read after its time.
        let now = Instant::now();
        let leases = app_state::find(connection.cluster, &lease::resource(), &connection.wanted()).await?;
        let mut is_any_held = false;
        for app in &connection.apps {
            for lease in app.own(&leases) {
                if self.is_held(&lease, now).await {
                    is_any_held = true;
                    self.mention(app, &lease);
                }
            }
        }
        Ok((leases, is_any_held))
    }

    /// Whether another run has renewed `lease` within its duration. The times that the holder has written do not count,
    /// since its clock may be wrong.
    async fn is_held(&mut self, lease: &Object, now: Instant) -> bool {
        if is_free(lease) || lease::holder_of(lease) == self.identity {
            return false;
        }
        let version = version_of(lease);
        if !self.expiries.contains_key(&version) {
            let age = self.connection.cluster.age_of_lease(lease).await.unwrap_or_default();
            let time_left = lease::duration_of(lease).saturating_sub(age);
            self.expiries
                .insert(version.clone(), if time_left.is_zero() { now } else { Instant::now() + time_left });
        }
        if self.expiries[&version] <= now {
            self.expired.insert(version);
            return false;
        }
        true
    }

    fn mention(&mut self, app: &AppEnvironment, lease: &Object) {
        let key = (lease.metadata("uid").to_owned(), lease::holder_of(lease).to_owned());
        if self.mentioned.get(&key).is_none_or(|last| last.elapsed() >= REMINDER_PERIOD) {
            self.mentioned.insert(key, Instant::now());
            let message = format!("Waiting for the lock of {}, held by {}", app.id, describe_holder(lease));
            app.environment.notices().log(message);
        }
    }

    /// Fails if another run held a Lease of `app` when the `leases` were last read.
    pub fn require_free(&self, app: &AppEnvironment, leases: &FoundState) -> Result<()> {
        for lease in app.own(leases) {
            let is_ours = lease::holder_of(&lease) == self.identity;
            if !is_free(&lease) && !is_ours && !self.expired.contains(&version_of(&lease)) {
                let message = format!(
                    "gave up waiting for the lock of {}, held by {}",
                    app.id,
                    describe_holder(&lease)
                );
                let hint = "run again once that run has ended, or raise --timeout; the lock of a killed run expires by itself";
                return Err(Diagnostic::new(message).hint(hint).into());
            }
        }
        Ok(())
    }
}

/// The UID and the `resourceVersion` of a Lease. Every write to it gives it another.
pub fn version_of(lease: &Object) -> (String, String) {
    (lease.metadata("uid").into(), lease.metadata("resourceVersion").into())
}
