//! What other tools have set: the deployer before us, and autoscalers.

use std::collections::{BTreeSet, HashSet};
use std::sync::PoisonError;

use serde_json::Value;

use super::{Desired, Mode, Planner, Step};
use crate::base::diagnostic::list_some;
use crate::format::json::{entries, text};
use crate::merge::{self, Manner, Sides, Versions};
use crate::object::Object;

/// How the field managers of Helm, Tanka, Argo CD and Flux start.
const DEPLOYERS: [&str; 5] = ["argocd", "helm", "kustomize-controller", "tanka", "terraform-provider-helm"];
/// The labels and annotations by which those tools know their objects. They change nothing.
const BOOKKEEPING: [&str; 8] = [
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "argocd.argoproj.io/",
    "helm.toolkit.fluxcd.io/",
    "kubectl.kubernetes.io/last-applied",
    "kustomize.toolkit.fluxcd.io/",
    "meta.helm.sh/",
    "tanka.dev/",
];

fn managed_fields(live: &Value) -> &[Value] {
    entries(&live["metadata"]["managedFields"])
}

fn is_deployer(entry: &Value) -> bool {
    let name = text(&entry["manager"]);
    // kubectl's other verbs are edits by hand.
    name == "kubectl" && entry["operation"] == "Apply"
        || name == "kubectl-client-side-apply"
        || DEPLOYERS.iter().any(|start| name.starts_with(start))
}

impl Planner {
    /// The record with the adopted managers' fields, if the object has such a manager.
    pub(super) fn adopt(&self, desired: &Desired, record: &Value, live: &Object) -> Option<Value> {
        let has_it = |name: &&String| {
            managed_fields(live).iter().any(|entry| text(&entry["manager"]).eq_ignore_ascii_case(name))
        };
        let present: Vec<_> =
            self.policy.adopt.iter().filter(has_it).map(|name| name.to_lowercase()).collect();
        if present.is_empty() {
            return None;
        }
        self.adoptees.lock().unwrap_or_else(PoisonError::into_inner).extend(present.clone());
        let sides = Sides { record, config: desired.object(), live };
        (desired.mode == Mode::Merge).then(|| merge::with_fields_of(&desired.schema, sides, &present))
    }

    pub(super) fn warn_of_absent_managers(&self) {
        let present = self.adoptees.lock().unwrap_or_else(PoisonError::into_inner);
        for name in self.policy.adopt.iter().filter(|name| !present.contains(&name.to_lowercase())) {
            self.notices
                .warn(format!("--adopt {name}: no object of the config has a field manager of that name"));
        }
    }

    /// Names what `--adopt` would take out of `planned`.
    pub(super) fn warn_of_leftovers(
        &self,
        desired: &Desired,
        manner: Manner,
        sides: Sides,
        planned: &Object,
    ) {
        let deployers = managed_fields(sides.live).iter().filter(|entry| is_deployer(entry));
        for name in BTreeSet::from_iter(deployers.map(|entry| text(&entry["manager"]))) {
            let record = &merge::with_fields_of(&desired.schema, sides, &[name.into()]);
            let Some(after) =
                merge::merge(&desired.schema, Manner { adopts: true, ..manner }, Sides { record, ..sides })
                    .object
            else {
                continue;
            };
            let edits = merge::edits(
                &desired.schema,
                Versions { record, config: sides.config, before: planned, after: &after },
                false,
            );
            let is_bookkeeping = |address: &str| {
                address.starts_with("metadata.") && BOOKKEEPING.iter().any(|key| address.contains(key))
            };
            let left: Vec<_> = edits
                .into_iter()
                .map(|edit| edit.address)
                .filter(|address| !is_bookkeeping(address))
                .collect();
            if !left.is_empty() {
                self.notices.warn(format!(
                    "{}: {name} set what the config lacks, and it stays: {}; --adopt {name} removes it",
                    desired.target,
                    list_some(&left, 10)
                ));
            }
        }
    }

    /// An autoscaler is known by its way of writing, or from the config.
    pub(super) fn warn_of_autoscalers(&self, steps: &[Step]) {
        let configs = steps.iter().map(|step| step.desired.object());
        let scalers = configs.filter(|config| {
            config.is("autoscaling", "HorizontalPodAutoscaler") || config.is("keda.sh", "ScaledObject")
        });
        let scaled: HashSet<_> = scalers
            .map(|scaler| (scaler.namespace(), text(&scaler["spec"]["scaleTargetRef"]["name"])))
            .collect();
        for Step { desired, change, .. } in steps.iter().filter(|step| step.desired.mode != Mode::Patch) {
            let (Some(update), wanted) = (change.update(), &desired.object()["spec"]["replicas"]) else {
                continue;
            };
            let count = &update.live["spec"]["replicas"];
            let is_autoscaler = |entry: &Value| {
                entry["subresource"] == "scale"
                    && (!text(&entry["manager"]).starts_with("kubectl")
                        || scaled.contains(&(&desired.target.namespace, &desired.target.name)))
            };
            if wanted.is_number()
                && count != wanted
                && managed_fields(&update.live).iter().any(is_autoscaler)
                && change.body().is_some_and(|body| body.object()["spec"]["replicas"] == *wanted)
            {
                self.notices.warn(format!(
                    "{}: the config sets spec.replicas to {wanted}, over the {count} that an autoscaler chose; drop it from the config to leave it to that",
                    desired.target
                ));
            }
        }
    }
}
