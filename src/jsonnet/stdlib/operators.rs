//! The functions that mended code calls in place of three constructs; see `mend/wrap.rs`.

use std::cell::Cell;

use jrsonnet_evaluator::error::ErrorKind;
use jrsonnet_evaluator::function::{NativeFn, builtin};
use jrsonnet_evaluator::val::ArrValue;
use jrsonnet_evaluator::{InitialContextBuilder, Result, Thunk, Val, bail, stack};

use super::format::modulo;
use crate::jsonnet::MAX_CALLS;

/// The deepest chain of calls without `tailstrict`; go-jsonnet allows 500. Much of what endless
/// recursion does costs the square of its depth, so this is what makes it end quickly.
pub const MAX_PLAIN_CALLS: usize = 2_000;

/// Prepares for the evaluation of one file.
pub fn install(context: &mut InitialContextBuilder) {
    stack::set_stack_depth_limit(MAX_PLAIN_CALLS);
    context.bind("__lazily__", Thunk::evaluated(Val::function(lazily {})));
    context.bind("__true__", Thunk::evaluated(Val::Bool(true)));
    context.bind("__tail__", Thunk::evaluated(Val::function(tailstrict {})));
    context.bind("__percent__", Thunk::evaluated(Val::function(modulo {})));
}

/// jrsonnet tries a comprehension eagerly, and starts again lazily if that fails. An error under n
/// comprehensions would take 2^n steps to surface, and endless recursion never would. This is the
/// range of an added outermost loop. It ends the eager pass at once, and the next call, which is
/// always the lazy pass of the same comprehension, gets one element.
#[builtin]
fn lazily() -> Result<ArrValue> {
    thread_local! {
        static EAGER: Cell<bool> = const { Cell::new(true) };
    }
    if EAGER.replace(!EAGER.get()) {
        bail!(ErrorKind::EagerCompspecCaptured);
    }
    Ok(ArrValue::range_inclusive(0, 0))
}

/// go-jsonnet does not count these calls, so they have a far higher limit of their own.
#[builtin]
fn tailstrict(call: NativeFn!((Val) -> Val)) -> Result<Val> {
    thread_local! {
        static DEPTH: Cell<usize> = const { Cell::new(0) };
    }
    let depth = DEPTH.get();
    if depth == MAX_CALLS {
        bail!("endless recursion: tailstrict calls are nested deeper than the limit of {MAX_CALLS}");
    }
    let _fresh_allowance = stack::limit_stack_depth(MAX_PLAIN_CALLS);
    DEPTH.set(depth + 1);
    let result = call.call(Val::Null);
    DEPTH.set(depth);
    result
}
