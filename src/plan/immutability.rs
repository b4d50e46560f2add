//! Foresees that the server will refuse an update as immutable, and recognises it when it does.

use serde_json::Value;

use super::change::Update;
use super::desired::RECREATE;
use super::{Desired, Mode, denial, gc};
use crate::base::diagnostic::Errors;
use crate::format::field_path::FieldPath;
use crate::merge::{self, Sides};
use crate::object::{ApiError, Object};

/// How Kubernetes' own validation says it.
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

/// Why an update cannot be made.
#[derive(Debug)]
pub struct ImmutableChange {
    pub fields: Vec<FieldPath>,
    pub detected_by: DetectedBy,
}

#[derive(Debug, PartialEq)]
pub enum DetectedBy {
    /// By our tables alone.
    Tables,
    /// By the answer to a dry run.
    DryRun { error: ApiError, is_in_tables: bool },
    /// The server would accept the update, and leave the field as it is.
    IgnoredByServer,
}

impl ImmutableChange {
    /// If the merge is `doubtful`, a field that may differ only by the server's own doing does not count.
    pub(super) fn detect(
        desired: &Desired,
        sides: Sides,
        live: &Object,
        planned: &Object,
        may_be_noop: bool,
    ) -> Option<Self> {
        if loses_headlessness(desired.mode, sides, planned) {
            return Some(Self {
                fields: vec![FieldPath::keys(&["spec", "clusterIP"])],
                detected_by: DetectedBy::IgnoredByServer,
            });
        }
        let mut fields = changed_immutable_fields(desired, live, planned);
        fields.retain(|field| {
            let [last_applied, config, live] = sides.at(field);
            let is_new = last_applied != config
                && (!last_applied.is_null() || !merge::covers(desired.schema.at(field), live, config));
            !may_be_noop || is_new
        });
        (!fields.is_empty()).then_some(Self { fields, detected_by: DetectedBy::Tables })
    }

    /// Takes out of `planned` what only tidies an immutable map whose config has not changed. What else the
    /// map holds has been there from the start, and so is no drift.
    pub(super) fn keep_unchanged_maps(desired: &Desired, sides: Sides, live: &Object, planned: &mut Object) {
        for field in changed_immutable_fields(desired, live, planned) {
            let ([last_applied, config, live], shape) = (sides.at(&field), desired.schema.at(&field));
            if shape.is_atomic()
                && last_applied == config
                && merge::covers(shape, live, config)
                && let Some(value) = field.lookup_mut(planned)
            {
                *value = live.clone();
            }
        }
    }

    pub(super) fn confirmed(error: ApiError, by_tables: Option<Self>) -> Self {
        let is_in_tables = by_tables.is_some();
        let fields =
            by_tables.map_or_else(|| fields_of(&error).collect(), |immutable_change| immutable_change.fields);
        Self { fields, detected_by: DetectedBy::DryRun { error, is_in_tables } }
    }

    pub fn errors(&self, desired: &Desired) -> Errors {
        let errors = match &self.detected_by {
            DetectedBy::DryRun { error, .. } => desired.rejection(error.clone()),
            _ => Errors(
                self.fields
                    .iter()
                    .map(|field| desired.config.error(field.clone(), "field is immutable"))
                    .collect(),
            ),
        };
        with_remedy(errors, desired)
    }
}

pub(super) fn changed_immutable_fields(desired: &Desired, live: &Object, planned: &Object) -> Vec<FieldPath> {
    [desired.schema.immutable_changes(live, planned), merge::fixed_changes(&desired.schema, live, planned)]
        .concat()
}

/// The server takes a missing address to mean "keep the old one", even if that is `None`.
fn loses_headlessness(mode: Mode, Sides { last_applied, config, live }: Sides, planned: &Object) -> bool {
    let is_headless = |service: &Value| {
        service["spec"]["clusterIP"] == "None" || service["spec"]["clusterIPs"][0] == "None"
    };
    let names_address = [&config["spec"]["clusterIP"], &config["spec"]["clusterIPs"][0]]
        .iter()
        .any(|address| !address.is_null() && *address != "");
    let was_ours = match mode {
        Mode::Merge => is_headless(last_applied),
        Mode::Replace => true,
        Mode::Patch => config["spec"].get("clusterIP").is_some(),
    };
    planned.is("", "Service")
        && planned["spec"]["type"] != "ExternalName"
        && is_headless(live)
        && was_ours
        && !names_address
}

fn with_remedy(mut errors: Errors, desired: &Desired) -> Errors {
    if let Some(last) = errors.0.last_mut().filter(|_| desired.mode != Mode::Patch) {
        let consent = if gc::holds_data(desired.object()) { ", and also --allow-data-loss" } else { "" };
        last.hint = Some(format!(
            "to delete and recreate it, pass --force or annotate it {RECREATE}: \"true\"{consent}"
        ));
    }
    errors
}

fn fields_of(error: &ApiError) -> impl Iterator<Item = FieldPath> {
    let named = error.causes.iter().filter(|(field, _)| field != "<nil>");
    named.filter_map(|(field, _)| field.parse().ok()).filter(|field: &FieldPath| !field.is_empty())
}

impl Update {
    /// The error, if it is known beyond our tables that the update cannot be made.
    pub(super) fn confirmed_errors(&self, desired: &Desired) -> Option<Errors> {
        let immutable_change = self
            .immutable_change
            .as_ref()
            .filter(|immutable_change| immutable_change.detected_by != DetectedBy::Tables)?;
        Some(immutable_change.errors(desired))
    }

    /// The server's refusal of this update, with the remedy if a new object would do.
    pub(super) fn rejection(&self, desired: &Desired, error: ApiError) -> Errors {
        let is_immutable = self.is_immutable(desired, &error);
        let errors = desired.rejection(error);
        if is_immutable { with_remedy(errors, desired) } else { errors }
    }

    /// Whether `error` refuses only the change, and not the new value.
    pub(super) fn is_immutable(&self, desired: &Desired, error: &ApiError) -> bool {
        // The phrase must follow any quoted value, which could hold it too.
        let has_phrase = |text: &str| {
            let objection =
                text.lines().next().and_then(|line| line.rsplit("\": ").next()).unwrap_or_default();
            PHRASES.iter().any(|phrase| objection.to_lowercase().contains(phrase))
        };
        let by_field = |is_meant: &dyn Fn(&str) -> bool| {
            error.causes.iter().any(|(field, text)| !field.is_empty() && has_phrase(text) && is_meant(field))
        };
        if let Some(denial) = error.admission_denial() {
            let edits = self.edits(desired, &self.body.object());
            let keys: Vec<_> = edits.iter().flat_map(|edit| edit.path.names()).collect();
            return denial::calls_immutable(denial, &keys)
                || by_field(&|field| denial::ends_in_one_of(field, &keys));
        }
        let mut by_tables =
            self.immutable_change.iter().flat_map(|immutable_change| &immutable_change.fields);
        by_field(&|_| true)
            || error.causes.iter().any(|(_, text)| desired.schema.is_transition_message(text))
            || by_tables.any(|ours| {
                fields_of(error).any(|theirs| ours.0.starts_with(&theirs.0) || theirs.0.starts_with(&ours.0))
            })
    }
}
