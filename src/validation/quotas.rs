//! ResourceQuotas and LimitRanges.

use super::field::unique;
use super::resources::{millis, none_is_negative};
use super::syntax::{QUALIFIED_NAME, Syntax};
use super::{Rule, rule};

const COUNTED: [&str; 8] = [
    "configmaps",
    "persistentvolumeclaims",
    "pods",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
    "storage",
];

const QUOTA_NAME: Syntax = Syntax {
    accepts: |name| {
        let bare = name.strip_prefix("requests.").or(name.strip_prefix("limits.")).unwrap_or(name);
        let is_computing = ["cpu", "ephemeral-storage", "memory", "storage"].contains(&bare)
            || bare.starts_with("hugepages-");
        let is_counted =
            COUNTED.contains(&name) || ["services.loadbalancers", "services.nodeports"].contains(&name);
        (QUALIFIED_NAME.accepts)(name) && (is_computing || is_counted || name.contains('/'))
    },
    description: "a resource that quotas know, such as requests.cpu, pods or count/deployments.apps",
};

pub const RULES: &[Rule] = &[
    rule("quota", &["core.ResourceQuotaSpec"], |at| {
        at.at("hard").keys_are(QUOTA_NAME);
        none_is_negative(&at.at("hard"));
    }),
    rule("limit-type", &["core.LimitRangeSpec"], |at| {
        for name in
            at.at("limits").items().map(|limit| limit.at("type")).filter(|name| !name.text().contains('/'))
        {
            name.required().among(&["Container", "PersistentVolumeClaim", "Pod"]);
        }
        unique(at.at("limits").items(), "type");
    }),
    rule("limit-order", &["core.LimitRangeItem"], |at| {
        const RISING: [&str; 4] = ["min", "defaultRequest", "default", "max"];
        if at.at("type").text() == "Pod" {
            ["default", "defaultRequest"]
                .into_iter()
                .for_each(|field| at.at(field).forbidden("with type: Pod"));
        }
        for (index, lower) in RISING.into_iter().enumerate() {
            for ((name, amount), higher) in at
                .at(lower)
                .entries()
                .flat_map(|entry| RISING[index + 1..].iter().map(move |higher| (entry.clone(), higher)))
            {
                let is_above = millis(&amount)
                    .zip(millis(&at.at(higher).key(name)))
                    .is_some_and(|(low, high)| low > high);
                amount.reject_if(is_above, &format!("it may not be above `{higher}`"));
            }
        }
    }),
];
