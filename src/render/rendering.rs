//! What rendering one config gives.

use std::collections::HashMap;

use super::ChartSummary;
use super::settings::Settings;
use super::tanka::NAMESPACED;
use crate::jsonnet::Declaration;
use crate::object::{Rendered, built_in_is_namespaced};
use crate::schema::Crd;

/// The objects of one config, and what else rendering has found out about it.
#[derive(Default)]
pub struct Rendering {
    pub objects: Vec<Rendered>,
    /// A sentence for each reason why objects may be missing: an input that gave none, or Jsonnet that was not read.
    pub omissions: Vec<String>,
    /// The hidden fields `kubemeld` of each input.
    pub declared: Vec<Vec<Declaration>>,
    /// Every `kubemeld::` that evaluation came across.
    pub used_settings: Vec<Declaration>,
    pub charts: Option<ChartSummary>,
}

impl Rendering {
    /// Writes the config's own namespace into its objects, for output that another run or tool will deploy.
    ///
    /// Each object that names none gets `kubemeld.namespace`, unless its kind is known to be cluster-wide.
    /// No cluster is asked: a server drops the namespace of a kind that has none.
    pub fn fill_namespace(&mut self, settings: &Settings) {
        let Some(namespace) = &settings.namespace else { return };
        let is_injected = settings.tanka.as_ref().is_some_and(|tanka| tanka.spec.namespace == *namespace);
        if is_injected {
            return;
        }
        let mut namespaced_by_crd = HashMap::new();
        for crd in self.objects.iter().filter_map(|rendered| Crd::of(&rendered.object)) {
            for (api_version, _) in crd.versions() {
                namespaced_by_crd.insert((api_version, crd.kind().to_owned()), crd.is_namespaced());
            }
        }
        for Rendered { object, .. } in &mut self.objects {
            let by_crd = namespaced_by_crd.get(&(object.api_version().into(), object.kind().into())).copied();
            let is_namespaced = by_crd.or_else(|| built_in_is_namespaced(object)).unwrap_or(true);
            let is_exempt = object.annotation(NAMESPACED).is_some_and(|value| value != "true");
            if is_namespaced && !is_exempt && object.namespace().is_empty() {
                object.set_namespace(namespace);
            }
        }
    }
}
