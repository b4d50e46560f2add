//! Stands in for the kubelet: it gives each pod of a scenario the status that the name of its image calls for.
//!
//! | Image | The container |
//! |---|---|
//! | `server:*` | is ready |
//! | `slow` | runs, and is not ready |
//! | `crash`, `oom` | keeps crashing |
//! | `needs-NAME` | keeps crashing until the ConfigMap `NAME` has the colour green |
//! | `missing`, `Invalid` | has no image |

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::{Value, json};

use super::objects::{config_map, object};
use super::{Edit, Scenario, callee};

pub struct Kubelet {
    is_stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Kubelet {
    pub fn start(scenario: &Scenario) -> Self {
        let is_stopped = Arc::<AtomicBool>::default();
        let (s, stops) = (scenario.clone(), is_stopped.clone());
        let thread = std::thread::spawn(move || {
            while !stops.load(Ordering::SeqCst) {
                for pod in pods(&s) {
                    let status = status_of(&s, &pod);
                    if status["containerStatuses"][0]["state"]
                        != pod["status"]["containerStatuses"][0]["state"]
                    {
                        s.try_setting_status(&pod, status);
                    }
                }
                std::thread::sleep(Duration::from_millis(200));
            }
        });
        Self { is_stopped, thread: Some(thread) }
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        self.thread.take().map(JoinHandle::join);
    }
}

pub fn pods(s: &Scenario) -> Vec<Value> {
    s.all_like(&object("v1", "Pod", ""))
}

/// Gives the next status of `pod`. A crashing container crashes again at each look.
fn status_of(s: &Scenario, pod: &Value) -> Value {
    let spec = &pod["spec"]["containers"][0];
    let before = &pod["status"]["containerStatuses"][0];
    let restarts = before["restartCount"].as_i64().unwrap_or(0);
    let waiting =
        |reason: &str, message: &str| json!({"state": {"waiting": {"reason": reason, "message": message}}});
    let crashed = |code: i64, reason: &str| {
        waiting("CrashLoopBackOff", &format!("back-off {restarts}s restarting failed container"))
            .with("/lastState/terminated", json!({"exitCode": code, "reason": reason}))
            .with("/restartCount", restarts + 1)
    };
    let is_met = |image: &str| {
        image
            .strip_prefix("needs-")
            .is_some_and(|name| s.live(&config_map(name))["data"]["colour"] == "green")
    };
    let state = match spec.text("/image") {
        image if image.starts_with("server:") || is_met(image) => {
            json!({"ready": true, "state": {"running": {}}})
        }
        "slow" => json!({"state": {"running": {"startedAt": pod["metadata"]["creationTimestamp"]}}}),
        "missing" => waiting("ErrImagePull", "Get \"https://registry.test/token?account=robot\": not found"),
        "Invalid" => waiting("InvalidImageName", "it must be lowercase"),
        "oom" => crashed(137, "OOMKilled"),
        _ => crashed(1, "Error"),
    };
    let base = json!({"name": spec["name"], "image": spec["image"], "imageID": "", "ready": false, "restartCount": restarts});
    let container = json!({"c": base}).with_fields("/c", state)["c"].take();
    let is_ready = if container["ready"] == true { "True" } else { "False" };
    let ready = json!({"type": "Ready", "status": is_ready, "lastTransitionTime": "2020-01-01T00:00:00Z"});
    json!({"phase": "Running", "conditions": [ready], "containerStatuses": [container]})
}

/// Adds a node named after the scenario's namespace, whose pods' logs are what `log` makes of the request's path.
pub fn add_node(s: &Scenario, log: fn(&str) -> String) {
    let kubelet = callee(move |request, _| log(request.split('?').next().unwrap()));
    let node = object("v1", "Node", &s.namespace);
    s.create(&node);
    let addresses = json!([{"type": "InternalIP", "address": kubelet.ip().to_string()}]);
    s.set_status(
        &node,
        json!({"addresses": addresses, "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.port()}}}),
    );
}

/// Records a Warning event about the live object `subject`, as of this many seconds ago.
pub fn warn(s: &Scenario, subject: &Value, reason: &str, message: &str, age: i64) {
    let live = s.live(subject);
    let name = live.text("/metadata/name");
    let reference =
        json!({"kind": live["kind"], "name": name, "namespace": s.namespace, "uid": live["metadata"]["uid"]});
    let time = format!("{:.0}", jiff::Timestamp::now() - jiff::SignedDuration::from_secs(age));
    let event = json!({"type": "Warning", "reason": reason, "message": message, "involvedObject": reference, "lastTimestamp": time});
    s.create(
        &json!({"e": object("v1", "Event", &format!("{name}.{}", reason.to_lowercase()))})
            .with_fields("/e", event)["e"],
    );
}
