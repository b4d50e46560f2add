//! The order in which the environments of a run are written or deleted.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::Run;
use crate::object::{ClusterId, ObjectRef};
use crate::plan::{Action, Deletion, Destination, Plan, Purpose};

/// Something that must exist in a cluster before other objects can, by its name.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Prerequisite {
    Namespace(ClusterId, String),
    Crd(ClusterId, String),
}

/// What the place of one environment in a rollout depends on.
#[derive(Default)]
pub struct Participant {
    /// The environment's value of the label that `--order-by` names.
    pub order_value: Option<String>,
    /// Whether the environment is retired, which comes after every group.
    pub is_retired: bool,
    /// The plan unblocks the Namespaces that it creates and the CRDs that it writes.
    /// It waits for those of the objects that it writes.
    pub writes: Edges,
    /// The plan unblocks the Namespaces and the CRDs of the objects that it deletes.
    /// It waits for those that it deletes, and for the CRDs whose operator it may delete.
    pub deletions: Edges,
    /// The CRDs that the environment has, if its plan deletes a workload. That may be their operator.
    operated: HashSet<Prerequisite>,
}

/// An environment goes after every other that unblocks something which it waits for.
#[derive(Default)]
pub struct Edges {
    pub unblocks: HashSet<Prerequisite>,
    pub waits_for: HashSet<Prerequisite>,
}

impl Prerequisite {
    /// The prerequisite that this object is, if it is a Namespace or a CRD.
    fn of(object_ref: &ObjectRef, cluster: ClusterId) -> Option<Self> {
        if object_ref.resource.is("", "Namespace") {
            Some(Self::Namespace(cluster, object_ref.name.clone()))
        } else if object_ref.resource.is("apiextensions.k8s.io", "CustomResourceDefinition") {
            Some(Self::Crd(cluster, object_ref.name.clone()))
        } else {
            None
        }
    }

    /// The Namespace and the CRD that this object would need.
    fn needed_by(object_ref: &ObjectRef, cluster: ClusterId) -> [Self; 2] {
        [
            Self::Namespace(cluster, object_ref.namespace.clone()),
            Self::Crd(cluster, object_ref.resource.crd_name()),
        ]
    }

    fn is_crd(&self) -> bool {
        matches!(self, Self::Crd(..))
    }
}

impl Participant {
    pub fn of(plan: &Plan, destination: &Destination, order_value: Option<String>) -> Self {
        let cluster = destination.cluster;
        let mut writes = Edges::default();
        let mut deletions = Edges::default();
        for change in plan.changes() {
            let needed = Prerequisite::needed_by(change.object_ref, cluster);
            let provided = Prerequisite::of(change.object_ref, cluster);
            // A delete hook needs its Namespace for as long as a deleted object does.
            if plan.options.purpose == Purpose::Delete
                || matches!(change.action, Action::Collect | Action::Delete)
            {
                deletions.unblocks.extend(needed);
                deletions.waits_for.extend(provided);
                continue;
            }
            writes.waits_for.extend(needed);
            // An update of a CRD may bring a version or a field that another environment uses.
            if let Some(provided) = provided
                && (change.action == Action::Create || provided.is_crd())
            {
                writes.unblocks.insert(provided);
            }
        }

        let mut operated = HashSet::new();
        if plan.deletions.iter().any(Deletion::may_be_an_operator) {
            operated.extend(deletions.waits_for.iter().filter(|deleted| deleted.is_crd()).cloned());
            operated.extend(plan.abandoned_crds.iter().map(|name| Prerequisite::Crd(cluster, name.clone())));
        }
        deletions.waits_for.extend(operated.iter().cloned());
        Self { order_value, is_retired: destination.is_retired, writes, deletions, operated }
    }
}

/// The indexes of the environments that delete custom resources whose operator another environment may delete.
/// They must wait until those are gone.
pub fn users_of_deleted_operators(participants: &[Participant]) -> Vec<usize> {
    let mut operators = HashMap::new();
    for (index, participant) in participants.iter().enumerate() {
        operators.extend(participant.operated.iter().map(|crd| (crd, index)));
    }
    let mut users = Vec::new();
    for (index, participant) in participants.iter().enumerate() {
        let mut needed_operators = participant.deletions.unblocks.iter().filter_map(|crd| operators.get(crd));
        if needed_operators.any(|operator| *operator != index) {
            users.push(index);
        }
    }
    users
}

/// Each environment's value of the label that `--order-by` names.
pub fn order_values<T>(run: &Run<T>) -> Vec<Option<String>> {
    let Some(label) = &run.order_by else { return vec![None; run.items.len()] };
    run.environments().map(|environment| environment.labels().get(label).cloned()).collect()
}

/// The indexes of the environments, grouped by their order values, and sorted by those.
pub fn groups(order_values: &[Option<String>]) -> Vec<Vec<usize>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (index, value) in order_values.iter().enumerate() {
        groups.entry(value.as_deref().map(sort_key)).or_default().push(index);
    }
    groups.into_values().collect()
}

/// The indexes of the environments, in the batches that are applied one after another.
///
/// Each group is split so that a Namespace or a CRD is written before its users, and deleted after them.
/// `delete` takes the groups backwards. Retired environments come last.
pub fn batches(participants: &[Participant], purpose: Purpose) -> Vec<Vec<usize>> {
    let mut groups = groups(&Vec::from_iter(participants.iter().map(|one| one.order_value.clone())));
    if purpose == Purpose::Delete {
        groups.reverse();
    }
    let retired =
        groups.iter_mut().flat_map(|group| group.extract_if(.., |index| participants[*index].is_retired));
    let retired = retired.collect();
    groups.push(retired);
    let writes = Vec::from_iter(participants.iter().map(|one| &one.writes));
    let deletions = Vec::from_iter(participants.iter().map(|one| &one.deletions));
    let mut batches = Vec::new();
    for group in groups {
        for batch in split(group, &[&writes, &deletions]) {
            // Where the two orders contradict each other, that of writing counts.
            batches.extend(split(batch, &[&writes]));
        }
    }
    batches
}

/// For each of the environments `among`, the others of those that it waits for, by any of the `orders`.
fn blockers(among: &[usize], orders: &[&[&Edges]]) -> HashMap<usize, Vec<usize>> {
    let mut blockers = HashMap::<_, Vec<_>>::new();
    for edges in orders {
        let mut unblockers = HashMap::<&Prerequisite, Vec<usize>>::new();
        for &index in among {
            for prerequisite in &edges[index].unblocks {
                unblockers.entry(prerequisite).or_default().push(index);
            }
        }
        for &index in among {
            let all = edges[index].waits_for.iter().filter_map(|prerequisite| unblockers.get(prerequisite));
            let others = all.flatten().copied().filter(|other| *other != index);
            blockers.entry(index).or_default().extend(others);
        }
    }
    blockers
}

/// Splits the environments `left` into batches. Those that wait for each other go together.
fn split(mut left: Vec<usize>, orders: &[&[&Edges]]) -> Vec<Vec<usize>> {
    let mut batches = Vec::new();
    while !left.is_empty() {
        let blockers = blockers(&left, orders);
        let mut batch = BTreeSet::from_iter(left.iter().copied().filter(|index| blockers[index].is_empty()));
        if batch.is_empty() {
            // The smallest such set is a cycle that waits for nothing outside itself.
            let closures = left.iter().map(|index| with_all_blockers(*index, &blockers));
            batch = closures.min_by_key(BTreeSet::len).unwrap_or_default();
        }
        left.retain(|index| !batch.contains(index));
        batches.push(Vec::from_iter(batch));
    }
    batches
}

/// The environment `start`, and every other that it waits for, directly or through others.
fn with_all_blockers(start: usize, blockers: &HashMap<usize, Vec<usize>>) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    let mut unvisited = vec![start];
    while let Some(index) = unvisited.pop() {
        if found.insert(index) {
            unvisited.extend(&blockers[&index]);
        }
    }
    found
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
    fn participants(text: &str, purpose: Purpose) -> Vec<Participant> {
        let rows = Vec::from_iter(text.split(' ').map(|one| Vec::from_iter(one.split('/'))));
        let at = |address: &str| ClusterInfo { address: Some(address.into()), ..ClusterInfo::default() };
        let ids = ClusterId::of_each(&Vec::from_iter(rows.iter().map(|row| at(row[0]))));
        let participant = |(row, cluster): (&Vec<&str>, ClusterId)| {
            let prerequisite = |letter: char| match letter.is_lowercase() {
                true => Prerequisite::Namespace(cluster, letter.into()),
                false => Prerequisite::Crd(cluster, letter.into()),
            };
            let provided = row[2].chars().map(prerequisite).collect();
            let used = row[3].chars().map(prerequisite).collect();
            let mut participant = Participant { order_value: Some(row[1].into()), ..Participant::default() };
            if purpose == Purpose::Delete {
                participant.deletions = Edges { unblocks: used, waits_for: provided };
            } else {
                participant.writes = Edges { unblocks: provided, waits_for: used };
            }
            participant
        };
        rows.iter().zip(ids).map(participant).collect()
    }

    #[rstest]
    #[case::independent("eu//a/a eu//b/b eu///c", &[&[0, 1, 2][..]], &[&[0, 1, 2][..]])]
    #[case::a_chain("eu///b eu//b/a eu//a/a eu///", &[&[2, 3][..], &[1], &[0]], &[&[0, 3][..], &[1], &[2]])]
    #[case::a_crd("eu///A eu//A/", &[&[1][..], &[0]], &[&[0][..], &[1]])]
    #[case::another_cluster("eu///aA us//aA/", &[&[0, 1][..]], &[&[0, 1][..]])]
    #[case::a_cycle("eu//a/b eu//b/a eu//c/", &[&[2][..], &[0, 1]], &[&[2][..], &[0, 1]])]
    #[case::after_a_cycle("eu///a eu//a/b eu//b/a", &[&[1, 2][..], &[0]], &[&[0][..], &[1, 2]])]
    #[case::two_cycles("eu//c/ad eu//d/c eu//a/b eu//b/a", &[&[2, 3][..], &[0, 1]], &[&[0, 1][..], &[2, 3]])]
    #[case::rings("eu/10// eu/9// us/9//", &[&[1, 2][..], &[0]], &[&[0][..], &[1, 2]])]
    #[case::a_ring_outranks_a_namespace("eu/1//a eu/2/a/", &[&[0][..], &[1]], &[&[1][..], &[0]])]
    fn an_environment_follows_those_that_provide_what_it_needs(
        #[case] environments: &str,
        #[case] deploying: &[&[usize]],
        #[case] deleting: &[&[usize]],
    ) {
        assert_eq!(batches(&participants(environments, Purpose::Deploy), Purpose::Deploy), deploying);
        assert_eq!(batches(&participants(environments, Purpose::Delete), Purpose::Delete), deleting);
    }

    #[rstest]
    #[case::only_garbage("eu/// eu///", "eu//a/ eu///a", &[&[1][..], &[0]])]
    #[case::a_renamed_namespace("eu//b/ eu///b", "eu//a/ eu///a", &[&[0][..], &[1]])]
    fn a_collected_namespace_follows_its_contents_unless_a_write_needs_it_first(
        #[case] written: &str,
        #[case] collected: &str,
        #[case] expected: &[&[usize]],
    ) {
        let mut both = participants(written, Purpose::Deploy);
        for (participant, collecting) in both.iter_mut().zip(participants(collected, Purpose::Delete)) {
            participant.deletions = collecting.deletions;
        }
        assert_eq!(batches(&both, Purpose::Deploy), expected);
    }
}
