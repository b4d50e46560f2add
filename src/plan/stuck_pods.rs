//! Finds the pods that keep a StatefulSet from taking on its template.
//!
//! Its controller replaces no pod until all are ready. So one that is stuck on a broken revision holds up the fix for ever.

use crate::format::json::text;
use crate::object::Object;
use crate::readiness;

/// Whether the status of `live` shows that it is a StatefulSet which may have a stuck pod.
pub fn may_have_stuck_pod(live: &Object) -> bool {
    let has_old_pod = count(live, "updatedReplicas") < count(live, "replicas") || !is_observed(live);
    replaces_in_order(live) && has_unready_pod(live) && has_old_pod
}

pub fn has_unready_pod(set: &Object) -> bool {
    count(set, "readyReplicas") < count(set, "replicas")
}

/// Reads a count of pods from the status of `set`, which leaves out a zero.
fn count(set: &Object, field: &str) -> i64 {
    set["status"][field].as_i64().unwrap_or(0)
}

/// Whether the StatefulSet `live` may have a stuck pod once it is `planned`, which has another template.
pub fn may_have_stuck_pod_after(live: &Object, planned: &Object) -> bool {
    let wanted = live["spec"]["replicas"].as_i64().unwrap_or(1).max(count(live, "replicas"));
    replaces_in_order(planned) && count(live, "readyReplicas") < wanted
}

/// Whether the controller has seen the present spec of `set`, so that `updateRevision` is that of its template.
pub fn is_observed(set: &Object) -> bool {
    set["status"]["observedGeneration"].as_i64() >= set["metadata"]["generation"].as_i64()
}

fn replaces_in_order(set: &Object) -> bool {
    set.is("apps", "StatefulSet")
        && set["spec"]["updateStrategy"]["type"] != "OnDelete"
        && set["spec"]["podManagementPolicy"] != "Parallel"
}

pub fn revision_of(pod: &Object) -> &str {
    text(&pod["metadata"]["labels"]["controller-revision-hash"])
}

/// Picks the stuck ones of `pods`. `planned` is the StatefulSet as it is to be, and `live` has its status.
///
/// With `has_new_template`, its controller has yet to make the revision that the pods are to have.
pub fn find_stuck<'a>(
    pods: &'a [Object],
    planned: &Object,
    live: &Object,
    has_new_template: bool,
) -> Vec<&'a Object> {
    let own = Vec::from_iter(
        pods.iter().filter(|pod| pod.may_be_controlled_by(live) && is_to_be_updated(pod, planned)),
    );
    let current = text(&live["status"]["currentRevision"]);
    let update = text(&live["status"]["updateRevision"]);
    let is_any_ready =
        pods.iter().any(|pod| readiness::is_pod_ready(pod) && [current, update].contains(&revision_of(pod)));
    let is_stuck = |pod: &&Object| {
        let revision = revision_of(pod);
        if revision.is_empty() || readiness::is_pod_ready(pod) || pod.is_being_deleted() {
            return false;
        }
        let is_template_of_pod = revision == update && !has_new_template;
        // A second change, after one that is still rolling out, may be going back to the current revision.
        let may_be_going_back = revision == current && current != update && has_new_template;
        if is_template_of_pod || may_be_going_back {
            return false;
        }
        // The current revision is the last good one, unless it has never worked, as after a first install or a recreation.
        revision != current || (!is_any_ready && readiness::is_pod_failing(pod))
    };
    own.into_iter().filter(is_stuck).collect()
}

/// Whether the ordinal of `pod` is within the replicas of `set`, and not below its partition.
fn is_to_be_updated(pod: &Object, set: &Object) -> bool {
    let spec = &set["spec"];
    let ordinal =
        pod.name().strip_prefix(set.name()).and_then(|rest| rest.strip_prefix('-')?.parse::<i64>().ok());
    let Some(ordinal) = ordinal else { return false };
    let position = ordinal.saturating_sub(spec["ordinals"]["start"].as_i64().unwrap_or(0));
    let partition = spec["updateStrategy"]["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
    replaces_in_order(set) && (partition..spec["replicas"].as_i64().unwrap_or(1)).contains(&position)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    /// Makes the pod `db-ORDINAL` from `REVISION:STATE`.
    fn pod((ordinal, word): (usize, &str)) -> Object {
        let (revision, state) = word.split_once(':').unwrap();
        Object(json!({
            "metadata": {"name": format!("db-{ordinal}"), "labels": {"controller-revision-hash": revision}},
            "status": {
                "conditions": [{"type": "Ready", "status": if state == "ready" { "True" } else { "False" }}],
                "containerStatuses": [{"state": {"waiting": {"reason": state}}}],
            },
        }))
    }

    #[rstest]
    #[case::a_fix("a:ready b:starting", "a b", true, "{}", "db-1")]
    #[case::after_a_kill("a:ready b:starting", "a c", false, "{}", "db-1")]
    #[case::after_a_rollback("a:ready b:starting", "a a", false, "{}", "db-1")]
    #[case::a_ready_pod("a:ready b:ready", "a b", true, "{}", "")]
    #[case::the_new_revision("a:ready b:ErrImagePull", "a b", false, "{}", "")]
    #[case::the_last_good_revision("a:ErrImagePull b:starting", "a b", true, "{}", "db-1")]
    #[case::one_of_a_working_set("a:ready a:CrashLoopBackOff", "a a", true, "{}", "")]
    #[case::a_broken_install("a:ErrImagePull", "a a", true, "{}", "db-0")]
    #[case::a_broken_install_after_a_kill("a:ErrImagePull", "a b", false, "{}", "db-0")]
    #[case::a_broken_recreation("old:ready a:ErrImagePull", "a a", true, "{}", "db-1")]
    #[case::a_slow_start("a:starting", "a a", true, "{}", "")]
    #[case::on_delete("b:starting", "a b", true, "{updateStrategy: {type: OnDelete}}", "")]
    #[case::partition(
        "b:starting b:starting",
        "a b",
        true,
        "{updateStrategy: {rollingUpdate: {partition: 1}}}",
        "db-1"
    )]
    fn a_pod_is_stuck_only_on_a_revision_that_is_neither_the_new_one_nor_a_good_one(
        #[case] pods: &str,
        #[case] revisions: &str,
        #[case] has_new_template: bool,
        #[case] spec: &str,
        #[case] stuck: &str,
    ) {
        let (current, update) = revisions.split_once(' ').unwrap();
        let status = json!({"currentRevision": current, "updateRevision": update});
        let mut set = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}, "status": status});
        set["spec"] = crate::format::yaml::read(spec).unwrap().remove(0);
        set["spec"]["replicas"] = 2.into();
        let pods = Vec::from_iter(pods.split(' ').enumerate().map(pod));
        let found = find_stuck(&pods, &Object(set.clone()), &Object(set), has_new_template);
        assert_eq!(Vec::from_iter(found.iter().map(|pod| pod.name())).join(" "), stuck);
    }
}
