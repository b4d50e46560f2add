//! A config's objects as compact JSON, for a run that holds many environments and works on one at a time.

use crate::base::diagnostic::{Result, SourceRef};
use crate::object::{Body, Rendered, Selection};
use crate::plan::Resolved;
use crate::resolve;
use crate::run::connect::Connected;
use crate::run::peers::Provided;

pub struct Packed {
    objects: Vec<(Body, SourceRef)>,
    /// Its CRDs and Namespaces, which other environments may need.
    pub provided: Provided,
}

impl Packed {
    pub fn of(objects: &[Rendered], selection: &Selection) -> Self {
        Self {
            objects: objects
                .iter()
                .map(|rendered| (Body::of(&rendered.object), rendered.source_ref.clone()))
                .collect(),
            provided: Provided::of(objects, selection),
        }
    }

    pub fn unpack(&self) -> Vec<Rendered> {
        self.objects
            .iter()
            .map(|(body, source_ref)| Rendered { object: body.object(), source_ref: source_ref.clone() })
            .collect()
    }
}

/// Resolves `objects`, which are those of `connected`, as they are written: an invalid one is still compared.
pub async fn resolve(connected: &Connected<Packed>, objects: Vec<Rendered>) -> Result<Resolved> {
    let resolved = resolve::as_written(objects, connected.api.known_kinds()?, &connected.planner).await?;
    Ok(Resolved { omissions: connected.omissions.clone(), ..resolved })
}
