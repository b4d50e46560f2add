//! Counts the environments of a run that are getting somewhere, so that none is given up while another comes up.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The count for a whole run.
#[derive(Clone, Default)]
pub struct RunActivity(Arc<AtomicUsize>);

/// One environment's part in the count, for as long as it is being applied.
pub struct Activity {
    run: RunActivity,
    is_active: Cell<bool>,
}

impl RunActivity {
    pub fn join(&self) -> Activity {
        let activity = Activity { run: self.clone(), is_active: Cell::new(false) };
        activity.set(true);
        activity
    }
}

impl Activity {
    /// Says whether this environment is getting somewhere. It is not while all that it waits for is failing.
    pub fn set(&self, is_active: bool) {
        match (self.is_active.replace(is_active), is_active) {
            (false, true) => _ = self.run.0.fetch_add(1, Ordering::SeqCst),
            (true, false) => _ = self.run.0.fetch_sub(1, Ordering::SeqCst),
            _ => {}
        }
    }

    /// Whether any environment of the run is getting somewhere.
    pub fn is_any_active(&self) -> bool {
        self.run.0.load(Ordering::SeqCst) > 0
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.set(false);
    }
}
