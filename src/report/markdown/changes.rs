//! The changes in a Markdown report: a table of objects, the changes that many share, and each object's diff.

use super::budget::MIN_DIFF_BYTES;
use super::syntax::{MAX_NAME, code, code_block, code_block_within, escape_html};
use super::{MAX_BYTES, diffs};
use crate::base::diagnostic::{clip, list_some};
use crate::report::condensed::{Condensed, Entry, SharedChange};
use crate::report::view::View;
use crate::report::{printable, remarks};

const MAX_NOTES: usize = 5;
const MAX_ENVIRONMENTS: usize = 10;

/// Adds the changes to the report `out`, as far as its size limit allows.
pub fn append(out: &mut String, condensed: Condensed) {
    let Condensed { mut entries, shared } = condensed;
    if !entries.is_empty() {
        append_table(out, &entries);
    }
    *out += &shared_changes(&shared);
    entries.retain(Entry::has_more_to_show);
    diffs::append(out, &entries);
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
pub(super) fn environment_list(entry: &Entry, quote: fn(&str) -> String) -> String {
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
