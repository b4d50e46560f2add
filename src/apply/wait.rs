//! Watches objects until they are ready or gone, and says why any is not.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::Semaphore;

use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::interrupt::Interrupt;
use crate::base::notice::{Notice, Notices};
use crate::base::parallel;
use crate::cluster::{Cluster, Listing, backoff};
use crate::object::{Object, Resource, Target};
use crate::plan::{Desired, Failures};
use crate::readiness::{self, Readiness};

/// The server establishes CRDs one at a time, and a large one takes seconds when it is busy.
pub const ESTABLISH_TIMEOUT: Duration = Duration::from_secs(60);
/// How often objects are read where they cannot be watched.
const POLL: Duration = Duration::from_secs(1);
/// Watches are idle most of the time, so `--concurrency` does not bound them. Each may hold a connection.
/// Further collections are read until a watch is free.
const MAX_WATCHES: usize = 100;
/// How many of the objects that are not ready get their pods looked up.
const MAX_EXPLAINED: usize = 20;

/// An object that is not ready, and why.
type Unready = (Arc<Desired>, Readiness);

#[derive(Clone)]
pub struct Waiter {
    pub cluster: Arc<Cluster>,
    pub interrupt: Arc<Interrupt>,
    pub notices: Notices,
}

impl Waiter {
    pub async fn await_gone(&self, target: &Target, deleted: &Object, deadline: Instant) -> Result<()> {
        for round in 1.. {
            let current = self.cluster.get(target).await.map_err(|error| error.about(target))?;
            let Some(current) = current.filter(|current| current.is_same(deleted)) else { break };
            if self.interrupt.within(deadline, tokio::time::sleep(backoff(round.min(6)))).await.is_none() {
                let held = current.held_by();
                return Err(Failure::new(format!("{target}: it was deleted, but is not gone yet{held}")));
            }
        }
        Ok(())
    }

    /// Waits until the API version of `target` is served. If it never is, the next request will tell.
    pub async fn await_version(&self, target: &Target, deadline: Instant) {
        for round in 1.. {
            if !self.cluster.require(target).await.is_err_and(|error| error.is_missing_kind())
                || self.interrupt.within(deadline, tokio::time::sleep(backoff(round.min(5)))).await.is_none()
            {
                break;
            }
        }
    }

    /// Waits until a CRD's kind can be used.
    pub async fn await_definition(&self, desired: &Desired) -> Result<()> {
        let deadline = Instant::now() + ESTABLISH_TIMEOUT;
        for round in 1.. {
            let live = self.cluster.get(&desired.target).await.map_err(|error| desired.rejection(error))?;
            match readiness::of(&desired.target.resource, &desired.schema, None, &live.unwrap_or_default()) {
                Readiness::Ready => break,
                Readiness::Pending(_) if Instant::now() < deadline => {
                    tokio::time::sleep(backoff(round.min(5))).await
                }
                Readiness::Pending(why) | Readiness::Failed(why) => return Err(desired.error(&why).into()),
            }
        }
        Ok(())
    }

    pub async fn await_ready(&self, objects: &[Arc<Desired>], deadline: Instant) -> Result<()> {
        let slow: Vec<_> = objects
            .iter()
            .filter(|desired| {
                readiness::takes_time(&desired.target.resource, &desired.schema, desired.ready_when.as_ref())
            })
            .cloned()
            .collect();
        self.notices.send(Notice::Awaiting(slow.iter().map(|desired| desired.target.to_string()).collect()));
        let mut unready = self.read_unready(slow).await?;
        if !unready.iter().any(has_failed) {
            unready = self.watch_all(unready, deadline).await?;
        }
        if unready.iter().any(has_failed) {
            unready.retain(has_failed);
        }
        let mut failure = Failure::default();
        for (index, (desired, readiness)) in unready.iter().enumerate() {
            let error = match readiness {
                Readiness::Failed(why) => desired.error(&format!("it failed: {why}")),
                Readiness::Pending(why) if self.interrupt.is_requested() => {
                    desired.error(&format!("it is not ready: {why}"))
                }
                Readiness::Pending(why) => desired.error(&format!("timed out, not ready: {why}")),
                Readiness::Ready => continue,
            };
            failure.add(if index < MAX_EXPLAINED {
                self.with_pod_troubles(desired, error).await
            } else {
                self.cluster.remember_secrets(readiness::quotable_secrets(desired.object())).await;
                error
            });
        }
        failure.unless_failed(())
    }

    async fn read_unready(&self, objects: Vec<Arc<Desired>>) -> Result<Vec<Unready>> {
        let mut reads = parallel::each(self.cluster.concurrency, objects, |desired| {
            let cluster = self.cluster.clone();
            async move { (cluster.get(&desired.target).await, desired) }
        });
        let (mut unready, mut failures) = (Vec::new(), Failures::default());
        while let Some((live, desired)) = reads.next().await {
            match live.map(|live| judge(&desired, live.as_ref())) {
                Ok(Readiness::Ready) => self.notices.send(Notice::Ready(desired.target.to_string())),
                Ok(readiness) => unready.push((desired, readiness)),
                Err(error) => failures.add(desired.rejection(error)),
            }
        }
        unready.sort_by(|a, b| a.0.target.cmp(&b.0.target));
        failures.unless_failed(unready)
    }

    /// What is not ready when the first object fails or the wait ends.
    async fn watch_all(&self, unready: Vec<Unready>, deadline: Instant) -> Result<Vec<Unready>> {
        let mut collections = BTreeMap::<_, Vec<_>>::new();
        for (desired, _) in unready {
            let key = (desired.target.resource.clone(), desired.target.namespace.clone());
            collections.entry(key).or_default().push(desired);
        }
        let first_failure = async {
            let permits = Semaphore::new(MAX_WATCHES);
            let mut watches: FuturesUnordered<_> =
                collections.values_mut().map(|pending| self.watch(pending, &permits)).collect();
            while let Some(ended) = watches.next().await {
                if !matches!(ended, Ok(None)) {
                    return ended;
                }
            }
            Ok(None)
        };
        match self.interrupt.within(deadline, first_failure).await {
            Some(ended) => Ok(ended?.into_iter().collect()),
            // Those seen to be ready are not read again: a finished Job may have gone since.
            None => self.read_unready(collections.into_values().flatten().collect()).await,
        }
    }

    /// Follows objects of one kind and namespace, taking each out once it is ready. Gives the first to fail.
    async fn watch(&self, pending: &mut Vec<Arc<Desired>>, permits: &Semaphore) -> Result<Option<Unready>> {
        while let Some(target) = pending.first().map(|desired| desired.target.clone()) {
            let permit = permits.try_acquire();
            let mut watch = match permit {
                Ok(_) => self.cluster.watch(&target, pending.len() == 1).await,
                Err(_) => None,
            };
            while let Some(events) = watch.as_mut().filter(|_| !pending.is_empty())
                && let Some((live, deleted)) = events.next().await
            {
                let Some(position) = pending.iter().position(|desired| desired.target.name == live.name())
                else {
                    continue;
                };
                let desired = &pending[position];
                match judge(desired, Some(&live)) {
                    Readiness::Ready => self.notices.send(Notice::Ready(desired.target.to_string())),
                    Readiness::Pending(_) if !deleted => continue,
                    Readiness::Pending(_) => return Ok(Some((desired.clone(), judge(desired, None)))),
                    failed => return Ok(Some((desired.clone(), failed))),
                }
                pending.remove(position);
            }
            if !pending.is_empty() {
                tokio::time::sleep(POLL).await;
                let unready = self.read_unready(pending.clone()).await?;
                if let Some(failed) = unready.iter().find(|unready| has_failed(unready)) {
                    return Ok(Some(failed.clone()));
                }
                *pending = unready.into_iter().map(|(desired, _)| desired).collect();
            }
        }
        Ok(None)
    }

    /// Follows a hook from its creation, so that its end is seen even if it is deleted at once.
    /// Gives its state at its end, or else at the deadline.
    pub async fn await_end(
        &self,
        desired: &Desired,
        created: &Object,
        deadline: Instant,
    ) -> Result<Readiness> {
        let (target, criterion) = (&desired.target, desired.ready_when.as_ref());
        let judge = |live: &Object, is_gone: bool| match readiness::of_hook(
            &target.resource,
            &desired.schema,
            criterion,
            live,
        ) {
            Readiness::Pending(_) if is_gone => {
                Readiness::Failed("it was deleted before it was seen to end".into())
            }
            readiness => readiness,
        };
        let (mut readiness, mut latest) = (judge(created, false), created.clone());
        let following = async {
            let mut is_last_look = false;
            while let Readiness::Pending(_) = readiness {
                let mut watch =
                    self.cluster.watch_from(target, true, latest.metadata("resourceVersion")).await;
                while let (Readiness::Pending(_), Some(events)) = (&readiness, &mut watch)
                    && let Some((live, is_gone)) = events.next().await
                {
                    if live.is_same(created) {
                        (readiness, latest) = (judge(&live, is_gone), live);
                    }
                }
                if let Readiness::Pending(_) = readiness {
                    let live = self.cluster.get(target).await.map_err(|error| desired.rejection(error))?;
                    match live.filter(|live| live.is_same(created)) {
                        Some(live) => (readiness, latest) = (judge(&live, false), live),
                        // A watch from the last state that was seen still has its end.
                        None if watch.is_some() && !is_last_look => is_last_look = true,
                        None => readiness = judge(&latest, true),
                    }
                }
                if let Readiness::Pending(_) = readiness {
                    tokio::time::sleep(POLL).await;
                }
            }
            Ok::<_, Failure>(())
        };
        self.interrupt.within(deadline, following).await.transpose()?;
        Ok(readiness)
    }

    /// The pods of a workload, or the Pod itself, as far as we may read them.
    /// The Secrets that they or the workload name are read too, since what they report may quote one.
    pub async fn pods_of(&self, target: &Target, live: &Object) -> Vec<Object> {
        let pods = self.read_pods(target, live).await;
        let secrets = BTreeSet::from_iter(pods.iter().chain([live]).flat_map(readiness::quotable_secrets));
        self.cluster.remember_secrets(Vec::from_iter(secrets)).await;
        pods
    }

    async fn read_pods(&self, target: &Target, live: &Object) -> Vec<Object> {
        if live.is("", "Pod") {
            return self.cluster.get(target).await.ok().flatten().into_iter().collect();
        }
        let (selector, pods) = (readiness::selector(live), Resource::core("Pod"));
        if selector.is_empty() {
            return Vec::new();
        }
        let listing = Listing { selector: &selector, ..Listing::new(&pods, &target.namespace, 100) };
        let Ok(Some(page)) = self.cluster.pages(listing).next().await else { return Vec::new() };
        page.items(&pods).filter_map(|item| item.whole()).collect()
    }

    async fn with_pod_troubles(&self, desired: &Desired, error: Diagnostic) -> Diagnostic {
        let live = self.cluster.get(&desired.target).await.ok().flatten().unwrap_or_default();
        let pods = self.pods_of(&desired.target, &live).await;
        if live.is("", "Pod") { error } else { with_troubles(error, &pods) }
    }
}

/// Adds what the pods are waiting for.
pub fn with_troubles(error: Diagnostic, pods: &[Object]) -> Diagnostic {
    let troubles: BTreeMap<_, _> =
        pods.iter().filter_map(|pod| Some((readiness::trouble(pod)?, pod.name()))).collect();
    troubles.iter().take(3).fold(error, |error, (trouble, pod)| error.detail(format!("pod {pod}: {trouble}")))
}

fn judge(desired: &Desired, live: Option<&Object>) -> Readiness {
    match live {
        Some(live) => {
            readiness::of(&desired.target.resource, &desired.schema, desired.ready_when.as_ref(), live)
        }
        None => Readiness::Failed("it was deleted before it was seen to be ready".into()),
    }
}

fn has_failed((_, readiness): &Unready) -> bool {
    matches!(readiness, Readiness::Failed(_))
}
