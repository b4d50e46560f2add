//! Takes an object over from the tool that deployed it before.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Desired, Mode, Planner};
use crate::base::diagnostic::{Diagnostic, list_some};
use crate::format::json::{entries, text};
use crate::merge::{self, Sides, Versions};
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

/// Adds to the last-applied config the fields of the managers that `--adopt` names, so that the merge removes those
/// which the config lacks. It gives `None` if `live` has none of these managers, or is not merged.
pub(super) fn adopt(
    planner: &Planner,
    desired: &Desired,
    last_applied: &Value,
    live: &Object,
) -> Option<Value> {
    let mut managers = Vec::new();
    for name in &planner.options.adopt {
        if managed_fields(live).iter().any(|entry| text(&entry["manager"]).eq_ignore_ascii_case(name)) {
            managers.push(name.to_lowercase());
        }
    }
    if managers.is_empty() {
        return None;
    }
    planner.adopted_managers.lock().extend(managers.clone());
    if desired.mode != Mode::Merge {
        return None;
    }
    let sides = Sides { last_applied, config: desired.object(), live };
    Some(merge::with_fields_of(&desired.schema, sides, &managers))
}

/// Warns of each manager that `--adopt` names, and that none of the planned objects has.
pub(super) fn warn_of_absent_managers(planner: &Planner) {
    let found = planner.adopted_managers.lock();
    for name in &planner.options.adopt {
        if !found.contains(&name.to_lowercase()) {
            let warning = format!("--adopt {name}: no object of the config has a field manager of that name");
            planner.notices.warn(warning);
        }
    }
}

/// Checks what other tools have left in `planned`, an object that has no last-applied annotation of ours yet.
///
/// It refuses to leave another tool's container running beside the config's, and warns of whatever else `--adopt`
/// would remove.
pub(super) fn check_foreign_fields(
    planner: &Planner,
    desired: &Desired,
    merge_options: merge::Options,
    sides: Sides,
    planned: &Object,
) -> Result<(), Diagnostic> {
    let configured_containers = container_names(sides.config);
    let extra_containers = &container_names(planned) - &configured_containers;
    // If no container of the config is live, whoever wrote the live ones has deployed the object.
    let replaces_all_containers = configured_containers.is_disjoint(&container_names(sides.live));
    let checks_every_manager = replaces_all_containers && !extra_containers.is_empty();

    let mut managers = BTreeMap::new();
    for entry in managed_fields(sides.live) {
        managers.insert(text(&entry["manager"]), is_other_deploy_tool(entry));
    }
    for (manager, is_deploy_tool) in managers {
        if !is_deploy_tool && !checks_every_manager {
            continue;
        }
        // Merge again, as if `--adopt` named this manager.
        let last_applied = &merge::with_fields_of(&desired.schema, sides, &[manager.into()]);
        let options = merge::Options { adopts: true, ..merge_options };
        let merged = merge::merge(&desired.schema, options, Sides { last_applied, ..sides });
        let Some(adopted) = merged.object else { continue };

        let remaining_containers = container_names(&adopted);
        if let Some(container) = extra_containers.difference(&remaining_containers).next() {
            let error = desired.error(&format!(
                "the container `{container}`, which {manager} set, would go on running beside the config's"
            ));
            return Err(error.hint(format!("pass --adopt {manager} to remove it, or add it to the config")));
        }
        if is_deploy_tool {
            let versions = Versions { last_applied, config: sides.config, before: planned, after: &adopted };
            warn_of_leftovers(planner, desired, manager, versions);
        }
    }
    Ok(())
}

/// Warns of the fields that only `manager` has set. `versions` lead from the planned object to what `--adopt` would
/// make of it.
fn warn_of_leftovers(planner: &Planner, desired: &Desired, manager: &str, versions: Versions) {
    let mut leftovers = Vec::new();
    for edit in merge::edits(&desired.schema, versions, false) {
        if !is_bookkeeping(&edit.address) {
            leftovers.push(edit.address);
        }
    }
    if !leftovers.is_empty() {
        planner.notices.warn(format!(
            "{}: {manager} set what the config lacks, and it stays: {}; --adopt {manager} removes it",
            desired.object_ref,
            list_some(&leftovers, 10)
        ));
    }
}

fn is_bookkeeping(address: &str) -> bool {
    address.starts_with("metadata.") && BOOKKEEPING.iter().any(|key| address.contains(key))
}

fn managed_fields(live: &Value) -> &[Value] {
    entries(&live["metadata"]["managedFields"])
}

/// Gives the names of the containers and init containers of every pod template in the object's spec.
fn container_names(object: &Value) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    let mut unvisited = vec![&object["spec"]];
    while let Some(value) = unvisited.pop() {
        for list in ["containers", "initContainers"] {
            for container in entries(&value[list]) {
                names.extend(container["name"].as_str());
            }
        }
        if let Value::Object(fields) = value {
            unvisited.extend(fields.values());
        }
    }
    names
}
