//! The hooks in a saved plan.

use serde::{Deserialize, Serialize};

use super::LiveObjects;
use super::config::SavedConfig;
use crate::object::{Object, ObjectKey};
use crate::plan::hooks::{Hook, HookEvent, HookRun, Schedule};

/// The hooks of a saved plan's config, and which of them were to run.
#[derive(Serialize, Deserialize)]
pub struct SavedHooks {
    /// Every hook that an install or an upgrade may run.
    pub configured: Vec<SavedConfig>,
    /// The hook runs that were reviewed, each as [`describe_run`] writes it.
    #[serde(rename = "reviewed")]
    pub reviewed_runs: Vec<String>,
    /// The hooks that `--target` left out.
    #[serde(rename = "leftOut")]
    pub unselected_hooks: Vec<ObjectKey>,
    /// The objects other than hooks that `--target` left out.
    #[serde(rename = "unselected")]
    pub unselected_objects: Vec<ObjectKey>,
}

impl SavedHooks {
    /// Gives what is saved of `schedule`, or `None` if no hook is selected.
    /// Only a hook that is to run keeps its secret values.
    pub fn of(schedule: &Schedule) -> Option<Self> {
        if schedule.hooks.selected.is_empty() {
            return None;
        }
        let mut configured = Vec::new();
        for hook in &schedule.hooks.selected {
            let config = if schedule.runs(hook) {
                SavedConfig::with_all_values(hook.config())
            } else {
                SavedConfig::without_secret_values(hook.config(), &hook.desired.object_ref.resource)
            };
            configured.push(config);
        }
        Some(Self {
            configured,
            reviewed_runs: schedule.hook_runs.iter().map(describe_run).collect(),
            unselected_hooks: schedule.hooks.left_out.clone(),
            unselected_objects: schedule.unselected.clone(),
        })
    }

    /// Puts back the secret values that were left out of the hooks. A hook that could not be read counts as absent.
    pub fn fill_in(&mut self, live_objects: &LiveObjects) {
        for hook in &mut self.configured {
            let live = live_object_for(hook, live_objects);
            hook.fill_in(live);
        }
    }
}

fn live_object_for<'a>(hook: &SavedConfig, live_objects: &'a LiveObjects) -> Option<&'a Object> {
    match live_objects.get(&hook.object_to_fill_from()?)? {
        Ok(live) => live.as_ref(),
        Err(_) => None,
    }
}

/// Gives the text by which a saved plan names a hook run: the event, and then the hook's kind and name.
pub fn describe_run(hook_run: &HookRun) -> String {
    describe(hook_run.event, hook_run.step.desired.object())
}

/// Whether any of the `reviewed_runs` is one of `hook`.
pub fn is_reviewed(hook: &Hook, reviewed_runs: &[String]) -> bool {
    hook.spec.events.iter().any(|event| reviewed_runs.contains(&describe(*event, hook.desired.object())))
}

fn describe(event: HookEvent, hook: &Object) -> String {
    format!("{event} {}", ObjectKey::of(hook))
}
