//! The functions in a table. Each carries out one [`Operation`], and gives its position to any error.

use std::any::Any;

use jrsonnet_evaluator::error::ErrorKind;
use jrsonnet_evaluator::function::builtin::Builtin;
use jrsonnet_evaluator::function::{
    CallLocation, FuncVal, FunctionSignature, NativeFn, ParamDefault, ParamName, ParamParse,
};
use jrsonnet_evaluator::typed::FromUntyped;
use jrsonnet_evaluator::val::ArrValue;
use jrsonnet_evaluator::{Error, IStr, Result, Thunk, Val};
use jrsonnet_gcmodule::Trace;

use super::{Mark, Runtime, depth, inheritance, operators};
use crate::jsonnet::cause::{Cause, a, plain};
use crate::jsonnet::declaration::Declarer;
use crate::jsonnet::lower::{Expected, Operation};
use crate::jsonnet::secrecy;
use crate::jsonnet::source::Position;
use crate::jsonnet::stdlib::to_string;
use crate::jsonnet::syntax::{Expression, Id, Operator, Program, Span};
use crate::jsonnet::trace::{Doing, through};

pub const NAME: &str = "action";

#[derive(Trace)]
pub struct Performer {
    #[trace(skip)]
    position: Position,
    #[trace(skip)]
    action: Operation,
    /// The field names of an [`Operation::Members`], interned.
    names: Vec<IStr>,
    signature: FunctionSignature,
}

/// The arguments of an action. jrsonnet passes as many as the signature has, and has no default to leave out.
#[derive(Clone, Copy)]
struct Arguments<'a>(&'a [Option<Thunk<Val>>]);

impl<'a> Arguments<'a> {
    fn lazy(self, index: usize) -> &'a Thunk<Val> {
        self.0[index].as_ref().expect("no parameter has a default")
    }

    fn value(self, index: usize) -> Result<Val> {
        self.lazy(index).evaluate()
    }

    fn range(self) -> Result<ArrValue> {
        let range = self.value(0)?;
        range.as_arr().ok_or_else(|| plain!("`for` needs an array, not {}", a(range.value_type())))
    }
}

impl Builtin for Performer {
    fn name(&self) -> &str {
        NAME
    }

    fn params(&self) -> FunctionSignature {
        self.signature.clone()
    }

    fn call(&self, _: CallLocation<'_>, arguments: &[Option<Thunk<Val>>]) -> Result<Val> {
        let result = match self.action {
            Operation::Tail => depth::tail_call(|| Arguments(arguments).value(0)),
            _ => depth::step(|| self.perform(Arguments(arguments))),
        };
        result.map_err(|error| self.blame(error, self.position.at, Doing::Step))
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}

impl Performer {
    pub fn new(position: Position, action: Operation) -> Self {
        let names = match &action {
            Operation::Members { names, .. } => {
                names.iter().map(|name| position.file.program.source(*name).into()).collect()
            }
            _ => Vec::new(),
        };
        let parameters = (0..action.arity()).map(|_| ParamParse::new(ParamName::Unnamed, ParamDefault::None));
        Self { position, names, signature: FunctionSignature::new(parameters.collect()), action }
    }

    #[cold]
    fn blame(&self, error: Error, at: u32, doing: Doing) -> Error {
        through(error, Position { file: self.position.file.clone(), at }, doing)
    }

    fn perform(&self, arguments: Arguments) -> Result<Val> {
        match &self.action {
            Operation::Pass | Operation::Tail => arguments.value(0),
            Operation::Expect(expected) => expect(*expected, arguments.value(0)?),
            Operation::Members { names, is_called } => self.members(arguments.value(0)?, names, *is_called),
            Operation::Index => self.index(arguments),
            Operation::Slice => operators::slice(
                arguments.value(0)?,
                arguments.value(1)?,
                arguments.value(2)?,
                arguments.value(3)?,
            ),
            Operation::Super { is_computed } => {
                arguments.value(0).map_err(|error| self.in_super(error, *is_computed))
            }
            Operation::Sum(signs) => self.sum(arguments, signs),
            Operation::Inherit => {
                inheritance::sum(&self.position, arguments.value(0)?, || inherited(arguments))
            }
            Operation::Binary(operator) => {
                operators::binary(*operator, arguments.value(0)?, arguments.value(1)?)
            }
            Operation::Complement => operators::complement(&arguments.value(0)?),
            Operation::Fail { message, is_assertion } => {
                Err(self.failure(arguments, *message, *is_assertion)?.into())
            }
            Operation::Loop { is_filtered, is_outer } => comprehend(arguments, *is_filtered, *is_outer),
            Operation::Enclose => {
                Ok(Val::Arr(arguments.range()?.iter_lazy().map(|item| Val::arr(vec![item])).collect()))
            }
            Operation::Secret => secrecy::of_secret(|| arguments.value(0)),
            Operation::Declare(name) => {
                if let Some(object) = arguments.value(0)?.as_obj() {
                    Runtime::current().declare(Declarer {
                        position: self.position.clone(),
                        field: self.position.file.program.string(*name).into(),
                        object,
                        replaced: arguments.lazy(1).clone(),
                    });
                }
                Ok(Val::Bool(true))
            }
            Operation::Mark(what) => {
                let mark = Mark { position: self.position.clone(), what: what.clone() };
                Runtime::current().log.note(mark, arguments.lazy(0))
            }
        }
    }

    fn members(&self, mut value: Val, spans: &[Span], is_called: bool) -> Result<Val> {
        for (name, span) in self.names.iter().zip(spans) {
            let member = match &value {
                Val::Obj(object) => operators::field(object, name, false),
                other => Err(plain!("cannot take the field `{name}` of {}", a(other.value_type()))),
            };
            value = member.map_err(|error| self.blame(error, span.start, Doing::Field(*span)))?;
        }
        if is_called { expect(Expected::Callee, value) } else { Ok(value) }
    }

    fn index(&self, arguments: Arguments) -> Result<Val> {
        operators::index(&arguments.value(0)?, &arguments.value(1)?)
            .map_err(|error| self.blame(error, self.position.at, Doing::Index))
    }

    /// jrsonnet's own error for a missing field has no frame yet.
    #[cold]
    fn in_super(&self, error: Error, is_computed: bool) -> Error {
        match error.error() {
            ErrorKind::NoSuchField(name, similar) if error.trace().0.is_empty() => {
                // It looks for similar names in the whole object, this field's own included.
                let others: Vec<_> = similar.iter().filter(|other| *other != name).cloned().collect();
                Cause::no_such_field(name, is_computed, &others).into()
            }
            _ => error,
        }
    }

    fn sum(&self, arguments: Arguments, signs: &[u32]) -> Result<Val> {
        let mut sum = arguments.value(0)?;
        for (index, at) in signs.iter().enumerate() {
            let next = arguments.value(index + 1)?;
            sum = operators::add(sum, next).map_err(|error| self.blame(error, *at, Doing::Step))?;
        }
        Ok(sum)
    }

    #[cold]
    fn failure(&self, arguments: Arguments, message: Option<Id>, is_assertion: bool) -> Result<Cause> {
        let Some(message) = message else { return Ok(Cause::plain("assertion failed")) };
        let lead = if is_assertion { "assert failed: " } else { "" };
        let text = format!("{lead}{}", to_string(arguments.value(0)?)?);
        let public = format!("{lead}{}", literal_parts(&self.position.file.program, message));
        Ok(Cause::revealing(text, Some(public)))
    }
}

/// What the source itself says of a message: its literal text, with stars for whatever is computed.
fn literal_parts(program: &Program, id: Id) -> String {
    match program.tree[id].form {
        Expression::String => program.string(program.tree[id].span).into(),
        Expression::Binary(Operator::Modulo, template, _) => literal_parts(program, template),
        Expression::Binary(Operator::Add, left, right) => {
            literal_parts(program, left) + &literal_parts(program, right)
        }
        _ => "***".into(),
    }
}

pub fn expect(expected: Expected, value: Val) -> Result<Val> {
    let wanted = match (expected, &value) {
        (Expected::Condition, Val::Bool(_))
        | (Expected::Callee, Val::Func(_))
        | (Expected::FieldName, Val::Str(_) | Val::Null) => return Ok(value),
        (Expected::Condition, _) => "a condition must be a boolean",
        (Expected::Callee, _) => "what is called must be a function",
        (Expected::FieldName, _) => "a field's name must be a string or null",
    };
    Err(plain!("{wanted}, not {}", a(value.value_type())))
}

fn inherited(arguments: Arguments) -> Result<Option<Val>> {
    Ok(match arguments.value(1)? {
        Val::Func(FuncVal::Builtin(nothing)) if nothing.as_any().is::<Performer>() => None,
        inherited => Some(inherited),
    })
}

fn comprehend(arguments: Arguments, is_filtered: bool, is_outer: bool) -> Result<Val> {
    let range = arguments.range()?;
    let function = |index| <NativeFn!((Thunk<Val>) -> Val)>::from_untyped(arguments.value(index)?);
    let body = function(1)?;
    let condition = is_filtered.then(|| function(2)).transpose()?;
    let mut elements: Vec<Thunk<Val>> = Vec::new();
    for item in range.iter_lazy() {
        if let Some(condition) = &condition
            && condition.call(item.clone())?.as_bool() != Some(true)
        {
            continue;
        }
        if is_outer {
            elements.extend(ArrValue::from_untyped(body.call(item)?)?.iter_lazy());
        } else {
            let body = body.clone();
            elements.push(Thunk!(move || body.call(item)));
        }
    }
    Ok(Val::arr(elements))
}
