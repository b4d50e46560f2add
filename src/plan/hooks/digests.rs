//! What an app's inventory remembers of its hooks, so that a new or edited one is known though it has left no object.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Hook, Schedule};
use crate::base::digest::sha256;
use crate::object::{Object, secret};

/// For a digest of each hook of a config, whether the hook has run in that form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HookDigests(BTreeMap<String, bool>);

impl HookDigests {
    /// The digests of the install and upgrade hooks of a plan's config, once its `schedule` has succeeded.
    pub fn of(schedule: &Schedule) -> Self {
        let mut digests = BTreeMap::new();
        for hook in schedule.hooks.selected.iter().filter(|hook| hook.spec.runs_on_deploy()) {
            digests.insert(digest(&without_secret_values(hook.desired.object())), schedule.runs(hook));
        }
        Self(digests)
    }

    /// Whether `hook` has run as it is now. It gives `None` if the hook is new or edited.
    pub fn has_run(&self, hook: &Hook) -> Option<bool> {
        let object = hook.desired.object();
        // A value counts as secret only from the run on that looks it up.
        let found =
            self.0.get(&digest(&without_secret_values(object))).or_else(|| self.0.get(&digest(object)));
        found.copied()
    }

    /// These digests, with what the `earlier` ones say of the same hooks. With `keeps_others`, the other hooks stay too.
    pub fn after(&self, earlier: Self, keeps_others: bool) -> Self {
        let mut digests = self.0.clone();
        for (digest, has_run) in earlier.0 {
            if keeps_others || digests.contains_key(&digest) {
                *digests.entry(digest).or_default() |= has_run;
            }
        }
        Self(digests)
    }
}

/// Anyone who may read the inventory could test a guess against the digest of a secret value.
fn without_secret_values(object: &Object) -> Object {
    let mut public = object.clone();
    for path in secret::secret_paths(object) {
        if let Some(value) = path.lookup_mut(&mut public) {
            *value = Value::Null;
        }
    }
    public
}

fn digest(object: &Object) -> String {
    sha256(object.to_string())[..16].into()
}
