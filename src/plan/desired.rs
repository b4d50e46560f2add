//! A configured object, made ready to compare and to write.

use std::collections::HashSet;
use std::sync::Arc;

use super::hooks::Hooks;
use super::{annotations, gc, last_applied, waves};
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::format::field_path::FieldPath;
use crate::format::json;
use crate::merge::{self, IgnoredFields};
use crate::object::{self, ApiResource, Object, ObjectKey, ObjectRef, Rendered, Selection, Stage};
use crate::readiness::Criterion;
use crate::schema::Schema;

/// What is known of a kind at one API version.
#[derive(Clone)]
pub struct ResolvedKind {
    pub resource: Arc<ApiResource>,
    pub schema: Arc<Schema>,
    /// Whether the server lacks it until an earlier wave's controller defines it, so that all else is a guess.
    pub is_awaited: bool,
}

/// An object with this annotation set to `true` is recreated when an immutable field changes.
pub const RECREATE: &str = "kubemeld/recreate";

/// How a config meets a live object.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mode {
    #[default]
    Merge,
    /// The config is the whole object.
    Replace,
    /// The config is a fragment, and the record is neither read nor written.
    Patch,
}

impl Mode {
    /// A patch has a field manager of its own, so that `update` sees it as drift.
    pub fn manager(self) -> &'static str {
        if self == Self::Patch { "kubemeld-patch" } else { merge::MANAGER }
    }
}

pub struct Desired {
    pub object_ref: ObjectRef,
    pub schema: Arc<Schema>,
    pub is_awaited: bool,
    pub stage: Stage,
    pub wave: i64,
    pub mode: Mode,
    pub ignored_fields: IgnoredFields,
    pub ready_when: Option<Criterion>,
    /// The config as it is applied and recorded.
    pub config: Rendered,
}

/// A whole config, with its kinds known.
#[derive(Default)]
pub struct Resolved {
    /// In the order of writing.
    pub desired: Vec<Arc<Desired>>,
    pub hooks: Hooks,
    /// The objects that no target selects, as the config writes them. None of them is collected.
    pub unselected: Vec<ObjectKey>,
    /// The same for those whose kind the server lacks.
    pub unknown: Vec<ObjectKey>,
    /// What `--target` selects, with the names that this cluster has for its kinds.
    pub selection: Selection,
    /// A sentence for each input that gave no object, or that was passed over.
    pub omissions: Vec<String>,
    /// Whether `--target` has selected any object at all.
    pub has_selected_objects: bool,
    /// Whether any object names no namespace, and so has taken the run's.
    pub uses_default_namespace: bool,
}

impl Resolved {
    /// The key of every object that the config names, selected or not. One whose scope is unknown has two.
    pub fn object_keys(&self, default_namespace: &str) -> HashSet<ObjectKey> {
        let mut keys = HashSet::new();
        let hooks = self.hooks.selected.iter().map(|hook| &hook.desired);
        for desired in self.desired.iter().chain(hooks) {
            keys.insert(ObjectKey::of(desired.object()));
        }
        for skipped in [&self.unselected, &self.unknown, &self.hooks.left_out, &self.hooks.idle] {
            keys.extend(skipped.iter().flat_map(|key| key.in_either_scope(default_namespace)));
        }
        keys
    }

    /// Whether the objects might lie elsewhere with another `-n`. That cannot be told of unselected ones, or of none.
    pub fn may_use_default_namespace(&self) -> bool {
        self.uses_default_namespace
            || self.desired.is_empty()
            || self.unselected.iter().any(|key| key.namespace.is_empty())
    }

    /// Fails if the config has objects, and all lie outside `namespace`. An object's own namespace outranks `-n`.
    pub fn require_an_object_in(&self, namespace: &str) -> Result<()> {
        let is_within = |desired: &Arc<Desired>| {
            desired.object_ref.namespace == namespace
                || desired.stage == Stage::Namespaces && desired.object_ref.name == namespace
        };
        let may_be_within = |key: &ObjectKey| ["", namespace].contains(&key.namespace.as_str());
        if self.desired.is_empty()
            || self.desired.iter().any(is_within)
            || self.unselected.iter().any(may_be_within)
        {
            return Ok(());
        }
        let error = format!(
            "no object of the config lies in the namespace {namespace}, which -n names: this would delete {}",
            self.desired[0].object_ref
        );
        Err(Diagnostic::new(error).hint("leave -n out to delete the objects where they are").into())
    }

    /// A config of which a target selects nothing is not empty.
    pub fn is_empty(&self) -> bool {
        self.desired.is_empty()
            && (self.selection.is_everything() || self.unselected.is_empty() && self.unknown.is_empty())
    }
}

impl Desired {
    /// The faults in `config` that would keep us from addressing or annotating it.
    pub fn check_metadata(config: &Rendered, is_hook: bool) -> Result<()> {
        let metadata = &config.object["metadata"];
        let mut errors = Errors::default();
        let mut refuse =
            |field, cause: &str| errors.add(config.error(FieldPath::keys(&["metadata", field]), cause));
        for field in ["name", "namespace"] {
            match metadata[field].as_str().unwrap_or_default() {
                _ if !metadata[field].is_string() && !metadata[field].is_null() => {
                    refuse(field, &format!("expected a string, found {}", json::describe(&metadata[field])));
                }
                "" if field == "namespace" => {}
                "" if is_hook && object::is_path_segment(config.object.metadata("generateName")) => {}
                "" if metadata["generateName"].is_string() && !is_hook => {
                    refuse(
                        field,
                        "a name is required: an object with only generateName cannot be found again",
                    );
                }
                "" => refuse(field, "a name is required"),
                name if !object::is_path_segment(name) => {
                    refuse(field, "it may not be `.` or `..`, or hold `/` or `%`")
                }
                _ => {}
            }
        }
        for field in ["labels", "annotations"] {
            if !metadata[field].is_object() && !metadata[field].is_null() {
                refuse(field, &format!("expected an object, found {}", json::describe(&metadata[field])));
            }
        }
        errors.0.extend(config.check_keys().err());
        errors.add(annotations::check_names(config));
        errors.add(waves::of(config).err().unwrap_or_default());
        errors.0.extend(IgnoredFields::of(config).err());
        errors.0.extend(Criterion::of(config).err());
        errors.unless_failed(())
    }

    /// `config` must already name its namespace, if its kind has one.
    pub fn new(mut config: Rendered, kind: &ResolvedKind, mode: Mode, tag: Option<&str>) -> Self {
        last_applied::normalise(&mut config.object);
        if let Some(tag) = tag {
            gc::set_tag(&mut config.object, tag);
        }
        Self {
            object_ref: ObjectRef::new(&kind.resource, &config.object),
            schema: kind.schema.clone(),
            is_awaited: kind.is_awaited,
            wave: 0,
            mode,
            ignored_fields: IgnoredFields::of(&config).unwrap_or_default(),
            ready_when: Criterion::of(&config).unwrap_or_default(),
            stage: Stage::of(&config.object, kind.resource.namespaced),
            config,
        }
    }

    pub fn kind(&self) -> ResolvedKind {
        ResolvedKind {
            resource: self.object_ref.resource.clone(),
            schema: self.schema.clone(),
            is_awaited: self.is_awaited,
        }
    }

    pub fn object(&self) -> &Object {
        &self.config.object
    }

    /// The config as a new object.
    pub fn fresh(&self) -> Object {
        merge::fresh(&self.schema, self.object())
    }

    /// An error about this object as a whole.
    pub fn error(&self, cause: &str) -> Diagnostic {
        self.config.error(FieldPath::default(), cause)
    }
}
