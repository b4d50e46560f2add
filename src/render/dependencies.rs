//! The files and folders that inputs draw on.

use std::path::PathBuf;

use serde_json::Value;

use super::{Cache, Input, Sources};
use crate::base::diagnostic::{Failure, Result};
use crate::external::opened::Opened;
use crate::jsonnet::{Dependencies, Place, guard};

impl Sources {
    /// What each input imports.
    pub fn dependencies(&self) -> Result<Vec<Dependencies>> {
        guard::map(&self.inputs, |_: &mut (), input| {
            let options = self.options_for(input);
            let entry = match input {
                Input::Jsonnet(Place::Remote(url)) => {
                    Some(Place::Remote(options.fetcher.entry(url).map_err(Failure::new)?))
                }
                Input::Jsonnet(place) => Some(place.clone()),
                _ => None,
            };
            let overlays = self.overlays.iter().map(|overlay| overlay.function(&Value::Null));
            Dependencies::of(&Vec::from_iter(entry.into_iter().chain(overlays)), &options)
        })
    }

    /// What the charts and kustomizations of each input consist of. Only evaluating it can tell.
    pub fn opened(&self) -> Result<Vec<Result<Vec<PathBuf>>>> {
        let inputs: Vec<_> = self.inputs.iter().map(|(name, input)| (name.clone(), (name, input))).collect();
        guard::map(&inputs, |_: &mut (), (name, input)| {
            let mut sources = Self { inputs: Vec::new(), ..self.clone() }.silent();
            sources.jsonnet.fetcher.opened = Opened::default();
            // An evaluator of its own: a shared import would be evaluated only once.
            let documents = sources.documents(&mut Cache::default(), name, input, &mut drop);
            Ok(documents.map(|_| sources.jsonnet.fetcher.opened.with_their_parts()))
        })
    }
}
