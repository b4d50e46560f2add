//! How a live object stands: whether it is ready, and where it has drifted from its record.

use std::collections::BTreeMap;

use super::last_applied::LastApplied;
use super::{Change, Desired, Mode, Origins, Planner, ResolvedKind};
use crate::base::diagnostic::SourceRef;
use crate::base::notice::Notices;
use crate::format::field_path::FieldPath;
use crate::object::{ApiError, Object, ObjectRef, Rendered};
use crate::readiness::{self, Readiness};

#[derive(Clone, PartialEq)]
pub struct ObjectStatus {
    pub object_ref: ObjectRef,
    pub health: Health,
    /// The drifted fields, each as its path and its label, by the field managers that hold them. `None` with no record.
    pub drift: Option<BTreeMap<Vec<String>, Vec<[String; 2]>>>,
}

#[derive(Clone, PartialEq)]
pub enum Health {
    Seen(Readiness),
    Missing,
    Unseen(String),
}

impl ObjectStatus {
    pub fn missing(object_ref: ObjectRef) -> Self {
        Self { object_ref, health: Health::Missing, drift: None }
    }

    pub fn unseen(object_ref: ObjectRef, error: &ApiError) -> Self {
        Self { object_ref, health: Health::Unseen(error.to_string()), drift: None }
    }

    pub fn is_healthy(&self) -> bool {
        self.health == Health::Seen(Readiness::Ready) && self.drift.as_ref().is_none_or(BTreeMap::is_empty)
    }
}

impl Desired {
    /// The config that `live` was last deployed from, if its record is in the same version.
    pub fn as_last_applied(live: &Object, kind: &ResolvedKind) -> Option<Self> {
        let object = LastApplied::of(live).ok()?.config()?;
        if object.api_version() != live.api_version() {
            return None;
        }
        Some(Self::new(Rendered { object, source_ref: SourceRef::default() }, kind, Mode::Merge, None))
    }
}

impl Planner {
    /// It plans `recorded`, the object's own record, so that drift is just what `update` would undo. A Secret's record has no
    /// values, so only its `config` can tell that another writer has left one as it should be.
    pub fn status(
        &self,
        object_ref: ObjectRef,
        kind: &ResolvedKind,
        live: Object,
        last_config: Option<Desired>,
        config: Option<&Desired>,
    ) -> ObjectStatus {
        let criterion = last_config.as_ref().and_then(|last_config| last_config.ready_when.as_ref());
        let health = Health::Seen(readiness::of(&kind.resource, &kind.schema, criterion, &live));
        let secret = config
            .map(Desired::object)
            .filter(|config| config.is_secret())
            .map(|config| (config, live.clone()));
        let is_as_configured = |path: &FieldPath| {
            secret.as_ref().is_some_and(|(config, live)| {
                path.lookup(config).is_some_and(|value| path.lookup(live) == Some(value))
            })
        };
        let drift = last_config.map(|desired| {
            let (mut drift, quiet) = (
                BTreeMap::<_, Vec<_>>::new(),
                Self { notices: Notices::default(), origins: Origins::fixed(None).into(), ..self.clone() },
            );
            if let Ok(Change::Update(update)) = quiet.decide(&desired, Some(live)) {
                for edit in update.edits(&desired, &update.body.object()) {
                    let names = [edit.path.to_string(), edit.label()];
                    if let Some(managers) = edit.drift.filter(|_| !is_as_configured(&edit.path)) {
                        drift.entry(managers).or_default().push(names);
                    }
                }
            }
            drift
        });
        ObjectStatus { object_ref, health, drift }
    }
}
