//! The text forms of `diff`: in full, and as a summary.

use std::ops::Range;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};

use super::condensed::{Condensed, Entry};
use super::view::View;
use super::{paint, printable, printable_message, remarks, unified, wants_colour, words};
use crate::base::diagnostic::{Diagnostic, list_some};
use crate::base::notice::EnvironmentId;
use crate::plan::Action;

/// The full diff: for each object two header lines, its remarks and its hunks.
pub fn text(views: &[View]) -> String {
    let colour = wants_colour(&std::io::stdout());
    let mut out = String::new();
    for view in views {
        let subject = view.subject();
        for header in [format!("--- {} {subject}", view.baseline), format!("+++ config {subject}")] {
            out += &paint(&printable(&header), Style::new().bold(), colour);
            out.push('\n');
        }
        let lines = body(view, unified::CONTEXT_LINES);
        if colour {
            out += &painted(&lines);
        } else {
            for line in &lines {
                out += line;
                out.push('\n');
            }
        }
    }
    out
}

/// The lines of one object's diff: remarks that start with `#`, any changes to a CRD's schemas, and then the hunks.
pub(super) fn body(view: &View, context: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for remark in remarks::remarks(view) {
        lines.push(format!("# {}", remark.replace('\n', "\\n")));
    }
    if let Some(schema_change) = &view.schema_change {
        lines.extend(schema_change.lines.iter().map(|line| line.replace('\n', " ")));
    }
    lines.extend(unified::hunks(&view.before.object(), &view.after.object(), context));
    lines.into_iter().map(|line| printable(&line)).collect()
}

/// Colours each line by its sign, and highlights the words that have changed.
fn painted(lines: &[String]) -> String {
    let mut out = String::new();
    for (line, highlights) in lines.iter().zip(changed_words(lines)) {
        out += &painted_line(line, &highlights);
        out.push('\n');
    }
    out
}

/// For each line, the ranges of the words that have changed, counted from after its sign.
///
/// Words are compared only where removed lines are followed by as many added ones, so that each has a counterpart.
fn changed_words(lines: &[String]) -> Vec<Vec<Range<usize>>> {
    let mut ranges = vec![Vec::new(); lines.len()];
    let same_sign_blocks = Vec::from_iter(lines.chunk_by(|a, b| a.chars().next() == b.chars().next()));
    let mut removed_start = 0;
    for pair in same_sign_blocks.windows(2) {
        let removed = pair[0];
        let added = pair[1];
        let added_start = removed_start + removed.len();
        if removed[0].starts_with('-') && added[0].starts_with('+') && removed.len() == added.len() {
            for (index, (old, new)) in removed.iter().zip(added).enumerate() {
                for change in words::changes(&old[1..], &new[1..]) {
                    ranges[removed_start + index].push(change.old);
                    ranges[added_start + index].push(change.new);
                }
            }
        }
        removed_start = added_start;
    }
    ranges
}

/// Colours one line by its sign. The `highlights`, which count from after the sign, are inverted.
fn painted_line(line: &str, highlights: &[Range<usize>]) -> String {
    let style = match line.chars().next() {
        Some('-') => AnsiColor::Red.on_default(),
        Some('+') => AnsiColor::Green.on_default(),
        Some('@') => AnsiColor::Cyan.on_default(),
        Some('#') => AnsiColor::Yellow.on_default(),
        _ => Style::new(),
    };
    let mut out = String::new();
    let mut painted_until = 0;
    for highlight in highlights.iter().filter(|highlight| !highlight.is_empty()) {
        let start = highlight.start + 1;
        let end = highlight.end + 1;
        out += &paint(&line[painted_until..start], style, true);
        out += &paint(&line[start..end], style.invert(), true);
        painted_until = end;
    }
    if painted_until < line.len() {
        out += &paint(&line[painted_until..], style, true);
    }
    out
}

/// The output of `diff -o summary`: a line for each changed object, and one for each change that many share.
pub fn summary(views: &[View]) -> String {
    let Condensed { entries, shared } = Condensed::of(views.iter().map(Entry::alone).collect());
    let mut condensed_views = Vec::from_iter(entries.into_iter().map(|entry| entry.view));
    // Deletions and changed images lead, as they do in the Markdown report.
    condensed_views.sort_by_key(|view| (!view.deletes(), view.images.is_empty()));
    let mut out = lines(&condensed_views);
    let action = paint("update  ", AnsiColor::Yellow.on_default(), wants_colour(&std::io::stdout()));
    for change in &shared {
        let paths = Vec::from_iter(change.replacements.iter().map(|replacement| replacement.path.clone()));
        let paths = list_some(&paths, 3).replace('\n', " ");
        let description = format!("{} objects ({paths}): {}", change.count, change.names);
        out += &format!("{action} {}\n", printable(&description));
    }
    out
}

/// The lines with which the summary of a `diff` that has failed starts.
pub fn error_lines(errors: &[Diagnostic]) -> String {
    let label = paint("error   ", AnsiColor::Red.on_default(), wants_colour(&std::io::stdout()));
    errors.iter().map(|error| format!("{label} {}\n", printable_message(&error.on_one_line()))).collect()
}

/// A line for each environment that has been removed from the repository, and is still deployed.
pub fn removed_lines(removed: &[Arc<EnvironmentId>]) -> String {
    let label = paint("removed ", AnsiColor::Red.on_default(), wants_colour(&std::io::stdout()));
    let line = |environment: &Arc<EnvironmentId>| {
        format!("{label} {} (still deployed)\n", printable(&environment.to_string().replace('\n', " ")))
    };
    removed.iter().map(line).collect()
}

/// A line for each view, with its action, its object and its notes.
pub fn lines(views: &[View]) -> String {
    let colour = wants_colour(&std::io::stdout());
    views.iter().map(|view| summary_line(view, colour)).collect()
}

fn summary_line(view: &View, colour: bool) -> String {
    let action_colour = match view.action {
        Action::Create => AnsiColor::Green,
        _ if view.deletes() => AnsiColor::Red,
        _ => AnsiColor::Yellow,
    };
    let action = paint(&format!("{:8}", view.action.name()), action_colour.on_default(), colour);
    let mut notes = Vec::new();
    if view.restarts_pods {
        notes.push("restarts pods".into());
    }
    notes.extend(view.images.iter().map(|image| format!("{} -> {}", image.old, image.new)));
    notes.extend(remarks::notes(view, str::to_owned));
    let mut description = view.subject();
    if !notes.is_empty() {
        description += &format!(" ({})", notes.join("; "));
    }
    format!("{action} {}\n", printable(&description))
}

/// Counts the views by action, as in `1 to create, 2 to delete`.
pub fn totals<'a>(views: impl IntoIterator<Item = &'a View<'a>> + Clone) -> String {
    let mut totals = Vec::new();
    for action in [Action::Create, Action::Update, Action::Recreate, Action::Delete, Action::Run] {
        // Actions are compared by name, so that garbage collection counts as `delete`.
        let count = views.clone().into_iter().filter(|view| view.action.name() == action.name()).count();
        if count > 0 {
            totals.push(format!("{count} to {}", action.name()));
        }
    }
    totals.join(", ")
}

/// A line with the totals of each environment that changes, if the run has many.
pub fn totals_by_environment(views: &[View]) -> String {
    let mut out = String::new();
    for own_views in views.chunk_by(|a, b| a.environment == b.environment) {
        if let Some(environment) = own_views[0].environment {
            out += &printable(&format!("[{environment}] {}\n", totals(own_views)));
        }
    }
    out
}
