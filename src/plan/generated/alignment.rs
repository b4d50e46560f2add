//! Tells which live line belongs to which rendered one, where several look alike, as the `password:` of each user does.

use std::collections::HashMap;

/// One of the alike lines, with the nearest line on either side that no other line repeats.
struct Occurrence<'a> {
    position: usize,
    before: Option<&'a str>,
    after: Option<&'a str>,
}

/// Pairs the positions of `key` in `rendered` with those in `live`. One that could belong to several gets no partner.
/// Each text is given as a key for each line, and alike lines have equal keys.
pub fn pairs(rendered: &[&str], live: &[&str], key: &str) -> Vec<(usize, usize)> {
    let counts = [rendered, live].map(count_each);
    let is_distinct =
        |line: &str| counts.iter().all(|counts| counts.get(line).is_none_or(|count| *count == 1));
    let mut ours = occurrences(rendered, key, is_distinct);
    let mut theirs = occurrences(live, key, is_distinct);
    if span(rendered, &ours) == span(live, &theirs) {
        return ours.iter().zip(&theirs).map(|(ours, theirs)| (ours.position, theirs.position)).collect();
    }
    let mut pairs = take_pairs(&mut ours, &mut theirs, |a, b| a.before == b.before && a.after == b.after);
    pairs.extend(take_pairs(&mut ours, &mut theirs, |a, b| {
        a.before.is_some() && a.before == b.before || a.after.is_some() && a.after == b.after
    }));
    pairs
}

fn count_each<'a>(lines: &[&'a str]) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    for line in lines {
        *counts.entry(*line).or_default() += 1;
    }
    counts
}

fn occurrences<'a>(lines: &[&'a str], key: &str, is_distinct: impl Fn(&str) -> bool) -> Vec<Occurrence<'a>> {
    let nearest = |neighbours: &mut dyn Iterator<Item = &&'a str>| {
        neighbours.copied().take_while(|line| *line != key).find(|line| is_distinct(line))
    };
    let positions = (0..lines.len()).filter(|position| lines[*position] == key);
    let occurrence = |position: usize| Occurrence {
        position,
        before: nearest(&mut lines[..position].iter().rev()),
        after: nearest(&mut lines[position + 1..].iter()),
    };
    positions.map(occurrence).collect()
}

/// The lines from the first occurrence to the last.
fn span<'a>(lines: &'a [&'a str], all: &[Occurrence]) -> &'a [&'a str] {
    match (all.first(), all.last()) {
        (Some(first), Some(last)) => &lines[first.position..=last.position],
        _ => &[],
    }
}

/// Takes out each two that fit each other and nothing else.
fn take_pairs(
    ours: &mut Vec<Occurrence>,
    theirs: &mut Vec<Occurrence>,
    fit: impl Fn(&Occurrence, &Occurrence) -> bool,
) -> Vec<(usize, usize)> {
    let mut pairs = Vec::new();
    for one in ours.iter() {
        let partners = Vec::from_iter(theirs.iter().filter(|other| fit(one, other)));
        if let [partner] = partners[..]
            && ours.iter().filter(|rival| fit(rival, partner)).count() == 1
        {
            pairs.push((one.position, partner.position));
        }
    }
    ours.retain(|one| pairs.iter().all(|(position, _)| *position != one.position));
    theirs.retain(|one| pairs.iter().all(|(_, position)| *position != one.position));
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
        let [rendered, live] = [rendered, live].map(|text| Vec::from_iter(text.split(' ')));
        let mut pairs = super::pairs(&rendered, &live, "*");
        pairs.sort_unstable();
        assert_eq!(pairs, expected);
    }
}
