//! What a Markdown report leads with: the deletions, the changed images, and counts of other changes that must not be missed.

use std::collections::BTreeMap;

use super::MAX_BYTES;
use super::syntax::code;
use crate::base::diagnostic::list_some;
use crate::report::condensed::Entry;
use crate::report::images::ImageChange;
use crate::report::view::View;

/// The names of the deleted objects may take this much of the report. The table of objects has the rest.
const MAX_DELETION_BYTES: usize = MAX_BYTES / 25;
const MAX_IMAGE_BYTES: usize = MAX_BYTES / 8;
/// A changed image names this many of its objects.
const MAX_OBJECTS: usize = 3;

/// `entries` are the condensed form of `views`.
pub fn text(views: &[View], entries: &[Entry]) -> String {
    let count = |applies_to: fn(&View) -> bool| views.iter().filter(|view| applies_to(view)).count();
    let mut out = alert(
        "CAUTION",
        "Objects that will be deleted",
        count(|view| view.deletes_from_the_cluster()),
        &deleted_names(entries),
    );
    out += &image_table(entries);
    out += &alert(
        "CAUTION",
        "Changes that will be refused as immutable",
        count(|view| view.immutable_change.is_some()),
        "",
    );
    out += &alert(
        "CAUTION",
        "Objects that the server will refuse",
        count(|view| !view.violations.is_empty()),
        "",
    );
    out + &alert("WARNING", "Workloads whose pods will restart", count(|view| view.restarts_pods), "")
}

/// A GitHub alert with a count and any further `lines`, or nothing if the count is 0.
fn alert(level: &str, what: &str, count: usize, lines: &str) -> String {
    if count == 0 { String::new() } else { format!("> [!{level}]\n> **{what}: {count}**\n{lines}\n") }
}

fn deleted_names(entries: &[Entry]) -> String {
    let mut lines = String::new();
    for entry in entries.iter().filter(|entry| entry.view.deletes_from_the_cluster()) {
        if lines.len() > MAX_DELETION_BYTES {
            return lines + "> - and more, in the table below\n";
        }
        lines += &format!("> - {}\n", code(&entry.resource_and_name()));
    }
    lines
}

/// A row for each changed image, with the objects that have it.
fn image_table(entries: &[Entry]) -> String {
    let mut objects = BTreeMap::<&ImageChange, Vec<String>>::new();
    for entry in entries {
        for change in &entry.view.images {
            objects.entry(change).or_default().push(code(&entry.resource_and_name()));
        }
    }
    if objects.is_empty() {
        return String::new();
    }
    let mut out = String::from("| Old image | New image | In |\n|---|---|---|\n");
    for (position, (change, names)) in objects.iter().enumerate() {
        if out.len() > MAX_IMAGE_BYTES {
            out += &format!("| … | {} more images are left out for size | |\n", objects.len() - position);
            break;
        }
        out += &format!(
            "| {} | {} | {} |\n",
            code(&change.old),
            code(&change.new),
            list_some(names, MAX_OBJECTS)
        );
    }
    out + "\n"
}
