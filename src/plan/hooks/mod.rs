//! Hooks: objects with Helm's annotations, which are run around a change and are no part of the state.

mod pending;
mod schedule;
mod spec;
mod state;

use std::sync::Arc;

pub use pending::PendingHooks;
pub use schedule::{HookRun, Schedule};
pub use spec::{HookEvent, HookSpec, Phase, is_hook};
pub use state::{HookState, HookStates};

use super::last_applied::LastApplied;
use super::ownership::Ownership;
use super::{Desired, PlanOptions, Planner, ResolvedKind, gc};
use crate::base::diagnostic::Result;
use crate::object::{Body, Object, ObjectKey, Rendered};

/// Stands for the end of a generated name until the hook runs.
pub(super) const SUFFIX_PLACEHOLDER: &str = "*****";
/// The server's limit for a `generateName`, and the characters that it adds.
const LONGEST_PREFIX: usize = 58;
const NAME_CHARACTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";

pub struct Hook {
    pub desired: Arc<Desired>,
    pub spec: HookSpec,
    pub is_generated: bool,
}

/// All the hooks of a config.
#[derive(Clone, Default)]
pub struct Hooks {
    pub selected: Vec<Arc<Hook>>,
    /// Those that this command would run, if a target selected them.
    pub left_out: Vec<ObjectKey>,
    /// Those that this command never runs.
    pub idle: Vec<ObjectKey>,
    /// All of the config's, selected or not, since a hook's log may quote any.
    pub secrets: Arc<[Object]>,
}

impl Hooks {
    pub fn is_empty(&self) -> bool {
        self.selected.is_empty() && self.left_out.is_empty() && self.idle.is_empty()
    }
}

/// How a hook comes to be, given what has its name.
pub enum CreateStrategy {
    Create,
    /// This is left from an earlier run, and is deleted first.
    Replace(Object),
    /// Deleting this would lose something, so it is merged like any other object.
    Merge(Object),
}

impl Hook {
    pub fn new(mut config: Rendered, spec: HookSpec, kind: &ResolvedKind, planner: &Planner) -> Self {
        let is_generated = config.object.name().is_empty();
        if is_generated {
            let prefix: String =
                config.object.metadata("generateName").chars().take(LONGEST_PREFIX).collect();
            config.object.metadata_mut().insert("name".into(), (prefix + SUFFIX_PLACEHOLDER).into());
        }
        Self {
            desired: Desired::new(config, kind, planner.options.mode, planner.destination.tag.as_deref())
                .into(),
            spec,
            is_generated,
        }
    }

    /// As it can be resolved again.
    pub fn config(&self) -> Rendered {
        let mut config = self.desired.config.clone();
        if self.is_generated {
            config.object.metadata_mut().remove("name");
        }
        config
    }

    /// The object of one run. We choose a generated name ourselves, so that a repeated request cannot run it twice.
    pub fn instance(&self) -> Arc<Desired> {
        let Some(prefix) =
            self.desired.object_ref.name.strip_suffix(SUFFIX_PLACEHOLDER).filter(|_| self.is_generated)
        else {
            return self.desired.clone();
        };
        let end = SUFFIX_PLACEHOLDER
            .chars()
            .filter_map(|_| fastrand::choice(NAME_CHARACTERS))
            .map(|byte| char::from(*byte));
        let (name, mut config) = (prefix.chars().chain(end).collect::<String>(), self.config());
        config.object.metadata_mut().insert("name".into(), name.into());
        Desired::new(config, &self.desired.kind(), self.desired.mode, None).into()
    }

    /// What creates an [`Self::instance`]. With a record, a generated one would be collected by the next run.
    pub fn body(&self, instance: &Desired, planner: &Planner) -> Body {
        if self.is_generated { Body::of(&instance.fresh()) } else { planner.new_body(instance) }
    }

    /// Whether deleting `live`, which has its name, loses nothing that the config cannot bring back.
    pub fn may_delete(&self, live: &Object, options: &PlanOptions) -> bool {
        let holds_objects = live.is_crd() || live.is("", "Namespace");
        !holds_objects && (options.allow_data_loss || !gc::holds_data(live))
    }

    pub fn create_strategy(&self, live: Option<Object>, planner: &Planner) -> Result<CreateStrategy> {
        let Some(live) = live else { return Ok(CreateStrategy::Create) };
        if let Ownership::Foreign(owner) = Ownership::of(&live, self.desired.object(), planner) {
            return Err(owner.refusal(&self.desired, &live).into());
        }

        if !self.may_delete(&live, &planner.options)
            || !Self::is_job_or_pod(&live) && !self.desired.ignored_fields.is_empty()
        {
            return Ok(CreateStrategy::Merge(live));
        }
        if !Self::is_leftover(&live) {
            let error = self.desired.error("an object of this name exists, and is neither a hook nor ours");
            return Err(error
                .hint("a hook is deleted before it runs; rename it, or delete that object")
                .into());
        }
        Ok(CreateStrategy::Replace(live))
    }

    /// These run only by being created, so a merge cannot stand in for that.
    pub fn is_job_or_pod(live: &Object) -> bool {
        live.is("batch", "Job") || live.is("", "Pod")
    }

    /// Whether an object that has a hook's name may be taken for an earlier run of it.
    pub fn is_leftover(live: &Object) -> bool {
        is_hook(live) || matches!(LastApplied::of(live), Ok(LastApplied::Ours(_)))
    }
}
