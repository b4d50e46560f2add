//! Chooses the two objects that a diff compares.

use serde_json::Value;

use super::redact;
use crate::merge;
use crate::object::{Object, Target};
use crate::plan::record::{self, Record};
use crate::plan::{Action, Change, Desired, Step};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Strategy {
    /// The live object against what `update` would make of it
    Merge,
    /// The same, leaving out unchanged fields that the config does not name
    Subset,
    /// The last-applied record against the config, ignoring drift
    LastApplied,
    /// The whole live object against the config, server defaults and all
    All,
}

/// One object's difference, with Secret values masked. An absent side is null.
pub struct View<'a> {
    pub target: &'a Target,
    pub action: Action,
    pub before: Object,
    pub after: Object,
    pub unconfirmed: bool,
}

impl<'a> View<'a> {
    /// `None` if the strategy sees no difference.
    pub fn of(step: &'a Step, strategy: Strategy) -> Option<Self> {
        let desired = &step.desired;
        let config = || merge::fresh(&desired.schema, desired.object());
        let (before, after) = match (&step.change, strategy) {
            (Change::Create, _) => (Object::default(), config()),
            (Change::Unchanged(Some(live)), Strategy::All) => differing(live.clone(), config())?,
            (Change::Unchanged(_), _) => return None,
            (Change::Update(update), Strategy::All) => (update.live.clone(), config()),
            (Change::Update(update), Strategy::LastApplied) if has_values(&update.record, desired) => {
                differing(update.record.object()?.clone(), desired.object().clone())?
            }
            (Change::Update(update), _) => {
                let (mut before, mut after) =
                    (update.live.clone(), update.expected.as_ref().unwrap_or(&update.planned).clone());
                if strategy != Strategy::Merge {
                    keep_configured(&mut before, &mut after, &[desired.object()]);
                }
                (before, after)
            }
        };
        let unconfirmed = matches!(&step.change, Change::Update(update) if update.is_unconfirmed());
        let action = step.change.action().unwrap_or(Action::Update);
        Some(Self { unconfirmed, ..Self::new(&desired.target, action, before, after) })
    }

    fn new(target: &'a Target, action: Action, before: Object, after: Object) -> Self {
        let (mut before, mut after) = (presentable(before), presentable(after));
        redact::mask(&mut before, &mut after);
        Self { target, action, before, after, unconfirmed: false }
    }
}

/// Whether a record can be shown. Those of Secrets and of huge objects hold only an outline.
fn has_values(record: &Record, desired: &Desired) -> bool {
    record.object().is_some_and(|record| !record::is_blank(record, &desired.schema))
}

fn differing(before: Object, after: Object) -> Option<(Object, Object)> {
    Some((presentable(before), presentable(after))).filter(|(before, after)| before != after)
}

fn presentable(mut object: Object) -> Object {
    if !object.is_null() {
        object.remove_server_fields();
        object.remove_annotation(record::ANNOTATION);
        object.remove_annotation(record::KUBECTL_ANNOTATION);
    }
    object
}

/// Removes from both sides the fields that they agree on and that none of `configs` names.
fn keep_configured(before: &mut Value, after: &mut Value, configs: &[&Value]) {
    match (before, after) {
        (Value::Object(before), Value::Object(after)) => before.retain(|name, old| {
            let named: Vec<_> = configs.iter().filter_map(|config| config.get(name)).collect();
            match after.get_mut(name) {
                Some(new) if named.is_empty() && old == new => return after.remove(name).is_none(),
                Some(new) => keep_configured(old, new, &named),
                None => {}
            }
            true
        }),
        (Value::Array(before), Value::Array(after)) if before.len() == after.len() => {
            // Others' entries shift the positions, so an entry is held against the config's first few.
            let entries: Vec<_> =
                configs.iter().flat_map(|config| crate::json::entries(config)).take(100).collect();
            before.iter_mut().zip(after).for_each(|(old, new)| keep_configured(old, new, &entries));
        }
        _ => {}
    }
}
