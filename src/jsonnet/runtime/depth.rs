//! The limits on recursion.
//!
//! jrsonnet counts every call against one limit, those of our actions included. So a stock of counted
//! frames is laid in beforehand, and each action gives one back for as long as it runs. The stock is
//! thereby the limit on nested actions.

use std::cell::{Cell, RefCell};

use jrsonnet_evaluator::Result;
use jrsonnet_evaluator::stack::{self, StackDepthGuard, StackDepthLimitOverrideGuard};

use crate::jsonnet::cause::plain;

/// The deepest chain of calls without `tailstrict`; go-jsonnet allows 500. Much of what endless
/// recursion does costs the square of its depth, so this is what makes it end quickly.
pub const MAX_CALLS: usize = 2_000;
/// go-jsonnet does not count these calls, so they have a far higher limit of their own.
const MAX_TAIL_CALLS: usize = 100_000;
const MAX_STEPS: usize = 200_000;
/// The allowance for frames that are no calls of the user's, such as those of deferred values.
const SPARE_FRAMES: usize = 100;

thread_local! {
    static STOCK: RefCell<Vec<StackDepthGuard>> = const { RefCell::new(Vec::new()) };
    static TAIL_CALLS: Cell<usize> = const { Cell::new(0) };
}

/// Sets the limits for as long as it lives.
pub struct Allowance(
    #[expect(dead_code, reason = "it acts when it is dropped")] StackDepthLimitOverrideGuard,
);

impl Allowance {
    pub fn fresh() -> Self {
        STOCK.with_borrow_mut(|stock| {
            let _room = stack::limit_stack_depth(MAX_STEPS);
            stock.extend((stock.len()..MAX_STEPS).map_while(|_| stack::check_depth().ok()));
        });
        TAIL_CALLS.set(0);
        Self::for_calls()
    }

    fn for_calls() -> Self {
        Self(stack::limit_stack_depth(MAX_CALLS + SPARE_FRAMES))
    }
}

/// Runs an action, which does not count as a call.
pub fn step<T>(action: impl FnOnce() -> Result<T>) -> Result<T> {
    if STOCK.with_borrow_mut(|stock| stock.pop().is_none()) {
        return Err(plain!(
            "endless recursion: values depend on one another deeper than the limit of {MAX_STEPS}"
        ));
    }
    let result = action();
    STOCK.with_borrow_mut(|stock| stock.extend(stack::check_depth().ok()));
    result
}

/// Runs a `tailstrict` call, within which plain calls are counted afresh.
pub fn tail_call<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    let depth = TAIL_CALLS.get();
    if depth == MAX_TAIL_CALLS {
        return Err(plain!(
            "endless recursion: tailstrict calls are nested deeper than the limit of {MAX_TAIL_CALLS}"
        ));
    }
    let _allowance = Allowance::for_calls();
    TAIL_CALLS.set(depth + 1);
    let result = call();
    TAIL_CALLS.set(depth);
    result
}
