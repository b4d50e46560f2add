//! Deleting and creating an object whose change the server refuses as immutable.

use serde_json::Value;

use super::change::Update;
use super::{Desired, Planner, collect};
use crate::base::diagnostic::{Failure, Result};
use crate::format::json::{entries, text};
use crate::object::{ApiError, Body, Object, Target};

pub struct Recreation {
    /// The update that cannot be made.
    pub refused: Update,
    /// The replacement.
    pub body: Body,
}

impl Recreation {
    /// Fails unless the live object may be deleted.
    pub(super) fn new(planner: &Planner, desired: &Desired, refused: Update, why: ApiError) -> Result<Self> {
        if collect::holds_data(&refused.live) && !planner.policy.allow_data_loss {
            let hint = "recreating it would destroy its data; --allow-data-loss allows that";
            return Err(desired.rejection(why).with_hint(hint));
        }
        Ok(Self { refused, body: desired.stamped(desired.fresh(), &planner.notices) })
    }

    /// The replacement for a dry run, while the old object still exists. A Service would collide with
    /// itself, so the ports and addresses that it holds already are left out.
    pub fn trial_body(&self) -> Body {
        let (mut body, live) = (self.body.object(), &self.refused.live);
        let Some(Value::Object(spec)) = body.get_mut("spec").filter(|_| live.is("", "Service")) else {
            return self.body.clone();
        };
        let held = &live["spec"];
        let addresses = ["clusterIP", "clusterIPs", "healthCheckNodePort"];
        spec.retain(|name, value| {
            !addresses.contains(&name.as_str()) || held[name] != *value || held["clusterIP"] == "None"
        });
        let ports = spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten();
        for port in ports.filter_map(Value::as_object_mut) {
            port.retain(|name, value| {
                name != "nodePort" || !entries(&held["ports"]).iter().any(|old| old[name] == *value)
            });
        }
        Body::of(&body)
    }

    /// Succeeds if the dry run of [`Self::trial_body`] shows that the replacement is valid.
    pub fn check_trial(&self, desired: &Desired, answer: Result<(), ApiError>) -> Result<()> {
        match answer {
            // The name is checked last, so a conflict means that all else is in order.
            Err(error) if !error.is(409) => Err(Self::abandon(desired.rejection(error))),
            _ => Ok(()),
        }
    }

    /// A dry run does not notice that a Service's pinned address is taken, so other Services must be read.
    pub fn pins_address(desired: &Desired) -> bool {
        !addresses(desired.object()).is_empty()
    }

    /// Fails if `service` holds an address that the replacement needs.
    pub fn check_neighbour(desired: &Desired, service: &Object) -> Result<()> {
        let (holder, wanted) = (Target::new(&desired.target.resource, service), addresses(desired.object()));
        match addresses(service).into_iter().find(|address| wanted.contains(address)) {
            Some(address) if holder != desired.target => Err(Self::abandon(
                desired.error(&format!("the address {address} is held by {holder}")).into(),
            )),
            _ => Ok(()),
        }
    }

    fn abandon(failure: Failure) -> Failure {
        failure.with_hint("it needs recreating, but its replacement would be refused, so it is left as it is")
    }
}

/// The cluster addresses that a Service names.
fn addresses(object: &Object) -> Vec<&str> {
    let spec = &object["spec"];
    let named = entries(&spec["clusterIPs"]).iter().chain([&spec["clusterIP"]]).map(text);
    named.filter(|address| object.is("", "Service") && !["", "None"].contains(address)).collect()
}
