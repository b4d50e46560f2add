//! Runs work on many items at once.

use std::collections::HashMap;
use std::thread;

use futures::{Stream, StreamExt, stream};
use parking_lot::Mutex;

/// Runs `work` on each item, up to `limit` at a time and on all cores. Results come as they finish.
pub fn each<I, F>(
    limit: usize,
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> F,
) -> impl Stream<Item = F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    stream::iter(items)
        .map(move |item| tokio::spawn(work(item)))
        .buffer_unordered(limit)
        .map(|joined| joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())))
}

/// The stack of a thread of [`on_threads`], which must hold the deepest YAML that is read.
const STACK_BYTES: usize = 64 << 20;

/// Runs `work`, which blocks, on each item, on up to `limit` threads. The results keep the items' order.
pub fn on_threads<T: Sync, R: Send>(limit: usize, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let queue = Mutex::new(items.iter().enumerate());
    let next = || queue.lock().next();
    let results = Mutex::new(Vec::new());
    let work_off = || {
        while let Some((position, item)) = next() {
            let result = work(item);
            results.lock().push((position, result));
        }
    };
    thread::scope(|scope| {
        for _ in 0..limit.min(items.len()) {
            let _ = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work_off);
        }
    });
    // Items are left only if no thread could be started.
    work_off();
    let mut results = results.into_inner();
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Takes numbered results as they finish, and gives them back in their order.
pub struct InOrder<T> {
    /// The results that wait for one with a lower position.
    waiting: HashMap<usize, T>,
    /// The position of the next result to give back.
    next: usize,
}

impl<T> Default for InOrder<T> {
    fn default() -> Self {
        Self { waiting: HashMap::new(), next: 0 }
    }
}

impl<T> InOrder<T> {
    /// Adds the result at `position`, and gives back each result that waits for no other.
    pub fn add(&mut self, position: usize, result: T) -> impl Iterator<Item = T> {
        self.waiting.insert(position, result);
        std::iter::from_fn(|| {
            let result = self.waiting.remove(&self.next)?;
            self.next += 1;
            Some(result)
        })
    }
}
