//! Counts configured objects by kind, to tell where one LIST beats many GETs.

use std::collections::HashMap;

use serde_json::Value;

use crate::format::json::{self, text};
use crate::resolve::Gvk;

/// Up to this many objects are read one by one, which costs the same however crowded the cluster is.
pub const FEW_OBJECTS: usize = 128;
/// The fewest objects of one kind that are worth a LIST.
pub const WORTH_LISTING: usize = 4;
/// A list is worth reading while it has at most this many objects for each configured one.
pub const MAX_LISTED_PER_CONFIGURED: usize = 4;
/// Only one object in this many is measured for its size.
const SAMPLE: usize = 8;

/// How many configured objects there are of each kind.
#[derive(Default)]
pub struct KindCounts {
    total: usize,
    kinds: HashMap<Gvk, KindCount>,
}

/// The configured objects of one kind.
pub struct KindCount {
    pub objects: usize,
    /// The one namespace that all of these objects lie in, or `None` if they lie in several.
    pub namespace: Option<String>,
    /// The total size of the objects that were measured.
    sampled_bytes: usize,
}

impl KindCounts {
    /// Counts `object`, unless it lacks a type or a name.
    pub fn add(&mut self, object: &Value, default_namespace: &str) {
        let api_version = text(&object["apiVersion"]);
        let kind = text(&object["kind"]);
        if api_version.is_empty() || kind.is_empty() || text(&object["metadata"]["name"]).is_empty() {
            return;
        }
        let namespace = match text(&object["metadata"]["namespace"]) {
            "" => default_namespace,
            named => named,
        };
        let first = || KindCount { objects: 0, namespace: Some(namespace.into()), sampled_bytes: 0 };
        let count = self.kinds.entry((api_version.into(), kind.into())).or_insert_with(first);
        if count.namespace.as_deref() != Some(namespace) {
            count.namespace = None;
        }
        if count.objects.is_multiple_of(SAMPLE) {
            count.sampled_bytes += json::weight(object);
        }
        count.objects += 1;
        self.total += 1;
    }

    pub fn total(&self) -> usize {
        self.total
    }

    /// Gives the kinds that have enough objects for a LIST. There are none if the config has only a few objects in all.
    pub fn worth_listing(&self) -> impl Iterator<Item = (&Gvk, &KindCount)> {
        self.kinds.iter().filter(|(_, count)| self.total > FEW_OBJECTS && count.objects >= WORTH_LISTING)
    }
}

impl KindCount {
    pub fn mean_bytes(&self) -> usize {
        self.sampled_bytes / self.objects.div_ceil(SAMPLE).max(1)
    }
}

/// Gives the size of the largest page to accept. Live objects are several times the size of their config, and a page
/// that is far larger than that holds others' data.
pub fn max_page_bytes(mean_config_bytes: usize, objects: usize) -> usize {
    (6 * mean_config_bytes + 8192) * objects
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn add(counts: &mut KindCounts, objects: usize, kind: &str, namespace: &str) {
        let object =
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a", "namespace": namespace}});
        for _ in 0..objects {
            counts.add(&object, "a");
        }
    }

    fn listed(counts: &KindCounts) -> Vec<(&str, Option<&str>)> {
        let mut kinds = Vec::new();
        for ((_, kind), count) in counts.worth_listing() {
            kinds.push((kind.as_str(), count.namespace.as_deref()));
        }
        kinds.sort();
        kinds
    }

    #[test]
    fn only_the_common_kinds_of_a_large_config_are_worth_listing() {
        let mut counts = KindCounts::default();
        add(&mut counts, WORTH_LISTING - 1, "Service", "a");
        add(&mut counts, WORTH_LISTING - 1, "Secret", "a");
        add(&mut counts, 1, "Secret", "");
        add(&mut counts, FEW_OBJECTS + 1 - 2 * WORTH_LISTING, "ConfigMap", "a");
        counts.add(&json!({"apiVersion": "v1", "kind": "Service", "name": "an owner reference"}), "a");
        assert_eq!(listed(&counts), []);

        add(&mut counts, 1, "ConfigMap", "b");
        add(&mut counts, 1, "ConfigMap", "a");
        assert_eq!(listed(&counts), [("ConfigMap", None), ("Secret", Some("a"))]);
    }
}
