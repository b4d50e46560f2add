//! Finds what a Namespace or a CRD takes with it, beyond what the plan deletes anyway.

use std::collections::{BTreeSet, HashSet};

use super::Observer;
use super::search::{Found, Search};
use crate::base::diagnostic::{Result, list_some};
use crate::format::json::entries;
use crate::object::{Identity, Object, Resource, Target};
use crate::plan::{Deletion, Resolved, cascade};

const MAX_NAMED: usize = 10;

/// What Kubernetes makes of itself, or a controller for an owner. A claim holds data all the same.
fn is_derived(object: &Object) -> bool {
    let is_given = object.is("", "ServiceAccount") && object.name() == "default"
        || object.is("", "ConfigMap") && object.name() == "kube-root-ca.crt"
        || object.is("", "Endpoints")
        || object.is("coordination.k8s.io", "Lease");
    is_given
        || !entries(&object["metadata"]["ownerReferences"]).is_empty()
            && !object.is("", "PersistentVolumeClaim")
}

impl Observer {
    /// Takes each Namespace and CRD out of `deletions` that holds an object which must stay, and warns of what the others hold.
    pub(super) async fn spare_holders(
        &self,
        resolved: &Resolved,
        deletions: Vec<Deletion>,
    ) -> Result<Vec<Deletion>> {
        let notices = &self.planner.notices;
        let doomed: HashSet<_> =
            deletions.iter().map(|deletion| deletion.live.metadata("uid").to_owned()).collect();
        let mut going = Vec::new();
        for deletion in deletions {
            let Deletion { target, live, .. } = &deletion;
            if live.is_being_deleted() || !live.is("", "Namespace") && !live.is_definition() {
                going.push(deletion);
                continue;
            }
            let (mut contents, gaps) = self.contents_of(&deletion).await?;
            contents.retain(|(_, content)| {
                !doomed.contains(content.metadata("uid")) && !content.is_being_deleted()
            });
            let protected = contents.iter().find_map(|(target, content)| {
                let reason = cascade::protection(content, live, resolved, &self.planner.policy)?;
                Some(format!("it holds {target}, which {reason}"))
            });
            if let Some(reason) = protected {
                deletion.warn_that_it_stays(&reason, notices);
                continue;
            }
            // Another environment of the run deletes those.
            contents.retain(|(_, content)| !resolved.neighbours.contains(&Identity::of(content)));
            contents.sort_by_key(|(target, _)| !target.resource.is("", "PersistentVolumeClaim"));
            let names = Vec::from_iter(contents.iter().map(|(target, _)| target.to_string()));
            if !names.is_empty() {
                notices.warn(format!("deleting {target} also deletes {}", list_some(&names, MAX_NAMED)));
            }
            if let Some(gaps) = gaps {
                notices.warn(format!("deleting {target} may delete more, in {gaps}"));
            }
            going.push(deletion);
        }
        Ok(going)
    }

    /// The objects in a Namespace or of a CRD, and what could not be searched.
    async fn contents_of(&self, holder: &Deletion) -> Result<(Vec<(Target, Object)>, Option<String>)> {
        let is_namespace = holder.live.is("", "Namespace");
        let search = Search {
            cluster: self.cluster.clone(),
            selectors: vec![String::new()],
            needs_managers: false,
            only_namespace: is_namespace.then(|| holder.target.name.clone()),
            namespaces: BTreeSet::from([self.planner.policy.namespace.clone()]),
        };
        let covers = |resource: &Resource| is_namespace || resource.definition_name() == holder.target.name;
        let (found, gaps) = search.run(covers, |_| false).await?;
        let mut contents = Vec::new();
        for Found { resource, objects, .. } in found {
            let deliberate = objects.into_iter().filter(|live| !is_namespace || !is_derived(live));
            contents.extend(deliberate.map(|live| (Target::new(&resource, &live), live)));
        }
        Ok((contents, gaps))
    }
}
