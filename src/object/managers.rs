//! The field managers of deploy tools, as an object's `managedFields` name them.

use serde_json::Value;

use crate::format::json::text;

/// The field manager of our writes.
pub const MANAGER: &str = "kubemeld";

const KUBECFG: &str = "kubecfg";
/// The manager of Tanka's server-side apply.
const TANKA: &str = "tanka";
/// The manager of `kubectl apply`, which Tanka runs by default.
const KUBECTL_CLIENT_SIDE: &str = "kubectl-client-side-apply";
/// How the field managers of Argo CD, Helm, Flux, Tanka and Terraform's Helm provider start.
const OTHER_TOOL_PREFIXES: [&str; 5] =
    ["argocd", "helm", "kustomize-controller", TANKA, "terraform-provider-helm"];

/// Whether the fields of `manager` count as our own. Those of kubecfg do, since we take its place.
pub fn is_us(manager: &str) -> bool {
    matches!(manager, MANAGER | KUBECFG)
}

/// Whether `manager` is one that deploys objects with a tag or a Tanka label: ours, kubecfg's or one of Tanka's.
pub fn deploys_tagged_objects(manager: &str) -> bool {
    is_us(manager) || matches!(manager, TANKA | KUBECTL_CLIENT_SIDE)
}

/// Whether this entry of `managedFields` is from Tanka's server-side apply.
pub fn is_tanka_apply(entry: &Value) -> bool {
    entry["manager"] == TANKA && entry["operation"] == "Apply"
}

/// Whether this entry of `managedFields` is from one of kubectl's verbs that change a live object, such as `set` or `edit`.
pub fn is_edit_by_hand(entry: &Value) -> bool {
    let manager = text(&entry["manager"]);
    // Whoever creates an object owns all its defaults.
    manager.starts_with("kubectl") && manager != "kubectl-create" && !is_other_deploy_tool(entry)
}

/// Whether this entry of `managedFields` is from a deploy tool other than kubemeld and kubecfg.
/// `kubectl apply` counts as one. kubectl's other verbs are edits by hand.
pub fn is_other_deploy_tool(entry: &Value) -> bool {
    match text(&entry["manager"]) {
        "kubectl" => entry["operation"] == "Apply",
        KUBECTL_CLIENT_SIDE => true,
        manager => OTHER_TOOL_PREFIXES.iter().any(|prefix| manager.starts_with(prefix)),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("kubemeld", "Update", true, false)]
    #[case("kubecfg", "Update", true, false)]
    #[case("tanka", "Apply", true, true)]
    #[case("kubectl-client-side-apply", "Update", true, true)]
    #[case("kubectl", "Apply", false, true)]
    #[case("argocd-controller", "Update", false, true)]
    #[case("kubectl", "Update", false, false)]
    #[case("kubectl-edit", "Update", false, false)]
    #[case("kubemeld-patch", "Update", false, false)]
    fn deploy_tools_are_known_by_their_managers(
        #[case] manager: &str,
        #[case] operation: &str,
        #[case] tags_objects: bool,
        #[case] is_other_tool: bool,
    ) {
        assert_eq!(deploys_tagged_objects(manager), tags_objects);
        assert_eq!(is_other_deploy_tool(&json!({"manager": manager, "operation": operation})), is_other_tool);
    }
}
