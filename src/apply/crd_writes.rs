//! Remembers when a run has written each CRD, since the server takes a moment to act on that.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::object::{ApiResource, Object};
use crate::schema::Crd;

/// How long the server may go on using a CRD's old schema, or not know a new kind.
const SCHEMA_LAG: Duration = Duration::from_secs(3);

/// The time of each write, by the group and the kind that the CRD defines. Clones share it.
#[derive(Clone, Default)]
pub struct CrdWrites(Arc<Mutex<HashMap<(String, String), Instant>>>);

impl CrdWrites {
    /// Notes that `object` has just been written, if it is a CRD.
    pub(super) fn note(&self, object: &Object) {
        if let Some(crd) = Crd::of(object) {
            self.0.lock().insert((crd.group().into(), crd.kind().into()), Instant::now());
        }
    }

    /// The time until which the server may not know what this run has done to the CRD of `resource`.
    pub(super) fn lag_ends(&self, resource: &ApiResource) -> Option<Instant> {
        let key = (resource.group().into(), resource.kind.clone());
        self.0.lock().get(&key).map(|written| *written + SCHEMA_LAG)
    }
}
