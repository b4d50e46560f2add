//! Keeps reading cheap in arrays and strings that were built with `+`.

use std::cell::RefCell;
use std::rc::Rc;

use jrsonnet_evaluator::val::{ArrValue, ArrayLike, StrValue};
use jrsonnet_evaluator::{Result, Thunk, Val};
use jrsonnet_gcmodule::Trace;

use crate::jsonnet::cause::plain;

#[derive(Debug, Trace)]
struct Joined {
    left: ArrValue,
    right: ArrValue,
    split: u32,
    length: u32,
}

impl ArrayLike for Joined {
    fn len(&self) -> u32 {
        self.length
    }

    fn get(&self, index: u32) -> Result<Option<Val>> {
        if index < self.split { self.left.get(index) } else { self.right.get(index - self.split) }
    }

    fn get_lazy(&self, index: u32) -> Option<Thunk<Val>> {
        if index < self.split { self.left.get_lazy(index) } else { self.right.get_lazy(index - self.split) }
    }
}

/// Joins two arrays. Parts of like length are paired as the digits of a counter carry, so that a fold gives a
/// shallow tree.
pub fn join(mut left: ArrValue, mut right: ArrValue) -> Result<ArrValue> {
    if left.is_empty() || right.is_empty() {
        return Ok(if left.is_empty() { right } else { left });
    }
    left.len().checked_add(right.len()).ok_or_else(|| plain!("the array is too long"))?;
    let pair = |left: ArrValue, right: ArrValue| {
        ArrValue::new(Joined { split: left.len(), length: left.len() + right.len(), left, right })
    };
    if left.len() >= right.len() {
        while let Some(joined) = left.as_any().downcast_ref::<Joined>()
            && joined.right.len() / 2 < right.len()
        {
            right = pair(joined.right.clone(), right);
            left = joined.left.clone();
        }
    } else {
        while let Some(joined) = right.as_any().downcast_ref::<Joined>()
            && joined.left.len() / 2 < left.len()
        {
            left = pair(left, joined.left.clone());
            right = joined.right.clone();
        }
    }
    Ok(pair(left, right))
}

/// Gives a string's characters. Those of the last long string are cached, since a loop asks for them once for
/// each character.
pub fn characters(text: &StrValue) -> Rc<[char]> {
    const LONG: usize = 64;
    thread_local! {
        static LAST: RefCell<Option<(StrValue, Rc<[char]>)>> = const { RefCell::new(None) };
    }
    let decode = || text.into_flat().chars().collect();
    if text.len() < LONG {
        return decode();
    }
    LAST.with_borrow_mut(|last| {
        last.take_if(|(known, _)| match (&*known, text) {
            (StrValue::Flat(known), StrValue::Flat(text)) => known != text,
            (StrValue::Tree(known), StrValue::Tree(text)) => !Rc::ptr_eq(known, text),
            _ => true,
        });
        last.get_or_insert_with(|| (text.clone(), decode())).1.clone()
    })
}
