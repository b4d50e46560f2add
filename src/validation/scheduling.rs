//! Where a pod may run.

use super::containers::POD;
use super::field::{POSITIVE, distinct};
use super::metadata::{labels, values_fit_operator};
use super::syntax::*;
use super::{Rule, rule};

pub const RULES: &[Rule] = &[
    rule("node-selector", POD, |at| labels(&at.at("nodeSelector"))),
    rule("toleration", &["core.Toleration"], |at| {
        at.at("key").is(QUALIFIED_NAME);
        match at.at("operator").text_or("Equal") {
            "Exists" => at.at("value").forbidden("with operator: Exists"),
            _ if at.at("key").is_blank() => at.at("operator").reject("it must be Exists if there is no key"),
            "Equal" => at.at("value").is(LABEL_VALUE),
            _ => {}
        }
        if at.at("effect").text() != "NoExecute" {
            at.at("tolerationSeconds").absent("unless the effect is NoExecute");
        }
    }),
    rule("node-terms", &["core.NodeSelector"], |at| _ = at.at("nodeSelectorTerms").required()),
    rule("node-term", &["core.NodeSelectorTerm"], |at| {
        for term in at.at("matchExpressions").items() {
            term.at("key").required().is(QUALIFIED_NAME);
            term.at("operator").required().among(&["DoesNotExist", "Exists", "Gt", "In", "Lt", "NotIn"]);
            values_fit_operator(&term);
            let compares = ["Gt", "Lt"].contains(&term.at("operator").text());
            term.at("values")
                .reject_if(compares && term.at("values").items().count() != 1, "it must have one entry");
        }
    }),
    rule("affinity-weight", &["core.PreferredSchedulingTerm", "core.WeightedPodAffinityTerm"], |at| {
        at.at("weight").present().within(1..=100);
    }),
    rule("affinity-term", &["core.PodAffinityTerm"], |at| {
        at.at("topologyKey").required().is(QUALIFIED_NAME);
        at.at("namespaces").items().for_each(|name| name.must_be(DNS_LABEL));
    }),
    rule("spread", POD, |at| {
        let constraints = at.at("topologySpreadConstraints").items();
        for constraint in constraints.clone() {
            constraint.at("maxSkew").present().within(POSITIVE);
            constraint.at("minDomains").within(POSITIVE);
        }
        let keyed =
            constraints.map(|one| ([one.at("topologyKey").text(), one.at("whenUnsatisfiable").text()], one));
        distinct(keyed, "an earlier one has the same topologyKey and whenUnsatisfiable");
    }),
    rule("priority", &["scheduling.PriorityClass"], |at| {
        let is_systems = at.at("metadata.name").text().starts_with("system-");
        at.at("value").reject_if(
            !is_systems && at.at("value").int() > Some(1_000_000_000),
            "it may be at most 1000000000",
        );
    }),
    rule("runtime-handler", &["node.RuntimeClass"], |at| at.at("handler").is(DNS_LABEL)),
];
