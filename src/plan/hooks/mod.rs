//! Plans hooks: objects with Helm's hook annotations, which are run before or after a change.

pub mod changes;
mod digests;
mod pending;
mod running;
mod schedule;
mod spec;
mod state;

use std::sync::Arc;

pub use changes::VaryingHook;
pub use digests::HookDigests;
pub use pending::PendingHooks;
pub use running::RunningHook;
pub use schedule::{HookRun, Schedule};
pub use spec::{HookEvent, HookSpec, Phase, is_hook};
pub use state::{HookState, HookStates};

use super::last_applied::LastApplied;
use super::ownership::Ownership;
use super::{Desired, PlanOptions, Planner, ResolvedKind, body, gc};
use crate::base::diagnostic::Result;
use crate::object::{Body, Object, ObjectKey, Rendered};

/// Stands for the random suffix of a generated name until the hook runs.
pub(super) const SUFFIX_PLACEHOLDER: &str = "*****";
/// The server uses at most this many characters of a `generateName`.
const MAX_PREFIX_LENGTH: usize = 58;
/// The characters that the server makes a random suffix of.
const SUFFIX_CHARACTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";

/// A configured object that has Helm's hook annotations.
pub struct Hook {
    pub desired: Arc<Desired>,
    pub spec: HookSpec,
    /// Whether the hook has only a `generateName`, so that each run of it gets a new name.
    pub is_generated: bool,
    /// Whether an ordinary object of the config has the hook's name. The hook then only stands in for that object, and
    /// is undone when its event ends.
    pub is_stand_in: bool,
}

/// All the hooks of a config.
#[derive(Clone, Default)]
pub struct Hooks {
    /// The hooks that this command plans with.
    pub selected: Vec<Arc<Hook>>,
    /// The hooks that this command would run, if `--target` selected them.
    pub left_out: Vec<ObjectKey>,
    /// The hooks that this command never runs.
    pub never_run: Vec<ObjectKey>,
    /// All the Secrets of the config, selected or not, since a hook's log may quote any of them.
    pub secrets: Arc<[Object]>,
    /// The hooks that a chart is known to render differently each time.
    pub varying: Vec<VaryingHook>,
}

impl Hooks {
    pub fn is_empty(&self) -> bool {
        self.selected.is_empty() && self.left_out.is_empty() && self.never_run.is_empty()
    }

    /// The hooks that are no Job or Pod, and whose objects exist from the install on.
    pub fn lasting(&self) -> impl Iterator<Item = &Arc<Hook>> {
        self.selected.iter().filter(|hook| {
            let shares_its_name = self.selected.iter().filter(|other| other.has_name_of(hook)).count() > 1;
            hook.stays()
                && !hook.is_job_or_pod_itself()
                && hook.spec.runs_on(spec::Operation::Install)
                && !shares_its_name
        })
    }
}

/// How a hook's object is written, given the live object that has its name.
pub enum CreateStrategy {
    /// No object has the hook's name.
    Create,
    /// This object is left from a previous run of the hook, and is deleted first.
    Replace(Object),
    /// Deleting this object would lose something, so it is merged like any other object.
    Merge(Object),
}

impl Hook {
    pub fn new(mut config: Rendered, spec: HookSpec, kind: &ResolvedKind, planner: &Planner) -> Self {
        let is_generated = config.object.name().is_empty();
        if is_generated {
            let generate_name = config.object.metadata("generateName");
            let mut name = String::from_iter(generate_name.chars().take(MAX_PREFIX_LENGTH));
            name.push_str(SUFFIX_PLACEHOLDER);
            config.object.metadata_mut().insert("name".into(), name.into());
        }
        let desired = Desired::new(config, kind, planner.options.mode, planner.destination.tag.as_deref());
        Self { desired: desired.into(), spec, is_generated, is_stand_in: false }
    }

    /// Whether the hook's object is meant to outlast its run.
    pub fn stays(&self) -> bool {
        let expires = !self.desired.object()["spec"]["ttlSecondsAfterFinished"].is_null();
        !self.spec.is_deleted_after_success && !self.is_generated && !self.is_stand_in && !expires
    }

    pub fn is_job_or_pod_itself(&self) -> bool {
        Self::is_job_or_pod(self.desired.object())
    }

    /// Whether `other` is written to the same object as this hook.
    pub fn has_name_of(&self, other: &Self) -> bool {
        self.desired.object_ref.key() == other.desired.object_ref.key()
    }

    /// Gives the hook's config without the placeholder for a generated name, so that it can be resolved again.
    pub fn config(&self) -> Rendered {
        let mut config = self.desired.config.clone();
        if self.is_generated {
            config.object.metadata_mut().remove("name");
        }
        config
    }

    /// Gives the object for one run of the hook. We choose a generated name ourselves, so that a repeated request
    /// cannot run the hook twice.
    pub fn instance(&self) -> Arc<Desired> {
        if !self.is_generated {
            return self.desired.clone();
        }
        let Some(prefix) = self.desired.object_ref.name.strip_suffix(SUFFIX_PLACEHOLDER) else {
            return self.desired.clone();
        };
        let name = format!("{prefix}{}", random_suffix());
        let mut config = self.config();
        config.object.metadata_mut().insert("name".into(), name.into());
        Desired::new(config, &self.desired.kind(), self.desired.mode, None).into()
    }

    /// Makes the body that creates an [`Self::instance`]. One with a generated name gets no last-applied annotation,
    /// since the next run would then collect it as garbage.
    pub fn body(&self, instance: &Desired, planner: &Planner) -> Body {
        if self.is_generated { Body::of(&instance.fresh()) } else { body::for_create(planner, instance) }
    }

    /// Whether deleting `live`, which has the hook's name, loses nothing that the config cannot bring back.
    pub fn may_delete(&self, live: &Object, options: &PlanOptions) -> bool {
        let holds_objects = live.is_crd() || live.is("", "Namespace");
        !holds_objects && (options.allow_data_loss || !gc::holds_data(live))
    }

    /// Chooses how the hook is written: with `keeps_live`, by a merge. It fails if `live`, which has the hook's name, is not ours to replace.
    pub fn create_strategy(
        &self,
        live: Option<Object>,
        keeps_live: bool,
        planner: &Planner,
    ) -> Result<CreateStrategy> {
        let Some(live) = live else { return Ok(CreateStrategy::Create) };
        if let Ownership::Foreign(owner) = Ownership::of(&live, self.desired.object(), planner) {
            return Err(owner.refusal(&self.desired, &live).into());
        }
        let keeps_ignored_fields = !self.desired.ignored_fields.is_empty() && !Self::is_job_or_pod(&live);
        let stands_in_for_it = self.is_stand_in && !Self::is_job_or_pod(&live);
        if keeps_ignored_fields || stands_in_for_it || !self.may_delete(&live, &planner.options) {
            return Ok(CreateStrategy::Merge(live));
        }
        if !Self::is_leftover(&live) {
            let error = self.desired.error("an object of this name exists, and is neither a hook nor ours");
            let hint = "a hook is deleted before it runs; rename it, or delete that object";
            return Err(error.hint(hint).into());
        }
        Ok(if keeps_live { CreateStrategy::Merge(live) } else { CreateStrategy::Replace(live) })
    }

    /// Whether `live` is a Job or a Pod. Those run only by being created, so a merge cannot stand in for that.
    pub fn is_job_or_pod(live: &Object) -> bool {
        live.is("batch", "Job") || live.is("", "Pod")
    }

    /// Whether an object that has a hook's name may be taken for a previous run of that hook.
    pub fn is_leftover(live: &Object) -> bool {
        is_hook(live) || matches!(LastApplied::of(live), Ok(LastApplied::Ours(_)))
    }
}

fn random_suffix() -> String {
    let mut suffix = String::new();
    for _ in 0..SUFFIX_PLACEHOLDER.len() {
        if let Some(byte) = fastrand::choice(SUFFIX_CHARACTERS) {
            suffix.push(char::from(*byte));
        }
    }
    suffix
}
