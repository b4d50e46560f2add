//! The folded diff of each object in a Markdown report. The more important diffs get their room first.

use super::budget::{self, MIN_DIFF_BYTES};
use super::changes::environment_list;
use super::syntax::{MAX_LINE, MAX_NAME, code_block_within, escape_html};
use super::{MAX_BYTES, dedent};
use crate::base::diagnostic::clip;
use crate::report::condensed::{Entry, Importance};
use crate::report::{diff, unified};

/// No more diffs than this could fit, so no more are worked out.
const MAX_DIFFS: usize = MAX_BYTES / 100;
/// The room for the note on what is left out.
const NOTE_BYTES: usize = 200;
/// A block may grow by a longer fence, and by a line that says how many lines are left out.
const SLACK_BYTES: usize = 100;

/// The diffs get their room tier by tier, in this order.
enum Tier {
    Important,
    Ordinary,
    /// A large ConfigMap or CRD, such as a dashboard.
    Bulk,
}

/// One object's diff, and about how many bytes it takes with its markup.
struct Diff<'a> {
    entry: &'a Entry<'a>,
    lines: Vec<String>,
    size: usize,
}

impl<'a> Diff<'a> {
    fn new(entry: &'a Entry<'a>, lines: Vec<String>) -> Self {
        // A character of a clipped line has at most four bytes.
        let text_size: usize = lines.iter().map(|line| line.len().min(4 * MAX_LINE) + 1).sum();
        Self { entry, size: text_size + details_block(entry, &[], 0).len(), lines }
    }

    fn tier(&self) -> Tier {
        let resource = &self.entry.view.object_ref.resource;
        let is_data =
            resource.is("", "ConfigMap") || resource.is("apiextensions.k8s.io", "CustomResourceDefinition");
        match self.entry.importance() {
            Importance::Ordinary if is_data && self.size > MIN_DIFF_BYTES => Tier::Bulk,
            Importance::Ordinary => Tier::Ordinary,
            _ => Tier::Important,
        }
    }
}

fn total_size(diffs: &[Diff]) -> usize {
    diffs.iter().map(|diff| diff.size).sum()
}

/// Adds a `<details>` block with the diff of each entry, until the report `out` is full.
pub fn append(out: &mut String, entries: &[Entry]) {
    let mut tiers: [Vec<Diff>; 3] = Default::default();
    for entry in entries.iter().take(MAX_DIFFS) {
        let diff = Diff::new(entry, diff::body(&entry.view, unified::CONTEXT_LINES));
        tiers[diff.tier() as usize].push(diff);
    }
    let sizes = tiers.each_ref().map(|tier| total_size(tier));
    let mut shown = 0;
    for (position, tier) in tiers.into_iter().enumerate() {
        let room = MAX_BYTES.saturating_sub(out.len() + NOTE_BYTES);
        // Each later tier keeps an eighth of the room, if it needs that.
        let reserved: usize = sizes[position + 1..].iter().map(|size| (room / 8).min(*size)).sum();
        shown += append_tier(out, tier, room - reserved);
    }
    if shown < entries.len() {
        *out += &format!("\n_The diffs of {} more objects are left out for size._\n", entries.len() - shown);
    }
}

/// Adds as much of `diffs` as fits into `room`, and gives how many are shown.
///
/// Context lines and indentation are dropped first, so that as few changed lines as possible are cut.
fn append_tier(out: &mut String, mut diffs: Vec<Diff>, room: usize) -> usize {
    for context in [1, 0] {
        if total_size(&diffs) <= room {
            break;
        }
        for diff in &mut diffs {
            *diff = Diff::new(diff.entry, dedent::hunks(&diff::body(&diff.entry.view, context)));
        }
    }
    let sizes = Vec::from_iter(diffs.iter().map(|diff| diff.size));
    let mut shown = 0;
    for (diff, share) in diffs.iter().zip(budget::share(&sizes, room)) {
        let markup = details_block(diff.entry, &[], 0).len() + SLACK_BYTES;
        let max_bytes = if share == diff.size { share } else { share.saturating_sub(markup) };
        let block = details_block(diff.entry, &diff.lines, max_bytes);
        if out.len() + block.len() + NOTE_BYTES <= MAX_BYTES {
            *out += &block;
            shown += 1;
        }
    }
    shown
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
