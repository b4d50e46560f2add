//! A change as a person reviewed it, so that nothing else is applied in its name.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Action, Change, Desired};
use crate::base::diagnostic::{Result, list_some};
use crate::object::secret;

/// How many of the fields that moved are shown.
const MAX_SHOWN: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    /// `None` for an unchanged object.
    action: Option<Action>,
    /// The object that a recreation deletes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    uid: Option<String>,
    /// Each changing value before and after, by its address.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    edits: BTreeMap<String, (Value, Value)>,
    /// The addresses of what others have added to an object that is recreated. Without them, none is checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    losses: Option<BTreeSet<String>>,
    /// Whether only the action must stay the same.
    #[serde(skip)]
    is_loose: bool,
}

impl Review {
    pub fn of(desired: &Desired, change: &Change) -> Self {
        let edits =
            change.update().map(|update| update.edits(desired, &update.body.object())).unwrap_or_default();
        let recreation = if let Change::Recreate(recreation) = change { Some(recreation) } else { None };
        Self {
            action: change.action(),
            uid: recreation.map(|recreation| recreation.refused.live.metadata("uid").into()),
            edits: edits.into_iter().map(|edit| (edit.address, (edit.before, edit.after))).collect(),
            losses: recreation
                .map(|recreation| recreation.losses(desired).into_iter().map(|edit| edit.address).collect()),
            is_loose: false,
        }
    }

    /// For an object that was reviewed in another API version, which may have other fields.
    pub fn loosen(&mut self) {
        self.is_loose = true;
    }

    /// A removal may turn out needless: the value has gone, or is the default.
    fn covers(&self, now: &Self) -> bool {
        now.edits.iter().all(|(address, edit)| self.edits.get(address) == Some(edit))
            && self
                .edits
                .iter()
                .all(|(address, (_, after))| after.is_null() || now.edits.contains_key(address))
    }

    /// Succeeds if `change` is the reviewed one, or what is left of it after an earlier attempt.
    pub fn check(&self, desired: &Desired, change: &Change) -> Result<()> {
        let now = Self::of(desired, change);
        let unseen: Vec<_> = match (&self.losses, &now.losses) {
            (Some(reviewed), Some(now)) => now.difference(reviewed).cloned().collect(),
            _ => Vec::new(),
        };
        let is_alike = self.is_loose || self.covers(&now) && unseen.is_empty();
        if (now.action, &now.uid) == (self.action, &self.uid) && is_alike
            || now.action.is_none()
            || (self.action, now.action) == (Some(Action::Recreate), Some(Action::Create))
        {
            return Ok(());
        }
        let mut error = desired.error("the plan is stale: this object has changed since it was reviewed");
        let verb = |review: &Self| review.action.map_or("leave unchanged", Action::name);
        if now.action != self.action {
            error = error.detail(format!("reviewed: {}; now: {}", verb(self), verb(&now)));
        } else if now.uid != self.uid {
            error = error.detail("another object has taken its name");
        }
        if !unseen.is_empty() {
            error =
                error.detail(format!("recreating it would now also lose {}", list_some(&unseen, MAX_SHOWN)));
        }
        let shown = |value: &Value| match value {
            Value::Null => "(absent)".into(),
            _ => secret::quote(value, desired.object()),
        };
        let describe = |review: &Self, address| {
            review.edits.get(address).map_or("no change".into(), |(before, after)| {
                format!("{} -> {}", shown(before), shown(after))
            })
        };
        let addresses: BTreeSet<_> = self.edits.keys().chain(now.edits.keys()).collect();
        let moved: Vec<_> = addresses
            .into_iter()
            .filter(|address| self.edits.get(*address) != now.edits.get(*address))
            .collect();
        for address in moved.iter().copied().take(MAX_SHOWN) {
            error = error.detail(match (describe(self, address), describe(&now, address)) {
                // Masked, or cut off before the difference.
                (reviewed, now) if reviewed == now => format!("{address}: its live value has changed"),
                (reviewed, now) => format!("{address}: reviewed {reviewed}; now {now}"),
            });
        }
        if moved.len() > MAX_SHOWN {
            error = error.detail(format!("and {} more", moved.len() - MAX_SHOWN));
        }
        Err(error.hint("make and review a new plan").into())
    }
}
