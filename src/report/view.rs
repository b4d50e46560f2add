//! Chooses the two objects that a diff compares.

use std::sync::Arc;

use serde_json::Value;

use super::crd_changes::SchemaChange;
use crate::base::diagnostic::Diagnostic;
use crate::base::notice::EnvironmentId;
use crate::format::json;
use crate::merge::Edit;
use crate::object::secret::SecretFields;
use crate::object::{Body, Object, ObjectRef, secret};
use crate::plan::hooks::{HookRun, Phase};
use crate::plan::last_applied::{self, LastApplied};
use crate::plan::revision::Comparison;
use crate::plan::{Action, Change, Desired, ImmutableChange, Plan, Step};
use crate::run::against::RevisionDiff;
use crate::run::{Planned, Run};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Strategy {
    /// The live object against what `update` would make of it
    Merge,
    /// The same, for only the fields that the config names
    Subset,
    /// The last-applied record against the config, ignoring drift
    LastApplied,
    /// The whole live object against the config, server defaults and all
    All,
}

/// Why an object is not simply written or deleted in its turn.
#[derive(Clone, Copy)]
pub enum SpecialCase<'a> {
    Hook(&'a HookRun),
    AwaitedKind,
    Unread,
    /// It has left the config, and nothing collects it.
    NotCollected,
    DeletedBefore(&'a ObjectRef),
}

/// One object's difference, with Secret values masked. An absent side is null.
#[derive(Clone)]
pub struct View<'a> {
    pub object_ref: &'a ObjectRef,
    /// Its environment, if the run has many.
    pub environment: Option<&'a EnvironmentId>,
    /// What `before` is of: `live`, or a revision.
    pub baseline: &'a str,
    pub action: Action,
    /// The two sides are kept as compact JSON, since a diff may have tens of thousands of objects.
    pub before: Body,
    pub after: Body,
    pub unconfirmed: bool,
    pub restarts_pods: bool,
    /// What an update changes. These hold Secret values: show only their paths.
    pub edits: Vec<Edit>,
    /// The same for what a recreation takes with it.
    pub losses: Vec<Edit>,
    pub immutable_change: Option<&'a ImmutableChange>,
    /// Why the server will refuse it, by our rules.
    pub violations: &'a [Diagnostic],
    pub orphans_pods: bool,
    pub drops_kubectls_last_applied: bool,
    pub special_case: Option<SpecialCase<'a>>,
    /// These two tell what a digest has taken out of both sides.
    pub schema_change: Option<SchemaChange>,
    pub shares_a_change: bool,
}

impl<'a> View<'a> {
    /// The differences between the live clusters and the plans of `run`.
    pub fn of_run(run: &'a Run<Planned>, strategy: Strategy) -> Vec<Self> {
        let mut views = Vec::new();
        for (environment, Planned { plan, .. }) in &run.items {
            for view in Self::all(plan, strategy) {
                views.push(Self {
                    environment: environment.id.as_deref(),
                    violations: plan.violations_of(view.object_ref),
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

    /// `None` if the object is unchanged.
    fn of_comparison(comparison: &'a Comparison) -> Option<Self> {
        let action = comparison.action?;
        let before = comparison.before.as_ref().map(Body::object).unwrap_or_default();
        let after = comparison.after.as_ref().map(Body::object).unwrap_or_default();
        Some(Self {
            edits: comparison.edits.clone(),
            restarts_pods: comparison.restarts_pods,
            immutable_change: comparison.immutable_change.as_ref(),
            violations: &comparison.violations,
            special_case: if action == Action::Delete { Some(SpecialCase::NotCollected) } else { None },
            ..Self::new(&comparison.object_ref, action, [before, after.clone()], &after, &Value::Null)
        })
    }

    pub fn is_refused(&self) -> bool {
        self.immutable_change.is_some() || !self.violations.is_empty()
    }

    /// The object, with its environment.
    pub fn subject(&self) -> String {
        self.environment.map_or_else(
            || self.object_ref.to_string(),
            |environment| format!("{} [{environment}]", self.object_ref),
        )
    }

    fn all(plan: &'a Plan, strategy: Strategy) -> Vec<Self> {
        let deletions = plan.deletions.iter().map(|deletion| {
            // Collection reads only metadata, so the record stands in for the object.
            let mut last_config =
                LastApplied::of(&deletion.live).ok().and_then(|last_applied| last_applied.config());
            // A Secret's record has blanks there.
            if let Some(last_config) = &mut last_config {
                *last_config.metadata_mut() =
                    deletion.live["metadata"].as_object().cloned().unwrap_or_default();
            }
            let before = last_config.unwrap_or_else(|| deletion.live.clone());
            let view = Self::new(
                &deletion.object_ref,
                deletion.action(),
                [before, Object::default()],
                &Value::Null,
                &deletion.live,
            );
            Self { special_case: deletion.successor.as_ref().map(SpecialCase::DeletedBefore), ..view }
        });
        let changes: Vec<_> =
            plan.steps.iter().filter_map(|step| Self::of(step, strategy)).chain(deletions).collect();
        if changes.is_empty() && strategy != Strategy::Merge {
            return changes;
        }
        let hooks = |phase| {
            plan.schedule
                .of_phase(phase)
                .filter_map(|(position, _)| Self::of_hook(&plan.schedule.hook_runs[..=position]))
        };
        hooks(Phase::Pre).chain(changes).chain(hooks(Phase::Post)).collect()
    }

    /// Of the last of `calls`. A hook that runs twice is spelt out once.
    fn of_hook(hook_runs: &'a [HookRun]) -> Option<Self> {
        let (hook_run, earlier) = hook_runs.split_last()?;
        let mut view = Self::of(&hook_run.step, Strategy::Merge)?;
        if earlier.iter().any(|other| Arc::ptr_eq(&other.hook, &hook_run.hook)) {
            view.before = view.after.clone();
        }
        Some(Self { action: Action::Run, special_case: Some(SpecialCase::Hook(hook_run)), ..view })
    }

    /// `None` if the strategy sees no difference.
    fn of(step: &'a Step, strategy: Strategy) -> Option<Self> {
        let desired = &step.desired;
        let config = || desired.fresh();
        let (before, after) = match (&step.change, strategy) {
            (Change::Create(body), _) => (Object::default(), body.object()),
            (Change::Unread, _) => (Object::default(), config()),
            (Change::Recreate(recreation), _) => {
                (recreation.refused.live.clone(), recreation.outcome.clone())
            }
            (Change::Unchanged(Some(live)), Strategy::All) => differing(live.clone(), config())?,
            (Change::Unchanged(_), _) => return None,
            (Change::Update(update), Strategy::All) => (update.live.clone(), config()),
            (Change::Update(update), Strategy::LastApplied) if has_values(&update.last_applied, desired) => {
                differing(update.last_applied.config()?, desired.object().clone())?
            }
            (Change::Update(update), _) => {
                let (mut before, mut after) = (update.live.clone(), update.outcome());
                if strategy == Strategy::Merge {
                    (before, after)
                } else {
                    let outline = update.last_applied.object().filter(|_| strategy == Strategy::LastApplied);
                    let configs: Vec<_> =
                        outline.into_iter().chain([desired.object()]).map(|object| &object.0).collect();
                    keep_named(&mut before, &configs);
                    keep_named(&mut after, &configs);
                    differing(before, after)?
                }
            }
        };
        let action = step.change.action().unwrap_or(Action::Update);
        let absent = Object::default();
        let live = step.change.live().unwrap_or(&absent);
        let mut edits = step.edits();
        let secret_fields = SecretFields::of(desired.object(), live);
        for edit in edits.iter_mut().filter(|edit| secret_fields.include(&edit.path)) {
            edit.address = secret::address_without_value(&edit.address, [&edit.before, &edit.after]);
        }
        Some(Self {
            unconfirmed: step.is_unconfirmed(),
            restarts_pods: step.restarts_pods(&edits),
            edits: if strategy == Strategy::Merge { edits } else { Vec::new() },
            losses: step.losses(),
            immutable_change: step.immutable_change(),
            orphans_pods: matches!(&step.change, Change::Recreate(recreation) if recreation.orphans_pods()),
            drops_kubectls_last_applied: step.drops_kubectls_last_applied(),
            special_case: match step.change {
                Change::Unread => Some(SpecialCase::Unread),
                _ => desired.is_awaited.then_some(SpecialCase::AwaitedKind),
            },
            ..Self::new(&desired.object_ref, action, [before, after], desired.object(), live)
        })
    }

    pub fn deletes(&self) -> bool {
        matches!(self.action, Action::Recreate | Action::Collect | Action::Delete)
    }

    fn new(
        object_ref: &'a ObjectRef,
        action: Action,
        sides: [Object; 2],
        config: &Value,
        live: &Value,
    ) -> Self {
        let [mut before, mut after] = sides.map(presentable);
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
            edits: Vec::new(),
            losses: Vec::new(),
            immutable_change: None,
            orphans_pods: false,
            drops_kubectls_last_applied: false,
            special_case: None,
            schema_change: None,
            shares_a_change: false,
        }
    }
}

/// Whether a record can be shown. Those of Secrets and of huge objects hold only an outline.
fn has_values(last_applied: &LastApplied, desired: &Desired) -> bool {
    last_applied.object().is_some_and(|last_applied| !last_applied::is_blank(last_applied, &desired.schema))
}

fn differing(before: Object, after: Object) -> Option<(Object, Object)> {
    Some((presentable(before), presentable(after))).filter(|(before, after)| before != after)
}

fn presentable(mut object: Object) -> Object {
    if !object.is_null() {
        last_applied::remove_bookkeeping(&mut object);
    }
    object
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
            configs
                .iter()
                .flat_map(|config| json::entries(config))
                .for_each(|entry| add_names(&mut outline, entry));
            entries.iter_mut().for_each(|entry| keep_named(entry, &[&outline]));
        }
        _ => {}
    }
}

fn add_names(outline: &mut Value, value: &Value) {
    match (outline, value) {
        (Value::Object(outline), Value::Object(fields)) => {
            fields
                .iter()
                .for_each(|(name, field)| add_names(outline.entry(name).or_insert(Value::Null), field));
        }
        (Value::Array(outline), Value::Array(entries)) => outline.extend_from_slice(entries),
        (outline, value) => *outline = value.clone(),
    }
}
