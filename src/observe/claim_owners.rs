//! Finds the objects that own a PersistentVolumeClaim, which Kubernetes deletes with them.

use std::collections::HashMap;

use super::Observer;
use crate::base::diagnostic::Result;
use crate::format::json::{entries, text};
use crate::object::{self, ApiError, Object, Resource, Target};
use crate::plan::Deletion;

/// The owners of the claims in one namespace, or in all.
pub struct ClaimOwners {
    /// A claim by the UID of each object that owns it, directly or through others.
    claims: HashMap<String, Target>,
    /// Whether the user lacks the right to list the claims, or one of their owners cannot be read.
    has_gaps: bool,
}

impl ClaimOwners {
    /// Why deleting `live` may lose a claim. Where that cannot be told, only a custom resource is suspected.
    fn risk_of(&self, live: &Object) -> Option<String> {
        match self.claims.get(live.metadata("uid")) {
            Some(claim) => Some(format!("it owns {claim}")),
            None if self.has_gaps && !object::is_built_in(live.group()) => {
                Some("it may own a PersistentVolumeClaim that this user cannot see".into())
            }
            None => None,
        }
    }
}

impl Observer {
    /// Takes the owners of claims out of `deletions`, unless data may be lost.
    pub(super) async fn spare_claim_owners(&self, deletions: Vec<Deletion>) -> Result<Vec<Deletion>> {
        let mut going = Vec::new();
        for deletion in deletions {
            match self.claim_at_risk(&deletion.live).await.map_err(|error| error.about(&deletion.target))? {
                Some(cause) => deletion.warn_that_it_stays(
                    &format!("{cause}; --allow-data-loss would delete it"),
                    &self.planner.notices,
                ),
                None => going.push(deletion),
            }
        }
        Ok(going)
    }

    /// Why deleting `live` may lose a claim, unless the user has allowed that. Each namespace is read once.
    pub async fn claim_at_risk(&self, live: &Object) -> Result<Option<String>, ApiError> {
        if self.planner.policy.allow_data_loss || live.is_being_deleted() {
            return Ok(None);
        }
        let mut known = self.claim_owners.lock().await;
        let namespace = live.namespace();
        if !known.contains_key(namespace) {
            known.insert(namespace.into(), self.find_claim_owners(namespace).await?);
        }
        Ok(known[namespace].risk_of(live))
    }

    /// For a later look, by which operators may have made new claims.
    pub async fn forget_claims(&self) {
        self.claim_owners.lock().await.clear();
    }

    /// `namespace` is empty for the whole cluster, in which a cluster-wide object may own a claim anywhere.
    async fn find_claim_owners(&self, namespace: &str) -> Result<ClaimOwners, ApiError> {
        let resource = Resource::core("PersistentVolumeClaim").into();
        let listed = self.list_if_allowed(&resource, namespace).await?;
        let mut owners = ClaimOwners { claims: HashMap::new(), has_gaps: listed.is_none() };
        for claim in listed.unwrap_or_default() {
            let target = Target::new(&resource, &claim);
            let mut dependents = vec![claim];
            while let Some(dependent) = dependents.pop() {
                for reference in entries(&dependent["metadata"]["ownerReferences"]) {
                    let is_known =
                        owners.claims.insert(text(&reference["uid"]).into(), target.clone()).is_some();
                    // A pod's own claim is an ephemeral volume, which its workload may lose at any time.
                    if is_known || reference["kind"] == "Pod" {
                        continue;
                    }
                    match self.read_owner(reference, &target.namespace).await {
                        Ok(owner) => dependents.extend(owner),
                        Err(error) if error.is_general() => return Err(error),
                        Err(_) => owners.has_gaps = true,
                    }
                }
            }
        }
        Ok(owners)
    }

    async fn read_owner(
        &self,
        reference: &serde_json::Value,
        namespace: &str,
    ) -> Result<Option<Object>, ApiError> {
        let served = self.cluster.served(text(&reference["apiVersion"])).await?;
        let Some(kind) = served.iter().find(|served| reference["kind"] == served.resource.kind) else {
            return Ok(None);
        };
        let namespace = if kind.resource.namespaced { namespace } else { "" };
        let name = text(&reference["name"]).into();
        self.cluster.get(&Target { resource: kind.resource.clone(), namespace: namespace.into(), name }).await
    }
}
