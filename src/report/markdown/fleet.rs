//! The report of many environments: a table of those, and then each change once.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Entry, MAX_BYTES, Messages, alerts, code, heading, with_changes};
use crate::base::notice::EnvironmentId;
use crate::object::{TANKA_LABEL, secret};
use crate::plan::{Action, gc};
use crate::report::view::View;
use crate::report::{diff, unified};
use crate::run::EnvironmentErrors;

pub fn of_fleet(
    environments: &[&Arc<EnvironmentId>],
    errors: &EnvironmentErrors,
    views: &[View],
    messages: Messages,
) -> String {
    if views.is_empty() && messages.is_empty() {
        return String::new();
    }
    let out = heading(views, messages) + &table(environments, errors, views) + "\n" + &messages.text();
    if views.is_empty() { out } else { with_changes(out + &alerts(views), merged(views)) }
}

/// Failed ones come first and unchanged ones last, so that the limit cuts what matters least.
fn table(environments: &[&Arc<EnvironmentId>], errors: &EnvironmentErrors, views: &[View]) -> String {
    let mut rows: Vec<(u8, &EnvironmentId, String)> = Vec::new();
    for environment in &errors.failed {
        let error = errors.all.0.iter().find(|error| error.environment.as_ref() == Some(environment));
        if rows.iter().all(|(_, listed, _)| *listed != &**environment) {
            rows.push((
                0,
                environment,
                format!(
                    "❌ **failed**: {}",
                    code(&secret::scrub_message(error.map_or("", |error| &error.message)))
                ),
            ));
        }
    }
    let mut by_environment = HashMap::<_, Vec<_>>::new();
    for view in views {
        by_environment.entry(view.environment.map(std::ptr::from_ref)).or_default().push(view);
    }
    for environment in environments.iter().copied().filter(|environment| !errors.failed.contains(environment))
    {
        rows.push(match by_environment.get(&Some(std::ptr::from_ref(&**environment))) {
            Some(own) => (1, environment, diff::totals(own.iter().copied())),
            None => (2, environment, "unchanged".into()),
        });
    }
    rows.sort_by_key(|(rank, ..)| *rank);
    let mut out = String::from("| Environment | Cluster | Changes |\n|---|---|---|\n");
    for (index, (rank, environment, changes)) in rows.iter().enumerate() {
        if out.len() > MAX_BYTES / 4 {
            let (count, state) =
                (rows.len() - index, if *rank == 2 { "unchanged" } else { "left out for size" });
            return out + &format!("| … {count} more | | {state} |\n");
        }
        let cluster = environment.server.as_deref().map(code).unwrap_or_default();
        out += &format!("| {} | {cluster} | {changes} |\n", code(&environment.name));
    }
    out
}

/// Changes are the same if they differ only in their context lines, and in the marks of their own environments.
fn merged<'a>(views: &'a [View<'a>]) -> Vec<Entry<'a>> {
    let (mut entries, mut positions) = (Vec::<Entry>::new(), HashMap::new());
    for view in views {
        let is_whole = view.action != Action::Update;
        let is_own_mark = |line: &str| {
            let marks = [TANKA_LABEL, gc::TAG].map(|key| format!("    {key}: "));
            line == format!("  namespace: {}", view.object_ref.namespace)
                || marks.iter().any(|mark| line.starts_with(mark))
        };
        let mut lines = diff::body(view, unified::CONTEXT_LINES);
        lines.retain(|line| line.starts_with(['#', '+', '-']) && !(is_whole && is_own_mark(&line[1..])));
        let paths = Vec::from_iter(view.edits.iter().map(|edit| edit.path.to_string()));
        let key = (view.action.name(), &view.object_ref.resource, &view.object_ref.name, paths, lines);
        // One environment may have the same object in two namespaces, and both must be shown.
        let earlier = positions
            .get(&key)
            .filter(|position: &&usize| entries[**position].environments.last() != view.environment.as_ref());
        match earlier {
            Some(position) => entries[*position].environments.extend(view.environment),
            None => {
                positions.insert(key, entries.len());
                entries.push(Entry::alone(view));
            }
        }
    }
    entries
}
