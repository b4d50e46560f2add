//! Follows the new pods of one workload over time, to tell when waiting for it is of no more use.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::causes::{Surroundings, killing_probe};
use super::conditions::find_condition;
use super::pods::{self, container_statuses};
use crate::format::json::text;
use crate::object::Object;

/// A workload with this annotation set to `false` is awaited until the timeout, whatever its pods do.
pub const FAIL_EARLY: &str = "kubemeld/fail-early";
const MAX_CRASHES: i64 = 3;
/// How long a pod may lack its image or its config, and a workload any pod.
const PATIENCE: Duration = Duration::from_secs(60);
/// The kubelet's pause before its first restart of a container.
const FIRST_BACK_OFF: Duration = Duration::from_secs(10);

/// What may be expected of an object that is not ready. A later variant is worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outlook {
    ComingUp,
    /// Every new pod is failing, and may yet recover.
    Failing,
    /// For this reason the workload will not recover, unless something else comes up that it needs.
    Hopeless(&'static str),
    /// An image can never be pulled.
    Impossible,
}

/// What has been seen of the new pods of one workload.
#[derive(Default)]
pub struct PodHistory {
    /// The record of each pod, by its UID.
    pods: HashMap<String, PodRecord>,
    /// Since when the workload has had no new pod, and has failed to make one.
    lacks_pods_since: Option<Instant>,
}

struct PodRecord {
    /// How often the pod had restarted before the run's write.
    old_restarts: i64,
    restarts: i64,
    /// Since when the pod has lacked its image or its config.
    lacks_since: Option<Instant>,
    /// When something else was last coming up, and how often the pod had restarted by then.
    last_excused: Option<(Instant, i64)>,
}

impl PodHistory {
    /// Takes in the state of the workload `live` at the time `now`. Of a pod that `is_older` than the run's write,
    /// only what happens from now on counts.
    pub fn update(
        &mut self,
        live: &Object,
        surroundings: &Surroundings,
        is_older: impl Fn(&Object) -> bool,
        now: Instant,
    ) -> Outlook {
        if live.annotation(FAIL_EARLY) == Some("false") {
            return Outlook::ComingUp;
        }
        let mut active = Vec::from_iter(&surroundings.pods);
        active.retain(|pod| !["Succeeded", "Failed"].contains(&text(&pod["status"]["phase"])));
        if active.iter().any(|pod| container_statuses(pod).any(pods::can_never_start)) {
            return Outlook::Impossible;
        }
        if !surroundings.has_all_new_pods {
            return Outlook::ComingUp;
        }
        if active.is_empty() && cannot_make_pods(live, surroundings) {
            let since = *self.lacks_pods_since.get_or_insert(now);
            return hopeless_if(now - since >= PATIENCE, "no pod could be made for a minute");
        }
        self.lacks_pods_since = None;

        let mut outlooks = Vec::new();
        for pod in active {
            let restarts = restarts_of(pod);
            let record = self.pods.entry(pod.metadata("uid").into()).or_insert_with(|| PodRecord {
                old_restarts: if is_older(pod) { restarts } else { 0 },
                restarts,
                lacks_since: None,
                last_excused: None,
            });
            record.restarts = restarts;
            outlooks.push(record.update(pod, live, surroundings, now));
        }
        outlooks.into_iter().min().unwrap_or(Outlook::ComingUp)
    }

    /// Notes that something else is still coming up, which may be what the workload lacks.
    pub fn excuse(&mut self, now: Instant) {
        self.lacks_pods_since = None;
        for record in self.pods.values_mut() {
            record.lacks_since = None;
            record.last_excused = Some((now, record.restarts));
        }
    }
}

impl PodRecord {
    fn update(
        &mut self,
        pod: &Object,
        workload: &Object,
        surroundings: &Surroundings,
        now: Instant,
    ) -> Outlook {
        if container_statuses(pod).any(pods::lacks_something) {
            let since = *self.lacks_since.get_or_insert(now);
            return hopeless_if(
                now - since >= PATIENCE,
                "every new pod has lacked its image or its config for a minute",
            );
        }
        self.lacks_since = None;

        let has_crashed = |status: &&Value| {
            (pods::last_crash(status).is_some() || pods::waiting_reason(status) == pods::CRASH_LOOP)
                && killing_probe(pod, status, &surroundings.events).is_none()
        };
        // A Job has a limit of its own.
        let crashed = container_statuses(pod).find(has_crashed).filter(|_| !workload.is("batch", "Job"));
        let Some(crashed) = crashed else { return Outlook::ComingUp };
        let is_down = crashed["state"]["running"].is_null();
        let has_crashed_enough = self.restarts - self.old_restarts >= MAX_CRASHES;
        hopeless_if(
            is_down && has_crashed_enough && self.has_had_another_try(crashed, now),
            "every new pod keeps crashing",
        )
    }

    /// Whether the pod has been started again since anything else was coming up. A container that names no back-off gets the shortest.
    fn has_had_another_try(&self, crashed: &Value, now: Instant) -> bool {
        let Some((when, restarts)) = self.last_excused else { return true };
        let is_backing_off = text(&crashed["state"]["waiting"]["message"]).contains("back-off");
        self.restarts > restarts || (!is_backing_off && now - when >= FIRST_BACK_OFF)
    }
}

fn hopeless_if(is_hopeless: bool, reason: &'static str) -> Outlook {
    if is_hopeless { Outlook::Hopeless(reason) } else { Outlook::Failing }
}

/// How often the container of `pod` that has restarted most has done so.
fn restarts_of(pod: &Object) -> i64 {
    container_statuses(pod).filter_map(|status| status["restartCount"].as_i64()).max().unwrap_or(0).max(0)
}

fn cannot_make_pods(workload: &Object, surroundings: &Surroundings) -> bool {
    find_condition(workload, "ReplicaFailure", "True").is_some()
        || surroundings.events.iter().any(|event| event["reason"] == "FailedCreate")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    /// Makes a pod from a word: a waiting reason, `ready`, or a way of ending with a count of restarts, such as `crash3`.
    fn pod(position: usize, word: &str) -> Object {
        let state = word.trim_end_matches(|character: char| character.is_ascii_digit());
        let restarts: i64 = word[state.len()..].parse().unwrap_or(0);
        let backing_off = json!({"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 40s"}});
        let ended = |code: i64| json!({"terminated": {"exitCode": code, "reason": "Error"}});
        let mut status = match state {
            "ready" => json!({"ready": true, "state": {"running": {}}}),
            "crash" => json!({"state": backing_off, "lastState": ended(1)}),
            "probed" => json!({"state": backing_off, "lastState": ended(137)}),
            "retrying" => json!({"state": {"running": {}}, "lastState": ended(1)}),
            reason => json!({"state": {"waiting": {"reason": reason}}}),
        };
        status["name"] = "main".into();
        status["restartCount"] = restarts.into();
        let spec = json!({"containers": [{"name": "main", "livenessProbe": {}}]});
        Object(
            json!({"metadata": {"uid": position.to_string()}, "spec": spec, "status": {"containerStatuses": [status]}}),
        )
    }

    /// `script` has the pods at each half minute, or `excuse` where something else is coming up.
    #[rstest]
    #[case::impossible("ready InvalidImageName", false, "Impossible")]
    #[case::two_crashes("crash2 crash9", false, "Failing")]
    #[case::three_crashes("crash3 crash9", false, "Hopeless")]
    #[case::one_good_pod("crash9 ready", false, "ComingUp")]
    #[case::another_try("retrying9", false, "Failing")]
    #[case::by_a_probe("probed9", false, "ComingUp")]
    #[case::old_crashes("crash9, crash11", true, "Failing")]
    #[case::new_crashes_of_an_old_pod("crash9, crash12", true, "Hopeless")]
    #[case::not_tried_since("crash4, excuse, crash4", false, "Failing")]
    #[case::tried_since("crash4, excuse, crash5", false, "Hopeless")]
    #[case::a_bad_half_minute("ErrImagePull, ImagePullBackOff", false, "Failing")]
    #[case::a_bad_minute("ErrImagePull, ImagePullBackOff, ErrImagePull", false, "Hopeless")]
    #[case::config_from_elsewhere(
        "CreateContainerConfigError, excuse, CreateContainerConfigError",
        false,
        "Failing"
    )]
    #[case::mounts("ContainerCreating, ContainerCreating, ContainerCreating", false, "ComingUp")]
    #[case::no_pod_yet(", ", false, "Failing")]
    #[case::no_pod(", , ", false, "Hopeless")]
    fn a_workload_is_given_up_only_once_every_new_pod_has_failed_for_long_enough(
        #[case] script: &str,
        #[case] are_pods_older: bool,
        #[case] expected: &str,
    ) {
        let mut history = PodHistory::default();
        let mut now = Instant::now();
        let mut outlook = Outlook::ComingUp;
        for words in script.split(", ") {
            now += Duration::from_secs(30);
            if words == "excuse" {
                history.excuse(now);
                continue;
            }
            let surroundings = Surroundings {
                pods: words
                    .split_whitespace()
                    .enumerate()
                    .map(|(position, word)| pod(position, word))
                    .collect(),
                has_all_new_pods: true,
                events: vec![Object(json!({"reason": "FailedCreate"}))],
                ..Surroundings::default()
            };
            outlook = history.update(&Object::default(), &surroundings, |_| are_pods_older, now);
        }
        assert!(format!("{outlook:?}").starts_with(expected), "{outlook:?}");
    }
}
