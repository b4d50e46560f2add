//! Prepares what a live object is merged with: the last-applied config, the config, and the options of the merge.

use serde_json::Value;

use super::last_applied::LastApplied;
use super::ownership::Ownership;
use super::{Desired, Mode, Planner, autoscaling, claims, gc, takeover};
use crate::base::diagnostic::list_some;
use crate::format::field_path::FieldPath;
use crate::merge::{self, AdjustedSides, CREATE_ONLY, IgnoredFields, LastAppliedDetail, Sides};
use crate::object::Object;

/// All that the merge of one live object starts from.
pub(super) struct MergeInputs {
    pub ownership: Ownership,
    /// The live object's last-applied annotation, as it was read.
    pub last_applied: LastApplied,
    /// The last-applied config with the fields that `--adopt` adds to it. It is `None` if nothing is adopted.
    pub adopted: Option<Value>,
    /// The last-applied config and the config, with the live value of each field that is to stay as it is.
    /// It is `None` if there is no such field, so that most objects need no copy.
    pub adjusted: Option<AdjustedSides>,
    pub options: merge::Options,
}

impl MergeInputs {
    pub fn new(planner: &Planner, desired: &Desired, live: &Object) -> Self {
        let last_applied = read_last_applied(planner, desired, live);
        let adopted = takeover::adopt(planner, desired, last_applied.or_null(), live);
        let our_fields = adopted.as_ref().unwrap_or(last_applied.or_null());
        let ownership = match desired.mode {
            Mode::Patch => Ownership::Ours,
            Mode::Merge | Mode::Replace => Ownership::of(live, desired.object(), planner),
        };

        // These stay as they are: the ignored fields, a tag that the run was not given, autoscaled replicas, and the
        // size of a claim that someone has grown.
        let mut adjusted = adjust_for_ignored_fields(planner, desired, our_fields, live);
        let unadjusted = || AdjustedSides::unadjusted(our_fields, desired.object());
        if let Ownership::OursWithTag(tag) = &ownership {
            let adjusted = adjusted.get_or_insert_with(unadjusted);
            keep_tag(adjusted, tag, desired.mode);
        }
        if autoscaling::keeps_live_replicas(planner, desired, last_applied.or_null(), live) {
            let adjusted = adjusted.get_or_insert_with(unadjusted);
            adjusted.keep_live(&FieldPath::keys(&["spec", "replicas"]), live);
        }
        if claims::has_been_grown(desired, last_applied.or_null(), live) {
            adjusted.get_or_insert_with(unadjusted).keep_live(&claims::size_field(), live);
        }

        let options = merge::Options {
            may_recreate: planner.options.may_recreate(desired),
            adopts: adopted.is_some(),
            last_applied_detail: trusted_detail(&last_applied, desired),
            ..base_options(desired)
        };
        Self { ownership, last_applied, adopted, adjusted, options }
    }

    /// The three sides of the merge, with the adopted fields and the adjustments.
    pub fn sides<'a>(&'a self, desired: &'a Desired, live: &'a Object) -> Sides<'a> {
        if let Some(adjusted) = &self.adjusted {
            return Sides { last_applied: &adjusted.last_applied, config: &adjusted.config, live };
        }
        let last_applied = self.adopted.as_ref().unwrap_or(self.last_applied.or_null());
        Sides { last_applied, config: desired.object(), live }
    }

    /// The config that the next last-applied annotation is to hold.
    pub fn config_to_store<'a>(&'a self, desired: &'a Desired) -> &'a Object {
        match &self.adjusted {
            Some(adjusted) => &adjusted.applied,
            None => desired.object(),
        }
    }
}

/// The options of the merge that follow from the configured object alone.
pub(super) fn base_options(desired: &Desired) -> merge::Options {
    merge::Options {
        scalable: desired.object_ref.resource.scalable,
        is_fragment: desired.mode == Mode::Patch,
        ..merge::Options::default()
    }
}

/// Reads the last-applied annotation of `live`. A patch uses none, and a damaged one counts as absent, with a warning.
fn read_last_applied(planner: &Planner, desired: &Desired, live: &Object) -> LastApplied {
    if desired.mode == Mode::Patch {
        return LastApplied::Absent;
    }
    match LastApplied::of(live) {
        Ok(last_applied) => last_applied,
        Err(cause) => {
            planner.notices.warn(format!(
                "{}: its last-applied annotation is unreadable ({cause}), so no field is removed",
                desired.object_ref
            ));
            LastApplied::Absent
        }
    }
}

/// How much the merge may conclude from the last-applied annotation.
fn trusted_detail(last_applied: &LastApplied, desired: &Desired) -> LastAppliedDetail {
    // While a field was ignored, we may have sent values that the annotation does not have.
    if let Some(last_config) = last_applied.object()
        && IgnoredFields::are_lifted(last_config, desired.object())
    {
        return LastAppliedDetail::Shape;
    }
    last_applied.detail(&desired.schema)
}

/// Gives the last-applied config and the config the live values of the ignored fields. It gives `None` if the config
/// ignores no field. `last_applied` and `live` are null for an object that does not exist.
pub(super) fn adjust_for_ignored_fields(
    planner: &Planner,
    desired: &Desired,
    last_applied: &Value,
    live: &Value,
) -> Option<AdjustedSides> {
    if desired.ignored_fields.is_empty() || desired.mode == Mode::Patch {
        return None;
    }
    let sides = Sides { last_applied, config: desired.object(), live };
    let adjusted = desired.ignored_fields.apply(&desired.schema, sides);
    if !adjusted.unapplied.is_empty() {
        planner.notices.warn(format!(
            "{}: the config's new value is not applied to {}; to apply it, take it out of {CREATE_ONLY} for one run",
            desired.object_ref,
            list_some(&adjusted.unapplied, 5)
        ));
    }
    Some(adjusted)
}

/// Has the merge keep a tag that the run was not given. A tag that we did not write stays without this, unless the
/// object is replaced.
fn keep_tag(adjusted: &mut AdjustedSides, tag: &str, mode: Mode) {
    let was_written_by_us = adjusted.last_applied["metadata"]["labels"].get(gc::TAG).is_some();
    if was_written_by_us || mode == Mode::Replace {
        gc::set_tag(&mut adjusted.config, tag);
        gc::set_tag(&mut adjusted.applied, tag);
        gc::set_tag(&mut adjusted.fresh, tag);
    }
}
