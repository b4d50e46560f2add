//! The report of many environments: a table of the environments, and then each change once.

use std::collections::HashMap;
use std::sync::Arc;

use super::syntax::code;
use super::{MAX_BYTES, Messages, report};
use crate::base::notice::EnvironmentId;
use crate::object::{ApiResource, TANKA_LABEL, secret};
use crate::plan::{Action, gc};
use crate::report::condensed::Entry;
use crate::report::images::{self, ImageChange};
use crate::report::view::View;
use crate::report::{diff, unified};
use crate::run::EnvironmentErrors;

/// The Markdown report of a run with `--each`. It is empty if there is nothing to tell.
pub fn of_fleet(
    environments: &[&Arc<EnvironmentId>],
    errors: &EnvironmentErrors,
    views: &[View],
    messages: Messages,
) -> String {
    if views.is_empty() && messages.is_empty() {
        return String::new();
    }
    report(views, merged(views), messages, &(table(&rows(environments, errors, views)) + "\n"))
}

/// One row of the table of environments.
struct Row<'a> {
    state: State,
    environment: &'a EnvironmentId,
    /// The text of the column "Changes".
    changes: String,
}

/// The table is sorted in this order, so that its size limit cuts what matters least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Failed,
    Changed,
    Unchanged,
}

/// A row for each environment, sorted by its state.
fn rows<'a>(
    environments: &[&'a Arc<EnvironmentId>],
    errors: &'a EnvironmentErrors,
    views: &[View],
) -> Vec<Row<'a>> {
    let mut rows: Vec<Row> = Vec::new();
    for environment in &errors.failed {
        if rows.iter().any(|row| row.environment == environment.as_ref()) {
            continue;
        }
        let first_error = errors.all.0.iter().find(|error| error.environment.as_ref() == Some(environment));
        let message = secret::scrub_message(first_error.map_or("", |error| &error.message));
        let changes = format!("❌ **failed**: {}", code(&message));
        rows.push(Row { state: State::Failed, environment, changes });
    }
    let mut views_by_environment = HashMap::<*const EnvironmentId, Vec<&View>>::new();
    for view in views {
        if let Some(environment) = view.environment {
            views_by_environment.entry(std::ptr::from_ref(environment)).or_default().push(view);
        }
    }
    for &environment in environments {
        if errors.failed.contains(environment) {
            continue;
        }
        let row = match views_by_environment.get(&Arc::as_ptr(environment)) {
            Some(own) => {
                Row { state: State::Changed, environment, changes: diff::totals(own.iter().copied()) }
            }
            None => Row { state: State::Unchanged, environment, changes: "unchanged".into() },
        };
        rows.push(row);
    }
    rows.sort_by_key(|row| row.state);
    rows
}

/// The table of environments, within an eighth of the report's size.
fn table(rows: &[Row]) -> String {
    let mut out = String::from("| Environment | Cluster | Changes |\n|---|---|---|\n");
    for (index, row) in rows.iter().enumerate() {
        if out.len() > MAX_BYTES / 8 {
            let count = rows.len() - index;
            let state = if row.state == State::Unchanged { "unchanged" } else { "left out for size" };
            out += &format!("| … {count} more | | {state} |\n");
            break;
        }
        let cluster = row.environment.server.as_deref().map(code).unwrap_or_default();
        out += &format!("| {} | {cluster} | {} |\n", code(&row.environment.name), row.changes);
    }
    out
}

/// What the changes of two environments must agree on to be shown once.
#[derive(PartialEq, Eq, Hash)]
struct ChangeKey<'a> {
    action: &'static str,
    resource: &'a ApiResource,
    name: &'a str,
    edited_paths: Vec<String>,
    /// A changed line may have only the tag of an image.
    images: Vec<ImageChange>,
    /// The remarks and changed lines of the diff. Context lines may differ.
    lines: Vec<String>,
}

impl<'a> ChangeKey<'a> {
    fn of(view: &View<'a>) -> Self {
        let mut lines = diff::body(view, unified::CONTEXT_LINES);
        lines.retain(|line| line.starts_with(['#', '+', '-']));
        // Any other action shows the whole object, with fields that each environment sets in its own way.
        if view.action != Action::Update {
            lines.retain(|line| !names_the_environment(&line[1..], &view.object_ref.namespace));
        }
        Self {
            action: view.action.name(),
            resource: &view.object_ref.resource,
            name: &view.object_ref.name,
            edited_paths: view.edits.iter().map(|edit| edit.path.to_string()).collect(),
            images: images::changes_of(view),
            lines,
        }
    }
}

/// Whether a line of an object's YAML holds its namespace, its tag or its Tanka label.
fn names_the_environment(line: &str, namespace: &str) -> bool {
    line == format!("  namespace: {namespace}")
        || [TANKA_LABEL, gc::TAG].iter().any(|key| line.starts_with(&format!("    {key}: ")))
}

/// One entry for each distinct change, with all the environments that have it.
fn merged<'a>(views: &[View<'a>]) -> Vec<Entry<'a>> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut positions = HashMap::<ChangeKey, usize>::new();
    for view in views {
        let key = ChangeKey::of(view);
        match positions.get(&key) {
            // One environment may have the same object in two namespaces, and both must be shown.
            Some(&position) if entries[position].environments.last() != view.environment.as_ref() => {
                entries[position].environments.extend(view.environment);
            }
            _ => {
                positions.insert(key, entries.len());
                entries.push(Entry::alone(view));
            }
        }
    }
    entries
}
