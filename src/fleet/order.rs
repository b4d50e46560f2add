//! The order in which a fleet's environments are written or deleted.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Fleet, Member};
use crate::plan::{Action, Plan, Purpose};

/// Runs of digits compare as numbers, so that ring 10 follows ring 9.
fn sort_key(value: &str) -> (Vec<(usize, &[u8])>, &str) {
    let runs = value.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|run| {
        let digits = &run[run.iter().take_while(|byte| **byte == b'0').count()..];
        if run[0].is_ascii_digit() { (digits.len(), digits) } else { (usize::MAX, run) }
    });
    (runs.collect(), value)
}

impl<T> Fleet<T> {
    /// The members' indexes, by their values of the label.
    pub(super) fn groups(&self) -> Vec<Vec<usize>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (index, (member, _)) in self.members.iter().enumerate() {
            let value = self.order_by.as_ref().and_then(|label| member.labels.get(label));
            groups.entry(value.map(|value| sort_key(value))).or_default().push(index);
        }
        groups.into_values().collect()
    }
}

impl Fleet<Plan> {
    /// The groups, each split where one environment holds a Namespace or a CRD for another. Deleting goes backwards.
    pub(super) fn turns(&self) -> Vec<Vec<usize>> {
        let mut groups = self.groups();
        if self.members.iter().any(|(_, plan)| plan.policy.purpose == Purpose::Delete) {
            groups.reverse();
        }
        if !self.is_many {
            return groups;
        }
        let ties = Vec::from_iter(self.members.iter().map(|(member, plan)| Prerequisites::of(member, plan)));
        groups.into_iter().flat_map(|group| layers(group, &ties)).collect()
    }
}

/// A server, a resource and a name.
type Holder<'a> = (&'a str, &'static str, String);

/// An environment goes after those that settle anything which it awaits.
struct Prerequisites<T> {
    settles: HashSet<T>,
    awaits: HashSet<T>,
}

impl<'a> Prerequisites<Holder<'a>> {
    fn of(member: &'a Member, plan: &Plan) -> Self {
        const NAMESPACES: &str = "namespaces";
        const DEFINITIONS: &str = "customresourcedefinitions.apiextensions.k8s.io";
        let (server, deletes) =
            (member.session.cluster.server.as_str(), plan.policy.purpose == Purpose::Delete);
        let (mut held, mut used) = (HashSet::new(), HashSet::new());
        for item in plan.changes() {
            let (target, resource) = (item.target, item.target.resource.definition_name());
            let holder =
                [NAMESPACES, DEFINITIONS].into_iter().find(|name| *name == resource.trim_end_matches('.'));
            let comes_or_goes = deletes || item.action == Action::Create;
            held.extend(holder.filter(|_| comes_or_goes).map(|holder| (server, holder, target.name.clone())));
            used.extend([(server, NAMESPACES, target.namespace.clone()), (server, DEFINITIONS, resource)]);
        }
        if deletes { Self { settles: used, awaits: held } } else { Self { settles: held, awaits: used } }
    }
}

/// Those that await each other go together.
fn layers<T: Eq + std::hash::Hash>(mut left: Vec<usize>, ties: &[Prerequisites<T>]) -> Vec<Vec<usize>> {
    let mut layers = Vec::new();
    while !left.is_empty() {
        let mut unsettled = HashMap::<_, usize>::new();
        for key in left.iter().flat_map(|index| &ties[*index].settles) {
            *unsettled.entry(key).or_default() += 1;
        }
        let is_free = |index: &usize| {
            let Prerequisites { settles, awaits } = &ties[*index];
            awaits
                .iter()
                .all(|key| unsettled.get(key).copied().unwrap_or(0) == usize::from(settles.contains(key)))
        };
        let (free, waiting): (Vec<_>, Vec<_>) = left.into_iter().partition(is_free);
        if free.is_empty() {
            layers.push(waiting);
            break;
        }
        layers.push(free);
        left = waiting;
    }
    layers
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[test]
    fn numbers_in_a_labels_values_sort_as_numbers() {
        let sorted = ["", "0", "01", "1", "2", "10", "a", "ring-9", "ring-10", "ring-a", "z"];
        assert!(sorted.is_sorted_by(|a, b| sort_key(a) < sort_key(b)));
    }

    /// Each environment is written as `SETTLES/AWAITS`, a letter for each thing.
    #[rstest]
    #[case("a/a b/b /c", &[&[0, 1, 2][..]])]
    #[case("/b b/a a/a /", &[&[2, 3][..], &[1], &[0]])]
    #[case("a/b b/a c/", &[&[2][..], &[0, 1]])]
    fn each_follows_what_it_awaits(#[case] written: &str, #[case] expected: &[&[usize]]) {
        let ties = written.split(' ').map(|one| one.split_once('/').unwrap());
        let ties = Vec::from_iter(ties.map(|(settles, awaits)| Prerequisites {
            settles: settles.chars().collect(),
            awaits: awaits.chars().collect(),
        }));
        assert_eq!(layers((0..ties.len()).collect(), &ties), expected);
    }
}
