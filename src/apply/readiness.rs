//! Watches objects until they are ready, and says why any is not.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::Semaphore;

use super::execution::Execution;
use super::waiter::Waiter;
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::base::notice::Notice;
use crate::base::parallel;
use crate::base::poll::{Polled, no_deadline, poll_until_mut};
use crate::cluster::{Cluster, ListParams};
use crate::object::{ApiResource, Object, ObjectRef};
use crate::plan::{Desired, ObjectErrors, Waiting};
use crate::readiness::{self, Readiness};

/// How many watches may be open, each of which may hold a connection. Watches are idle most of the time, so
/// `--concurrency` does not bound them. Further kinds and namespaces are polled until a watch is free.
const MAX_WATCHES: usize = 100;
/// How many of the objects that are not ready get their pods looked up.
const MAX_EXPLAINED: usize = 20;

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
    let ready = await_ready(&execution.writer.waiter, objects, deadline).await;
    execution.wait_budget.charge(deadline);
    execution.progress.note(ready);
}

/// Waits until `objects` are ready, and fails with an error for each that has failed or is not ready in time.
async fn await_ready(waiter: &Waiter, objects: Vec<Arc<Desired>>, deadline: Instant) -> Result<()> {
    let names = objects.iter().map(|desired| desired.object_ref.to_string()).collect();
    waiter.notices.send(Notice::Awaiting(names));
    let mut unready = read_unready(waiter, objects).await?;
    if !unready.iter().any(Unready::has_failed) {
        unready = watch_all(waiter, unready, deadline).await?;
    }
    // Once an object has failed, the others were merely not awaited to their end.
    if unready.iter().any(Unready::has_failed) {
        unready.retain(Unready::has_failed);
    }
    let mut errors = Errors::default();
    for (index, Unready { desired, readiness }) in unready.iter().enumerate() {
        let mut error = match readiness {
            Readiness::Failed(why) => desired.error(&format!("it failed: {why}")),
            Readiness::Pending(why) if waiter.interrupt.is_requested() => {
                desired.error(&format!("it is not ready: {why}"))
            }
            Readiness::Pending(why) => desired.error(&format!("timed out, not ready: {why}")),
            Readiness::Ready => continue,
        };
        if index < MAX_EXPLAINED {
            error = explain_by_pods(&waiter.cluster, desired, error).await;
        } else {
            waiter.cluster.remember_secrets(readiness::quotable_secrets(desired.object())).await;
        }
        errors.add(error);
    }
    errors.into_result(())
}

/// Reads each object once, and gives those that are not ready, sorted.
async fn read_unready(waiter: &Waiter, objects: Vec<Arc<Desired>>) -> Result<Vec<Unready>> {
    let mut reads = parallel::each(waiter.cluster.concurrency, objects, |desired| {
        let cluster = waiter.cluster.clone();
        async move { (cluster.get(&desired.object_ref).await, desired) }
    });
    let mut unready = Vec::new();
    let mut errors = ObjectErrors::default();
    while let Some((live, desired)) = reads.next().await {
        match live.map(|live| readiness_of(waiter, &desired, live.as_ref())) {
            Ok(Readiness::Ready) => waiter.notices.send(Notice::Ready(desired.object_ref.to_string())),
            Ok(readiness) => unready.push(Unready { desired, readiness }),
            Err(error) => errors.add(desired.rejection(error)),
        }
    }
    unready.sort_by(|a, b| a.desired.object_ref.cmp(&b.desired.object_ref));
    errors.into_result(unready)
}

/// Gives the first object that fails, or else those that are not ready when the wait ends.
async fn watch_all(waiter: &Waiter, unready: Vec<Unready>, deadline: Instant) -> Result<Vec<Unready>> {
    let mut by_kind_and_namespace = BTreeMap::<_, Vec<_>>::new();
    for Unready { desired, .. } in unready {
        let kind_and_namespace = (desired.object_ref.resource.clone(), desired.object_ref.namespace.clone());
        by_kind_and_namespace.entry(kind_and_namespace).or_default().push(desired);
    }
    let first_failure = async {
        let free_watches = Semaphore::new(MAX_WATCHES);
        let mut following = FuturesUnordered::new();
        for pending in by_kind_and_namespace.values_mut() {
            following.push(follow_objects(waiter, pending, &free_watches));
        }
        while let Some(ended) = following.next().await {
            if let Some(failed) = ended? {
                return Ok(vec![failed]);
            }
        }
        Ok::<_, Errors>(Vec::new())
    };
    let ended = waiter.interrupt.within(deadline, first_failure).await.transpose()?;
    match ended {
        Some(failed) if !failed.is_empty() => Ok(failed),
        // The objects that were seen to be ready are not read again: a finished Job may have gone since.
        _ => read_unready(waiter, by_kind_and_namespace.into_values().flatten().collect()).await,
    }
}

/// Follows objects of one kind and namespace, and takes each out of `pending` once it is ready.
/// It gives the first that fails. Where they cannot be watched, they are read again and again.
async fn follow_objects(
    waiter: &Waiter,
    pending: &mut Vec<Arc<Desired>>,
    free_watches: &Semaphore,
) -> Result<Option<Unready>> {
    let check = async || {
        if let Ok(_permit) = free_watches.try_acquire()
            && let Some(failed) = watch_objects(waiter, pending).await
        {
            return Polled::Done(Ok(Some(failed)));
        }
        let unready = match read_unready(waiter, pending.clone()).await {
            Ok(unready) => unready,
            Err(errors) => return Polled::Done(Err(errors)),
        };
        if let Some(failed) = unready.iter().find(|unready| unready.has_failed()) {
            return Polled::Done(Ok(Some(failed.clone())));
        }
        *pending = unready.into_iter().map(|unready| unready.desired).collect();
        if pending.is_empty() { Polled::Done(Ok(None)) } else { Polled::Pending(Ok(None)) }
    };
    poll_until_mut(&waiter.interrupt, no_deadline(), check).await
}

/// Follows one watch until it ends, nothing is pending, or an object fails. It gives that object.
async fn watch_objects(waiter: &Waiter, pending: &mut Vec<Arc<Desired>>) -> Option<Unready> {
    let mut events = waiter.cluster.watch(&pending.first()?.object_ref, pending.len() == 1).await?;
    while !pending.is_empty() {
        let (live, is_deleted) = events.next().await?;
        let Some(position) = pending.iter().position(|desired| desired.object_ref.name == live.name()) else {
            continue;
        };
        let desired = pending[position].clone();
        let readiness = match readiness_of(waiter, &desired, Some(&live)) {
            Readiness::Pending(_) if is_deleted => readiness_of(waiter, &desired, None),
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

fn readiness_of(waiter: &Waiter, desired: &Desired, live: Option<&Object>) -> Readiness {
    let Some(live) = live else {
        return Readiness::Failed("it was deleted before it was seen to be ready".into());
    };
    match readiness::of(&desired.object_ref.resource, &desired.schema, desired.ready_when.as_ref(), live) {
        Readiness::Ready if waiter.planner.has_another_config(desired, live) => {
            Readiness::Failed("another run has deployed it from another config meanwhile".into())
        }
        readiness => readiness,
    }
}

/// Adds to `error` what the pods of a workload are waiting for.
async fn explain_by_pods(cluster: &Cluster, desired: &Desired, error: Diagnostic) -> Diagnostic {
    let live = cluster.get(&desired.object_ref).await.ok().flatten().unwrap_or_default();
    let pods = pods_of(cluster, &desired.object_ref, &live).await;
    if live.is("", "Pod") { error } else { with_pod_problems(error, &pods) }
}

/// Reads the pods of a workload, or the Pod itself, as far as this user may read them.
///
/// The Secrets that they or the workload name are read too, so that they are masked in what the pods report.
pub async fn pods_of(cluster: &Cluster, object_ref: &ObjectRef, live: &Object) -> Vec<Object> {
    let pods = read_pods(cluster, object_ref, live).await;
    let secrets = BTreeSet::from_iter(pods.iter().chain([live]).flat_map(readiness::quotable_secrets));
    cluster.remember_secrets(Vec::from_iter(secrets)).await;
    pods
}

async fn read_pods(cluster: &Cluster, object_ref: &ObjectRef, live: &Object) -> Vec<Object> {
    if live.is("", "Pod") {
        return match cluster.get(object_ref).await {
            Ok(Some(pod)) => vec![pod],
            _ => Vec::new(),
        };
    }
    let selector = readiness::pod_selector(live);
    if selector.is_empty() {
        return Vec::new();
    }
    let pods = ApiResource::core("Pod");
    let params = ListParams { selector: &selector, ..ListParams::new(&pods, &object_ref.namespace, 100) };
    let Ok(Some(page)) = cluster.pages(params).next().await else { return Vec::new() };
    page.items(&pods).filter_map(|item| item.full()).collect()
}

/// Adds to `error` a line for each of the first three things that `pods` are waiting for.
pub fn with_pod_problems(mut error: Diagnostic, pods: &[Object]) -> Diagnostic {
    let mut problems = BTreeMap::new();
    for pod in pods {
        if let Some(problem) = readiness::pod_problem(pod) {
            problems.insert(problem, pod.name());
        }
    }
    for (problem, pod) in problems.iter().take(3) {
        error = error.detail(format!("pod {pod}: {problem}"));
    }
    error
}
