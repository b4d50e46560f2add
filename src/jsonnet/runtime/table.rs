//! A unit's table: an array whose entries are made when they are first used.

use std::any::Any;
use std::cell::OnceCell;
use std::fmt;
use std::rc::Rc;

use jrsonnet_evaluator::function::builtin::{Builtin, BuiltinFunc};
use jrsonnet_evaluator::function::{CallLocation, FuncVal, FunctionSignature};
use jrsonnet_evaluator::val::ArrayLike;
use jrsonnet_evaluator::{ObjValue, Result, Thunk, Val};
use jrsonnet_gcmodule::Trace;

use super::actions::{Performer, expect};
use super::{Runtime, constant};
use crate::jsonnet::cause::Cause;
use crate::jsonnet::lower::{self, Expected, LoweredSite, TableEntry};
use crate::jsonnet::source::{Position, SourceFile};
use crate::jsonnet::syntax::Span;
use crate::jsonnet::trace::{Doing, through};

#[derive(Trace)]
pub struct Table {
    #[trace(skip)]
    file: Rc<SourceFile>,
    #[trace(skip)]
    sites: Vec<LoweredSite>,
    made: Vec<OnceCell<Val>>,
    std: ObjValue,
    /// How many deferred values lie around the unit.
    depth: u8,
}

impl Table {
    pub fn new(file: &Rc<SourceFile>, sites: Vec<LoweredSite>, std: ObjValue, depth: u8) -> Self {
        Self { file: file.clone(), made: vec![OnceCell::new(); sites.len()], sites, std, depth }
    }

    fn make(&self, site: &LoweredSite) -> Result<Val> {
        let program = &self.file.program;
        let position = Position { file: self.file.clone(), at: site.at };
        let runtime = Runtime::current();
        match &site.entry {
            TableEntry::Function(action) => Ok(Val::function(Performer::new(position, action.clone()))),
            TableEntry::Constant(id) => Ok(constant::value(program, *id)),
            TableEntry::Deferred(id) => {
                let unit = lower::deferred(
                    program,
                    &runtime.log.marks,
                    &self.file.long_sums.borrow(),
                    *id,
                    self.depth,
                );
                runtime.run(unit, &self.file, self.std.clone(), self.depth + 1)
            }
            TableEntry::Import(kind, path) => runtime
                .follow(&self.file.import_source, &program.string(*path), *kind)
                .map_err(|error| through(error, position, Doing::Import)),
            TableEntry::Std { name, is_called } => self
                .in_std(*name, *is_called, &position)
                .map_err(|error| through(error, position, Doing::Step)),
        }
    }

    fn in_std(&self, name: Span, is_called: bool, position: &Position) -> Result<Val> {
        let written = self.file.program.source(name);
        match self.std.get(written.into())?.ok_or_else(|| Cause::not_in(&self.std, written, false))? {
            value if is_called => expect(Expected::Callee, value),
            Val::Func(FuncVal::Builtin(function)) => {
                Ok(Val::function(Passed { function, position: position.clone(), name }))
            }
            value => Ok(value),
        }
    }
}

impl ArrayLike for Table {
    fn len(&self) -> u32 {
        self.sites.len() as u32
    }

    fn get(&self, index: u32) -> Result<Option<Val>> {
        let Some(made) = self.made.as_slice().get(index as usize) else { return Ok(None) };
        if let Some(value) = made.get() {
            return Ok(Some(value.clone()));
        }
        let value = self.make(&self.sites[index as usize])?;
        Ok(Some(made.get_or_init(|| value).clone()))
    }

    fn get_lazy(&self, index: u32) -> Option<Thunk<Val>> {
        self.get(index).transpose().map(Thunk::result)
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the table of {}", self.file.import_source)
    }
}

/// A function of `std` that is handed on, as to `std.map`. It may fail long after that call has ended.
#[derive(Trace)]
struct Passed {
    function: BuiltinFunc,
    #[trace(skip)]
    position: Position,
    #[trace(skip)]
    name: Span,
}

impl Builtin for Passed {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn params(&self) -> FunctionSignature {
        self.function.params()
    }

    fn call(&self, site: CallLocation<'_>, arguments: &[Option<Thunk<Val>>]) -> Result<Val> {
        let result = self.function.call(site, arguments);
        result.map_err(|error| through(error, self.position.clone(), Doing::Field(self.name)))
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}
