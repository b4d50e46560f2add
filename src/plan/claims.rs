//! The size of a PersistentVolumeClaim, which can only grow.

use serde_json::{Value, json};

use super::{Change, Desired, Mode, Planner, ResolvedKind, Step};
use crate::format::field_path::FieldPath;
use crate::format::json::{entries, text};
use crate::format::quantity::Quantity;
use crate::object::{Object, Rendered};

pub(super) fn size_field() -> FieldPath {
    FieldPath::keys(&["spec", "resources", "requests", "storage"])
}

/// The size that a claim or a claim template asks for, as it is written.
fn size_of(claim: &Value) -> &Value {
    &claim["spec"]["resources"]["requests"]["storage"]
}

/// Whether the claim or template `a` asks for more than `b` does.
fn is_larger(a: &Value, b: &Value) -> bool {
    let nanos = |claim| Quantity::from_json(size_of(claim))?.nanos();
    nanos(a).zip(nanos(b)).is_some_and(|(a, b)| a > b)
}

/// Whether someone else has made the claim `live` larger than its config. A config that shrinks a claim is an error.
pub(super) fn has_been_grown(desired: &Desired, last_applied: &Value, live: &Object) -> bool {
    live.is("", "PersistentVolumeClaim")
        && desired.mode != Mode::Patch
        && is_larger(live, desired.object())
        && (size_of(last_applied).is_null() || is_larger(live, last_applied))
}

pub(super) fn warn_if_grown(planner: &Planner, desired: &Desired, last_applied: &Value, live: &Object) {
    let is_left_to_others = !desired.ignored_fields.is_empty();
    if has_been_grown(desired, last_applied, live) && !is_left_to_others {
        let size = text(size_of(live));
        let object_ref = &desired.object_ref;
        planner.notices.warn(format!(
            "{object_ref}: it has been grown to {size}, and keeps that size; put that in the config"
        ));
    }
}

/// A claim template of a StatefulSet that a recreation makes larger. Kubernetes would leave its claims as they are.
pub struct LargerTemplate<'a> {
    set: &'a Desired,
    template: &'a Value,
}

impl<'a> LargerTemplate<'a> {
    pub fn all_of(step: &'a Step) -> Vec<Self> {
        let Change::Recreate(recreation) = &step.change else { return Vec::new() };
        let templates_of = |set: &'a Object| entries(&set["spec"]["volumeClaimTemplates"]).iter();
        let live = &recreation.rejected_update.live;
        let has_grown = |new: &&Value| {
            templates_of(live)
                .any(|old| old["metadata"]["name"] == new["metadata"]["name"] && is_larger(new, old))
        };
        let larger = templates_of(&recreation.planned_object).filter(has_grown);
        larger
            .filter(|_| live.is("apps", "StatefulSet"))
            .map(|template| Self { set: &step.desired, template })
            .collect()
    }

    /// Whether `claim` was made from this template, for a pod of any ordinal, and is smaller than that is now.
    pub fn outgrows(&self, claim: &Object) -> bool {
        let prefix = format!("{}-{}-", text(&self.template["metadata"]["name"]), self.set.object_ref.name);
        let is_its = claim.name().strip_prefix(&prefix).is_some_and(|ordinal| ordinal.parse::<u32>().is_ok());
        is_its && !claim.is_being_deleted() && is_larger(self.template, claim)
    }

    /// Makes the patch that gives `claim` the template's size. `kind` is that of claims.
    pub fn patch_for(&self, claim: &Object, kind: &ResolvedKind) -> Desired {
        let object = Object(json!({
            "apiVersion": claim.api_version(),
            "kind": claim.kind(),
            "metadata": {"name": claim.name(), "namespace": claim.namespace()},
            "spec": {"resources": {"requests": {"storage": size_of(self.template)}}},
        }));
        let mut patch =
            Desired::new(Rendered { object, source_ref: Default::default() }, kind, Mode::Patch, None);
        patch.wave = self.set.wave;
        patch.grows_with = Some(self.set.object_ref.clone());
        patch
    }
}

/// Says why `claim` cannot grow, if it or its StorageClass shows that. `class` is `None` if that could not be read.
pub fn obstacle_to_growth(claim: &Object, class: Option<&Object>) -> Option<String> {
    let class_name = text(&claim["spec"]["storageClassName"]);
    if class_name.is_empty() {
        Some("it has no StorageClass".into())
    } else if class.is_some_and(|class| class["allowVolumeExpansion"] != true) {
        Some(format!("its StorageClass {class_name} lacks allowVolumeExpansion"))
    } else if claim["status"]["phase"] != "Bound" {
        Some("it is not bound to a volume".into())
    } else {
        None
    }
}
