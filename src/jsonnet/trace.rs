//! An error on its way out of an evaluation: its cause, where it arose, and what led there.

use std::any::Any;
use std::fmt;
use std::hash::Hasher;
use std::path::Path;
use std::rc::Rc;

use jrsonnet_evaluator::error::ErrorKind;
use jrsonnet_evaluator::{Error, SourcePath};
use jrsonnet_gcmodule::trace_acyclic;
use jrsonnet_ir::SourcePathT;

use super::ImportSource;
use super::cause::Cause;
use super::runtime::Runtime;
use super::secrecy::Suspicion;
use super::source::Position;
use super::syntax::{Id, Span};

/// How many callers are kept at each end. jrsonnet copies an error into each value that it passes,
/// so a trace without a bound would cost the square of its depth.
pub const TRACE_ENDS: usize = 4;

/// An evaluation error with its stack trace.
#[derive(Clone)]
pub struct Trace {
    pub cause: Rc<Cause>,
    /// The expression that failed, and then its callers.
    pub frames: Vec<Frame>,
    /// How many frames are left out of the middle.
    pub omitted: usize,
    /// Where the error arose, if that is in the built-in library, which is blamed only when nothing else can
    /// be.
    pub in_library: Option<Frame>,
    /// The innermost position in the project's own code.
    pub nearest_own: Option<Position>,
    /// Whether a Secret's value was being computed, so that the message must be hidden.
    pub suspicion: Suspicion,
}

/// One line of a stack trace.
#[derive(Clone)]
pub struct Frame {
    pub position: Position,
    pub doing: Doing,
}

/// What the expression of a [`Frame`] was doing.
#[derive(Clone, Copy)]
pub enum Doing {
    Call(Id),
    Field(Span),
    Index,
    Import,
    /// Any other expression, which is of interest only if it is the one that failed.
    Step,
}

impl Trace {
    /// Whether the expression that has failed is in a library under `vendor`.
    pub fn is_from_vendor(&self) -> bool {
        matches!(*self.cause, Cause::Failed { .. })
            && self.frames.first().is_some_and(|frame| frame.position.file.is_vendored)
    }

    /// Adds the next caller, unless it would tell the reader nothing.
    pub fn push(&mut self, frame: Frame) {
        self.suspicion.is_certain |= frame.position.lies_in_secret();
        let has_own_position = !self.frames.is_empty() || matches!(*self.cause, Cause::DoesNotCompile(_));
        if frame.position.file.import_source == ImportSource::Library {
            self.in_library.get_or_insert(frame);
            return;
        }
        if self.nearest_own.is_none() && frame.position.is_own() {
            self.nearest_own = Some(frame.position.clone());
        }
        let is_repeated =
            self.frames.last().is_some_and(|last| last.position.shares_line_with(&frame.position));
        if is_repeated
            || has_own_position && (matches!(frame.doing, Doing::Step) || !frame.position.is_written())
        {
            return;
        }
        if self.frames.len() > 2 * TRACE_ENDS {
            self.frames.remove(TRACE_ENDS + 1);
            self.omitted += 1;
        }
        self.frames.push(frame);
    }
}

/// Adds a frame at `position` to the trace of `error`.
pub fn through(error: Error, position: Position, doing: Doing) -> Error {
    let mut trace = Trace::from(error);
    trace.push(Frame { position, doing });
    trace.into()
}

impl From<Cause> for Trace {
    fn from(cause: Cause) -> Self {
        Self {
            cause: cause.into(),
            frames: Vec::new(),
            omitted: 0,
            in_library: None,
            nearest_own: None,
            suspicion: Suspicion::default(),
        }
    }
}

/// Takes in the calls that jrsonnet has noted since the error was last a [`Trace`].
impl From<Error> for Trace {
    fn from(error: Error) -> Self {
        let carried = match error.error() {
            ErrorKind::ResolvedFileNotFound(carrier) => carrier.downcast_ref::<Self>().cloned(),
            _ => None,
        };
        let mut trace = carried.unwrap_or_else(|| Cause::of(error.error()).into());
        let spans = error.trace().0.iter().filter_map(|frame| frame.location.as_ref());
        for frame in spans.filter_map(|span| Runtime::current().call_at(span)) {
            trace.push(frame);
        }
        trace
    }
}

/// jrsonnet's errors have no room for a value of ours, except as a path, which may be of any type.
impl From<Trace> for Error {
    fn from(trace: Trace) -> Self {
        ErrorKind::ResolvedFileNotFound(SourcePath::new(trace)).into()
    }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Trace::from(cause).into()
    }
}

trace_acyclic!(Trace);

impl SourcePathT for Trace {
    fn is_default(&self) -> bool {
        false
    }

    fn path(&self) -> Option<&Path> {
        None
    }

    fn as_any(&self) -> &dyn Any {
        self
    }

    fn dyn_hash(&self, _: &mut dyn Hasher) {}

    fn dyn_eq(&self, other: &dyn SourcePathT) -> bool {
        std::ptr::addr_eq(self, other)
    }

    fn dyn_debug(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Only `errors` may put a trace into words, since it knows what is secret.
impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an evaluation error")
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
