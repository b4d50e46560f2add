//! A config's objects as compact JSON, for a run that holds many environments and works on one at a time.

use crate::base::diagnostic::{Result, SourceRef};
use crate::object::{Body, Rendered, Selection};
use crate::plan::Resolved;
use crate::resolve;
use crate::run::connect::Connected;
use crate::run::peers::Provided;

/// The objects of one config, each as compact JSON with its source reference.
pub struct Packed {
    objects: Vec<(Body, SourceRef)>,
    /// The config's CRDs and Namespaces, which other environments may need.
    pub provided: Provided,
}

impl Packed {
    pub fn of(objects: &[Rendered], selection: &Selection) -> Self {
        let mut packed = Vec::with_capacity(objects.len());
        for rendered in objects {
            packed.push((Body::of(&rendered.object), rendered.source_ref.clone()));
        }
        Self { objects: packed, provided: Provided::of(objects, selection) }
    }

    pub fn unpack(&self) -> Vec<Rendered> {
        let mut objects = Vec::with_capacity(self.objects.len());
        for (body, source_ref) in &self.objects {
            objects.push(Rendered { object: body.object(), source_ref: source_ref.clone() });
        }
        objects
    }
}

/// Resolves `objects`, which are those of `connected`, as they are written: an invalid one is still compared.
pub async fn resolve(connected: &Connected<Packed>, objects: Vec<Rendered>) -> Result<Resolved> {
    let resolved = resolve::as_written(objects, connected.api.known_kinds()?, &connected.planner).await?;
    Ok(Resolved { omissions: connected.omissions.clone(), ..resolved })
}
