//! Repeats a write that has met a conflict with another writer.

use super::Cluster;
use super::retry::backoff;
use crate::object::{ApiError, Object, ObjectRef};

const MAX_CONFLICTS: u32 = 20;

/// What was found in the cluster after the server rejected a write.
pub struct Conflict {
    /// The object as it is after the conflict, or `None` if it does not exist.
    pub live: Option<Object>,
    /// Whether the other writer may have been the rejected write itself, whose first reply was lost.
    pub may_be_ours: bool,
}

/// A write that can be repeated. Each attempt but the first is given the conflict that the one before has met.
pub trait Attempt<T> {
    fn attempt(&mut self, conflict: Option<Conflict>) -> impl Future<Output = Result<T, ApiError>> + Send;
}

impl<T, F, Work> Attempt<T> for Work
where
    Work: FnMut(Option<Conflict>) -> F,
    F: Future<Output = Result<T, ApiError>> + Send,
{
    fn attempt(&mut self, conflict: Option<Conflict>) -> impl Future<Output = Result<T, ApiError>> + Send {
        self(conflict)
    }
}

impl Cluster {
    /// Repeats `write` for as long as it fails with 409 or 404, telling it what is there now.
    pub async fn retry_on_conflict<T>(
        &self,
        object_ref: &ObjectRef,
        write: &mut impl Attempt<T>,
    ) -> Result<T, ApiError> {
        let mut result = write.attempt(None).await;
        for conflicts in 1..MAX_CONFLICTS {
            let may_be_ours = match &result {
                Err(error) if error.is_conflict() => error.may_have_acted,
                _ => break,
            };
            tokio::time::sleep(backoff(conflicts.min(5)) / 2).await;
            let live = self.get(object_ref).await?;
            result = write.attempt(Some(Conflict { live, may_be_ours })).await;
        }
        result
    }
}
