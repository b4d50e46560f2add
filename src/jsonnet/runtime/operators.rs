//! The operators for which jrsonnet gives another result than go-jsonnet 0.22.

use jrsonnet_evaluator::val::StrValue;
use jrsonnet_evaluator::{IStr, ObjValue, Result, Thunk, Val};

use super::sequences::{characters, join};
use crate::jsonnet::cause::{Cause, a, plain};
use crate::jsonnet::secrecy;
use crate::jsonnet::stdlib::{modulo, same, to_string};
use crate::jsonnet::syntax::Operator;

pub fn add(left: Val, right: Val) -> Result<Val> {
    Ok(match (left, right) {
        (Val::Obj(left), Val::Obj(right)) => {
            let sum = right.extend_from(left.clone());
            secrecy::derive(&sum, &[&left, &right]);
            Val::Obj(sum)
        }
        (Val::Str(left), Val::Str(right)) => Val::Str(StrValue::concat(left, right)),
        (Val::Str(left), right) => Val::Str(StrValue::concat(left, to_string(right)?.into())),
        (left, Val::Str(right)) => Val::Str(StrValue::concat(to_string(left)?.into(), right)),
        (Val::Num(left), Val::Num(right)) => Val::try_num(left.get() + right.get())?,
        (Val::Arr(left), Val::Arr(right)) => Val::Arr(join(left, right)?),
        (left, right) => return Err(Cause::wrong_operands("+", left.value_type(), right.value_type()).into()),
    })
}

pub fn binary(operator: Operator, left: Val, right: Val) -> Result<Val> {
    match (operator, &left, &right) {
        (Operator::Equal | Operator::Unequal, ..) => {
            Ok(Val::Bool(same(&left, &right)? == (operator == Operator::Equal)))
        }
        (Operator::Modulo, ..) => modulo(left, right),
        (Operator::Multiply, Val::Num(a), Val::Num(b)) => Ok(Val::try_num(a.get() * b.get())?),
        (Operator::Multiply, Val::Str(text), Val::Num(times))
        | (Operator::Multiply, Val::Num(times), Val::Str(text)) => {
            if text.len() as f64 * times.get() >= isize::MAX as f64 {
                return Err(plain!("the string is too long"));
            }
            Ok(Val::string(text.into_flat().repeat(times.get() as usize)))
        }
        (Operator::ShiftLeft, Val::Num(_), Val::Num(by)) if by.get() < 0.0 => {
            Err(plain!("a shift cannot be negative"))
        }
        (Operator::ShiftLeft, Val::Num(bits), Val::Num(by)) => {
            Ok(Val::try_num((bits.truncate_for_bitwise()? << (by.truncate_for_bitwise()? % 64)) as f64)?)
        }
        _ => Err(Cause::wrong_operands(operator.symbol(), left.value_type(), right.value_type()).into()),
    }
}

pub fn complement(value: &Val) -> Result<Val> {
    let number = value.as_num().ok_or_else(|| plain!("`~` cannot take {}", a(value.value_type())))?;
    // Go on amd64 takes a number that is too large for the lowest integer.
    let bits = if number < i64::MAX as f64 { number as i64 } else { i64::MIN };
    Ok(Val::try_num(!bits as f64)?)
}

pub fn field(object: &ObjValue, name: &IStr, is_computed: bool) -> Result<Val> {
    secrecy::read(object, name.clone())?.ok_or_else(|| Cause::not_in(object, name, is_computed).into())
}

/// A fraction is dropped. The bounds are checked here, since not all of jrsonnet's arrays check them.
pub fn index(target: &Val, index: &Val) -> Result<Val> {
    let outside = |at: f64, length: usize| {
        let public = format!("the index is outside {}", a(target.value_type()));
        Cause::revealing(
            format!("index {at} is outside {} of length {length}", a(target.value_type())),
            Some(public),
        )
    };
    match (target, index) {
        (Val::Obj(object), Val::Str(name)) => field(object, &name.into_flat(), true),
        (Val::Arr(items), Val::Num(at)) => {
            let inside = Some(at.get()).filter(|at| *at > -1.0 && *at < items.len().into());
            let item = inside.map(|at| items.get(at as u32)).transpose()?.flatten();
            item.ok_or_else(|| outside(at.get(), items.len() as usize).into())
        }
        (Val::Str(text), Val::Num(at)) => {
            let text = characters(text);
            let found = if at.get() > -1.0 { text.get(at.get() as usize).copied() } else { None };
            found.map(Val::string).ok_or_else(|| outside(at.get(), text.len()).into())
        }
        _ => Err(plain!("cannot index {} with {}", a(target.value_type()), a(index.value_type()))),
    }
}

/// Go walks from `start` in fractions too, and drops the fraction of each position.
pub fn slice(target: Val, start: Val, end: Val, step: Val) -> Result<Val> {
    let number = |bound: Val| match bound {
        Val::Null => Ok(None),
        Val::Num(number) => Ok(Some(number.get())),
        other => Err(plain!("a slice's bounds must be numbers, not {}", a(other.value_type()))),
    };
    let start = number(start)?;
    let end = number(end)?;
    let step = number(step)?.unwrap_or(1.0);
    if step <= 0.0 {
        return Err(plain!("a slice's step must be above 0"));
    }
    let bounds = |length: f64| {
        let from_end = |bound: f64| if bound < 0.0 { (length + bound).max(0.0) } else { bound.min(length) };
        (start.map_or(0.0, from_end), end.map_or(length, from_end))
    };
    let positions = |length: f64| {
        let (start, end) = bounds(length);
        if (end - start) / step > u32::MAX.into() {
            return Err(plain!("the slice is too long"));
        }
        let all = std::iter::successors(Some(start), move |at| Some(at + step));
        Ok(all.take_while(move |at| *at < end).map(|at| at as u32))
    };
    match target {
        Val::Str(text) => {
            let text = characters(&text);
            Ok(Val::string(String::from_iter(positions(text.len() as f64)?.map(|at| text[at as usize]))))
        }
        Val::Arr(items) => {
            let (start, end) = bounds(items.len().into());
            // A view costs nothing, which matters to code that recurses on `items[1:]`.
            if step == 1.0 && start.fract() == 0.0 && end <= i32::MAX.into() {
                return Ok(Val::Arr(items.slice(Some(start as i32), Some(end.ceil() as i32), None)));
            }
            let picked = positions(items.len().into())?.filter_map(|at| items.get_lazy(at));
            Ok(Val::arr(picked.collect::<Vec<Thunk<Val>>>()))
        }
        other => Err(plain!("only an array or a string can be sliced, not {}", a(other.value_type()))),
    }
}
