//! Determines whether a live object is ready, and where it has drifted from its last-applied config.

use std::collections::BTreeMap;

use super::last_applied::LastApplied;
use super::{Change, Desired, Mode, Origins, Planner, ResolvedKind, decision};
use crate::base::diagnostic::SourceRef;
use crate::base::notice::Notices;
use crate::format::field_path::FieldPath;
use crate::object::{ApiError, Object, ObjectRef, Rendered};
use crate::readiness::{self, Readiness};

/// The drifted fields of one object, each as its path and its label, by the field managers that hold them.
type Drift = BTreeMap<Vec<String>, Vec<[String; 2]>>;

/// What `status` reports of one object.
#[derive(Clone, PartialEq)]
pub struct ObjectStatus {
    pub object_ref: ObjectRef,
    pub health: Health,
    /// The object's drift. It is `None` if there is no last-applied annotation to compare with.
    pub drift: Option<Drift>,
}

/// Whether an object exists and is ready.
#[derive(Clone, PartialEq)]
pub enum Health {
    /// The object was read, and has this readiness.
    Seen(Readiness),
    Missing,
    /// The object could not be read, for this reason.
    Unreadable(String),
}

impl ObjectStatus {
    /// Gives the config that `live` was last deployed from, if its last-applied annotation is in the same API version.
    pub fn last_applied_config(live: &Object, kind: &ResolvedKind) -> Option<Desired> {
        let object = LastApplied::of(live).ok()?.config()?;
        if object.api_version() != live.api_version() {
            return None;
        }
        let config = Rendered { object, source_ref: SourceRef::default() };
        Some(Desired::new(config, kind, Mode::Merge, None))
    }

    /// Gives the status of a live object. `last_applied` is its [`Self::last_applied_config`], and `config` is its
    /// config in this run, if the run has one.
    pub fn of_live(
        planner: &Planner,
        object_ref: ObjectRef,
        kind: &ResolvedKind,
        live: Object,
        last_applied: Option<Desired>,
        config: Option<&Desired>,
    ) -> Self {
        let criterion = last_applied.as_ref().and_then(|last_applied| last_applied.ready_when.as_ref());
        let readiness = readiness::of(&kind.resource, &kind.schema, criterion, &live);
        let drift = last_applied.map(|last_applied| find_drift(planner, &last_applied, live, config));
        Self { object_ref, health: Health::Seen(readiness), drift }
    }

    pub fn missing(object_ref: ObjectRef) -> Self {
        Self { object_ref, health: Health::Missing, drift: None }
    }

    /// Gives the status of an object that could not be read.
    pub fn unreadable(object_ref: ObjectRef, error: &ApiError) -> Self {
        Self { object_ref, health: Health::Unreadable(error.to_string()), drift: None }
    }

    /// Whether the object is ready, and has no known drift.
    pub fn is_healthy(&self) -> bool {
        self.health == Health::Seen(Readiness::Ready) && self.drift.as_ref().is_none_or(BTreeMap::is_empty)
    }
}

/// Plans the object's own last-applied config again, so that drift is just what `update` would undo.
fn find_drift(planner: &Planner, last_applied: &Desired, live: Object, config: Option<&Desired>) -> Drift {
    let quiet_planner =
        Planner { notices: Notices::default(), origins: Origins::fixed(None).into(), ..planner.clone() };
    let mut drift = Drift::new();
    let Ok(Change::Update(update)) = decision::decide(&quiet_planner, last_applied, Some(live)) else {
        return drift;
    };
    for edit in update.sent_edits(last_applied) {
        if is_secret_value_as_configured(&edit.path, &update.live, config) {
            continue;
        }
        let path_and_label = [edit.path.to_string(), edit.label()];
        if let Some(managers) = edit.drift {
            drift.entry(managers).or_default().push(path_and_label);
        }
    }
    drift
}

/// Whether a Secret has its config's value at `path`. A Secret's last-applied annotation has no values, so only the
/// config can tell that another writer has left a value as it should be.
fn is_secret_value_as_configured(path: &FieldPath, live: &Object, config: Option<&Desired>) -> bool {
    let Some(config) = config.map(Desired::object) else { return false };
    if !config.is_secret() {
        return false;
    }
    let configured = path.lookup(config);
    configured.is_some() && path.lookup(live) == configured
}
