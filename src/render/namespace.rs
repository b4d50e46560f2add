//! Writes a config's own namespace into its objects, for output that another run or tool will deploy.

use std::collections::HashMap;

use super::Rendering;
use super::settings::Settings;
use super::tanka::NAMESPACED;
use crate::object::{Rendered, built_in_is_namespaced};
use crate::schema::Crd;

impl Rendering {
    /// Gives `kubemeld.namespace` to each object that names none, unless its kind is known to be cluster-wide.
    /// No cluster is asked: a server drops the namespace of a kind that has none.
    pub fn fill_namespace(&mut self, settings: &Settings) {
        let Some(namespace) = &settings.namespace else { return };
        if settings.tanka.as_ref().is_some_and(|tanka| tanka.spec.namespace == *namespace) {
            return;
        }
        let mut defined = HashMap::new();
        for crd in self.objects.iter().filter_map(|rendered| Crd::of(&rendered.object)) {
            for (version, _) in crd.versions() {
                defined.insert((version, crd.kind().to_owned()), crd.is_namespaced());
            }
        }
        for Rendered { object, .. } in &mut self.objects {
            let by_definition = defined.get(&(object.api_version().into(), object.kind().into())).copied();
            let is_namespaced = by_definition.or_else(|| built_in_is_namespaced(object)).unwrap_or(true);
            let is_exempt = object.annotation(NAMESPACED).is_some_and(|value| value != "true");
            if is_namespaced && !is_exempt && object.namespace().is_empty() {
                object.set_namespace(namespace);
            }
        }
    }
}
