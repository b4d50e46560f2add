//! `diff -o markdown`: a table and a folded diff for each object, within a GitHub comment's limit.

mod changes;
mod dedent;
mod fleet;
mod messages;
mod syntax;

pub use fleet::of_fleet;
pub use messages::Messages;

use super::condensed::Entry;
use super::diff;
use super::view::View;

/// The most bytes of a report. GitHub allows 65,536 characters, and the rest is for what a pipeline puts around it.
const MAX_BYTES: usize = 64_000;

/// The Markdown report of one config. It is empty if there is nothing to tell.
pub fn text(views: &[View], messages: Messages) -> String {
    if views.is_empty() && messages.is_empty() {
        return String::new();
    }
    let mut out = heading(views, messages);
    out += &messages.text();
    out += &alerts(views);
    changes::append(&mut out, views.iter().map(Entry::alone).collect());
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

/// A GitHub alert for each kind of change that a reviewer must not miss, with the number of objects that have it.
fn alerts(views: &[View]) -> String {
    let mut out = String::new();
    let mut add_alert = |level: &str, what: &str, applies_to: fn(&View) -> bool| {
        let count = views.iter().filter(|view| applies_to(view)).count();
        if count > 0 {
            out += &format!("> [!{level}]\n> **{what}: {count}**\n\n");
        }
    };
    add_alert("CAUTION", "Objects that will be deleted", |view| view.deletes());
    add_alert("CAUTION", "Changes that will be refused as immutable", |view| view.immutable_change.is_some());
    add_alert("CAUTION", "Objects that the server will refuse", |view| !view.violations.is_empty());
    add_alert("WARNING", "Workloads whose pods will restart", |view| view.restarts_pods);
    out
}
