//! Array functions that leave elements unevaluated until they are used. The stock ones force them,
//! so an error or a cycle in an element that nobody reads would fail the render.

use jrsonnet_evaluator::function::{NativeFn, builtin};
use jrsonnet_evaluator::typed::FromUntyped;
use jrsonnet_evaluator::val::{ArrValue, IndexableVal};
use jrsonnet_evaluator::{IStr, ObjValueBuilder, Result, Thunk, Val};

use crate::jsonnet::cause::plain;
use crate::jsonnet::runtime;

type Mapper = NativeFn!((Thunk<Val>) -> Val);
type Predicate = NativeFn!((Thunk<Val>) -> bool);
type FoldFunction = NativeFn!((Thunk<Val>, Thunk<Val>) -> Val);

pub fn install(std: &mut ObjValueBuilder) {
    std.method("makeArray", make_array {});
    std.method("map", map {});
    std.method("mapWithIndex", map_with_index {});
    std.method("filter", filter {});
    std.method("filterMap", filter_map {});
    std.method("flatMap", flat_map {});
    std.method("foldl", foldl {});
    std.method("foldr", foldr {});
    std.method("join", join {});
    std.method("repeat", repeat {});
    std.method("removeAt", remove_at {});
    std.method("slice", slice {});
}

#[builtin]
fn make_array(sz: i32, func: NativeFn!((u32) -> Val)) -> ArrValue {
    ArrValue::make(sz.try_into().unwrap_or(0), func)
}

#[builtin]
fn map(func: Mapper, arr: IndexableVal) -> ArrValue {
    let apply = |item: Thunk<Val>| {
        let func = func.clone();
        Thunk!(move || func.call(item))
    };
    arr.to_array().iter_lazy().map(apply).collect()
}

#[builtin]
fn map_with_index(func: NativeFn!((u32, Thunk<Val>) -> Val), arr: IndexableVal) -> ArrValue {
    let apply = |(index, item): (u32, Thunk<Val>)| {
        let func = func.clone();
        Thunk!(move || func.call(index, item))
    };
    (0..).zip(arr.to_array().iter_lazy()).map(apply).collect()
}

#[builtin]
fn filter(func: Predicate, arr: ArrValue) -> Result<ArrValue> {
    let keep = |item: Thunk<Val>| func.call(item.clone()).map(|kept| kept.then_some(item)).transpose();
    arr.iter_lazy().filter_map(keep).collect()
}

#[builtin]
fn filter_map(filter_func: Predicate, map_func: Mapper, arr: ArrValue) -> Result<ArrValue> {
    Ok(map(map_func, IndexableVal::Arr(filter(filter_func, arr)?)))
}

#[builtin]
fn flat_map(func: Mapper, arr: IndexableVal) -> Result<IndexableVal> {
    let nothing = match arr {
        IndexableVal::Str(_) => IndexableVal::Str(IStr::empty()),
        IndexableVal::Arr(_) => IndexableVal::Arr(ArrValue::empty()),
    };
    join(nothing, map(func, arr))
}

#[builtin]
fn foldl(func: FoldFunction, arr: IndexableVal, init: Val) -> Result<Val> {
    arr.to_array().iter_lazy().try_fold(init, |result, item| func.call(Thunk::evaluated(result), item))
}

#[builtin]
fn foldr(func: FoldFunction, arr: IndexableVal, init: Val) -> Result<Val> {
    arr.to_array().iter_lazy().try_rfold(init, |result, item| func.call(item, Thunk::evaluated(result)))
}

#[builtin]
fn join(sep: IndexableVal, arr: ArrValue) -> Result<IndexableVal> {
    let IndexableVal::Arr(sep) = sep else { return jrsonnet_stdlib::builtin_join(sep, arr) };
    let mut joined = Vec::new();
    for (index, part) in arr.iter().filter(|part| !matches!(part, Ok(Val::Null))).enumerate() {
        if index > 0 {
            joined.extend(sep.iter_lazy());
        }
        joined.extend(ArrValue::from_untyped(part?)?.iter_lazy());
    }
    Ok(IndexableVal::Arr(joined.into()))
}

/// A count below zero, as in padding that is already wide enough, gives nothing.
#[builtin]
fn repeat(what: Val, count: i32) -> Result<Val> {
    jrsonnet_stdlib::builtin_repeat(FromUntyped::from_untyped(what)?, count.try_into().unwrap_or(0))
}

/// Overrides `std.removeAt`, since jrsonnet's repeats elements if `i` is negative.
#[builtin]
fn remove_at(arr: ArrValue, i: i32) -> Result<ArrValue> {
    if i < 0 {
        return Err(plain!("the index must not be negative"));
    }
    Ok((0..).zip(arr.iter_lazy()).filter(|(index, _)| *index != i).map(|(_, item)| item).collect())
}

#[builtin]
fn slice(indexable: Val, index: Option<Val>, end: Option<Val>, step: Option<Val>) -> Result<Val> {
    runtime::slice(indexable, index.unwrap_or_default(), end.unwrap_or_default(), step.unwrap_or_default())
}
