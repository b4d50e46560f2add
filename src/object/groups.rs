//! The parts of an `apiVersion`, and which API groups belong to Kubernetes.

/// Gives the API group of `api_version`. The name of the core group, whose `apiVersion` is `v1`, is empty.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Gives the version of `api_version` without its group, such as `v1` for `apps/v1`.
pub fn version_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or(api_version, |(_, version)| version)
}

/// Whether every API server serves this group by itself, and stores objects in it.
///
/// The kinds of such a group do not come and go during a run, as those of a CRD may. A group with no dot counts,
/// since the group of a CRD needs a dot. [`is_kubernetes_own`] takes in four more groups.
pub fn is_built_in(group: &str) -> bool {
    const GROUPS: [&str; 12] = [
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "certificates",
        "coordination",
        "discovery",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "scheduling",
        "storage",
    ];
    !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|name| GROUPS.contains(&name))
}

/// Whether Kubernetes defines the kinds of this group, so that the built-in schemas have them all.
///
/// Beyond the groups of [`is_built_in`], these are the ones that a server may lack, that store nothing,
/// or that only show the objects of another group.
pub fn is_kubernetes_own(group: &str) -> bool {
    const MORE: [&str; 4] =
        ["authentication.k8s.io", "authorization.k8s.io", "events.k8s.io", "resource.k8s.io"];
    is_built_in(group) || MORE.contains(&group)
}
