//! Asks git for a config's origin, and how other origins relate to it. An unchanged config needs neither answer.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use crate::base::notice::Notices;
use crate::external::{checkout, origin_history};
use crate::object::Object;
use crate::object::origin::{Origin, OriginMatch};
use crate::plan::Origins;

/// The origin of one config, which is read when it is first needed.
pub struct ConfigOrigin {
    entry_points: Vec<PathBuf>,
    /// The run's namespace, if any object of the config takes it.
    namespace: Option<String>,
    origin: OnceLock<Option<Origin>>,
}

impl ConfigOrigin {
    pub fn new(entry_points: Vec<PathBuf>, namespace: Option<String>) -> Self {
        Self { entry_points, namespace, origin: OnceLock::new() }
    }

    /// Takes `origin` as given, for a run that has no checkout, such as that of a saved plan.
    pub fn fixed(origin: Option<Origin>) -> Self {
        Self { entry_points: Vec::new(), namespace: None, origin: origin.into() }
    }

    fn get(&self) -> Option<&Origin> {
        let read = || {
            let mut origin = checkout::origin_of(&self.entry_points)?;
            origin.repo_path.namespace.clone_from(&self.namespace);
            Some(origin)
        };
        self.origin.get_or_init(read).as_ref()
    }
}

/// Answers the planner's questions about origins, for one environment.
#[derive(Clone)]
pub struct OriginReader {
    pub own: Arc<ConfigOrigin>,
    /// The origins of all the run's environments in the same cluster.
    pub peers: Arc<[Arc<ConfigOrigin>]>,
}

impl OriginReader {
    /// Notes the config's own origin in `origins`.
    pub(super) fn read_own<'a>(&self, origins: &'a Origins) -> Option<&'a Origin> {
        origins.learn_ours(|| self.own.get().cloned())
    }

    /// Notes in `origins` the config's own origin, and how the one that `live` notes relates to it.
    pub(super) fn compare(&self, live: &Object, origins: &Origins) {
        let Some(ours) = self.read_own(origins) else { return };
        let Some(theirs) = Origin::of(live) else { return };
        let is_of_a_peer = || {
            let mut peers = self.peers.iter().filter_map(|peer| peer.get());
            peers.any(|peer| origin_history::is_same(peer, &theirs))
        };
        origins.learn_match(&theirs, || match origin_history::compare(ours, &theirs) {
            OriginMatch::Other if is_of_a_peer() => OriginMatch::Peer,
            found => found,
        });
    }

    /// Warns if git cannot say which commit is deployed. Only a plan that writes needs this warning.
    pub(super) fn warn_if_unreadable(&self, notices: &Notices) {
        if let Some(origin) = self.own.get() {
            checkout::warn_if_unreadable(origin, notices);
        }
    }
}
