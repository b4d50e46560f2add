//! Shows the last lines that a failing container has logged, with the values of Secrets masked.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::base::diagnostic::{Diagnostic, clip};
use crate::cluster::Cluster;
use crate::object::{ApiResource, Object, ObjectRef, secret, uses};
use crate::readiness;

const LINES: usize = 20;
const LONGEST_LINE: usize = 400;

/// Adds to `error` the log of the newest of `pods` that has run, but for a server that is ready.
///
/// The values of `config_secrets` are masked, and so are those of the Secrets that the pod uses.
pub async fn add_to(
    mut error: Diagnostic,
    cluster: &Cluster,
    pods: &[Object],
    config_secrets: &[Object],
) -> Diagnostic {
    let started =
        pods.iter().filter(|pod| !readiness::is_pod_ready(pod) || pod["spec"]["restartPolicy"] != "Always");
    let started = started.filter_map(|pod| Some((pod, readiness::failing_container(pod)?)));
    // Of pods of one age it takes the first, as the causes do.
    let newest = started.min_by_key(|(pod, _)| Reverse(pod.metadata("creationTimestamp")));
    let Some((pod, (container, is_previous_run))) = newest else { return error };
    let beside_the_pod = |kind, name: &str| ObjectRef {
        resource: ApiResource::core(kind).into(),
        namespace: pod.namespace().into(),
        name: name.into(),
    };
    let subject = format!("the log of pod {}, container {container}", pod.name());

    let mut pod_secrets = Vec::new();
    let readable = uses::with_data(pod).into_iter().filter(|used| used.kind == "Secret");
    for name in BTreeSet::from_iter(readable.map(|used| used.name)) {
        let Ok(secret) = cluster.get(&beside_the_pod("Secret", name)).await else {
            return error.detail(format!(
                "{subject}, is not shown: it may quote the Secret {name}, which cannot be read"
            ));
        };
        if secret.as_ref().is_some_and(|secret| readiness::may_have_older_values(pod, secret)) {
            return error.detail(format!(
                "{subject}, is not shown: it may quote an older value of the Secret {name}"
            ));
        }
        pod_secrets.extend(secret);
    }
    let log = match cluster.log(&beside_the_pod("Pod", pod.name()), container, is_previous_run, LINES).await {
        Ok(log) if log.trim().is_empty() => return error.detail(format!("{subject}, is empty")),
        Ok(log) => log,
        Err(cause) => return error.detail(format!("{subject}, cannot be read: {cause}")),
    };
    let log = secret::Values::of(config_secrets.iter().chain(&pod_secrets)).scrub(&log);
    error = error.detail(format!("{subject}, ends:"));
    for line in log.lines() {
        error = error.detail(format!("| {}", clip(line, LONGEST_LINE)));
    }
    error
}
