//! From a live object to its change, before the server is asked anything.

use serde_json::Value;

use super::change::Update;
use super::immutability::{Grounds, Refusal};
use super::ownership::Ownership;
use super::record::{self, Record};
use super::{Change, Desired, Mode, Planner, collect};
use crate::base::diagnostic::{Diagnostic, Result, list_some};
use crate::format::field_path::FieldPath;
use crate::format::json::entries;
use crate::merge::{self, CREATE_ONLY, Manner, Merged, Recall, Reservations, Reserved, Sides};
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
        let ownership = match desired.mode {
            Mode::Patch => Ownership::Ours,
            Mode::Merge | Mode::Replace => Ownership::of(&live, desired.object(), self),
        };
        let mut reserved = self.reserve(desired, ours, &live);
        let as_configured = || Reserved::nothing(ours, desired.object());
        if let Ownership::OursWithTag(tag) = &ownership {
            keep_tag(tag, desired.mode, reserved.get_or_insert_with(as_configured));
        }
        if self.leaves_replicas(desired, recorded, &live) {
            reserved
                .get_or_insert_with(as_configured)
                .keep_live(&FieldPath::keys(&["spec", "replicas"]), &live);
        }
        let (sides, applied) = match &reserved {
            Some(reserved) => {
                (Sides { record: &reserved.record, config: &reserved.config, live: &live }, &reserved.applied)
            }
            None => (Sides { record: ours, config: desired.object(), live: &live }, desired.object()),
        };
        let is_lifted =
            record.object().is_some_and(|record| Reservations::are_lifted(record, desired.object()));
        let manner = Manner {
            may_recreate: self.options.may_recreate(desired),
            adopts: adopted.is_some(),
            record: if is_lifted { Recall::Shape } else { record.recall(&desired.schema) },
            ..desired.manner()
        };
        let merged = desired.merge(manner, sides, &live);
        let planned = merged.object.as_ref().unwrap_or(&live);
        let record_is_current = desired.mode == Mode::Patch
            || record.is_current(applied, &desired.schema, &live)
                && secret::marks::are_noted(&live, desired.object())
                && !self.takes_from_another_origin(&live);
        let may_be_refused = merged.object.is_some() || live.is("", "Service");
        let refusal = may_be_refused
            .then(|| Refusal::foresee(desired, sides, &live, planned, merged.doubtful))
            .flatten();
        if merged.object.is_none() && record_is_current && refusal.is_none() {
            return Ok(Change::Unchanged(Some(live)));
        }
        let is_takeover = desired.mode == Mode::Merge && !matches!(record, Record::Ours(_));
        let needs_consent = match &ownership {
            Ownership::Foreign(owner) => Some(owner.refusal(desired, &live)),
            _ if is_takeover => self.check_leftovers(desired, manner, sides, planned).err(),
            _ => None,
        };
        let needs_consent = needs_consent.or_else(|| self.check_scale_down(desired, &live, planned));
        self.warn_of_outdated_defaults(desired, &merged);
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
            needs_consent,
            adopted,
            reserved,
            expected: None,
            record_is_current,
            doubtful,
        })))
    }

    /// Whether `--take-tag` is to put the run's origin on `live`, so that later runs need no flag.
    fn takes_from_another_origin(&self, live: &Object) -> bool {
        let theirs = self.options.take_tag.then(|| Lineage::of(live)).flatten();
        theirs.is_some_and(|theirs| self.noted_origin().is_some_and(|ours| !ours.home.may_be(&theirs.home)))
    }

    /// Refuses to scale down a StatefulSet that deletes the claims of the pods that go.
    fn check_scale_down(&self, desired: &Desired, live: &Object, planned: &Object) -> Option<Diagnostic> {
        let spec = &planned["spec"];
        let deletes_claims = planned.is("apps", "StatefulSet")
            && spec["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete"
            && !entries(&spec["volumeClaimTemplates"]).is_empty();
        let before = live["spec"]["replicas"].as_u64()?;
        let after = spec["replicas"].as_u64()?;
        if !deletes_claims || after >= before || self.options.allow_data_loss {
            return None;
        }
        let error = desired
            .error(&format!("scaling it from {before} to {after} deletes the claims of the pods that go"));
        Some(error.hint("keep the count, or pass --allow-data-loss"))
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

    /// What the merge is to leave as it is. `None` if there is nothing.
    fn reserve(&self, desired: &Desired, record: &Value, live: &Value) -> Option<Reserved> {
        if desired.reservations.is_empty() || desired.mode == Mode::Patch {
            return None;
        }
        let reserved =
            desired.reservations.apply(&desired.schema, Sides { record, config: desired.object(), live });
        if !reserved.unapplied.is_empty() {
            self.notices.warn(format!(
                "{}: the config's new value is not applied to {}; to apply it, take it out of {CREATE_ONLY} for one run",
                desired.target,
                list_some(&reserved.unapplied, 5)
            ));
        }
        Some(reserved)
    }

    fn warn_of_outdated_defaults(&self, desired: &Desired, merged: &Merged) {
        for field in &merged.outdated {
            self.notices.warn(format!("{}: {field} would have another default in a new object, but is immutable; set it, or pass --force", desired.target));
        }
    }
}

/// Has the merge keep a tag that the run was not given. One that we did not write stays anyway, unless the object is replaced.
fn keep_tag(tag: &str, mode: Mode, reserved: &mut Reserved) {
    let was_ours = reserved.record["metadata"]["labels"].get(collect::TAG).is_some();
    if was_ours || mode == Mode::Replace {
        for version in [&mut reserved.config, &mut reserved.applied, &mut reserved.fresh] {
            collect::set_tag(version, tag);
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
        // A Secret's annotation has no values, so it cannot show that the config's values are those last applied.
        let record = if config.is_secret() { Recall::Shape } else { Recall::Values };
        let manner = Manner { record, ..self.manner() };
        self.mode == Mode::Merge
            && self.reservations.is_empty()
            && !live.is_being_deleted()
            && record::is_verbatim(live, config, &self.schema)
            && secret::marks::are_noted(live, config)
            && merge::merge(&self.schema, manner, sides).object.is_none()
    }

    /// `object` as it is sent, with the record of `applied`.
    pub(super) fn stamped(&self, mut object: Object, applied: &Object, planner: &Planner) -> Body {
        if self.mode != Mode::Patch {
            Lineage::note(planner.noted_origin(), &mut object);
        }
        if self.mode == Mode::Patch {
            secret::marks::note_patch(&mut object, self.object());
        } else {
            secret::marks::note(&mut object, self.object());
        }
        if self.mode != Mode::Patch && !record::stamp(&mut object, applied, &self.schema) {
            planner.notices.warn(format!(
                "{}: it is too large to record, so fields dropped from it will stay",
                self.target
            ));
        }
        Body::of(&object)
    }
}
