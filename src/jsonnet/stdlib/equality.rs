//! Functions that compare values. The stock ones take numbers within 2.2e-16 for equal.
#![expect(non_snake_case, reason = "`keyF` is a parameter name in Jsonnet")]

use std::cmp::Ordering;

use jrsonnet_evaluator::function::{NativeFn, builtin};
use jrsonnet_evaluator::typed::FromUntyped;
use jrsonnet_evaluator::val::{self, ArrValue, IndexableVal};
use jrsonnet_evaluator::{IStr, ObjValueBuilder, Result, Thunk, Val};
use serde_json::Value;

use super::manifest::text::one_line_json;
use crate::base::diagnostic::clip;
use crate::format::json;
use crate::jsonnet::cause::{Cause, plain};
use crate::jsonnet::convert::to_floats;
use crate::jsonnet::runtime::{add, field};
use crate::jsonnet::secrecy;

type KeyFunction = NativeFn!((Thunk<Val>) -> Val);

pub fn install(std: &mut ObjValueBuilder) {
    std.method("equals", equals {});
    std.method("primitiveEquals", primitive_equals {});
    std.method("assertEqual", assert_equal {});
    std.method("startsWith", starts_with {});
    std.method("endsWith", ends_with {});
    std.method("member", member {});
    std.method("contains", contains {});
    std.method("count", count {});
    std.method("find", find {});
    std.method("remove", remove {});
    std.method("uniq", uniq {});
    std.method("set", set {});
    std.method("setMember", set_member {});
    std.method("setUnion", set_union {});
    std.method("setInter", set_inter {});
    std.method("setDiff", set_diff {});
}

/// `==`. An object or an array equals itself without being evaluated.
pub fn same(a: &Val, b: &Val) -> Result<bool> {
    match (a, b) {
        (Val::Num(a), Val::Num(b)) => Ok(a.get() == b.get()),
        (Val::Arr(a), Val::Arr(b)) => {
            Ok(ArrValue::ptr_eq(a, b) || a.len() == b.len() && all_same(a.iter().zip(b.iter()))?)
        }
        (Val::Obj(a), Val::Obj(b)) if a != b => {
            let names = a.fields();
            let pairs = names.iter().map(|name| (field(a, name, true), field(b, name, true)));
            Ok(names == b.fields() && secrecy::of_part(a, || secrecy::of_part(b, || all_same(pairs)))?)
        }
        _ => val::equals(a, b),
    }
}

fn all_same(pairs: impl Iterator<Item = (Result<Val>, Result<Val>)>) -> Result<bool> {
    for (a, b) in pairs {
        if !same(&a?, &b?)? {
            return Ok(false);
        }
    }
    Ok(true)
}

#[builtin]
fn assert_equal(a: Val, b: Val) -> Result<bool> {
    const FAILED: &str = "assertion failed: the two values differ";
    fn has_secret(value: &Value) -> bool {
        value["kind"] == "Secret"
            || json::entries(value).iter().any(has_secret)
            || value.as_object().is_some_and(|fields| fields.values().any(has_secret))
    }
    if same(&a, &b)? {
        return Ok(true);
    }
    let a = to_floats(&a)?;
    let b = to_floats(&b)?;
    if has_secret(&a) || has_secret(&b) {
        return Err(plain!("{FAILED}"));
    }
    let [a, b] = [a, b].map(|value| clip(&one_line_json(&value), 900));
    Err(Cause::revealing(format!("{FAILED}\nA: {a}\nB: {b}"), Some(FAILED.into())).into())
}

#[builtin]
fn starts_with(a: IndexableVal, b: IndexableVal) -> Result<bool> {
    has_at_end(a, b, |text, part| text.starts_with(part), |items| items)
}

#[builtin]
fn ends_with(a: IndexableVal, b: IndexableVal) -> Result<bool> {
    has_at_end(a, b, |text, part| text.ends_with(part), ArrValue::reversed)
}

fn has_at_end(
    whole: IndexableVal,
    part: IndexableVal,
    in_text: fn(&str, &str) -> bool,
    from_that_end: fn(ArrValue) -> ArrValue,
) -> Result<bool> {
    match (whole, part) {
        (IndexableVal::Str(whole), IndexableVal::Str(part)) => Ok(in_text(&whole, &part)),
        (IndexableVal::Arr(whole), IndexableVal::Arr(part)) => Ok(whole.len() >= part.len()
            && all_same(from_that_end(whole).iter().zip(from_that_end(part).iter()))?),
        _ => Err(plain!("both arguments must be strings, or both arrays")),
    }
}

#[builtin]
fn equals(x: Val, y: Val) -> Result<bool> {
    same(&x, &y)
}

#[builtin]
fn primitive_equals(x: Val, y: Val) -> Result<bool> {
    Ok(val::primitive_equals(&x, &y)? && same(&x, &y)?)
}

fn positions(items: &ArrValue, wanted: &Val) -> impl Iterator<Item = Result<u32>> {
    let test = |(index, item): (u32, Result<Val>)| Ok(same(&item?, wanted)?.then_some(index));
    (0..).zip(items.iter()).map(test).filter_map(Result::transpose)
}

#[builtin]
fn member(arr: IndexableVal, x: Val) -> Result<bool> {
    match arr {
        IndexableVal::Str(text) => Ok(text.contains(IStr::from_untyped(x)?.as_str())),
        IndexableVal::Arr(items) => contains(items, x),
    }
}

#[builtin]
fn contains(arr: ArrValue, elem: Val) -> Result<bool> {
    Ok(positions(&arr, &elem).next().transpose()?.is_some())
}

#[builtin]
fn count(arr: ArrValue, x: Val) -> Result<usize> {
    Ok(find(x, arr)?.len())
}

#[builtin]
fn find(value: Val, arr: ArrValue) -> Result<Vec<u32>> {
    positions(&arr, &value).collect()
}

#[builtin]
fn remove(arr: ArrValue, elem: Val) -> Result<ArrValue> {
    let first = positions(&arr, &elem).next().transpose()?;
    Ok((0..).zip(arr.iter_lazy()).filter(|(index, _)| Some(*index) != first).map(|(_, item)| item).collect())
}

fn key_of(item: &Thunk<Val>, key: Option<&KeyFunction>) -> Result<Val> {
    key.map_or_else(|| item.evaluate(), |key| key.call(item.clone()))
}

#[builtin]
fn uniq(arr: IndexableVal, keyF: Option<KeyFunction>) -> Result<ArrValue> {
    let items = arr.to_array();
    if items.len() < 2 {
        return Ok(items);
    }
    let mut kept = Vec::new();
    let mut last = None;
    for item in items.iter_lazy() {
        let key = key_of(&item, keyF.as_ref())?;
        if !last.as_ref().map_or(Ok(false), |last| same(last, &key))? {
            kept.push(item);
        }
        last = Some(key);
    }
    Ok(kept.into())
}

#[builtin]
fn set(arr: ArrValue, keyF: Option<Val>) -> Result<ArrValue> {
    let order = keyF.clone().map(FromUntyped::from_untyped).transpose()?.unwrap_or_default();
    let sorted = jrsonnet_stdlib::builtin_sort(arr, order)?;
    uniq(IndexableVal::Arr(sorted), keyF.map(KeyFunction::from_untyped).transpose()?)
}

/// Scans from the front. People pass unsorted arrays, on which a binary search answers differently.
#[builtin]
fn set_member(x: Thunk<Val>, arr: IndexableVal, keyF: Option<KeyFunction>) -> Result<bool> {
    if arr.is_empty() {
        return Ok(false);
    }
    let wanted = key_of(&x, keyF.as_ref())?;
    for item in arr.to_array().iter_lazy() {
        let key = key_of(&item, keyF.as_ref())?;
        if same(&wanted, &key)? {
            return Ok(true);
        }
        if Val::try_cmp(&wanted, &key)?.is_lt() {
            break;
        }
    }
    Ok(false)
}

#[builtin]
fn set_union(a: IndexableVal, b: IndexableVal, keyF: Option<KeyFunction>) -> Result<Val> {
    merge(a, b, keyF.as_ref(), |_| true)
}

#[builtin]
fn set_inter(a: IndexableVal, b: IndexableVal, keyF: Option<KeyFunction>) -> Result<Val> {
    merge(a, b, keyF.as_ref(), Ordering::is_eq)
}

#[builtin]
fn set_diff(a: IndexableVal, b: IndexableVal, keyF: Option<KeyFunction>) -> Result<Val> {
    merge(a, b, keyF.as_ref(), Ordering::is_lt)
}

/// Walks two sets in step. `keep` is told whether an element is only in `a` (less), in both, or only
/// in `b` (greater). Equal keys need no order, and a string is the set of its characters.
fn merge(
    a: IndexableVal,
    b: IndexableVal,
    key: Option<&KeyFunction>,
    keep: fn(Ordering) -> bool,
) -> Result<Val> {
    let [is_a_text, is_b_text] = [&a, &b].map(|set| matches!(set, IndexableVal::Str(_)));
    let a = a.to_array();
    let b = b.to_array();
    let mut a = a.iter_lazy().peekable();
    let mut b = b.iter_lazy().peekable();
    let mut kept = Vec::new();
    while let Some(left) = a.peek()
        && let Some(right) = b.peek()
    {
        let left = key_of(left, key)?;
        let right = key_of(right, key)?;
        let side = if same(&left, &right)? { Ordering::Equal } else { Val::try_cmp(&left, &right)? };
        let left = a.next_if(|_| side.is_le());
        let right = b.next_if(|_| side.is_ge());
        if keep(side) {
            kept.extend(left.or(right));
        }
    }
    let (side, rest, is_text) =
        if a.peek().is_some() { (Ordering::Less, a, is_a_text) } else { (Ordering::Greater, b, is_b_text) };
    match (keep(side), is_text) {
        (false, _) => Ok(Val::arr(kept)),
        (true, false) => Ok(Val::Arr(kept.into_iter().chain(rest).collect())),
        // Go adds what is left with `+`, which makes a string of the whole.
        (true, true) => rest
            .chain([Thunk::evaluated(Val::string(""))])
            .try_fold(Val::arr(kept), |sum, c| add(sum, c.evaluate()?)),
    }
}
