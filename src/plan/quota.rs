//! Determines whether the replacement of a recreated object fits a ResourceQuota once the old object has gone.

use serde_json::Value;

use crate::format::json::{entries, text};
use crate::format::quantity::Quantity;
use crate::object::Object;

/// Amounts are counted in billionths, so this is an amount of 1.
const ONE: i128 = 1_000_000_000;

/// How much there is of one resource of a quota, such as `pods` or `requests.cpu`.
struct Amount<'a> {
    resource: &'a str,
    nanos: i128,
}

/// Whether a request that has exceeded a quota would fit, if `old` were not counted.
///
/// The server's `message` lists what is exceeded, and ends like `requested: pods=1, used: pods=2, limited: pods=2`.
pub fn fits_without(old: &Object, message: &str) -> bool {
    let Some(requested) = amounts_after("requested: ", message) else { return false };
    let Some(used) = amounts_after("used: ", message) else { return false };
    let Some(limited) = amounts_after("limited: ", message) else { return false };
    for request in requested {
        let used_by_others = amount_of(request.resource, &used).saturating_sub(usage(old, request.resource));
        if used_by_others.saturating_add(request.nanos) > amount_of(request.resource, &limited) {
            return false;
        }
    }
    true
}

/// Parses the list such as `pods=1,requests.cpu=500m` that follows the last `label` in `message`.
fn amounts_after<'a>(label: &str, message: &'a str) -> Option<Vec<Amount<'a>>> {
    let (_, rest) = message.rsplit_once(label)?;
    let list = rest.split(", ").next()?;
    let mut amounts = Vec::new();
    for pair in list.split(',') {
        let (resource, quantity) = pair.split_once('=')?;
        amounts.push(Amount { resource, nanos: nanos(&quantity.into())? });
    }
    Some(amounts)
}

fn amount_of(resource: &str, amounts: &[Amount]) -> i128 {
    let found = amounts.iter().find(|amount| amount.resource == resource);
    found.map_or(0, |amount| amount.nanos)
}

fn nanos(quantity: &Value) -> Option<i128> {
    Quantity::from_json(quantity)?.nanos()
}

/// Whether every quota that counts `new` has counted `old`. A quota's `scopes` may pick only some Pods or claims.
pub fn has_same_scopes(old: &Object, new: &Object) -> bool {
    if !old.is("", "Pod") && !old.is("", "PersistentVolumeClaim") {
        return true;
    }
    QuotaScopes::of(old) == QuotaScopes::of(new)
}

/// The parts of a Pod or a claim that decide whether it is within a quota's `scopes`.
#[derive(PartialEq)]
struct QuotaScopes<'a> {
    priority_class: &'a Value,
    volume_attributes_class: &'a Value,
    pod_affinity: &'a Value,
    pod_anti_affinity: &'a Value,
    has_deadline: bool,
    is_best_effort: bool,
}

impl<'a> QuotaScopes<'a> {
    fn of(object: &'a Object) -> Self {
        let spec = &object["spec"];
        let mut containers = entries(&spec["containers"]).iter().chain(entries(&spec["initContainers"]));
        Self {
            priority_class: &spec["priorityClassName"],
            volume_attributes_class: &spec["volumeAttributesClassName"],
            pod_affinity: &spec["affinity"]["podAffinity"],
            pod_anti_affinity: &spec["affinity"]["podAntiAffinity"],
            has_deadline: !spec["activeDeadlineSeconds"].is_null(),
            is_best_effort: !containers.any(has_requests_or_limits),
        }
    }
}

fn has_requests_or_limits(container: &Value) -> bool {
    let resources = &container["resources"];
    resources["requests"].is_object() || resources["limits"].is_object()
}

/// Gives how much `object` counts towards one resource of a quota. It may give less than that, but never more.
fn usage(object: &Object, resource: &str) -> i128 {
    let spec = &object["spec"];
    let resource = match resource.split_once(".storageclass.storage.k8s.io/") {
        Some((class, _)) if spec["storageClassName"] != class => return 0,
        Some((_, resource)) => resource,
        None => resource,
    };
    let has_ended = ["Succeeded", "Failed"].contains(&text(&object["status"]["phase"]));
    match resource {
        _ if resource.starts_with("count/") => ONE,
        "requests.storage" => nanos(&spec["resources"]["requests"]["storage"]).unwrap_or(0),
        "services.loadbalancers" => ONE * i128::from(spec["type"] == "LoadBalancer"),
        "services.nodeports" => {
            let node_ports = entries(&spec["ports"]).iter().filter(|port| port["nodePort"].is_number());
            ONE * node_ports.count() as i128
        }
        _ if has_ended => 0,
        _ if resource == "pods" || !object.is("", "Pod") => ONE,
        _ => container_usage(spec, resource),
    }
}

/// Adds up a resource such as `limits.memory` over the containers of a Pod. A plain `cpu` means `requests.cpu`.
fn container_usage(pod_spec: &Value, resource: &str) -> i128 {
    let (requests_or_limits, name) = resource.split_once('.').unwrap_or(("requests", resource));
    let mut total: i128 = 0;
    for container in entries(&pod_spec["containers"]) {
        if let Some(amount) = nanos(&container["resources"][requests_or_limits][name]) {
            total = total.saturating_add(amount);
        }
    }
    total
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::plan::fixtures::object;

    const POD: &str =
        "spec: {containers: [{resources: {requests: {cpu: 300m}}}, {resources: {requests: {cpu: 200m}}}]}";

    #[rstest]
    #[case("Job", "", "count/jobs.batch", ["1", "3", "3"], true)]
    #[case("Job", "", "count/jobs.batch", ["1", "4", "3"], false)]
    #[case("Pod", POD, "requests.cpu", ["500m", "1", "1"], true)]
    #[case("Pod", POD, "cpu", ["600m", "1", "1"], false)]
    #[case("Pod", "status: {phase: Succeeded}", "pods", ["1", "1", "1"], false)]
    #[case("Service", "spec: {ports: [{nodePort: 1}]}", "services.nodeports", ["2", "2", "2"], false)]
    #[case("Service", "spec: {type: LoadBalancer}", "services.loadbalancers", ["1", "1", "1"], true)]
    #[case("Claim", "spec: {resources: {requests: {storage: 1Gi}}}", "requests.storage", ["1536Mi", "1Gi", "2Gi"], true)]
    #[case("Claim", "spec: {storageClassName: a}", "b.storageclass.storage.k8s.io/persistentvolumeclaims", ["1", "1", "1"], false)]
    fn the_usage_of_the_old_object_is_subtracted(
        #[case] kind: &str,
        #[case] fields: &str,
        #[case] name: &str,
        #[case] amounts: [&str; 3],
        #[case] fits: bool,
    ) {
        let [requested, used, limited] = amounts.map(|amount| format!("{name}={amount}"));
        let message = format!("exceeded quota: q, requested: {requested}, used: {used}, limited: {limited}");
        assert_eq!(fits_without(&object("v1", kind, fields), &message), fits);
    }

    #[rstest]
    #[case("spec: {hostname: a}", true)]
    #[case("spec: {priorityClassName: high}", false)]
    #[case("spec: {activeDeadlineSeconds: 1}", false)]
    #[case(POD, false)]
    fn a_pod_may_move_into_a_quotas_scope(#[case] fields: &str, #[case] is_same: bool) {
        assert_eq!(has_same_scopes(&object("v1", "Pod", ""), &object("v1", "Pod", fields)), is_same);
    }
}
