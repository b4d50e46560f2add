//! A unified diff of two objects as YAML.

use std::ops::Range;
use std::time::{Duration, Instant};

use serde_json::Value;
use similar::{Algorithm, DiffOp, DiffTag};

use super::words;
use crate::base::diagnostic::clip;
use crate::format::yaml;

/// How many unchanged lines are usually shown around a change.
pub const CONTEXT_LINES: usize = 3;
/// After this time the diff stays correct, but may not be the shortest.
const SEARCH_TIME: Duration = Duration::from_millis(300);

/// The hunks, as lines that start with `@`, `-`, `+` or a space. Each has `context` unchanged lines at its ends.
pub fn hunks(before: &Value, after: &Value, context: usize) -> Vec<String> {
    let old_text = yaml_text(before);
    let new_text = yaml_text(after);
    let old_lines = Vec::from_iter(old_text.lines());
    let new_lines = Vec::from_iter(new_text.lines());
    let deadline = Some(Instant::now() + SEARCH_TIME);
    let edits = similar::capture_diff_slices_deadline(Algorithm::Patience, &old_lines, &new_lines, deadline);
    let mut out = Vec::new();
    for hunk in similar::group_diff_ops(edits, context) {
        let old_extent = extent(&hunk, DiffOp::old_range);
        let new_extent = extent(&hunk, DiffOp::new_range);
        out.push(format!("@@ -{old_extent} +{new_extent} @@"));
        for edit in &hunk {
            let (tag, old_range, new_range) = edit.as_tag_tuple();
            if tag == DiffTag::Equal {
                for line in &old_lines[old_range] {
                    out.push(format!(" {}", clip(line, words::LONG_LINE)));
                }
            } else {
                add_changed(&mut out, &old_lines[old_range], &new_lines[new_range]);
            }
        }
    }
    out
}

/// The start and length of one side of a hunk, for its header. similar's own header needs a feature that is
/// slow to build.
fn extent(hunk: &[DiffOp], side: fn(&DiffOp) -> Range<usize>) -> String {
    let start = hunk.first().map_or(0, |edit| side(edit).start);
    match hunk.iter().map(|edit| side(edit).len()).sum() {
        0 => format!("{start},0"),
        1 => format!("{}", start + 1),
        count => format!("{},{count}", start + 1),
    }
}

/// Adds the removed lines `before`, and then the added lines `after`.
/// A long line that has changed a little is cut down to its changes, each shown as a removed and an added line.
fn add_changed(out: &mut Vec<String>, before: &[&str], after: &[&str]) {
    let mut added = Vec::new();
    for index in 0..before.len().max(after.len()) {
        let old = before.get(index);
        let new = after.get(index);
        if let Some(old) = old
            && let Some(new) = new
            && let Some(excerpts) = words::excerpts(old, new)
        {
            out.append(&mut added);
            for excerpt in excerpts {
                out.push(format!("-{}", excerpt.old));
                out.push(format!("+{}", excerpt.new));
            }
        } else {
            out.extend(old.map(|line| format!("-{line}")));
            added.extend(new.map(|line| format!("+{line}")));
        }
    }
    out.append(&mut added);
}

/// One side of a diff as YAML. An absent object has no lines.
fn yaml_text(object: &Value) -> String {
    if object.is_null() { String::new() } else { yaml::write_for_diff(object) }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    fn a_changed_line_of_an_embedded_file_stands_alone(
        #[values("\n", " \n", "\r\n", "\t🙂\n")] ending: &str,
    ) {
        let file = |changed: usize| {
            (0..50).map(|n| format!("line {}{ending}", if n == changed { 99 } else { n })).collect::<String>()
        };
        let lines = hunks(&json!({"file": file(50)}), &json!({"file": file(20)}), CONTEXT_LINES);
        let changed: Vec<_> =
            lines.iter().filter(|line| line.starts_with(['-', '+'])).map(|line| &line[..10]).collect();
        assert_eq!(changed, ["-  line 20", "+  line 99"]);
    }

    #[rstest]
    #[case("a\nb", "a\nb\n")]
    #[case("a\nb\n", "a\nb\n\n")]
    #[case("a\r\nb\n", "a\nb\n")]
    #[case("a \nb\n", "a\nb\n")]
    fn invisible_differences_show(#[case] before: &str, #[case] after: &str) {
        assert!(!hunks(&json!({"file": before}), &json!({"file": after}), CONTEXT_LINES).is_empty());
    }

    #[rstest]
    #[case(json!(null), 3, "@@ -0,0 +1,3 @@|+a: 1|+b: 2|+c: 3")]
    #[case(json!({"a": 0, "b": 2}), 1, "@@ -1,2 +1,3 @@|-a: 0|+a: 1| b: 2|+c: 3")]
    #[case(json!({"a": 0, "b": 2}), 0, "@@ -1 +1 @@|-a: 0|+a: 1|@@ -2,0 +3 @@|+c: 3")]
    fn a_header_counts_the_lines_below_it(#[case] before: Value, #[case] context: usize, #[case] diff: &str) {
        assert_eq!(hunks(&before, &json!({"a": 1, "b": 2, "c": 3}), context).join("|"), diff);
    }
}
