//! A change as a person reviewed it, so that nothing else is applied in its name.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Action, Change, Desired};
use crate::base::diagnostic::{Diagnostic, Result, clip, list_some};
use crate::merge::{Edit, IGNORE_DRIFT};
use crate::object::Object;
use crate::object::secret::{self, SecretFields};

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
    /// The addresses of the edits that a saved plan has no values for, since one may be secret.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    concealed: BTreeSet<String>,
    /// The addresses of what others have added to an object that is recreated. Without them, none is checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    losses: Option<BTreeSet<String>>,
    /// Whether only the action must stay the same.
    #[serde(skip)]
    is_loose: bool,
    /// Those of `edits` that may have a secret value, by address.
    #[serde(skip)]
    secret_edits: BTreeMap<String, SecretEdit>,
    /// Whether the config or the live object has any secret value.
    #[serde(skip)]
    has_secrets: bool,
    /// Why the secret values that a saved plan does not hold may have changed.
    #[serde(skip)]
    outdated: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
struct SecretEdit {
    /// Its address, with no value in it.
    address: String,
    field: String,
}

impl SecretEdit {
    fn of(edit: &Edit) -> Self {
        Self {
            address: secret::address_without_value(&edit.address, [&edit.before, &edit.after]),
            field: secret::field_name(&edit.path),
        }
    }
}

impl Review {
    pub fn of(desired: &Desired, change: &Change) -> Self {
        let edits =
            change.update().map(|update| update.edits(desired, &update.body.object())).unwrap_or_default();
        let recreation = if let Change::Recreate(recreation) = change { Some(recreation) } else { None };
        let secret_fields = SecretFields::of(desired.object(), change.live().unwrap_or(&Object::default()));
        let secret_edits = edits.iter().filter(|edit| secret_fields.include(&edit.path));
        Self {
            secret_edits: secret_edits.map(|edit| (edit.address.clone(), SecretEdit::of(edit))).collect(),
            has_secrets: !secret_fields.is_empty(),
            concealed: BTreeSet::new(),
            outdated: None,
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

    /// Drops the values of each edit that may have a secret one, for saving. Gives the names of their fields.
    pub fn conceal(&mut self) -> BTreeSet<String> {
        let mut fields = BTreeSet::new();
        for (address, secret) in std::mem::take(&mut self.secret_edits) {
            self.edits.remove(&address);
            self.concealed.insert(secret.address);
            fields.insert(secret.field);
        }
        fields
    }

    /// With a `reason`, the object is stale unless its reviewed change has been made already.
    pub fn set_outdated(&mut self, reason: Option<String>) {
        self.outdated = reason;
    }

    /// Takes the concealed values from a `change` that has passed the check, so that a later change is held to them.
    pub fn fill_in_secret_edits(&mut self, desired: &Desired, change: &Change) {
        if self.concealed.is_empty() {
            return;
        }
        let now = Self::of(desired, change);
        for (address, edit) in &now.edits {
            if self.lacks_values_for(address, &now) {
                self.edits.insert(address.clone(), edit.clone());
            }
        }
        self.concealed.clear();
    }

    /// Whether an edit of `now` is one whose values this review does not have.
    fn lacks_values_for(&self, address: &str, now: &Self) -> bool {
        self.concealed.contains(now.public_address(address))
    }

    fn public_address<'a>(&'a self, address: &'a str) -> &'a str {
        self.secret_edits.get(address).map_or(address, |secret| &secret.address)
    }

    /// Whether an object that was to stay unchanged would now get only a new record. A saved plan puts the live value in
    /// place of a secret one under `ignore-drift`, which changes its digest in the record.
    pub fn is_unchanged_but_for_a_digest(&self, desired: &Desired, change: &Change) -> bool {
        if self.action.is_some() || desired.object().annotation(IGNORE_DRIFT).is_none() {
            return false;
        }
        let now = Self::of(desired, change);
        now.action == Some(Action::Update) && now.has_secrets && now.edits.is_empty()
    }

    /// A removal may turn out needless: the value has gone, or is the default.
    fn covers(&self, now: &Self) -> bool {
        now.edits.iter().all(|(address, edit)| {
            self.edits.get(address) == Some(edit) || self.lacks_values_for(address, now)
        }) && self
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
        let is_as_reviewed =
            now.action == self.action && now.uid == self.uid && is_alike && self.outdated.is_none();
        let is_done = self.action.is_some() && now.action.is_none();
        let is_half_recreated = self.action == Some(Action::Recreate) && now.action == Some(Action::Create);
        if is_as_reviewed || is_done || is_half_recreated {
            return Ok(());
        }
        let mut error = desired.error("the plan is stale: this object has changed since it was reviewed");
        let verb = |review: &Self| review.action.map_or("leave unchanged", Action::name);
        if now.action != self.action {
            error = error.detail(format!("reviewed: {}; now: {}", verb(self), verb(&now)));
        } else if now.uid != self.uid {
            error = error.detail("another object has taken its name");
        }
        if let Some(reason) = &self.outdated {
            error = error.detail(format!("its secret values may have changed: {reason}"));
        }
        if !unseen.is_empty() {
            error =
                error.detail(format!("recreating it would now also lose {}", list_some(&unseen, MAX_SHOWN)));
        }
        Err(self.with_moved_fields(error, &now).hint("make and review a new plan").into())
    }

    /// Adds a line for each field whose edit is not the reviewed one. An object that has a secret shows no value.
    fn with_moved_fields(&self, mut error: Diagnostic, now: &Self) -> Diagnostic {
        let shown = |value: &Value| match value {
            Value::Null => "(absent)".into(),
            _ if self.has_secrets || now.has_secrets => "***".into(),
            _ => clip(&value.to_string(), 80),
        };
        let describe = |review: &Self, address| {
            review.edits.get(address).map_or("no change".into(), |(before, after)| {
                format!("{} -> {}", shown(before), shown(after))
            })
        };
        let mut moved = BTreeSet::from_iter(self.edits.keys().chain(now.edits.keys()));
        moved.retain(|address| {
            self.edits.get(*address) != now.edits.get(*address) && !self.lacks_values_for(address, now)
        });
        for address in moved.iter().copied().take(MAX_SHOWN) {
            let name = self.public_address(now.public_address(address));
            error = error.detail(match (describe(self, address), describe(now, address)) {
                // Masked, or cut off before the difference.
                (reviewed, now) if reviewed == now => format!("{name}: its live value has changed"),
                (reviewed, now) => format!("{name}: reviewed {reviewed}; now {now}"),
            });
        }
        if moved.len() > MAX_SHOWN {
            error = error.detail(format!("and {} more", moved.len() - MAX_SHOWN));
        }
        error
    }
}
