//! Waits for one object: until it is gone, its kind is served, or its run as a hook has ended.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::base::diagnostic::{Errors, Result};
use crate::base::interrupt::Interrupt;
use crate::base::notice::Notices;
use crate::base::poll::{Polled, poll_until, poll_until_mut};
use crate::cluster::Cluster;
use crate::object::{Object, ObjectRef};
use crate::plan::{Desired, Planner};
use crate::readiness::{self, Readiness};

/// The server establishes CRDs one at a time, and a large one takes seconds when it is busy.
pub const ESTABLISH_TIMEOUT: Duration = Duration::from_secs(60);

/// Waits for single objects. Each wait ends at a deadline or an interrupt.
#[derive(Clone)]
pub struct Waiter {
    pub cluster: Arc<Cluster>,
    pub interrupt: Arc<Interrupt>,
    pub notices: Notices,
    /// The planner tells whether an awaited object still has this run's config.
    pub planner: Planner,
}

impl Waiter {
    /// Waits until the object `deleted` is gone, or another object has taken its name.
    pub async fn await_gone(
        &self,
        object_ref: &ObjectRef,
        deleted: &Object,
        deadline: Instant,
    ) -> Result<()> {
        let check = || async move {
            match self.cluster.get(object_ref).await {
                Ok(Some(current)) if current.is_same(deleted) => {
                    let message = format!(
                        "{object_ref}: it was deleted, but is not gone yet{}",
                        current.finalizers_clause()
                    );
                    Polled::Pending(Err(Errors::new(message)))
                }
                Ok(_) => Polled::Done(Ok(())),
                Err(error) => Polled::Done(Err(error.about(object_ref))),
            }
        };
        poll_until(&self.interrupt, deadline, check).await
    }

    /// Waits until the API version of `object_ref` is served. If it never is, the next request will tell.
    pub async fn await_version(&self, object_ref: &ObjectRef, deadline: Instant) {
        let check = || async move {
            match self.cluster.require(object_ref).await {
                Err(error) if error.is_missing_kind() => Polled::Pending(()),
                _ => Polled::Done(()),
            }
        };
        poll_until(&self.interrupt, deadline, check).await
    }

    /// Waits until the kind of a CRD can be used. An interrupt ends the wait with no error, since the CRD is written.
    pub async fn await_established(&self, crd: &Desired) -> Result<()> {
        let check = || async move {
            let live = match self.cluster.get(&crd.object_ref).await {
                Ok(live) => live.unwrap_or_default(),
                Err(error) => return Polled::Done(Err(crd.rejection(error))),
            };
            match readiness::of(&crd.object_ref.resource, &crd.schema, None, &live) {
                pending @ Readiness::Pending(_) => Polled::Pending(Ok(pending)),
                settled => Polled::Done(Ok(settled)),
            }
        };
        match poll_until(&self.interrupt, Instant::now() + ESTABLISH_TIMEOUT, check).await? {
            Readiness::Ready => Ok(()),
            Readiness::Pending(_) if self.interrupt.is_requested() => Ok(()),
            Readiness::Pending(why) | Readiness::Failed(why) => Err(crd.error(&why).into()),
        }
    }

    /// Follows a hook from its creation, so that its end is seen even if it is deleted at once.
    /// It gives the hook's state at its end, or else at the deadline.
    pub async fn await_end(&self, hook: &Desired, created: &Object, deadline: Instant) -> Result<Readiness> {
        let mut running = RunningHook { hook, latest: created.clone(), is_gone: false, was_missing: false };
        let check = async || match running.follow(&self.cluster).await {
            Ok(()) if running.is_pending() => Polled::Pending(Ok(())),
            ended => Polled::Done(ended),
        };
        // A check lasts as long as its watch, so the deadline must be able to cut it short.
        let following = poll_until_mut(&self.interrupt, deadline, check);
        self.interrupt.within(deadline, following).await.transpose()?;
        Ok(running.readiness())
    }
}

/// What is known of a hook that has been started.
struct RunningHook<'a> {
    hook: &'a Desired,
    /// The last state of the hook's object that was seen.
    latest: Object,
    /// Whether the hook's object has been deleted.
    is_gone: bool,
    /// Whether a read has found the object missing while a watch could still show how the hook ended.
    was_missing: bool,
}

impl RunningHook<'_> {
    fn readiness(&self) -> Readiness {
        let Desired { object_ref, schema, ready_when, .. } = self.hook;
        match readiness::of_hook(&object_ref.resource, schema, ready_when.as_ref(), &self.latest) {
            Readiness::Pending(_) if self.is_gone => {
                Readiness::Failed("it was deleted before it was seen to end".into())
            }
            readiness => readiness,
        }
    }

    fn is_pending(&self) -> bool {
        matches!(self.readiness(), Readiness::Pending(_))
    }

    /// Watches the hook until it ends or the watch does. If it is still pending then, it is read once.
    async fn follow(&mut self, cluster: &Cluster) -> Result<()> {
        if !self.is_pending() {
            return Ok(());
        }
        let object_ref = &self.hook.object_ref;
        let mut watch = cluster.watch_from(object_ref, true, self.latest.metadata("resourceVersion")).await;
        while let Some(events) = &mut watch
            && let Some((live, is_gone)) = events.next().await
        {
            if live.is_same(&self.latest) {
                self.latest = live;
                self.is_gone = is_gone;
            }
            if !self.is_pending() {
                return Ok(());
            }
        }
        match cluster.get(object_ref).await.map_err(|error| self.hook.rejection(error))? {
            Some(live) if live.is_same(&self.latest) => self.latest = live,
            // Another watch from the last state that was seen still has its end.
            _ if watch.is_some() && !self.was_missing => self.was_missing = true,
            _ => self.is_gone = true,
        }
        Ok(())
    }
}
