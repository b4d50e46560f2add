//! The cluster that a saved plan was made for.

use serde::{Deserialize, Serialize};

use crate::base::diagnostic::{Diagnostic, Result};
use crate::object::ClusterInfo;

/// What a saved plan keeps of its cluster, so that the plan is applied to no other.
#[derive(Serialize, Deserialize)]
pub struct SavedCluster {
    /// The address of the API server.
    pub server: String,
    /// The UID of the Namespace `kube-system`, if the user may read it.
    /// It outlives an address, and no other cluster has it.
    uid: Option<String>,
}

impl SavedCluster {
    pub fn of(cluster: ClusterInfo) -> Self {
        Self { server: cluster.address.unwrap_or_default(), uid: cluster.uid }
    }

    pub fn has_uid(&self) -> bool {
        self.uid.is_some()
    }

    /// Fails unless `current` is this cluster.
    pub fn check(&self, current: &ClusterInfo) -> Result<()> {
        let saved =
            ClusterInfo { uid: self.uid.clone(), address: Some(self.server.clone()), contexts: Vec::new() };
        if saved.is_same(current) {
            return Ok(());
        }
        let saved_server = &self.server;
        let current_server = current.address.as_deref().unwrap_or_default();
        let mut message = format!("the plan was made for a different cluster, at {saved_server}");
        if saved_server == current_server {
            message += "; this one has that address too, but another UID";
        } else {
            message += &format!("; this one is at {current_server}");
        }
        Err(Diagnostic::new(message).hint("choose the plan's cluster with --context").into())
    }
}
