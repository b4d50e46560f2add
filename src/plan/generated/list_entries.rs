//! Finds the live value of a generated entry in a list of strings, such as `args`, where the entry may have moved.

use serde_json::Value;

use super::pattern::{LiveValues, Pattern};
use crate::format::field_path::{FieldPath, Segment};
use crate::format::json::entries;

/// A generated entry of a list, with each version of that list.
pub struct ListEntry<'a> {
    /// The position of the entry in the rendered list.
    index: usize,
    rendered_list: &'a [Value],
    /// The same list in the other renderings.
    other_lists: Vec<&'a Value>,
    live_list: &'a [Value],
}

impl<'a> ListEntry<'a> {
    /// Gives the entry at `path` in `object`.
    /// Gives `None` if `path` does not end in an index, or `live` lacks the list.
    pub fn at(path: &FieldPath, object: &'a Value, others: &[&'a Value], live: &'a Value) -> Option<Self> {
        let (Segment::Index(index), parents) = path.0.split_last()? else { return None };
        let list_path = FieldPath(parents.into());
        Some(Self {
            index: *index,
            rendered_list: entries(list_path.lookup(object)?),
            other_lists: others.iter().filter_map(|other| list_path.counterpart(object, other)).collect(),
            live_list: entries(list_path.counterpart(object, live)?),
        })
    }

    /// Gives the live entry that stands where this entry does, unless the rendered list has that live entry too.
    pub fn live_entry_in_place(&self) -> Option<&'a Value> {
        let entry = self.live_list.get(self.live_index()?)?;
        if self.rendered_list.contains(entry) { None } else { Some(entry) }
    }

    /// Gives the position that this entry has in the live list, counted from the last fixed entry before it,
    /// such as its flag.
    fn live_index(&self) -> Option<usize> {
        let is_fixed = |entry: &Value| self.other_lists.iter().all(|other| entries(other).contains(entry));
        let preceding = self.rendered_list.get(..self.index)?;
        let Some(flag_index) = preceding.iter().rposition(is_fixed) else { return Some(self.index) };

        let flag = &preceding[flag_index];
        let repeats_before = preceding[..flag_index].iter().filter(|entry| *entry == flag).count();
        let mut live_flag_indexes = (0..self.live_list.len()).filter(|index| self.live_list[*index] == *flag);
        let live_flag_index = live_flag_indexes.nth(repeats_before)?;
        Some(live_flag_index + self.index - flag_index)
    }

    /// Looks for the values of the entry's `pattern` among the live entries that the rendered list lacks.
    pub fn find_in_other_live_entries(&self, pattern: &Pattern) -> LiveValues {
        let live_only = self.live_list.iter().filter(|entry| !self.rendered_list.contains(entry));
        let live_only = Vec::from_iter(live_only.filter_map(Value::as_str));
        let Some(token) = pattern.only_token() else { return pattern.find_in(&live_only.join("\n")) };
        // An entry that is nothing but a token can be recognised only by its position.
        let may_have_moved = live_only.iter().any(|entry| entry.len() == token.text.len());
        LiveValues { has_unmatched_lines: may_have_moved, ..LiveValues::default() }
    }
}
