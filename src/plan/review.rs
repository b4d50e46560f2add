//! Remembers a change as a person has reviewed it, so that no other change is applied in its place.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Action, Change, Desired};
use crate::base::diagnostic::{Diagnostic, Result, clip, list_some};
use crate::merge::{Edit, IGNORE_DRIFT};
use crate::object::Object;
use crate::object::secret::{self, SecretFields};

/// How many fields an error about a stale plan names.
const MAX_SHOWN: usize = 10;

/// The change to one object, as it was reviewed. A saved plan stores this value.
///
/// An edit is known by its address, which is its path with list entries named by their keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    /// The reviewed action, or `None` for an unchanged object.
    action: Option<Action>,
    /// The UID of the object that a recreation deletes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    uid: Option<String>,
    /// The value before and the value after each edit, by its address.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    edits: BTreeMap<String, (Value, Value)>,
    /// The addresses of the edits that a saved plan has no values for, since a value may be secret.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    concealed: BTreeSet<String>,
    /// The addresses of what others have added to an object that is recreated. With `None`, no loss is checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    losses: Option<BTreeSet<String>>,
    /// Whether only the action must stay the same, and the edits may differ.
    #[serde(skip)]
    is_loose: bool,
    /// The edits that may have a secret value, by their addresses in `edits`.
    #[serde(skip)]
    secret_edits: BTreeMap<String, SecretEdit>,
    /// Whether the config or the live object has any secret value.
    #[serde(skip)]
    has_secrets: bool,
    /// Why the secret values that a saved plan does not hold may have changed.
    #[serde(skip)]
    outdated: Option<String>,
}

/// The names by which an edit that may have a secret value can be shown and saved.
#[derive(Clone, Debug, PartialEq)]
struct SecretEdit {
    /// The edit's address, with no value in it.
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
        let secret_fields = SecretFields::of(desired.object(), change.live().unwrap_or(&Object::default()));
        let mut review = Self {
            action: change.action(),
            uid: None,
            edits: BTreeMap::new(),
            concealed: BTreeSet::new(),
            losses: None,
            is_loose: false,
            secret_edits: BTreeMap::new(),
            has_secrets: !secret_fields.is_empty(),
            outdated: None,
        };
        if let Some(update) = change.update() {
            for edit in update.sent_edits(desired) {
                if secret_fields.include(&edit.path) {
                    review.secret_edits.insert(edit.address.clone(), SecretEdit::of(&edit));
                }
                review.edits.insert(edit.address, (edit.before, edit.after));
            }
        }
        if let Change::Recreate(recreation) = change {
            review.uid = Some(recreation.rejected_update.live.metadata("uid").into());
            let losses = recreation.losses(desired);
            review.losses = Some(losses.into_iter().map(|edit| edit.address).collect());
        }
        review
    }

    /// Lets the edits differ from the reviewed ones. An object that was reviewed in another API version may have
    /// other fields.
    pub fn loosen(&mut self) {
        self.is_loose = true;
    }

    /// Drops the values of each edit that may have a secret one, for saving. It gives the names of their fields.
    pub fn conceal(&mut self) -> BTreeSet<String> {
        let mut fields = BTreeSet::new();
        for (address, secret) in std::mem::take(&mut self.secret_edits) {
            self.edits.remove(&address);
            self.concealed.insert(secret.address);
            fields.insert(secret.field);
        }
        fields
    }

    /// Notes why the object's secret values may have changed. With a `reason`, the review is stale unless its change
    /// has been made already.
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

    /// Whether the edit that `now` has at `address` is one whose values this review has concealed.
    fn lacks_values_for(&self, address: &str, now: &Self) -> bool {
        self.concealed.contains(now.public_address(address))
    }

    /// Gives `address` without any secret value that it holds.
    fn public_address<'a>(&'a self, address: &'a str) -> &'a str {
        self.secret_edits.get(address).map_or(address, |secret| &secret.address)
    }

    /// Whether an object that was to stay unchanged would get nothing but a new last-applied annotation.
    ///
    /// A saved plan puts the live value in place of a secret one under `ignore-drift`, which changes the digest of that
    /// value in the annotation.
    pub fn is_unchanged_but_for_a_digest(&self, desired: &Desired, change: &Change) -> bool {
        if self.action.is_some() || desired.object().annotation(IGNORE_DRIFT).is_none() {
            return false;
        }
        let now = Self::of(desired, change);
        now.action == Some(Action::Update) && now.has_secrets && now.edits.is_empty()
    }

    /// Succeeds if `change` is the reviewed one, or what is left of that after a previous attempt.
    pub fn check(&self, desired: &Desired, change: &Change) -> Result<()> {
        let now = Self::of(desired, change);
        let is_done = self.action.is_some() && now.action.is_none();
        let is_half_recreated = self.action == Some(Action::Recreate) && now.action == Some(Action::Create);
        if is_done || is_half_recreated || self.matches(&now) {
            return Ok(());
        }
        Err(self.stale_error(desired, &now).into())
    }

    /// Whether `now` is the change that was reviewed.
    fn matches(&self, now: &Self) -> bool {
        if now.action != self.action || now.uid != self.uid || self.outdated.is_some() {
            return false;
        }
        self.is_loose || (self.has_same_edits(now) && self.new_losses(now).is_empty())
    }

    /// Whether `now` makes the reviewed edits, and no others.
    fn has_same_edits(&self, now: &Self) -> bool {
        for (address, edit) in &now.edits {
            if self.edits.get(address) != Some(edit) && !self.lacks_values_for(address, now) {
                return false;
            }
        }
        for (address, (_, after)) in &self.edits {
            // A removal may turn out needless: the value has gone, or is the default.
            let is_removal = after.is_null();
            if !is_removal && !now.edits.contains_key(address) {
                return false;
            }
        }
        true
    }

    /// Lists what the recreation `now` would lose, beyond what the reviewed one would.
    fn new_losses(&self, now: &Self) -> Vec<String> {
        match (&self.losses, &now.losses) {
            (Some(reviewed), Some(now)) => now.difference(reviewed).cloned().collect(),
            _ => Vec::new(),
        }
    }

    /// Makes the error that says how `now` differs from the reviewed change.
    fn stale_error(&self, desired: &Desired, now: &Self) -> Diagnostic {
        let mut error = desired.error("the plan is stale: this object has changed since it was reviewed");
        if now.action != self.action {
            error = error.detail(format!("reviewed: {}; now: {}", self.verb(), now.verb()));
        } else if now.uid != self.uid {
            error = error.detail("another object has taken its name");
        }
        if let Some(reason) = &self.outdated {
            error = error.detail(format!("its secret values may have changed: {reason}"));
        }
        let new_losses = self.new_losses(now);
        if !new_losses.is_empty() {
            let names = list_some(&new_losses, MAX_SHOWN);
            error = error.detail(format!("recreating it would now also lose {names}"));
        }
        self.with_differing_edits(error, now).hint("make and review a new plan")
    }

    fn verb(&self) -> &'static str {
        self.action.map_or("leave unchanged", Action::name)
    }

    /// Adds a line for each field whose edit is not the reviewed one. An object that has a secret shows no value.
    fn with_differing_edits(&self, mut error: Diagnostic, now: &Self) -> Diagnostic {
        let mut differing = BTreeSet::new();
        for address in self.edits.keys().chain(now.edits.keys()) {
            if self.edits.get(address) != now.edits.get(address) && !self.lacks_values_for(address, now) {
                differing.insert(address);
            }
        }
        let masks_values = self.has_secrets || now.has_secrets;
        for address in differing.iter().take(MAX_SHOWN) {
            let name = self.public_address(now.public_address(address));
            let reviewed = self.describe_edit(address, masks_values);
            let current = now.describe_edit(address, masks_values);
            // The two read alike if they are masked, or cut off before the difference.
            if reviewed == current {
                error = error.detail(format!("{name}: its live value has changed"));
            } else {
                error = error.detail(format!("{name}: reviewed {reviewed}; now {current}"));
            }
        }
        if differing.len() > MAX_SHOWN {
            error = error.detail(format!("and {} more", differing.len() - MAX_SHOWN));
        }
        error
    }

    fn describe_edit(&self, address: &str, masks_values: bool) -> String {
        let Some((before, after)) = self.edits.get(address) else { return "no change".into() };
        format!("{} -> {}", describe_value(before, masks_values), describe_value(after, masks_values))
    }
}

fn describe_value(value: &Value, is_masked: bool) -> String {
    if value.is_null() {
        "(absent)".into()
    } else if is_masked {
        "***".into()
    } else {
        clip(&value.to_string(), 80)
    }
}
