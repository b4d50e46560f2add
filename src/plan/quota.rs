//! Whether a replacement fits a quota once the old object has gone.

use serde_json::Value;

use crate::format::json::{entries, text};
use crate::format::quantity::Quantity;
use crate::object::Object;

const ONE: i128 = 1_000_000_000;

/// `message` ends like `requested: pods=1, used: pods=2, limited: pods=2`, and lists what is exceeded.
pub fn fits_without(old: &Object, message: &str) -> bool {
    let amounts = |label: &str| -> Option<Vec<(&str, i128)>> {
        let list = message.rsplit_once(label)?.1.split(", ").next()?.split(',');
        list.map(|pair| pair.split_once('=').and_then(|(name, amount)| Some((name, nanos(&amount.into())?))))
            .collect()
    };
    let [Some(requested), Some(used), Some(limited)] = ["requested: ", "used: ", "limited: "].map(amounts)
    else {
        return false;
    };
    let of = |amounts: &[(&str, i128)], name| {
        amounts.iter().find(|(other, _)| *other == name).map_or(0, |pair| pair.1)
    };
    requested.iter().all(|(name, amount)| {
        of(&used, *name).saturating_sub(usage(old, name)).saturating_add(*amount) <= of(&limited, *name)
    })
}

/// Whether every quota that counts `new` has counted `old`. A quota's scope can depend on these.
pub fn has_same_scopes(old: &Object, new: &Object) -> bool {
    let scopes = |object: &Object| {
        let spec = &object["spec"];
        let asks = |container: &Value| {
            ["requests", "limits"].iter().any(|side| container["resources"][side].is_object())
        };
        let is_best_effort =
            !["containers", "initContainers"].iter().any(|list| entries(&spec[list]).iter().any(asks));
        let named = [
            &spec["priorityClassName"],
            &spec["volumeAttributesClassName"],
            &spec["affinity"]["podAffinity"],
            &spec["affinity"]["podAntiAffinity"],
        ];
        (named.map(Value::clone), spec["activeDeadlineSeconds"].is_null(), is_best_effort)
    };
    let is_scoped = old.is("", "Pod") || old.is("", "PersistentVolumeClaim");
    !is_scoped || scopes(old) == scopes(new)
}

fn nanos(amount: &Value) -> Option<i128> {
    Quantity::from_json(amount)?.nanos()
}

/// At most what `object` counts for.
fn usage(object: &Object, name: &str) -> i128 {
    let spec = &object["spec"];
    let name = match name.split_once(".storageclass.storage.k8s.io/") {
        Some((class, _)) if spec["storageClassName"] != class => return 0,
        Some((_, name)) => name,
        None => name,
    };
    let has_ended = ["Succeeded", "Failed"].contains(&text(&object["status"]["phase"]));
    match name {
        _ if name.starts_with("count/") => ONE,
        "requests.storage" => nanos(&spec["resources"]["requests"]["storage"]).unwrap_or(0),
        "services.loadbalancers" => ONE * i128::from(spec["type"] == "LoadBalancer"),
        "services.nodeports" => {
            entries(&spec["ports"]).iter().filter(|port| port["nodePort"].is_number()).map(|_| ONE).sum()
        }
        _ if has_ended => 0,
        _ if name == "pods" || !object.is("", "Pod") => ONE,
        _ => {
            let (side, resource) = name.split_once('.').unwrap_or(("requests", name));
            let each = entries(&spec["containers"])
                .iter()
                .filter_map(|container| nanos(&container["resources"][side][resource]));
            each.fold(0, i128::saturating_add)
        }
    }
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
