//! The decision for one object.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::immutability::{Grounds, Refusal};
use super::record::{self, Record};
use super::{Desired, Mode, Recreation, collect};
use crate::base::diagnostic::Result;
use crate::base::notice::Notices;
use crate::merge::{self, Edit, Manner, Merged, Sides, Versions};
use crate::object::{Body, Object, Stage};

pub enum Change {
    Create(Body),
    Update(Box<Update>),
    /// The update is refused as immutable, so the object is deleted and created from the config.
    Recreate(Box<Recreation>),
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
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Recreate => "recreate",
            Self::Collect | Self::Delete => "delete",
            Self::Restore => "restore",
        }
    }
}

pub struct Update {
    pub live: Object,
    pub body: Body,
    pub record: Record,
    /// Present if the update cannot be made.
    pub refusal: Option<Refusal>,
    /// What the server said that it would store, where we had to ask.
    expected: Option<Object>,
    record_is_current: bool,
    doubtful: bool,
}

impl Change {
    pub(super) fn create(desired: &Desired, notices: &Notices) -> Self {
        Self::Create(desired.stamped(desired.fresh(), notices))
    }

    pub(super) fn decide(desired: &Desired, live: Option<Object>, notices: &Notices) -> Result<Self> {
        let Some(live) = live else { return Ok(Self::create(desired, notices)) };
        if live.is_being_deleted() {
            let error = desired.error(&format!("it is being deleted{}", live.held_by()));
            return Err(error.hint("run again once it is gone").into());
        }
        let record = if desired.mode == Mode::Patch { Ok(Record::Absent) } else { Record::of(&live) };
        let record = record.unwrap_or_else(|cause| {
            notices.warn(format!(
                "{}: its last-applied record is unreadable ({cause}), so no field is removed",
                desired.target
            ));
            Record::Absent
        });
        let config = desired.object();
        let sides =
            Sides { record: record.object().map_or(&Value::Null, |record| record), config, live: &live };
        let mut merged = match desired.mode {
            // Only the server knows which of the live fields are its own defaults.
            Mode::Replace => Merged { object: Some(desired.in_place_of(&live)), ..Merged::default() },
            _ => merge::merge(&desired.schema, desired.manner(), sides),
        };
        if let Some(planned) = &mut merged.object
            && desired.mode == Mode::Merge
        {
            Refusal::spare_settled_maps(desired, sides, &live, planned);
            merged.object.take_if(|planned| *planned == live);
        }
        let record_is_current =
            desired.mode == Mode::Patch || record.is_current(config, &desired.schema, &live);
        let refusal = match &merged.object {
            None if !live.is("", "Service") => None,
            planned => {
                Refusal::foresee(desired, sides, &live, planned.as_ref().unwrap_or(&live), merged.doubtful)
            }
        };
        if merged.object.is_none() && record_is_current && refusal.is_none() {
            return Ok(Self::Unchanged(Some(live)));
        }
        if let Some(theirs) = collect::tag_of(&live)
            .filter(|theirs| collect::tag_of(config) != Some(theirs) && desired.mode != Mode::Patch)
        {
            let ours =
                collect::tag_of(config).map_or("without a tag".into(), |tag| format!("for the tag `{tag}`"));
            notices.warn(format!(
                "{} carries the tag `{theirs}`, and is being taken over {ours}",
                desired.target
            ));
        }
        let mut planned = merged.object.unwrap_or_else(|| live.clone());
        for claim in merged.claims.iter().filter(|_| desired.mode != Mode::Patch) {
            claim.take_over(&mut planned);
        }
        if let (Some(Grounds::Ignored), Some(Value::Object(spec))) =
            (refusal.as_ref().map(|refusal| &refusal.grounds), planned.get_mut("spec"))
        {
            spec.retain(|name, _| !["clusterIP", "clusterIPs"].contains(&name.as_str()));
        }
        Ok(Self::Update(Box::new(Update {
            refusal,
            body: desired.stamped(planned, notices),
            live,
            record,
            expected: None,
            record_is_current,
            doubtful: merged.doubtful,
        })))
    }

    pub fn action(&self) -> Option<Action> {
        match self {
            Self::Create(_) => Some(Action::Create),
            Self::Update(_) => Some(Action::Update),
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

    /// What is sent.
    pub fn body(&self) -> Option<&Body> {
        match self {
            Self::Create(body) => Some(body),
            Self::Update(update) => Some(&update.body),
            Self::Recreate(recreation) => Some(&recreation.body),
            Self::Unchanged(_) => None,
        }
    }

    /// Why, for `-v`.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Create(_) => "it does not exist",
            Self::Unchanged(_) => "unchanged",
            Self::Recreate(_) => "the server refuses its change as immutable",
            Self::Update(update) if update.record_is_current => "the live object differs from the config",
            Self::Update(update) if matches!(update.record, Record::Ours(_)) => {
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
        let record = self.record.object();
        let versions = Versions {
            record: record.map_or(&Value::Null, |record| record),
            config: desired.object(),
            before: &before,
            after: &after,
        };
        merge::edits(
            &desired.schema,
            versions,
            record.is_some_and(|record| {
                desired.object().is_secret() || record::is_blank(record, &desired.schema)
            }),
        )
    }

    /// Whether a dry run could show that there is nothing to write.
    pub fn may_be_needless(&self) -> bool {
        self.record_is_current
    }

    /// Whether the server might undo some of the edits, and has not been asked.
    pub fn is_unconfirmed(&self) -> bool {
        self.doubtful && self.expected.is_none()
    }

    /// Whether it takes a value out of a pod template, which the server or a webhook may put back.
    pub(super) fn empties_part_of_a_template(&self, desired: &Desired) -> bool {
        let is_removal =
            |edit: &Edit| edit.after.is_null() && edit.address.starts_with("spec.template.spec.");
        desired.stage == Stage::Workloads && self.edits(desired, &self.body.object()).iter().any(is_removal)
    }

    /// Takes in what a dry run would store.
    pub(super) fn settle(mut self: Box<Self>, desired: &Desired, stored: Object) -> Change {
        if self.record_is_current && content(&stored) == content(&self.live) {
            return Change::Unchanged(Some(self.live));
        }
        self.expected = (self.doubtful || self.empties_part_of_a_template(desired)).then_some(stored);
        self.refusal = None;
        Change::Update(self)
    }
}

impl Desired {
    fn manner(&self) -> Manner {
        Manner { scalable: self.target.resource.scalable, is_fragment: self.mode == Mode::Patch }
    }

    /// A quick proof of "unchanged" that needs no `managedFields`. Where it fails, [`Change::decide`] tells.
    pub fn is_plainly_met_by(&self, live: &Object) -> bool {
        let config = self.object();
        let sides = Sides { record: config, config, live };
        self.mode == Mode::Merge
            && !live.is_being_deleted()
            && record::is_verbatim(live, config, &self.schema)
            && merge::merge(&self.schema, self.manner(), sides).object.is_none()
    }

    /// `object` as it is sent, with the record of this config.
    pub(super) fn stamped(&self, mut object: Object, notices: &Notices) -> Body {
        if self.mode != Mode::Patch && !record::stamp(&mut object, self.object(), &self.schema) {
            notices.warn(format!(
                "{}: it is too large to record, so fields dropped from it will stay",
                self.target
            ));
        }
        Body::of(&object)
    }
}

/// An object without what changes on every write, and without anyone's record.
pub(super) fn content(object: &Object) -> Object {
    let mut object = object.clone();
    object.remove_server_fields();
    object.remove_annotation(record::ANNOTATION);
    object.remove_annotation(record::KUBECTL_ANNOTATION);
    object
}
