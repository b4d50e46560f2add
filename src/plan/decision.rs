//! From a live object to its change, before the server is asked anything.

use serde_json::Value;

use super::change::Update;
use super::immutability::{Grounds, Refusal};
use super::record::{self, Record};
use super::{Change, Desired, Mode, Planner, collect};
use crate::base::diagnostic::Result;
use crate::merge::{self, Manner, Merged, Recall, Reservations, Reserved, Sides};
use crate::object::lineage::Lineage;
use crate::object::{Body, Object, secret};

impl Planner {
    pub(super) fn create(&self, desired: &Desired) -> Change {
        Change::Create(self.new_body(desired))
    }

    pub(super) fn new_body(&self, desired: &Desired) -> Body {
        let reserved = self.reserve(desired, &Value::Null, &Value::Null);
        let applied = reserved.as_ref().map_or(desired.object(), |reserved| &reserved.applied);
        desired.stamped(desired.fresh(), applied, self)
    }

    pub(super) fn decide(&self, desired: &Desired, live: Option<Object>) -> Result<Change> {
        let Some(live) = live else { return Ok(self.create(desired)) };
        if live.is_being_deleted() {
            let error = desired.error(&format!("it is being deleted{}", live.held_by()));
            return Err(error.hint("run again once it is gone").into());
        }
        let record = self.record_of(desired, &live);
        let recorded = record.object().map_or(&Value::Null, |record| record);
        let adopted = self.adopt(desired, recorded, &live);
        let ours = adopted.as_ref().unwrap_or(recorded);
        let reserved = self.reserve(desired, ours, &live);
        let (sides, applied) = match &reserved {
            Some(reserved) => {
                (Sides { record: &reserved.record, config: &reserved.config, live: &live }, &reserved.applied)
            }
            None => (Sides { record: ours, config: desired.object(), live: &live }, desired.object()),
        };
        let is_lifted =
            record.object().is_some_and(|record| Reservations::are_lifted(record, desired.object()));
        let manner = Manner {
            may_recreate: self.policy.may_recreate(desired),
            adopts: adopted.is_some(),
            record: if is_lifted { Recall::Shape } else { record.recall(&desired.schema) },
            ..desired.manner()
        };
        let merged = desired.merge(manner, sides, &live);
        let planned = merged.object.as_ref().unwrap_or(&live);
        let record_is_current =
            desired.mode == Mode::Patch || record.is_current(applied, &desired.schema, &live);
        let may_be_refused = merged.object.is_some() || live.is("", "Service");
        let refusal = may_be_refused
            .then(|| Refusal::foresee(desired, sides, &live, planned, merged.doubtful))
            .flatten();
        if merged.object.is_none() && record_is_current && refusal.is_none() {
            return Ok(Change::Unchanged(Some(live)));
        }
        if desired.mode == Mode::Merge && !matches!(record, Record::Ours(_)) {
            self.warn_of_leftovers(desired, manner, sides, planned);
        }
        self.warn_of_surprises(desired, &live, &merged);
        let mut planned = merged.object.unwrap_or_else(|| live.clone());
        for claim in merged.claims.iter().filter(|_| desired.mode != Mode::Patch) {
            claim.take_over(&mut planned);
        }
        if let (Some(Grounds::Ignored), Some(Value::Object(spec))) =
            (refusal.as_ref().map(|refusal| &refusal.grounds), planned.get_mut("spec"))
        {
            spec.retain(|name, _| !["clusterIP", "clusterIPs"].contains(&name.as_str()));
        }
        let body = desired.stamped(planned, applied, self);
        let (doubtful, reserved) = (merged.doubtful, reserved.map(Box::new));
        Ok(Change::Update(Box::new(Update {
            live,
            body,
            record,
            refusal,
            adopted,
            reserved,
            expected: None,
            record_is_current,
            doubtful,
        })))
    }

    fn record_of(&self, desired: &Desired, live: &Object) -> Record {
        let record = if desired.mode == Mode::Patch { Ok(Record::Absent) } else { Record::of(live) };
        record.unwrap_or_else(|cause| {
            self.notices.warn(format!(
                "{}: its last-applied record is unreadable ({cause}), so no field is removed",
                desired.target
            ));
            Record::Absent
        })
    }

    fn reserve(&self, desired: &Desired, record: &Value, live: &Value) -> Option<Reserved> {
        if desired.reservations.is_empty() || desired.mode == Mode::Patch {
            return None;
        }
        let reserved =
            desired.reservations.apply(&desired.schema, Sides { record, config: desired.object(), live });
        for warning in &reserved.idle {
            self.notices.warn(format!("{}: {warning}", desired.target));
        }
        Some(reserved)
    }

    fn warn_of_surprises(&self, desired: &Desired, live: &Object, merged: &Merged) {
        let (target, tag) = (&desired.target, collect::tag_of(desired.object()));
        if let Some(theirs) =
            collect::tag_of(live).filter(|theirs| tag != Some(theirs) && desired.mode != Mode::Patch)
        {
            let ours = tag.map_or("without a tag".into(), |tag| format!("for the tag `{tag}`"));
            self.notices.warn(format!("{target} carries the tag `{theirs}`, and is being taken over {ours}"));
        }
        for field in &merged.outdated {
            self.notices.warn(format!("{target}: {field} would have another default in a new object, but is immutable; set it, or pass --force"));
        }
    }
}

impl Desired {
    fn manner(&self) -> Manner {
        Manner {
            scalable: self.target.resource.scalable,
            is_fragment: self.mode == Mode::Patch,
            ..Manner::default()
        }
    }

    fn merge(&self, manner: Manner, sides: Sides, live: &Object) -> Merged {
        if self.mode == Mode::Replace {
            // Only the server knows which of the live fields are its own defaults.
            return Merged { object: Some(self.in_place_of(sides.config, live)), ..Merged::default() };
        }
        let mut merged = merge::merge(&self.schema, manner, sides);
        if let Some(planned) = merged.object.as_mut().filter(|_| self.mode == Mode::Merge) {
            Refusal::spare_settled_maps(self, sides, live, planned);
            merged.object.take_if(|planned| planned == live);
        }
        merged
    }

    /// A quick proof of "unchanged" that needs no `managedFields`. Where it fails, [`Planner::decide`] tells.
    pub fn is_plainly_met_by(&self, live: &Object) -> bool {
        let config = self.object();
        let sides = Sides { record: config, config, live };
        self.mode == Mode::Merge
            && self.reservations.is_empty()
            && !live.is_being_deleted()
            && record::is_verbatim(live, config, &self.schema)
            && merge::merge(&self.schema, self.manner(), sides).object.is_none()
    }

    /// `object` as it is sent, with the record of `applied`.
    pub(super) fn stamped(
        &self,
        mut object: Object,
        applied: &Object,
        Planner { policy, notices, .. }: &Planner,
    ) -> Body {
        if self.mode != Mode::Patch {
            Lineage::note(policy.noted_lineage(), &mut object);
        }
        secret::marks::note(&mut object, self.object());
        if self.mode != Mode::Patch && !record::stamp(&mut object, applied, &self.schema) {
            notices.warn(format!(
                "{}: it is too large to record, so fields dropped from it will stay",
                self.target
            ));
        }
        Body::of(&object)
    }
}
