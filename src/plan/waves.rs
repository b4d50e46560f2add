//! Splits a config into waves, each of which is ready before the next starts.

use super::Desired;
use crate::base::diagnostic::Result;
use crate::format::field_path::FieldPath;
use crate::object::{Rendered, WriteStage};

pub(super) const ANNOTATION: &str = "kubemeld/wave";

/// Reads the wave that an object names, if it names one. It fails if the annotation is no whole number.
pub fn of(config: &Rendered) -> Result<Option<i64>> {
    let Some(text) = config.object.annotation(ANNOTATION) else { return Ok(None) };
    match text.trim().parse() {
        Ok(wave) => Ok(Some(wave)),
        Err(_) => {
            let field = FieldPath::keys(&["metadata", "annotations", ANNOTATION]);
            Err(config.error(field, "a wave must be a whole number, such as \"1\" or \"-1\"").into())
        }
    }
}

/// The wave that an object names, unless the annotation is absent or malformed.
fn named_wave(config: &Rendered) -> Option<i64> {
    of(config).unwrap_or_default()
}

/// The wave that an object names, or else 0. That is its wave unless it is a CRD, a Namespace or a webhook.
pub fn wave_of(config: &Rendered) -> i64 {
    named_wave(config).unwrap_or(0)
}

/// Gives each object its wave, and puts all in the order of writing. Unless they name a wave, CRDs
/// and Namespaces join the first, and what could block other objects joins the last.
pub fn sort(objects: &mut [Desired]) {
    let waves = objects.iter().map(|desired| wave_of(&desired.config));
    let first_wave = waves.clone().min().unwrap_or(0);
    let last_wave = waves.max().unwrap_or(0);
    for desired in objects.iter_mut() {
        let default_wave = match desired.stage {
            WriteStage::Crds | WriteStage::Namespaces => first_wave,
            WriteStage::Extensions | WriteStage::Webhooks => last_wave,
            _ => 0,
        };
        desired.wave = named_wave(&desired.config).unwrap_or(default_wave);
    }
    objects.sort_by(|a, b| (a.wave, a.stage, &a.object_ref).cmp(&(b.wave, b.stage, &b.object_ref)));
}
