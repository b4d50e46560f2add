//! Finds what a Namespace or a CRD takes with it, beyond what the plan deletes anyway.

use std::collections::{BTreeSet, HashSet};

use super::Observer;
use super::search::Search;
use crate::base::diagnostic::list_some;
use crate::format::json::entries;
use crate::object::{Identity, Object, Resource, Target};
use crate::plan::{Deletion, Purpose, Resolved};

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
    pub(super) async fn warn_of_bystanders(&self, resolved: &Resolved, deletions: &[Deletion]) {
        let doomed: HashSet<_> = deletions.iter().map(|deletion| deletion.live.metadata("uid")).collect();
        let is_deleted_too = |live: &Object| {
            doomed.contains(live.metadata("uid"))
                || self.planner.policy.purpose == Purpose::Delete
                    && resolved.neighbours.contains(&Identity::of(live))
        };
        for Deletion { target, live, .. } in
            deletions.iter().filter(|deletion| !deletion.live.is_being_deleted())
        {
            let is_namespace = live.is("", "Namespace");
            if !is_namespace && !live.is_definition() {
                continue;
            }
            let search = Search {
                cluster: self.cluster.clone(),
                selectors: vec![String::new()],
                needs_managers: false,
                only_namespace: is_namespace.then(|| target.name.clone()),
                namespaces: BTreeSet::from([self.planner.policy.namespace.clone()]),
            };
            let covers = |resource: &Resource| is_namespace || resource.definition_name() == target.name;
            let (found, gaps) = search
                .run(covers, |_| false)
                .await
                .unwrap_or_else(|failure| (Vec::new(), Some(failure.to_string())));
            let others =
                found.iter().flat_map(|found| found.objects.iter().map(|live| (&found.resource, live)));
            let mut others = Vec::from_iter(
                others.filter(|(_, live)| !(is_deleted_too(live) || is_namespace && is_derived(live))),
            );
            others.sort_by_key(|(resource, _)| !resource.is("", "PersistentVolumeClaim"));
            let names =
                Vec::from_iter(others.iter().map(|(resource, live)| Target::new(resource, live).to_string()));
            if !names.is_empty() {
                self.planner
                    .notices
                    .warn(format!("deleting {target} also deletes {}", list_some(&names, MAX_NAMED)));
            }
            if let Some(gaps) = gaps {
                self.planner.notices.warn(format!("deleting {target} may delete more, in {gaps}"));
            }
        }
    }
}
