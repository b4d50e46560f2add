//! A change as a person reviewed it, so that nothing else is applied in its name.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Action, Change, Desired};
use crate::base::diagnostic::Result;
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
}

impl Review {
    pub fn of(desired: &Desired, change: &Change) -> Self {
        let edits =
            change.update().map(|update| update.edits(desired, &update.body.object())).unwrap_or_default();
        Self {
            action: change.action(),
            uid: if let Change::Recreate(recreation) = change {
                Some(recreation.refused.live.metadata("uid").into())
            } else {
                None
            },
            edits: edits.into_iter().map(|edit| (edit.address, (edit.before, edit.after))).collect(),
        }
    }

    /// Succeeds if `change` is the reviewed one, or what is left of it after an earlier attempt.
    pub fn check(&self, desired: &Desired, change: &Change) -> Result<()> {
        let now = Self::of(desired, change);
        if now == *self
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
