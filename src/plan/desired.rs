//! A configured object, made ready to compare and to write.

use std::sync::Arc;

use super::{annotations, gc, last_applied, metadata, rejection};
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::format::field_path::FieldPath;
use crate::merge::{self, IgnoredFields};
use crate::object::{ApiError, ApiResource, Object, ObjectRef, Rendered, WriteStage};
use crate::readiness::Criterion;
use crate::schema::Schema;

/// What is known of a kind at one API version.
#[derive(Clone)]
pub struct ResolvedKind {
    pub resource: Arc<ApiResource>,
    pub schema: Arc<Schema>,
    /// Whether the server lacks the kind until an earlier wave's controller defines it. Its resource and its schema
    /// are then guesses.
    pub is_kind_pending: bool,
}

/// How a config is applied to a live object.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mode {
    /// The config is merged with the live object, as `update` does it.
    #[default]
    Merge,
    /// The config is the whole object.
    Replace,
    /// The config is a fragment, and the last-applied annotation is neither read nor written.
    Patch,
}

impl Mode {
    /// The field manager that writes in this mode. A patch has its own, so that `update` sees the patch as drift.
    pub fn manager(self) -> &'static str {
        if self == Self::Patch { "kubemeld-patch" } else { merge::MANAGER }
    }
}

/// One configured object, with its kind resolved and its annotations read.
pub struct Desired {
    pub object_ref: ObjectRef,
    pub schema: Arc<Schema>,
    /// Whether the server lacks the object's kind until an earlier wave's controller defines it.
    pub is_kind_pending: bool,
    pub stage: WriteStage,
    pub wave: i64,
    pub mode: Mode,
    pub ignored_fields: IgnoredFields,
    /// What `kubemeld/ready-when` says, if the object has that annotation.
    pub ready_when: Option<Criterion>,
    /// For a claim that is no part of the config, the StatefulSet with whose claim template it grows.
    pub grows_with: Option<ObjectRef>,
    /// The config as it is applied, and as the last-applied annotation stores it.
    pub config: Rendered,
}

impl Desired {
    /// Normalises `config` and puts `tag` on it. `config` must already name its namespace, if its kind has one.
    pub fn new(mut config: Rendered, kind: &ResolvedKind, mode: Mode, tag: Option<&str>) -> Self {
        last_applied::normalise(&mut config.object);
        if let Some(tag) = tag {
            gc::set_tag(&mut config.object, tag);
        }
        Self {
            object_ref: ObjectRef::new(&kind.resource, &config.object),
            schema: kind.schema.clone(),
            is_kind_pending: kind.is_kind_pending,
            wave: 0,
            mode,
            ignored_fields: IgnoredFields::of(&config).unwrap_or_default(),
            ready_when: Criterion::of(&config).unwrap_or_default(),
            grows_with: None,
            stage: WriteStage::of(&config.object, kind.resource.namespaced),
            config,
        }
    }

    /// Fails if the metadata of `config` would keep us from addressing or annotating the object.
    pub fn check_metadata(config: &Rendered, is_hook: bool) -> Result<()> {
        metadata::check(config, is_hook)
    }

    /// Fails if a path in one of kubemeld's annotations names nothing in the config, the live object or the schema.
    pub fn check_paths(&self, live: Option<&Object>) -> Result<()> {
        annotations::check_paths(self, live)
    }

    pub fn kind(&self) -> ResolvedKind {
        ResolvedKind {
            resource: self.object_ref.resource.clone(),
            schema: self.schema.clone(),
            is_kind_pending: self.is_kind_pending,
        }
    }

    pub fn object(&self) -> &Object {
        &self.config.object
    }

    /// Makes a new object of the config. It lacks the nulls, which have nothing to clear.
    pub fn fresh(&self) -> Object {
        merge::fresh(&self.schema, self.object())
    }

    /// Makes an error about this object as a whole.
    pub fn error(&self, cause: &str) -> Diagnostic {
        self.config.error(FieldPath::default(), cause)
    }

    /// Turns the server's rejection of a request for this object into errors about its config.
    pub fn rejection(&self, error: ApiError) -> Errors {
        rejection::errors(&self.config, error)
    }
}
