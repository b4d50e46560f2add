//! A unified diff of two objects as YAML.

use std::ops::Range;
use std::time::{Duration, Instant};

use serde_json::Value;
use similar::{Algorithm, DiffOp, DiffTag};

use super::words;
use crate::base::diagnostic::clip;
use crate::format::yaml;

pub const CONTEXT_LINES: usize = 3;
/// After this the diff stays correct but may stop being the shortest.
const SEARCH_TIME: Duration = Duration::from_millis(300);

/// The hunks, as lines that start with `@`, `-`, `+` or a space. Each has `context` unchanged lines at its ends.
pub fn hunks(before: &Value, after: &Value, context: usize) -> Vec<String> {
    let (before, after) = (lines(before), lines(after));
    let (old, new): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
    let edits = similar::capture_diff_slices_deadline(
        Algorithm::Patience,
        &old,
        &new,
        Some(Instant::now() + SEARCH_TIME),
    );
    let mut out = Vec::new();
    for hunk in similar::group_diff_ops(edits, context) {
        out.push(format!(
            "@@ -{} +{} @@",
            extent(&hunk, DiffOp::old_range),
            extent(&hunk, DiffOp::new_range)
        ));
        for edit in &hunk {
            let (tag, before, after) = edit.as_tag_tuple();
            let (before, after) = (&old[before], &new[after]);
            if tag == DiffTag::Equal {
                out.extend(before.iter().map(|line| format!(" {}", clip(line, words::LONG_LINE))));
            } else {
                add_changed(&mut out, before, after);
            }
        }
    }
    out
}

/// One side of a hunk's header. similar's own comes with a feature that is dear to build.
fn extent(hunk: &[DiffOp], side: fn(&DiffOp) -> Range<usize>) -> String {
    let start = hunk.first().map_or(0, |edit| side(edit).start);
    match hunk.iter().map(|edit| side(edit).len()).sum() {
        0 => format!("{start},0"),
        1 => format!("{}", start + 1),
        count => format!("{},{count}", start + 1),
    }
}

/// Long lines that have changed a little are cut down to that.
fn add_changed(out: &mut Vec<String>, before: &[&str], after: &[&str]) {
    let mut added = Vec::new();
    for index in 0..before.len().max(after.len()) {
        let (old, new) = (before.get(index), after.get(index));
        match old.zip(new).and_then(|(old, new)| words::excerpts(old, new)) {
            Some(pairs) => {
                out.append(&mut added);
                out.extend(pairs.iter().flat_map(|[old, new]| [format!("-{old}"), format!("+{new}")]));
            }
            None => {
                out.extend(old.map(|line| format!("-{line}")));
                added.extend(new.map(|line| format!("+{line}")));
            }
        }
    }
    out.append(&mut added);
}

fn lines(object: &Value) -> String {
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
