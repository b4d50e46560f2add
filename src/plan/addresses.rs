//! Handles the cluster IPs and node ports of Services, each of which only one Service in a cluster can hold.

use std::collections::HashMap;
use std::fmt;

use serde_json::Value;

use super::{Deletion, PlanOptions, Step};
use crate::base::diagnostic::Errors;
use crate::format::json::{entries, text};
use crate::object::Object;

/// A cluster IP or a node port.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ServiceAddress<'a> {
    Cluster(&'a str),
    NodePort(u64),
}

impl fmt::Display for ServiceAddress<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster(address) => write!(f, "the address {address}"),
            Self::NodePort(port) => write!(f, "the node port {port}"),
        }
    }
}

/// Lists the addresses that a Service names. An object of any other kind has none.
pub fn of(object: &Object) -> Vec<ServiceAddress<'_>> {
    let mut addresses = Vec::new();
    if !object.is("", "Service") {
        return addresses;
    }
    let spec = &object["spec"];
    for ip in entries(&spec["clusterIPs"]) {
        addresses.extend(cluster_ip(ip));
    }
    addresses.extend(cluster_ip(&spec["clusterIP"]));
    for port in entries(&spec["ports"]) {
        addresses.extend(node_port(&port["nodePort"]));
    }
    addresses.extend(node_port(&spec["healthCheckNodePort"]));
    addresses
}

fn cluster_ip(value: &Value) -> Option<ServiceAddress<'_>> {
    match text(value) {
        "" | "None" => None,
        ip => Some(ServiceAddress::Cluster(ip)),
    }
}

fn node_port(value: &Value) -> Option<ServiceAddress<'_>> {
    match value.as_u64()? {
        0 => None,
        port => Some(ServiceAddress::NodePort(port)),
    }
}

/// Takes out of `service` the addresses that the Service `holder` has, so that a dry run does not collide with that.
pub fn leave_out(service: &mut Object, holder: &Object) {
    if !holder.is("", "Service") {
        return;
    }
    let Some(Value::Object(spec)) = service.get_mut("spec") else { return };
    let held = of(holder);
    let is_held = |value: &Value| match value.as_u64() {
        Some(port) => held.contains(&ServiceAddress::NodePort(port)),
        None => held.contains(&ServiceAddress::Cluster(text(value))),
    };
    spec.retain(|name, value| match name.as_str() {
        "clusterIP" | "healthCheckNodePort" => !is_held(value),
        "clusterIPs" => !entries(value).iter().any(is_held),
        _ => true,
    });
    if let Some(Value::Array(ports)) = spec.get_mut("ports") {
        for port in ports.iter_mut().filter_map(Value::as_object_mut) {
            port.retain(|name, value| name != "nodePort" || !is_held(value));
        }
    }
}

/// Gives each Service among `deletions` its successor, which is the first step that needs one of its addresses.
///
/// The old Service is then deleted before its successor is written. That is a gap in service, so it needs the same
/// consent as a recreation. A step that lacks it gets a refusal, since the server is certain to reject the write.
pub(super) fn assign_successors(steps: &[Step], deletions: &mut [Deletion], options: &PlanOptions) -> Errors {
    let mut refusals = Errors::default();
    let mut holders = HashMap::new();
    for (position, deletion) in deletions.iter().enumerate() {
        for address in of(&deletion.live) {
            holders.insert(address, position);
        }
    }
    if holders.is_empty() {
        return refusals;
    }

    let mut successors = HashMap::new();
    for step in steps.iter().filter(|step| step.change.action().is_some()) {
        let desired = &step.desired;
        for address in of(desired.object()) {
            let Some(&position) = holders.get(&address) else { continue };
            if !options.may_recreate(desired) {
                let holder = &deletions[position].object_ref;
                let cause = format!("{address} is held by {holder}, which is collected only afterwards");
                refusals.add(desired.error(&cause).hint("--force deletes that Service first"));
                break;
            }
            successors.entry(position).or_insert(&desired.object_ref);
        }
    }
    for (position, successor) in successors {
        deletions[position].successor.get_or_insert_with(|| successor.clone());
    }
    refusals
}
