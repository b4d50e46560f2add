//! Condenses a diff for the Markdown and summary forms: what matters most first, and what many share once.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value};

use super::crd_changes::SchemaChange;
use super::view::View;
use crate::base::notice::EnvironmentId;
use crate::format::field_path::{FieldPath, Segment};
use crate::object::Body;
use crate::plan::Action;

/// With fewer objects, a change is easier to read where it is.
const MIN_SHARING_OBJECTS: usize = 5;

/// A change, and the environments that have it.
pub struct Entry<'a> {
    pub view: View<'a>,
    pub environments: Vec<&'a EnvironmentId>,
}

/// One value, before and after. Null stands for an absent one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Replacement {
    pub path: String,
    pub before: Value,
    pub after: Value,
}

/// The replacements that the same objects have.
pub struct SharedChange {
    pub replacements: Vec<Replacement>,
    pub count: usize,
    /// Grouped by kind.
    pub names: String,
}

pub struct Condensed<'a> {
    /// Without what is shared. One that has nothing else to tell is left out.
    pub entries: Vec<Entry<'a>>,
    pub shared: Vec<SharedChange>,
}

impl<'a> Entry<'a> {
    pub fn alone(view: &View<'a>) -> Self {
        Self { view: view.clone(), environments: Vec::from_iter(view.environment) }
    }

    /// Whether anything is left of its diff once what is shared has been set aside.
    pub fn has_more_to_show(&self) -> bool {
        let view = &self.view;
        !view.shares_a_change
            || view.before != view.after
            || view.schema_change.is_some()
            || view.unconfirmed
            || view.edits.iter().any(|edit| edit.drift.is_some())
    }

    /// Each environment may have it in a namespace of its own.
    pub fn name(&self) -> String {
        let object_ref = self.view.object_ref;
        let shows_namespace = self.environments.len() <= 1 && !object_ref.namespace.is_empty();
        let name = if shows_namespace {
            format!("{}.{}", object_ref.namespace, object_ref.name)
        } else {
            object_ref.name.clone()
        };
        name.replace('\n', "\\n")
    }
}

/// Those of scalars. A masked value is not known to be the same as another.
fn replacements(view: &View) -> Vec<(FieldPath, Replacement)> {
    if view.action != Action::Update || view.is_refused() || view.special_case.is_some() {
        return Vec::new();
    }
    let sides = [view.before.object(), view.after.object()];
    let paths = FieldPath::differences(&sides[0], &sides[1]);
    let replacement = |path: FieldPath| {
        let [before, after] = sides.each_ref().map(|side| path.lookup(side).cloned().unwrap_or_default());
        let is_short_scalar = |value: &Value| {
            !value.is_object()
                && !value.is_array()
                && value.as_str().is_none_or(|text| text.len() < 300 && !text.contains("***"))
        };
        let edit = view.edits.iter().find(|edit| edit.path == path);
        let label = edit.map_or_else(|| path.to_string(), |edit| edit.label());
        let is_in_place = edit.is_some() || path.0.iter().all(|step| matches!(step, Segment::Key(_)));
        let is_emptied = sides.iter().any(|side| ends_at_an_empty_map(side, &path));
        (is_short_scalar(&before) && is_short_scalar(&after) && is_in_place && !is_emptied)
            .then_some((path, Replacement { path: label, before, after }))
    };
    paths.into_iter().filter_map(replacement).collect()
}

/// An empty map may mean the opposite of an absent one, as a selector does.
fn ends_at_an_empty_map(side: &Value, path: &FieldPath) -> bool {
    let is_empty = |length| {
        FieldPath(path.0[..length].to_vec())
            .lookup(side)
            .and_then(Value::as_object)
            .is_some_and(Map::is_empty)
    };
    (1..path.0.len()).any(is_empty)
}

/// Makes the two sides agree at each of `paths`, and drops a map that this leaves empty on one side alone.
fn remove_shared_change(view: &mut View, paths: &[&FieldPath]) {
    let mut before = view.before.object();
    let mut after = view.after.object();
    for path in paths {
        view.edits.retain(|edit| edit.path != **path || edit.drift.is_some());
        if let (Some(new), Some(old)) = (path.lookup(&after), path.lookup_mut(&mut before)) {
            *old = new.clone();
        } else {
            remove(&mut before, &path.0);
            remove(&mut after, &path.0);
        }
    }
    view.before = Body::of(&before);
    view.after = Body::of(&after);
    view.shares_a_change = true;
}

fn remove(value: &mut Value, steps: &[Segment]) {
    match (steps, value) {
        ([Segment::Key(key), rest @ ..], Value::Object(fields)) => {
            if let Some(child) = fields.get_mut(key) {
                remove(child, rest);
            }
            if rest.is_empty()
                || fields.get(key).is_some_and(|child| child.as_object().is_some_and(|map| map.is_empty()))
            {
                fields.remove(key);
            }
        }
        ([Segment::Index(index), rest @ ..], Value::Array(items)) => {
            if let Some(item) = items.get_mut(*index) {
                remove(item, rest);
            }
        }
        _ => {}
    }
}

fn names(entries: impl Iterator<Item = (String, String)>) -> String {
    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    entries.for_each(|(kind, name)| by_kind.entry(kind).or_default().push(name));
    Vec::from_iter(by_kind.iter().map(|(kind, names)| format!("{kind} {}", names.join(", ")))).join("; ")
}

impl<'a> Condensed<'a> {
    pub fn of(mut entries: Vec<Entry<'a>>) -> Self {
        for Entry { view, .. } in entries.iter_mut().filter(|entry| {
            entry.view.object_ref.resource.is("apiextensions.k8s.io", "CustomResourceDefinition")
        }) {
            let mut before = view.before.object();
            let mut after = view.after.object();
            let change = SchemaChange::take(&mut before, &mut after);
            view.before = Body::of(&before);
            view.after = Body::of(&after);
            if change.note().is_some() {
                view.schema_change = Some(change);
            }
        }
        let found = Vec::from_iter(entries.iter().map(|entry| replacements(&entry.view)));
        let mut holders = HashMap::<_, Vec<_>>::new();
        for (index, own) in found.iter().enumerate() {
            own.iter().for_each(|(_, replacement)| holders.entry(replacement).or_default().push(index));
        }
        holders.retain(|_, indexes| indexes.len() >= MIN_SHARING_OBJECTS);
        let mut by_holders = BTreeMap::<_, Vec<_>>::new();
        holders.iter().for_each(|(replacement, indexes)| {
            by_holders.entry(indexes).or_default().push((*replacement).clone())
        });
        let shared = by_holders.into_iter().map(|(indexes, mut replacements)| {
            replacements.sort_by(|a, b| a.path.cmp(&b.path));
            let named = indexes.iter().map(|index| &entries[*index]).map(|entry| {
                let environment_names =
                    Vec::from_iter(entry.environments.iter().map(|environment| environment.name.as_str()))
                        .join(" ");
                let name = if environment_names.is_empty() {
                    entry.name()
                } else {
                    format!("{} [{environment_names}]", entry.name())
                };
                (entry.view.object_ref.resource.plural.clone(), name)
            });
            SharedChange { replacements, count: indexes.len(), names: names(named) }
        });
        let shared = Vec::from_iter(shared);
        for (Entry { view, .. }, own) in entries.iter_mut().zip(&found) {
            let shared_ones = own.iter().filter(|(_, replacement)| holders.contains_key(replacement));
            let paths = Vec::from_iter(shared_ones.map(|(path, _)| path));
            if !paths.is_empty() {
                remove_shared_change(view, &paths);
            }
        }
        entries.retain(|entry| entry.has_more_to_show() || entry.view.restarts_pods);
        entries.sort_by_key(|Entry { view, .. }| {
            let is_rbac = view.object_ref.resource.group() == "rbac.authorization.k8s.io";
            (!view.deletes(), !view.is_refused(), !view.restarts_pods, !is_rbac)
        });
        Self { entries, shared }
    }
}
