//! Recognises a claim that binds on first use and has no pod yet, which no wait could see bound.

use super::pods_and_events::{MAX_LISTED, PodsAndEventsReader};
use crate::cluster::ListParams;
use crate::object::{ApiResource, Object, uses};

/// Whether `claim` is one that binds on first use, and that no pod uses yet.
pub async fn awaits_first_pod(reader: &PodsAndEventsReader, claim: &Object) -> bool {
    let is_unbound = claim.is("", "PersistentVolumeClaim") && claim["status"]["phase"] == "Pending";
    let has_a_node = claim.annotation("volume.kubernetes.io/selected-node").is_some();
    let has_a_volume = claim["spec"]["volumeName"].is_string();
    if !is_unbound || has_a_node || has_a_volume || !binds_on_first_use(reader, claim).await {
        return false;
    }
    let pods = ApiResource::core("Pod");
    let pods = reader.list(ListParams::new(&pods, claim.namespace(), 500), MAX_LISTED).await;
    let uses_it = |pod: &Object| {
        uses::of(pod).iter().any(|used| used.kind == claim.kind() && used.name == claim.name())
    };
    !pods.iter().flatten().any(uses_it)
}

async fn binds_on_first_use(reader: &PodsAndEventsReader, claim: &Object) -> bool {
    if let Ok(class) = reader.cluster.storage_class_of(claim).await {
        return class.is_some_and(|class| class["volumeBindingMode"] == "WaitForFirstConsumer");
    }
    // Few users may read classes, and the claim's controller says the same in an event.
    let events = ApiResource::core("Event");
    let fields = format!("involvedObject.uid={},reason=WaitForFirstConsumer", claim.metadata("uid"));
    let params = ListParams { fields: &fields, ..ListParams::new(&events, claim.namespace(), 500) };
    reader.list(params, 1).await.is_some_and(|events| !events.is_empty())
}
