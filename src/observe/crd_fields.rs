//! Reads the custom resources whose CRD the plan narrows, to see if they would lose a field.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::base::diagnostic::{Diagnostic, Errors, Result, list_some};
use crate::cluster::Cluster;
use crate::object::{ObjectKey, ObjectRef};
use crate::plan::crd_fields::{self, SchemaChange};
use crate::plan::{Desired, Plan};

/// Gives a refusal for each CRD that would drop a field which live objects use, and which the plan does not
/// take out of them.
pub async fn refusals(cluster: &Cluster, plan: &Plan) -> Result<Errors> {
    let mut refusals = Errors::default();
    if plan.options.allow_data_loss {
        return Ok(refusals);
    }
    for (step, live) in plan.overwrites() {
        if !live.is_crd() {
            continue;
        }
        let Some(body) = step.change.body() else { continue };
        for change in crd_fields::narrowing_changes(live, &body.object()) {
            if let Some(error) = find_loss(cluster, &step.desired, &change, plan).await? {
                refusals.add(error.hint("use the newer CRD, or pass --allow-data-loss"));
                break;
            }
        }
    }
    Ok(refusals)
}

/// Gives an error that names the fields and the objects which `change` would prune, if there are any.
async fn find_loss(
    cluster: &Cluster,
    crd: &Desired,
    change: &SchemaChange<'_>,
    plan: &Plan,
) -> Result<Option<Diagnostic>> {
    let resource = Arc::new(change.resource.clone());
    let objects = match cluster.list_if_allowed(&resource, "").await {
        Ok(Some(objects)) => objects,
        Err(error) if error.unavailable_webhook().is_none() => return Err(crd.rejection(error)),
        _ => {
            let cause = "it drops a field, and its objects cannot be listed to see if any uses that";
            return Ok(Some(crd.error(cause)));
        }
    };
    let deleted_uids =
        HashSet::<_>::from_iter(plan.deletions.iter().map(|deletion| deletion.live.metadata("uid")));
    let mut bodies = HashMap::new();
    for step in &plan.steps {
        if let Some(body) = step.change.body() {
            bodies.insert(ObjectKey::of(step.desired.object()), body);
        }
    }
    let mut fields = BTreeSet::new();
    let mut users = Vec::new();
    for live in objects.iter().filter(|live| !deleted_uids.contains(live.metadata("uid"))) {
        let mut pruned = change.pruned_fields(live);
        if let Some(body) = bodies.get(&ObjectKey::of(live)) {
            // A field that the plan takes out of the object is no loss.
            let still_used = change.pruned_fields(&body.object());
            pruned.retain(|field| still_used.contains(field));
        }
        if !pruned.is_empty() {
            users.push(ObjectRef::new(&resource, live).to_string());
            fields.extend(pruned);
        }
    }
    if users.is_empty() {
        return Ok(None);
    }
    let fields = list_some(&Vec::from_iter(fields), 5);
    let users = list_some(&users, 5);
    Ok(Some(crd.error(&format!("it drops {fields}, which the server would then remove from {users}"))))
}
