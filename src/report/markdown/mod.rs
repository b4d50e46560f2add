//! `diff -o markdown`: a table and a folded diff for each object, within a GitHub comment's limit.

mod budget;
mod changes;
mod dedent;
mod diffs;
mod fleet;
mod highlights;
mod messages;
mod syntax;

pub use fleet::of_fleet;
pub use messages::Messages;

use super::condensed::{Condensed, Entry};
use super::diff;
use super::view::View;

/// The most bytes of a report. GitHub allows 65,536 characters, and the rest is for what a pipeline puts around it.
const MAX_BYTES: usize = 64_000;

/// The Markdown report of one config. It is empty if there is nothing to tell.
pub fn text(views: &[View], messages: Messages) -> String {
    if views.is_empty() && messages.is_empty() {
        return String::new();
    }
    report(views, views.iter().map(Entry::alone).collect(), messages, "")
}

/// Puts a report together, from what matters most to what matters least. `environments` is a fleet's table.
fn report(views: &[View], entries: Vec<Entry>, messages: Messages, environments: &str) -> String {
    let condensed = Condensed::of(entries);
    let mut out = heading(views, messages);
    out += &messages.errors_text();
    out += &highlights::text(views, &condensed.entries);
    out += environments;
    out += &messages.warnings_text();
    changes::append(&mut out, condensed);
    out
}

fn heading(views: &[View], messages: Messages) -> String {
    let totals = if !views.is_empty() {
        diff::totals(views)
    } else if messages.errors.is_empty() {
        "no changes".into()
    } else {
        "failed".into()
    };
    format!("### kubemeld: {totals}\n\n")
}
