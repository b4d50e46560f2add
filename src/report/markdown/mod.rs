//! `diff -o markdown`: a table and a folded diff for each object, within a GitHub comment's limit.

mod dedent;
mod fleet;
mod messages;

pub use fleet::of_fleet;
pub use messages::Messages;

use super::condensed::{Condensed, Entry, SharedChange};
use super::view::View;
use super::words::LONG_LINE;
use super::{diff, unified};
use crate::base::diagnostic::{clip, list_some};

/// GitHub allows 65,536 characters. The rest is for what a pipeline puts around the report.
const MAX_BYTES: usize = 64_000;
/// Above the length from which a line is cut down to its changes.
const MAX_LINE: usize = LONG_LINE + 100;
const MAX_NAME: usize = 350;
const MAX_NOTES: usize = 5;
const MAX_ENVIRONMENTS: usize = 10;
/// With less room than this for each, the later diffs are left out.
const MIN_DIFF_BYTES: usize = 1500;

pub fn text(views: &[View], messages: Messages) -> String {
    if views.is_empty() && messages.is_empty() {
        return String::new();
    }
    let opening = heading(views, messages) + &messages.text() + &alerts(views);
    with_changes(opening, views.iter().map(Entry::alone).collect())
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

fn with_changes(mut out: String, entries: Vec<Entry>) -> String {
    let Condensed { entries: views, shared } = Condensed::of(entries);
    let shared = shared_changes(&shared);
    if views.is_empty() {
        return out + &shared;
    }
    let has_environments = views.iter().any(|entry| !entry.environments.is_empty());
    let (title, rule) = if has_environments { (" Environments |", "---|") } else { ("", "") };
    out += &format!("| Action | Object |{title} Notes |\n|---|---|{rule}---|\n");
    for (index, entry @ Entry { view, .. }) in views.iter().enumerate() {
        if out.len() > MAX_BYTES / 2 {
            out += &format!("| … | {} more objects are left out for size | |\n", views.len() - index);
            break;
        }
        let environment_names =
            if has_environments { format!(" {} |", entry.environments(code)) } else { String::new() };
        out += &format!(
            "| {} | {} |{environment_names} {} |\n",
            label(view),
            code(&entry.object()),
            notes(view)
        );
    }
    out += &shared;
    let views = Vec::from_iter(views.into_iter().filter(Entry::has_more_to_show));
    let bodies =
        |context| views.iter().take(MAX_BYTES / 100).map(move |entry| diff::body(&entry.view, context));
    let mut diffs = Vec::from_iter(bodies(unified::CONTEXT_LINES));
    // Context gives way before any changed line does.
    for context in [1, 0] {
        if out.len() + diffs.iter().map(|lines| size(lines) + 200).sum::<usize>() + 500 > MAX_BYTES {
            diffs = bodies(context).map(|lines| dedent::hunks(&lines)).collect();
        }
    }
    let sizes = Vec::from_iter(diffs.iter().map(|lines| size(lines)));
    for (index, view) in views.iter().enumerate() {
        let room = MAX_BYTES.saturating_sub(out.len() + 200);
        // A large diff leaves room for the small ones after it.
        let reserved: usize = sizes.iter().skip(index + 1).map(|size| (size + 200).min(MIN_DIFF_BYTES)).sum();
        let frame = details_block(view, &[], 0).len() + 100;
        let section = diffs.get(index).map(|lines| {
            details_block(view, lines, room.saturating_sub(reserved + frame).max(MIN_DIFF_BYTES))
        });
        match section.filter(|section| section.len() <= room) {
            Some(section) => out += &section,
            None => {
                return out
                    + &format!(
                        "\n_The diffs of {} more objects are left out for size._\n",
                        views.len() - index
                    );
            }
        }
    }
    out
}

fn size(lines: &[String]) -> usize {
    lines.iter().map(|line| line.len().min(4 * MAX_LINE) + 1).sum()
}

/// Within a quarter of the room.
fn shared_changes(all: &[SharedChange]) -> String {
    let mut out = String::new();
    for (index, SharedChange { replacements, count, names }) in all.iter().enumerate() {
        let room = (MAX_BYTES / 4).saturating_sub(out.len());
        if room < MIN_DIFF_BYTES {
            return out
                + &format!(
                    "\n_{} more changes that many objects share are left out for size._\n",
                    all.len() - index
                );
        }
        let sides =
            replacements.iter().flat_map(|one| [('-', &one.path, &one.before), ('+', &one.path, &one.after)]);
        let lines = sides
            .filter(|(.., value)| !value.is_null())
            .map(|(sign, path, value)| format!("{sign}{}: {value}", path.replace('\n', " ")));
        let block = fenced("diff", &Vec::from_iter(lines.map(|line| super::printable(&line))), room / 2);
        let names = super::printable(&names[..names.floor_char_boundary(room / 2)])
            + if names.len() > room / 2 { "…" } else { "" };
        out += &format!(
            "\n<details><summary>update <b>{count} objects</b> alike: <code>{}</code></summary>\n\n{block}\n{}\n</details>\n",
            escaped(&clip(&replacements[0].path, MAX_NAME / 4)),
            fence("", &(names + "\n"))
        );
    }
    out
}

impl Entry<'_> {
    fn object(&self) -> String {
        format!("{} {}", self.view.object_ref.resource.plural, self.name())
    }

    fn environments(&self, quote: fn(&str) -> String) -> String {
        list_some(
            &Vec::from_iter(
                self.environments.iter().map(|environment| quote(&clip(&environment.name, MAX_NAME / 4))),
            ),
            MAX_ENVIRONMENTS,
        )
    }
}

fn alerts(views: &[View]) -> String {
    let count = |is: &dyn Fn(&View) -> bool| views.iter().filter(|view| is(view)).count();
    let mut out = String::new();
    let alerts = [
        (count(&|view| view.deletes()), "CAUTION", "Objects that will be deleted"),
        (
            count(&|view| view.immutable_change.is_some()),
            "CAUTION",
            "Changes that will be refused as immutable",
        ),
        (count(&|view| !view.violations.is_empty()), "CAUTION", "Objects that the server will refuse"),
        (count(&|view| view.restarts_pods), "WARNING", "Workloads whose pods will restart"),
    ];
    for (count, level, what) in alerts.into_iter().filter(|(count, ..)| *count > 0) {
        out += &format!("> [!{level}]\n> **{what}: {count}**\n\n");
    }
    out
}

fn label(view: &View) -> String {
    if view.deletes() { format!("🔴 **{}**", view.action.name()) } else { view.action.name().into() }
}

fn notes(view: &View) -> String {
    let restart = view.restarts_pods.then(|| "⚠️ **restarts pods**".into());
    restart
        .into_iter()
        .chain(diff::notes(view, code).into_iter().take(MAX_NOTES))
        .collect::<Vec<_>>()
        .join("; ")
}

/// A code span for a table's cell. Anywhere else, even escaped, text can become a link or a mention.
fn code(text: &str) -> String {
    let text = super::printable(&clip(text, MAX_NAME));
    format!("`{}`", text.replace('`', "\\x60").replace('|', "\\x7c").replace('\n', " "))
}

/// Text in which HTML sees nothing but characters.
fn escaped(text: &str) -> String {
    let is_inert = |c: char| c.is_alphanumeric() || " .,-/".contains(c);
    super::printable(text)
        .chars()
        .map(|c| if is_inert(c) { c.into() } else { format!("&#{};", c as u32) })
        .collect()
}

fn details_block(entry @ Entry { view, environments }: &Entry, lines: &[String], budget: usize) -> String {
    let location = match environments[..] {
        [] => String::new(),
        [only] => format!(" in <code>{}</code>", escaped(&clip(&only.to_string(), MAX_NAME))),
        _ => format!(
            " in {} environments, as shown for the first: <code>{}</code>",
            environments.len(),
            entry.environments(escaped)
        ),
    };
    format!(
        "\n<details><summary>{}{} <code>{}</code>{location}</summary>\n\n{}\n</details>\n",
        if view.deletes() { "🔴 " } else { "" },
        view.action.name(),
        escaped(&clip(&entry.object(), MAX_NAME)),
        fenced("diff", lines, budget)
    )
}

fn fenced(language: &str, lines: &[String], budget: usize) -> String {
    let mut body = String::new();
    for (index, line) in lines.iter().enumerate() {
        let line = clip(line, MAX_LINE);
        if body.len() + line.len() > budget {
            body += &format!("# … {} more lines are left out for size\n", lines.len() - index);
            break;
        }
        body += &(line + "\n");
    }
    fence(language, &body)
}

/// Only a run of backticks as long as the opening one can close it.
fn fence(language: &str, body: &str) -> String {
    let longest_run = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{body}{fence}\n")
}
