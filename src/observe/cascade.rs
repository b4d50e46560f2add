//! Finds what a Namespace or a CRD takes with it, beyond what the plan deletes anyway.

use std::collections::HashSet;

use super::Observer;
use super::search::{Scope, Search, SearchResult};
use crate::base::diagnostic::{Result, list_some};
use crate::format::json::entries;
use crate::object::{Object, ObjectKey, ObjectRef};
use crate::plan::app::AppId;
use crate::plan::{Deletion, Resolved, cascade};

/// How many of the objects that go with a Namespace or CRD a warning names.
const MAX_NAMED: usize = 10;

/// Takes each Namespace and CRD out of `deletions` that holds an object which must stay, and warns of what the
/// others hold.
pub async fn spare_holders(
    observer: &Observer,
    resolved: &Resolved,
    deletions: Vec<Deletion>,
) -> Result<Vec<Deletion>> {
    let deleted_uids =
        HashSet::<_>::from_iter(deletions.iter().map(|deletion| deletion.live.metadata("uid").to_owned()));
    let mut allowed = Vec::new();
    for deletion in deletions {
        let takes_others = cascade::is_holder(&deletion.live) && !deletion.live.is_being_deleted();
        if !takes_others || may_delete_holder(observer, resolved, &deletion, &deleted_uids).await? {
            allowed.push(deletion);
        }
    }
    Ok(allowed)
}

/// Whether a Namespace or CRD may go. Either way it warns: of why the holder stays, or of what goes with it.
async fn may_delete_holder(
    observer: &Observer,
    resolved: &Resolved,
    holder: &Deletion,
    deleted_uids: &HashSet<String>,
) -> Result<bool> {
    let planner = &observer.planner;
    let (mut contents, gaps) = contents_of(observer, holder).await?;
    contents.retain(|(_, content)| {
        !deleted_uids.contains(content.metadata("uid")) && !content.is_being_deleted()
    });
    for (object_ref, content) in &contents {
        observer.compare_origin(content);
        if let Some(reason) = cascade::protection(content, &holder.live, resolved, planner) {
            holder.warn_that_it_stays(&format!("it holds {object_ref}, which {reason}"), &planner.notices);
            return Ok(false);
        }
    }
    // Any other object that an environment of the run names is in that environment's plan, and needs no warning.
    contents.retain(|(_, content)| !planner.peers.objects.contains(&ObjectKey::of(content)));
    // Claims are named first, since they hold data.
    contents.sort_by_key(|(object_ref, _)| !object_ref.resource.is("", "PersistentVolumeClaim"));
    let names = Vec::from_iter(contents.iter().map(|(object_ref, _)| object_ref.to_string()));
    if !names.is_empty() {
        planner.notices.warn(format!(
            "deleting {} also deletes {}",
            holder.object_ref,
            list_some(&names, MAX_NAMED)
        ));
    }
    if let Some(gaps) = gaps {
        planner.notices.warn(format!("deleting {} may delete more, in {gaps}", holder.object_ref));
    }
    Ok(true)
}

/// Gives the objects in a Namespace or of a CRD, and a description of what could not be searched.
async fn contents_of(
    observer: &Observer,
    holder: &Deletion,
) -> Result<(Vec<(ObjectRef, Object)>, Option<String>)> {
    let mut search = Search::new(&observer.cluster, vec![String::new()]);
    let is_namespace = holder.live.is("", "Namespace");
    if is_namespace {
        search.only_namespace = Some(holder.object_ref.name.clone());
    } else {
        search.scope = Scope::Crd(holder.object_ref.name.clone());
    }
    let SearchResult { mut objects, gaps, .. } = search.run().await?;
    objects.retain(|(_, live)| !is_namespace || !is_derived(live));
    Ok((objects, gaps))
}

/// Whether Kubernetes or kubemeld makes `object` by itself, or a controller does for an owner. A claim holds data all the same.
fn is_derived(object: &Object) -> bool {
    let is_made_by_kubernetes = object.is("", "ServiceAccount") && object.name() == "default"
        || object.is("", "ConfigMap") && object.name() == "kube-root-ca.crt"
        || object.is("", "Endpoints")
        || object.is("coordination.k8s.io", "Lease");
    let has_an_owner = !entries(&object["metadata"]["ownerReferences"]).is_empty();
    is_made_by_kubernetes
        || AppId::is_state(object)
        || has_an_owner && !object.is("", "PersistentVolumeClaim")
}
