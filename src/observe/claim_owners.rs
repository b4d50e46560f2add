//! Finds the objects that own a PersistentVolumeClaim, which Kubernetes deletes with them.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::Mutex;

use crate::cluster::Cluster;
use crate::format::json::{entries, text};
use crate::object::{self, ApiError, ApiResource, Object, ObjectRef};

/// The owners of a cluster's claims. Each namespace is read when it is first needed.
pub struct ClaimOwners {
    cluster: Arc<Cluster>,
    /// The owners in each namespace that has been read. The empty name stands for the whole cluster, since
    /// a cluster-wide object may own a claim anywhere.
    by_namespace: Mutex<HashMap<String, Owners>>,
}

/// The owners of the claims in one namespace, or in all.
struct Owners {
    /// For the UID of each object that owns a claim, directly or through others, one such claim.
    claims: HashMap<String, ObjectRef>,
    /// Whether the user lacks the right to list the claims, or one of their owners cannot be read.
    has_gaps: bool,
}

impl ClaimOwners {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        Self { cluster, by_namespace: Mutex::default() }
    }

    /// Says why deleting `live` may lose a claim. Where the claims cannot be seen, only a custom resource is suspected.
    pub async fn risk_of_deleting(&self, live: &Object) -> Result<Option<String>, ApiError> {
        let namespace = live.namespace();
        let mut by_namespace = self.by_namespace.lock().await;
        if !by_namespace.contains_key(namespace) {
            by_namespace.insert(namespace.into(), self.find_owners(namespace).await?);
        }
        let owners = &by_namespace[namespace];
        if let Some(claim) = owners.claims.get(live.metadata("uid")) {
            return Ok(Some(format!("it owns {claim}")));
        }
        if owners.has_gaps && !object::is_built_in(live.group()) {
            return Ok(Some("it may own a PersistentVolumeClaim that this user cannot see".into()));
        }
        Ok(None)
    }

    /// Forgets what has been read, since operators may have made new claims meanwhile.
    pub async fn forget(&self) {
        self.by_namespace.lock().await.clear();
    }

    /// Lists the claims in `namespace`, and follows their owner references upwards.
    async fn find_owners(&self, namespace: &str) -> Result<Owners, ApiError> {
        let resource = Arc::new(ApiResource::core("PersistentVolumeClaim"));
        let listed = self.cluster.list_if_allowed(&resource, namespace).await?;
        let mut owners = Owners { claims: HashMap::new(), has_gaps: listed.is_none() };
        for claim in listed.unwrap_or_default() {
            let object_ref = ObjectRef::new(&resource, &claim);
            let mut dependents = vec![claim];
            while let Some(dependent) = dependents.pop() {
                for reference in entries(&dependent["metadata"]["ownerReferences"]) {
                    let is_known =
                        owners.claims.insert(text(&reference["uid"]).into(), object_ref.clone()).is_some();
                    // A pod's own claim is an ephemeral volume, which its workload may lose at any time.
                    if is_known || reference["kind"] == "Pod" {
                        continue;
                    }
                    match self.read_owner(reference, &object_ref.namespace).await {
                        Ok(owner) => dependents.extend(owner),
                        Err(error) if error.is_cluster_wide_error() => return Err(error),
                        Err(_) => owners.has_gaps = true,
                    }
                }
            }
        }
        Ok(owners)
    }

    /// Reads the object that an owner reference in `namespace` names.
    async fn read_owner(&self, reference: &Value, namespace: &str) -> Result<Option<Object>, ApiError> {
        let served = self.cluster.served(text(&reference["apiVersion"])).await?;
        let Some(kind) = served.iter().find(|served| reference["kind"] == served.resource.kind) else {
            return Ok(None);
        };
        let namespace = if kind.resource.namespaced { namespace } else { "" };
        let name = text(&reference["name"]).into();
        let owner = ObjectRef { resource: kind.resource.clone(), namespace: namespace.into(), name };
        self.cluster.get(&owner).await
    }
}
