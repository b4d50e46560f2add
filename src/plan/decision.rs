//! Merges one configured object with its live state, before the server is asked anything. Start with [`decide`].

use serde_json::Value;

use super::immutability::{self, ImmutableChange};
use super::last_applied::{self, LastApplied};
use super::merge_inputs::{self, MergeInputs};
use super::ownership::Ownership;
use super::restart::USED_DATA;
use super::update::Update;
use super::{Change, Desired, Mode, Planner, body, claims, replace_body, takeover};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::format::json::entries;
use crate::merge::{self, LastAppliedDetail, Merged, Sides};
use crate::object::origin::Origin;
use crate::object::{Object, secret};

/// Decides whether an object is to be created, updated or left unchanged. `live` is `None` if it does not exist.
///
/// An update is a three-way merge of the last-applied config, the config and the live object: what the config has is
/// set, what only the last-applied config has is removed, and the rest of the live object stays. `docs/reference/merge.md` has
/// the rules. The [`Planner`] may then send the update as a server dry run, and drop it or make it a recreation.
pub(super) fn decide(planner: &Planner, desired: &Desired, live: Option<Object>) -> Result<Change> {
    let Some(live) = live else {
        return Ok(Change::Create(body::for_create(planner, desired)));
    };
    if live.is_being_deleted() {
        let error = desired.error(&format!("it is being deleted{}", live.finalizers_clause()));
        return Err(error.hint("run again once it is gone").into());
    }

    // 1. Read the last-applied annotation, and add to it the fields that `--adopt` counts as ours. Give it and the
    //    config the live value of each field that is left to others, so that the merge finds nothing to do there.
    let inputs = MergeInputs::new(planner, desired, &live);

    // 2. Merge. `merged.object` is `None` if the live object satisfies the config already.
    let mut merged = merge_into_live(desired, &inputs, &live);
    planner.restarts.add_to_merge(desired, &live, &mut merged.object);
    claims::warn_if_grown(planner, desired, inputs.last_applied.or_null(), &live);

    // 3. Stop here if there is nothing to write: no field changes, and neither do our annotations.
    let has_current_annotations = has_current_annotations(planner, desired, &inputs, &live)
        && merged
            .object
            .as_ref()
            .is_none_or(|object| object.annotation(USED_DATA) == live.annotation(USED_DATA));
    let immutable_change = find_immutable_change(desired, &inputs, &live, &merged);
    if merged.object.is_none() && has_current_annotations && immutable_change.is_none() {
        return Ok(Change::Unchanged(Some(live)));
    }

    // 4. Look for harm that the update would do. A refused update stays in the plan, so that `diff` can show it.
    let refusal = find_refusal(planner, desired, &inputs, &live, &merged);

    // 5. Make the body of the PUT: the merged object, with a new last-applied annotation.
    let may_be_noop = merged.may_be_noop;
    let object = object_to_send(desired, &live, merged, immutable_change.as_ref());
    let body = body::with_annotations(planner, desired, object, inputs.config_to_store(desired));

    Ok(Change::Update(Box::new(Update {
        live,
        body,
        last_applied: inputs.last_applied,
        immutable_change,
        refusal,
        adopted: inputs.adopted,
        adjusted: inputs.adjusted.map(Box::new),
        expected: None,
        has_current_annotations,
        may_be_noop,
    })))
}

/// Whether `live` was last applied from this very config, and still satisfies it.
///
/// This is a shortcut past [`decide`] that needs no `managedFields`. An object that fails it may still be unchanged.
pub(super) fn is_as_last_applied(desired: &Desired, live: &Object) -> bool {
    if desired.mode != Mode::Merge || !desired.ignored_fields.is_empty() || live.is_being_deleted() {
        return false;
    }
    let config = desired.object();
    if !last_applied::is_verbatim(live, config, &desired.schema)
        || !secret::marks::are_annotated(live, config)
    {
        return false;
    }
    // A Secret's annotation has no values, so it cannot show that the config's values are those last applied.
    let last_applied_detail =
        if config.is_secret() { LastAppliedDetail::Shape } else { LastAppliedDetail::Values };
    let options = merge::Options { last_applied_detail, ..merge_inputs::base_options(desired) };
    let sides = Sides { last_applied: config, config, live };
    merge::merge(&desired.schema, options, sides).object.is_none()
}

/// Whether the last-applied annotation of `live` is ours, and holds another config than `desired`.
pub(super) fn has_another_config(planner: &Planner, desired: &Desired, live: &Object) -> bool {
    if desired.mode == Mode::Patch || last_applied::is_verbatim(live, desired.object(), &desired.schema) {
        return false;
    }
    let inputs = MergeInputs::new(planner, desired, live);
    matches!(inputs.last_applied, LastApplied::Ours(_))
        && !inputs.last_applied.is_current(inputs.config_to_store(desired), &desired.schema, live)
}

/// Works out what the live object is to become.
fn merge_into_live(desired: &Desired, inputs: &MergeInputs, live: &Object) -> Merged {
    let sides = inputs.sides(desired, live);
    match desired.mode {
        Mode::Merge => {
            let mut merged = merge::merge(&desired.schema, inputs.options, sides);
            if let Some(planned) = &mut merged.object {
                immutability::keep_filled_in_fields(desired, sides, live, planned);
                if planned == live {
                    merged.object = None;
                }
            }
            merged
        }
        Mode::Patch => merge::merge(&desired.schema, inputs.options, sides),
        // This always counts as an edit, since only the server knows which of the live fields are its own defaults.
        Mode::Replace => {
            let mut object = replace_body::of(&desired.schema, sides.config, live);
            immutability::keep_filled_in_fields(desired, sides, live, &mut object);
            Merged { object: Some(object), ..Merged::default() }
        }
    }
}

/// Whether the annotations that we keep on `live` are up to date, so that they are no reason to write it.
fn has_current_annotations(
    planner: &Planner,
    desired: &Desired,
    inputs: &MergeInputs,
    live: &Object,
) -> bool {
    if desired.mode == Mode::Patch {
        return true;
    }
    inputs.last_applied.is_current(inputs.config_to_store(desired), &desired.schema, live)
        && secret::marks::are_annotated(live, desired.object())
        && !takes_from_another_origin(planner, live)
}

/// Whether `--take-tag` is to put the run's origin on `live`, so that later runs need no flag.
fn takes_from_another_origin(planner: &Planner, live: &Object) -> bool {
    if !planner.options.take_tag {
        return false;
    }
    let Some(theirs) = Origin::of(live) else { return false };
    let Some(ours) = planner.noted_origin() else { return false };
    !ours.repo_path.may_be(&theirs.repo_path)
}

/// Finds the immutable fields that the merge would change, as far as our tables know them.
fn find_immutable_change(
    desired: &Desired,
    inputs: &MergeInputs,
    live: &Object,
    merged: &Merged,
) -> Option<ImmutableChange> {
    // A Service that stops being headless has an immutable change even where the merge has made no edit.
    if merged.object.is_none() && !live.is("", "Service") {
        return None;
    }
    let planned = merged.object.as_ref().unwrap_or(live);
    ImmutableChange::detect(desired, inputs.sides(desired, live), live, planned, merged.may_be_noop)
}

/// Finds the first reason why the update needs a flag that the run lacks: it would take the object from another owner,
/// leave another tool's container running, or lose data.
fn find_refusal(
    planner: &Planner,
    desired: &Desired,
    inputs: &MergeInputs,
    live: &Object,
    merged: &Merged,
) -> Option<Diagnostic> {
    if let Ownership::Foreign(owner) = &inputs.ownership {
        return Some(owner.refusal(desired, live));
    }
    let planned = merged.object.as_ref().unwrap_or(live);
    let is_takeover = desired.mode == Mode::Merge && !matches!(inputs.last_applied, LastApplied::Ours(_));
    if is_takeover {
        let sides = inputs.sides(desired, live);
        if let Err(refusal) = takeover::check_foreign_fields(planner, desired, inputs.options, sides, planned)
        {
            return Some(refusal);
        }
    }
    scale_down_refusal(planner, desired, live, planned)
}

/// Refuses to scale down a StatefulSet that deletes the claims of the pods that go.
fn scale_down_refusal(
    planner: &Planner,
    desired: &Desired,
    live: &Object,
    planned: &Object,
) -> Option<Diagnostic> {
    let spec = &planned["spec"];
    let deletes_claims = planned.is("apps", "StatefulSet")
        && spec["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete"
        && !entries(&spec["volumeClaimTemplates"]).is_empty();
    if !deletes_claims || planner.options.allow_data_loss {
        return None;
    }
    let before = live["spec"]["replicas"].as_u64()?;
    let after = spec["replicas"].as_u64()?;
    if after >= before {
        return None;
    }
    let error =
        desired.error(&format!("scaling it from {before} to {after} deletes the claims of the pods that go"));
    Some(error.hint("keep the count, or pass --allow-data-loss"))
}

/// Makes the object of the PUT, but for our annotations. It keeps the live `resourceVersion`, so that the write fails
/// if another writer gets in first.
fn object_to_send(
    desired: &Desired,
    live: &Object,
    merged: Merged,
    immutable_change: Option<&ImmutableChange>,
) -> Object {
    let mut object = merged.object.unwrap_or_else(|| live.clone());
    // A server default that stayed under another field manager's name would look like drift for ever.
    if desired.mode != Mode::Patch {
        for field in &merged.to_take_over {
            field.take_over(&mut object);
        }
    }
    // The merge has kept `clusterIP: None` in a Service that is to stop being headless.
    if immutable_change.is_some_and(ImmutableChange::is_ignored_by_server)
        && let Some(Value::Object(spec)) = object.get_mut("spec")
    {
        spec.retain(|name, _| name != "clusterIP" && name != "clusterIPs");
    }
    object
}
