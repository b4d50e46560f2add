//! How a live object stands: whether it is ready, and where it has drifted from its record.

use std::collections::BTreeMap;

use super::record::Record;
use super::{Change, Desired, Kind, Mode, Origins, Planner};
use crate::base::diagnostic::Origin;
use crate::base::notice::Notices;
use crate::format::field_path::FieldPath;
use crate::object::{ApiError, Object, Rendered, Target};
use crate::readiness::{self, Readiness};

#[derive(Clone, PartialEq)]
pub struct Standing {
    pub target: Target,
    pub state: Condition,
    /// The drifted fields, each as its path and its label, by the field managers that hold them. `None` with no record.
    pub drift: Option<BTreeMap<Vec<String>, Vec<[String; 2]>>>,
}

#[derive(Clone, PartialEq)]
pub enum Condition {
    Seen(Readiness),
    Missing,
    Unseen(String),
}

impl Standing {
    pub fn missing(target: Target) -> Self {
        Self { target, state: Condition::Missing, drift: None }
    }

    pub fn unseen(target: Target, error: &ApiError) -> Self {
        Self { target, state: Condition::Unseen(error.to_string()), drift: None }
    }

    pub fn is_well(&self) -> bool {
        self.state == Condition::Seen(Readiness::Ready) && self.drift.as_ref().is_none_or(BTreeMap::is_empty)
    }
}

impl Desired {
    /// The config that `live` was last deployed from, if its record is in the same version.
    pub fn as_recorded(live: &Object, kind: &Kind) -> Option<Self> {
        let object = Record::of(live).ok()?.config()?;
        if object.api_version() != live.api_version() {
            return None;
        }
        Some(Self::new(Rendered { object, origin: Origin::default() }, kind, Mode::Merge, None))
    }
}

impl Planner {
    /// It plans `recorded`, the object's own record, so that drift is just what `update` would undo. A Secret's record has no
    /// values, so only its `config` can tell that another writer has left one as it should be.
    pub fn standing(
        &self,
        target: Target,
        kind: &Kind,
        live: Object,
        recorded: Option<Desired>,
        config: Option<&Desired>,
    ) -> Standing {
        let criterion = recorded.as_ref().and_then(|recorded| recorded.ready_when.as_ref());
        let state = Condition::Seen(readiness::of(&kind.resource, &kind.schema, criterion, &live));
        let secret = config
            .map(Desired::object)
            .filter(|config| config.is_secret())
            .map(|config| (config, live.clone()));
        let is_as_configured = |path: &FieldPath| {
            secret.as_ref().is_some_and(|(config, live)| {
                path.lookup(config).is_some_and(|value| path.lookup(live) == Some(value))
            })
        };
        let drift = recorded.map(|desired| {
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
        Standing { target, state, drift }
    }
}
