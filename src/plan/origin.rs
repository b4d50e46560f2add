//! The origin of the config that a run deploys.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use crate::external::origin_history::{self, OriginMatch};
use crate::object::lineage::{Home, Lineage};

type HomeAndCommit = (Home, Option<String>);
type Asking = Box<dyn FnOnce() -> Option<Lineage> + Send>;

/// git is asked only if the origin is needed, which it is not for an unchanged config.
#[derive(Clone)]
pub struct LazyLineage {
    lineage: Arc<LazyLock<Option<Lineage>, Asking>>,
    /// The results of [`Self::compare`], by the other origin.
    compared: Arc<Mutex<HashMap<HomeAndCommit, OriginMatch>>>,
}

impl LazyLineage {
    pub fn new(ask: impl FnOnce() -> Option<Lineage> + Send + 'static) -> Self {
        Self { lineage: Arc::new(LazyLock::new(Box::new(ask))), compared: Arc::default() }
    }

    pub fn get(&self) -> Option<&Lineage> {
        LazyLock::force(&self.lineage).as_ref()
    }

    /// The same origin, for a run whose objects take this namespace.
    pub fn in_namespace(self, namespace: String) -> Self {
        Self::new(move || {
            let mut lineage = self.get()?.clone();
            lineage.home.namespace = Some(namespace);
            Some(lineage)
        })
    }

    /// How the origin that a live object notes relates to this one.
    pub fn compare(&self, theirs: &Lineage) -> OriginMatch {
        let Some(ours) = self.get() else { return OriginMatch::Unknown };
        let mut compared = self.compared.lock();
        let key = (theirs.home.clone(), theirs.commit.clone());
        *compared.entry(key).or_insert_with(|| origin_history::compare(ours, theirs))
    }
}

impl Default for LazyLineage {
    fn default() -> Self {
        Self::new(|| None)
    }
}
