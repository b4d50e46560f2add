//! From input files to objects.

mod filter;
mod input;
mod locate;
pub mod overlay;
pub mod settings;

use std::path::PathBuf;

pub use input::Input;
use serde_json::Value;

use crate::diagnostic::{Failure, Origin, Result};
use crate::jsonnet::{self, Dependencies, Evaluator, Place, guard};
use crate::object::{self, Rendered, Selection};

/// Everything that decides what is rendered.
#[derive(Clone)]
pub struct Sources {
    pub inputs: Vec<(String, Input)>,
    pub jsonnet: jsonnet::Options,
    /// Jsonnet functions that each input's value passes through.
    pub transforms: Vec<Place>,
    /// Commands that the objects pass through.
    pub filters: Vec<String>,
    pub selection: Selection,
}

/// A thread's evaluator, kept with its parsed imports for as long as inputs share their library paths.
#[derive(Default)]
struct Cache(Option<(Vec<PathBuf>, Evaluator)>);

impl Sources {
    pub fn new(inputs: Vec<(String, Input)>, jsonnet: jsonnet::Options) -> Self {
        Self { inputs, jsonnet, transforms: Vec::new(), filters: Vec::new(), selection: Selection::default() }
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
            let mut evaluate = |place: &Place, on_settings: &mut dyn FnMut(Value)| {
                self.evaluator(cache, place).evaluate(place, &self.transforms, on_settings)
            };
            let data = match input {
                Input::Jsonnet(place) => {
                    return Ok(vec![evaluate(place, &mut |field| on_settings(name, field))?]);
                }
                Input::Data(data) => data,
            };
            if self.transforms.is_empty() {
                on_settings(name, Value::Null);
                return data.documents();
            }
            let mut settings = Value::Null;
            let documents = data.documents()?.into_iter().map(|value| match value {
                Value::Null => Ok(value),
                _ => evaluate(
                    &Place::Inline { name: data.name.clone(), code: value.to_string() },
                    &mut |field| settings = field,
                ),
            });
            documents.collect::<Result<_>>().inspect(|_| on_settings(name, settings))
        })
    }

    /// What each input imports.
    pub fn dependencies(&self) -> Result<Vec<Dependencies>> {
        guard::map(&self.inputs, |_: &mut (), input| match input {
            Input::Jsonnet(place) => Dependencies::of(std::slice::from_ref(place), &self.options_for(place)),
            Input::Data(_) => Ok(Dependencies::default()),
        })
    }

    fn evaluator<'a>(&self, cache: &'a mut Cache, place: &Place) -> &'a Evaluator {
        let options = self.options_for(place);
        cache.0.take_if(|(cached, _)| *cached != options.library_paths);
        &cache.0.get_or_insert_with(|| (options.library_paths.clone(), Evaluator::new(&options))).1
    }

    fn options_for(&self, place: &Place) -> jsonnet::Options {
        let mut options = self.jsonnet.clone();
        options
            .library_paths
            .extend(project_of(place).iter().flat_map(|root| [root.join("lib"), root.join("vendor")]));
        options
    }
}

/// The nearest folder at or above a program that jsonnet-bundler manages.
fn project_of(place: &Place) -> Option<PathBuf> {
    let start = match place {
        Place::File(path) => path.parent()?.to_owned(),
        _ => std::env::current_dir().ok()?,
    };
    start.ancestors().find(|folder| folder.join("jsonnetfile.json").is_file()).map(PathBuf::from)
}
