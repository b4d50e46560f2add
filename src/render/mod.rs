//! From input files to objects.

mod filter;
mod input;
pub mod overlay;

use std::path::PathBuf;

pub use input::Input;
use serde_json::Value;

use crate::diagnostic::{Failure, Origin, Result};
use crate::jsonnet::{self, Evaluator, Place, guard};
use crate::object::{self, Rendered};

/// Everything that decides what is rendered.
#[derive(Clone)]
pub struct Sources {
    pub inputs: Vec<(String, Input)>,
    pub jsonnet: jsonnet::Options,
    /// Jsonnet functions that each input's value passes through.
    pub transforms: Vec<Place>,
    /// Commands that the objects pass through.
    pub filters: Vec<String>,
}

/// A thread's evaluator, kept with its parsed imports for as long as inputs share a project.
#[derive(Default)]
struct Cache(Option<(Option<PathBuf>, Evaluator)>);

impl Sources {
    pub fn new(inputs: Vec<(String, Input)>, jsonnet: jsonnet::Options) -> Self {
        Self { inputs, jsonnet, transforms: Vec::new(), filters: Vec::new() }
    }

    /// The objects of every input, in order, with identical copies folded.
    pub fn render(&self) -> Result<Vec<Rendered>> {
        let found = self.inputs.iter().zip(self.values()?).flat_map(|((name, _), documents)| {
            let several = documents.len() > 1;
            documents.into_iter().enumerate().map(move |(index, value)| {
                let origin =
                    Origin { file: name.clone(), document: several.then_some(index), ..Origin::default() };
                object::find(value, origin)
            })
        });
        let objects = object::fold_duplicates(Failure::gather(found)?.into_iter().flatten().collect())?;
        self.filters
            .iter()
            .try_fold(objects, |objects, command| filter::apply(command, objects, &self.jsonnet.notices))
    }

    /// The documents of each input. A Jsonnet program is one document.
    pub fn values(&self) -> Result<Vec<Vec<Value>>> {
        guard::map(&self.inputs, |cache: &mut Cache, input| {
            let mut evaluate = |place: &Place| self.evaluator(cache, place).evaluate(place, &self.transforms);
            match input {
                Input::Jsonnet(place) => Ok(vec![evaluate(place)?]),
                Input::Data(data) if self.transforms.is_empty() => data.documents(),
                Input::Data(data) => {
                    let documents = data.documents()?.into_iter().filter(|document| !document.is_null());
                    documents
                        .map(|value| {
                            evaluate(&Place::Inline { name: data.name.clone(), code: value.to_string() })
                        })
                        .collect()
                }
            }
        })
    }

    fn evaluator<'a>(&self, cache: &'a mut Cache, place: &Place) -> &'a Evaluator {
        let project = project_of(place);
        cache.0.take_if(|(cached, _)| *cached != project);
        let (_, evaluator) = cache.0.get_or_insert_with(|| {
            let mut options = self.jsonnet.clone();
            options
                .library_paths
                .extend(project.iter().flat_map(|root| [root.join("lib"), root.join("vendor")]));
            (project, Evaluator::new(&options))
        });
        evaluator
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
