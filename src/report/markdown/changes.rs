//! The changes in a Markdown report: a table of objects, the changes that many share, and each object's diff.

use super::syntax::{MAX_LINE, MAX_NAME, code, code_block, code_block_within, escape_html};
use super::{MAX_BYTES, dedent};
use crate::base::diagnostic::{clip, list_some};
use crate::report::condensed::{Condensed, Entry, SharedChange};
use crate::report::view::View;
use crate::report::{diff, printable, remarks, unified};

const MAX_NOTES: usize = 5;
const MAX_ENVIRONMENTS: usize = 10;
/// No more diffs than this could fit, so no more are worked out.
const MAX_DIFFS: usize = MAX_BYTES / 100;
/// A diff is not cut below this size. If there is less room, it and the later diffs are left out.
const MIN_DIFF_BYTES: usize = 1500;
/// An estimate of the markup around one diff.
const MARKUP_BYTES: usize = 200;

/// Adds the changes to the report `out`, as far as its size limit allows.
pub fn append(out: &mut String, entries: Vec<Entry>) {
    let Condensed { mut entries, shared } = Condensed::of(entries);
    if !entries.is_empty() {
        append_table(out, &entries);
    }
    *out += &shared_changes(&shared);
    entries.retain(Entry::has_more_to_show);
    append_diffs(out, &entries);
}

/// Adds a table with a row for each entry, until the report has half its size.
fn append_table(out: &mut String, entries: &[Entry]) {
    let has_environments = entries.iter().any(|entry| !entry.environments.is_empty());
    if has_environments {
        *out += "| Action | Object | Environments | Notes |\n|---|---|---|---|\n";
    } else {
        *out += "| Action | Object | Notes |\n|---|---|---|\n";
    }
    for (index, entry) in entries.iter().enumerate() {
        if out.len() > MAX_BYTES / 2 {
            let empty_cells = if has_environments { " | |" } else { " |" };
            *out += &format!(
                "| … | {} more objects are left out for size |{empty_cells}\n",
                entries.len() - index
            );
            break;
        }
        let mut cells = vec![action_cell(&entry.view), code(&entry.resource_and_name())];
        if has_environments {
            cells.push(environment_list(entry, code));
        }
        cells.push(notes_cell(&entry.view));
        *out += &format!("| {} |\n", cells.join(" | "));
    }
}

fn action_cell(view: &View) -> String {
    if view.deletes() { format!("🔴 **{}**", view.action.name()) } else { view.action.name().into() }
}

fn notes_cell(view: &View) -> String {
    let mut notes = Vec::new();
    if view.restarts_pods {
        notes.push("⚠️ **restarts pods**".into());
    }
    notes.extend(remarks::notes(view, code).into_iter().take(MAX_NOTES));
    notes.join("; ")
}

/// The names of the first few environments that have this entry's change, each passed through `quote`.
fn environment_list(entry: &Entry, quote: fn(&str) -> String) -> String {
    let mut names = Vec::new();
    for environment in &entry.environments {
        names.push(quote(&clip(&environment.name, MAX_NAME / 4)));
    }
    list_some(&names, MAX_ENVIRONMENTS)
}

/// A `<details>` block for each change that many objects share, all within a quarter of the report's size.
fn shared_changes(changes: &[SharedChange]) -> String {
    let mut out = String::new();
    for (index, change) in changes.iter().enumerate() {
        let room = (MAX_BYTES / 4).saturating_sub(out.len());
        if room < MIN_DIFF_BYTES {
            let left_out = changes.len() - index;
            out += &format!("\n_{left_out} more changes that many objects share are left out for size._\n");
            break;
        }
        out += &shared_change_block(change, room);
    }
    out
}

/// The `<details>` block of one shared change. Half of `room` is for its diff, and half for the names of its objects.
fn shared_change_block(change: &SharedChange, room: usize) -> String {
    let mut lines = Vec::new();
    for replacement in &change.replacements {
        let path = replacement.path.replace('\n', " ");
        for (sign, value) in [('-', &replacement.before), ('+', &replacement.after)] {
            if !value.is_null() {
                lines.push(printable(&format!("{sign}{path}: {value}")));
            }
        }
    }
    let diff_block = code_block_within("diff", &lines, room / 2);

    let mut names = printable(&change.names[..change.names.floor_char_boundary(room / 2)]);
    if change.names.len() > room / 2 {
        names.push('…');
    }
    names.push('\n');
    let names_block = code_block("", &names);

    let count = change.count;
    let first_path = escape_html(&clip(&change.replacements[0].path, MAX_NAME / 4));
    format!(
        "\n<details><summary>update <b>{count} objects</b> alike: <code>{first_path}</code></summary>\n\n{diff_block}\n{names_block}\n</details>\n"
    )
}

/// Adds a `<details>` block with the diff of each entry, until the report is full.
fn append_diffs(out: &mut String, entries: &[Entry]) {
    let diffs = diffs_that_fit(entries, out.len());
    let sizes = Vec::from_iter(diffs.iter().map(|lines| estimated_size(lines)));
    let mut shown = 0;
    for (index, (entry, lines)) in entries.iter().zip(&diffs).enumerate() {
        // Some room is kept for the note on what is left out.
        let room = MAX_BYTES.saturating_sub(out.len() + 200);
        // A large diff leaves room for the small ones after it.
        let reserved: usize = sizes[index + 1..].iter().map(|size| MIN_DIFF_BYTES.min(*size)).sum();
        // The markup may grow by a longer fence, and by a line that says how many lines are left out.
        let markup = details_block(entry, &[], 0).len() + 100;
        let max_bytes = room.saturating_sub(reserved + markup).max(MIN_DIFF_BYTES);
        let block = details_block(entry, lines, max_bytes);
        if block.len() > room {
            break;
        }
        *out += &block;
        shown += 1;
    }
    if shown < entries.len() {
        *out += &format!("\n_The diffs of {} more objects are left out for size._\n", entries.len() - shown);
    }
}

/// The lines of each entry's diff, for a report that has `used_bytes` already.
///
/// If they do not all fit, context lines and indentation are dropped, so that as few changed lines as possible are cut.
fn diffs_that_fit(entries: &[Entry], used_bytes: usize) -> Vec<Vec<String>> {
    let entries = &entries[..entries.len().min(MAX_DIFFS)];
    let mut diffs =
        Vec::from_iter(entries.iter().map(|entry| diff::body(&entry.view, unified::CONTEXT_LINES)));
    for context in [1, 0] {
        let size: usize = diffs.iter().map(|lines| estimated_size(lines)).sum();
        if used_bytes + size + 500 <= MAX_BYTES {
            break;
        }
        diffs = entries.iter().map(|entry| dedent::hunks(&diff::body(&entry.view, context))).collect();
    }
    diffs
}

/// About how many bytes a diff takes with its markup. A character of a clipped line has at most four.
fn estimated_size(lines: &[String]) -> usize {
    let text_size: usize = lines.iter().map(|line| line.len().min(4 * MAX_LINE) + 1).sum();
    text_size + MARKUP_BYTES
}

/// The `<details>` block of one entry, with as many of its diff's `lines` as fit into `max_bytes`.
fn details_block(entry: &Entry, lines: &[String], max_bytes: usize) -> String {
    let location = match entry.environments[..] {
        [] => String::new(),
        [only] => format!(" in <code>{}</code>", escape_html(&clip(&only.to_string(), MAX_NAME))),
        _ => format!(
            " in {} environments, as shown for the first: <code>{}</code>",
            entry.environments.len(),
            environment_list(entry, escape_html)
        ),
    };
    let icon = if entry.view.deletes() { "🔴 " } else { "" };
    let action = entry.view.action.name();
    let object = escape_html(&clip(&entry.resource_and_name(), MAX_NAME));
    let diff_block = code_block_within("diff", lines, max_bytes);
    format!(
        "\n<details><summary>{icon}{action} <code>{object}</code>{location}</summary>\n\n{diff_block}\n</details>\n"
    )
}
