//! The flags that shape a plan. They are resolved once for all environments of a run. Only a saved plan brings its own.

use super::recreation::RECREATE;
use super::{Change, Desired, Detail, Mode};
use crate::base::diagnostic::{Errors, Result, list_some};
use crate::object::{ObjectRef, Selection};

/// The flags that say what is planned, and what a plan may do.
#[derive(Clone)]
pub struct PlanOptions {
    pub purpose: Purpose,
    pub mode: Mode,
    pub detail: Detail,
    /// The objects that `--target` selects.
    pub selection: Selection,
    /// Whether hooks are ordinary objects, as they are in a patch, and in a saved plan of version 1.
    pub ignores_hooks: bool,
    /// Whether an object that does not exist may be created.
    pub create: bool,
    /// Whether the config is checked against the schemas, and the server is to reject unknown fields.
    pub validate: bool,
    /// Whether an object of a kind that the server lacks is skipped, with a warning.
    pub ignore_unknown: bool,
    /// Whether to recreate any object in which an immutable field changes.
    pub force: bool,
    /// Whether a change may destroy data, such as that of a claim or of custom resources.
    pub allow_data_loss: bool,
    /// Whether the run may change or delete what a newer commit has deployed.
    pub allow_older: bool,
    /// The field managers whose fields count as ours.
    pub adopt: Vec<String>,
    /// Whether to write and delete objects that have another app's tag or label, and to collect those of another origin.
    pub take_tag: bool,
    /// Whether each write notes the config's origin on the object.
    pub notes_origin: bool,
    /// The value of `--gc-tag`. The tag in force, which a config may set too, is in its `Destination`.
    pub gc_tag: Option<String>,
    /// How garbage is collected, or `None` if the run collects none.
    pub gc: Option<GcOptions>,
    pub max_deletions: Option<usize>,
}

/// What the command does with the config.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The command plans to make the cluster match the config.
    Deploy,
    Delete,
    Validate,
    /// The command reads the objects that a deploy would write.
    Status,
}

impl Purpose {
    /// Whether the config is resolved as for a deploy: with only the hooks of an install or upgrade, and with
    /// awaited kinds.
    pub fn resolves_as_a_deploy(self) -> bool {
        matches!(self, Self::Deploy | Self::Status)
    }
}

/// The flags of garbage collection.
#[derive(Clone, Default)]
pub struct GcOptions {
    /// Whether to collect by the tags that the config's own objects carry too.
    pub tags_from_input: bool,
    /// Whether to collect by a Tanka environment's label too.
    pub prunes: bool,
    /// Whether to collect outside the run's namespace.
    pub all_namespaces: bool,
    /// Whether to collect even if the config, or one of its inputs, has no objects.
    pub allow_empty: bool,
}

impl Default for PlanOptions {
    fn default() -> Self {
        Self {
            purpose: Purpose::Deploy,
            mode: Mode::Merge,
            detail: Detail::ForWriting,
            selection: Selection::default(),
            ignores_hooks: false,
            create: true,
            validate: true,
            ignore_unknown: false,
            force: false,
            allow_data_loss: false,
            allow_older: false,
            adopt: Vec::new(),
            take_tag: false,
            notes_origin: true,
            gc_tag: None,
            gc: None,
            max_deletions: None,
        }
    }
}

impl PlanOptions {
    /// Whether `desired` may be deleted and created again, if an immutable field changes.
    pub fn may_recreate(&self, desired: &Desired) -> bool {
        desired.mode != Mode::Patch && (self.force || desired.object().annotation(RECREATE) == Some("true"))
    }

    /// Gives `change` back, unless it creates an object and these options forbid that.
    pub fn permit(&self, desired: &Desired, change: Change) -> Result<Change> {
        match change {
            Change::Create(_) if desired.mode == Mode::Patch => {
                Err(desired.error("it was not found, so it cannot be patched").into())
            }
            Change::Create(_) if !self.create => {
                Err(desired.error("it does not exist, and --create=false forbids creating it").into())
            }
            change => Ok(change),
        }
    }

    /// Fails if `deleted` are more objects than `--max-deletions` allows.
    pub fn limit_deletions(&self, deleted: &[ObjectRef]) -> Result<()> {
        let Some(limit) = self.max_deletions else { return Ok(()) };
        let count = deleted.len();
        if count <= limit {
            return Ok(());
        }
        let names = Vec::from_iter(deleted.iter().map(ObjectRef::to_string));
        let names = list_some(&names, 20);
        Err(Errors::new(format!(
            "the plan deletes {count} objects, and --max-deletions allows {limit}: {names}"
        )))
    }
}
