//! From a live object to its change, before the server is asked anything.

use serde_json::Value;

use super::change::Update;
use super::immutability::{DetectedBy, ImmutableChange};
use super::last_applied::{self, LastApplied};
use super::ownership::Ownership;
use super::{Change, Desired, Mode, Planner, gc};
use crate::base::diagnostic::{Diagnostic, Result, list_some};
use crate::format::field_path::FieldPath;
use crate::format::json::entries;
use crate::merge::{
    self, AdjustedSides, CREATE_ONLY, IgnoredFields, LastAppliedDetail, Merged, Options, Sides,
};
use crate::object::origin::Origin;
use crate::object::{Body, Object, secret};

impl Planner {
    pub(super) fn create(&self, desired: &Desired) -> Change {
        Change::Create(self.new_body(desired))
    }

    pub(super) fn new_body(&self, desired: &Desired) -> Body {
        let adjusted = self.adjust_for_ignored_fields(desired, &Value::Null, &Value::Null);
        let applied = adjusted.as_ref().map_or(desired.object(), |adjusted| &adjusted.applied);
        desired.stamped(desired.fresh(), applied, self)
    }

    pub(super) fn decide(&self, desired: &Desired, live: Option<Object>) -> Result<Change> {
        let Some(live) = live else { return Ok(self.create(desired)) };
        if live.is_being_deleted() {
            let error = desired.error(&format!("it is being deleted{}", live.held_by()));
            return Err(error.hint("run again once it is gone").into());
        }
        let last_applied = self.last_applied_of(desired, &live);
        let last_config = last_applied.object().map_or(&Value::Null, |last_applied| last_applied);
        let adopted = self.adopt(desired, last_config, &live);
        let ours = adopted.as_ref().unwrap_or(last_config);
        let ownership = match desired.mode {
            Mode::Patch => Ownership::Ours,
            Mode::Merge | Mode::Replace => Ownership::of(&live, desired.object(), self),
        };
        let mut adjusted = self.adjust_for_ignored_fields(desired, ours, &live);
        let as_configured = || AdjustedSides::nothing(ours, desired.object());
        if let Ownership::OursWithTag(tag) = &ownership {
            keep_tag(tag, desired.mode, adjusted.get_or_insert_with(as_configured));
        }
        if self.keeps_live_replicas(desired, last_config, &live) {
            adjusted
                .get_or_insert_with(as_configured)
                .keep_live(&FieldPath::keys(&["spec", "replicas"]), &live);
        }
        let (sides, applied) = match &adjusted {
            Some(adjusted) => (
                Sides { last_applied: &adjusted.last_applied, config: &adjusted.config, live: &live },
                &adjusted.applied,
            ),
            None => (Sides { last_applied: ours, config: desired.object(), live: &live }, desired.object()),
        };
        let is_lifted = last_applied
            .object()
            .is_some_and(|last_applied| IgnoredFields::are_lifted(last_applied, desired.object()));
        let merge_options = Options {
            may_recreate: self.options.may_recreate(desired),
            adopts: adopted.is_some(),
            last_applied_detail: if is_lifted {
                LastAppliedDetail::Shape
            } else {
                last_applied.detail(&desired.schema)
            },
            ..desired.merge_options()
        };
        let merged = desired.merge(merge_options, sides, &live);
        let planned = merged.object.as_ref().unwrap_or(&live);
        let has_current_annotations = desired.mode == Mode::Patch
            || last_applied.is_current(applied, &desired.schema, &live)
                && secret::marks::are_noted(&live, desired.object())
                && !self.takes_from_another_origin(&live);
        let may_be_refused = merged.object.is_some() || live.is("", "Service");
        let immutable_change = may_be_refused
            .then(|| ImmutableChange::detect(desired, sides, &live, planned, merged.may_be_noop))
            .flatten();
        if merged.object.is_none() && has_current_annotations && immutable_change.is_none() {
            return Ok(Change::Unchanged(Some(live)));
        }
        let is_takeover = desired.mode == Mode::Merge && !matches!(last_applied, LastApplied::Ours(_));
        let needs_consent = match &ownership {
            Ownership::Foreign(owner) => Some(owner.refusal(desired, &live)),
            _ if is_takeover => self.check_leftovers(desired, merge_options, sides, planned).err(),
            _ => None,
        };
        let needs_consent = needs_consent.or_else(|| self.check_scale_down(desired, &live, planned));
        self.warn_of_outdated_defaults(desired, &merged);
        let mut planned = merged.object.unwrap_or_else(|| live.clone());
        for managed_path in merged.to_take_over.iter().filter(|_| desired.mode != Mode::Patch) {
            managed_path.take_over(&mut planned);
        }
        if let (Some(DetectedBy::IgnoredByServer), Some(Value::Object(spec))) = (
            immutable_change.as_ref().map(|immutable_change| &immutable_change.detected_by),
            planned.get_mut("spec"),
        ) {
            spec.retain(|name, _| !["clusterIP", "clusterIPs"].contains(&name.as_str()));
        }
        let body = desired.stamped(planned, applied, self);
        let (may_be_noop, adjusted) = (merged.may_be_noop, adjusted.map(Box::new));
        Ok(Change::Update(Box::new(Update {
            live,
            body,
            last_applied,
            immutable_change,
            refusal: needs_consent,
            adopted,
            adjusted,
            expected: None,
            has_current_annotations,
            may_be_noop,
        })))
    }

    /// Whether `--take-tag` is to put the run's origin on `live`, so that later runs need no flag.
    fn takes_from_another_origin(&self, live: &Object) -> bool {
        let theirs = self.options.take_tag.then(|| Origin::of(live)).flatten();
        theirs.is_some_and(|theirs| {
            self.noted_origin().is_some_and(|ours| !ours.repo_path.may_be(&theirs.repo_path))
        })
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

    fn last_applied_of(&self, desired: &Desired, live: &Object) -> LastApplied {
        let last_applied =
            if desired.mode == Mode::Patch { Ok(LastApplied::Absent) } else { LastApplied::of(live) };
        last_applied.unwrap_or_else(|cause| {
            self.notices.warn(format!(
                "{}: its last-applied record is unreadable ({cause}), so no field is removed",
                desired.object_ref
            ));
            LastApplied::Absent
        })
    }

    /// What the merge is to leave as it is. `None` if there is nothing.
    fn adjust_for_ignored_fields(
        &self,
        desired: &Desired,
        last_applied: &Value,
        live: &Value,
    ) -> Option<AdjustedSides> {
        if desired.ignored_fields.is_empty() || desired.mode == Mode::Patch {
            return None;
        }
        let adjusted = desired
            .ignored_fields
            .apply(&desired.schema, Sides { last_applied, config: desired.object(), live });
        if !adjusted.unapplied.is_empty() {
            self.notices.warn(format!(
                "{}: the config's new value is not applied to {}; to apply it, take it out of {CREATE_ONLY} for one run",
                desired.object_ref,
                list_some(&adjusted.unapplied, 5)
            ));
        }
        Some(adjusted)
    }

    fn warn_of_outdated_defaults(&self, desired: &Desired, merged: &Merged) {
        for field in &merged.outdated {
            self.notices.warn(format!("{}: {field} would have another default in a new object, but is immutable; set it, or pass --force", desired.object_ref));
        }
    }
}

/// Has the merge keep a tag that the run was not given. One that we did not write stays anyway, unless the object is replaced.
fn keep_tag(tag: &str, mode: Mode, adjusted: &mut AdjustedSides) {
    let was_ours = adjusted.last_applied["metadata"]["labels"].get(gc::TAG).is_some();
    if was_ours || mode == Mode::Replace {
        for version in [&mut adjusted.config, &mut adjusted.applied, &mut adjusted.fresh] {
            gc::set_tag(version, tag);
        }
    }
}

impl Desired {
    fn merge_options(&self) -> Options {
        Options {
            scalable: self.object_ref.resource.scalable,
            is_fragment: self.mode == Mode::Patch,
            ..Options::default()
        }
    }

    fn merge(&self, merge_options: Options, sides: Sides, live: &Object) -> Merged {
        if self.mode == Mode::Replace {
            // Only the server knows which of the live fields are its own defaults.
            return Merged { object: Some(self.in_place_of(sides.config, live)), ..Merged::default() };
        }
        let mut merged = merge::merge(&self.schema, merge_options, sides);
        if let Some(planned) = merged.object.as_mut().filter(|_| self.mode == Mode::Merge) {
            ImmutableChange::keep_unchanged_maps(self, sides, live, planned);
            merged.object.take_if(|planned| planned == live);
        }
        merged
    }

    /// A quick proof of "unchanged" that needs no `managedFields`. Where it fails, [`Planner::decide`] tells.
    pub fn is_plainly_met_by(&self, live: &Object) -> bool {
        let config = self.object();
        let sides = Sides { last_applied: config, config, live };
        // A Secret's annotation has no values, so it cannot show that the config's values are those last applied.
        let last_applied_detail =
            if config.is_secret() { LastAppliedDetail::Shape } else { LastAppliedDetail::Values };
        let merge_options = Options { last_applied_detail, ..self.merge_options() };
        self.mode == Mode::Merge
            && self.ignored_fields.is_empty()
            && !live.is_being_deleted()
            && last_applied::is_verbatim(live, config, &self.schema)
            && secret::marks::are_noted(live, config)
            && merge::merge(&self.schema, merge_options, sides).object.is_none()
    }

    /// `object` as it is sent, with the record of `applied`.
    pub(super) fn stamped(&self, mut object: Object, applied: &Object, planner: &Planner) -> Body {
        if self.mode != Mode::Patch {
            Origin::note(planner.noted_origin(), &mut object);
        }
        if self.mode == Mode::Patch {
            secret::marks::note_patch(&mut object, self.object());
        } else {
            secret::marks::note(&mut object, self.object());
        }
        if self.mode != Mode::Patch && !last_applied::stamp(&mut object, applied, &self.schema) {
            planner.notices.warn(format!(
                "{}: it is too large to record, so fields dropped from it will stay",
                self.object_ref
            ));
        }
        Body::of(&object)
    }
}
