//! A planned update of one live object.

use serde_json::Value;

use super::immutability::{self, DetectedBy, ImmutableChange};
use super::last_applied::{self, LastApplied, without_bookkeeping};
use super::{Change, Desired, restart};
use crate::base::diagnostic::{Diagnostic, Errors};
use crate::merge::{self, AdjustedSides, Edit, Versions};
use crate::object::{ApiError, Body, Object, WriteStage};

/// The PUT that updates a live object, with what it was decided from.
pub struct Update {
    pub live: Object,
    pub body: Body,
    /// The last-applied annotation that the live object has.
    pub last_applied: LastApplied,
    /// The immutable fields that the update changes. If there are any, it cannot be made.
    pub immutable_change: Option<ImmutableChange>,
    /// The refusal, if the update would take the object from another owner or lose data, and no flag allows that.
    pub(super) refusal: Option<Diagnostic>,
    /// The object that a server dry run would have stored, where that may differ from the body.
    pub(super) expected: Option<Object>,
    /// The last-applied config with the fields that `--adopt` adds to it.
    pub(super) adopted: Option<Value>,
    /// The sides of the merge, if they were adjusted so that some live values stay.
    pub(super) adjusted: Option<Box<AdjustedSides>>,
    /// Whether our annotations on the live object are up to date, so that only the edits are a reason to write it.
    pub(super) has_current_annotations: bool,
    /// Whether some edit may only undo a default or a webhook's rewrite, which the server would then redo.
    pub(super) may_be_noop: bool,
}

impl Update {
    /// Gives what the object is to become, as far as that is known.
    pub fn planned_object(&self) -> Object {
        match &self.expected {
            Some(expected) => expected.clone(),
            None => self.body.object(),
        }
    }

    /// Lists the edits from the live object to `after`.
    pub fn edits(&self, desired: &Desired, after: &Object) -> Vec<Edit> {
        self.edits_between(desired, &self.live, after)
    }

    /// Lists the edits from the live object to the body that is sent.
    pub(super) fn sent_edits(&self, desired: &Desired) -> Vec<Edit> {
        self.edits(desired, &self.body.object())
    }

    /// Lists the edits from `before` to `after`, which are two versions of this object.
    pub(super) fn edits_between(&self, desired: &Desired, before: &Object, after: &Object) -> Vec<Edit> {
        let versions = Versions {
            last_applied: self.adopted.as_ref().unwrap_or(self.last_applied.or_null()),
            config: desired.object(),
            before: &self.comparable(before),
            after: &self.comparable(after),
        };
        let is_last_applied_blank = match self.last_applied.object() {
            Some(config) => desired.object().is_secret() || last_applied::is_blank(config, &desired.schema),
            None => false,
        };
        let mut edits = merge::edits(&desired.schema, versions, is_last_applied_blank);
        for edit in edits.iter_mut().filter(|edit| restart::is_restart(edit)) {
            edit.configured = true;
            edit.drift = None;
        }
        edits
    }

    /// Gives `version` without its bookkeeping and with the live `managedFields`, so that neither makes an edit.
    fn comparable(&self, version: &Object) -> Object {
        let mut version = without_bookkeeping(version);
        let managed_fields = self.live["metadata"]["managedFields"].clone();
        version.metadata_mut().insert("managedFields".into(), managed_fields);
        version
    }

    /// Whether a server dry run could show that there is nothing to write.
    pub fn may_be_needless(&self) -> bool {
        self.has_current_annotations
    }

    /// Whether the server might undo some of the edits, and has not been asked.
    pub fn is_unconfirmed(&self) -> bool {
        self.may_be_noop && self.expected.is_none()
    }

    /// Whether the server would accept the update, and leave an immutable field as it is.
    pub(super) fn is_ignored_by_server(&self) -> bool {
        self.immutable_change.as_ref().is_some_and(ImmutableChange::is_ignored_by_server)
    }

    /// Whether the update takes a value out of a pod template, which the server or a webhook may put back.
    pub(super) fn removes_from_pod_template(&self, desired: &Desired) -> bool {
        if desired.stage != WriteStage::Workloads {
            return false;
        }
        let edits = self.sent_edits(desired);
        edits.iter().any(|edit| edit.after.is_null() && edit.address.starts_with("spec.template.spec."))
    }

    /// Gives the object's change, once a server dry run has accepted this update and would have stored `stored`.
    pub(super) fn with_dry_run_result(mut self: Box<Self>, desired: &Desired, stored: Object) -> Change {
        if self.has_current_annotations && without_bookkeeping(&stored) == without_bookkeeping(&self.live) {
            return Change::Unchanged(Some(self.live));
        }
        let may_differ_from_body = self.may_be_noop || self.removes_from_pod_template(desired);
        self.expected = if may_differ_from_body { Some(stored) } else { None };
        self.immutable_change = None;
        Change::Update(self)
    }

    /// Gives the errors of an update that certainly cannot be made. Our tables of immutable fields alone are no proof.
    pub(super) fn confirmed_errors(&self, desired: &Desired) -> Option<Errors> {
        let immutable_change = self.immutable_change.as_ref()?;
        if immutable_change.detected_by == DetectedBy::Tables {
            return None;
        }
        Some(immutable_change.errors(desired))
    }

    /// Turns the server's rejection of this update into errors, with a hint if recreating the object would help.
    pub(super) fn rejection(&self, desired: &Desired, error: ApiError) -> Errors {
        let is_immutable = immutability::is_rejected_as_immutable(desired, self, &error);
        let errors = desired.rejection(error);
        if is_immutable { immutability::with_recreate_hint(errors, desired) } else { errors }
    }
}
