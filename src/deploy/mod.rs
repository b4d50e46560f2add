//! Carries a config to a cluster: resolve kinds, observe and plan, then execute. It only emits events.

mod execute;
mod kinds;
mod observe;
mod rejection;
mod resolve;
mod write;

use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
pub use observe::Detail;

use crate::cluster::Cluster;
use crate::notice::Notices;
use crate::object::Target;
use crate::plan::Action;

pub enum Event<'a> {
    /// A phase starts, with this many objects to get through.
    Phase(&'static str, usize),
    /// This many more are through.
    Advanced(usize),
    /// A change was made. These come in sorted order within each stage.
    Done(Action, &'a Target),
}

#[derive(Clone)]
pub struct Policy {
    pub create: bool,
    pub validate: bool,
    pub ignore_unknown: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self { create: true, validate: true, ignore_unknown: false }
    }
}

/// One command's dealings with one cluster.
pub struct Run {
    pub cluster: Cluster,
    pub policy: Policy,
    pub notices: Notices,
    pub events: Box<dyn Fn(Event) + Send + Sync>,
}

impl Run {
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
