//! Determines whose a live object is, from its tag, its Tanka label, its origin and Helm's annotation.

use std::fmt;

use super::last_applied::{self, LastApplied};
use super::{Desired, Planner, gc};
use crate::base::diagnostic::Diagnostic;
use crate::object::origin::{Origin, OriginMatch};
use crate::object::{Object, TANKA_LABEL};

const HELM_RELEASE: &str = "meta.helm.sh/release-name";

/// Whose a live object is, as one config sees it.
#[derive(Debug, PartialEq)]
pub enum Ownership {
    /// The object has no owner, is this app's, or has been given up by its owner.
    Ours,
    /// The object is this config's, and has a tag that the run was not given. The tag stays.
    OursWithTag(String),
    /// The object is another owner's, so it is neither written nor deleted.
    Foreign(Owner),
}

/// The other app or Helm release that a live object belongs to.
#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    Tag(String),
    TankaLabel(String),
    HelmRelease(String),
}

impl Ownership {
    /// Determines whose `live` is, which is the live state of the configured object `config`.
    ///
    /// An origin that cannot be compared counts as given up: a saved plan cannot ask git, but the run that made it has.
    pub fn of(live: &Object, config: &Object, planner: &Planner) -> Self {
        Self::determine(
            live,
            config,
            planner,
            &[OriginMatch::Renamed, OriginMatch::Removed, OriginMatch::Unknown],
        )
    }

    /// Determines whose `live` is, which would be deleted with the Namespace or CRD `holder`.
    ///
    /// No review has shown such an object, so an origin that cannot be compared does not count as given up.
    pub fn of_content(live: &Object, holder: &Object, planner: &Planner) -> Self {
        Self::determine(live, holder, planner, &[OriginMatch::Renamed, OriginMatch::Removed])
    }

    /// Whether the origin of `live` may bear on whose it is. It does not if `config` has the same tag and label.
    pub fn depends_on_origin(live: &Object, config: &Object) -> bool {
        gc::tag_of(live) != gc::tag_of(config) || label_of(live) != label_of(config)
    }

    /// Determines whose `live` is. Another app has given the object up if its origin compares as one of `given_up`.
    fn determine(live: &Object, config: &Object, planner: &Planner, given_up: &[OriginMatch]) -> Self {
        if let Some(release) = helm_release(live)
            && !adopts_helm(planner)
        {
            return Self::Foreign(Owner::HelmRelease(release.into()));
        }
        if planner.options.take_tag {
            return Self::Ours;
        }
        match gc::tag_of(live) {
            Some(their_tag) => Self::by_tag(their_tag, live, config, planner, given_up),
            None => Self::by_label(live, config, planner, given_up),
        }
    }

    /// Determines whose `live` is, which has the tag `their_tag`.
    fn by_tag(
        their_tag: &str,
        live: &Object,
        config: &Object,
        planner: &Planner,
        given_up: &[OriginMatch],
    ) -> Self {
        let our_tag = gc::tag_of(config);
        // No two environments of a run may name one object, so a peer whose tag it has must have dropped it.
        if our_tag == Some(their_tag) || planner.peers.tags.contains(their_tag) {
            return Self::Ours;
        }
        let origin = compare_origin(live, planner);
        let is_given_up = origin.is_some_and(|origin| given_up.contains(&origin));
        if our_tag.is_some() {
            return if is_given_up { Self::Ours } else { Self::Foreign(Owner::Tag(their_tag.into())) };
        }
        // The run has no tag. The user may just have left out `--gc-tag`, unless the origin says otherwise.
        let has_another_origin = origin.is_some_and(|origin| origin != OriginMatch::Same);
        if has_another_origin && !is_given_up {
            return Self::Foreign(Owner::Tag(their_tag.into()));
        }
        match Self::by_label(live, config, planner, given_up) {
            Self::Ours => Self::OursWithTag(their_tag.into()),
            foreign => foreign,
        }
    }

    /// Determines whose `live` is by its Tanka label.
    fn by_label(live: &Object, config: &Object, planner: &Planner, given_up: &[OriginMatch]) -> Self {
        let Some(their_label) = label_of(live) else { return Self::Ours };
        let our_label = label_of(config);
        if our_label == Some(their_label)
            || is_label_left_over(live)
            || planner.peers.labels.contains(their_label)
        {
            return Self::Ours;
        }
        match compare_origin(live, planner) {
            Some(origin) if given_up.contains(&origin) => Self::Ours,
            // The environment has turned `injectLabels` off.
            Some(OriginMatch::Same) if our_label.is_none() => Self::Ours,
            _ => Self::Foreign(Owner::TankaLabel(their_label.into())),
        }
    }
}

impl Owner {
    /// The flag that takes an object from this owner.
    pub fn flag(&self) -> &'static str {
        match self {
            Self::Tag(_) | Self::TankaLabel(_) => "--take-tag",
            Self::HelmRelease(_) => "--adopt helm",
        }
    }

    /// Makes the error for a run that would write or delete `live`, which belongs to this owner.
    pub fn refusal(&self, desired: &Desired, live: &Object) -> Diagnostic {
        let deployed_from = match Origin::of(live) {
            Some(origin) => format!(", deployed from {}", origin.repo_path),
            None => String::new(),
        };
        let error = desired.error(&format!("it belongs to {self}{deployed_from}"));
        error.hint(format!("take it out of this config, or pass {} to take it over", self.flag()))
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tag(tag) => write!(f, "the app with the tag `{tag}`"),
            Self::TankaLabel(label) => write!(f, "the Tanka environment with the label {label}"),
            Self::HelmRelease(name) => write!(f, "the Helm release `{name}`"),
        }
    }
}

/// The value of the object's Tanka label, unless that is absent or empty.
pub fn label_of(object: &Object) -> Option<&str> {
    object["metadata"]["labels"][TANKA_LABEL].as_str().filter(|label| !label.is_empty())
}

/// The Helm release that `live` belongs to, unless we have taken the object over since.
pub fn helm_release(live: &Object) -> Option<&str> {
    if live.annotation(last_applied::ANNOTATION).is_some() {
        return None;
    }
    live.annotation(HELM_RELEASE)
}

/// Whether `--adopt` names Helm. `helm-controller` and `terraform-provider-helm` count too.
fn adopts_helm(planner: &Planner) -> bool {
    planner.options.adopt.iter().any(|manager| manager.to_lowercase().contains("helm"))
}

/// Determines how the origin of `live` relates to the config's. It gives `None` if `live` notes no origin.
fn compare_origin(live: &Object, planner: &Planner) -> Option<OriginMatch> {
    let theirs = Origin::of(live)?;
    Some(planner.origins.compare(&theirs))
}

/// Whether a config with no label has taken `live` over from Tanka, whose label then stays on it.
fn is_label_left_over(live: &Object) -> bool {
    let Ok(LastApplied::Ours(last_applied)) = LastApplied::of(live) else { return false };
    last_applied["metadata"]["labels"].get(TANKA_LABEL).is_none()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::object::origin::{ANNOTATION, RepoPath};
    use crate::plan::fixtures::object;
    use crate::plan::{Origins, PlanOptions};

    /// Makes a ConfigMap with the labels and annotations in `words`, such as `tag=web origin=/shop`.
    fn marked(words: &str) -> Object {
        let mut marked = object("v1", "ConfigMap", "data: {}");
        for (mark, value) in words.split_whitespace().filter_map(|word| word.split_once('=')) {
            match mark {
                "tag" => marked.set_label(gc::TAG, value),
                "label" => marked.set_label(TANKA_LABEL, value),
                "helm" => marked.set_annotation(HELM_RELEASE, value),
                _ => marked.set_annotation(ANNOTATION, json!(origin(value)).to_string()),
            }
        }
        marked
    }

    fn origin(path: &str) -> Origin {
        Origin::new(RepoPath { paths: vec![path.into()], ..RepoPath::default() }, Path::new("/"))
    }

    /// Makes the planner of the config at `/shop`, in a run that also deploys the app `peer`.
    fn planner(options: PlanOptions) -> Planner {
        let origins = Origins::fixed(Some(origin("/shop")));
        origins.learn_match(&origin("/shop"), || OriginMatch::Same);
        origins.learn_match(&origin("/billing"), || OriginMatch::Other);
        let mut planner = Planner::new(options.into(), Default::default(), origins, Default::default());
        planner.peers.tags = std::collections::HashSet::from(["peer".to_owned()]).into();
        planner.peers.labels = planner.peers.tags.clone();
        planner
    }

    fn foreign_tag() -> Ownership {
        Ownership::Foreign(Owner::Tag("a".into()))
    }

    fn foreign_label() -> Ownership {
        Ownership::Foreign(Owner::TankaLabel("a".into()))
    }

    #[rstest]
    #[case::no_owner("origin=/billing", "tag=a", Ownership::Ours)]
    #[case::our_tag_and_another_origin("tag=a origin=/billing", "tag=a", Ownership::Ours)]
    #[case::another_tag("tag=a origin=/shop", "tag=b", foreign_tag())]
    #[case::another_tag_from_kubecfg("tag=a", "tag=b", foreign_tag())]
    #[case::forgotten_tag("tag=a origin=/shop", "", Ownership::OursWithTag("a".into()))]
    #[case::forgotten_tag_from_kubecfg("tag=a", "", Ownership::OursWithTag("a".into()))]
    #[case::no_tag_and_another_origin("tag=a origin=/billing", "", foreign_tag())]
    #[case::tag_of_a_peer("tag=peer origin=/billing", "", Ownership::Ours)]
    #[case::tag_counts_before_label("tag=a label=a", "tag=a label=b", Ownership::Ours)]
    #[case::another_label("label=a origin=/shop", "label=b", foreign_label())]
    #[case::label_from_tanka("label=a", "tag=a", foreign_label())]
    #[case::label_turned_off("label=a origin=/shop", "", Ownership::Ours)]
    #[case::label_of_a_peer("label=peer", "label=b", Ownership::Ours)]
    fn the_tag_label_and_origin_decide_the_owner(
        #[case] live: &str,
        #[case] config: &str,
        #[case] expected: Ownership,
    ) {
        assert_eq!(Ownership::of(&marked(live), &marked(config), &planner(PlanOptions::default())), expected);
        let taking = planner(PlanOptions { take_tag: true, ..PlanOptions::default() });
        assert_eq!(Ownership::of(&marked(live), &marked(config), &taking), Ownership::Ours);
    }

    #[rstest]
    #[case("kubectl", Ownership::Foreign(Owner::HelmRelease("shop".into())))]
    #[case("helm", Ownership::Ours)]
    #[case("helm-controller", Ownership::Ours)]
    fn only_adopting_helm_takes_a_release(#[case] manager: &str, #[case] expected: Ownership) {
        let planner =
            planner(PlanOptions { take_tag: true, adopt: vec![manager.into()], ..PlanOptions::default() });
        assert_eq!(Ownership::of(&marked("helm=shop"), &marked(""), &planner), expected);
    }
}
