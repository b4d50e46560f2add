//! The last lines that a failed hook has logged, less the values of Secrets.

use super::order::Execution;
use crate::base::diagnostic::{Diagnostic, clip};
use crate::object::{Object, Resource, Target, secret};
use crate::readiness;

const LINES: usize = 20;
const LONGEST_LINE: usize = 400;

impl Execution<'_> {
    /// Adds the log of the newest of `pods` that has run.
    pub async fn with_log(&self, error: Diagnostic, namespace: &str, pods: &[Object]) -> Diagnostic {
        let culprits = pods.iter().filter_map(|pod| Some((pod, readiness::culprit(pod)?)));
        let Some((pod, (container, previous))) =
            culprits.max_by_key(|(pod, _)| pod.metadata("creationTimestamp"))
        else {
            return error;
        };
        let target = |kind, name: &str| Target {
            resource: Resource::core(kind).into(),
            namespace: namespace.into(),
            name: name.into(),
        };
        let subject = format!("the log of pod {}, container {container}", pod.name());
        let mut secrets = Vec::new();
        for name in readiness::secret_names(pod) {
            match self.cluster().get(&target("Secret", name)).await {
                Ok(secret) => secrets.extend(secret),
                Err(_) => {
                    return error.detail(format!(
                        "{subject}, is not shown: it may quote the Secret {name}, which cannot be read"
                    ));
                }
            }
        }
        let log = match self.cluster().log(&target("Pod", pod.name()), container, previous, LINES).await {
            Ok(log) if log.trim().is_empty() => return error.detail(format!("{subject}, is empty")),
            Ok(log) => log,
            Err(cause) => return error.detail(format!("{subject}, cannot be read: {cause}")),
        };
        let log = secret::Values::of(self.secrets.iter().chain(&secrets)).scrub(&log);
        let lines = log.lines().map(|line| format!("| {}", clip(line, LONGEST_LINE)));
        lines.fold(error.detail(format!("{subject}, ends:")), Diagnostic::detail)
    }
}
