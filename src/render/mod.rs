//! From input files to objects.

mod filter;
mod input;
mod integers;
mod locate;
pub mod overlay;
mod pack;
pub mod settings;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use input::Content;
pub use input::Input;
use overlay::Overlay;
use serde_json::Value;

use crate::base::diagnostic::{Failure, Origin, Result};
use crate::external::External;
use crate::jsonnet::{self, Dependencies, Evaluator, Place, guard};
use crate::object::{self, Rendered, Selection};

/// Everything that decides what is rendered.
#[derive(Clone)]
pub struct Sources {
    pub inputs: Vec<(String, Input)>,
    pub jsonnet: jsonnet::Options,
    /// What each input's value passes through.
    pub overlays: Vec<Overlay>,
    /// Commands that the objects pass through.
    pub filters: Vec<String>,
    pub selection: Selection,
}

/// A thread's evaluator, kept with its parsed imports for as long as inputs lie in one folder.
#[derive(Default)]
struct Cache(Option<(PathBuf, Evaluator)>);

impl Cache {
    fn evaluator(&mut self, options: &jsonnet::Options) -> &Evaluator {
        self.0.take_if(|(folder, _)| *folder != options.fetcher.start);
        &self.0.get_or_insert_with(|| (options.fetcher.start.clone(), Evaluator::new(options))).1
    }
}

impl Sources {
    pub fn new(inputs: Vec<(String, Input)>, jsonnet: jsonnet::Options) -> Self {
        Self { inputs, jsonnet, overlays: Vec::new(), filters: Vec::new(), selection: Selection::default() }
    }

    /// The same sources, with nothing remembered of earlier downloads and runs of helm.
    pub fn with_external(&self, external: Arc<External>) -> Self {
        let mut sources = self.clone();
        sources.jsonnet.fetcher.external = external;
        sources
    }

    /// The selected objects of every input, in order, with identical copies folded.
    pub fn render(&self) -> Result<Vec<Rendered>> {
        let mut objects = self.render_all(|_, _| ())?;
        objects.retain(|rendered| self.selection.has(&rendered.object));
        self.selection
            .unmatched()
            .filter(|_| objects.is_empty())
            .map_or(Ok(objects), |error| Err(error.into()))
    }

    /// The same, selected or not. `on_settings` gets each input's name and its hidden field `kubemeld`,
    /// or null, as soon as that is known: usually long before its objects are.
    pub fn render_all(&self, on_settings: impl Fn(&str, Value) + Sync) -> Result<Vec<Rendered>> {
        let objects = self.render_unfiltered(on_settings)?;
        self.filters
            .iter()
            .try_fold(objects, |objects, command| filter::apply(command, objects, &self.jsonnet.notices))
    }

    fn render_unfiltered(&self, on_settings: impl Fn(&str, Value) + Sync) -> Result<Vec<Rendered>> {
        let found = self.inputs.iter().zip(self.evaluate(on_settings)?).flat_map(|((name, _), documents)| {
            let several = documents.len() > 1;
            documents.into_iter().enumerate().map(move |(index, value)| {
                let origin =
                    Origin { file: name.clone(), document: several.then_some(index), ..Origin::default() };
                object::find(value, origin)
            })
        });
        object::fold_duplicates(Failure::gather(found)?.into_iter().flatten().collect())
    }

    /// The documents of each input. A Jsonnet program is one document.
    pub fn values(&self) -> Result<Vec<Vec<Value>>> {
        self.evaluate(|_, _| ())
    }

    fn evaluate(&self, on_settings: impl Fn(&str, Value) + Sync) -> Result<Vec<Vec<Value>>> {
        let inputs: Vec<_> = self.inputs.iter().map(|(name, input)| (name.clone(), (name, input))).collect();
        guard::map(&inputs, |cache: &mut Cache, (name, input)| {
            let options = self.options_for(input);
            let documents = match input.content(name, &options.fetcher)? {
                Content::Program(place) => {
                    let (data, report) =
                        (self.overlay_data(&options)?, &mut |field| on_settings(name, field));
                    return Ok(vec![self.overlaid(
                        cache.evaluator(&options),
                        &data,
                        |_| place.clone(),
                        report,
                    )?]);
                }
                Content::Data(data) if self.overlays.is_empty() => {
                    on_settings(name, Value::Null);
                    return data.documents();
                }
                Content::Data(data) => data.documents()?,
            };
            let (mut data, mut settings) = (self.overlay_data(&options)?, Value::Null);
            let last = data.len();
            let overlaid = documents.into_iter().map(|document| {
                if document.is_null() {
                    return Ok(document);
                }
                data.splice(last.., [document]);
                let entry = |data: &[Value]| Place::inline(*name, &data[last].to_string());
                self.overlaid(cache.evaluator(&options), &data, entry, &mut |field| settings = field)
            });
            overlaid.collect::<Result<_>>().inspect(|_| on_settings(name, settings))
        })
    }

    /// The value of `entry`, with the overlays applied. `data` has theirs, and then any that `entry` needs.
    fn overlaid(
        &self,
        evaluator: &Evaluator,
        data: &[Value],
        entry: impl Fn(&[Value]) -> Place,
        on_settings: &mut dyn FnMut(Value),
    ) -> Result<Value> {
        let value = evaluator.evaluate(&entry(data), &self.overlay_functions(data), on_settings)?;
        integers::restore(value, data, |data| {
            evaluator.silent().evaluate(&entry(data), &self.overlay_functions(data), &mut drop).ok()
        })
    }

    fn overlay_data(&self, options: &jsonnet::Options) -> Result<Vec<Value>> {
        self.overlays.iter().map(|overlay| overlay.data(options)).collect()
    }

    fn overlay_functions(&self, data: &[Value]) -> Vec<Place> {
        self.overlays.iter().zip(data).map(|(overlay, data)| overlay.function(data)).collect()
    }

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

    fn options_for(&self, input: &Input) -> jsonnet::Options {
        let (mut options, folder) = (self.jsonnet.clone(), input.folder());
        options
            .library_paths
            .extend(project_of(&folder).iter().flat_map(|root| [root.join("lib"), root.join("vendor")]));
        options.fetcher.start = folder;
        options
    }
}

/// The nearest folder at or above this one that jsonnet-bundler manages.
fn project_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join("jsonnetfile.json").is_file())
}
