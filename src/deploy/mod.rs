//! Carries a config to a cluster: resolve kinds, observe and plan, then execute. It only emits events.

mod collect;
mod delete;
mod execute;

mod kinds;
mod observe;
mod planning;
mod policy;
mod preflight;
mod recreate;
mod rejection;
mod resolve;
mod rollback;
mod saved;
mod wait;
mod write;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use futures::{Stream, StreamExt, stream};

pub use planning::Detail;
pub use policy::{Collection, Pace, Policy};
pub use saved::SavedPlan;

use crate::base::interrupt::Interrupt;
use crate::base::notice::Notices;
use crate::cluster::Cluster;
use crate::object::{Identity, Target};
use crate::plan::{Action, Review};

pub enum Event<'a> {
    /// A phase starts, with this many objects to get through.
    Phase(&'static str, usize),
    /// This many more are through.
    Advanced(usize),
    /// A change was made. These come in sorted order within each stage.
    Done(Action, &'a Target),
    /// A planned change turned out to have been made already.
    Needless(&'a Target),
    Failed(&'a Target),
    /// A change was rolled back, by this action.
    Undone(Action, &'a Target),
}

/// One command's dealings with one cluster.
pub struct Run {
    pub cluster: Cluster,

    policy: Policy,
    notices: Notices,
    interrupt: Arc<Interrupt>,
    events: Box<dyn Fn(Event) + Send + Sync>,
    /// If set, the changes that were reviewed: no other is made.
    reviews: OnceLock<HashMap<Identity, Review>>,
    /// If set, the writes so far, for a rollback.
    journal: OnceLock<Mutex<Vec<rollback::Written>>>,
}

impl Run {
    pub fn new(
        cluster: Cluster,
        policy: Policy,
        notices: Notices,
        interrupt: Arc<Interrupt>,
        events: impl Fn(Event) + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            cluster,
            policy,
            notices,
            interrupt,
            events: Box::new(events),
            reviews: OnceLock::new(),
            journal: OnceLock::new(),
        })
    }

    fn emit(&self, event: Event) {
        (self.events)(event);
    }

    /// Runs `work` on each item, several at a time and on all cores. Results come as they finish.
    fn each<I, F>(
        self: &Arc<Self>,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(Arc<Self>, I) -> F,
    ) -> impl Stream<Item = F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        stream::iter(items)
            .map(move |item| tokio::spawn(work(self.clone(), item)))
            .buffer_unordered(self.cluster.concurrency)
            .map(|joined| joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())))
    }
}
