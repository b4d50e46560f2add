//! Condenses a diff for the Markdown and summary forms: what matters most comes first, and what many objects
//! share is shown once.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value};

use super::crd_changes::SchemaChange;
use super::images;
use super::view::View;
use crate::base::notice::EnvironmentId;
use crate::format::field_path::{FieldPath, Segment};
use crate::object::Body;
use crate::plan::Action;

/// A change is shown once if this many objects share it. With fewer, it is easier to read where it is.
const MIN_SHARING_OBJECTS: usize = 5;

/// The change to one object, and the environments that have it.
pub struct Entry<'a> {
    pub view: View<'a>,
    pub environments: Vec<&'a EnvironmentId>,
}

/// Why a reviewer must look at a change. The most important comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Importance {
    Deletion,
    Refusal,
    Rights,
    NewImage,
    Restart,
    Ordinary,
}

/// One field's value, before and after. Null stands for an absent value.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Replacement {
    /// The field, as reports name it.
    pub path: String,
    pub before: Value,
    pub after: Value,
}

/// A replacement, with the exact path that it has in one object.
struct LocatedReplacement {
    path: FieldPath,
    replacement: Replacement,
}

/// The replacements that the same objects all have.
pub struct SharedChange {
    pub replacements: Vec<Replacement>,
    /// How many objects have the change.
    pub count: usize,
    /// The names of those objects, grouped by resource.
    pub names: String,
}

/// A diff in which shared changes and the schemas of CRDs are taken out of each object.
pub struct Condensed<'a> {
    /// The objects, without their shared changes. One that has nothing else to tell is left out.
    pub entries: Vec<Entry<'a>>,
    pub shared: Vec<SharedChange>,
}

impl<'a> Entry<'a> {
    /// The entry of a view that has been merged with no other environment's.
    pub fn alone(view: &View<'a>) -> Self {
        Self { view: view.clone(), environments: Vec::from_iter(view.environment) }
    }

    pub fn importance(&self) -> Importance {
        let view = &self.view;
        if view.deletes() {
            Importance::Deletion
        } else if view.is_refused() {
            Importance::Refusal
        } else if view.object_ref.resource.group() == "rbac.authorization.k8s.io" {
            Importance::Rights
        } else if !view.images.is_empty() {
            Importance::NewImage
        } else if view.restarts_pods {
            Importance::Restart
        } else {
            Importance::Ordinary
        }
    }

    /// Whether anything is left of the entry's diff once the shared changes are taken out.
    pub fn has_more_to_show(&self) -> bool {
        let view = &self.view;
        !view.shares_a_change
            || view.before != view.after
            || view.schema_change.is_some()
            || view.unconfirmed
            || view.edits.iter().any(|edit| edit.drift.is_some())
    }

    /// The object's resource and name, such as `deployments shop.web`.
    pub fn resource_and_name(&self) -> String {
        format!("{} {}", self.view.object_ref.resource.plural, self.name())
    }

    /// The object's `namespace.name`. With several environments it is only the name, since their namespaces may differ.
    fn name(&self) -> String {
        let object_ref = self.view.object_ref;
        let shows_namespace = self.environments.len() <= 1 && !object_ref.namespace.is_empty();
        let name = if shows_namespace {
            format!("{}.{}", object_ref.namespace, object_ref.name)
        } else {
            object_ref.name.clone()
        };
        name.replace('\n', "\\n")
    }

    /// The object's name, followed by its environments in brackets if it has any.
    fn name_with_environments(&self) -> String {
        let names = Vec::from_iter(self.environments.iter().map(|environment| environment.name.as_str()));
        let names = names.join(" ");
        if names.is_empty() { self.name() } else { format!("{} [{names}]", self.name()) }
    }
}

impl<'a> Condensed<'a> {
    pub fn of(mut entries: Vec<Entry<'a>>) -> Self {
        for entry in &mut entries {
            entry.view.images = images::changes_of(&entry.view);
            if entry.view.object_ref.resource.is("apiextensions.k8s.io", "CustomResourceDefinition") {
                summarise_schemas(&mut entry.view);
            }
        }
        let shared = take_shared_changes(&mut entries);
        entries.retain(|entry| {
            entry.has_more_to_show() || entry.view.restarts_pods || !entry.view.images.is_empty()
        });
        entries.sort_by_key(Entry::importance);
        Self { entries, shared }
    }
}

/// Takes the schemas out of both sides of a CRD's view, and notes how they differ.
fn summarise_schemas(view: &mut View) {
    let mut before = view.before.object();
    let mut after = view.after.object();
    let change = SchemaChange::take(&mut before, &mut after);
    view.before = Body::of(&before);
    view.after = Body::of(&after);
    if change.note().is_some() {
        view.schema_change = Some(change);
    }
}

/// Finds the changes that many entries share, and takes them out of those entries.
fn take_shared_changes(entries: &mut [Entry]) -> Vec<SharedChange> {
    let replacements_by_entry = Vec::from_iter(entries.iter().map(|entry| replacements(&entry.view)));
    let mut entries_by_replacement = HashMap::<&Replacement, Vec<usize>>::new();
    for (index, own) in replacements_by_entry.iter().enumerate() {
        for located in own {
            entries_by_replacement.entry(&located.replacement).or_default().push(index);
        }
    }
    entries_by_replacement.retain(|_, indexes| indexes.len() >= MIN_SHARING_OBJECTS);

    for (entry, own) in entries.iter_mut().zip(&replacements_by_entry) {
        let mut shared_paths = Vec::new();
        for located in own {
            if entries_by_replacement.contains_key(&located.replacement) {
                shared_paths.push(&located.path);
            }
        }
        if !shared_paths.is_empty() {
            remove_shared_change(&mut entry.view, &shared_paths);
        }
    }
    group_into_changes(&entries_by_replacement, entries)
}

/// Joins the replacements that exactly the same entries have into one shared change.
fn group_into_changes(
    entries_by_replacement: &HashMap<&Replacement, Vec<usize>>,
    entries: &[Entry],
) -> Vec<SharedChange> {
    let mut groups = BTreeMap::<&[usize], Vec<Replacement>>::new();
    for (&replacement, indexes) in entries_by_replacement {
        groups.entry(indexes).or_default().push(replacement.clone());
    }
    let mut changes = Vec::new();
    for (indexes, mut replacements) in groups {
        replacements.sort_by(|a, b| a.path.cmp(&b.path));
        let sharing = Vec::from_iter(indexes.iter().map(|index| &entries[*index]));
        changes.push(SharedChange { replacements, count: sharing.len(), names: names_by_resource(&sharing) });
    }
    changes
}

/// The names of `entries`, as in `deployments a.web, a.worker; services a.web`.
fn names_by_resource(entries: &[&Entry]) -> String {
    let mut by_resource = BTreeMap::<&str, Vec<String>>::new();
    for entry in entries {
        let plural = &entry.view.object_ref.resource.plural;
        by_resource.entry(plural).or_default().push(entry.name_with_environments());
    }
    let groups = by_resource.iter().map(|(plural, names)| format!("{plural} {}", names.join(", ")));
    Vec::from_iter(groups).join("; ")
}

/// The replacements in an ordinary update that other objects might share. Only those of short scalars count.
fn replacements(view: &View) -> Vec<LocatedReplacement> {
    if view.action != Action::Update || view.is_refused() || view.special_case.is_some() {
        return Vec::new();
    }
    let old_object = view.before.object();
    let new_object = view.after.object();
    let mut replacements = Vec::new();
    for path in FieldPath::differences(&old_object, &new_object) {
        let before = path.lookup(&old_object).cloned().unwrap_or_default();
        let after = path.lookup(&new_object).cloned().unwrap_or_default();
        if !is_short_scalar(&before) || !is_short_scalar(&after) {
            continue;
        }
        let label = match view.edits.iter().find(|edit| edit.path == path) {
            Some(edit) => edit.label(),
            None if path.0.iter().all(|segment| matches!(segment, Segment::Key(_))) => path.to_string(),
            // Within a list, a difference that is no edit may only be an entry that has moved.
            None => continue,
        };
        if passes_an_empty_map(&old_object, &path) || passes_an_empty_map(&new_object, &path) {
            continue;
        }
        replacements
            .push(LocatedReplacement { path, replacement: Replacement { path: label, before, after } });
    }
    replacements
}

/// Whether `value` is a scalar that is short and not masked. A masked value is not known to be the same as another.
fn is_short_scalar(value: &Value) -> bool {
    match value {
        Value::Object(_) | Value::Array(_) => false,
        Value::String(text) => text.len() < 300 && !text.contains("***"),
        Value::Null | Value::Bool(_) | Value::Number(_) => true,
    }
}

/// Whether a parent of `path` is an empty map in `side`. That may mean the opposite of an absent map, as in a selector.
fn passes_an_empty_map(side: &Value, path: &FieldPath) -> bool {
    (1..path.0.len()).any(|length| {
        let parent = FieldPath(path.0[..length].to_vec());
        parent.lookup(side).is_some_and(is_empty_map)
    })
}

fn is_empty_map(value: &Value) -> bool {
    value.as_object().is_some_and(Map::is_empty)
}

/// Makes the two sides of `view` agree at each of `paths`, and drops the edits there that are no drift.
fn remove_shared_change(view: &mut View, paths: &[&FieldPath]) {
    let mut before = view.before.object();
    let mut after = view.after.object();
    for path in paths {
        if let Some(new) = path.lookup(&after)
            && let Some(old) = path.lookup_mut(&mut before)
        {
            *old = new.clone();
        } else {
            remove_field(&mut before, &path.0);
            remove_field(&mut after, &path.0);
        }
    }
    let other_edits = view.edits.iter().filter(|edit| !paths.contains(&&edit.path) || edit.drift.is_some());
    view.edits = other_edits.cloned().collect();
    view.before = Body::of(&before);
    view.after = Body::of(&after);
    view.shares_a_change = true;
}

/// Removes the field at `path`, and each map on the way that is then empty, which would differ from the other side.
fn remove_field(value: &mut Value, path: &[Segment]) {
    let Some((first, rest)) = path.split_first() else { return };
    match (first, value) {
        (Segment::Key(key), Value::Object(fields)) => {
            let Some(child) = fields.get_mut(key) else { return };
            remove_field(child, rest);
            if rest.is_empty() || is_empty_map(child) {
                fields.remove(key);
            }
        }
        (Segment::Index(index), Value::Array(items)) => {
            if let Some(item) = items.get_mut(*index) {
                remove_field(item, rest);
            }
        }
        _ => {}
    }
}
