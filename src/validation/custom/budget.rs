//! Ends a CEL rule that runs for too long. The interpreter has no limit of its own, so each loop is made to ask.

use std::cell::Cell;
use std::time::{Duration, Instant};

use kube_cel::cel::common::ast::{CallExpr, EntryExpr, Expr};
use kube_cel::cel::parser::Expression;
use kube_cel::cel::{self, ExecutionError, FunctionContext};

/// The function that each round of a loop calls. No rule can spell its name.
pub const FUNCTION: &str = "within-budget";

thread_local! {
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Gives what `evaluate` gives, or `None` if it has used up `time`.
pub fn within<T>(time: Duration, evaluate: impl FnOnce() -> T) -> Option<T> {
    DEADLINE.set(Some(Instant::now() + time));
    let result = evaluate();
    DEADLINE.take().map(|_| result)
}

/// Passes on the condition of a loop, and fails from the deadline on.
pub fn check(call: &FunctionContext, condition: cel::Value) -> Result<cel::Value, ExecutionError> {
    if DEADLINE.get().is_some_and(|deadline| Instant::now() < deadline) {
        return Ok(condition);
    }
    DEADLINE.set(None);
    Err(call.error("the time is up"))
}

/// Wraps the condition of each loop within `expression` in a call of [`FUNCTION`].
pub fn add_checks(expression: &mut Expression) {
    let mut parts = Vec::new();
    match &mut expression.expr {
        Expr::Comprehension(each) => {
            let args = vec![std::mem::take(&mut each.loop_cond)];
            each.loop_cond.expr = Expr::Call(CallExpr { func_name: FUNCTION.into(), target: None, args });
            parts.extend([&mut each.iter_range, &mut each.loop_step]);
        }
        Expr::Call(call) => parts.extend(call.target.as_deref_mut().into_iter().chain(&mut call.args)),
        Expr::List(list) => parts.extend(&mut list.elements),
        Expr::Select(select) => parts.push(&mut *select.operand),
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    parts.extend([&mut entry.key, &mut entry.value]);
                }
            }
        }
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => {}
    }
    parts.into_iter().for_each(add_checks);
}
