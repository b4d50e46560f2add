//! A whole config, once the kind of each object is known.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::Desired;
use super::app::Place;
use super::hooks::Hooks;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::object::{Object, ObjectKey, Selection, WriteStage, uses};

/// The objects of one config: those to plan, its hooks, and the keys of those that the run skips.
#[derive(Clone, Default)]
pub struct Resolved {
    /// The objects to plan, in the order of writing.
    pub desired: Vec<Arc<Desired>>,
    pub hooks: Hooks,
    /// The objects that no `--target` selects, as the config writes them. None of them is collected.
    pub unselected: Vec<ObjectKey>,
    /// Those of the unselected objects that run pods, each with its namespace.
    pub unselected_workloads: Arc<[Object]>,
    /// The objects whose kind the server lacks, as the config writes them. None of them is collected.
    pub unknown: Vec<ObjectKey>,
    /// The live objects that a chart has looked up by name. None is collected, since a chart may leave out what it finds.
    pub looked_up: Vec<ObjectKey>,
    /// What `--target` selects, with the names that this cluster has for its kinds.
    pub selection: Selection,
    /// A sentence for each input that gave no object, or that was passed over.
    pub omissions: Vec<String>,
    /// Whether `--target` has selected any object at all.
    pub has_selected_objects: bool,
    /// Whether any object or release names no namespace, and so has taken the run's.
    pub uses_default_namespace: bool,
}

impl Resolved {
    /// This config with the objects and hooks of `other`, which is another rendering of it.
    pub fn with_objects_of(&self, other: Self) -> Self {
        Self {
            omissions: self.omissions.clone(),
            looked_up: self.looked_up.clone(),
            uses_default_namespace: self.uses_default_namespace,
            ..other
        }
    }

    /// Gives the key of every object that the config names, selected or not. An object that may be namespaced or
    /// cluster-wide has a key for each case.
    pub fn object_keys(&self, default_namespace: &str) -> HashSet<ObjectKey> {
        let mut keys = HashSet::new();
        for desired in &self.desired {
            keys.insert(ObjectKey::of(desired.object()));
        }
        for hook in &self.hooks.selected {
            keys.insert(ObjectKey::of(hook.desired.object()));
        }
        for skipped in [&self.unselected, &self.unknown, &self.hooks.left_out, &self.hooks.never_run] {
            for key in skipped {
                keys.extend(key.in_either_scope(default_namespace));
            }
        }
        keys
    }

    /// Gives the key of each desired object, in their order. One of an unknown kind is taken to be namespaced, as most are.
    pub fn desired_keys(&self, default_namespace: &str) -> Vec<ObjectKey> {
        let unknown = HashSet::<_>::from_iter(&self.unknown);
        let mut keys = Vec::with_capacity(self.desired.len());
        for desired in &self.desired {
            let mut key = ObjectKey::of(desired.object());
            if key.namespace.is_empty() && unknown.contains(&key) {
                key.namespace = default_namespace.into();
            }
            keys.push(key);
        }
        keys
    }

    /// Gives the selected objects, and then the selected hooks.
    pub fn objects_and_hooks(&self) -> impl Iterator<Item = &Arc<Desired>> {
        self.desired.iter().chain(self.hooks.selected.iter().map(|hook| &hook.desired))
    }

    /// Gives each object and hook of the config that runs pods, selected or not.
    pub fn workloads(&self) -> impl Iterator<Item = &Object> {
        let selected = self.objects_and_hooks().map(|desired| desired.object());
        selected.filter(|object| uses::pod_spec(object).is_some()).chain(self.unselected_workloads.iter())
    }

    /// Gives the places of the objects and the hooks that the run may write.
    pub fn places(&self) -> BTreeSet<Place> {
        self.objects_and_hooks().map(|desired| Place::of(&desired.object_ref)).collect()
    }

    /// Gives the namespaces that the config has objects in, selected or not, in the order of their names.
    /// A config of cluster-wide objects has only the default namespace.
    pub fn app_namespaces(&self, default_namespace: &str) -> Vec<String> {
        let mut namespaces =
            BTreeSet::from_iter(self.desired.iter().map(|desired| desired.object_ref.namespace.as_str()));
        namespaces.extend(self.unselected.iter().map(|key| key.namespace.as_str()));
        namespaces.remove("");
        if namespaces.is_empty() {
            namespaces.insert(default_namespace);
        }
        namespaces.into_iter().map(String::from).collect()
    }

    /// Whether the objects might lie elsewhere with another `-n`. That cannot be ruled out for an unselected object
    /// that names no namespace, or for a config with no objects.
    pub fn may_use_default_namespace(&self) -> bool {
        self.uses_default_namespace
            || self.desired.is_empty()
            || self.unselected.iter().any(|key| key.namespace.is_empty())
    }

    /// Fails if the config has objects, and all lie outside `namespace`. An object's own namespace outranks `-n`.
    pub fn require_an_object_in(&self, namespace: &str) -> Result<()> {
        let Some(first) = self.desired.first() else { return Ok(()) };
        for desired in &self.desired {
            let is_the_namespace =
                desired.stage == WriteStage::Namespaces && desired.object_ref.name == namespace;
            if is_the_namespace || desired.object_ref.namespace == namespace {
                return Ok(());
            }
        }
        for key in &self.unselected {
            if key.namespace.is_empty() || key.namespace == namespace {
                return Ok(());
            }
        }
        let error = Diagnostic::new(format!(
            "no object of the config lies in the namespace {namespace}, which -n names: this would delete {}",
            first.object_ref
        ));
        Err(error.hint("leave -n out to delete the objects where they are").into())
    }

    /// Whether the config has hooks, and no ordinary object.
    pub fn has_only_hooks(&self) -> bool {
        !self.hooks.selected.is_empty() && self.desired.is_empty() && self.unselected.is_empty()
    }

    /// Whether the config has no objects. A config of which `--target` selects nothing is not empty.
    pub fn is_empty(&self) -> bool {
        if !self.desired.is_empty() {
            return false;
        }
        let skips_nothing = self.unselected.is_empty() && self.unknown.is_empty();
        self.selection.is_everything() || skips_nothing
    }
}
