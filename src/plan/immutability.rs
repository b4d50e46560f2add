//! Predicts that the server will reject an update for changing an immutable field, and recognises such a rejection.

use serde_json::Value;

use super::recreation::RECREATE;
use super::update::Update;
use super::{Desired, Mode, denial, gc, rejection, replace_body};
use crate::base::diagnostic::Errors;
use crate::format::field_path::FieldPath;
use crate::merge::{self, Sides};
use crate::object::{ApiError, Object};

/// The phrases by which Kubernetes' own validation says that a field is immutable.
const PHRASES: [&str; 10] = [
    "immutable",
    "may not change",
    "may not be changed",
    "cannot change",
    "cannot be changed",
    "updates to statefulset spec",
    "may not be updated",
    "may not add or remove containers",
    "existing toleration can not be modified",
    "can only be modified in tandem",
];

/// The immutable fields that an update changes, so that it cannot be made.
#[derive(Debug)]
pub struct ImmutableChange {
    pub fields: Vec<FieldPath>,
    pub detected_by: DetectedBy,
}

/// How it is known that an update changes an immutable field.
#[derive(Debug, PartialEq)]
pub enum DetectedBy {
    /// Only our tables of immutable fields say so.
    Tables,
    /// The server has rejected a dry run with this error.
    DryRun { error: ApiError, is_in_tables: bool },
    /// The server would accept the update, and leave the field as it is.
    IgnoredByServer,
}

impl ImmutableChange {
    /// Finds the immutable fields that change from `live` to `planned`, by our tables.
    ///
    /// With `may_be_noop`, a field that may differ only by the server's own doing does not count.
    pub(super) fn detect(
        desired: &Desired,
        sides: Sides,
        live: &Object,
        planned: &Object,
        may_be_noop: bool,
    ) -> Option<Self> {
        if stops_being_headless(desired.mode, sides, planned) {
            let fields = vec![FieldPath::keys(&["spec", "clusterIP"])];
            return Some(Self { fields, detected_by: DetectedBy::IgnoredByServer });
        }
        let mut fields = changed_immutable_fields(desired, live, planned);
        if may_be_noop {
            fields.retain(|field| has_changed_in_config(desired, sides, field));
        }
        if fields.is_empty() {
            return None;
        }
        Some(Self { fields, detected_by: DetectedBy::Tables })
    }

    /// Describes a change that a server dry run has rejected as immutable. `by_tables` is what our tables predicted.
    pub(super) fn confirmed(error: ApiError, by_tables: Option<Self>) -> Self {
        let is_in_tables = by_tables.is_some();
        let fields = match by_tables {
            Some(by_tables) => by_tables.fields,
            None => rejected_fields(&error),
        };
        Self { fields, detected_by: DetectedBy::DryRun { error, is_in_tables } }
    }

    pub(super) fn is_ignored_by_server(&self) -> bool {
        self.detected_by == DetectedBy::IgnoredByServer
    }

    /// Gives the errors to report for this change, with a hint on how to recreate the object.
    pub fn errors(&self, desired: &Desired) -> Errors {
        let mut errors = Errors::default();
        if let DetectedBy::DryRun { error, .. } = &self.detected_by {
            errors.add(desired.rejection(error.clone()));
        } else {
            for field in &self.fields {
                errors.add(desired.config.error(field.clone(), "field is immutable"));
            }
        }
        with_recreate_hint(errors, desired)
    }
}

/// Lists the immutable fields that differ between `live` and `planned`.
pub(super) fn changed_immutable_fields(desired: &Desired, live: &Object, planned: &Object) -> Vec<FieldPath> {
    let mut fields = desired.schema.immutable_changes(live, planned);
    fields.extend(merge::immutable_changes(&desired.schema, live, planned));
    fields
}

/// Whether the config has a new value for `field`. Where none was last applied, the value is new unless the live one
/// satisfies it.
fn has_changed_in_config(desired: &Desired, sides: Sides, field: &FieldPath) -> bool {
    let [last_applied, config, live] = sides.at(field);
    if last_applied == config {
        return false;
    }
    !last_applied.is_null() || !merge::covers(desired.schema.at(field), live, config)
}

/// Puts back into `planned` what the server or admission has filled into an immutable field.
///
/// That is a field which the config does not set and no client has written. It is also what a value holds beyond a
/// config that has not changed: it has been there from the start, and so is no drift to remove.
pub(super) fn keep_filled_in_fields(desired: &Desired, sides: Sides, live: &Object, planned: &mut Object) {
    for field in changed_immutable_fields(desired, live, planned) {
        let [last_applied_value, config_value, live_value] = sides.at(&field);
        let shape = desired.schema.at(&field);
        if config_value.is_null() && !live_value.is_null() && merge::is_unowned(&field, live) {
            replace_body::set_if_absent(planned, &Vec::from_iter(field.names()), live_value);
        } else if (shape.is_atomic() || desired.mode == Mode::Replace)
            && last_applied_value == config_value
            && merge::covers(shape, live_value, config_value)
            && let Some(planned_value) = field.lookup_mut(planned)
        {
            *planned_value = live_value.clone();
        }
    }
}

/// Whether the config drops `clusterIP: None` from a Service, and names no address in its place.
///
/// The server takes a missing address to mean "keep the old one", even if that is `None`.
fn stops_being_headless(mode: Mode, sides: Sides, planned: &Object) -> bool {
    if !planned.is("", "Service") || planned["spec"]["type"] == "ExternalName" || !is_headless(sides.live) {
        return false;
    }
    let spec = &sides.config["spec"];
    if is_set(&spec["clusterIP"]) || is_set(&spec["clusterIPs"][0]) {
        return false;
    }
    match mode {
        Mode::Merge => is_headless(sides.last_applied),
        Mode::Replace => true,
        Mode::Patch => spec.get("clusterIP").is_some(),
    }
}

fn is_headless(service: &Value) -> bool {
    service["spec"]["clusterIP"] == "None" || service["spec"]["clusterIPs"][0] == "None"
}

fn is_set(address: &Value) -> bool {
    !address.is_null() && address != ""
}

/// Adds to the last of `errors` a hint on how to have the object recreated. A patch gets none, since it never recreates.
pub(super) fn with_recreate_hint(mut errors: Errors, desired: &Desired) -> Errors {
    if desired.mode != Mode::Patch
        && let Some(last) = errors.0.last_mut()
    {
        let data_flag = if gc::holds_data(desired.object()) { ", and also --allow-data-loss" } else { "" };
        let mut hint =
            format!("to delete and recreate it, pass --force or annotate it {RECREATE}: \"true\"{data_flag}");
        if desired.object().is("apps", "StatefulSet") {
            hint += "; with the same selector its pods keep running, and a larger claim template grows its claims";
        }
        last.hint = Some(hint);
    }
    errors
}

/// Whether `error` rejects `update` only because a field changes, so that a new object could have the new value.
pub(super) fn is_rejected_as_immutable(desired: &Desired, update: &Update, error: &ApiError) -> bool {
    let called_immutable = fields_called_immutable(error);
    if let Some(denial) = error.admission_denial() {
        let edits = update.sent_edits(desired);
        let changed_keys = Vec::from_iter(edits.iter().flat_map(|edit| edit.path.names()));
        return denial::calls_immutable(denial, &changed_keys)
            || called_immutable.iter().any(|field| denial::ends_in_one_of(field, &changed_keys));
    }
    if !called_immutable.is_empty() {
        return true;
    }
    if error.causes.iter().any(|(_, message)| desired.schema.is_transition_message(message)) {
        return true;
    }
    // The server may use any words for a field that our tables call immutable too.
    let Some(by_tables) = &update.immutable_change else { return false };
    let rejected = rejected_fields(error);
    by_tables.fields.iter().any(|predicted| rejected.iter().any(|field| overlap(predicted, field)))
}

/// Lists the fields of which a cause of `error` says that they are immutable, as the server writes them.
fn fields_called_immutable(error: &ApiError) -> Vec<&str> {
    let mut fields = Vec::new();
    for (field, message) in &error.causes {
        // The phrase must follow any quoted value, which could hold it too.
        let first_line = message.lines().next().unwrap_or_default();
        let after_value = first_line.rsplit("\": ").next().unwrap_or_default().to_lowercase();
        if !field.is_empty() && PHRASES.iter().any(|phrase| after_value.contains(phrase)) {
            fields.push(field.as_str());
        }
    }
    fields
}

/// Lists the fields that the causes of `error` name.
fn rejected_fields(error: &ApiError) -> Vec<FieldPath> {
    let mut fields = Vec::new();
    for (field, _) in &error.causes {
        let path = rejection::field_path(field);
        if !path.is_empty() {
            fields.push(path);
        }
    }
    fields
}

/// Whether two fields are the same, or one lies within the other.
fn overlap(a: &FieldPath, b: &FieldPath) -> bool {
    a.0.starts_with(&b.0) || b.0.starts_with(&a.0)
}
