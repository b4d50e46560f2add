//! Chooses the two objects that a diff compares.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;

use super::crd_changes::SchemaChange;
use super::images::ImageChange;
use crate::base::diagnostic::Diagnostic;
use crate::base::notice::EnvironmentId;
use crate::format::json;
use crate::merge::Edit;
use crate::object::secret::SecretFields;
use crate::object::{Body, Object, ObjectRef, secret};
use crate::plan::hooks::{HookRun, Phase};
use crate::plan::last_applied::{self, LastApplied};
use crate::plan::revision::Comparison;
use crate::plan::{Action, Change, Deletion, ImmutableChange, Plan, Step};
use crate::run::against::RevisionDiff;
use crate::run::{Planned, Run};

/// The value of `--diff-strategy`, which chooses the two sides of an update's diff.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Strategy {
    /// The live object against what `update` would make of it
    Merge,
    /// The same, for only the fields that the config names
    Subset,
    /// The last-applied annotation against the config, ignoring drift
    LastApplied,
    /// The whole live object against the config, server defaults and all
    All,
}

/// What sets an object apart from those that are simply written or deleted in the usual order.
#[derive(Clone, Copy)]
pub enum SpecialCase<'a> {
    /// The object is a hook, and this is one of its runs.
    Hook(&'a HookRun),
    /// The server lacks the object's kind until an earlier wave has brought it.
    AwaitedKind,
    /// The live object cannot be read while its conversion webhook is down.
    Unread,
    /// The object has left the config, and garbage collection does not delete it.
    NotCollected,
    /// The object is deleted just before this other one is written, which needs its place.
    DeletedBefore(&'a ObjectRef),
    /// The object is a pod that holds up this StatefulSet.
    StuckIn(&'a ObjectRef),
    /// The object is a claim that grows with the claim template of this StatefulSet.
    GrowsWith(&'a ObjectRef),
}

/// One object's difference, with Secret values masked. An absent side is null.
#[derive(Clone)]
pub struct View<'a> {
    pub object_ref: &'a ObjectRef,
    /// The object's environment, if the run has many.
    pub environment: Option<&'a EnvironmentId>,
    /// Where `before` comes from: `live`, or the name of the base revision.
    pub baseline: &'a str,
    pub action: Action,
    /// The two sides are kept as compact JSON, since a diff may have tens of thousands of objects.
    pub before: Body,
    pub after: Body,
    /// Whether the server might undo some of the edits, and no server dry run could tell.
    pub unconfirmed: bool,
    pub restarts_pods: bool,
    /// The fields that an update changes. They hold Secret values, so show only their paths.
    pub edits: Cow<'a, [Edit]>,
    /// The fields that others have added, and that a recreation loses.
    /// They hold Secret values, so show only their paths.
    pub losses: Vec<Edit>,
    pub immutable_change: Option<&'a ImmutableChange>,
    /// The server's rules that the object breaks, as far as kubemeld knows them.
    pub violations: &'a [Diagnostic],
    /// Whether a recreation leaves the pods running, for the new object to adopt.
    pub orphans_pods: bool,
    pub drops_kubectls_last_applied: bool,
    /// The workloads whose running pods keep the old data of this ConfigMap or Secret.
    pub outdated_workloads: &'a [String],
    pub special_case: Option<SpecialCase<'a>>,
    /// The change to a CRD's schemas, if condensing has taken those out of both sides.
    pub schema_change: Option<SchemaChange>,
    /// The images that the change replaces, once condensing has looked for them.
    pub images: Vec<ImageChange>,
    /// Whether condensing has taken a change that many objects share out of both sides.
    pub shares_a_change: bool,
}

/// The two objects that a diff compares. An absent one is null.
struct Sides {
    before: Object,
    after: Object,
}

impl<'a> View<'a> {
    /// The differences between the live clusters and the plans of `run`.
    pub fn of_run(run: &'a Run<Planned>, strategy: Strategy) -> Vec<Self> {
        let mut views = Vec::new();
        for (environment, Planned { plan, .. }) in &run.items {
            for view in Self::of_plan(plan, strategy) {
                views.push(Self {
                    environment: environment.id.as_deref(),
                    violations: plan.violations_of(view.object_ref),
                    outdated_workloads: plan.outdated_by(view.object_ref),
                    ..view
                });
            }
        }
        views
    }

    /// The differences between `revision` and the working tree.
    pub fn of_revision(run: &'a Run<RevisionDiff>, revision: &'a str) -> Vec<Self> {
        let mut views = Vec::new();
        for (environment, diff) in &run.items {
            for view in diff.comparisons.iter().filter_map(Self::of_comparison) {
                views.push(Self { environment: environment.id.as_deref(), baseline: revision, ..view });
            }
        }
        views
    }

    /// The view of one object against the base revision, or `None` if the object is unchanged.
    fn of_comparison(comparison: &'a Comparison) -> Option<Self> {
        let action = comparison.action?;
        let before = comparison.before.as_ref().map(Body::object).unwrap_or_default();
        let after = comparison.after.as_ref().map(Body::object).unwrap_or_default();
        let sides = Sides { before, after: after.clone() };
        Some(Self {
            edits: Cow::Borrowed(&comparison.edits),
            restarts_pods: comparison.restarts_pods,
            immutable_change: comparison.immutable_change.as_ref(),
            violations: &comparison.violations,
            outdated_workloads: &comparison.outdated_workloads,
            special_case: if action == Action::Delete { Some(SpecialCase::NotCollected) } else { None },
            ..Self::new(&comparison.object_ref, action, sides, &after, &Value::Null)
        })
    }

    /// Whether the server is expected to reject the write.
    pub fn is_refused(&self) -> bool {
        self.immutable_change.is_some() || !self.violations.is_empty()
    }

    /// The name of the object, with its environment if the run has many.
    pub fn subject(&self) -> String {
        match self.environment {
            Some(environment) => format!("{} [{environment}]", self.object_ref),
            None => self.object_ref.to_string(),
        }
    }

    /// The views of one plan: the hooks that run before its changes, the writes, the deletions, and the hooks
    /// that run after.
    fn of_plan(plan: &'a Plan, strategy: Strategy) -> Vec<Self> {
        let mut changes = Vec::from_iter(plan.steps.iter().filter_map(|step| Self::of_step(step, strategy)));
        changes.extend(plan.deletions.iter().map(Self::of_deletion));
        if changes.is_empty() && strategy != Strategy::Merge {
            return changes;
        }
        let mut views = Self::of_hooks(plan, Phase::Pre);
        views.extend(changes);
        views.extend(Self::of_hooks(plan, Phase::Post));
        views
    }

    fn of_deletion(deletion: &'a Deletion) -> Self {
        // Garbage collection reads only metadata, so the last-applied config stands in for the object.
        let last_config = LastApplied::of(&deletion.live).ok().and_then(|last_applied| last_applied.config());
        let before = match last_config {
            Some(mut config) => {
                // The last-applied config of a Secret has blanks in its metadata.
                *config.metadata_mut() = deletion.live["metadata"].as_object().cloned().unwrap_or_default();
                config
            }
            None => deletion.live.clone(),
        };
        let sides = Sides { before, after: Object::default() };
        let view = Self::new(&deletion.object_ref, deletion.action(), sides, &Value::Null, &deletion.live);
        let deleted_before = deletion.successor.as_ref().map(SpecialCase::DeletedBefore);
        Self { special_case: deleted_before.or(deletion.stuck_in.as_ref().map(SpecialCase::StuckIn)), ..view }
    }

    /// The views of the hook runs of `phase`. A hook that runs twice has its fields shown only the first time.
    fn of_hooks(plan: &'a Plan, phase: Phase) -> Vec<Self> {
        let mut views = Vec::new();
        for (position, hook_run) in plan.schedule.of_phase(phase) {
            let Some(mut view) = Self::of_step(&hook_run.step, Strategy::Merge) else { continue };
            let runs_before = &plan.schedule.hook_runs[..position];
            if runs_before.iter().any(|other| Arc::ptr_eq(&other.hook, &hook_run.hook)) {
                view.before = view.after.clone();
            }
            views.push(Self { action: Action::Run, special_case: Some(SpecialCase::Hook(hook_run)), ..view });
        }
        views
    }

    /// The view of one step, or `None` if the strategy sees no difference.
    fn of_step(step: &'a Step, strategy: Strategy) -> Option<Self> {
        let desired = &step.desired;
        let sides = Sides::of_step(step, strategy)?;
        let action = step.change.action().unwrap_or(Action::Update);
        let absent = Object::default();
        let live = step.change.live().unwrap_or(&absent);
        let mut edits = step.edits();
        let secret_fields = SecretFields::of(desired.object(), live);
        for edit in &mut edits {
            if secret_fields.include(&edit.path) {
                edit.address = secret::address_without_value(&edit.address, [&edit.before, &edit.after]);
            }
        }
        let special_case = match step.change {
            Change::Unread => Some(SpecialCase::Unread),
            _ if desired.is_kind_pending => Some(SpecialCase::AwaitedKind),
            _ => desired.grows_with.as_ref().map(SpecialCase::GrowsWith),
        };
        Some(Self {
            unconfirmed: step.is_unconfirmed(),
            restarts_pods: step.restarts_pods(&edits),
            edits: if strategy == Strategy::Merge { edits.into() } else { Cow::default() },
            losses: step.losses(),
            immutable_change: step.immutable_change(),
            orphans_pods: matches!(&step.change, Change::Recreate(recreation) if recreation.orphans_pods()),
            drops_kubectls_last_applied: step.drops_kubectls_last_applied(),
            special_case,
            ..Self::new(&desired.object_ref, action, sides, desired.object(), live)
        })
    }

    /// Whether the object is shown as deleted, for good or to be recreated.
    pub fn deletes(&self) -> bool {
        matches!(self.action, Action::Recreate | Action::Collect | Action::Delete)
    }

    /// Whether it [`Self::deletes`], and is not an object that has only left the config.
    pub fn deletes_from_the_cluster(&self) -> bool {
        self.deletes() && !matches!(self.special_case, Some(SpecialCase::NotCollected))
    }

    /// A view of `sides` with their secret values masked. `config` and `live` tell which fields hold decrypted values.
    fn new(object_ref: &'a ObjectRef, action: Action, sides: Sides, config: &Value, live: &Value) -> Self {
        let Sides { mut before, mut after } = sides.without_bookkeeping();
        secret::mask(&mut before, &mut after);
        secret::marks::mask([&mut before, &mut after], config, live);
        Self {
            object_ref,
            environment: None,
            baseline: "live",
            violations: &[],
            action,
            before: Body::of(&before),
            after: Body::of(&after),
            unconfirmed: false,
            restarts_pods: false,
            edits: Cow::default(),
            losses: Vec::new(),
            immutable_change: None,
            orphans_pods: false,
            drops_kubectls_last_applied: false,
            outdated_workloads: &[],
            special_case: None,
            schema_change: None,
            images: Vec::new(),
            shares_a_change: false,
        }
    }
}

impl Sides {
    /// The objects that `strategy` compares for `step`, or `None` if it sees no difference.
    fn of_step(step: &Step, strategy: Strategy) -> Option<Self> {
        let desired = &step.desired;
        let update = match &step.change {
            Change::Update(update) => update,
            Change::Create(body) => return Some(Self { before: Object::default(), after: body.object() }),
            Change::Unread => return Some(Self { before: Object::default(), after: desired.fresh() }),
            Change::Recreate(recreation) => {
                return Some(Self {
                    before: recreation.rejected_update.live.clone(),
                    after: recreation.planned_object.clone(),
                });
            }
            Change::Unchanged(Some(live)) if strategy == Strategy::All => {
                return Self { before: live.clone(), after: desired.fresh() }.if_different();
            }
            Change::Unchanged(_) => return None,
        };
        let merged = || Self { before: update.live.clone(), after: update.planned_object() };
        let config = desired.object();
        match strategy {
            Strategy::Merge => Some(merged()),
            Strategy::All => Some(Self { before: update.live.clone(), after: desired.fresh() }),
            Strategy::Subset => merged().with_fields_of(&[config]).if_different(),
            Strategy::LastApplied => match update.last_applied.object() {
                None => merged().with_fields_of(&[config]).if_different(),
                // The last-applied config of a Secret or of a huge object has only the names of its fields.
                Some(outline) if last_applied::is_blank(outline, &desired.schema) => {
                    merged().with_fields_of(&[outline, config]).if_different()
                }
                Some(_) => {
                    Self { before: update.last_applied.config()?, after: config.clone() }.if_different()
                }
            },
        }
    }

    /// Keeps only the fields that one of `configs` names, on both sides.
    fn with_fields_of(mut self, configs: &[&Value]) -> Self {
        keep_named(&mut self.before, configs);
        keep_named(&mut self.after, configs);
        self
    }

    /// Removes the bookkeeping from both sides, and gives `None` if that leaves them equal.
    fn if_different(self) -> Option<Self> {
        let sides = self.without_bookkeeping();
        if sides.before == sides.after { None } else { Some(sides) }
    }

    /// Removes the fields that no diff shows, such as the last-applied annotation.
    fn without_bookkeeping(mut self) -> Self {
        for side in [&mut self.before, &mut self.after] {
            if !side.is_null() {
                last_applied::remove_bookkeeping(side);
            }
        }
        self
    }
}

/// Removes the fields that none of `configs` names.
fn keep_named(value: &mut Value, configs: &[&Value]) {
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            let named: Vec<_> = configs.iter().filter_map(|config| config.get(name)).collect();
            keep_named(field, &named);
            !named.is_empty()
        }),
        Value::Array(entries) => {
            // Others' entries shift the positions, so an entry keeps what any configured entry names.
            let mut outline = Value::Null;
            for config in configs {
                for entry in json::entries(config) {
                    add_names(&mut outline, entry);
                }
            }
            for entry in entries {
                keep_named(entry, &[&outline]);
            }
        }
        _ => {}
    }
}

/// Adds the fields of `value` to `outline`, at every depth. Only their names matter.
fn add_names(outline: &mut Value, value: &Value) {
    match (outline, value) {
        (Value::Object(outline), Value::Object(fields)) => {
            for (name, field) in fields {
                add_names(outline.entry(name).or_insert(Value::Null), field);
            }
        }
        (Value::Array(outline), Value::Array(entries)) => outline.extend_from_slice(entries),
        (outline, value) => *outline = value.clone(),
    }
}
