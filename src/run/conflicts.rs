//! Each object, tag and Tanka label of a cluster belongs to one environment. This finds those that two have.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;

use super::Run;
use crate::base::diagnostic::{Diagnostic, list_some};
use crate::object::{ClusterId, ObjectKey, TANKA_LABEL};
use crate::plan::{Destination, Planner, Purpose, Resolved, gc, ownership};

/// Something in a cluster that only one environment may have.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum OwnershipKey {
    Object(ObjectKey),
    Tag(String),
    Label(String),
}

/// What one environment has in its cluster.
#[derive(Default)]
pub struct Owned {
    pub cluster: ClusterId,
    /// The objects that the environment writes, and the tags and labels that it writes or collects by.
    pub keys: HashSet<OwnershipKey>,
    /// Every object that the environment's config names, also those that `--target` leaves out.
    pub named: HashSet<ObjectKey>,
    /// The objects that `--target` leaves out.
    pub unselected: Vec<ObjectKey>,
    /// The environment's own tag.
    pub tag: Option<String>,
    /// The environment's own Tanka label.
    pub label: Option<String>,
}

/// Two environments that have the same things, by their indexes.
#[derive(Debug, PartialEq)]
pub struct OwnershipConflict {
    pub environment: usize,
    /// The first environment of the run that has those things.
    pub first_owner: usize,
    /// The things that both environments have, in words.
    pub descriptions: BTreeSet<String>,
}

impl Owned {
    pub fn of(resolved: &Resolved, planner: &Planner) -> Self {
        let Planner { options, destination, .. } = planner;
        let collects_by_input_tags = options.gc.as_ref().is_some_and(|gc| gc.tags_from_input);
        let mut keys = HashSet::new();
        keys.extend(destination.tag.clone().map(OwnershipKey::Tag));
        keys.extend(destination.pruned_label.clone().map(OwnershipKey::Label));
        let mut written =
            Vec::from_iter(resolved.desired.iter().zip(resolved.desired_keys(&destination.namespace)));
        // Each run of a hook with a generated name is an object of its own.
        for hook in resolved.hooks.selected.iter().filter(|hook| !hook.is_generated) {
            written.push((&hook.desired, ObjectKey::of(hook.desired.object())));
        }
        let mut first_label = None;
        for (desired, key) in written {
            let object = desired.object();
            if object.name().is_empty() {
                continue;
            }
            keys.insert(OwnershipKey::Object(key));
            first_label = first_label.or(ownership::label_of(object));
            if collects_by_input_tags && let Some(tag) = gc::tag_of(object) {
                keys.insert(OwnershipKey::Tag(tag.into()));
            }
        }
        keys.extend(first_label.map(|label| OwnershipKey::Label(label.into())));
        if options.purpose == Purpose::Validate {
            // The cluster may well have a kind that is unknown here. If two environments agree on the namespace,
            // it does not matter whether the kind has one.
            for key in &resolved.unknown {
                let [_, in_namespace] = key.in_either_scope(&destination.namespace);
                keys.insert(OwnershipKey::Object(in_namespace));
            }
        }
        Self {
            cluster: destination.cluster,
            keys,
            named: resolved.object_keys(&destination.namespace),
            unselected: resolved
                .unselected
                .iter()
                .flat_map(|key| key.in_either_scope(&destination.namespace))
                .collect(),
            tag: destination.tag.clone(),
            label: destination.label.clone(),
        }
    }
}

/// Gives a conflict for each environment that has something which an earlier one of its cluster has.
pub fn check(owned: &[Owned]) -> Vec<OwnershipConflict> {
    let mut owners = HashMap::new();
    let mut shared = BTreeMap::<_, BTreeSet<_>>::new();
    for (index, one) in owned.iter().enumerate() {
        for key in &one.keys {
            match owners.entry((one.cluster, key)) {
                Entry::Vacant(unowned) => {
                    unowned.insert(index);
                }
                Entry::Occupied(first_owner) => {
                    let descriptions = shared.entry((index, *first_owner.get())).or_default();
                    descriptions.insert(key.to_string());
                }
            }
        }
    }
    let mut conflicts = Vec::new();
    for ((environment, first_owner), descriptions) in shared {
        conflicts.push(OwnershipConflict { environment, first_owner, descriptions });
    }
    conflicts
}

/// Adds an error to `run` for each conflict. There is one `owned` for each of its environments.
pub fn report<T>(run: &mut Run<T>, owned: &[Owned]) {
    for OwnershipConflict { environment, first_owner, descriptions } in check(owned) {
        let (environment, _) = &run.items[environment];
        let (first_owner, _) = &run.items[first_owner];
        let other = first_owner.title();
        let descriptions = list_some(&Vec::from_iter(descriptions), 5);
        let error = Diagnostic::new(format!("{other} also claims {descriptions} in this cluster"))
            .hint("each would undo or collect the other's work; leave it to one of them");
        run.errors.add(environment, error.into());
    }
}

/// The tag or Tanka label that `collector` collects garbage by, if an environment with this `tag` and this `label` has it too.
pub fn shared_selector(
    collector: &Destination,
    tag: Option<&str>,
    label: Option<&str>,
) -> Option<OwnershipKey> {
    if tag.is_some() && tag == collector.tag.as_deref() {
        return collector.tag.clone().map(OwnershipKey::Tag);
    }
    if label.is_some() && label == collector.pruned_label.as_deref() {
        return collector.pruned_label.clone().map(OwnershipKey::Label);
    }
    None
}

impl fmt::Display for OwnershipKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object(key) => key.fmt(f),
            Self::Tag(tag) => write!(f, "the tag `{tag}`"),
            Self::Label(label) => write!(f, "the label {TANKA_LABEL}={label}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::object::ClusterInfo;

    fn key(word: &str) -> OwnershipKey {
        match word.split_once('=') {
            Some(("tag", tag)) => OwnershipKey::Tag(tag.into()),
            Some((_, label)) => OwnershipKey::Label(label.into()),
            None => {
                let kind = "Node".into();
                OwnershipKey::Object(ObjectKey {
                    group: String::new(),
                    kind,
                    namespace: String::new(),
                    name: word.into(),
                })
            }
        }
    }

    /// Each environment is written as `CLUSTER: WHAT IT HAS`. A conflict is written as `ENVIRONMENT-FIRST OWNER: WHAT BOTH HAVE`.
    #[rstest]
    #[case::nothing_shared(&["eu: a tag=a", "eu: b tag=b"], &[])]
    #[case::an_object(&["eu: a b", "eu: b c"], &["1-0: Node b"])]
    #[case::another_cluster(&["eu: a tag=a label=a", "us: a tag=a label=a"], &[])]
    #[case::a_tag_and_an_object(&["eu: a tag=t", "eu: a tag=t"], &["1-0: Node a, the tag `t`"])]
    #[case::a_label(&["eu: label=l", "eu: label=l"], &["1-0: the label tanka.dev/environment=l"])]
    #[case::a_tag_is_no_label(&["eu: tag=x", "eu: label=x"], &[])]
    #[case::the_first_owner_is_named(&["eu: a", "us: a", "eu: a", "eu: a"], &["2-0: Node a", "3-0: Node a"])]
    #[case::two_first_owners(&["eu: a", "eu: b", "eu: a b"], &["2-0: Node a", "2-1: Node b"])]
    fn two_environments_may_not_have_one_thing(#[case] environments: &[&str], #[case] expected: &[&str]) {
        let parts = Vec::from_iter(environments.iter().map(|text| text.split_once(": ").unwrap()));
        let at = |address: &str| ClusterInfo { address: Some(address.into()), ..ClusterInfo::default() };
        let ids = ClusterId::of_each(&Vec::from_iter(parts.iter().map(|(cluster, _)| at(cluster))));
        let mut owned = Vec::new();
        for ((_, words), cluster) in parts.iter().zip(ids) {
            owned.push(Owned { cluster, keys: words.split(' ').map(key).collect(), ..Owned::default() });
        }
        let found = check(&owned).into_iter().map(|conflict| {
            let descriptions = Vec::from_iter(conflict.descriptions).join(", ");
            format!("{}-{}: {descriptions}", conflict.environment, conflict.first_owner)
        });
        assert_eq!(Vec::from_iter(found), expected);
    }

    #[rstest]
    #[case(Some("t"), None, Some("tag=t"))]
    #[case(Some("other"), Some("l"), Some("label=l"))]
    #[case(Some("l"), Some("t"), None)]
    #[case(None, None, None)]
    fn a_collector_may_share_neither_its_tag_nor_its_label(
        #[case] tag: Option<&str>,
        #[case] label: Option<&str>,
        #[case] expected: Option<&str>,
    ) {
        let collector =
            Destination { tag: Some("t".into()), pruned_label: Some("l".into()), ..Destination::default() };
        assert_eq!(shared_selector(&collector, tag, label), expected.map(key));
        assert_eq!(shared_selector(&Destination::default(), tag, label), None);
    }
}
