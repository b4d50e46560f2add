//! What went wrong in an evaluation, in words, and how much of that may be said about a Secret.

use jrsonnet_evaluator::error::ErrorKind;
use jrsonnet_evaluator::typed::ValType;
use jrsonnet_evaluator::{IStr, ObjValue};

use super::runtime::{MAX_CALLS, Runtime};
use super::source::CompileDiagnostics;
use crate::base::diagnostic::{clip, did_you_mean};

/// Why an evaluation has failed.
pub enum Cause {
    Failed {
        text: String,
        /// The message with no computed value in it, if it can be put so.
        public: Option<String>,
        hint: Option<String>,
    },
    /// A file does not compile.
    DoesNotCompile(Box<CompileDiagnostics>),
}

impl Cause {
    /// Makes a cause that may be shown even for a Secret. `text` must hold nothing that the program computed.
    pub fn plain(text: impl Into<String>) -> Self {
        let text = text.into();
        Self::revealing(text.clone(), Some(text))
    }

    /// Makes a cause whose `text` may hold computed values. For a Secret, only `public` is shown.
    pub fn revealing(text: impl AsRef<str>, public: Option<String>) -> Self {
        Self::Failed { text: clip(text.as_ref(), 2000), public, hint: None }
    }

    /// Makes the cause for a missing field. A computed name may be a Secret's value, and so may the names
    /// that are like it.
    pub fn no_such_field(name: &str, is_computed: bool, known: &[IStr]) -> Self {
        let text = format!("no such field: `{}`", clip(name, 200));
        let hint = did_you_mean(name, known.iter().map(IStr::as_str));
        match hint {
            Some(hint) if is_computed => {
                Self::revealing(format!("{text}; {hint}"), Some("no such field".into()))
            }
            None if is_computed => Self::revealing(text, Some("no such field".into())),
            _ => Self::Failed { public: Some(text.clone()), text, hint },
        }
    }

    /// Makes the cause for a field that `object` lacks.
    pub fn not_in(object: &ObjValue, name: &str, is_computed: bool) -> Self {
        Self::no_such_field(name, is_computed, &object.fields_ex(true))
    }

    pub fn wrong_operands(symbol: &str, left: ValType, right: ValType) -> Self {
        Self::plain(format!("`{symbol}` cannot take {} and {}", a(left), a(right)))
    }

    /// Words an error that jrsonnet raised. Only a kind of error that is known to hold no value is public.
    pub fn of(kind: &ErrorKind) -> Self {
        use ErrorKind::*;
        Self::plain(match kind {
            RuntimeError(text) => return Self::revealing(text.as_str(), None),
            NoSuchField(name, similar) => return Self::no_such_field(name, true, similar),
            DuplicateFieldName(name) => {
                let text = format!("duplicate field name: `{name}`");
                return Self::revealing(text, Some("duplicate field name".into()));
            }
            // Of these, only a number out of bounds is quoted.
            TypeError(_) if !kind.to_string().contains("bounds") => on_one_line(kind.to_string()),
            BinaryOperatorDoesNotOperateOnValues(operator, left, right) => {
                return Self::wrong_operands(&operator.to_string(), *left, *right);
            }
            UnaryOperatorDoesNotOperateOnType(operator, operand) => {
                format!("`{operator}` cannot take {}", a(*operand))
            }
            StackOverflow => {
                format!("endless recursion: calls are nested deeper than the limit of {MAX_CALLS}")
            }
            InfiniteRecursionDetected => "endless recursion: a value depends on itself".into(),
            UndefinedExternalVariable(name) => {
                let text = format!("the external variable `{name}` is not set; give it with -V {name}=VALUE");
                let calls = [format!("extVar('{name}')"), format!("extVar(\"{name}\")")];
                if !calls.iter().any(|call| Runtime::current().files.any_has(call)) {
                    return Self::revealing(text, Some("an external variable is not set".into()));
                }
                text
            }
            NoSuperFound => "`super` is used in an object that extends none".into(),
            ConvertNumValue(_) => format!("the number is out of range: {kind}"),
            DivisionByZero => "division by zero".into(),
            UnknownFunctionParameter(_)
            | BindingParameterASecondTime(_)
            | TooManyArgsFunctionHas(..)
            | FunctionParameterNotBoundInCall(..)
            | ValueIndexMustBeTypeGot(..)
            | TypeMismatch(..) => kind.to_string(),
            _ => return Self::revealing(kind.to_string(), None),
        })
    }
}

/// Puts a type error on one line. Where several types would do, jrsonnet lists them, and then gives a line to
/// each.
fn on_one_line(type_error: String) -> String {
    let parts = type_error.strip_prefix("type error: every failed from ").and_then(|rest| {
        Some((rest.split_once(":\n")?.0.replace(" | ", " or "), rest.rsplit_once(", got ")?.1.trim()))
    });
    match parts {
        Some((wanted, found)) => format!("type error: expected {wanted}, got {found}"),
        None => type_error,
    }
}

/// Names a type with its article: "a number", "an array" or "null".
pub fn a(kind: ValType) -> String {
    match kind {
        ValType::Null => "null".into(),
        ValType::Arr | ValType::Obj => format!("an {kind}"),
        _ => format!("a {kind}"),
    }
}

/// Makes an error whose message holds nothing that the program computed, so that it is shown for a Secret
/// too.
macro_rules! plain {
    ($($text:tt)*) => {
        jrsonnet_evaluator::Error::from($crate::jsonnet::cause::Cause::plain(format!($($text)*)))
    };
}
pub(super) use plain;
