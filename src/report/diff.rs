//! The text forms of `diff`: in full, and as a summary.

use std::collections::BTreeMap;
use std::ops::Range;

use anstyle::{AnsiColor, Style};

use super::condensed::{Condensed, Entry, SharedChange};
use super::crd_changes::SchemaChange;
use super::view::{SpecialCase, View};
use super::{paint, printable, printable_message, unified, wants_colour, words};
use crate::base::diagnostic::{Diagnostic, list_some};
use crate::plan::Action;
use crate::plan::hooks::HookRun;

const MAX_VIOLATIONS: usize = 10;

pub fn text(views: &[View]) -> String {
    let colour = wants_colour(&std::io::stdout());
    let mut out = String::new();
    for view in views {
        for header in
            [format!("--- {} {}", view.baseline, view.subject()), format!("+++ config {}", view.subject())]
        {
            out += &(paint(&printable(&header), Style::new().bold(), colour) + "\n");
        }
        let lines = body(view, unified::CONTEXT_LINES);
        out += &if colour { painted(&lines) } else { lines.iter().map(|line| format!("{line}\n")).collect() };
    }
    out
}

/// Where as many lines come as go, each is held against its counterpart, and the words that differ are marked.
fn painted(lines: &[String]) -> String {
    let mut marks = vec![Vec::new(); lines.len()];
    let (runs, mut start) = (Vec::from_iter(lines.chunk_by(|a, b| a.chars().next() == b.chars().next())), 0);
    for pair in runs.windows(2) {
        let (old, new) = (pair[0], pair[1]);
        if old[0].starts_with('-') && new[0].starts_with('+') && old.len() == new.len() {
            for (index, (before, after)) in old.iter().zip(new).enumerate() {
                let changes = words::changes(&before[1..], &after[1..]).into_iter().map(|[a, b]| (a, b));
                (marks[start + index], marks[start + old.len() + index]) = changes.unzip();
            }
        }
        start += old.len();
    }
    let line = |(line, marks): (&String, Vec<Range<usize>>)| {
        let style = match line.chars().next() {
            Some('-') => AnsiColor::Red.on_default(),
            Some('+') => AnsiColor::Green.on_default(),
            Some('@') => AnsiColor::Cyan.on_default(),
            Some('#') => AnsiColor::Yellow.on_default(),
            _ => Style::new(),
        };
        let (mut out, mut done) = (String::new(), 0);
        for mark in marks.into_iter().filter(|mark| !mark.is_empty()).map(|mark| mark.start + 1..mark.end + 1)
        {
            out += &(paint(&line[done..mark.start], style, true)
                + &paint(&line[mark.clone()], style.invert(), true));
            done = mark.end;
        }
        out + &paint(&line[done..], style, done < line.len()) + "\n"
    };
    lines.iter().zip(marks).map(line).collect()
}

/// A line for each changed object, or for a change that many share.
pub fn summary(views: &[View]) -> String {
    let Condensed { entries, shared } = Condensed::of(views.iter().map(Entry::alone).collect());
    let action = paint("update  ", AnsiColor::Yellow.on_default(), wants_colour(&std::io::stdout()));
    let shared = shared.iter().map(|SharedChange { replacements, count, names }| {
        let paths = list_some(&Vec::from_iter(replacements.iter().map(|one| one.path.clone())), 3);
        format!(
            "{action} {}\n",
            printable(&format!("{count} objects ({}): {names}", paths.replace('\n', " ")))
        )
    });
    lines(&Vec::from_iter(entries.into_iter().map(|entry| entry.view))) + &String::from_iter(shared)
}

/// The lines with which the summary of a `diff` that has failed starts.
pub fn error_lines(errors: &[Diagnostic]) -> String {
    let label = paint("error   ", AnsiColor::Red.on_default(), wants_colour(&std::io::stdout()));
    errors.iter().map(|error| format!("{label} {}\n", printable_message(&error.on_one_line()))).collect()
}

pub fn lines(views: &[View]) -> String {
    let colour = wants_colour(&std::io::stdout());
    let line = |view: &View| {
        let tint = match view.action {
            Action::Create => AnsiColor::Green,
            _ if view.deletes() => AnsiColor::Red,
            _ => AnsiColor::Yellow,
        };
        let notes: Vec<_> = view
            .restarts_pods
            .then(|| "restarts pods".into())
            .into_iter()
            .chain(notes(view, str::to_owned))
            .collect();
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) };
        let action = paint(&format!("{:8}", view.action.name()), tint.on_default(), colour);
        format!("{action} {}\n", printable(&format!("{}{notes}", view.subject())))
    };
    views.iter().map(line).collect()
}

/// `1 to create, 2 to delete`.
pub fn totals<'a>(views: impl IntoIterator<Item = &'a View<'a>> + Clone) -> String {
    let total = |action: &Action| {
        let count = views.clone().into_iter().filter(|view| view.action.name() == action.name()).count();
        (count > 0).then(|| format!("{count} to {}", action.name()))
    };
    let actions = [Action::Create, Action::Update, Action::Recreate, Action::Delete, Action::Run];
    actions.iter().filter_map(total).collect::<Vec<_>>().join(", ")
}

/// A line for each environment that changes, if the run has many.
pub fn totals_by_environment(views: &[View]) -> String {
    let line = |own: &[View]| Some(printable(&format!("[{}] {}\n", own[0].environment?, totals(own))));
    views.chunk_by(|a, b| a.environment == b.environment).filter_map(line).collect()
}

/// The drifted fields, grouped by who holds them.
fn drift(view: &View, quote: fn(&str) -> String) -> BTreeMap<String, Vec<String>> {
    let mut fields = BTreeMap::<_, Vec<_>>::new();
    for edit in &view.edits {
        let label = match edit.drift.as_deref() {
            None => continue,
            Some([]) => "drift".into(),
            Some(managers) => format!("drift by {}", quote(&managers.join(" and ").replace('\n', " "))),
        };
        fields.entry(label).or_default().push(edit.label());
    }
    fields
}

/// What a reviewer should know of an object, in a few words each. `quote` sets off what others wrote.
pub(super) fn notes(view: &View, quote: fn(&str) -> String) -> Vec<String> {
    let immutable = view.immutable_change.map(|_| "will be refused as immutable".into());
    let violation =
        view.violations.first().map(|first| format!("will be refused: {}", quote(first.bare_message())));
    let loss = (!view.losses.is_empty()).then(|| "loses fields that others added".into());
    let warning = view.unconfirmed.then(|| "unconfirmed".into());
    let special_case = view.special_case.and_then(|special_case| match special_case {
        SpecialCase::Hook(hook_run) => Some(format!("{} hook", hook_run.event)),
        SpecialCase::AwaitedKind => Some("its kind is awaited".into()),
        SpecialCase::DeletedBefore(_) => Some("goes first".into()),
        SpecialCase::NotCollected => Some("left the config, and is not collected".into()),
        SpecialCase::Unread => None,
    });
    special_case
        .into_iter()
        .chain(immutable)
        .chain(violation)
        .chain(loss)
        .chain(view.schema_change.as_ref().and_then(SchemaChange::note))
        .chain(drift(view, quote).into_keys())
        .chain(warning)
        .collect()
}

fn hook_remark(HookRun { hook, event, leftover, .. }: &HookRun) -> String {
    let replaces = if leftover.is_some() { ", in place of its last run" } else { "" };
    let goes = if hook.spec.goes_after_success { ", and is deleted after success" } else { "" };
    format!("it will run as a {event} hook{replaces}{goes}")
}

/// What happens to the object as a whole.
fn action_remark(view: &View) -> Option<String> {
    let words = match (view.special_case, view.action) {
        (Some(SpecialCase::Hook(hook_run)), _) => return Some(hook_remark(hook_run)),
        (Some(SpecialCase::DeletedBefore(successor)), _) => {
            return Some(format!(
                "it has left the config, and will be deleted first, since {successor} needs its port or address"
            ));
        }
        (Some(SpecialCase::AwaitedKind), _) => {
            "the server lacks its kind; it will be checked and created once an earlier wave has brought that"
        }
        (Some(SpecialCase::Unread), _) => {
            "it cannot be read while its conversion webhook is down; this config will be merged into it later in the run"
        }
        (Some(SpecialCase::NotCollected), _) => {
            "it has left the config; nothing collects it, so it stays until it is deleted"
        }
        (_, Action::Create) if view.baseline != "live" => "it is new to the config",
        (_, Action::Create) => "it does not exist, and will be created",
        (_, Action::Recreate) => "the change is to an immutable field, so it will be deleted and recreated",
        (_, Action::Collect) => "it has left the config, and will be deleted by garbage collection",
        (_, Action::Delete) => "it marks hooks as owed, but none is, so it will be deleted",
        _ if view.shares_a_change => "it also has a change that many objects share, which is shown once",
        _ if view.before == view.after && view.schema_change.is_none() => {
            "only its last-applied record changes"
        }
        _ => return None,
    };
    Some(words.into())
}

/// Remarks that start with `#`, and then the hunks.
pub(super) fn body(view: &View, context: usize) -> Vec<String> {
    let mut remarks = Vec::from_iter(action_remark(view));
    if let Some(immutable_change) = view.immutable_change {
        let fields = Vec::from_iter(immutable_change.fields.iter().map(ToString::to_string));
        let fields = if fields.is_empty() { String::new() } else { format!(": {}", list_some(&fields, 3)) };
        remarks.push(format!("will be refused as immutable{fields}; --force would recreate it"));
    }
    remarks.extend(
        view.violations
            .iter()
            .take(MAX_VIOLATIONS)
            .map(|one| format!("will be refused: {}", one.bare_message().replace('\n', " "))),
    );
    if !view.losses.is_empty() {
        let fields = Vec::from_iter(view.losses.iter().map(|edit| edit.label()));
        remarks.push(format!("what others added is lost: {}", list_some(&fields, 3)));
    }
    remarks.extend(view.orphans_pods.then(|| "its pods are kept, for the new object to adopt".into()));
    remarks.extend(
        view.drops_kubectls_last_applied
            .then(|| "kubectl's annotation, which holds its old values, is removed".into()),
    );
    let configured: Vec<_> =
        view.edits.iter().filter(|edit| edit.configured).map(|edit| edit.label()).collect();
    if !configured.is_empty() {
        remarks.push(format!("config change: {}", list_some(&configured, 3)));
    }
    remarks.extend(
        drift(view, str::to_owned).iter().map(|(label, fields)| format!("{label}: {}", list_some(fields, 3))),
    );
    remarks.extend(view.restarts_pods.then(|| "its pods will restart".into()));
    let is_unconfirmed = view.unconfirmed && !matches!(view.special_case, Some(SpecialCase::Unread));
    remarks.extend(is_unconfirmed.then(|| {
        "unconfirmed: the server may undo some of this, and a dry run that would tell was refused".into()
    }));
    remarks.extend(view.schema_change.as_ref().and_then(SchemaChange::note));
    let lines = remarks
        .into_iter()
        .map(|remark| format!("# {}", remark.replace('\n', "\\n")))
        .chain(
            view.schema_change
                .iter()
                .flat_map(|change| change.lines.iter().map(|line| line.replace('\n', " "))),
        )
        .chain(unified::hunks(&view.before.object(), &view.after.object(), context));
    lines.map(|line| printable(&line)).collect()
}
