//! Looks at the pods and events of the objects that one wait is still waiting for.
//!
//! It prints each cause when that first appears, gives up on workloads that cannot recover, and explains a failed wait.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::Value;

use super::execution::Execution;
use super::pod_log;
use crate::base::diagnostic::{Diagnostic, list_some};
use crate::object::{Object, ObjectRef, is_built_in};
use crate::observe::surroundings::SurroundingsReader;
use crate::plan::Desired;
use crate::readiness::{self, Cause, Outlook, PodHistory, Readiness, Surroundings};

/// Most waits end before the first look, and so cost no further request.
const FIRST_LOOK: Duration = Duration::from_secs(1);
const PERIOD: Duration = Duration::from_secs(2);
const REMINDER_PERIOD: Duration = Duration::from_secs(60);
/// How many objects are looked at in one round. The rest take turns.
const OBJECTS_PER_ROUND: usize = 20;
/// How many causes are printed for one object, while it is awaited and again in its error.
const MAX_CAUSES: usize = 6;

/// One wait's view of the objects that are not ready.
pub struct Monitor<'a> {
    execution: &'a Execution<'a>,
    pub reader: SurroundingsReader,
    pending: RefCell<BTreeMap<ObjectRef, Pending>>,
}

/// What is known of one object that is not ready.
struct Pending {
    desired: Arc<Desired>,
    live: Object,
    readiness: Readiness,
    /// The failure conditions that the object has had ever since before the run.
    old_failures: Vec<Value>,
    history: PodHistory,
    outlook: Outlook,
    last_look: Option<Instant>,
    /// The text that each cause had when it was printed, by its key.
    printed: BTreeMap<String, String>,
}

impl<'a> Monitor<'a> {
    pub fn new(execution: &'a Execution<'a>) -> Self {
        Self {
            execution,
            reader: SurroundingsReader::new(execution.cluster().clone()),
            pending: RefCell::default(),
        }
    }

    /// Takes the latest state of an object, and gives what `judge` makes of that, less any failure from before the run.
    pub fn track(
        &self,
        desired: &Arc<Desired>,
        mut live: Object,
        judge: impl Fn(&Object) -> Readiness,
    ) -> Readiness {
        let mut all = self.pending.borrow_mut();
        let pending = all.entry(desired.object_ref.clone()).or_insert_with(|| Pending {
            desired: desired.clone(),
            live: Object::default(),
            readiness: Readiness::Ready,
            old_failures: self.execution.baseline.old_failures(&desired.object_ref, &live),
            history: PodHistory::default(),
            outlook: Outlook::ComingUp,
            last_look: None,
            printed: BTreeMap::new(),
        });
        pending.old_failures.retain(|old| readiness::failures(&live).contains(&old));
        if let Some(Value::Array(conditions)) = live.pointer_mut("/status/conditions") {
            conditions.retain(|condition| !pending.old_failures.contains(condition));
        }
        let readiness = judge(&live);
        pending.readiness = readiness.clone();
        pending.live = live;
        if readiness == Readiness::Ready {
            all.remove(&desired.object_ref);
        }
        readiness
    }

    /// Stops looking at an object that is not waited for after all.
    pub fn forget(&self, object_ref: &ObjectRef) {
        self.pending.borrow_mut().remove(object_ref);
    }

    /// Looks at the pending objects again and again. It ends only if it gives up on some, and gives those with the reasons.
    ///
    /// With `is_hook` it gives up only on an impossible image, since a hook that was given up on could still start later.
    pub async fn run(&self, is_hook: bool) -> Vec<(Arc<Desired>, &'static str)> {
        let mut last_reminder = Instant::now();
        tokio::time::sleep(FIRST_LOOK).await;
        loop {
            self.look().await;
            let given_up = self.given_up(is_hook);
            if !given_up.is_empty() {
                return given_up;
            }
            if last_reminder.elapsed() >= REMINDER_PERIOD {
                last_reminder = Instant::now();
                self.remind();
            }
            tokio::time::sleep(PERIOD).await;
        }
    }

    /// Reads the surroundings of the objects whose turn it is.
    async fn look(&self) {
        let mut turns = Vec::from_iter(
            self.pending.borrow().iter().map(|(object_ref, one)| (one.last_look, object_ref.clone())),
        );
        turns.sort();
        self.reader.start_round().await;
        let looks = turns.iter().take(OBJECTS_PER_ROUND).map(async |(_, object_ref)| {
            let Some((live, surroundings)) = self.read(object_ref).await else { return };
            let mut all = self.pending.borrow_mut();
            let Some(pending) = all.get_mut(object_ref) else { return };
            let is_older = |pod: &Object| self.execution.baseline.is_older(object_ref, pod);
            pending.outlook = pending.history.update(&live, &surroundings, is_older, Instant::now());
            pending.last_look = Some(Instant::now());
            for text in pending.new_causes(&surroundings) {
                self.execution.notices.log(format!("Waiting for {object_ref}: {text}"));
            }
        });
        join_all(looks).await;
    }

    async fn read(&self, object_ref: &ObjectRef) -> Option<(Object, Surroundings)> {
        let live = self.pending.borrow().get(object_ref)?.live.clone();
        if !is_built_in(live.group()) {
            self.reader.remember_secrets(&live, &[]).await;
        }
        let surroundings = self.reader.read(object_ref, &live, self.execution.baseline.since).await;
        Some((live, surroundings))
    }

    /// Gives the objects with an impossible image, or else all of them if nothing in the run can recover.
    fn given_up(&self, is_hook: bool) -> Vec<(Arc<Desired>, &'static str)> {
        let mut all = self.pending.borrow_mut();
        let activity = &self.execution.activity;
        activity.set(is_hook || all.values().any(|pending| pending.outlook == Outlook::ComingUp));
        let is_excused = activity.is_any_active();
        let is_all_hopeless = all.values().all(|pending| pending.outlook > Outlook::Failing);
        let mut given_up = Vec::new();
        for pending in all.values_mut() {
            match pending.outlook {
                Outlook::Impossible => {
                    given_up.push((pending.desired.clone(), "its image can never be pulled"))
                }
                Outlook::ComingUp => {}
                _ if is_excused => {
                    pending.history.excuse(Instant::now());
                    pending.outlook = Outlook::Failing;
                }
                Outlook::Hopeless(reason) if is_all_hopeless => {
                    given_up.push((pending.desired.clone(), reason))
                }
                Outlook::Hopeless(_) | Outlook::Failing => {}
            }
        }
        given_up
    }

    fn remind(&self) {
        let describe = |(object_ref, pending): (&ObjectRef, &Pending)| match &pending.readiness {
            Readiness::Pending(why) => format!("{object_ref} ({why})"),
            _ => object_ref.to_string(),
        };
        let names = Vec::from_iter(self.pending.borrow().iter().map(describe));
        self.execution.notices.log(format!("Still waiting for {}", list_some(&names, 3)));
    }

    /// Makes the error `message` for an object that is not ready. It has the causes, the field at fault and a pod's log.
    pub async fn explain(&self, desired: &Desired, message: &str) -> Diagnostic {
        let Some((live, surroundings)) = self.read(&desired.object_ref).await else {
            return desired.error(message);
        };
        self.reader.remember_secrets(&live, &surroundings.pods).await;
        let mut causes = readiness::causes(&surroundings);
        let field = causes.iter().find_map(|cause| cause.field_in(desired.object()));
        let mut error = desired.config.error(field.unwrap_or_default(), message);

        // A Pod's own message has its first cause.
        causes.retain(|cause| cause.text.split_once(": ").is_none_or(|(_, what)| !message.contains(what)));
        for Cause { key, text, .. } in causes.into_iter().take(MAX_CAUSES) {
            // `ImagePullBackOff` takes the place of the registry's answer.
            let first = self
                .pending
                .borrow()
                .get(&desired.object_ref)
                .and_then(|pending| pending.printed.get(&key).cloned());
            error.details.extend(first.filter(|first| key.ends_with(" image") && *first != text));
            error = error.detail(text);
        }
        if self.execution.interrupt.is_requested() {
            return error;
        }
        pod_log::add_to(error, self.execution.cluster(), &surroundings.pods, &self.execution.secrets()).await
    }
}

impl Drop for Monitor<'_> {
    fn drop(&mut self) {
        self.execution.activity.set(true);
    }
}

impl Pending {
    /// Gives the text of each cause that has not been printed yet.
    fn new_causes(&mut self, surroundings: &Surroundings) -> Vec<String> {
        let mut causes = Vec::new();
        // The reason of a built-in workload only counts its pods.
        if !is_built_in(self.live.group()) || self.live.kind() == "APIService" {
            causes.extend(self.readiness.controllers_reason().map(|why| (why.to_owned(), why.to_owned())));
        }
        let telling = readiness::causes(surroundings).into_iter().filter(|cause| !cause.is_routine);
        causes.extend(telling.map(|cause| (cause.key, cause.text)));
        let mut new = Vec::new();
        for (key, text) in causes {
            if !self.printed.contains_key(&key) && self.printed.len() < MAX_CAUSES {
                self.printed.insert(key, text.clone());
                new.push(text);
            }
        }
        new
    }
}
