//! Evaluates Jsonnet. No other module knows jrsonnet.
//!
//! `syntax` parses a file, `lower` writes it in a form that jrsonnet evaluates rightly, and `runtime`
//! supplies what that form calls. `stdlib` overrides `std`.

mod arguments;
mod cause;
mod convert;
mod declaration;
mod dependencies;
mod dialect;
mod errors;
pub mod guard;
mod heap;
mod import_source;
mod inline;
mod locate;
mod lower;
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

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use jrsonnet_evaluator::tla::TlaArg;
use jrsonnet_evaluator::{IStr, State, Thunk, Val, apply_tla};
use parking_lot::Mutex;
use serde_json::Value;

use cause::Cause;
use convert::ErrorAtPath;
pub use declaration::{Declaration, Depth, SETTING_NAMES};
pub use dependencies::Dependencies;
pub use dialect::Dialect;
pub use import_source::ImportSource;
pub use inline::{InlineEnvironment, not_a_plain_config};
pub use locate::Locator;
pub use resolver::Resolver;
use runtime::{Allowance, Log, Runtime};
pub use source::Programs;
use source::{Position, SourceFiles};
use syntax::{Expression, ImportKind};
use trace::{Doing, Frame, Trace};

use crate::base::diagnostic::{Errors, Result};
use crate::base::notice::Notices;
use crate::external::Fetcher;

/// The value of an external variable or a top-level argument.
#[derive(Clone, Debug)]
pub enum Binding {
    Text(String),
    TextFile(PathBuf),
    Code(ImportSource),
    Json(Value),
}

/// Gives a file's content at the base revision: `None` if it is unchanged, and `Some(None)` if it did not
/// exist.
pub type BaseRevisionReader = Arc<dyn Fn(&Path) -> Option<Option<Vec<u8>>> + Send + Sync>;

/// A callback that gets each object with a `kind` as soon as it is computed. The object may yet be changed or
/// left out.
pub type OnObject = Arc<dyn Fn(&Value) + Send + Sync>;

/// All that an evaluation needs besides its program.
#[derive(Clone, Default)]
pub struct Options {
    pub library_paths: Vec<PathBuf>,
    /// The URLs that are searched after `library_paths`. Each ends in a slash.
    pub library_urls: Vec<url::Url>,
    pub fetcher: Fetcher,
    pub variables: Vec<(String, Binding)>,
    pub arguments: Vec<(String, Binding)>,
    pub notices: Notices,
    pub dialect: Dialect,
    /// Whether `--dialect` has chosen the dialect, so that an environment may not have another.
    pub is_dialect_given: bool,
    /// Whether the value is taken for Kubernetes objects. It is then searched for inline environments and
    /// nested `kubemeld::`.
    pub seeks_settings: bool,
    /// Whether the program is part of a Secret, though it may not say so.
    pub is_secret: bool,
    /// Whether the objects are for `export` to write to files.
    pub is_for_export: bool,
    /// The code of `(import 'tk').env`, in a Tanka environment.
    pub environment: Option<ImportSource>,
    /// A cache of parsed libraries that threads share. It is set only for a run in which no file changes.
    pub programs: Option<Programs>,
    pub base_revision: Option<BaseRevisionReader>,
    pub on_object: Option<OnObject>,
}

impl Options {
    /// Whether the config is the base revision's. Its mistakes are then no errors, so that a change can fix
    /// them.
    pub fn is_base_revision(&self) -> bool {
        self.base_revision.is_some() || self.fetcher.local_files.base_copy().is_some()
    }
}

/// An interpreter with its cache of imports. Use it inside [`guard::map`].
pub struct Evaluator {
    options: Options,
    files: Rc<SourceFiles>,
    state: State,
    arguments: HashMap<IStr, TlaArg>,
    /// The settings that [`Evaluator::used_settings`] has not handed out yet.
    used: RefCell<Vec<Declaration>>,
    /// Where the native functions' notices go, which depends on the current input.
    current_notices: Arc<Mutex<Notices>>,
    /// Whether an evaluation has failed. Cached values may then hold errors that another input has caused.
    has_failed: Cell<bool>,
    /// The last entry file's value, called with the arguments. Its inline environments all draw on it.
    called: RefCell<Option<(ImportSource, Val)>>,
}

impl Evaluator {
    pub fn new(options: &Options) -> Self {
        Self::sharing(SourceFiles::new(options).into(), options, Log::default())
    }

    /// Gives another evaluator with the same files and settings, whose traces and warnings go nowhere.
    pub fn silent(&self) -> Self {
        let options = Options { notices: Notices::default(), ..self.options.clone() };
        Self::sharing(self.files.clone(), &options, Log::default())
    }

    /// Makes an evaluator that uses files which another may have parsed already.
    fn sharing(files: Rc<SourceFiles>, options: &Options, log: Log) -> Self {
        let current_notices = Arc::new(Mutex::new(options.notices.clone()));
        let relay = current_notices.clone();
        let notices = Notices::new(move |notice| relay.lock().send(notice));
        let state =
            Runtime::start(files.clone(), stdlib::Std::new(&Options { notices, ..options.clone() }), log);
        Self {
            options: options.clone(),
            files,
            state,
            arguments: bind(&options.arguments),
            used: RefCell::default(),
            current_notices,
            has_failed: Cell::new(false),
            called: RefCell::default(),
        }
    }

    /// Gives an evaluator for another input of the same run, which keeps all that the two inputs can safely
    /// share.
    pub fn switched_to(mut self, options: &Options) -> Self {
        let old = &self.options.fetcher;
        let new = &options.fetcher;
        // Once remote code is loaded, every file that was read has a say in which charts may be opened.
        let has_remote_code =
            || self.files.loaded().iter().any(|file| matches!(file.import_source, ImportSource::Remote(_)));
        let may_share = !self.has_failed.get()
            && !self.enter(|| Runtime::current().has_called_a_chart.get())
            && self.options.dialect == options.dialect
            && self.options.environment.is_some() == options.environment.is_some()
            && Arc::ptr_eq(&old.external, &new.external)
            && (old.start == new.start || old.lock_file() == new.lock_file() && !has_remote_code());
        let has_moved = old.start != new.start;
        if may_share {
            if self.enter(|| Runtime::current().switch_to(options)) {
                self.called.take();
            }
            *self.current_notices.lock() = options.notices.clone();
            self.arguments = bind(&options.arguments);
            self.options = options.clone();
        } else {
            self = Self::new(options);
        }
        if has_moved || self.called.borrow().is_none() {
            heap::note_spent_input();
        }
        self
    }

    /// Gives the value of the program at `import_source`, called with the top-level arguments if it is a
    /// function, and then passed through each of the functions at `transforms`. `on_settings` gets the
    /// value's hidden fields `kubemeld` before the rest is computed.
    pub fn evaluate(
        &self,
        import_source: &ImportSource,
        transforms: &[ImportSource],
        on_settings: &mut dyn FnMut(Vec<Declaration>),
    ) -> Result<Value> {
        let mut has_settings = false;
        let computed = self.compute(import_source, transforms, &mut |root| {
            let declared = declaration::within(root, self.options.seeks_settings)?;
            if declared.has_inline_environment && self.options.environment.is_none() {
                // An error in an Environment's own fields is the more useful one.
                inline::within(root, &|_| false)?;
                // The file is to be opened in another way, so its charts are not needed.
                self.options.fetcher.chart_calls.take();
                return Ok(None);
            }
            if !std::mem::replace(&mut has_settings, true) {
                on_settings(declared.settings);
            }
            if self.lacks_charts() {
                return Ok(Some((Value::Null, Vec::new())));
            }
            let value = convert::to_json_with_callback(root, self.options.on_object.clone())?;
            Ok(Some((value, if self.options.seeks_settings { declaration::used() } else { Vec::new() })))
        })?;
        let (value, used) = computed.ok_or_else(|| not_a_plain_config(import_source))?;
        self.used.borrow_mut().extend(used);
        Ok(value)
    }

    /// Evaluates only the hidden field `kubemeld` at the top of a program's value.
    pub fn settings(
        &self,
        import_source: &ImportSource,
        transforms: &[ImportSource],
    ) -> Result<Vec<Declaration>> {
        self.compute(import_source, transforms, &mut |root| Ok(declaration::within(root, false)?.settings))
    }

    /// Finds the settings that a program has anywhere on the way to its objects, as far as it can be
    /// evaluated.
    pub fn misplaced_settings(&self, import_source: &ImportSource) -> Result<Vec<Declaration>> {
        self.compute(import_source, &[], &mut |root| {
            // The search uses each object on that way, which is what notes its settings.
            let _ = declaration::within(root, true);
            let mut found = declaration::used();
            found.extend(declaration::visible(root, import_source.to_string()));
            Ok(found)
        })
    }

    pub fn inline_environments(&self, import_source: &ImportSource) -> Result<Vec<InlineEnvironment>> {
        self.inline_environments_tolerating(import_source, &|_| false)
    }

    /// Lists the inline environments. One that cannot be evaluated is no error if `may_fail` is true of its name.
    pub fn inline_environments_tolerating(
        &self,
        import_source: &ImportSource,
        may_fail: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<InlineEnvironment>> {
        let all = self.compute(import_source, &[], &mut |root| inline::within(root, may_fail))?;
        if all.iter().any(|environment| environment.has_failed) {
            self.has_failed.set(true);
        }
        Ok(all)
    }

    /// Runs `work` on a program's value, and turns any error into a diagnostic. `work` may be run again, on a
    /// value that is computed afresh.
    fn compute<T>(
        &self,
        import_source: &ImportSource,
        transforms: &[ImportSource],
        work: &mut dyn FnMut(&Val) -> Result<T, ErrorAtPath>,
    ) -> Result<T> {
        let mut render = || {
            let root = self.root(import_source, transforms)?;
            work(&root)
                .map_err(|failed| ErrorAtPath { error: secrecy::after_error(&root, failed.error), ..failed })
        };
        let traced = |ErrorAtPath { error, path }| (Box::new(Trace::from(error)), path);
        let (mut trace, path) = match self.enter(|| render().map_err(traced)) {
            Ok(value) => return Ok(value),
            Err(failed) => failed,
        };
        self.has_failed.set(true);
        if self.lacks_charts() {
            return Err(Errors::new("the charts have not been rendered yet"));
        }
        trace.suspicion.is_certain |= self.options.is_secret;
        if self.is_abandoned() {
            return Self::sharing(self.files.clone(), &self.options, Log::default()).compute(
                import_source,
                transforms,
                work,
            );
        }
        // Here no expression failed, but one gave a value that cannot be rendered.
        if trace.frames.is_empty()
            && trace.in_library.is_none()
            && !matches!(*trace.cause, Cause::DoesNotCompile(_))
        {
            let locator = Locator::sharing(self.files.clone(), &self.options, import_source, transforms);
            if let Some(position) = locator.position_of(&path).or_else(|| self.result_of(import_source)) {
                trace.push(Frame { position, doing: Doing::Step });
            }
        }
        // A library's field is computed only when it is rendered, long after the call that has made it.
        if trace.is_from_vendor() && trace.nearest_own.is_none() {
            let locator = Locator::sharing(self.files.clone(), &self.options, import_source, transforms);
            trace.nearest_own = locator.own_position_of(&path);
        }
        Err(self.enter(|| errors::explain(import_source, &trace, &path)).into())
    }

    /// Takes the hidden fields `kubemeld` of all objects that were used since the last call, rendered or not.
    pub fn used_settings(&self) -> Vec<Declaration> {
        self.used.take()
    }

    /// Runs `work` with this interpreter as the thread's current one. Jsonnet values may be used only inside
    /// it.
    fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        let _entered = self.state.enter();
        let _allowance = Allowance::fresh();
        secrecy::begin(self.options.is_secret);
        let result = work();
        // The evaluation that has the charts will trace the same again.
        let notices = if self.lacks_charts() { &Notices::default() } else { &self.options.notices };
        secrecy::finish(notices);
        result
    }

    /// Whether the evaluation has only listed its charts, so that it must be made again once they are rendered.
    fn lacks_charts(&self) -> bool {
        self.options.fetcher.chart_calls.are_unanswered()
    }

    /// Whether the runtime has given up the evaluation, which must then start again in a new evaluator.
    fn is_abandoned(&self) -> bool {
        self.enter(|| Runtime::current().is_abandoned.get())
    }

    /// Imports a program, calls it with the top-level arguments, and applies `transforms`.
    fn root(
        &self,
        import_source: &ImportSource,
        transforms: &[ImportSource],
    ) -> jrsonnet_evaluator::Result<Val> {
        let import =
            |import_source: &ImportSource| Runtime::current().import(import_source.clone(), ImportKind::Code);
        Runtime::current().entry_is_remote.set(matches!(import_source, ImportSource::Remote(_)));
        let known = self.called.take().filter(|(called, _)| called == import_source);
        let root = match known {
            Some((_, root)) => root,
            None => {
                let value = import(import_source)?;
                let programs = [std::slice::from_ref(import_source), transforms].concat();
                arguments::check(&value, &programs, &self.options)?;
                apply_tla(&self.arguments, value)?
            }
        };
        self.called.replace(Some((import_source.clone(), root.clone())));
        transforms.iter().try_fold(root, |root, transform| {
            apply_tla(&HashMap::from([("root".into(), TlaArg::Val(root))]), import(transform)?)
        })
    }

    /// Finds the expression that gives a file its value, after any locals and assertions.
    fn result_of(&self, import_source: &ImportSource) -> Option<Position> {
        let file = self.files.load(import_source).ok()?;
        let mut node = &file.program.tree[file.program.tree.root()];
        while let Expression::Local(_, rest) | Expression::Assert(_, rest) = node.form {
            node = &file.program.tree[rest];
        }
        Some(Position { at: node.span.start, file })
    }
}

/// Converts bindings to jrsonnet's arguments. A file or code is read only when it is used.
#[allow(clippy::mutable_key_type, reason = "an interned string changes only its reference count")]
fn bind(bindings: &[(String, Binding)]) -> HashMap<IStr, TlaArg> {
    #[derive(jrsonnet_gcmodule::Trace)]
    struct Import(#[trace(skip)] ImportSource, #[trace(skip)] ImportKind);
    let lazily = |import: Import| TlaArg::Lazy(Thunk!(move || Runtime::current().import(import.0, import.1)));
    let argument = |binding: &Binding| match binding {
        Binding::Text(text) => TlaArg::String(text.as_str().into()),
        Binding::Json(value) => TlaArg::Val(convert::from_json(value.clone())),
        Binding::TextFile(path) => lazily(Import(ImportSource::file(path), ImportKind::Text)),
        Binding::Code(import_source) => lazily(Import(import_source.clone(), ImportKind::Code)),
    };
    bindings.iter().map(|(name, binding)| (name.as_str().into(), argument(binding))).collect()
}
