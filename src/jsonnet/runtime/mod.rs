//! Runs lowered code on jrsonnet: it compiles files, keeps their values, and fills their tables.

mod actions;
mod constant;
mod decryption;
mod depth;
mod import_graph;
mod inheritance;
mod marks;
mod operators;
mod sequences;
mod table;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

pub use depth::{Allowance, MAX_CALLS};
use import_graph::ImportGraph;
use jrsonnet_evaluator::error::ErrorKind;
use jrsonnet_evaluator::{
    ContextInitializer, IBytes, IStr, InitialContextBuilder, ObjValue, Result, Source, SourceVirtual, Span,
    State, Thunk, Val, with_state,
};
use jrsonnet_gcmodule::Trace;
pub use marks::{Log, Mark, SENTINEL};
pub use operators::{add, field, slice};
use table::Table;

use super::cause::{Cause, plain};
use super::declaration::Declarer;
use super::lower::{self, Unit};
use super::source::{Position, SourceFile, SourceFiles, Unloadable};
use super::stdlib::Std;
use super::syntax::{Id, ImportKind};
use super::trace::{Doing, Frame};
use super::{Binding, ImportSource, Options, convert};

/// The external variable that describes a Tanka environment.
const ENVIRONMENT: &str = "tanka.dev/environment";

pub struct Runtime {
    pub files: Rc<SourceFiles>,
    pub log: Log,
    /// Whether files must be lowered anew, for a reason that `inheritance` gives.
    pub is_abandoned: Cell<bool>,
    /// The objects used so far that are written with a hidden field `kubemeld`.
    pub declarers: RefCell<Vec<Declarer>>,
    pub entry_is_remote: Cell<bool>,
    /// Whether a cached value may hold a chart's objects, which are right for one input alone.
    pub has_called_a_chart: Cell<bool>,
    has_remote_importer: Cell<bool>,
    import_graph: RefCell<ImportGraph>,
    std: Std,
    /// The value of each import, or `None` while its file is being evaluated.
    imports: RefCell<HashMap<(ImportSource, ImportKind), Option<Val>>>,
    /// The calls in each unit, by the name that jrsonnet knows the unit under.
    units: RefCell<HashMap<IStr, Calls>>,
    units_run: Cell<u64>,
    /// jrsonnet interns a built-in's name at each call, which is quick only while something holds it.
    _name_of_actions: IStr,
}

/// Where a unit's calls are written.
struct Calls {
    file: Rc<SourceFile>,
    by_offset: Vec<(u32, Id)>,
}

impl Runtime {
    /// A state that, while it is entered, makes the new runtime the current one.
    pub fn start(files: Rc<SourceFiles>, std: Std, log: Log) -> State {
        let runtime = Self {
            files,
            log,
            is_abandoned: Cell::default(),
            declarers: RefCell::default(),
            entry_is_remote: Cell::default(),
            has_called_a_chart: Cell::default(),
            has_remote_importer: Cell::default(),
            import_graph: RefCell::default(),
            std,
            imports: RefCell::default(),
            units: RefCell::default(),
            units_run: Cell::default(),
            _name_of_actions: actions::NAME.into(),
        };
        let mut state = State::builder();
        state.context_initializer(RuntimeHolder(runtime.into()));
        state.build()
    }

    pub fn current() -> Rc<Self> {
        with_state(|state| {
            let holder = state.context_initializer().as_any().downcast_ref::<RuntimeHolder>();
            holder.expect("values are used only while their state is entered").0.clone()
        })
    }

    /// Whether a chart has given no object because the evaluation only lists its calls. An error may then be due to that.
    pub fn lacks_charts(&self) -> bool {
        self.files.resolver().options().fetcher.chart_calls.are_unanswered()
    }

    /// Makes ready for another input, and keeps each value that is the same under its `options`. True if any is lost.
    pub fn switch_to(&self, options: &Options) -> bool {
        let before = self.files.resolver();
        let left = &before.options().fetcher.start;
        let is_spent = |import_source: &ImportSource| {
            *left != options.fetcher.start
                && matches!(import_source, ImportSource::File(path) if path.starts_with(left))
        };
        self.files.switch_to(options, is_spent);
        let mut imports = self.imports.borrow_mut();
        let spent = imports
            .keys()
            .map(|(import_source, _)| import_source)
            .filter(|import_source| is_spent(import_source))
            .cloned();
        let stale = self.import_graph.borrow_mut().cut(&self.files.resolver(), spent);
        imports.retain(|(import_source, _), _| !stale.contains(import_source));
        self.units.borrow_mut().retain(|_, calls| !stale.contains(&calls.file.import_source));
        self.declarers.take();
        !stale.is_empty()
    }

    /// Notes an object that is written with a hidden field `kubemeld`. Each input must come across it anew.
    fn declare(&self, declarer: Declarer) {
        self.import_graph.borrow_mut().bind(&declarer.position.file.import_source);
        self.declarers.borrow_mut().push(declarer);
    }

    /// `std.extVar`, as the file at `reader` calls it.
    pub fn variable(&self, reader: &ImportSource, name: IStr) -> Result<Val> {
        if let Some(function) = Self::decrypter(reader, &name) {
            return Ok(function);
        }
        let resolver = self.files.resolver();
        let Options { environment, variables, .. } = resolver.options();
        if let Some(import_source) = environment
            && name.as_str() == ENVIRONMENT
        {
            self.import_graph.borrow_mut().bind(import_source);
            return self.import_for(reader, import_source.clone(), ImportKind::Code);
        }
        match variables.iter().rfind(|(known, _)| known == name.as_str()).map(|(_, binding)| binding) {
            None => Err(ErrorKind::UndefinedExternalVariable(name).into()),
            Some(Binding::Text(text)) => Ok(Val::string(text.as_str())),
            Some(Binding::Json(value)) => Ok(convert::from_json(value.clone())),
            Some(Binding::TextFile(path)) => {
                self.import_for(reader, ImportSource::file(path), ImportKind::Text)
            }
            Some(Binding::Code(import_source)) => {
                self.import_for(reader, import_source.clone(), ImportKind::Code)
            }
        }
    }

    /// Resolves and evaluates an import as it is written in the file at `importer`.
    fn follow(&self, importer: &ImportSource, path: &str, kind: ImportKind) -> Result<Val> {
        let found = self.files.resolver().find(importer, path);
        self.import_graph.borrow_mut().note_search(importer, path, found.as_ref().ok());
        self.import_for(importer, found.map_err(|unresolved| Cause::plain(unresolved.cause()))?, kind)
    }

    fn import_for(
        &self,
        importer: &ImportSource,
        import_source: ImportSource,
        kind: ImportKind,
    ) -> Result<Val> {
        self.import_graph.borrow_mut().note_import(importer, &import_source);
        self.confine(importer, &import_source)?;
        self.import(import_source, kind)
    }

    pub fn import(&self, import_source: ImportSource, kind: ImportKind) -> Result<Val> {
        let key = (import_source, kind);
        if let Some(known) = self.imports.borrow().get(&key) {
            return known.clone().ok_or_else(|| plain!("endless recursion: {} needs its own value", key.0));
        }
        self.imports.borrow_mut().insert(key.clone(), None);
        let result = self.read(&key.0, kind);
        match &result {
            Ok(value) => self.imports.borrow_mut().insert(key, Some(value.clone())),
            Err(_) => self.imports.borrow_mut().remove(&key),
        };
        result
    }

    fn read(&self, import_source: &ImportSource, kind: ImportKind) -> Result<Val> {
        let bytes = || self.files.resolver().read(import_source).map_err(Cause::plain);
        match kind {
            ImportKind::Bytes => Ok(Val::arr(IBytes::from(&bytes()?[..]))),
            ImportKind::Text => String::from_utf8(bytes()?)
                .map(Val::string)
                .map_err(|_| plain!("cannot read {import_source}: it is not valid UTF-8; use importbin")),
            ImportKind::Code => {
                let file = self.files.load(import_source).map_err(|error| match error {
                    Unloadable::Unreadable(cause) => Cause::plain(cause),
                    Unloadable::DoesNotCompile(file) => Cause::DoesNotCompile(file),
                })?;
                let unit = lower::whole(&file.program, &self.log.marks, &file.long_sums.borrow());
                self.run(unit, &file, self.std.for_file(import_source), 0)
            }
        }
    }

    /// `depth` deferred values lie around the unit.
    fn run(&self, unit: Unit, file: &Rc<SourceFile>, std: ObjValue, depth: u8) -> Result<Val> {
        let name = IStr::from(self.units_run.replace(self.units_run.get() + 1).to_string());
        self.units.borrow_mut().insert(name.clone(), Calls { file: file.clone(), by_offset: unit.calls });
        let table = Val::arr(Table::new(file, unit.sites, std.clone(), depth));
        let names = Names(
            [("std", Val::Obj(std)), (&file.program.free_prefix, table)]
                .map(|(name, value)| (name.into(), value)),
        );
        with_state(|state| state.evaluate_snippet_with(name, unit.code, &names))
    }

    /// The call in the source that jrsonnet knows by `span`, if that is one.
    pub fn call_at(&self, span: &Span) -> Option<Frame> {
        let units = self.units.borrow();
        let Calls { file, by_offset } =
            units.get(&span.0.source_path().downcast_ref::<SourceVirtual>()?.0)?;
        let id = by_offset[by_offset.binary_search_by_key(&span.1, |call| call.0).ok()?].1;
        let position = Position { file: file.clone(), at: file.program.tree[id].at };
        Some(Frame { position, doing: Doing::Call(id) })
    }
}

/// Keeps the runtime in jrsonnet's state, where any built-in can find it.
#[derive(Trace)]
struct RuntimeHolder(#[trace(skip)] Rc<Runtime>);

impl ContextInitializer for RuntimeHolder {
    fn populate(&self, _: Source, _: &mut InitialContextBuilder) {}

    fn as_any(&self) -> &dyn Any {
        self
    }
}

/// All that a unit sees around it.
struct Names([(IStr, Val); 2]);

impl ContextInitializer for Names {
    fn populate(&self, _: Source, context: &mut InitialContextBuilder) {
        for (name, value) in &self.0 {
            context.bind(name.clone(), Thunk::evaluated(value.clone()));
        }
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}
