//! Whether a live object is ready, judged by its status alone.

mod conditions;
mod criterion;
mod pods;
mod references;
mod workloads;

pub use criterion::{Criterion, READY_WHEN};
pub use pods::{failing_pod, problem, secret_names, selector};
pub use references::quotable_secrets;

use crate::format::json::{entries, text};
use crate::object::{ApiResource, Object};
use crate::schema::Schema;

#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Ready,
    Pending(String),
    /// It cannot become ready without a change.
    Failed(String),
}

const NOT_OBSERVED: &str = "its controller has not seen this version yet";

type Check = fn(&Object) -> Readiness;

const CHECKS: [(&str, &str, Check); 10] = [
    ("", "PersistentVolumeClaim", claim),
    ("", "Pod", pods::pod),
    ("", "ReplicationController", workloads::replica_set),
    ("", "Service", service),
    ("apiextensions.k8s.io", "CustomResourceDefinition", conditions::crd),
    ("apps", "DaemonSet", workloads::daemon_set),
    ("apps", "Deployment", workloads::deployment),
    ("apps", "ReplicaSet", workloads::replica_set),
    ("apps", "StatefulSet", workloads::stateful_set),
    ("batch", "Job", workloads::job),
];

fn check_for(resource: &ApiResource) -> Option<Check> {
    CHECKS.iter().find(|(group, kind, _)| resource.is(group, kind)).map(|(.., check)| *check)
}

/// False for objects that are ready as soon as they exist.
pub fn takes_time(resource: &ApiResource, schema: &Schema, criterion: Option<&Criterion>) -> bool {
    match criterion {
        Some(criterion) => *criterion != Criterion::Exists,
        None => check_for(resource).is_some() || !schema.root().is_built_in(),
    }
}

/// A criterion decides in place of the kind's rule, which can still tell that waiting is of no use.
pub fn of(
    resource: &ApiResource,
    schema: &Schema,
    criterion: Option<&Criterion>,
    live: &Object,
) -> Readiness {
    match (criterion.map(|criterion| criterion.check(live)), by_kind(resource, schema, live)) {
        (Some(_), Readiness::Pending(why))
            if why == NOT_OBSERVED && live["status"]["observedGeneration"].is_number() =>
        {
            Readiness::Pending(why)
        }
        (None, usual) | (Some(Readiness::Pending(_)), usual @ Readiness::Failed(_)) => usual,
        (Some(own), _) => own,
    }
}

/// A Job or Pod must run to its end. Any other hook is done once it exists, unless it has a criterion.
pub fn of_hook(
    resource: &ApiResource,
    schema: &Schema,
    criterion: Option<&Criterion>,
    live: &Object,
) -> Readiness {
    let has_ended = if resource.is("batch", "Job") {
        workloads::job_result(live).is_some()
    } else if resource.is("", "Pod") {
        ["Succeeded", "Failed"].contains(&text(&live["status"]["phase"]))
    } else if criterion.is_none() && !live.is_crd() {
        return Readiness::Ready;
    } else {
        true
    };
    match of(resource, schema, criterion, live) {
        Readiness::Ready if !has_ended && criterion.is_none() => {
            Readiness::Pending("it has not finished".into())
        }
        readiness => readiness,
    }
}

fn by_kind(resource: &ApiResource, schema: &Schema, live: &Object) -> Readiness {
    let (generation, observed) =
        (live["metadata"]["generation"].as_i64(), live["status"]["observedGeneration"].as_i64());
    // These controllers always say which generation they have seen.
    let must_observe = resource.group() == "apps" || resource.is("", "ReplicationController");
    // A Job with a time to live is deleted as soon as it ends, and its result still stands.
    let result = resource.is("batch", "Job").then(|| workloads::job_result(live)).flatten();
    if let Some(result) = result {
        result
    } else if live.is_being_deleted() {
        Readiness::Failed("it is being deleted".into())
    } else if observed < generation && (observed.is_some() || must_observe) && !resource.is("", "Pod") {
        Readiness::Pending(NOT_OBSERVED.into())
    } else if let Some(check) = check_for(resource) {
        check(live)
    } else {
        // Istio's kinds declare conditions, and by default nothing writes them.
        let is_reported_on = schema.root().child("status").field("conditions").is_some()
            && !resource.group().ends_with(".istio.io");
        conditions::custom(live, is_reported_on)
    }
}

fn claim(claim: &Object) -> Readiness {
    match text(&claim["status"]["phase"]) {
        "Bound" => Readiness::Ready,
        "Lost" => Readiness::Failed("its volume is lost".into()),
        _ => Readiness::Pending("it is not bound to a volume".into()),
    }
}

fn service(service: &Object) -> Readiness {
    if service["spec"]["type"] == "LoadBalancer"
        && entries(&service["status"]["loadBalancer"]["ingress"]).is_empty()
    {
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
    #[case("a.test/v1 Box", "~", "Ready", "")]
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
        #[case] verdict: &str,
        #[case] reason: &str,
    ) {
        let (api_version, kind) = kind.split_once(' ').unwrap();
        let resource =
            ApiResource { api_version: api_version.into(), kind: kind.into(), ..ApiResource::default() };
        let text = format!(
            "{{metadata: {{generation: 2}}, spec: {{replicas: 2, type: LoadBalancer}}, status: {status}}}"
        );
        let found = format!(
            "{:?}",
            of(
                &resource,
                &Schema::unknown(),
                None,
                &Object(crate::format::yaml::read(&text).unwrap().remove(0))
            )
        );
        assert!(found.starts_with(verdict) && found.contains(reason), "{found}");
    }
}
