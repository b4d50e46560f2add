//! Roles and their bindings.

use super::syntax::*;
use super::{Rule, rule};

const GROUP: &str = "rbac.authorization.k8s.io";

pub const RULES: &[Rule] = &[
    rule("role-rule", &["rbac.PolicyRule"], |at| {
        at.at("verbs").required();
        if at.at("nonResourceURLs").is_blank() {
            ["apiGroups", "resources"].into_iter().for_each(|field| _ = at.at(field).required());
        } else if at.inspection.object.kind() == "Role" {
            at.at("nonResourceURLs").forbidden("in a Role");
        } else {
            ["apiGroups", "resourceNames", "resources"]
                .into_iter()
                .for_each(|field| at.at(field).forbidden("together with nonResourceURLs"));
        }
    }),
    rule("role-aggregation", &["rbac.AggregationRule"], |at| _ = at.at("clusterRoleSelectors").required()),
    rule("role-reference", &["rbac.ClusterRoleBinding", "rbac.RoleBinding"], |at| {
        let kinds: &[_] =
            if at.value["kind"] == "RoleBinding" { &["ClusterRole", "Role"] } else { &["ClusterRole"] };
        at.at("roleRef.apiGroup").among(&[GROUP]);
        at.at("roleRef.kind").required().among(kinds);
        at.at("roleRef.name").required().is(PATH_SEGMENT);
    }),
    rule("subject", &["rbac.Subject"], |at| {
        at.at("name").required();
        at.at("kind").required().among(&["Group", "ServiceAccount", "User"]);
        if at.at("kind").text() != "ServiceAccount" {
            return at.at("apiGroup").among(&[GROUP]);
        }
        at.at("name").is(SUBDOMAIN);
        at.at("apiGroup").forbidden("for a ServiceAccount");
        if at.inspection.object.kind() == "ClusterRoleBinding" {
            at.at("namespace").required();
        }
    }),
];
