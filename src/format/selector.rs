//! Label selectors, in kubectl's syntax.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, Default)]
pub struct Selector(Vec<(String, Requirement)>);

#[derive(Clone, Debug)]
enum Requirement {
    Present,
    Absent,
    Among(Vec<String>),
    NotAmong(Vec<String>),
    Above(i64),
    Below(i64),
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|(key, requirement)| {
            let value = labels.get(key);
            let number = || value.and_then(|value| value.parse::<i64>().ok());
            match requirement {
                Requirement::Present => value.is_some(),
                Requirement::Absent => value.is_none(),
                Requirement::Among(values) => value.is_some_and(|value| values.contains(value)),
                Requirement::NotAmong(values) => value.is_none_or(|value| !values.contains(value)),
                Requirement::Above(bound) => number().is_some_and(|number| number > *bound),
                Requirement::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }
}

/// Joins selectors into one that has all their requirements.
impl FromIterator<Self> for Selector {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        Self(all.into_iter().flat_map(|selector| selector.0).collect())
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Err("an empty selector would select everything; leave the flag out for that".into());
        }
        let mut is_inside = false;
        let terms = text.split(move |character| {
            is_inside = (is_inside || character == '(') && character != ')';
            !is_inside && character == ','
        });
        let terms = terms.map(str::trim);
        let malformed = |term| {
            format!("`{term}` is none of KEY, !KEY, KEY=VALUE, KEY!=VALUE, KEY in (A,B) and KEY notin (A,B)")
        };
        terms.map(|term| requirement(term).ok_or_else(|| malformed(term))).collect::<Result<_, _>>().map(Self)
    }
}

fn requirement(term: &str) -> Option<(String, Requirement)> {
    static TERM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(!?)\s*([\w./-]+)(?:\s*(==|!=|=|>|<)\s*([\w./-]*)|\s+(in|notin)\s*\(([\w./,\s-]*)\))?$")
            .expect("a fixed pattern")
    });
    let parts = TERM.captures(term)?;
    let either = |first, second| parts.get(first).or(parts.get(second)).map_or("", |part| part.as_str());
    let operator = either(3, 5);
    let operand = either(4, 6);
    let values = || operand.split(',').map(|value| value.trim().to_owned()).collect();
    let requirement = match (&parts[1], operator) {
        ("!", "") => Requirement::Absent,
        ("!", _) => return None,
        (_, "") => Requirement::Present,
        (_, "=" | "==" | "in") => Requirement::Among(values()),
        (_, "!=" | "notin") => Requirement::NotAmong(values()),
        (_, ">") => Requirement::Above(operand.parse().ok()?),
        _ => Requirement::Below(operand.parse().ok()?),
    };
    Some((parts[2].into(), requirement))
}

/// Writes a selector that finds the objects whose label `key` has one of `values`, which must be valid label values.
///
/// If those would not fit into the 8 KB that proxies commonly allow a URL, it finds all that have the label.
pub fn with_any_value(key: &str, values: &BTreeSet<String>) -> String {
    const MAX_BYTES: usize = 2000;
    let values = Vec::from_iter(values.iter().map(String::as_str)).join(",");
    if values.len() > MAX_BYTES { key.into() } else { format!("{key} in ({values})") }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("tier=prod, ring == 2", true)]
    #[case("tier=prod,ring=1", false)]
    #[case("tier!=dev,zone!=a", true)]
    #[case("tier in (dev, prod),ring notin (1,3)", true)]
    #[case("zone in (a)", false)]
    #[case("tier,!zone", true)]
    #[case("!tier", false)]
    #[case("ring>1,ring<10", true)]
    #[case("tier>1", false)]
    #[case("a.b/c=", true)]
    fn selects(#[case] selector: &str, #[case] matches: bool) {
        let labels =
            [("tier", "prod"), ("ring", "2"), ("a.b/c", "")].map(|(key, value)| (key.into(), value.into()));
        assert_eq!(selector.parse::<Selector>().unwrap().matches(&labels.into()), matches);
    }

    #[rstest]
    fn refuses(
        #[values("", " ", "a,", "=b", "a=b=c", "!a=b", "a in b", "a in (b", "a b", "a>b", "a=*")]
        selector: &str,
    ) {
        assert!(selector.parse::<Selector>().is_err());
    }
}
