//! Evaluates Jsonnet. No other module knows jrsonnet.

mod convert;
mod errors;
pub mod guard;
mod imports;
mod mend;
mod scan;
mod stdlib;

use std::collections::HashMap;
use std::path::PathBuf;

use jrsonnet_evaluator::tla::TlaArg;
use jrsonnet_evaluator::{IStr, State, Thunk, Val, apply_tla, stack, with_state};
use serde_json::Value;

pub use imports::Place;
use imports::{Form, Resolver};

use crate::diagnostic::Result;
use crate::notice::Notices;

/// The deepest chain of function calls. go-jsonnet stops at 500, but does not count `tailstrict` calls.
const MAX_CALLS: usize = 100_000;

/// The value of an external variable or a top-level argument.
#[derive(Clone, Debug)]
pub enum Binding {
    Text(String),
    TextFile(PathBuf),
    Code(Place),
}

#[derive(Clone, Default)]
pub struct Options {
    pub library_paths: Vec<PathBuf>,
    pub variables: Vec<(String, Binding)>,
    pub arguments: Vec<(String, Binding)>,
    pub notices: Notices,
}

/// An interpreter with its cache of imports. Use it inside [`guard::map`].
pub struct Evaluator {
    state: State,
    arguments: HashMap<IStr, TlaArg>,
}

impl Evaluator {
    pub fn new(options: &Options) -> Self {
        let mut builder = State::builder();
        builder.import_resolver(Resolver::new(options));
        builder.context_initializer(stdlib::Std::new(options, bind(&options.variables)));
        Self { state: builder.build(), arguments: bind(&options.arguments) }
    }

    /// The value of the program at `place`, called with the top-level arguments if it is a function,
    /// and then passed through each of the functions at `transforms`.
    pub fn evaluate(&self, place: &Place, transforms: &[Place]) -> Result<Value> {
        let _entered = self.state.enter();
        let _limit = stack::limit_stack_depth(MAX_CALLS);
        let import = |place: &Place| self.state.import_resolved(place.source(Form::Code));
        let root = import(place).and_then(|value| apply_tla(&self.arguments, value));
        let root = transforms.iter().fold(root, |root, transform| {
            apply_tla(&HashMap::from([("root".into(), TlaArg::Val(root?))]), import(transform)?)
        });
        let root = root.map_err(|error| errors::explain(place, &error.into()))?;
        Ok(convert::to_json(&root).map_err(|fault| errors::explain(place, &fault))?)
    }
}

fn bind(bindings: &[(String, Binding)]) -> HashMap<IStr, TlaArg> {
    let argument = |binding: &Binding| match binding {
        Binding::Text(text) => TlaArg::String(text.as_str().into()),
        Binding::TextFile(path) => {
            let source = Place::file(path).source(Form::Data);
            TlaArg::Lazy(Thunk!(move || with_state(|state| state
                .import_resolved_str(source)
                .map(Val::string))))
        }
        Binding::Code(place) => {
            let source = place.source(Form::Code);
            TlaArg::Lazy(Thunk!(move || with_state(|state| state.import_resolved(source))))
        }
    };
    bindings.iter().map(|(name, binding)| (name.as_str().into(), argument(binding))).collect()
}
