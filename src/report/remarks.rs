//! What a diff says of an object in words: remarks above its hunks, and short notes for a summary or a table.

use std::collections::BTreeMap;

use super::crd_changes::SchemaChange;
use super::view::{SpecialCase, View};
use crate::base::diagnostic::list_some;
use crate::merge::Edit;
use crate::plan::Action;
use crate::plan::hooks::HookRun;

const MAX_VIOLATIONS: usize = 10;
const MAX_WORKLOADS: usize = 10;
/// A remark names this many fields, and counts the rest.
const MAX_FIELDS: usize = 3;

/// What a reviewer should know of an object, in a few words each. `quote` sets off the text that others wrote.
pub fn notes(view: &View, quote: fn(&str) -> String) -> Vec<String> {
    let mut notes = Vec::new();
    match view.special_case {
        Some(SpecialCase::Hook(hook_run)) => notes.push(format!("{} hook", hook_run.event)),
        Some(SpecialCase::AwaitedKind) => notes.push("its kind is awaited".into()),
        Some(SpecialCase::DeletedBefore(_)) => notes.push("goes first".into()),
        Some(SpecialCase::StuckIn(_)) => notes.push("stuck on an old revision".into()),
        Some(SpecialCase::GrowsWith(_)) => notes.push("grows with its StatefulSet".into()),
        Some(SpecialCase::NotCollected) => notes.push("left the config, and is not collected".into()),
        Some(SpecialCase::Unread) | None => {}
    }
    if view.immutable_change.is_some() {
        notes.push("will be refused as immutable".into());
    }
    if let Some(violation) = view.violations.first() {
        notes.push(format!("will be refused: {}", quote(violation.bare_message())));
    }
    if !view.losses.is_empty() {
        notes.push("loses fields that others added".into());
    }
    if !view.outdated_workloads.is_empty() {
        notes.push(format!("old value stays in {}", quote(&list_some(view.outdated_workloads, MAX_FIELDS))));
    }
    notes.extend(view.schema_change.as_ref().and_then(SchemaChange::note));
    notes.extend(drifted_fields(view, quote).into_keys());
    if view.unconfirmed {
        notes.push("unconfirmed".into());
    }
    notes
}

/// The sentences that go above an object's hunks, each without its `#`.
pub fn remarks(view: &View) -> Vec<String> {
    let mut remarks = Vec::from_iter(action_remark(view));
    if let Some(immutable_change) = view.immutable_change {
        let fields = Vec::from_iter(immutable_change.fields.iter().map(ToString::to_string));
        let fields =
            if fields.is_empty() { String::new() } else { format!(": {}", list_some(&fields, MAX_FIELDS)) };
        remarks.push(format!("will be refused as immutable{fields}; --force would recreate it"));
    }
    for violation in view.violations.iter().take(MAX_VIOLATIONS) {
        remarks.push(format!("will be refused: {}", violation.bare_message().replace('\n', " ")));
    }
    if !view.losses.is_empty() {
        let fields = Vec::from_iter(view.losses.iter().map(Edit::label));
        remarks.push(format!("what others added is lost: {}", list_some(&fields, MAX_FIELDS)));
    }
    if view.orphans_pods {
        remarks.push("its pods are kept, for the new object to adopt".into());
    }
    if view.drops_kubectls_last_applied {
        remarks.push("kubectl's annotation, which holds its old values, is removed".into());
    }
    let configured = Vec::from_iter(view.edits.iter().filter(|edit| edit.configured).map(Edit::label));
    if !configured.is_empty() {
        remarks.push(format!("config change: {}", list_some(&configured, MAX_FIELDS)));
    }
    for (heading, fields) in drifted_fields(view, str::to_owned) {
        remarks.push(format!("{heading}: {}", list_some(&fields, MAX_FIELDS)));
    }
    if !view.outdated_workloads.is_empty() {
        let workloads = list_some(view.outdated_workloads, MAX_WORKLOADS);
        remarks.push(format!("the pods of {workloads} keep the old value until they restart"));
    }
    if view.restarts_pods {
        remarks.push("its pods will restart".into());
    }
    if view.unconfirmed && !matches!(view.special_case, Some(SpecialCase::Unread)) {
        remarks.push(
            "unconfirmed: the server may undo some of this, and a dry run that would tell was refused".into(),
        );
    }
    remarks.extend(view.schema_change.as_ref().and_then(SchemaChange::note));
    remarks
}

/// What happens to the object as a whole. An ordinary update needs no such remark.
fn action_remark(view: &View) -> Option<String> {
    if let Some(special_case) = view.special_case {
        return Some(special_case_remark(special_case));
    }
    let remark = match view.action {
        Action::Create if view.baseline != "live" => "it is new to the config",
        Action::Create => "it does not exist, and will be created",
        Action::Recreate => "the change is to an immutable field, so it will be deleted and recreated",
        Action::Collect => "it has left the config, and will be deleted by garbage collection",
        Action::Delete => "it marks hooks as owed, but none is, so it will be deleted",
        _ if view.shares_a_change => "it also has a change that many objects share, which is shown once",
        _ if view.before == view.after && view.schema_change.is_none() => {
            "only its last-applied annotation changes"
        }
        _ => return None,
    };
    Some(remark.into())
}

fn special_case_remark(special_case: SpecialCase) -> String {
    let remark = match special_case {
        SpecialCase::Hook(hook_run) => return hook_remark(hook_run),
        SpecialCase::DeletedBefore(successor) => {
            let place = if successor.resource.is("", "Service") { "port or address" } else { "place" };
            return format!(
                "it has left the config, and will be deleted first, since {successor} needs its {place}"
            );
        }
        SpecialCase::StuckIn(set) => {
            return format!(
                "it is not ready and has an old revision, so it holds up {set}; it will be deleted, and made anew"
            );
        }
        SpecialCase::GrowsWith(set) => return format!("it grows with the claim template of {set}"),
        SpecialCase::AwaitedKind => {
            "the server lacks its kind; it will be checked and created once an earlier wave has brought that"
        }
        SpecialCase::Unread => {
            "it cannot be read while its conversion webhook is down; this config will be merged into it later in the run"
        }
        SpecialCase::NotCollected => {
            "it has left the config; nothing collects it, so it stays until it is deleted"
        }
    };
    remark.into()
}

fn hook_remark(hook_run: &HookRun) -> String {
    if hook_run.is_resumed {
        return format!("an earlier run has started it as a {} hook, and it will be awaited", hook_run.event);
    }
    let mut remark = format!("it will run as a {} hook", hook_run.event);
    if hook_run.leftover.is_some() {
        remark += ", in place of its last run";
    }
    if hook_run.hook.spec.is_deleted_after_success {
        remark += ", and is deleted after success";
    }
    remark
}

/// The drifted fields, under headings such as `drift by kubectl` that name the field managers who hold them.
fn drifted_fields(view: &View, quote: fn(&str) -> String) -> BTreeMap<String, Vec<String>> {
    let mut fields = BTreeMap::<_, Vec<_>>::new();
    for edit in view.edits.iter() {
        let heading = match edit.drift.as_deref() {
            None => continue,
            Some([]) => "drift".into(),
            Some(managers) => format!("drift by {}", quote(&managers.join(" and ").replace('\n', " "))),
        };
        fields.entry(heading).or_default().push(edit.label());
    }
    fields
}
