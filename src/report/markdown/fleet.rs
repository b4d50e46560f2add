//! The report of many environments: a table of those, and then each change once.

use std::collections::HashMap;
use std::sync::Arc;

use super::{MAX_BYTES, Messages, Topic, alerts, code, heading, with_changes};
use crate::base::notice::Scope;
use crate::object::{TANKA_LABEL, secret};
use crate::plan::{Action, collect};
use crate::report::view::View;
use crate::report::{diff, unified};
use crate::run::EnvironmentErrors;

pub fn of_fleet(
    scopes: &[&Arc<Scope>],
    errors: &EnvironmentErrors,
    views: &[View],
    messages: Messages,
) -> String {
    if views.is_empty() && messages.is_empty() {
        return String::new();
    }
    let out = heading(views, messages) + &environments(scopes, errors, views) + "\n" + &messages.text();
    if views.is_empty() { out } else { with_changes(out + &alerts(views), merged(views)) }
}

/// Failed ones come first and unchanged ones last, so that the limit cuts what matters least.
fn environments(scopes: &[&Arc<Scope>], errors: &EnvironmentErrors, views: &[View]) -> String {
    let mut rows: Vec<(u8, &Scope, String)> = Vec::new();
    for scope in &errors.failed {
        let error = errors.failure.0.iter().find(|error| error.scope.as_ref() == Some(scope));
        if rows.iter().all(|(_, listed, _)| *listed != &**scope) {
            rows.push((
                0,
                scope,
                format!(
                    "❌ **failed**: {}",
                    code(&secret::scrub_message(error.map_or("", |error| &error.message)))
                ),
            ));
        }
    }
    let mut by_scope = HashMap::<_, Vec<_>>::new();
    for view in views {
        by_scope.entry(view.scope.map(std::ptr::from_ref)).or_default().push(view);
    }
    for scope in scopes.iter().copied().filter(|scope| !errors.failed.contains(scope)) {
        rows.push(match by_scope.get(&Some(std::ptr::from_ref(&**scope))) {
            Some(own) => (1, scope, diff::totals(own.iter().copied())),
            None => (2, scope, "unchanged".into()),
        });
    }
    rows.sort_by_key(|(rank, ..)| *rank);
    let mut out = String::from("| Environment | Cluster | Changes |\n|---|---|---|\n");
    for (index, (rank, scope, changes)) in rows.iter().enumerate() {
        if out.len() > MAX_BYTES / 4 {
            let (count, state) =
                (rows.len() - index, if *rank == 2 { "unchanged" } else { "left out for size" });
            return out + &format!("| … {count} more | | {state} |\n");
        }
        let cluster = scope.server.as_deref().map(code).unwrap_or_default();
        out += &format!("| {} | {cluster} | {changes} |\n", code(&scope.environment));
    }
    out
}

/// Changes are the same if they differ only in their context lines, and in the marks of their own environments.
fn merged<'a>(views: &'a [View<'a>]) -> Vec<Topic<'a>> {
    let (mut entries, mut positions) = (Vec::<Topic>::new(), HashMap::new());
    for view in views {
        let is_whole = view.action != Action::Update;
        let is_own_mark = |line: &str| {
            let marks = [TANKA_LABEL, collect::TAG].map(|key| format!("    {key}: "));
            line == format!("  namespace: {}", view.target.namespace)
                || marks.iter().any(|mark| line.starts_with(mark))
        };
        let mut lines = diff::body(view, unified::CONTEXT_LINES);
        lines.retain(|line| line.starts_with(['#', '+', '-']) && !(is_whole && is_own_mark(&line[1..])));
        let paths = Vec::from_iter(view.edits.iter().map(|edit| edit.path.to_string()));
        let key = (view.action.name(), &view.target.resource, &view.target.name, paths, lines);
        // One environment may have the same object in two namespaces, and both must be shown.
        let earlier = positions
            .get(&key)
            .filter(|position: &&usize| entries[**position].scopes.last() != view.scope.as_ref());
        match earlier {
            Some(position) => entries[*position].scopes.extend(view.scope),
            None => {
                positions.insert(key, entries.len());
                entries.push(Topic::alone(view));
            }
        }
    }
    entries
}
