//! Splits a config into waves, each of which is ready before the next starts.

use super::Desired;
use crate::base::diagnostic::Result;
use crate::format::field_path::FieldPath;
use crate::object::{Rendered, Stage};

pub(super) const ANNOTATION: &str = "kubemeld/wave";

/// The wave that an object names, if any.
pub fn of(config: &Rendered) -> Result<Option<i64>> {
    config.object.annotation(ANNOTATION).map(|text| text.trim().parse()).transpose().map_err(|_| {
        let field = FieldPath::keys(&["metadata", "annotations", ANNOTATION]);
        config.error(field, "a wave must be a whole number, such as \"1\" or \"-1\"").into()
    })
}

/// The wave of an object that is no CRD, Namespace or webhook.
pub fn wave_of(config: &Rendered) -> i64 {
    of(config).ok().flatten().unwrap_or(0)
}

/// Gives each object its wave, and puts all in the order of writing. Unless they name a wave, CRDs
/// and Namespaces join the first, and what could block other objects joins the last.
pub fn sort(desired: &mut [Desired]) {
    let named = |desired: &Desired| of(&desired.config).ok().flatten();
    let waves = || desired.iter().map(|desired| named(desired).unwrap_or(0));
    let (first, last) = (waves().min().unwrap_or(0), waves().max().unwrap_or(0));
    for desired in desired.iter_mut() {
        desired.wave = named(desired).unwrap_or(match desired.stage {
            Stage::Definitions | Stage::Namespaces => first,
            Stage::Extensions | Stage::Webhooks => last,
            _ => 0,
        });
    }
    desired.sort_by(|a, b| (a.wave, a.stage, &a.object_ref).cmp(&(b.wave, b.stage, &b.object_ref)));
}
