//! Carries a config to a cluster: resolve kinds, observe and plan, then execute. It only emits events.

mod collect;
mod delete;
mod execute;
mod interrupt;
mod kinds;
mod observe;
mod policy;
mod preflight;
mod recreate;
mod rejection;
mod resolve;
mod wait;
mod write;

use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
pub use interrupt::Interrupt;
pub use observe::Detail;
pub use policy::{Collection, Pace, Policy};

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

/// One command's dealings with one cluster.
pub struct Run {
    pub cluster: Cluster,
    pub policy: Policy,
    pub notices: Notices,
    pub interrupt: Arc<Interrupt>,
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
