//! What only one Service in a cluster can hold, and how that passes from a collected one to its successor.

use std::collections::HashMap;
use std::fmt;

use serde_json::Value;

use super::{Deletion, PlanOptions, Step};
use crate::base::diagnostic::Errors;
use crate::format::json::{entries, text};
use crate::object::Object;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Address<'a> {
    Cluster(&'a str),
    NodePort(u64),
}

impl fmt::Display for Address<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster(address) => write!(f, "the address {address}"),
            Self::NodePort(port) => write!(f, "the node port {port}"),
        }
    }
}

/// Those that a Service names. Any other kind has none.
pub fn of(object: &Object) -> Vec<Address<'_>> {
    if !object.is("", "Service") {
        return Vec::new();
    }
    let spec = &object["spec"];
    let in_cluster = entries(&spec["clusterIPs"]).iter().chain([&spec["clusterIP"]]).map(text);
    let ports =
        entries(&spec["ports"]).iter().map(|port| &port["nodePort"]).chain([&spec["healthCheckNodePort"]]);
    let ports = ports.filter_map(Value::as_u64).filter(|port| *port != 0).map(Address::NodePort);
    in_cluster.filter(|address| !["", "None"].contains(address)).map(Address::Cluster).chain(ports).collect()
}

/// Takes out of a Service what `holder` holds, so that a dry run does not collide with that.
pub fn leave_out(service: &mut Object, holder: &Object) {
    let Some(Value::Object(spec)) = service.get_mut("spec").filter(|_| holder.is("", "Service")) else {
        return;
    };
    let held = of(holder);
    let is_held = |value: &Value| {
        held.contains(&value.as_u64().map_or(Address::Cluster(text(value)), Address::NodePort))
    };
    spec.retain(|name, value| match name.as_str() {
        "clusterIP" | "healthCheckNodePort" => !is_held(value),
        "clusterIPs" => !entries(value).iter().any(is_held),
        _ => true,
    });
    let ports = spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten();
    for port in ports.filter_map(Value::as_object_mut) {
        port.retain(|name, value| name != "nodePort" || !is_held(value));
    }
}

/// Gives each deletion the first step that needs one of its addresses, where the options allow that gap
/// in service. Any other such step is certain to be refused.
pub(super) fn assign_successors(steps: &[Step], deletions: &mut [Deletion], options: &PlanOptions) -> Errors {
    let holders = deletions.iter().enumerate();
    let holders: HashMap<_, _> = holders
        .flat_map(|(position, deletion)| of(&deletion.live).into_iter().map(move |held| (held, position)))
        .collect();
    let (mut successions, mut refusals) = (Vec::new(), Errors::default());
    for Step { desired, .. } in
        steps.iter().filter(|step| !holders.is_empty() && step.change.action().is_some())
    {
        let mut needed =
            of(desired.object()).into_iter().filter_map(|address| Some((address, *holders.get(&address)?)));
        if options.may_recreate(desired) {
            successions.extend(needed.map(|(_, position)| (position, desired.object_ref.clone())));
        } else if let Some((address, position)) = needed.next() {
            let cause = format!(
                "{address} is held by {}, which is collected only afterwards",
                deletions[position].object_ref
            );
            refusals.add(desired.error(&cause).hint("--force deletes that Service first"));
        }
    }
    for (position, successor) in successions {
        deletions[position].successor.get_or_insert(successor);
    }
    refusals
}
