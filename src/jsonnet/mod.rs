//! Evaluates Jsonnet. No other module knows jrsonnet.

mod convert;
mod dependencies;
mod dialect;
mod errors;
mod garbage;
pub mod guard;
mod locate;
mod marks;
mod mend;
mod place;
mod resolver;
mod scan;
mod stdlib;

use std::collections::HashMap;
use std::path::PathBuf;

use jrsonnet_evaluator::tla::TlaArg;
use jrsonnet_evaluator::{IStr, State, Thunk, Val, apply_tla, stack, with_state};
use serde_json::Value;

pub use dependencies::Dependencies;
pub use dialect::Dialect;
pub use locate::Program;
use place::Form;
pub use place::Place;
use resolver::Resolver;

use crate::diagnostic::Result;
use crate::external::Fetcher;
use crate::notice::Notices;

/// The deepest chain of calls, which only `tailstrict` ones can reach: others stop at [`stdlib::MAX_PLAIN_CALLS`].
const MAX_CALLS: usize = 100_000;

const SETTINGS: &str = "kubemeld";

/// The value of an external variable or a top-level argument.
#[derive(Clone, Debug)]
pub enum Binding {
    Text(String),
    TextFile(PathBuf),
    Code(Place),
    Json(Value),
}

#[derive(Clone, Default)]
pub struct Options {
    pub library_paths: Vec<PathBuf>,
    /// Searched after the paths. Each ends in a slash.
    pub library_urls: Vec<url::Url>,
    pub fetcher: Fetcher,
    pub variables: Vec<(String, Binding)>,
    pub arguments: Vec<(String, Binding)>,
    pub notices: Notices,
    pub dialect: Dialect,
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
    /// and then passed through each of the functions at `transforms`. Before the rest is computed,
    /// `on_settings` gets its hidden field `kubemeld`, or null.
    pub fn evaluate(
        &self,
        place: &Place,
        transforms: &[Place],
        on_settings: &mut dyn FnMut(Value),
    ) -> Result<Value> {
        let _entered = self.enter();
        let mut render = || {
            let root = self.root(place, transforms)?;
            let hidden = root.as_obj().filter(|object| !object.has_field(SETTINGS.into()));
            let settings = hidden.map(|object| object.get(SETTINGS.into())).transpose()?.flatten();
            on_settings(convert::to_json(&settings.unwrap_or(Val::Null))?);
            convert::to_json(&root)
        };
        Ok(render().map_err(|fault| errors::explain(place, &fault))?)
    }

    fn enter(&self) -> impl Sized {
        (self.state.enter(), stack::limit_stack_depth(MAX_CALLS))
    }

    fn root(&self, place: &Place, transforms: &[Place]) -> jrsonnet_evaluator::Result<Val> {
        let import = |place: &Place| self.state.import_resolved(place.source(Form::Code));
        transforms.iter().try_fold(apply_tla(&self.arguments, import(place)?)?, |root, transform| {
            apply_tla(&HashMap::from([("root".into(), TlaArg::Val(root))]), import(transform)?)
        })
    }
}

#[allow(clippy::mutable_key_type, reason = "an interned string changes only its reference count")]
fn bind(bindings: &[(String, Binding)]) -> HashMap<IStr, TlaArg> {
    let argument = |binding: &Binding| match binding {
        Binding::Text(text) => TlaArg::String(text.as_str().into()),
        Binding::Json(value) => TlaArg::Val(convert::from_json(value.clone())),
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
