//! Tells whether a live object is ready, from that object alone.
//!
//! If it is not, `causes` says why from its pods and events, and `outlook` whether waiting is still of use.

mod causes;
mod conditions;
mod criterion;
mod custom;
mod outlook;
mod pods;
mod references;
mod rotation;
mod workloads;

pub use causes::{PodsAndEvents, causes};
pub use conditions::failures;
pub use criterion::{Criterion, READY_WHEN};
pub use outlook::{FAIL_EARLY, Outlook, PodHistory, RunWrite};
pub use pods::{failing_container, has_failed_to_start, is_pod_failing, is_pod_ready, pod_selector};
pub use references::quotable_secrets;
pub use rotation::may_have_older_values;

use crate::format::json::{entries, text};
use crate::object::{ApiResource, Object};
use crate::schema::Schema;

/// Whether an object is ready. A variant's text says why it is not.
#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Ready,
    Pending(String),
    /// The object cannot become ready without a change.
    Failed(String),
}

impl Readiness {
    /// The reason for which the object is pending, if its controller has given one.
    pub fn controllers_reason(&self) -> Option<&str> {
        match self {
            Self::Pending(why) if why != NOT_OBSERVED && why != custom::NOT_REPORTED => Some(why),
            _ => None,
        }
    }
}

/// The reason for an object whose status is about an older generation.
const NOT_OBSERVED: &str = "its controller has not seen this version yet";

/// The rule for when the objects of one kind are ready.
type Check = fn(&Object) -> Readiness;

/// The group and the kind of each built-in kind that has a rule of its own.
const CHECKS: [(&str, &str, Check); 11] = [
    ("", "PersistentVolumeClaim", persistent_volume_claim),
    ("", "Pod", pods::pod),
    ("", "ReplicationController", workloads::replica_set),
    ("", "Service", service),
    ("apiextensions.k8s.io", "CustomResourceDefinition", conditions::crd),
    ("apiregistration.k8s.io", "APIService", conditions::api_service),
    ("apps", "DaemonSet", workloads::daemon_set),
    ("apps", "Deployment", workloads::deployment),
    ("apps", "ReplicaSet", workloads::replica_set),
    ("apps", "StatefulSet", workloads::stateful_set),
    ("batch", "Job", workloads::job),
];

fn check_for(resource: &ApiResource) -> Option<Check> {
    let (_, _, check) = CHECKS.iter().find(|(group, kind, _)| resource.is(group, kind))?;
    Some(*check)
}

/// Whether an object may have to be waited for. Any other object is ready as soon as it exists.
pub fn takes_time(resource: &ApiResource, schema: &Schema, criterion: Option<&Criterion>) -> bool {
    match criterion {
        Some(criterion) => *criterion != Criterion::Exists,
        None => check_for(resource).is_some() || !schema.root().is_built_in(),
    }
}

/// Gives the readiness of `live`, by its `criterion` if it has one, and otherwise by the rule of its kind.
///
/// Even with a criterion, the kind's rule can tell that the status is out of date, or that waiting is of no use.
pub fn of(
    resource: &ApiResource,
    schema: &Schema,
    criterion: Option<&Criterion>,
    live: &Object,
) -> Readiness {
    let by_kind = by_kind(resource, schema, live);
    let Some(criterion) = criterion else { return by_kind };

    let is_not_observed = matches!(&by_kind, Readiness::Pending(why) if why == NOT_OBSERVED);
    if is_not_observed && conditions::observed_generation(&live["status"]).is_some() {
        return by_kind;
    }
    let by_criterion = criterion.check(live);
    let waits_in_vain =
        matches!(by_criterion, Readiness::Pending(_)) && matches!(by_kind, Readiness::Failed(_));
    if waits_in_vain { by_kind } else { by_criterion }
}

/// Gives the readiness of a hook, where ready means done.
///
/// A hook's criterion decides, if it has one. Otherwise a Job or a Pod must run to its end, a CRD must be established,
/// and any other hook is done once it exists.
pub fn of_hook(
    resource: &ApiResource,
    schema: &Schema,
    criterion: Option<&Criterion>,
    live: &Object,
) -> Readiness {
    if criterion.is_some() {
        return of(resource, schema, criterion, live);
    }
    let has_ended = if resource.is("batch", "Job") {
        workloads::job_result(live).is_some()
    } else if resource.is("", "Pod") {
        ["Succeeded", "Failed"].contains(&text(&live["status"]["phase"]))
    } else if live.is_crd() {
        return by_kind(resource, schema, live);
    } else {
        return Readiness::Ready;
    };
    match by_kind(resource, schema, live) {
        Readiness::Ready if !has_ended => Readiness::Pending("it has not finished".into()),
        readiness => readiness,
    }
}

/// Gives the readiness of `live` by the rule of its kind. A kind with no rule of its own goes by its conditions.
fn by_kind(resource: &ApiResource, schema: &Schema, live: &Object) -> Readiness {
    // A Job with a time to live is deleted as soon as it ends, and its result still stands.
    if resource.is("batch", "Job")
        && let Some(result) = workloads::job_result(live)
    {
        return result;
    }
    if live.is_being_deleted() {
        return Readiness::Failed("it is being deleted".into());
    }
    let Some(check) = check_for(resource) else { return custom::of(resource, schema, live) };
    if has_unobserved_generation(resource, live) {
        return Readiness::Pending(NOT_OBSERVED.into());
    }
    check(live)
}

/// Whether the controller of `live` is known not to have seen the object's current generation. A Pod's does not count.
pub fn has_unobserved_generation(resource: &ApiResource, live: &Object) -> bool {
    if resource.is("", "Pod") {
        return false;
    }
    let Some(generation) = live["metadata"]["generation"].as_i64() else { return false };
    match conditions::observed_generation(&live["status"]) {
        Some(observed) => observed < generation,
        // The controllers of these kinds always say which generation they have seen.
        None => resource.group() == "apps" || resource.is("", "ReplicationController"),
    }
}

fn persistent_volume_claim(claim: &Object) -> Readiness {
    match text(&claim["status"]["phase"]) {
        "Bound" => Readiness::Ready,
        "Lost" => Readiness::Failed("its volume is lost".into()),
        _ => Readiness::Pending("it is not bound to a volume".into()),
    }
}

fn service(service: &Object) -> Readiness {
    let has_address = !entries(&service["status"]["loadBalancer"]["ingress"]).is_empty();
    if service["spec"]["type"] == "LoadBalancer" && !has_address {
        return Readiness::Pending("its load balancer has no address".into());
    }
    Readiness::Ready
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("apps/v1 Deployment", "{}", "Pending", "not seen")]
    #[case(
        "apps/v1 Deployment",
        "{observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2}",
        "Ready",
        ""
    )]
    #[case(
        "apps/v1 Deployment",
        "{observedGeneration: 2, replicas: 3, updatedReplicas: 2, availableReplicas: 2}",
        "Pending",
        "1 old"
    )]
    #[case(
        "apps/v1 Deployment",
        "{observedGeneration: 2, replicas: 2, updatedReplicas: 2}",
        "Pending",
        "0 of 2"
    )]
    #[case(
        "apps/v1 Deployment",
        "{observedGeneration: 2, conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]}",
        "Failed",
        "Deadline"
    )]
    #[case(
        "apps/v1 Deployment",
        "{observedGeneration: 1, conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]}",
        "Pending",
        "not seen"
    )]
    #[case(
        "apps/v1 StatefulSet",
        "{observedGeneration: 2, replicas: 2, readyReplicas: 2, updatedReplicas: 1, updateRevision: b}",
        "Pending",
        "1 of 2"
    )]
    #[case(
        "apps/v1 StatefulSet",
        "{observedGeneration: 2, replicas: 2, readyReplicas: 2, updatedReplicas: 2, currentRevision: b, updateRevision: b}",
        "Ready",
        ""
    )]
    #[case::reverted_halfway(
        "apps/v1 StatefulSet",
        "{observedGeneration: 2, replicas: 2, readyReplicas: 2, updatedReplicas: 1, currentRevision: a, updateRevision: a}",
        "Pending",
        "1 of 2"
    )]
    #[case(
        "apps/v1 DaemonSet",
        "{observedGeneration: 2, desiredNumberScheduled: 3, updatedNumberScheduled: 3, numberAvailable: 2}",
        "Pending",
        "2 of 3"
    )]
    #[case("apps/v1 DaemonSet", "{observedGeneration: 2, desiredNumberScheduled: 0}", "Ready", "")]
    #[case("batch/v1 Job", "{active: 1}", "Pending", "not finished")]
    #[case("batch/v1 Job", "{conditions: [{type: Complete, status: 'True'}]}", "Ready", "")]
    #[case(
        "batch/v1 Job",
        "{conditions: [{type: Failed, status: 'True', reason: BackoffLimitExceeded}]}",
        "Failed",
        "Backoff"
    )]
    #[case("v1 Pod", "{phase: Succeeded}", "Ready", "")]
    #[case("v1 Pod", "{phase: Failed, reason: Evicted}", "Failed", "Evicted")]
    #[case(
        "v1 Pod",
        "{containerStatuses: [{name: a, state: {waiting: {reason: ImagePullBackOff}}}]}",
        "Pending",
        "ImagePullBackOff"
    )]
    #[case(
        "v1 Pod",
        "{containerStatuses: [{name: a, state: {waiting: {reason: InvalidImageName}}}]}",
        "Failed",
        "InvalidImageName"
    )]
    #[case("v1 PersistentVolumeClaim", "{phase: Pending}", "Pending", "not bound")]
    #[case("v1 Service", "{}", "Pending", "no address")]
    #[case("v1 Service", "{loadBalancer: {ingress: [{ip: a}]}}", "Ready", "")]
    #[case("apiregistration.k8s.io/v1 APIService", "{}", "Pending", "Available")]
    #[case("a.test/v1 Box", "~", "Ready", "")]
    #[case("a.test/v1 Box", "{observedGeneration: '1'}", "Pending", "not seen")]
    #[case(
        "a.test/v1 Box",
        "{parents: [{conditions: [{type: ResolvedRefs, status: 'False'}]}]}",
        "Pending",
        "Refs"
    )]
    #[case("bitnami.com/v1 SealedSecret", "{conditions: [{type: Synced, status: 'True'}]}", "Ready", "")]
    #[case(
        "a.test/v1 Box",
        "{conditions: [{type: Ready, status: 'False', message: no disk}]}",
        "Pending",
        "no disk"
    )]
    #[case(
        "a.test/v1 Box",
        "{conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}",
        "Pending",
        "not seen"
    )]
    #[case("a.test/v1 Box", "{conditions: [{type: Stalled, status: 'True', reason: Bad}]}", "Failed", "Bad")]
    fn readiness_follows_from_the_status(
        #[case] kind: &str,
        #[case] status: &str,
        #[case] variant: &str,
        #[case] reason: &str,
    ) {
        let (api_version, kind) = kind.split_once(' ').unwrap();
        let resource =
            ApiResource { api_version: api_version.into(), kind: kind.into(), ..ApiResource::default() };
        let text = format!(
            "{{metadata: {{generation: 2}}, spec: {{replicas: 2, type: LoadBalancer}}, status: {status}}}"
        );
        let live = Object(crate::format::yaml::read(&text).unwrap().remove(0));
        let found = format!("{:?}", of(&resource, &Schema::unknown(), None, &live));
        assert!(found.starts_with(variant) && found.contains(reason), "{found}");
    }
}
