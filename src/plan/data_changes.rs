//! The changes that a plan makes to the data of ConfigMaps and Secrets, and the workloads that those leave behind.

use std::collections::HashMap;

use super::hooks::is_hook;
use super::{Change, Step};
use crate::object::uses::{self, Access, Use};
use crate::object::{Object, ObjectKey};

/// One ConfigMap or Secret, before and after the run.
pub struct DataChange {
    /// It is null for an object that is created.
    before: Object,
    after: Object,
    /// Whether a new object takes the place of the old one, so that no mounted file is updated.
    pub is_new: bool,
    pub wave: i64,
}

/// The ConfigMaps and Secrets that a run writes.
#[derive(Default)]
pub struct DataChanges(HashMap<ObjectKey, DataChange>);

impl DataChanges {
    pub fn of(steps: &[Step]) -> Self {
        let mut changes = Self::default();
        for Step { desired, change, .. } in
            steps.iter().filter(|step| is_config_map_or_secret(step.desired.object()))
        {
            let (before, after) = match change {
                Change::Create(body) => (Object::default(), body.object()),
                Change::Update(update) => (update.live.clone(), update.planned_object()),
                Change::Recreate(recreation) => {
                    (recreation.rejected_update.live.clone(), recreation.body.object())
                }
                Change::Unchanged(_) | Change::Unread => continue,
            };
            let is_new = !matches!(change, Change::Update(_));
            changes
                .0
                .insert(desired.object_ref.key(), DataChange { before, after, is_new, wave: desired.wave });
        }
        changes
    }

    /// Adds an update from `before` to `after`, if those are a ConfigMap or a Secret.
    pub fn add_update(&mut self, before: Object, after: Object) {
        if is_config_map_or_secret(&after) {
            self.0.insert(ObjectKey::of(&after), DataChange { before, after, is_new: false, wave: 0 });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives the change to the object that `used` names, if the pods of `workload` are to get other data from it.
    pub fn affecting(&self, workload: &Object, used: &Use) -> Option<&DataChange> {
        let change = self.0.get(&used.key(workload.namespace()))?;
        let differs = change.is_new || used.data_in(&change.before) != used.data_in(&change.after);
        if differs && used.access != Access::Indirect { Some(change) } else { None }
    }

    /// Names, for each changed object, those of `workloads` whose running pods keep its old data.
    /// None of `workloads` is created or restarted by the run.
    pub fn outdated<'a>(
        &self,
        workloads: impl Iterator<Item = &'a Object>,
    ) -> HashMap<ObjectKey, Vec<String>> {
        let mut outdated = HashMap::<_, Vec<_>>::new();
        let runs_for_long = |workload: &&Object| workload.group() != "batch" && !is_hook(workload);
        for workload in workloads.filter(runs_for_long) {
            let name = ObjectKey::of(workload).to_string();
            for used in uses::of(workload) {
                let Some(change) = self.affecting(workload, &used) else { continue };
                let is_outdated = match used.access {
                    _ if used.data_in(&change.before) == used.data_in(&change.after) => false,
                    // No pod runs without an object that it requires.
                    Access::AtStart => !change.before.is_null() || used.is_optional,
                    // The kubelet does not watch an immutable object.
                    _ => change.before["immutable"] == true,
                };
                let names = outdated.entry(used.key(workload.namespace())).or_default();
                if is_outdated && names.last() != Some(&name) {
                    names.push(name.clone());
                }
            }
        }
        outdated
    }
}

fn is_config_map_or_secret(object: &Object) -> bool {
    object.is_secret() || object.is("", "ConfigMap")
}
