//! Determines whether a live object is ready, and where it has drifted from its last-applied config.

use std::collections::BTreeMap;

use super::hooks::HookStates;
use super::last_applied::{self, LastApplied};
use super::{Change, Desired, Mode, Planner, ResolvedKind, decision};
use crate::base::diagnostic::SourceRef;
use crate::format::field_path::FieldPath;
use crate::format::json::entries;
use crate::merge::{self, Versions};
use crate::object::{ApiError, Object, ObjectRef, Rendered, managers};
use crate::readiness::{self, Readiness};

/// Some fields of one object, each as its path and its label, by the field managers that hold them.
pub type Fields = BTreeMap<Vec<String>, Vec<[String; 2]>>;

/// What `status` reports of one object.
#[derive(Clone, PartialEq)]
pub struct ObjectStatus {
    pub object_ref: ObjectRef,
    pub health: Health,
    /// The object's drift. It is `None` if there is no last-applied annotation to compare with.
    pub drift: Option<Fields>,
    /// The fields that a person has added with kubectl. `update` leaves those, so they are no drift.
    pub additions: Fields,
    /// What the pods and the events of an object that is not ready say.
    pub causes: Vec<String>,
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
        let additions =
            last_applied.iter().flat_map(|last_applied| find_additions(last_applied, &live)).collect();
        let drift = last_applied.map(|last_applied| find_drift(planner, &last_applied, live, config));
        let mut status =
            Self { object_ref, health: Health::Seen(readiness), drift, additions, causes: Vec::new() };
        status.take_drift_out_of_additions();
        status
    }

    /// An entry that someone has added to an atomic map is drift, since `update` removes it.
    fn take_drift_out_of_additions(&mut self) {
        let drifted = Vec::from_iter(self.drift.iter().flat_map(Fields::values).flatten());
        for fields in self.additions.values_mut() {
            fields.retain(|field| !drifted.contains(&field));
        }
        self.additions.retain(|_, fields| !fields.is_empty());
    }

    /// Gives the status of a hook state, which says that the deploy is not finished.
    pub fn of_hook_state(object_ref: ObjectRef, live: &Object) -> Self {
        let event = HookStates::pending_hooks(live).event();
        let reason = format!("the {event} hooks have not succeeded yet, and the next run repeats them");
        Self {
            health: Health::Seen(Readiness::Pending(reason)),
            drift: Some(Fields::new()),
            ..Self::missing(object_ref)
        }
    }

    pub fn missing(object_ref: ObjectRef) -> Self {
        Self {
            object_ref,
            health: Health::Missing,
            drift: None,
            additions: Fields::new(),
            causes: Vec::new(),
        }
    }

    /// Gives the status of an object that could not be read.
    pub fn unreadable(object_ref: ObjectRef, error: &ApiError) -> Self {
        Self { health: Health::Unreadable(error.to_string()), ..Self::missing(object_ref) }
    }

    /// Whether the object is ready, and has no known drift.
    pub fn is_healthy(&self) -> bool {
        self.health == Health::Seen(Readiness::Ready) && self.drift.as_ref().is_none_or(BTreeMap::is_empty)
    }
}

/// Plans the object's own last-applied config again, so that drift is just what `update` would undo.
fn find_drift(planner: &Planner, last_applied: &Desired, live: Object, config: Option<&Desired>) -> Fields {
    let mut drift = Fields::new();
    let Ok(Change::Update(update)) = decision::decide(&planner.quiet(), last_applied, Some(live)) else {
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

/// Finds the fields of `live` that its last-applied config lacks, and that a person has set with kubectl.
fn find_additions(last_applied: &Desired, live: &Object) -> Fields {
    let mut additions = Fields::new();
    let mut before = last_applied::without_bookkeeping(live);
    let managed_fields = &live["metadata"]["managedFields"];
    let is_by_hand = |manager: &str| {
        entries(managed_fields)
            .iter()
            .any(|entry| entry["manager"] == manager && managers::is_edit_by_hand(entry))
    };
    let config = last_applied.object();
    let mut after = last_applied.fresh();
    for side in [&mut before, &mut after] {
        side.metadata_mut().insert("managedFields".into(), managed_fields.clone());
    }
    let versions = Versions { last_applied: config, config, before: &before, after: &after };
    for edit in merge::edits(&last_applied.schema, versions, false) {
        let mut managers = edit.drift.clone().unwrap_or_default();
        managers.retain(|manager| is_by_hand(manager));
        if edit.after.is_null() && !managers.is_empty() {
            additions.entry(managers).or_default().push([edit.path.to_string(), edit.label()]);
        }
    }
    additions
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
