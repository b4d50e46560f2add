//! Finds the words that differ within a changed line.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

/// After this time the result stays correct, but may mark more than has changed.
const SEARCH_TIME: Duration = Duration::from_millis(50);
/// A line with more bytes than this is shown only around its changes.
pub const LONG_LINE: usize = 500;
/// How many bytes an excerpt shows on each side of a change.
const CONTEXT: usize = 40;

/// One change within a line, as a range of bytes in the old line and in the new one.
pub struct WordChange {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// The parts of the old line and of the new one around the same changes.
pub struct Excerpt {
    pub old: String,
    pub new: String,
}

/// The offset at which each word and each other character starts, and then the length of the line.
fn boundaries(line: &str) -> Vec<usize> {
    let mut boundaries = Vec::new();
    let mut was_in_word = false;
    for (offset, character) in line.char_indices() {
        let is_in_word = character.is_alphanumeric();
        if !(was_in_word && is_in_word) {
            boundaries.push(offset);
        }
        was_in_word = is_in_word;
    }
    boundaries.push(line.len());
    boundaries
}

fn split_at_boundaries<'a>(line: &'a str, boundaries: &[usize]) -> Vec<&'a str> {
    boundaries.windows(2).map(|pair| &line[pair[0]..pair[1]]).collect()
}

/// The changes, word by word, that turn the line `old` into `new`.
pub fn changes(old: &str, new: &str) -> Vec<WordChange> {
    let old_boundaries = boundaries(old);
    let new_boundaries = boundaries(new);
    let deadline = Some(Instant::now() + SEARCH_TIME);
    let old_words = split_at_boundaries(old, &old_boundaries);
    let new_words = split_at_boundaries(new, &new_boundaries);
    let mut changes = Vec::new();
    for edit in similar::capture_diff_slices_deadline(Algorithm::Myers, &old_words, &new_words, deadline) {
        let (tag, old_range, new_range) = edit.as_tag_tuple();
        if tag != DiffTag::Equal {
            changes.push(WordChange {
                old: old_boundaries[old_range.start]..old_boundaries[old_range.end],
                new: new_boundaries[new_range.start]..new_boundaries[new_range.end],
            });
        }
    }
    changes
}

/// Joins the changes that are so close that their excerpts would touch.
fn join_close_changes(changes: Vec<WordChange>) -> Vec<WordChange> {
    let mut joined: Vec<WordChange> = Vec::new();
    for change in changes {
        match joined.last_mut() {
            Some(last) if change.old.start <= last.old.end + 2 * CONTEXT => {
                last.old.end = change.old.end;
                last.new.end = change.new.end;
            }
            _ => joined.push(change),
        }
    }
    joined
}

/// Cuts `line` down to `part` and its context. The line's start is kept too, since it says which field this is.
fn cut_around(line: &str, part: &Range<usize>) -> String {
    let head_end = line.floor_char_boundary(CONTEXT);
    let start = line.floor_char_boundary(part.start.saturating_sub(CONTEXT));
    let end = line.ceil_char_boundary(part.end + CONTEXT);
    let rest = if end < line.len() { "…" } else { "" };
    if head_end < start {
        format!("{}…{}{rest}", &line[..head_end], &line[start..end])
    } else {
        format!("{}{rest}", &line[..end])
    }
}

/// Cuts two long lines down to an excerpt around each group of changes.
///
/// Gives `None` if either line is short. It also gives `None` if the excerpts would not be shorter than the lines,
/// and the lines differ early enough to be told apart when they are clipped.
pub fn excerpts(old: &str, new: &str) -> Option<Vec<Excerpt>> {
    if old.len().min(new.len()) <= LONG_LINE {
        return None;
    }
    let groups = join_close_changes(changes(old, new));
    let mut excerpts = Vec::new();
    for group in &groups {
        excerpts.push(Excerpt { old: cut_around(old, &group.old), new: cut_around(new, &group.new) });
    }
    let size: usize = excerpts.iter().map(|excerpt| excerpt.old.len() + excerpt.new.len()).sum();
    let is_shorter = size < old.len().max(new.len());
    let differs_late = groups.first().is_some_and(|first| first.old.start > LONG_LINE);
    if is_shorter || differs_late { Some(excerpts) } else { None }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lines_that_start_alike_are_shown_from_where_they_differ() {
        let line = |tail: &str| "same ".repeat(140) + &tail.repeat(2000);
        let [excerpt] = &excerpts(&line("a"), &line("b")).unwrap()[..] else { panic!("one change") };
        assert!(excerpt.old[..200].contains("aaa"));
        assert!(excerpt.new[..200].contains("bbb"));
    }

    #[test]
    fn a_change_of_formatting_alone_shows() {
        let old = format!("board: [{}]", "{\"ü\":1},".repeat(200));
        let new = old.replace(",]", ", ]");
        let [excerpt] = &excerpts(&old, &new).unwrap()[..] else { panic!("one change") };
        assert!(excerpt.old.starts_with("board: "));
        assert!(excerpt.old.ends_with("},]"));
        assert!(excerpt.new.ends_with("}, ]"));
        assert!(excerpt.new.len() < 100);
    }

    proptest! {
        #![proptest_config(crate::base::seeded::cases(200))]

        #[test]
        fn the_changes_turn_one_line_into_the_other(old in "[abü ,]{0,30}", new in "[abü ,]{0,30}") {
            let mut line = old.clone();
            for change in changes(&old, &new).into_iter().rev() {
                line.replace_range(change.old, &new[change.new]);
            }
            prop_assert_eq!(line, new);
        }
    }
}
