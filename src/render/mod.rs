//! From input files to objects.

mod input;

pub use input::Input;

use crate::diagnostic::{Failure, Origin, Result};
use crate::jsonnet::{self, Evaluator, guard};
use crate::object::{self, Rendered};

/// Everything that decides what is rendered.
#[derive(Clone)]
pub struct Sources {
    pub inputs: Vec<(String, Input)>,
    pub jsonnet: jsonnet::Options,
}

impl Sources {
    /// The objects of every input, in order, with identical copies folded.
    pub fn render(&self) -> Result<Vec<Rendered>> {
        let documents = guard::map(&self.inputs, |evaluator: &mut Option<Evaluator>, input| match input {
            Input::Jsonnet(place) => {
                Ok(vec![evaluator.get_or_insert_with(|| Evaluator::new(&self.jsonnet)).evaluate(place)?])
            }
            Input::Data(data) => data.documents(),
        })?;
        let found = self.inputs.iter().zip(documents).flat_map(|((name, _), documents)| {
            let several = documents.len() > 1;
            documents.into_iter().enumerate().map(move |(index, value)| {
                let origin =
                    Origin { file: name.clone(), document: several.then_some(index), ..Origin::default() };
                object::find(value, origin)
            })
        });
        object::fold_duplicates(Failure::gather(found)?.into_iter().flatten().collect())
    }
}
