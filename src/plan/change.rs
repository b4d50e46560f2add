//! What is to become of one object.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::immutability::ImmutableChange;
use super::last_applied::{self, LastApplied};
use super::{Desired, Recreation};
use crate::base::diagnostic::Diagnostic;
use crate::merge::{self, AdjustedSides, Edit, Versions};
use crate::object::{Body, Object, Stage};

pub enum Change {
    Create(Body),
    Update(Box<Update>),
    /// The update is refused as immutable, so the object is deleted and created from the config.
    Recreate(Box<Recreation>),
    /// It exists, but cannot be read until its conversion webhook answers, which this run may bring about.
    Unread,
    /// The live object is kept only where a report needs it.
    Unchanged(Option<Object>),
}

/// What is done to an object, as reports name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Create,
    Update,
    Recreate,
    Collect,
    Delete,
    /// An update is rolled back.
    Restore,
    /// A hook.
    Run,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Recreate => "recreate",
            Self::Collect | Self::Delete => "delete",
            Self::Restore => "restore",
            Self::Run => "run",
        }
    }
}

pub struct Update {
    pub live: Object,
    pub body: Body,
    pub last_applied: LastApplied,
    /// Present if the update cannot be made.
    pub immutable_change: Option<ImmutableChange>,
    /// The refusal, if the update would take the object from another owner or lose data, and no flag allows that.
    pub(super) refusal: Option<Diagnostic>,
    /// What the server said that it would store, where we had to ask.
    pub(super) expected: Option<Object>,
    /// The record with the fields that `--adopt` adds to it.
    pub(super) adopted: Option<Value>,
    pub(super) adjusted: Option<Box<AdjustedSides>>,
    pub(super) has_current_annotations: bool,
    pub(super) may_be_noop: bool,
}

impl Change {
    pub fn action(&self) -> Option<Action> {
        match self {
            Self::Create(_) => Some(Action::Create),
            Self::Update(_) | Self::Unread => Some(Action::Update),
            Self::Recreate(_) => Some(Action::Recreate),
            Self::Unchanged(_) => None,
        }
    }

    pub fn update(&self) -> Option<&Update> {
        match self {
            Self::Update(update) => Some(update),
            Self::Recreate(recreation) => Some(&recreation.refused),
            _ => None,
        }
    }

    pub fn live(&self) -> Option<&Object> {
        match self {
            Self::Unchanged(live) => live.as_ref(),
            _ => self.update().map(|update| &update.live),
        }
    }

    /// What is sent.
    pub fn body(&self) -> Option<&Body> {
        match self {
            Self::Create(body) => Some(body),
            Self::Update(update) => Some(&update.body),
            Self::Recreate(recreation) => Some(&recreation.body),
            Self::Unchanged(_) | Self::Unread => None,
        }
    }

    /// Why, for `-v`.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Create(_) => "it does not exist",
            Self::Unchanged(_) => "unchanged",
            Self::Unread => "its conversion webhook does not answer, so it is planned later",
            Self::Recreate(_) => "the server refuses its change as immutable",
            Self::Update(update) if update.has_current_annotations => {
                "the live object differs from the config"
            }
            Self::Update(update) if matches!(update.last_applied, LastApplied::Ours(_)) => {
                "the config differs from the record"
            }
            Self::Update(_) => "it has no record of ours yet",
        }
    }
}

impl Update {
    /// What the object is to become, as far as that is known.
    pub fn outcome(&self) -> Object {
        self.expected.clone().unwrap_or_else(|| self.body.object())
    }

    /// The changes from the live object to `after`.
    pub fn edits(&self, desired: &Desired, after: &Object) -> Vec<Edit> {
        self.edits_between(desired, &self.live, after)
    }

    pub(super) fn edits_between(&self, desired: &Desired, before: &Object, after: &Object) -> Vec<Edit> {
        // The same server-owned fields on both sides, so that they make no edit.
        let [before, after] = [before, after].map(|version| {
            let mut version = content(version);
            version
                .metadata_mut()
                .insert("managedFields".into(), self.live["metadata"]["managedFields"].clone());
            version
        });
        let last_applied = self.last_applied.object();
        let versions = Versions {
            last_applied: self
                .adopted
                .as_ref()
                .or(last_applied.map(|last_applied| &last_applied.0))
                .unwrap_or(&Value::Null),
            config: desired.object(),
            before: &before,
            after: &after,
        };
        merge::edits(
            &desired.schema,
            versions,
            last_applied.is_some_and(|last_applied| {
                desired.object().is_secret() || last_applied::is_blank(last_applied, &desired.schema)
            }),
        )
    }

    /// Whether a dry run could show that there is nothing to write.
    pub fn may_be_needless(&self) -> bool {
        self.has_current_annotations
    }

    /// Whether the server might undo some of the edits, and has not been asked.
    pub fn is_unconfirmed(&self) -> bool {
        self.may_be_noop && self.expected.is_none()
    }

    /// Whether it takes a value out of a pod template, which the server or a webhook may put back.
    pub(super) fn removes_from_pod_template(&self, desired: &Desired) -> bool {
        let is_removal =
            |edit: &Edit| edit.after.is_null() && edit.address.starts_with("spec.template.spec.");
        desired.stage == Stage::Workloads && self.edits(desired, &self.body.object()).iter().any(is_removal)
    }

    /// Takes in what a dry run would store.
    pub(super) fn with_dry_run_result(mut self: Box<Self>, desired: &Desired, stored: Object) -> Change {
        if self.has_current_annotations && content(&stored) == content(&self.live) {
            return Change::Unchanged(Some(self.live));
        }
        self.expected = (self.may_be_noop || self.removes_from_pod_template(desired)).then_some(stored);
        self.immutable_change = None;
        Change::Update(self)
    }
}

/// An object without what changes on every write, and without anyone's record.
pub(super) fn content(object: &Object) -> Object {
    let mut object = object.clone();
    last_applied::remove_bookkeeping(&mut object);
    object
}
