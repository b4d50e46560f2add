//! Finds the live value of a generated entry in a list of strings, such as `args`, where it may have moved.

use serde_json::Value;

use super::pattern::{LiveValues, Pattern};
use crate::format::json::entries;

/// One list, in each of its versions.
pub struct ListVersions<'a> {
    pub rendered: &'a [Value],
    pub other_renderings: Vec<&'a Value>,
    pub live: &'a [Value],
}

impl ListVersions<'_> {
    /// The live entry that stands where the rendered one at `index` does, counted from the last fixed entry before it.
    pub fn live_entry_in_place(&self, index: usize) -> Option<&Value> {
        let is_fixed =
            |entry: &Value| self.other_renderings.iter().all(|other| entries(other).contains(entry));
        let position = match self.rendered.get(..index)?.iter().rposition(is_fixed) {
            Some(fixed) => {
                let flag = &self.rendered[fixed];
                let repeats = self.rendered[..fixed].iter().filter(|entry| *entry == flag).count();
                let mut positions = (0..self.live.len()).filter(|at| self.live[*at] == *flag);
                positions.nth(repeats)? + index - fixed
            }
            None => index,
        };
        self.live.get(position).filter(|entry| !self.rendered.contains(entry))
    }

    /// Looks among the live entries that the rendering lacks.
    pub fn find_elsewhere(&self, pattern: &Pattern) -> LiveValues {
        let others = self.live.iter().filter(|entry| !self.rendered.contains(entry));
        let mut others = others.filter_map(Value::as_str);
        match pattern.only_token() {
            // Nothing but its place marks a bare value.
            Some(token) => LiveValues {
                has_unmatched_lines: others.any(|entry| entry.len() == token.text.len()),
                ..LiveValues::default()
            },
            None => pattern.find_in(&Vec::from_iter(others).join("\n")),
        }
    }
}
