//! Counts a config's objects while it is still being rendered.

use std::collections::HashMap;

use serde_json::Value;

use crate::format::json::{self, text};
use crate::resolve::TypeName;

/// Up to this many objects are read one by one, which costs the same however crowded the cluster is.
pub const FEW_OBJECTS: usize = 128;
/// The fewest objects of one kind that are worth a LIST.
pub const WORTH_LISTING: usize = 4;
/// A list is worth reading while one in this many of its objects is ours.
pub const LEAST_SHARE: usize = 4;
/// Only one object in this many is weighed.
const SAMPLE: usize = 8;

#[derive(Default)]
pub struct Census {
    pub objects: usize,
    pub kinds: HashMap<TypeName, Tally>,
    pub is_complete: bool,
}

#[derive(Clone, Default)]
pub struct Tally {
    pub count: usize,
    /// The one that all of them name, which is empty for the default. `None` if they differ.
    pub namespace: Option<String>,
    sampled_bytes: usize,
}

impl Census {
    /// Whatever lacks a type or a name is not counted.
    pub fn add(&mut self, object: &Value) {
        let (metadata, version, kind) =
            (&object["metadata"], text(&object["apiVersion"]), text(&object["kind"]));
        if [version, kind, text(&metadata["name"])].contains(&"") {
            return;
        }
        let namespace = text(&metadata["namespace"]);
        let first = || Tally { namespace: Some(namespace.into()), ..Tally::default() };
        let tally = self.kinds.entry((version.into(), kind.into())).or_insert_with(first);
        tally.namespace.take_if(|only| only != namespace);
        if tally.count.is_multiple_of(SAMPLE) {
            tally.sampled_bytes += json::weight(object);
        }
        tally.count += 1;
        self.objects += 1;
    }

    pub fn worth_listing(&self) -> impl Iterator<Item = (&TypeName, &Tally)> {
        self.kinds.iter().filter(|(_, tally)| self.objects > FEW_OBJECTS && tally.count >= WORTH_LISTING)
    }
}

impl Tally {
    pub fn mean_bytes(&self) -> usize {
        self.sampled_bytes / self.count.div_ceil(SAMPLE).max(1)
    }
}

/// Live objects are several times the size of their config. Far beyond that, a page is others' data.
pub fn most_bytes(mean_config_bytes: usize, objects: usize) -> usize {
    (6 * mean_config_bytes + 8192) * objects
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn add(census: &mut Census, count: usize, kind: &str, namespace: &str) {
        for _ in 0..count {
            census.add(
                &json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a", "namespace": namespace}}),
            );
        }
    }

    fn listed(census: &Census) -> Vec<(&str, Option<&str>)> {
        let kinds =
            census.worth_listing().map(|((_, kind), tally)| (kind.as_str(), tally.namespace.as_deref()));
        let mut kinds = Vec::from_iter(kinds);
        kinds.sort();
        kinds
    }

    #[test]
    fn only_the_common_kinds_of_a_large_config_are_worth_listing() {
        let mut census = Census::default();
        add(&mut census, WORTH_LISTING - 1, "Service", "a");
        add(&mut census, WORTH_LISTING, "Secret", "a");
        add(&mut census, FEW_OBJECTS + 1 - 2 * WORTH_LISTING, "ConfigMap", "a");
        census.add(&json!({"apiVersion": "v1", "kind": "Service", "name": "an owner reference"}));
        assert_eq!(listed(&census), []);

        add(&mut census, 1, "ConfigMap", "b");
        add(&mut census, 1, "ConfigMap", "a");
        assert_eq!(listed(&census), [("ConfigMap", None), ("Secret", Some("a"))]);
    }
}
