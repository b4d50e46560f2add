//! What is to become of one object.

use serde::{Deserialize, Serialize};

use super::last_applied::LastApplied;
use super::update::Update;
use super::{Desired, Recreation};
use crate::base::diagnostic::{Diagnostic, Errors};
use crate::object::{ApiError, Body, Object};

/// What one configured object needs, with the body that is sent for it.
pub enum Change {
    Create(Body),
    Update(Box<Update>),
    /// An immutable field changes, so the object is deleted and created from the config.
    Recreate(Box<Recreation>),
    /// The object exists, but cannot be read until its conversion webhook answers, which this run may bring about.
    Unread,
    /// The object needs no write. Its live state is kept only where a report needs it.
    Unchanged(Option<Object>),
}

impl Change {
    /// The action that reports name for this change, or `None` if the object is unchanged.
    pub fn action(&self) -> Option<Action> {
        match self {
            Self::Create(_) => Some(Action::Create),
            Self::Update(_) | Self::Unread => Some(Action::Update),
            Self::Recreate(_) => Some(Action::Recreate),
            Self::Unchanged(_) => None,
        }
    }

    /// The update that this change makes, or for a recreation the update that cannot be made.
    pub fn update(&self) -> Option<&Update> {
        match self {
            Self::Update(update) => Some(update),
            Self::Recreate(recreation) => Some(&recreation.rejected_update),
            _ => None,
        }
    }

    /// The live object that this change was decided from, if the change has kept it.
    pub fn live(&self) -> Option<&Object> {
        match self {
            Self::Unchanged(live) => live.as_ref(),
            _ => self.update().map(|update| &update.live),
        }
    }

    /// The body that is sent to make this change.
    pub fn body(&self) -> Option<&Body> {
        match self {
            Self::Create(body) => Some(body),
            Self::Update(update) => Some(&update.body),
            Self::Recreate(recreation) => Some(&recreation.body),
            Self::Unchanged(_) | Self::Unread => None,
        }
    }

    /// The reason why kubemeld will not make this change, if it has one.
    pub(super) fn refusal(&self) -> Option<&Diagnostic> {
        self.update()?.refusal.as_ref()
    }

    /// Says why the object gets this change, for `-v`.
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
                "the config differs from the last-applied annotation"
            }
            Self::Update(_) => "it has no last-applied annotation of ours yet",
        }
    }

    /// Turns the server's rejection of this change into errors about the config.
    pub fn rejection(&self, desired: &Desired, error: ApiError) -> Errors {
        match self {
            Self::Update(update) => update.rejection(desired, error),
            _ => desired.rejection(error),
        }
    }
}

/// What is done to an object, as reports name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Create,
    Update,
    Recreate,
    /// The object is deleted by garbage collection.
    Collect,
    Delete,
    /// An update is rolled back.
    Restore,
    /// A hook is run.
    Run,
}

impl Action {
    /// The verb that users see for this action.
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
