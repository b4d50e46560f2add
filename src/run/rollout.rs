//! The order in which the environments of a run are written or deleted.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Run;
use crate::object::ClusterId;
use crate::plan::{Action, Plan, Purpose};

/// Something that must exist in a cluster before other objects can, by its name.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Prerequisite {
    Namespace(ClusterId, String),
    Crd(ClusterId, String),
}

/// What the position of one environment in a rollout depends on.
#[derive(Default)]
pub struct Participant {
    /// The environment's value of the label that `--order-by` names.
    pub order_value: Option<String>,
    /// The Namespaces that the plan creates or deletes, and the CRDs that the plan changes.
    pub provides: HashSet<Prerequisite>,
    /// The Namespaces and the CRDs of the objects that the plan changes.
    pub uses: HashSet<Prerequisite>,
}

impl Participant {
    pub fn of(plan: &Plan, cluster: ClusterId, order_value: Option<String>) -> Self {
        let mut participant = Self { order_value, ..Self::default() };
        for change in plan.changes() {
            let object_ref = change.object_ref;
            let comes_or_goes = change.action == Action::Create || plan.options.purpose == Purpose::Delete;
            if object_ref.resource.is("", "Namespace") && comes_or_goes {
                participant.provides.insert(Prerequisite::Namespace(cluster, object_ref.name.clone()));
            }
            // An update of a CRD may bring a version or a field that another environment uses.
            let is_written = matches!(change.action, Action::Update | Action::Recreate);
            if object_ref.resource.is("apiextensions.k8s.io", "CustomResourceDefinition")
                && (comes_or_goes || is_written)
            {
                participant.provides.insert(Prerequisite::Crd(cluster, object_ref.name.clone()));
            }
            participant.uses.insert(Prerequisite::Namespace(cluster, object_ref.namespace.clone()));
            participant.uses.insert(Prerequisite::Crd(cluster, object_ref.resource.crd_name()));
        }
        participant
    }
}

/// Each environment's value of the label that `--order-by` names.
pub fn order_values<T>(run: &Run<T>) -> Vec<Option<String>> {
    let Some(label) = &run.order_by else { return vec![None; run.items.len()] };
    run.environments().map(|environment| environment.labels().get(label).cloned()).collect()
}

/// The positions of the environments, grouped by their order values, and sorted by those.
pub fn groups(order_values: &[Option<String>]) -> Vec<Vec<usize>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (position, value) in order_values.iter().enumerate() {
        groups.entry(value.as_deref().map(sort_key)).or_default().push(position);
    }
    groups.into_values().collect()
}

/// The positions of the environments, in the batches that are applied one after another.
///
/// Each group is split so that a Namespace or a CRD comes before its users. Deleting takes all of it backwards.
pub fn batches(participants: &[Participant], purpose: Purpose) -> Vec<Vec<usize>> {
    let mut groups = groups(&Vec::from_iter(participants.iter().map(|one| one.order_value.clone())));
    let mut edges = Vec::new();
    for one in participants {
        edges.push(match purpose {
            Purpose::Delete => Edges { releases: &one.uses, awaits: &one.provides },
            _ => Edges { releases: &one.provides, awaits: &one.uses },
        });
    }
    if purpose == Purpose::Delete {
        groups.reverse();
    }
    groups.into_iter().flat_map(|group| split(group, &edges)).collect()
}

/// What orders one environment among the others. It goes after every other that releases something which it awaits.
struct Edges<'a> {
    releases: &'a HashSet<Prerequisite>,
    awaits: &'a HashSet<Prerequisite>,
}

/// Splits one group into batches. Environments that await each other go together.
fn split(mut left: Vec<usize>, edges: &[Edges]) -> Vec<Vec<usize>> {
    let mut batches = Vec::new();
    while !left.is_empty() {
        let mut releasers = HashMap::<_, usize>::new();
        for prerequisite in left.iter().flat_map(|position| edges[*position].releases) {
            *releasers.entry(prerequisite).or_default() += 1;
        }
        let awaits_another = |position: &usize| {
            let own = &edges[*position];
            own.awaits.iter().any(|prerequisite| {
                let all_releasers = releasers.get(prerequisite).copied().unwrap_or(0);
                let own_releases = usize::from(own.releases.contains(prerequisite));
                all_releasers > own_releases
            })
        };
        let (waiting, free): (Vec<_>, Vec<_>) = left.into_iter().partition(awaits_another);
        if free.is_empty() {
            batches.push(waiting);
            break;
        }
        batches.push(free);
        left = waiting;
    }
    batches
}

/// The key that sorts a label's values with each run of digits taken as a number, so that ring 10 follows ring 9.
fn sort_key(value: &str) -> (Vec<(usize, &[u8])>, &str) {
    let mut parts = Vec::new();
    for part in value.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()) {
        if part[0].is_ascii_digit() {
            // A longer number is a larger one, and any number sorts before any letter.
            let leading_zeros = part.iter().take_while(|digit| **digit == b'0').count();
            parts.push((part.len() - leading_zeros, &part[leading_zeros..]));
        } else {
            parts.push((usize::MAX, part));
        }
    }
    (parts, value)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::object::ClusterInfo;

    #[test]
    fn numbers_in_a_labels_values_sort_as_numbers() {
        let sorted = ["", "0", "01", "1", "2", "10", "a", "ring-9", "ring-10", "ring-a", "z"];
        assert!(sorted.is_sorted_by(|a, b| sort_key(a) < sort_key(b)));
    }

    /// Each environment is written as `CLUSTER/RING/PROVIDES/USES`. A small letter is a Namespace, and a capital a CRD.
    fn participants(text: &str) -> Vec<Participant> {
        let rows = Vec::from_iter(text.split(' ').map(|one| Vec::from_iter(one.split('/'))));
        let at = |address: &str| ClusterInfo { address: Some(address.into()), ..ClusterInfo::default() };
        let ids = ClusterId::of_each(&Vec::from_iter(rows.iter().map(|row| at(row[0]))));
        let participant = |(row, cluster): (&Vec<&str>, ClusterId)| {
            let prerequisite = |letter: char| match letter.is_lowercase() {
                true => Prerequisite::Namespace(cluster, letter.into()),
                false => Prerequisite::Crd(cluster, letter.into()),
            };
            Participant {
                order_value: Some(row[1].into()),
                provides: row[2].chars().map(prerequisite).collect(),
                uses: row[3].chars().map(prerequisite).collect(),
            }
        };
        rows.iter().zip(ids).map(participant).collect()
    }

    #[rstest]
    #[case::independent("eu//a/a eu//b/b eu///c", &[&[0, 1, 2][..]], &[&[0, 1, 2][..]])]
    #[case::a_chain("eu///b eu//b/a eu//a/a eu///", &[&[2, 3][..], &[1], &[0]], &[&[0, 3][..], &[1], &[2]])]
    #[case::a_crd("eu///A eu//A/", &[&[1][..], &[0]], &[&[0][..], &[1]])]
    #[case::another_cluster("eu///aA us//aA/", &[&[0, 1][..]], &[&[0, 1][..]])]
    #[case::a_cycle("eu//a/b eu//b/a eu//c/", &[&[2][..], &[0, 1]], &[&[2][..], &[0, 1]])]
    #[case::rings("eu/10// eu/9// us/9//", &[&[1, 2][..], &[0]], &[&[0][..], &[1, 2]])]
    #[case::a_ring_outranks_a_namespace("eu/1//a eu/2/a/", &[&[0][..], &[1]], &[&[1][..], &[0]])]
    fn an_environment_follows_those_that_provide_what_it_needs(
        #[case] environments: &str,
        #[case] deploying: &[&[usize]],
        #[case] deleting: &[&[usize]],
    ) {
        assert_eq!(batches(&participants(environments), Purpose::Deploy), deploying);
        assert_eq!(batches(&participants(environments), Purpose::Delete), deleting);
    }
}
