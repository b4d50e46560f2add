//! Deleting and creating an object whose change the server refuses as immutable.

use serde_json::Value;

use super::addresses::{self, Address};
use super::change::{Update, content};
use super::{Desired, Mode, Planner, gc, quota};
use crate::base::diagnostic::{Errors, Result};
use crate::format::json::{entries, text};
use crate::merge::{self, Edit};
use crate::object::{ApiError, Body, Object, ObjectRef};

pub struct Recreation {
    /// The update that cannot be made.
    pub refused: Update,
    /// The replacement.
    pub body: Body,
    /// The same with the server's defaults, as far as the old object shows them.
    pub outcome: Object,
}

impl Recreation {
    /// Fails unless the live object may be deleted.
    pub(super) fn new(planner: &Planner, desired: &Desired, refused: Update) -> Result<Box<Self>> {
        let live = &refused.live;
        if let Some(immutable_change) = &refused.immutable_change
            && gc::holds_data(live)
            && !planner.options.allow_data_loss
        {
            let hint = "recreating it would destroy its data; --allow-data-loss allows that";
            return Err(immutable_change.errors(desired).with_hint(hint));
        }
        let (config, applied) = match &refused.adjusted {
            Some(adjusted) => (&adjusted.fresh, &adjusted.applied),
            None => (desired.object(), desired.object()),
        };
        let (mut replacement, managers) =
            (merge::fresh(&desired.schema, config), &live["metadata"]["managedFields"]);
        // An autoscaler may be in charge, and the default of 1 would be an outage.
        if let (Some(count), Some(Value::Object(spec))) =
            (live["spec"].get("replicas"), replacement.get_mut("spec"))
            && desired.object_ref.resource.scalable
            && spec.get("replicas").is_none_or(Value::is_null)
        {
            spec.insert("replicas".into(), count.clone());
        }
        let merged =
            if desired.mode == Mode::Replace { replacement.clone() } else { content(&refused.body.object()) };
        let outcome = merge::survivors(&desired.schema, &replacement, &merged, managers);
        let recreation = Self { body: desired.stamped(replacement, applied, planner), outcome, refused };
        if recreation.orphans_pods() && recreation.changes_pod_identity() {
            planner.notices.warn(format!(
                "{}: its pods are kept, but cannot take on another service name or other claims; delete them one by one afterwards",
                desired.object_ref
            ));
        }
        Ok(recreation.into())
    }

    /// What other writers have added, and the replacement lacks.
    pub fn losses(&self, desired: &Desired) -> Vec<Edit> {
        let mut edits = self.refused.edits_between(desired, &self.refused.body.object(), &self.outcome);
        edits.retain(|edit| edit.drift.as_ref().is_some_and(|managers| !managers.is_empty()));
        edits
    }

    /// Whether the pods are left running, for the replacement to adopt.
    pub fn orphans_pods(&self) -> bool {
        let live = &self.refused.live;
        live.is("apps", "StatefulSet") && live["spec"]["selector"] == self.outcome["spec"]["selector"]
    }

    fn changes_pod_identity(&self) -> bool {
        let fixed = |object: &Object| {
            let claims = entries(&object["spec"]["volumeClaimTemplates"])
                .iter()
                .map(|claim| &claim["metadata"]["name"]);
            claims
                .chain([&object["spec"]["serviceName"]])
                .map(|name| text(name).to_owned())
                .collect::<Vec<_>>()
        };
        fixed(&self.refused.live) != fixed(&self.outcome)
    }

    /// The replacement for a dry run, while the old object still exists. So that it does not collide
    /// with that, it lacks the ports, the addresses and the place as default that are held already.
    pub fn dry_run_body(&self) -> Body {
        let (mut body, live) = (self.body.object(), &self.refused.live);
        if live.is("scheduling.k8s.io", "PriorityClass") && live["globalDefault"] == true {
            body["globalDefault"] = false.into();
        }
        addresses::leave_out(&mut body, live);
        Body::of(&body)
    }

    /// Succeeds if the dry run of [`Self::dry_run_body`] shows that the replacement is valid.
    pub fn check_dry_run(&self, desired: &Desired, answer: Result<(), ApiError>) -> Result<()> {
        match answer {
            Ok(()) => Ok(()),
            // The name is checked last, so a conflict means that all else is in order.
            Err(error) if error.is(409) => Ok(()),
            Err(error)
                if error.is_over_quota()
                    && quota::has_same_scopes(&self.refused.live, &self.outcome)
                    && quota::fits_without(&self.refused.live, &error.message) =>
            {
                Ok(())
            }
            Err(error) => Err(Self::with_hint_that_it_stays(desired.rejection(error))),
        }
    }

    /// A dry run does not notice that a Service's pinned address is taken, so other Services must be read.
    pub fn pins_new_cluster_ip(&self, desired: &Desired) -> bool {
        let held = addresses::of(&self.refused.live);
        addresses::of(desired.object())
            .iter()
            .any(|address| matches!(address, Address::Cluster(_)) && !held.contains(address))
    }

    /// Fails if `service` holds an address that the replacement needs.
    pub fn check_other_service(desired: &Desired, service: &Object) -> Result<()> {
        let (holder, wanted) =
            (ObjectRef::new(&desired.object_ref.resource, service), addresses::of(desired.object()));
        match addresses::of(service).into_iter().find(|address| wanted.contains(address)) {
            Some(address) if holder != desired.object_ref => Err(Self::with_hint_that_it_stays(
                desired.error(&format!("{address} is held by {holder}")).into(),
            )),
            _ => Ok(()),
        }
    }

    fn with_hint_that_it_stays(errors: Errors) -> Errors {
        errors.with_hint("it needs recreating, but its replacement would be refused, so it is left as it is")
    }
}
