//! Follows the new pods of one workload over time, to tell when waiting for it is of no more use.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;

use super::causes::{PodsAndEvents, killing_probe};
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

impl Outlook {
    /// Whether waiting is of no more use, as things stand.
    pub fn is_hopeless(self) -> bool {
        matches!(self, Self::Hopeless(_) | Self::Impossible)
    }
}

/// What the run has written, as far as it bears on one workload. Nothing from before that is held against the run.
#[derive(Clone, Copy, PartialEq)]
pub enum RunWrite {
    /// The run has changed nothing, so it has mended nothing, and all of the past counts.
    Nothing,
    /// The fix may be in another object, such as a ConfigMap or a quota.
    OtherObjects,
    /// The run has written the workload, from this time on by the server's clock.
    Workload(Option<Timestamp>),
}

impl RunWrite {
    fn is_after_creation_of(self, pod: &Object) -> bool {
        match self {
            Self::Nothing => false,
            Self::OtherObjects => true,
            Self::Workload(time) => pod.metadata("creationTimestamp").parse().ok() < time,
        }
    }
}

/// What has been seen of the new pods of one workload.
#[derive(Default)]
pub struct PodHistory {
    /// The record of each pod, by its UID.
    pods: HashMap<String, PodRecord>,
    /// Since when the workload has had no new pod, and has failed to make one.
    lacks_pods_since: Option<Instant>,
}

/// How often each container of a pod has restarted, by its name.
type RestartCounts = HashMap<String, i64>;

#[derive(Default)]
struct PodRecord {
    /// The counts before the run's write.
    old_restarts: RestartCounts,
    restarts: RestartCounts,
    /// Since when the pod has lacked its image or its config.
    lacks_since: Option<Instant>,
    /// Whether the kubelet is backing off from a pull that came before the run's write.
    awaits_new_pull: bool,
    /// When something else was last coming up, and the counts at that time.
    last_excused: Option<(Instant, RestartCounts)>,
}

impl PodHistory {
    /// Takes in the state of the workload `live` at the time `now`.
    pub fn update(&mut self, live: &Object, found: &PodsAndEvents, write: RunWrite, now: Instant) -> Outlook {
        if live.annotation(FAIL_EARLY) == Some("false") {
            return Outlook::ComingUp;
        }
        let mut active = Vec::from_iter(&found.pods);
        active.retain(|pod| !["Succeeded", "Failed"].contains(&text(&pod["status"]["phase"])));
        if active.iter().any(|pod| container_statuses(pod).any(pods::can_never_start)) {
            return Outlook::Impossible;
        }
        if !found.has_all_new_pods {
            return Outlook::ComingUp;
        }
        if active.is_empty() && cannot_make_pods(live, &found.events, write) {
            let since = *self.lacks_pods_since.get_or_insert(now);
            return hopeless_if(now - since >= PATIENCE, "no pod could be made for a minute");
        }
        self.lacks_pods_since = None;

        let mut outlooks = Vec::new();
        for pod in active {
            let record =
                self.pods.entry(pod.metadata("uid").into()).or_insert_with(|| PodRecord::new(pod, write));
            outlooks.push(record.update(pod, live, &found.events, now));
        }
        outlooks.into_iter().min().unwrap_or(Outlook::ComingUp)
    }

    /// Notes that something else is still coming up, which may be what the workload lacks.
    pub fn excuse(&mut self, now: Instant) {
        self.lacks_pods_since = None;
        for record in self.pods.values_mut() {
            record.lacks_since = None;
            record.last_excused = Some((now, record.restarts.clone()));
        }
    }
}

impl PodRecord {
    fn new(pod: &Object, write: RunWrite) -> Self {
        if !write.is_after_creation_of(pod) {
            return Self::default();
        }
        Self { old_restarts: restart_counts(pod), awaits_new_pull: is_pull_held_back(pod), ..Self::default() }
    }

    fn update(&mut self, pod: &Object, workload: &Object, events: &[Object], now: Instant) -> Outlook {
        self.restarts = restart_counts(pod);
        if !is_pull_held_back(pod) || events.iter().any(|event| is_failed_pull_of(pod, event)) {
            self.awaits_new_pull = false;
        }
        if container_statuses(pod).any(pods::lacks_image_or_config) {
            let since = *self.lacks_since.get_or_insert(now);
            return hopeless_if(
                now - since >= PATIENCE && !self.awaits_new_pull,
                "every new pod has lacked its image or its config for a minute",
            );
        }
        self.lacks_since = None;

        // A Job has a limit of its own.
        if workload.is("batch", "Job") {
            return Outlook::ComingUp;
        }
        let has_crashed = |status: &&Value| {
            (pods::last_crash(status).is_some() || pods::waiting_reason(status) == pods::CRASH_LOOP)
                && killing_probe(pod, status, events).is_none()
        };
        let outlook_of = |crashed: &Value| {
            let is_down = crashed["state"]["running"].is_null();
            let has_crashed_enough = restarts_since(&self.old_restarts, crashed) >= MAX_CRASHES;
            hopeless_if(
                is_down && has_crashed_enough && self.has_had_another_try(crashed, now),
                "every new pod keeps crashing",
            )
        };
        container_statuses(pod).filter(has_crashed).map(outlook_of).max().unwrap_or(Outlook::ComingUp)
    }

    /// Whether a container has been started again since anything else was coming up.
    fn has_had_another_try(&self, crashed: &Value, now: Instant) -> bool {
        let Some((when, restarts)) = &self.last_excused else { return true };
        // A crash loop that names no back-off is taken to have the shortest.
        let has_shortest_back_off = pods::waiting_reason(crashed) == pods::CRASH_LOOP
            && !text(&crashed["state"]["waiting"]["message"]).contains("back-off");
        restarts_since(restarts, crashed) > 0 || (has_shortest_back_off && now - *when >= FIRST_BACK_OFF)
    }
}

fn hopeless_if(is_hopeless: bool, reason: &'static str) -> Outlook {
    if is_hopeless { Outlook::Hopeless(reason) } else { Outlook::Failing }
}

fn restart_counts(pod: &Object) -> RestartCounts {
    let count_of =
        |status: &Value| (text(&status["name"]).into(), status["restartCount"].as_i64().unwrap_or(0));
    container_statuses(pod).map(count_of).collect()
}

/// How often the container with this `status` has restarted since it had its count in `earlier`.
fn restarts_since(earlier: &RestartCounts, status: &Value) -> i64 {
    let before = earlier.get(text(&status["name"])).copied().unwrap_or(0);
    status["restartCount"].as_i64().unwrap_or(0).saturating_sub(before)
}

/// Whether the kubelet is waiting, for up to five minutes, before it pulls an image of `pod` again.
fn is_pull_held_back(pod: &Object) -> bool {
    container_statuses(pod).any(|status| pods::waiting_reason(status) == pods::PULL_BACK_OFF)
}

fn is_failed_pull_of(pod: &Object, event: &Object) -> bool {
    event["involvedObject"]["uid"] == pod.metadata("uid")
        && text(&event["message"]).starts_with("Failed to pull")
}

fn cannot_make_pods(workload: &Object, events: &[Object], write: RunWrite) -> bool {
    // Only a write to the workload has its controller try again at once, and so renews the condition.
    let has_condition =
        write != RunWrite::OtherObjects && find_condition(workload, "ReplicaFailure", "True").is_some();
    has_condition || events.iter().any(|event| event["reason"] == "FailedCreate")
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
            "ended" => json!({"state": ended(1)}),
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
    #[case::ended_and_not_tried_since("ended4, excuse, ended4", false, "Failing")]
    #[case::tried_since("crash4, excuse, crash5", false, "Hopeless")]
    #[case::a_bad_half_minute("ErrImagePull, ImagePullBackOff", false, "Failing")]
    #[case::a_bad_minute("ErrImagePull, ImagePullBackOff, ErrImagePull", false, "Hopeless")]
    #[case::an_old_pull("ImagePullBackOff, ImagePullBackOff, ImagePullBackOff", true, "Failing")]
    #[case::a_new_pull_of_an_old_pod("ImagePullBackOff, ErrImagePull, ImagePullBackOff", true, "Hopeless")]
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
        let write = if are_pods_older { RunWrite::OtherObjects } else { RunWrite::Nothing };
        let mut history = PodHistory::default();
        let mut now = Instant::now();
        let mut outlook = Outlook::ComingUp;
        for words in script.split(", ") {
            now += Duration::from_secs(30);
            if words == "excuse" {
                history.excuse(now);
                continue;
            }
            let found = PodsAndEvents {
                pods: words
                    .split_whitespace()
                    .enumerate()
                    .map(|(position, word)| pod(position, word))
                    .collect(),
                has_all_new_pods: true,
                events: vec![Object(json!({"reason": "FailedCreate"}))],
                ..PodsAndEvents::default()
            };
            outlook = history.update(&Object::default(), &found, write, now);
        }
        assert!(format!("{outlook:?}").starts_with(expected), "{outlook:?}");
    }

    #[rstest]
    #[case(RunWrite::Nothing, true)]
    #[case(RunWrite::Workload(None), true)]
    #[case(RunWrite::OtherObjects, false)]
    fn a_replica_failure_does_not_count_against_a_fix_to_another_object(
        #[case] write: RunWrite,
        #[case] counts: bool,
    ) {
        let workload =
            Object(json!({"status": {"conditions": [{"type": "ReplicaFailure", "status": "True"}]}}));
        assert_eq!(cannot_make_pods(&workload, &[], write), counts);
    }
}
