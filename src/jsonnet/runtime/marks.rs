//! Notes which fields and elements are evaluated, for `locate`: a value does not know where it was written.

use std::cell::RefCell;

use jrsonnet_evaluator::{Result, Thunk, Val};

use crate::jsonnet::lower::{Marked, Marks};
use crate::jsonnet::source::Position;

pub const SENTINEL: &str = "\0sentinel";

/// A field, an element or an argument in the source.
#[derive(Clone, PartialEq)]
pub struct Mark {
    pub position: Position,
    pub what: Marked,
}

#[derive(Default)]
pub struct Log {
    pub marks: Marks,
    /// The mark that is to give [`SENTINEL`] in place of its value.
    pub replaced: Option<Mark>,
    /// The marks evaluated so far, in the order in which they began, with their values.
    pub evaluated: RefCell<Vec<(Mark, Val)>>,
}

impl Log {
    pub(super) fn note(&self, mark: Mark, value: &Thunk<Val>) -> Result<Val> {
        if self.replaced.as_ref() == Some(&mark) {
            return Ok(Val::string(SENTINEL));
        }
        let index = self.evaluated.borrow().len();
        self.evaluated.borrow_mut().push((mark, Val::Null));
        let value = value.evaluate()?;
        self.evaluated.borrow_mut()[index].1 = value.clone();
        Ok(value)
    }
}
