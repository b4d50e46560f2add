//! Runs lowered code on jrsonnet: it compiles files, keeps their values, and fills their tables.

mod actions;
mod constant;
mod depth;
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
use jrsonnet_evaluator::{
    ContextInitializer, IBytes, IStr, InitialContextBuilder, ObjValue, Result, Source, SourceVirtual, Span,
    State, Thunk, Val, with_state,
};
use jrsonnet_gcmodule::Trace;
pub use marks::{Log, Mark, SENTINEL};
pub use operators::{add, field, slice};
use table::Table;

use super::Place;
use super::cause::{Cause, plain};
use super::lower::{self, Unit};
use super::source::{Position, SourceFile, SourceFiles, Unloadable};
use super::stdlib::Std;
use super::syntax::{Id, ImportKind};
use super::trace::{Doing, Frame};

pub struct Runtime {
    pub files: Rc<SourceFiles>,
    pub log: Log,
    /// Whether files must be lowered anew, for a reason that `inheritance` gives.
    pub is_abandoned: Cell<bool>,
    /// The objects used so far that are written with a hidden field `kubemeld`.
    pub declarers: RefCell<Vec<(Position, ObjValue)>>,
    std: Std,
    /// `None` while a file is being evaluated.
    imports: RefCell<HashMap<(Place, ImportKind), Option<Val>>>,
    /// By the name that jrsonnet knows each unit under.
    units: RefCell<HashMap<IStr, Calls>>,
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
        let (is_abandoned, declarers, imports, units) = Default::default();
        let _name_of_actions = actions::NAME.into();
        let runtime = Self { files, log, is_abandoned, declarers, std, imports, units, _name_of_actions };
        let mut state = State::builder();
        state.context_initializer(Holder(runtime.into()));
        state.build()
    }

    pub fn current() -> Rc<Self> {
        with_state(|state| {
            let holder = state.context_initializer().as_any().downcast_ref::<Holder>();
            holder.expect("values are used only while their state is entered").0.clone()
        })
    }

    pub fn import(&self, place: Place, kind: ImportKind) -> Result<Val> {
        let key = (place, kind);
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

    fn read(&self, place: &Place, kind: ImportKind) -> Result<Val> {
        let bytes = || self.files.resolver.read(place).map_err(Cause::plain);
        match kind {
            ImportKind::Bytes => Ok(Val::arr(IBytes::from(&bytes()?[..]))),
            ImportKind::Text => String::from_utf8(bytes()?)
                .map(Val::string)
                .map_err(|_| plain!("cannot read {place}: it is not valid UTF-8; use importbin")),
            ImportKind::Code => {
                let file = self.files.load(place).map_err(|error| match error {
                    Unloadable::Unreadable(cause) => Cause::plain(cause),
                    Unloadable::Flawed(file) => Cause::Flawed(file),
                })?;
                let unit = lower::whole(&file.program, &self.log.marks, &file.long_sums.borrow());
                self.run(unit, &file, self.std.for_file(place), 0)
            }
        }
    }

    /// `depth` deferred values lie around the unit.
    fn run(&self, unit: Unit, file: &Rc<SourceFile>, std: ObjValue, depth: u8) -> Result<Val> {
        let name = IStr::from(self.units.borrow().len().to_string());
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
struct Holder(#[trace(skip)] Rc<Runtime>);

impl ContextInitializer for Holder {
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
