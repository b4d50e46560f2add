//! Watches objects until they are ready. `monitor` says why any is not.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::Semaphore;

use super::execution::Execution;
use super::monitor::Monitor;
use super::waiter::Waiter;
use crate::base::diagnostic::{Errors, Result};
use crate::base::notice::Notice;
use crate::base::parallel;
use crate::base::poll::{Polled, no_deadline, poll_until_mut};
use crate::object::Object;
use crate::observe::unused_claims::awaits_first_pod;
use crate::plan::{Desired, ObjectErrors, Waiting};
use crate::readiness::{self, Readiness};

/// How many watches may be open, each of which may hold a connection. Watches are idle most of the time, so
/// `--concurrency` does not bound them. Further kinds and namespaces are polled until a watch is free.
const MAX_WATCHES: usize = 100;
/// How many of the objects that are not ready get their pods looked up.
const MAX_EXPLAINED: usize = 20;

const DELETED: &str = "it was deleted before it was seen to be ready";

/// One wait for some objects to be ready.
struct Wait<'a> {
    monitor: &'a Monitor<'a>,
    waiter: &'a Waiter,
}

/// An object that is not ready.
#[derive(Clone)]
struct Unready {
    desired: Arc<Desired>,
    readiness: Readiness,
}

impl Unready {
    fn has_failed(&self) -> bool {
        matches!(self.readiness, Readiness::Failed(_))
    }
}

/// Waits until the objects of these steps are ready, if this run waits for them.
pub async fn await_steps(execution: &mut Execution<'_>, positions: &[usize], waiting: Waiting) {
    if !execution.waits(waiting) {
        return;
    }
    let mut objects = Vec::from_iter(positions.iter().map(|position| execution.desired[*position].clone()));
    objects.retain(|desired| {
        readiness::takes_time(&desired.object_ref.resource, &desired.schema, desired.ready_when.as_ref())
    });
    let deadline = execution.wait_budget.deadline();
    let ready = await_ready(&Monitor::new(execution), &execution.writer.waiter, objects, deadline).await;
    execution.wait_budget.charge(deadline);
    execution.progress.note(ready);
}

/// Waits until `objects` are ready, and fails with an error for each that has failed or is not ready in time.
async fn await_ready(
    monitor: &Monitor<'_>,
    waiter: &Waiter,
    objects: Vec<Arc<Desired>>,
    deadline: Instant,
) -> Result<()> {
    let wait = &Wait { monitor, waiter };
    let names = objects.iter().map(|desired| desired.object_ref.to_string()).collect();
    waiter.notices.send(Notice::Awaiting(names));
    let mut unready = read_unready(wait, objects).await?;
    if !unready.iter().any(Unready::has_failed) {
        unready = watch_all(wait, unready, deadline).await?;
    }
    // Once an object has failed, the others were merely not awaited to their end.
    if unready.iter().any(Unready::has_failed) {
        unready.retain(Unready::has_failed);
    }
    monitor.reader.start_round().await;
    let mut errors = Errors::default();
    for (index, Unready { desired, readiness }) in unready.iter().enumerate() {
        let message = match readiness {
            Readiness::Failed(why) => format!("it failed: {why}"),
            Readiness::Pending(why) if waiter.interrupt.is_requested() => format!("it is not ready: {why}"),
            Readiness::Pending(why) => format!("timed out, not ready: {why}"),
            Readiness::Ready => continue,
        };
        if index < MAX_EXPLAINED {
            errors.add(monitor.explain(desired, &message).await);
        } else {
            monitor.reader.remember_secrets(desired.object(), &[]).await;
            errors.add(desired.error(&message));
        }
    }
    errors.into_result(())
}

/// Reads each object once, and gives those that are not ready, sorted.
async fn read_unready(wait: &Wait<'_>, objects: Vec<Arc<Desired>>) -> Result<Vec<Unready>> {
    let waiter = wait.waiter;
    let mut reads = parallel::each(waiter.cluster.concurrency, objects, |desired| {
        let cluster = waiter.cluster.clone();
        async move { (cluster.get(&desired.object_ref).await, desired) }
    });
    let mut unready = Vec::new();
    let mut errors = ObjectErrors::default();
    while let Some((live, desired)) = reads.next().await {
        match live {
            Ok(live) => match wait.readiness_of(&desired, live).await {
                Readiness::Ready => waiter.notices.send(Notice::Ready(desired.object_ref.to_string())),
                readiness => unready.push(Unready { desired, readiness }),
            },
            Err(error) => errors.add(desired.rejection(error)),
        }
    }
    unready.sort_by(|a, b| a.desired.object_ref.cmp(&b.desired.object_ref));
    errors.into_result(unready)
}

/// Gives the first object that fails, or else those that are not ready when the wait ends.
async fn watch_all(wait: &Wait<'_>, unready: Vec<Unready>, deadline: Instant) -> Result<Vec<Unready>> {
    let mut by_kind_and_namespace = BTreeMap::<_, Vec<_>>::new();
    for Unready { desired, .. } in unready {
        let kind_and_namespace = (desired.object_ref.resource.clone(), desired.object_ref.namespace.clone());
        by_kind_and_namespace.entry(kind_and_namespace).or_default().push(desired);
    }
    let first_failure = async {
        let free_watches = Semaphore::new(MAX_WATCHES);
        let mut following = FuturesUnordered::new();
        for pending in by_kind_and_namespace.values_mut() {
            following.push(follow_objects(wait, pending, &free_watches));
        }
        while let Some(ended) = following.next().await {
            if let Some(failed) = ended? {
                return Ok(vec![failed]);
            }
        }
        Ok::<_, Errors>(Vec::new())
    };
    let first_end = async {
        tokio::select! {
            ended = first_failure => ended,
            given_up = wait.monitor.run(false) => {
                let failed = |(desired, why): (_, &str)| Unready { desired, readiness: Readiness::Failed(why.into()) };
                Ok(given_up.into_iter().map(failed).collect())
            }
        }
    };
    let ended = wait.waiter.interrupt.within(deadline, first_end).await.transpose()?;
    match ended {
        Some(failed) if !failed.is_empty() => Ok(failed),
        // The objects that were seen to be ready are not read again: a finished Job may have gone since.
        _ => read_unready(wait, by_kind_and_namespace.into_values().flatten().collect()).await,
    }
}

/// Follows objects of one kind and namespace, and takes each out of `pending` once it is ready.
/// It gives the first that fails. Where they cannot be watched, they are read again and again.
async fn follow_objects(
    wait: &Wait<'_>,
    pending: &mut Vec<Arc<Desired>>,
    free_watches: &Semaphore,
) -> Result<Option<Unready>> {
    let check = async || {
        if let Ok(_permit) = free_watches.try_acquire()
            && let Some(failed) = watch_objects(wait, pending).await
        {
            return Polled::Done(Ok(Some(failed)));
        }
        let unready = match read_unready(wait, pending.clone()).await {
            Ok(unready) => unready,
            Err(errors) => return Polled::Done(Err(errors)),
        };
        if let Some(failed) = unready.iter().find(|unready| unready.has_failed()) {
            return Polled::Done(Ok(Some(failed.clone())));
        }
        *pending = unready.into_iter().map(|unready| unready.desired).collect();
        if pending.is_empty() { Polled::Done(Ok(None)) } else { Polled::Pending(Ok(None)) }
    };
    poll_until_mut(&wait.waiter.interrupt, no_deadline(), check).await
}

/// Follows one watch until it ends, nothing is pending, or an object fails. It gives that object.
async fn watch_objects(wait: &Wait<'_>, pending: &mut Vec<Arc<Desired>>) -> Option<Unready> {
    let waiter = wait.waiter;
    let mut events = waiter.cluster.watch(&pending.first()?.object_ref, pending.len() == 1).await?;
    while !pending.is_empty() {
        let (live, is_deleted) = events.next().await?;
        let Some(position) = pending.iter().position(|desired| desired.object_ref.name == live.name()) else {
            continue;
        };
        let desired = pending[position].clone();
        let readiness = match wait.readiness_of(&desired, Some(live)).await {
            Readiness::Pending(_) if is_deleted => Readiness::Failed(DELETED.into()),
            readiness => readiness,
        };
        match readiness {
            Readiness::Ready => {
                waiter.notices.send(Notice::Ready(desired.object_ref.to_string()));
                pending.remove(position);
            }
            Readiness::Pending(_) => {}
            Readiness::Failed(_) => return Some(Unready { desired, readiness }),
        }
    }
    None
}

impl Wait<'_> {
    /// Gives the readiness of an object whose latest state is `live`, and tells the monitor of that.
    async fn readiness_of(&self, desired: &Arc<Desired>, live: Option<Object>) -> Readiness {
        let Desired { object_ref, schema, ready_when, .. } = &**desired;
        let Some(live) = live else {
            self.monitor.forget(object_ref);
            return Readiness::Failed(DELETED.into());
        };
        if ready_when.is_none() && awaits_first_pod(&self.monitor.reader, &live).await {
            self.monitor.forget(object_ref);
            return Readiness::Ready;
        }
        self.monitor.track(desired, live, |live| {
            match readiness::of(&object_ref.resource, schema, ready_when.as_ref(), live) {
                Readiness::Ready if self.waiter.planner.has_another_config(desired, live) => {
                    Readiness::Failed("another run has deployed it from another config meanwhile".into())
                }
                readiness => readiness,
            }
        })
    }
}
