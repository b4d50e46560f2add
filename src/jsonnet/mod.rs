//! Evaluates Jsonnet. No other module knows jrsonnet.
//!
//! `syntax` parses a file, `lower` writes it in a form that jrsonnet evaluates rightly, and `runtime`
//! supplies what that form calls. `stdlib` overrides `std`.

mod cause;
mod convert;
mod dependencies;
mod dialect;
mod errors;
mod garbage;
pub mod guard;
mod locate;
mod lower;
mod place;
mod resolver;
mod runtime;
mod secrecy;
#[cfg(test)]
mod soundness;
mod source;
mod stdlib;
mod syntax;
#[cfg(test)]
mod tests;
mod trace;

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use jrsonnet_evaluator::tla::TlaArg;
use jrsonnet_evaluator::{IStr, State, Thunk, Val, apply_tla};
use serde_json::Value;

use cause::Cause;
use convert::Fault;
pub use dependencies::Dependencies;
pub use dialect::Dialect;
pub use locate::Locator;
pub use place::Place;
pub use resolver::Resolver;
use runtime::{Allowance, Log, Runtime};
use source::{Position, SourceFiles};
use syntax::{Form, ImportKind};
use trace::{Doing, Frame, Trace};

use crate::base::diagnostic::Result;
use crate::base::notice::Notices;
use crate::external::Fetcher;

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
    options: Options,
    files: Rc<SourceFiles>,
    state: State,
    arguments: HashMap<IStr, TlaArg>,
}

impl Evaluator {
    pub fn new(options: &Options) -> Self {
        Self::sharing(SourceFiles::new(options).into(), options, Log::default())
    }

    /// Another with the same files and settings, whose traces and warnings go nowhere.
    pub fn silent(&self) -> Self {
        let options = Options { notices: Notices::default(), ..self.options.clone() };
        Self::sharing(self.files.clone(), &options, Log::default())
    }

    fn sharing(files: Rc<SourceFiles>, options: &Options, log: Log) -> Self {
        let state = Runtime::start(files.clone(), stdlib::Std::new(options, bind(&options.variables)), log);
        Self { options: options.clone(), files, state, arguments: bind(&options.arguments) }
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
        let mut has_settings = false;
        let mut render = || {
            let root = self.root(place, transforms)?;
            let hidden = root.as_obj().filter(|object| !object.has_field(SETTINGS.into()));
            let settings = hidden.map(|object| object.get(SETTINGS.into())).transpose()?.flatten();
            on_settings(convert::to_json(&settings.unwrap_or(Val::Null))?);
            has_settings = true;
            convert::to_json(&root)
        };
        let traced = |Fault { error, path }| (Box::new(Trace::from(error)), path);
        let (mut trace, path) = match self.enter(|| render().map_err(traced)) {
            Ok(value) => return Ok(value),
            Err(fault) => fault,
        };
        if self.is_abandoned() {
            let again = Self::sharing(self.files.clone(), &self.options, Log::default());
            let mut ignore = drop;
            return again.evaluate(place, transforms, if has_settings { &mut ignore } else { on_settings });
        }
        // Here no expression failed, but one gave a value that cannot be rendered.
        if trace.frames.is_empty() && trace.in_library.is_none() && !matches!(*trace.cause, Cause::Flawed(_))
        {
            let locator = Locator::sharing(self.files.clone(), &self.options, place, transforms);
            if let Some(position) = locator.position_of(&path).or_else(|| self.result_of(place)) {
                trace.push(Frame { position, doing: Doing::Step });
            }
        }
        Err(self.enter(|| errors::explain(place, &trace, &path)).into())
    }

    /// Values may be used only in here.
    fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        let (_entered, _allowance) = (self.state.enter(), Allowance::fresh());
        let result = work();
        secrecy::finish(&self.options.notices);
        result
    }

    fn is_abandoned(&self) -> bool {
        self.enter(|| Runtime::current().is_abandoned.get())
    }

    fn root(&self, place: &Place, transforms: &[Place]) -> jrsonnet_evaluator::Result<Val> {
        let import = |place: &Place| Runtime::current().import(place.clone(), ImportKind::Code);
        transforms.iter().try_fold(apply_tla(&self.arguments, import(place)?)?, |root, transform| {
            apply_tla(&HashMap::from([("root".into(), TlaArg::Val(root))]), import(transform)?)
        })
    }

    /// The expression that gives a file its value, after any locals and assertions.
    fn result_of(&self, place: &Place) -> Option<Position> {
        let file = self.files.load(place).ok()?;
        let mut node = &file.program.tree[file.program.tree.root()];
        while let Form::Local(_, rest) | Form::Assert(_, rest) = node.form {
            node = &file.program.tree[rest];
        }
        Some(Position { at: node.span.start, file })
    }
}

#[allow(clippy::mutable_key_type, reason = "an interned string changes only its reference count")]
fn bind(bindings: &[(String, Binding)]) -> HashMap<IStr, TlaArg> {
    #[derive(jrsonnet_gcmodule::Trace)]
    struct Import(#[trace(skip)] Place, #[trace(skip)] ImportKind);
    let lazily = |import: Import| TlaArg::Lazy(Thunk!(move || Runtime::current().import(import.0, import.1)));
    let argument = |binding: &Binding| match binding {
        Binding::Text(text) => TlaArg::String(text.as_str().into()),
        Binding::Json(value) => TlaArg::Val(convert::from_json(value.clone())),
        Binding::TextFile(path) => lazily(Import(Place::file(path), ImportKind::Text)),
        Binding::Code(place) => lazily(Import(place.clone(), ImportKind::Code)),
    };
    bindings.iter().map(|(name, binding)| (name.as_str().into(), argument(binding))).collect()
}
