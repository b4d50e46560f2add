//! Finds which live line belongs to which rendered line where several lines look alike, as the `password:` of
//! each user does.
//!
//! A text is given as one key for each line. Lines that look alike have the same key.

use std::collections::HashMap;

/// The position of a rendered line, and the position of the live line that belongs to it.
#[derive(Clone, Copy)]
pub struct LinePair {
    pub rendered: usize,
    pub live: usize,
}

/// One of the lines that look alike, with the nearest line on either side that neither text repeats.
struct Occurrence<'a> {
    position: usize,
    before: Option<&'a str>,
    after: Option<&'a str>,
}

impl Occurrence<'_> {
    fn shares_both_neighbours(&self, other: &Occurrence) -> bool {
        self.before == other.before && self.after == other.after
    }

    fn shares_a_neighbour(&self, other: &Occurrence) -> bool {
        let shares_before = self.before.is_some() && self.before == other.before;
        let shares_after = self.after.is_some() && self.after == other.after;
        shares_before || shares_after
    }
}

/// Pairs the lines that have `key` in `rendered` with those in `live`.
/// A line that could belong to several is in no pair.
pub fn pairs(rendered: &[&str], live: &[&str], key: &str) -> Vec<LinePair> {
    let rendered_counts = count_each(rendered);
    let live_counts = count_each(live);
    let is_unique = |line: &str| !is_repeated(line, &rendered_counts) && !is_repeated(line, &live_counts);
    let mut in_rendered = occurrences(rendered, key, is_unique);
    let mut in_live = occurrences(live, key, is_unique);

    let mut pairs = Vec::new();
    if span(rendered, &in_rendered) == span(live, &in_live) {
        for (rendered, live) in in_rendered.iter().zip(&in_live) {
            pairs.push(LinePair { rendered: rendered.position, live: live.position });
        }
    } else {
        pairs.extend(take_pairs(&mut in_rendered, &mut in_live, |a, b| a.shares_both_neighbours(b)));
        pairs.extend(take_pairs(&mut in_rendered, &mut in_live, |a, b| a.shares_a_neighbour(b)));
    }
    pairs
}

fn count_each<'a>(lines: &[&'a str]) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    for line in lines {
        *counts.entry(*line).or_default() += 1;
    }
    counts
}

fn is_repeated(line: &str, counts: &HashMap<&str, usize>) -> bool {
    counts.get(line).is_some_and(|count| *count > 1)
}

/// Finds each line that has `key`. The search for a line's neighbours stops at the next line that has `key`.
fn occurrences<'a>(lines: &[&'a str], key: &str, is_unique: impl Fn(&str) -> bool) -> Vec<Occurrence<'a>> {
    let mut occurrences = Vec::new();
    for (position, line) in lines.iter().enumerate() {
        if *line != key {
            continue;
        }
        let preceding = lines[..position].iter().rev().take_while(|line| **line != key);
        let following = lines[position + 1..].iter().take_while(|line| **line != key);
        occurrences.push(Occurrence {
            position,
            before: preceding.copied().find(|line| is_unique(line)),
            after: following.copied().find(|line| is_unique(line)),
        });
    }
    occurrences
}

/// Gives the lines from the first of `occurrences` to the last.
fn span<'a>(lines: &'a [&'a str], occurrences: &[Occurrence]) -> &'a [&'a str] {
    match (occurrences.first(), occurrences.last()) {
        (Some(first), Some(last)) => &lines[first.position..=last.position],
        _ => &[],
    }
}

/// Takes out of the two lists each pair of occurrences that `fit` each other and no other occurrence.
fn take_pairs(
    in_rendered: &mut Vec<Occurrence>,
    in_live: &mut Vec<Occurrence>,
    fit: impl Fn(&Occurrence, &Occurrence) -> bool,
) -> Vec<LinePair> {
    let mut pairs = Vec::new();
    for rendered in in_rendered.iter() {
        let candidates = Vec::from_iter(in_live.iter().filter(|live| fit(rendered, live)));
        let [live] = candidates[..] else { continue };
        let fits_only_this_one = in_rendered.iter().filter(|other| fit(other, live)).count() == 1;
        if fits_only_this_one {
            pairs.push(LinePair { rendered: rendered.position, live: live.position });
        }
    }
    in_rendered.retain(|occurrence| pairs.iter().all(|pair| pair.rendered != occurrence.position));
    in_live.retain(|occurrence| pairs.iter().all(|pair| pair.live != occurrence.position));
    pairs
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case::the_only_one("a * b", "c *", &[(1, 1)])]
    #[case::a_header_changes("new * * * *", "old * * * *", &[(1, 1), (2, 2), (3, 3), (4, 4)])]
    #[case::a_user_comes_first("users ann * bob * cy *", "users bob * cy *", &[(4, 2), (6, 4)])]
    #[case::a_user_comes_last("bob * cy * di *", "bob * cy *", &[(1, 1), (3, 3)])]
    #[case::a_user_goes("cy role *", "bob role * cy role *", &[(2, 5)])]
    #[case::users_change_places("cy * bob *", "bob * cy *", &[(1, 3), (3, 1)])]
    #[case::names_follow_their_lines("* bob * di * cy", "* bob * cy", &[(0, 0)])]
    #[case::nothing_tells_them_apart("* * *", "* *", &[])]
    fn a_line_is_known_by_its_neighbours(
        #[case] rendered: &str,
        #[case] live: &str,
        #[case] expected: &[(usize, usize)],
    ) {
        let rendered = Vec::from_iter(rendered.split(' '));
        let live = Vec::from_iter(live.split(' '));
        let pairs = super::pairs(&rendered, &live, "*");
        let mut positions = Vec::from_iter(pairs.iter().map(|pair| (pair.rendered, pair.live)));
        positions.sort_unstable();
        assert_eq!(positions, expected);
    }
}
