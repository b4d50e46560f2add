//! Security contexts.

use super::field::unique;
use super::{Rule, rule};

pub const RULES: &[Rule] = &[
    rule("user-and-group", &["core.PodSecurityContext", "core.SecurityContext"], |at| {
        let ids = ["fsGroup", "runAsGroup", "runAsUser"].map(|field| at.at(field));
        ids.into_iter()
            .chain(at.at("supplementalGroups").items())
            .for_each(|id| id.within(0..=i32::MAX.into()));
    }),
    rule("privilege-escalation", &["core.SecurityContext"], |at| {
        let is_admin =
            at.at("capabilities.add").items().any(|capability| capability.text() == "CAP_SYS_ADMIN");
        let escalation = at.at("allowPrivilegeEscalation");
        let is_contradicted = *escalation.value == false && (is_admin || at.at("privileged").is_true());
        escalation.reject_if(
            is_contradicted,
            "it cannot be false in a privileged container, or with CAP_SYS_ADMIN",
        );
    }),
    rule("security-profile", &["core.AppArmorProfile", "core.SeccompProfile"], |at| {
        match at.at("type").text() {
            "Localhost" => _ = at.at("localhostProfile").present(),
            _ => at.at("localhostProfile").absent("unless the type is Localhost"),
        }
    }),
    rule("sysctl", &["core.PodSecurityContext"], |at| unique(at.at("sysctls").items(), "name")),
];
