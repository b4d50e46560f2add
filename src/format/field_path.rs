//! Paths into a JSON value, written as Jsonnet writes them: `spec.ports[0]["a-b"]`.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One step of a path. In JSON, a key is a string and an index is a number.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Segment {
    Key(String),
    Index(usize),
}

impl Segment {
    /// What `other` has at this step into `value`. A list's entry is found by its name, if it alone has that.
    pub fn counterpart<'a>(&self, value: &Value, other: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Key(key) => other.get(key),
            Self::Index(index) => {
                let name = &value.get(index)?["name"];
                let has_the_name = |entry: &&Value| entry["name"] == *name;
                if name.is_string() && value.as_array()?.iter().filter(has_the_name).count() == 1 {
                    return other.as_array()?.iter().find(has_the_name);
                }
                other.get(index)
            }
        }
    }
}

impl From<&str> for Segment {
    fn from(key: &str) -> Self {
        Self::Key(key.to_owned())
    }
}

impl From<usize> for Segment {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FieldPath(pub Vec<Segment>);

const KEYWORDS: [&str; 18] = [
    "assert",
    "else",
    "error",
    "false",
    "for",
    "function",
    "if",
    "import",
    "importbin",
    "importstr",
    "in",
    "local",
    "null",
    "self",
    "super",
    "tailstrict",
    "then",
    "true",
];

fn is_identifier(key: &str) -> bool {
    key.starts_with(|c: char| !c.is_ascii_digit())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !KEYWORDS.contains(&key)
}

impl Segment {
    /// Whether `[*]`, `[0]`, `[web]` or `[name=web]` means this entry of a list.
    pub fn picks(&self, position: usize, entry: &Value) -> bool {
        match self {
            Self::Index(index) => *index == position,
            Self::Key(key) => {
                let (field, value) = key.split_once('=').unwrap_or(("name", key));
                key == "*"
                    || *key == position.to_string()
                    || entry[field].as_str().unwrap_or_default() == value
                    || value.parse::<Value>().is_ok_and(|value| entry[field] == value)
            }
        }
    }
}

impl FieldPath {
    pub fn keys(keys: &[&str]) -> Self {
        Self(keys.iter().copied().map(Segment::from).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives the path's keys, without its list indexes.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|step| match step {
            Segment::Key(key) => Some(key.as_str()),
            Segment::Index(_) => None,
        })
    }

    pub fn child(&self, step: impl Into<Segment>) -> Self {
        let mut path = self.clone();
        path.0.push(step.into());
        path
    }

    pub fn lookup<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(value, |value, step| match step {
            Segment::Key(key) => value.get(key),
            Segment::Index(index) => value.get(index),
        })
    }

    /// What `other` has where `value` has this path.
    pub fn counterpart<'a>(&self, mut value: &Value, mut other: &'a Value) -> Option<&'a Value> {
        for step in &self.0 {
            other = step.counterpart(value, other)?;
            value = step.counterpart(value, value)?;
        }
        Some(other)
    }

    pub fn lookup_mut<'a>(&self, value: &'a mut Value) -> Option<&'a mut Value> {
        self.0.iter().try_fold(value, |value, step| match step {
            Segment::Key(key) => value.get_mut(key),
            Segment::Index(index) => value.get_mut(index),
        })
    }

    /// This path as `value` has it, where someone wrote `data.tls.key`, `ports.0` or `ports[name=web]`.
    pub fn spelt_as_in(&self, mut value: &Value) -> Option<Self> {
        let mut path = Self::default();
        let mut pending = None;
        for step in &self.0 {
            let step = match (step, pending.take()) {
                (Segment::Key(key), None) if value.is_array() && key != "*" => {
                    let mut entries = value.as_array()?.iter().enumerate();
                    Segment::Index(entries.position(|(position, entry)| step.picks(position, entry))?)
                }
                (Segment::Key(key), Some(prefix)) => Segment::Key(format!("{prefix}.{key}")),
                (step, None) => step.clone(),
                (Segment::Index(_), Some(_)) => return None,
            };
            match (Self(vec![step.clone()]).lookup(value), step) {
                (Some(child), step) => {
                    value = child;
                    path = path.child(step);
                }
                (None, Segment::Key(key)) => pending = Some(key),
                (None, Segment::Index(_)) => return None,
            }
        }
        pending.is_none().then_some(path)
    }

    /// Lists the outermost paths at which two values differ. Lists of different lengths differ as wholes.
    pub fn differences(a: &Value, b: &Value) -> Vec<Self> {
        let mut found = Vec::new();
        Self::default().collect_differences(a, b, &mut found);
        found
    }

    fn collect_differences(&self, a: &Value, b: &Value, found: &mut Vec<Self>) {
        match (a, b) {
            _ if a == b => {}
            (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
                let keys: BTreeSet<_> =
                    [a, b].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
                let before = found.len();
                keys.into_iter()
                    .for_each(|key| self.child(key.as_str()).collect_differences(&a[key], &b[key], found));
                if found.len() == before {
                    found.push(self.clone());
                }
            }
            (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
                a.iter()
                    .zip(b)
                    .enumerate()
                    .for_each(|(index, (a, b))| self.child(index).collect_differences(a, b, found));
            }
            _ => found.push(self.clone()),
        }
    }

    /// The path from the top of a Jsonnet file: `$.web["front-end"]`.
    pub fn rooted(&self) -> String {
        let mut text = String::from("$");
        for step in &self.0 {
            text += &match step {
                Segment::Key(key) if is_identifier(key) => format!(".{key}"),
                Segment::Key(key) => format!("[{}]", Value::from(key.as_str())),
                Segment::Index(index) => format!("[{index}]"),
            };
        }
        text
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.rooted().trim_start_matches(['$', '.']))
    }
}

impl FromStr for FieldPath {
    type Err = String;

    /// Also reads the API server's form, which leaves keys in brackets unquoted.
    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || format!("`{text}` is not a path such as spec.ports[0].name");
        let mut rest = text.strip_prefix('$').unwrap_or(text);
        let mut steps = Vec::new();
        while !rest.is_empty() {
            if let Some(inside) = rest.strip_prefix('[') {
                let (step, after) = bracketed(inside).ok_or_else(malformed)?;
                steps.push(step);
                rest = after;
            } else {
                rest = rest.strip_prefix('.').unwrap_or(rest);
                let (key, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
                if key.is_empty() {
                    return Err(malformed());
                }
                steps.push(key.into());
                rest = after;
            }
        }
        Ok(Self(steps))
    }
}

/// The step before the closing bracket, and the text after it.
fn bracketed(text: &str) -> Option<(Segment, &str)> {
    if text.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
        let key = strings.next()?.ok()?;
        return Some((Segment::Key(key), text[strings.byte_offset()..].strip_prefix(']')?));
    }
    let (inside, after) = text.split_once(']')?;
    let step = inside.parse().map_or_else(|_| inside.trim_matches('\'').into(), Segment::Index);
    Some((step, after))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("spec.ports[0].name", "$.spec.ports[0].name")]
    #[case("$.a[\"b-c\"][0]", "$.a[\"b-c\"][0]")]
    #[case("data[tls.key]", "$.data[\"tls.key\"]")]
    #[case("data['a b']", "$.data[\"a b\"]")]
    #[case("a[\"]\\\"\"].local", "$.a[\"]\\\"\"][\"local\"]")]
    #[case("", "$")]
    fn reads_and_writes_paths(#[case] text: &str, #[case] rooted: &str) {
        assert_eq!(text.parse::<FieldPath>().unwrap().rooted(), rooted);
    }

    #[rstest]
    fn refuses_malformed_paths(#[values("a..b", "a[0", "a[\"b]", "a.")] text: &str) {
        assert!(text.parse::<FieldPath>().is_err());
    }
}
