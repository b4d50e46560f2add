//! The one answer to "is this the same cluster".

use std::collections::HashMap;

use url::Url;

/// What is known of the cluster that an environment goes to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ClusterInfo {
    /// The UID of the Namespace `kube-system`, if it has been read.
    /// No other cluster has it, and it outlives an address.
    pub uid: Option<String>,
    /// The API server's address. A cluster may have several, and an access proxy gives several clusters the same.
    pub address: Option<String>,
    /// The kubeconfig contexts as the config writes them, in a run that reads no kubeconfig.
    pub contexts: Vec<String>,
}

/// Whether two [`ClusterInfo`]s describe the same cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sameness {
    Same,
    Different,
    /// The two clusters are described in ways that cannot be compared.
    Unknown,
}

impl ClusterInfo {
    /// Compares two clusters by the best fact that both have: the UID, or else the address, or else the contexts.
    pub fn compare(&self, other: &Self) -> Sameness {
        self.normalised().compare_normalised(&other.normalised())
    }

    /// The same description, with its address in the one spelling that all equal addresses have.
    fn normalised(&self) -> Self {
        Self { address: self.address.as_deref().map(normalised_address), ..self.clone() }
    }

    fn compare_normalised(&self, other: &Self) -> Sameness {
        let same_if = |is_same| if is_same { Sameness::Same } else { Sameness::Different };
        if let (Some(ours), Some(theirs)) = (&self.uid, &other.uid) {
            return same_if(ours == theirs);
        }
        let both_name_contexts = !self.contexts.is_empty() && !other.contexts.is_empty();
        if let (Some(ours), Some(theirs)) = (&self.address, &other.address) {
            let has_same_address = ours == theirs;
            // Behind an access proxy, different contexts may lead from one address to different clusters.
            if has_same_address && both_name_contexts && self.contexts != other.contexts {
                return Sameness::Unknown;
            }
            return same_if(has_same_address);
        }
        if both_name_contexts {
            return same_if(self.contexts == other.contexts);
        }
        // Two configs that name no cluster both go to the current context.
        if self == other { Sameness::Same } else { Sameness::Unknown }
    }

    /// Whether the two are known to be the same cluster.
    pub fn is_same(&self, other: &Self) -> bool {
        self.compare(other) == Sameness::Same
    }
}

/// One cluster among those of a run. Environments have equal IDs if they go to the same cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClusterId(usize);

impl ClusterId {
    /// Gives an ID for each of `clusters`.
    /// Each gets the ID of the first one that it is known to be. One that cannot be compared gets its own.
    pub fn of_each(clusters: &[ClusterInfo]) -> Vec<Self> {
        let clusters = Vec::from_iter(clusters.iter().map(ClusterInfo::normalised));
        // The best-known clusters come first, so that a vague description cannot join two that are known to differ.
        let mut by_certainty = Vec::from_iter(&clusters);
        by_certainty
            .sort_by_key(|info| (info.uid.is_none(), info.address.is_none() || info.contexts.is_empty()));
        let mut ids = HashMap::new();
        let mut distinct: Vec<&ClusterInfo> = Vec::new();
        for info in by_certainty {
            if ids.contains_key(info) {
                continue;
            }
            let id = match distinct.iter().find(|known| known.compare_normalised(info) == Sameness::Same) {
                Some(known) => ids[*known],
                None => Self(distinct.len()),
            };
            ids.insert(info, id);
            distinct.push(info);
        }
        clusters.iter().map(|info| ids[info]).collect()
    }
}

/// Whether two addresses of a server differ only in spelling, such as in letter case or a default port.
pub fn is_same_address(a: &str, b: &str) -> bool {
    a == b || normalised_address(a) == normalised_address(b)
}

fn normalised_address(address: &str) -> String {
    let with_scheme = if address.contains("://") { address.to_owned() } else { format!("https://{address}") };
    let normalised = Url::parse(&with_scheme).map_or(with_scheme, String::from);
    normalised.trim_end_matches('/').to_owned()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    /// A cluster written as `UID/ADDRESS/CONTEXT`, of which any part may be empty.
    fn cluster(text: &str) -> ClusterInfo {
        let mut parts =
            text.split('/').map(|part| if part.is_empty() { None } else { Some(part.to_owned()) });
        let mut next = || parts.next().unwrap();
        ClusterInfo { uid: next(), address: next(), contexts: Vec::from_iter(next()) }
    }

    /// `expected` has a letter for each cluster, and the same letter for the same cluster.
    #[rstest]
    #[case::two_addresses_of_one_cluster("1/x/ 1/y/", "aa")]
    #[case::two_clusters_behind_one_proxy("1/x/ 2/x/", "ab")]
    #[case::by_address_where_the_uid_may_not_be_read("/x/ /y/ /X:443/", "aba")]
    #[case::a_login_that_may_not_read_the_uid("/y/ 1/x/ 1/y/", "aaa")]
    #[case::a_vague_one_joins_no_two("/x/ 1/x/ 2/x/", "aab")]
    #[case::written_contexts("//eu //us //eu", "aba")]
    #[case::written_contexts_at_one_address("/x/ /x/eu /x/us //us", "aabb")]
    #[case::the_current_context("// // //eu /x/", "aabc")]
    fn equal_ids_mean_the_same_cluster(#[case] clusters: &str, #[case] expected: &str) {
        let ids = ClusterId::of_each(&Vec::from_iter(clusters.split(' ').map(cluster)));
        let letters = Vec::from_iter(expected.chars());
        for a in 0..ids.len() {
            for b in 0..ids.len() {
                assert_eq!(ids[a] == ids[b], letters[a] == letters[b], "{a} and {b}");
            }
        }
    }

    #[rstest]
    #[case("/x/eu", "/y/eu", Sameness::Different)]
    #[case("/x/eu", "/x/us", Sameness::Unknown)]
    #[case("//eu", "//us", Sameness::Different)]
    #[case("/x/", "//eu", Sameness::Unknown)]
    #[case("//", "/x/", Sameness::Unknown)]
    fn only_like_facts_are_compared(#[case] a: &str, #[case] b: &str, #[case] expected: Sameness) {
        assert_eq!(cluster(a).compare(&cluster(b)), expected);
        assert_eq!(cluster(b).compare(&cluster(a)), expected);
    }

    #[rstest]
    #[case("https://Prod.example.test:443/", true)]
    #[case("prod.example.test", true)]
    #[case("https://prod.example.test:6443", false)]
    #[case("https://prod.example.test/clusters/b", false)]
    fn addresses_compare_by_meaning(#[case] address: &str, #[case] same: bool) {
        assert_eq!(is_same_address(address, "https://prod.example.test"), same);
    }
}
