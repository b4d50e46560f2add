//! What every stage of a run needs. It is built once from the flags, which never change. Its `connections` are a cache.

use std::sync::Arc;

use super::{Connections, Locking};
use crate::base::diagnostic::Result;
use crate::base::interrupt::Interrupt;
use crate::base::notice::Notices;
use crate::jsonnet;
use crate::resolve::KnownKinds;

/// The flags, the connections and the notices that all the environments of a run share.
pub struct Context {
    /// How Jsonnet is evaluated. A mistake in those flags is an error only for a command that renders.
    pub jsonnet: Result<jsonnet::Options>,
    pub connections: Arc<Connections>,
    pub clusters: Clusters,
    /// How the run waits for the locks of its apps. It is `None` for a run that writes nothing.
    pub locking: Option<Locking>,
    pub notices: Notices,
    pub interrupt: Arc<Interrupt>,
}

/// Where the environments' kinds and objects come from.
pub enum Clusters {
    /// Each environment goes to the cluster that its config, the flags and the kubeconfig choose.
    Live,
    /// No cluster is asked, and these kinds stand for every one.
    Offline(KnownKinds),
}

impl Context {
    pub fn jsonnet_options(&self) -> Result<jsonnet::Options> {
        self.jsonnet.clone()
    }

    /// The value of `-n`.
    pub fn namespace_flag(&self) -> Option<String> {
        self.connections.flags.namespace.clone()
    }
}
