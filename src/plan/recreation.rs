//! Plans to delete an object and create it again, because an immutable field changes.

use serde_json::Value;

use super::addresses::{self, ServiceAddress};
use super::last_applied::without_bookkeeping;
use super::update::Update;
use super::{Desired, Mode, Planner, body, gc, quota};
use crate::base::diagnostic::{Errors, Result};
use crate::format::json::{entries, text};
use crate::merge::{self, Edit};
use crate::object::{ApiError, Body, Object, ObjectRef};

/// An object with this annotation set to `true` is recreated when an immutable field changes.
pub(super) const RECREATE: &str = "kubemeld/recreate";

/// The deletion of a live object, and the creation of its replacement.
pub struct Recreation {
    /// The update that cannot be made. It has the live object.
    pub rejected_update: Update,
    /// The body that creates the replacement.
    pub body: Body,
    /// The replacement with the server's defaults, as far as the old object shows them.
    pub planned_object: Object,
}

impl Recreation {
    /// Plans a recreation in place of `update`. It fails unless the live object may be deleted.
    pub(super) fn new(planner: &Planner, desired: &Desired, update: Update) -> Result<Box<Self>> {
        let live = &update.live;
        if let Some(immutable_change) = &update.immutable_change
            && gc::holds_data(live)
            && !planner.options.allow_data_loss
        {
            let hint = "recreating it would destroy its data; --allow-data-loss allows that";
            return Err(immutable_change.errors(desired).with_hint(hint));
        }

        let adjusted = update.adjusted.as_deref();
        let config = adjusted.map_or(desired.object(), |adjusted| &adjusted.fresh);
        let config_to_store = adjusted.map_or(desired.object(), |adjusted| &adjusted.applied);
        let mut replacement = merge::fresh(&desired.schema, config);
        if desired.object_ref.resource.scalable {
            keep_replicas_if_unset(&mut replacement, live);
        }
        planner.restarts.annotate(desired, live, &mut replacement);

        let merged = if desired.mode == Mode::Replace {
            replacement.clone()
        } else {
            without_bookkeeping(&update.body.object())
        };
        let managed_fields = &live["metadata"]["managedFields"];
        let planned_object = merge::survivors(&desired.schema, &replacement, &merged, managed_fields);
        let body = body::with_annotations(planner, desired, replacement, config_to_store);

        let recreation = Self { rejected_update: update, body, planned_object };
        if recreation.orphans_pods() && recreation.changes_pod_identity() {
            planner.notices.warn(format!(
                "{}: its pods are kept, but cannot take on another service name or other claims; delete them one by one afterwards",
                desired.object_ref
            ));
        }
        Ok(recreation.into())
    }

    /// Lists what other writers have added to the live object, and the replacement lacks.
    pub fn losses(&self, desired: &Desired) -> Vec<Edit> {
        let merged = self.rejected_update.body.object();
        let mut edits = self.rejected_update.edits_between(desired, &merged, &self.planned_object);
        edits.retain(|edit| edit.drift.as_ref().is_some_and(|managers| !managers.is_empty()));
        edits
    }

    /// Whether the pods of a StatefulSet are left running, for the replacement to adopt.
    pub fn orphans_pods(&self) -> bool {
        let live = &self.rejected_update.live;
        live.is("apps", "StatefulSet") && live["spec"]["selector"] == self.planned_object["spec"]["selector"]
    }

    /// Whether a StatefulSet gets another service name or other claims, which a running pod cannot take on.
    fn changes_pod_identity(&self) -> bool {
        let old = &self.rejected_update.live["spec"];
        let new = &self.planned_object["spec"];
        text(&old["serviceName"]) != text(&new["serviceName"]) || claim_names(old) != claim_names(new)
    }

    /// Makes the replacement's body for a server dry run, which is sent while the old object still exists.
    ///
    /// So that the two do not collide, it lacks the old object's node ports and addresses, and is not a second
    /// default PriorityClass.
    pub fn dry_run_body(&self) -> Body {
        let live = &self.rejected_update.live;
        let mut replacement = self.body.object();
        if live.is("scheduling.k8s.io", "PriorityClass") && live["globalDefault"] == true {
            replacement["globalDefault"] = false.into();
        }
        addresses::leave_out(&mut replacement, live);
        Body::of(&replacement)
    }

    /// Succeeds if the answer to the dry run of [`Self::dry_run_body`] shows that the replacement is valid.
    pub fn check_dry_run(&self, desired: &Desired, answer: Result<(), ApiError>) -> Result<()> {
        let Err(error) = answer else { return Ok(()) };
        // The server checks the name last, so a conflict means that all else is in order.
        if error.is(409) {
            return Ok(());
        }
        let live = &self.rejected_update.live;
        if error.is_over_quota()
            && quota::has_same_scopes(live, &self.planned_object)
            && quota::fits_without(live, &error.message)
        {
            return Ok(());
        }
        Err(with_hint_that_it_stays(desired.rejection(error)))
    }

    /// Whether the replacement is a Service that names a cluster IP which the old one does not have.
    ///
    /// A dry run does not notice that such an address is taken, so the other Services must be read.
    pub fn pins_new_cluster_ip(&self, desired: &Desired) -> bool {
        let held = addresses::of(&self.rejected_update.live);
        let wanted = addresses::of(desired.object());
        wanted.iter().any(|address| matches!(address, ServiceAddress::Cluster(_)) && !held.contains(address))
    }

    /// Fails if `service` is another Service, and holds an address that the replacement of `desired` needs.
    pub fn check_other_service(desired: &Desired, service: &Object) -> Result<()> {
        let holder = ObjectRef::new(&desired.object_ref.resource, service);
        if holder == desired.object_ref {
            return Ok(());
        }
        let wanted = addresses::of(desired.object());
        for address in addresses::of(service) {
            if wanted.contains(&address) {
                let error = desired.error(&format!("{address} is held by {holder}"));
                return Err(with_hint_that_it_stays(error.into()));
            }
        }
        Ok(())
    }
}

/// Gives `replacement` the live count of replicas, if the config names none.
/// An autoscaler may be in charge, and the default of 1 would be an outage.
fn keep_replicas_if_unset(replacement: &mut Object, live: &Object) {
    if let Some(count) = live["spec"].get("replicas")
        && let Some(Value::Object(spec)) = replacement.get_mut("spec")
        && spec.get("replicas").is_none_or(Value::is_null)
    {
        spec.insert("replicas".into(), count.clone());
    }
}

/// Gives the names of the `volumeClaimTemplates` in a StatefulSet's spec.
fn claim_names(spec: &Value) -> Vec<&str> {
    let templates = entries(&spec["volumeClaimTemplates"]);
    templates.iter().map(|template| text(&template["metadata"]["name"])).collect()
}

fn with_hint_that_it_stays(errors: Errors) -> Errors {
    errors.with_hint("it needs recreating, but its replacement would be refused, so it is left as it is")
}
