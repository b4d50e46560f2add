//! Looks at the pods and events of the objects that one wait is still waiting for.
//!
//! It prints each cause when that first appears, gives up on workloads that cannot recover, and explains a failed wait.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::Value;

use super::execution::Execution;
use super::pod_log;
use crate::base::diagnostic::{Diagnostic, list_some};
use crate::object::{Object, ObjectRef, is_built_in};
use crate::observe::pods_and_events::PodsAndEventsReader;
use crate::plan::Desired;
use crate::readiness::{self, Outlook, PodHistory, PodsAndEvents, Readiness};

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
    pub reader: PodsAndEventsReader,
    pending: RefCell<BTreeMap<ObjectRef, Pending>>,
    /// Whether a pending object has become ready since the last round.
    has_progressed: Cell<bool>,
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
            reader: PodsAndEventsReader::new(execution.cluster().clone()),
            pending: RefCell::default(),
            has_progressed: Cell::new(false),
        }
    }

    /// Takes the latest state of an object, and gives what `judge` makes of that, less any failure from before the run.
    pub fn track(
        &self,
        desired: &Arc<Desired>,
        live: Object,
        judge: impl Fn(&Object) -> Readiness,
    ) -> Readiness {
        let mut all = self.pending.borrow_mut();
        let was_pending = all.contains_key(&desired.object_ref);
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
        pending.update(live, judge);
        let readiness = pending.readiness.clone();
        if readiness == Readiness::Ready {
            all.remove(&desired.object_ref);
            self.has_progressed.set(self.has_progressed.get() || was_pending);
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
            self.excuse_failing_objects(is_hook);
            let given_up = self.hopeless_objects();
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

    /// Reads the pods and events of the objects whose turn it is.
    async fn look(&self) {
        let mut turns = Vec::from_iter(
            self.pending.borrow().iter().map(|(object_ref, one)| (one.last_look, object_ref.clone())),
        );
        turns.sort();
        self.reader.start_round().await;
        let looks = turns.iter().take(OBJECTS_PER_ROUND).map(async |(_, object_ref)| {
            let Some((live, found)) = self.read(object_ref).await else { return };
            let mut all = self.pending.borrow_mut();
            let Some(pending) = all.get_mut(object_ref) else { return };
            let write = self.execution.baseline.write_for(object_ref);
            pending.outlook = pending.history.update(&live, &found, write, Instant::now());
            pending.last_look = Some(Instant::now());
            for text in pending.new_causes(&found) {
                self.execution.notices.log(format!("Waiting for {object_ref}: {text}"));
            }
        });
        join_all(looks).await;
    }

    async fn read(&self, object_ref: &ObjectRef) -> Option<(Object, PodsAndEvents)> {
        let live = self.pending.borrow().get(object_ref)?.live.clone();
        if !is_built_in(live.group()) {
            self.reader.remember_secrets(&live, &[]).await;
        }
        let found = self.reader.read(object_ref, &live, self.execution.baseline.since).await;
        Some((live, found))
    }

    /// Gives the failing objects more time, if anything else in the run is coming up or has just come up.
    fn excuse_failing_objects(&self, is_hook: bool) {
        let mut all = self.pending.borrow_mut();
        let has_progressed = self.has_progressed.take();
        let is_any_coming_up = all.values().any(|pending| pending.outlook == Outlook::ComingUp);
        self.execution.activity.set(is_hook || has_progressed || is_any_coming_up);
        if !self.execution.activity.is_any_active() {
            return;
        }
        for pending in all.values_mut() {
            if let Outlook::Failing | Outlook::Hopeless(_) = pending.outlook {
                pending.history.excuse(Instant::now());
                pending.outlook = Outlook::Failing;
            }
        }
    }

    /// Gives the objects with an impossible image, and the rest too if none can recover. Each comes with the reason.
    fn hopeless_objects(&self) -> Vec<(Arc<Desired>, &'static str)> {
        let all = self.pending.borrow();
        let is_all_hopeless = all.values().all(|pending| pending.outlook.is_hopeless());
        let with_reason = |pending: &Pending| match pending.outlook {
            Outlook::Impossible => Some((pending.desired.clone(), "its image can never be pulled")),
            Outlook::Hopeless(reason) if is_all_hopeless => Some((pending.desired.clone(), reason)),
            _ => None,
        };
        all.values().filter_map(with_reason).collect()
    }

    /// Gives the text with which the cause with this `key` was printed.
    fn first_text(&self, object_ref: &ObjectRef, key: &str) -> Option<String> {
        self.pending.borrow().get(object_ref)?.printed.get(key).cloned()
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
        let Some((live, found)) = self.read(&desired.object_ref).await else {
            return desired.error(message);
        };
        self.reader.remember_secrets(&live, &found.pods).await;
        let mut causes = readiness::causes(&found);
        let field = causes.iter().find_map(|cause| cause.field_in(desired.object()));
        let mut error = desired.config.error(field.unwrap_or_default(), message);

        // A Pod's own message has its first cause.
        causes.retain(|cause| !message.contains(&cause.message));
        for cause in causes.iter().take(MAX_CAUSES) {
            if cause.is_pull_failure {
                let first = self.first_text(&desired.object_ref, &cause.key);
                error.details.extend(first.filter(|first| *first != cause.text()));
            }
            error = error.detail(cause.text());
        }
        if self.execution.interrupt.is_requested() {
            return error;
        }
        pod_log::add_to(error, self.execution.cluster(), &found.pods, &self.execution.secrets()).await
    }
}

impl Drop for Monitor<'_> {
    fn drop(&mut self) {
        self.execution.activity.set(true);
    }
}

impl Pending {
    /// Takes the latest state of the object, and judges it without its old failures.
    fn update(&mut self, mut live: Object, judge: impl Fn(&Object) -> Readiness) {
        self.readiness = judge(&live);
        self.old_failures.retain(|old| readiness::failures(&live).contains(&old));
        if !self.old_failures.is_empty()
            && let Some(Value::Array(conditions)) = live.pointer_mut("/status/conditions")
        {
            conditions.retain(|condition| !self.old_failures.contains(condition));
            self.readiness = match (&self.readiness, judge(&live)) {
                // The old failure may be all that a custom resource has to say.
                (Readiness::Failed(why), Readiness::Ready) if !is_built_in(live.group()) => {
                    Readiness::Pending(why.clone())
                }
                (_, readiness) => readiness,
            };
        }
        self.live = live;
    }

    /// Gives the text of each cause that has not been printed yet.
    fn new_causes(&mut self, found: &PodsAndEvents) -> Vec<String> {
        let mut causes = Vec::new();
        // The reason of a built-in workload only counts its pods.
        if !is_built_in(self.live.group()) || self.live.kind() == "APIService" {
            causes.extend(self.readiness.controllers_reason().map(|why| (why.to_owned(), why.to_owned())));
        }
        let telling = readiness::causes(found).into_iter().filter(|cause| !cause.is_routine);
        causes.extend(telling.map(|cause| (cause.key.clone(), cause.text())));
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
