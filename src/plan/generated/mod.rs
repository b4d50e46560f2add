//! Keeps the values that a chart makes up: passwords, keys, certificates, times, and checksums of those.
//!
//! What differs between renderings of one config is generated. Each such token is looked up in the live object, and its live
//! value takes its place wherever the rendering has it. The config is then planned like any other.

mod alignment;
mod certificates;
mod checksums;
mod fields;
mod list_entries;
mod password_hashes;
mod pattern;
mod values;

use std::collections::HashMap;

use fields::GeneratedField;
pub use pattern::has_a_time;
use serde_json::Value;

use super::hooks::is_hook;
use crate::base::diagnostic::Result;
use crate::format::field_path::FieldPath;
use crate::merge::{IgnoredFields, Sides};
use crate::object::{Object, ObjectKey, REVISION, Rendered, secret};
use crate::schema::Schema;

/// Several renderings of one config.
pub struct Renderings {
    objects: Vec<RenderedObject>,
}

/// One object of the rendering that is to be deployed.
struct RenderedObject {
    config: Rendered,
    /// The same object in the other renderings. It is in none if its name is generated.
    others: Vec<Object>,
    live: Option<Object>,
    /// The fields that differ between renderings though the charts' output is the same, as a filter may make them.
    unstable_paths: Vec<FieldPath>,
}

impl RenderedObject {
    fn new(config: Rendered, live: Option<Object>) -> Self {
        Self { config, others: Vec::new(), live, unstable_paths: Vec::new() }
    }

    fn others(&self) -> Vec<&Value> {
        self.others.iter().map(|other| &other.0).collect()
    }

    fn generated_paths(&self) -> Vec<FieldPath> {
        let mut paths = fields::differing_paths(&self.config.object, &self.others());
        paths.retain(|path| !self.unstable_paths.contains(path));
        paths
    }

    fn fields(&self) -> Vec<GeneratedField> {
        let field = |path| GeneratedField::new(path, &self.config.object, &self.others(), self.live.as_ref());
        self.generated_paths().into_iter().map(field).collect()
    }

    fn has_a_generated_checksum(&self) -> bool {
        !is_hook(&self.config.object) && self.generated_paths().iter().any(checksums::is_in_pod_metadata)
    }

    /// The config, with the live value of each field that it leaves to others.
    fn as_merged(&self) -> Object {
        let config = &self.config.object;
        let Some(live) = &self.live else { return config.clone() };
        let ignored_fields = IgnoredFields::of(&self.config).unwrap_or_default();
        ignored_fields.apply(&Schema::unknown(), Sides { last_applied: &Value::Null, config, live }).config
    }
}

impl Renderings {
    pub fn new(first: Vec<Rendered>) -> Self {
        let objects = first.into_iter().map(|mut config| {
            fold_string_data(&mut config.object);
            RenderedObject::new(config, None)
        });
        Self { objects: objects.collect() }
    }

    pub fn add(&mut self, rendering: Vec<Rendered>) {
        let key = |object: &Object| (ObjectKey::of(object), object.metadata("generateName").to_owned());
        let mut others =
            HashMap::<_, _>::from_iter(rendering.into_iter().map(|other| (key(&other.object), other.object)));
        for generated in &mut self.objects {
            if let Some(mut other) = others.remove(&key(&generated.config.object)) {
                fold_string_data(&mut other);
                generated.others.push(other);
            }
        }
    }

    /// Takes what differs in `rendering` for no chart's doing, since that was made from the same output of the charts.
    /// It must come before any [`Self::add`].
    pub fn add_control(&mut self, rendering: Vec<Rendered>) {
        self.add(rendering);
        for generated in &mut self.objects {
            generated.unstable_paths = generated.generated_paths();
            generated.others.clear();
        }
    }

    /// The objects whose live state is needed and not known, each with its position. With none, nothing is generated.
    pub fn objects_to_read(&self) -> Vec<(usize, &Object)> {
        let workloads = Vec::from_iter(self.objects.iter().filter(|one| one.has_a_generated_checksum()));
        let is_needed = |one: &RenderedObject| {
            let object = &one.config.object;
            let is_checksummed =
                || workloads.iter().any(|workload| checksums::is_used_by(object, &workload.config.object));
            one.live.is_none()
                && !object.name().is_empty()
                && (!one.generated_paths().is_empty() || is_checksummed())
        };
        let needed = self.objects.iter().enumerate().filter(|(_, one)| is_needed(one));
        needed.map(|(position, one)| (position, &one.config.object)).collect()
    }

    pub fn set_live(&mut self, position: usize, live: Option<Object>) {
        self.objects[position].live = live;
    }

    /// Whether a live text does not fit the renderings. They may agree on a character by chance, and then one more will tell.
    pub fn need_another(&self) -> bool {
        self.objects.iter().any(|one| one.fields().iter().any(GeneratedField::is_unmatched))
    }

    /// The config with the live value of everything that is generated. `chart_values` are those that the charts were given.
    /// It fails where a live value would be lost.
    pub fn with_live_values(&self, chart_values: &[Value]) -> Result<Vec<Rendered>> {
        let settled = values::fill_config(&self.objects, chart_values)?;
        let mut objects = Vec::from_iter(
            self.objects
                .iter()
                .zip(settled.configs)
                .map(|(one, config)| RenderedObject::new(config, one.live.clone())),
        );
        for (position, field) in settled.checksums {
            let revisions = annotate_revisions(&mut objects, position);
            if !revisions.is_empty() {
                field.store(
                    checksums::of_revisions(&revisions, field.text()),
                    &mut objects[position].config.object,
                );
            }
        }
        Ok(objects.into_iter().map(|one| one.config).collect())
    }
}

/// Puts its revision on each ConfigMap and Secret that the workload at `position` uses, and gives those.
fn annotate_revisions(objects: &mut [RenderedObject], position: usize) -> Vec<String> {
    let workload = objects[position].config.object.clone();
    let live_workload = objects[position].live.clone();
    let mut revisions = Vec::new();
    for used in objects
        .iter_mut()
        .filter(|one| checksums::is_used_by(&one.config.object, &workload) && !is_hook(&one.config.object))
    {
        let noted = used.config.object.annotation(REVISION).map(String::from);
        if let Some(revision) = noted.or_else(|| checksums::revision(used, live_workload.as_ref())) {
            used.config.object.set_annotation(REVISION, &revision);
            revisions.push(revision);
        }
    }
    revisions.sort();
    revisions
}

/// A `stringData` that is not all strings stays, for validation to report.
fn fold_string_data(object: &mut Object) {
    let is_valid =
        |entries: &serde_json::Map<_, _>| entries.values().all(|value| value.is_string() || value.is_null());
    if object["stringData"].as_object().is_some_and(is_valid) {
        secret::fold_string_data(object);
    }
}
