//! A unified diff of two objects as YAML.

use std::time::{Duration, Instant};

use serde_json::Value;
use similar::{Algorithm, ChangeTag, DiffOp};

use crate::format::yaml;

const CONTEXT_LINES: usize = 3;
/// After this the diff stays correct but may stop being the shortest.
const SEARCH_TIME: Duration = Duration::from_millis(300);

/// The hunks, as lines that start with `@`, `-`, `+` or a space.
pub fn hunks(before: &Value, after: &Value) -> Vec<String> {
    let (before, after) = (lines(before), lines(after));
    let (old, new): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
    let edits = similar::capture_diff_slices_deadline(
        Algorithm::Patience,
        &old,
        &new,
        Some(Instant::now() + SEARCH_TIME),
    );
    let mut out = Vec::new();
    for hunk in similar::group_diff_ops(edits, CONTEXT_LINES) {
        out.push(similar::udiff::UnifiedHunkHeader::new(&hunk).to_string());
        for change in hunk.iter().flat_map(|edit: &DiffOp| edit.iter_changes(&old, &new)) {
            let sign = match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            out.push(format!("{sign}{}", change.value()));
        }
    }
    out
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
        let lines = hunks(&json!({"file": file(50)}), &json!({"file": file(20)}));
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
        assert!(!hunks(&json!({"file": before}), &json!({"file": after})).is_empty());
    }
}
