//! Runs work on many items at once.

use std::collections::HashMap;

use futures::{Stream, StreamExt, stream};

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
