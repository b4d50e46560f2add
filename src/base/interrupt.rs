//! A request to stop, as from Ctrl-C: nothing new starts, and requests in flight finish.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard, SetOnce};

use super::diagnostic::{Errors, Result};

/// The error of a run that a signal ends before its first write.
pub const BEFORE_WRITING: &str = "interrupted before any change was made";

/// Whether the run has been asked to stop, and whether the process may simply exit then.
#[derive(Default)]
pub struct Interrupt {
    requested: SetOnce<()>,
    writing: AtomicBool,
    /// Work that delays the exit holds this lock for reading. The exit takes it for writing.
    exit: RwLock<()>,
}

impl Interrupt {
    /// Asks the run to stop. Gives false if writing has not begun, so that the process may simply end.
    pub fn request(&self) -> bool {
        let _ = self.requested.set(());
        self.writing.load(Ordering::SeqCst)
    }

    /// Notes that the cluster is being changed, so that an interrupt must let the run end by itself.
    pub fn begin_writing(&self) {
        self.writing.store(true, Ordering::SeqCst);
    }

    /// Notes that local files are being written, which an interrupt must let finish. It fails if one has come already.
    pub fn begin_writing_files(&self) -> Result<()> {
        self.begin_writing();
        if self.is_requested() { Err(Errors::new(BEFORE_WRITING)) } else { Ok(()) }
    }

    /// Keeps an interrupt from ending the process, for a command that runs until it is asked to stop and then
    /// ends by itself.
    pub fn stop_gracefully(&self) {
        self.begin_writing();
    }

    pub fn is_requested(&self) -> bool {
        self.requested.initialized()
    }

    /// Whether a stop was requested and writing has not begun. The run then has no result of its own.
    pub fn is_requested_before_writing(&self) -> bool {
        self.is_requested() && !self.writing.load(Ordering::SeqCst)
    }

    /// Keeps the process from ending until the guard is dropped, for work that must not be left half done.
    pub async fn delay_exit(&self) -> RwLockReadGuard<'_, ()> {
        self.exit.read().await
    }

    /// Waits for all work that has called [`Self::delay_exit`]. No more such work starts while the guard is held.
    pub async fn prepare_exit(&self) -> RwLockWriteGuard<'_, ()> {
        self.exit.write().await
    }

    /// The result of `work`, or `None` once the deadline passes or a stop is requested.
    pub async fn within<T>(&self, deadline: std::time::Instant, work: impl Future<Output = T>) -> Option<T> {
        let timed = tokio::time::timeout_at(deadline.into(), work);
        self.unless_requested(timed).await?.ok()
    }

    /// The result of `work`, or `None` once a stop is requested.
    pub async fn unless_requested<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            _ = self.requested.wait() => None,
            result = work => Some(result),
        }
    }
}
