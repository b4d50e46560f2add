//! Taking an object over from the tool that deployed it before.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Desired, Mode, Planner};
use crate::base::diagnostic::{Diagnostic, list_some};
use crate::format::json::{entries, text};
use crate::merge::{self, Options, Sides, Versions};
use crate::object::Object;
use crate::object::managers::is_other_deploy_tool;

/// The labels and annotations by which Helm, Tanka, Argo CD and Flux know their objects. They change nothing.
const BOOKKEEPING: [&str; 8] = [
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "argocd.argoproj.io/",
    "helm.toolkit.fluxcd.io/",
    "kubectl.kubernetes.io/last-applied",
    "kustomize.toolkit.fluxcd.io/",
    "meta.helm.sh/",
    "tanka.dev/",
];

fn managed_fields(live: &Value) -> &[Value] {
    entries(&live["metadata"]["managedFields"])
}

impl Planner {
    /// The record with the adopted managers' fields, if the object has such a manager.
    pub(super) fn adopt(&self, desired: &Desired, last_applied: &Value, live: &Object) -> Option<Value> {
        let has_it = |name: &&String| {
            managed_fields(live).iter().any(|entry| text(&entry["manager"]).eq_ignore_ascii_case(name))
        };
        let present: Vec<_> =
            self.options.adopt.iter().filter(has_it).map(|name| name.to_lowercase()).collect();
        if present.is_empty() {
            return None;
        }
        self.adopted_managers.lock().extend(present.clone());
        let sides = Sides { last_applied, config: desired.object(), live };
        (desired.mode == Mode::Merge).then(|| merge::with_fields_of(&desired.schema, sides, &present))
    }

    pub(super) fn warn_of_absent_managers(&self) {
        let present = self.adopted_managers.lock();
        for name in self.options.adopt.iter().filter(|name| !present.contains(&name.to_lowercase())) {
            self.notices
                .warn(format!("--adopt {name}: no object of the config has a field manager of that name"));
        }
    }

    /// For an object with no record of ours: refuses to leave another deployer's container running beside the
    /// config's, and warns of whatever else `--adopt` would take out of `planned`.
    pub(super) fn check_leftovers(
        &self,
        desired: &Desired,
        merge_options: Options,
        sides: Sides,
        planned: &Object,
    ) -> Result<(), Diagnostic> {
        // If no container of the config is live, whoever wrote the live ones has deployed the object.
        let replaces_all_containers = container_names(sides.config).is_disjoint(&container_names(sides.live));
        let entries = managed_fields(sides.live).iter();
        let managers =
            BTreeMap::from_iter(entries.map(|entry| (text(&entry["manager"]), is_other_deploy_tool(entry))));
        let extra_containers = &container_names(planned) - &container_names(sides.config);
        for (manager, is_deployer) in managers {
            let may_own_a_container = replaces_all_containers && !extra_containers.is_empty();
            if !is_deployer && !may_own_a_container {
                continue;
            }
            let last_applied = &merge::with_fields_of(&desired.schema, sides, &[manager.into()]);
            let merged = merge::merge(
                &desired.schema,
                Options { adopts: true, ..merge_options },
                Sides { last_applied, ..sides },
            );
            let Some(adopted) = merged.object else { continue };
            if let Some(container) = extra_containers.difference(&container_names(&adopted)).next() {
                let error = desired.error(&format!("the container `{container}`, which {manager} set, would go on running beside the config's"));
                return Err(
                    error.hint(format!("pass --adopt {manager} to remove it, or add it to the config"))
                );
            }
            if is_deployer {
                self.warn_of_leftovers(
                    desired,
                    manager,
                    Versions { last_applied, config: sides.config, before: planned, after: &adopted },
                );
            }
        }
        Ok(())
    }

    /// `versions` lead from the planned object to what `--adopt` would make of it.
    fn warn_of_leftovers(&self, desired: &Desired, manager: &str, versions: Versions) {
        let is_bookkeeping = |address: &str| {
            address.starts_with("metadata.") && BOOKKEEPING.iter().any(|key| address.contains(key))
        };
        let mut left = Vec::from_iter(
            merge::edits(&desired.schema, versions, false).into_iter().map(|edit| edit.address),
        );
        left.retain(|address| !is_bookkeeping(address));
        if !left.is_empty() {
            self.notices.warn(format!(
                "{}: {manager} set what the config lacks, and it stays: {}; --adopt {manager} removes it",
                desired.object_ref,
                list_some(&left, 10)
            ));
        }
    }
}

/// The names of the containers and init containers of every pod template in the object's spec.
fn container_names(object: &Value) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    let mut pending = vec![&object["spec"]];
    while let Some(value) = pending.pop() {
        for list in ["containers", "initContainers"] {
            names.extend(entries(&value[list]).iter().filter_map(|container| container["name"].as_str()));
        }
        pending.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
    }
    names
}
