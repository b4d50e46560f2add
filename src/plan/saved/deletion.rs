//! The garbage in a saved plan, and the check that it is still garbage when the plan is applied.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::LiveObjects;
use super::live_version::LiveVersion;
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::base::digest::sha256;
use crate::object::secret::SecretFields;
use crate::object::{ApiResource, Object, ObjectKey, ObjectRef, WriteStage};
use crate::plan::gc::{Filter, SkipReason};
use crate::plan::last_applied::{self, LastApplied};
use crate::plan::{Deletion, ObjectErrors};

/// An object that a saved plan deletes.
/// At most one of the last three fields is set, to show a later deploy of the object.
#[derive(Serialize, Deserialize)]
pub struct SavedDeletion {
    resource: ApiResource,
    namespace: String,
    name: String,
    stage: WriteStage,
    uid: String,
    /// The object's last-applied annotation. Only plans before version 4 have it.
    #[serde(rename = "record", default, skip_serializing_if = "Option::is_none")]
    last_applied: Option<String>,
    /// The SHA-256 of the last-applied annotation, if the object has no secret value.
    #[serde(rename = "recordDigest", default, skip_serializing_if = "Option::is_none")]
    last_applied_digest: Option<String>,
    /// Who wrote the last-applied annotation and when, if the object has a secret value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    version: Option<LiveVersion>,
}

impl SavedDeletion {
    /// Makes the saved form of `deletion`.
    /// `full_object` is the same object, if it was read again with its `managedFields`.
    pub fn of(deletion: &Deletion, full_object: Option<&Object>) -> Self {
        let Deletion { object_ref, live, .. } = deletion;
        let mut saved = Self {
            resource: ApiResource::clone(&object_ref.resource),
            namespace: object_ref.namespace.clone(),
            name: object_ref.name.clone(),
            stage: deletion.rank.1,
            uid: live.metadata("uid").into(),
            last_applied: None,
            last_applied_digest: None,
            version: None,
        };
        if may_have_secret_last_applied(live) {
            saved.version = Some(version_of_last_applied(live, full_object));
        } else {
            saved.last_applied_digest = digest_of_last_applied(live);
        }
        saved
    }

    pub fn object_ref(&self) -> ObjectRef {
        ObjectRef {
            resource: self.resource.clone().into(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }

    /// Gives the deletion of `live`, or `None` if the object is being deleted already and need not be waited for.
    /// Fails if `live` is not the garbage that was reviewed.
    fn restore(&self, live: Object, filter: &Arc<Filter>) -> Result<Option<Deletion>> {
        if live.metadata("uid") != self.uid {
            return Err(self.stale_error("another object has taken its name"));
        }
        match filter.skip_reason(&live) {
            Some(SkipReason::AlreadyDeleting) if !filter.is_terminating(&live) => return Ok(None),
            Some(SkipReason::AlreadyDeleting) | None => {}
            Some(skip_reason) => return Err(self.stale_error(skip_reason.reason())),
        }
        if self.is_deployed_again(&live) {
            return Err(self.stale_error("it has been deployed again"));
        }
        Ok(Some(Deletion {
            object_ref: self.object_ref(),
            live,
            rank: (0, self.stage),
            filter: Some(filter.clone()),
            successor: None,
            stuck_in: None,
        }))
    }

    /// Whether `live` has been deployed again since the plan was saved.
    fn is_deployed_again(&self, live: &Object) -> bool {
        if let Some(version) = &self.version {
            return !live.is_being_deleted() && version.change_in(live).is_some();
        }
        if self.last_applied_digest.is_some() {
            return digest_of_last_applied(live) != self.last_applied_digest;
        }
        last_applied_annotation(live) != self.last_applied.as_deref()
    }

    fn stale_error(&self, reason: &str) -> Errors {
        let message = format!("{}: the plan is stale: it was to be deleted, but {reason}", self.object_ref());
        Diagnostic::new(message).hint("make and review a new plan").into()
    }
}

/// Gives the deletions that remain to be done.
/// Adds to `errors` if an object could not be read, is no longer garbage, or is `needed` by a later deploy.
pub fn restore_all(
    saved_deletions: &[SavedDeletion],
    mut live_garbage: LiveObjects,
    filter: &Arc<Filter>,
    needed: &HashSet<ObjectKey>,
    errors: &mut ObjectErrors,
) -> Vec<Deletion> {
    let mut deletions = Vec::new();
    for saved in saved_deletions {
        let object_ref = saved.object_ref();
        let restored = match live_garbage.remove(&object_ref) {
            Some(Ok(Some(_))) if needed.contains(&object_ref.key()) => {
                Err(saved.stale_error("another commit that has it has been deployed since"))
            }
            Some(Ok(Some(live))) => saved.restore(live, filter),
            Some(Ok(None)) | None => continue,
            Some(Err(error)) => Err(error.about(&object_ref)),
        };
        deletions.extend(errors.or_default(restored));
    }
    deletions
}

/// Whether a secret value could be guessed from a digest of the last-applied annotation of `live`.
pub fn may_have_secret_last_applied(live: &Object) -> bool {
    let last_applied = LastApplied::of(live).ok();
    let last_config = last_applied.and_then(|last_applied| last_applied.config()).unwrap_or_default();
    live.is_secret() || !SecretFields::of(&last_config, live).is_empty()
}

/// Gives our last-applied annotation, or else kubectl's.
/// It changes whenever kubemeld or Tanka deploys a change to `live`.
fn last_applied_annotation(live: &Object) -> Option<&str> {
    live.annotation(last_applied::ANNOTATION).or(live.annotation(last_applied::KUBECTL_ANNOTATION))
}

fn digest_of_last_applied(live: &Object) -> Option<String> {
    last_applied_annotation(live).map(sha256)
}

/// Gives who has written the last-applied annotations of the `planned` object, and when.
/// The `managedFields` of `full_object` count only if the object has not been deployed again between the two reads.
fn version_of_last_applied(planned: &Object, full_object: Option<&Object>) -> LiveVersion {
    let is_as_planned = |full: &Object| {
        full.is_same(planned) && last_applied_annotation(full) == last_applied_annotation(planned)
    };
    let live = match full_object {
        Some(full) if is_as_planned(full) => full,
        _ => planned,
    };
    let annotations = [last_applied::ANNOTATION, last_applied::KUBECTL_ANNOTATION];
    let fields = annotations.iter().map(|name| format!("/metadata/annotations/{name}")).collect();
    LiveVersion::of(live, fields)
}
