//! Fields written with `+:`.
//!
//! jrsonnet's own `+:` writes a value that is added to a string otherwise than Go, and has no position for
//! its errors. Ours goes through `super`, where jrsonnet keeps every partial sum, so that a chain needs
//! memory by the square of its length. A chain that is too long for that is handed back to jrsonnet.

use std::cell::Cell;

use jrsonnet_evaluator::{Result, Val};

use super::{Runtime, operators};
use crate::jsonnet::cause::plain;
use crate::jsonnet::source::Position;

/// go-jsonnet refuses a longer one.
const MAX_CHAIN: usize = 500;

thread_local! {
    static CHAIN: Cell<usize> = const { Cell::new(0) };
}

/// The value of the field at `position`. Past the limit, this notes the fields of the chain and
/// abandons the evaluation, which is then to be started again.
pub fn sum(position: &Position, own: Val, inherited: impl FnOnce() -> Result<Option<Val>>) -> Result<Val> {
    let above = CHAIN.replace(CHAIN.get() + 1);
    let inherited = inherited();
    CHAIN.set(above);
    let is_text = |value: &Val| matches!(value, Val::Str(_));
    let error = match inherited {
        Ok(None) => return Ok(own),
        Ok(Some(inherited)) if above < MAX_CHAIN || is_text(&inherited) || is_text(&own) => {
            return operators::add(inherited, own);
        }
        Ok(Some(_)) => {
            Runtime::current().is_abandoned.set(true);
            plain!("this field is added to more than {MAX_CHAIN} times")
        }
        Err(error) => error,
    };
    if Runtime::current().is_abandoned.get() && !is_text(&own) {
        position.file.long_sums.borrow_mut().insert(position.at);
    }
    Err(error)
}
