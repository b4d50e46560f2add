//! What lowered code asks of its table.

use crate::jsonnet::syntax::{Id, ImportKind, Operator, Span};

/// One entry of the table: a step of evaluation, and the position that is blamed if it fails.
#[derive(Clone, Debug)]
pub struct LoweredSite {
    pub at: u32,
    pub entry: TableEntry,
}

#[derive(Clone, Debug)]
pub enum TableEntry {
    /// The function that this expression lowers to, with [`super::deferred`].
    Deferred(Id),
    /// Plain data, whose value is built straight from the tree.
    Constant(Id),
    Import(ImportKind, Span),
    /// A field of `std`.
    Std {
        name: Span,
        is_called: bool,
    },
    /// A function that does this with its arguments.
    Function(Operation),
}

/// What a function in the table does. Each variant's comment starts with its arguments, which are all lazy.
#[derive(Clone, Debug)]
pub enum Operation {
    /// `(value)`: the value. It only gives a position to what jrsonnet gets right.
    Pass,
    /// `(value)`: the same, which must be of this type.
    Expect(Expected),
    /// `(object)`: `object.a.b`, which must be a function if it is called.
    Members { names: Vec<Span>, is_called: bool },
    /// `(target, index)`
    Index,
    /// `(target, start, end, step)`
    Slice,
    /// `(super[name])`. Whether the name is computed decides if an error may show it in a Secret.
    Super { is_computed: bool },
    /// `(first, second, …)`, with the position of each `+`.
    Sum(Vec<u32>),
    /// `(own, inherited)`: a field written with `+:`. Where nothing is inherited, that is the entry itself.
    Inherit,
    /// `(left, right)`
    Binary(Operator),
    /// `(number)`: `~number`
    Complement,
    /// `(message)`, or `()` for an assertion that has none.
    Fail { message: Option<Id>, is_assertion: bool },
    /// `(array, body)` or `(array, body, condition)`, the last two being functions of an element. With
    /// `is_outer`, each result is an array to be joined.
    Loop { is_filtered: bool, is_outer: bool },
    /// `(array)`: each element in an array of its own, so that jrsonnet can loop without evaluating it.
    Enclose,
    /// `(call)`: a call that is `tailstrict`.
    Tail,
    /// `(value)`: a value in something that is written as a Secret.
    Secret,
    /// `(self, replaced)`: true. It notes an object that may name a cluster in the field of this name.
    Declare(Span),
    /// `(value)`: the value of a field, an element or an argument, whose evaluation is to be noted.
    Mark(Marked),
}

#[derive(Clone, Copy, Debug)]
pub enum Expected {
    Condition,
    Callee,
    FieldName,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Marked {
    Field(String),
    /// A field whose name is computed.
    Computed,
    Element,
    Argument,
}

impl Operation {
    pub fn arity(&self) -> usize {
        match self {
            Self::Fail { message, .. } => usize::from(message.is_some()),
            Self::Index | Self::Inherit | Self::Binary(_) | Self::Declare(_) => 2,
            Self::Loop { is_filtered, .. } => 2 + usize::from(*is_filtered),
            Self::Slice => 4,
            Self::Sum(signs) => signs.len() + 1,
            _ => 1,
        }
    }
}
