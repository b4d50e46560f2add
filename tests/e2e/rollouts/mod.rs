//! A change takes effect, or the run soon says why not: `docs/reference/waiting.md`.
//!
//! Most of these tests have the real controller manager, and play only the kubelet.

mod causes;
mod claims;
mod early_failure;
mod restarts;
mod stuck_pods;

use serde_json::Value;

use crate::harness::kubelet::Kubelet;
use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

/// A scenario with controllers, and the kubelet of its pods.
fn cluster() -> (Scenario, Kubelet) {
    let s = Scenario::with_controllers();
    let kubelet = Kubelet::start(&s);
    (s, kubelet)
}

fn waiting(s: &Scenario) -> Scenario {
    s.with_flags(&["--wait", "--timeout", "150s"])
}

/// The workload `web` of this kind, with an image that tells the kubelet what to do.
fn running(kind: &str, image: &str) -> Value {
    let object = if kind == "Job" { job("web") } else { workload(kind, "web") };
    object.with(IMAGE, image)
}
