//! What the search for an app's garbage has found out, as far as the inventory needs it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{AppId, Place};
use crate::object::{ApiResource, ObjectKey};

/// How far a search through every kind has reached. From then on, the inventory knows where the app's objects lie.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FullSearch {
    /// The tags and labels that were searched for.
    pub apps: BTreeSet<AppId>,
    /// The namespaces that were searched, if that was not all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<BTreeSet<String>>,
    /// A sample of the kinds that the user could not list across the cluster. A user who can must search again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forbidden: Vec<ApiResource>,
}

impl FullSearch {
    /// Whether a run that collects by `apps` would see no more, unless its user may list what was `forbidden`.
    ///
    /// `namespaces` are those of the config, and `only_namespace` is the one that the run is limited to.
    pub fn covers(
        &self,
        apps: &BTreeSet<AppId>,
        namespaces: &BTreeSet<String>,
        only_namespace: Option<&str>,
    ) -> bool {
        if !apps.is_subset(&self.apps) {
            return false;
        }
        let Some(searched) = &self.namespaces else { return true };
        let was_limited_by_rights = !self.forbidden.is_empty();
        match only_namespace {
            Some(only) => searched.contains(only),
            None => was_limited_by_rights && namespaces.is_subset(searched),
        }
    }
}

/// The result of one search for garbage. A saved plan stores this value, since applying it searches nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Findings {
    /// The search through every kind, by this run or an earlier one, that `places` go back to.
    pub searched: Option<FullSearch>,
    /// Where the app's objects may lie.
    pub places: BTreeSet<Place>,
    /// Whether nothing of the app in those places can have been missed.
    pub is_complete: bool,
    /// The app's live objects that the config does not have, whether they are collected or spared.
    pub leftovers: Vec<ObjectKey>,
    /// The objects that the inventory expects, and that the config no longer has.
    pub dropped: Vec<ObjectKey>,
    /// The namespaces in which the app's objects say that its inventory lies, if the user could not find that.
    #[serde(skip)]
    pub inventory_namespaces: BTreeSet<String>,
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn set(words: &str) -> BTreeSet<String> {
        words.split(' ').map(String::from).collect()
    }

    #[rstest]
    #[case::whole_cluster(None, false, "shop", "a b", None, true)]
    #[case::another_tag(None, false, "shop bank", "a", None, false)]
    #[case::same_rights(Some("a b"), true, "shop", "a", None, true)]
    #[case::a_new_namespace(Some("a"), true, "shop", "a b", None, false)]
    #[case::limited_by_a_flag(Some("a"), false, "shop", "a", Some("a"), true)]
    #[case::no_longer_limited(Some("a"), false, "shop", "a", None, false)]
    #[case::limited_to_another(Some("a"), true, "shop", "b", Some("b"), false)]
    fn an_earlier_search_counts_only_if_this_one_would_see_no_more(
        #[case] searched_namespaces: Option<&str>,
        #[case] was_forbidden: bool,
        #[case] tags: &str,
        #[case] namespaces: &str,
        #[case] only_namespace: Option<&str>,
        #[case] covers: bool,
    ) {
        let searched = FullSearch {
            apps: [AppId::Tag("shop".into())].into(),
            namespaces: searched_namespaces.map(set),
            forbidden: if was_forbidden { vec![ApiResource::core("Secret")] } else { Vec::new() },
        };
        let apps = set(tags).into_iter().map(AppId::Tag).collect();
        assert_eq!(searched.covers(&apps, &set(namespaces), only_namespace), covers);
    }
}
