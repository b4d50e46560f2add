//! Warns of the objects that are written in a deprecated API version.

use std::collections::HashMap;
use std::sync::Arc;

use super::kinds::{KindSource, gvk_of};
use super::lookup::crds_of_run;
use crate::base::notice::Notices;
use crate::format::field_path::FieldPath;
use crate::object::{Object, Rendered};
use crate::schema::{Crd, lifecycle};

/// Warns of each of `objects` whose API version Kubernetes or a CRD deprecates.
///
/// `peer_crds` are the CRDs of other environments that the run writes before any of `objects`.
pub async fn warn_of_each(
    objects: &[&Rendered],
    peer_crds: &[Arc<Object>],
    source: &impl KindSource,
    notices: &Notices,
) {
    let crds = crds_of_run(objects.iter().copied(), peer_crds);
    let mut deprecations = HashMap::new();
    for rendered in objects {
        let gvk = gvk_of(&rendered.object);
        if !deprecations.contains_key(&gvk) {
            let deprecation = deprecation_of(&rendered.object, &crds, source).await;
            deprecations.insert(gvk.clone(), deprecation);
        }
        if let Some(deprecation) = &deprecations[&gvk] {
            notices.warn_at(rendered.error(FieldPath::keys(&["apiVersion"]), deprecation));
        }
    }
}

/// Gives the warning about the API version of `object`, if that is deprecated.
/// A version that is removed already gets none.
async fn deprecation_of(object: &Object, crds: &[Crd<'_>], source: &impl KindSource) -> Option<String> {
    let api_version = object.api_version();
    let kind = object.kind();
    if let Some(crd) = crds.iter().find(|crd| object.is(crd.group(), crd.kind())) {
        return crd.deprecation(api_version);
    }
    if !lifecycle::is_ever_deprecated(api_version, kind) {
        return source.deprecation(&gvk_of(object));
    }
    let minor = source.minor_version().await?;
    if lifecycle::removal(api_version, kind, minor).is_some() {
        return None;
    }
    lifecycle::deprecation(api_version, kind, minor)
}
