//! Deletes and creates an object whose change the server refuses as immutable.

use std::time::Instant;

use super::Run;
use super::rejection::rejection;
use crate::base::diagnostic::{Failure, Result};
use crate::cluster::{ApiError, Listing, Removal};
use crate::format::json::{entries, text};
use crate::object::{Object, Target};
use crate::plan::{Desired, Mode, RECREATE, collect};

impl Run {
    pub(super) fn may_recreate(&self, desired: &Desired) -> bool {
        desired.mode != Mode::Patch
            && (self.policy.force || desired.object().annotation(RECREATE) == Some("true"))
    }

    /// Succeeds only if `live` may be deleted, and a dry run shows that its replacement is valid.
    pub(super) async fn check_replacement(
        &self,
        desired: &Desired,
        live: &Object,
        immutable: ApiError,
    ) -> Result<()> {
        let with_hint = |failure: Failure, hint: &str| {
            Failure(failure.0.into_iter().map(|error| error.hint(hint)).collect())
        };
        if collect::holds_data(live) && !self.policy.allow_data_loss {
            let hint = "recreating it would destroy its data; --allow-data-loss allows that";
            return Err(with_hint(rejection(desired, immutable), hint));
        }
        let body = desired.beside(desired.body(None, &self.notices), live);
        let refusal = match self.cluster.create(&desired.target, &body, self.how(desired, true)).await {
            // The name is checked last, so a conflict means that all else is in order.
            Err(error) if !error.is(409) => Err(rejection(desired, error)),
            _ => self.check_addresses(desired).await,
        };
        let hint = "it needs recreating, but its replacement would be refused, so it is left as it is";
        refusal.map_err(|failure| with_hint(failure, hint))
    }

    /// A dry run does not notice that a Service's pinned address is taken, so this looks for its holder.
    async fn check_addresses(&self, desired: &Desired) -> Result<()> {
        let (target, wanted) = (&desired.target, addresses(desired.object()));
        if wanted.is_empty() {
            return Ok(());
        }
        let (mut namespace, mut after) = ("", String::new());
        loop {
            let listing = Listing { after: &after, ..Listing::new(&target.resource, namespace, 500) };
            let page = match self.cluster.list(&listing).await {
                Ok(page) => page,
                Err(error) if error.is(403) && namespace.is_empty() => {
                    self.notices.warn(format!(
                        "{target}: its address may be taken in a namespace that we may not list"
                    ));
                    (namespace, after) = (&target.namespace, String::new());
                    continue;
                }
                Err(error) => return Err(rejection(desired, error)),
            };
            for service in page.items(&target.resource).filter_map(|item| item.brief()) {
                let holder = Target::new(&target.resource, &service);
                let taken = addresses(&service).into_iter().find(|address| wanted.contains(address));
                if let Some(address) = taken.filter(|_| holder != *target) {
                    return Err(desired.error(&format!("the address {address} is held by {holder}")).into());
                }
            }
            after = page.next().into();
            if after.is_empty() {
                return Ok(());
            }
        }
    }

    /// Clears the way for the replacement. If another writer has got in first, creating will tell.
    pub(super) async fn remove_for_replacement(
        &self,
        desired: &Desired,
        live: &Object,
        deadline: Instant,
    ) -> Result<()> {
        match self.cluster.delete(&desired.target, live, Removal::default()).await {
            Err(error) if !error.is(404) && !error.is(409) => Err(rejection(desired, error)),
            _ => self.await_gone(&desired.target, live, deadline).await,
        }
    }
}

/// The cluster addresses that a Service names.
fn addresses(object: &Object) -> Vec<&str> {
    let spec = &object["spec"];
    let named = entries(&spec["clusterIPs"]).iter().chain([&spec["clusterIP"]]).map(text);
    named.filter(|address| object.is("", "Service") && !["", "None"].contains(address)).collect()
}
