//! What differs within a changed line.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

/// After this the result stays correct but may mark more than has changed.
const SEARCH_TIME: Duration = Duration::from_millis(50);
/// A line of more bytes is shown only around its changes.
pub const LONG_LINE: usize = 500;
const CONTEXT: usize = 40;

/// Where each word, and each other character, starts; and then the end.
fn boundaries(line: &str) -> Vec<usize> {
    let mut in_word = false;
    let starts = line
        .char_indices()
        .filter(|(_, c)| !(std::mem::replace(&mut in_word, c.is_alphanumeric()) && in_word));
    starts.map(|(at, _)| at).chain([line.len()]).collect()
}

/// Each change, as its bytes in the old line and in the new one.
pub fn changes(old: &str, new: &str) -> Vec<[Range<usize>; 2]> {
    let [before, after] = [old, new].map(boundaries);
    let words =
        |line, ends: &[usize]| Vec::from_iter(ends.windows(2).map(|pair| str::get(line, pair[0]..pair[1])));
    let deadline = Some(Instant::now() + SEARCH_TIME);
    let edits = similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        &words(old, &before),
        &words(new, &after),
        deadline,
    );
    let changed = edits.iter().map(|edit| edit.as_tag_tuple()).filter(|(tag, ..)| *tag != DiffTag::Equal);
    changed.map(|(_, a, b)| [before[a.start]..before[a.end], after[b.start]..after[b.end]]).collect()
}

fn excerpt(line: &str, part: &Range<usize>) -> String {
    let start = line.floor_char_boundary(part.start.saturating_sub(CONTEXT));
    let end = line.ceil_char_boundary(part.end + CONTEXT);
    let rest = if end < line.len() { "…" } else { "" };
    // The line's own start says which field it is.
    match line.floor_char_boundary(CONTEXT) {
        head if head < start => format!("{}…{}{rest}", &line[..head], &line[start..end]),
        _ => format!("{}{rest}", &line[..end]),
    }
}

/// For two long lines, a pair of excerpts around each group of changes. `None` if those would not be shorter,
/// and the lines differ early enough to be told apart when they are clipped.
pub fn excerpts(old: &str, new: &str) -> Option<Vec<[String; 2]>> {
    if old.len().min(new.len()) <= LONG_LINE {
        return None;
    }
    let mut groups: Vec<[Range<usize>; 2]> = Vec::new();
    for [before, after] in changes(old, new) {
        match groups.last_mut().filter(|[last, _]| before.start <= last.end + 2 * CONTEXT) {
            Some([a, b]) => (a.end, b.end) = (before.end, after.end),
            None => groups.push([before, after]),
        }
    }
    let pairs =
        Vec::from_iter(groups.iter().map(|[before, after]| [excerpt(old, before), excerpt(new, after)]));
    let is_shorter = pairs.iter().flatten().map(String::len).sum::<usize>() < old.len().max(new.len());
    (is_shorter || groups.first().is_some_and(|[before, _]| before.start > LONG_LINE)).then_some(pairs)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lines_that_start_alike_are_shown_from_where_they_differ() {
        let [old, new] = ["a", "b"].map(|tail| "same ".repeat(140) + &tail.repeat(2000));
        let [[old, new]] = &excerpts(&old, &new).unwrap()[..] else { panic!("one change") };
        assert!(old[..200].contains("aaa") && new[..200].contains("bbb"));
    }

    #[test]
    fn a_change_of_formatting_alone_shows() {
        let old = format!("board: [{}]", "{\"ü\":1},".repeat(200));
        let [pair] = &excerpts(&old, &old.replace(",]", ", ]")).unwrap()[..] else { panic!("one change") };
        assert!(
            pair[0].starts_with("board: ")
                && pair[0].ends_with("},]")
                && pair[1].ends_with("}, ]")
                && pair[1].len() < 100
        );
    }

    proptest! {
        #![proptest_config(crate::base::seeded::cases(200))]

        #[test]
        fn the_changes_turn_one_line_into_the_other(old in "[abü ,]{0,30}", new in "[abü ,]{0,30}") {
            let mut line = old.clone();
            changes(&old, &new).into_iter().rev().for_each(|[before, after]| line.replace_range(before, &new[after]));
            prop_assert_eq!(line, new);
        }
    }
}
