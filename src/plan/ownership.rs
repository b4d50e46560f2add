//! Whose a live object is, read from its tag, its Tanka label, its origin and Helm's annotation.

use std::fmt;

use super::last_applied::{self, LastApplied};
use super::{Desired, Planner, gc};
use crate::base::diagnostic::Diagnostic;

use crate::object::origin::{Origin, OriginMatch};
use crate::object::{Object, TANKA_LABEL};

const HELM_RELEASE: &str = "meta.helm.sh/release-name";

/// What a config may do with a live object that it names.
#[derive(Debug, PartialEq)]
pub enum Ownership {
    /// It has no owner, is this app's, or has been let go by its owner.
    Ours,
    /// It is this config's, and has a tag that the run was not given. The tag stays.
    OursWithTag(String),
    Foreign(Owner),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    Tag(String),
    TankaLabel(String),
    HelmRelease(String),
}

impl Ownership {
    /// For an object that the config names. A saved plan cannot ask git, but the run that made it has.
    pub fn of(live: &Object, config: &Object, planner: &Planner) -> Self {
        Self::determine(live, config, planner, &[OriginMatch::Removed, OriginMatch::Unknown])
    }

    /// Whether the origin that `live` notes may bear on whose it is. It does not if `config` has the same tag and label.
    pub fn depends_on_origin(live: &Object, config: &Object) -> bool {
        gc::tag_of(live) != gc::tag_of(config) || label_of(live) != label_of(config)
    }

    /// For an object that would be deleted with the Namespace or CRD `holder`, and that no review has shown.
    pub fn of_content(live: &Object, holder: &Object, planner: &Planner) -> Self {
        Self::determine(live, holder, planner, &[OriginMatch::Removed])
    }

    /// Another owner has let go if its origin is one of `released`.
    fn determine(live: &Object, config: &Object, planner: &Planner, released: &[OriginMatch]) -> Self {
        if let Some(release) = helm_release(live) {
            // `--adopt helm-controller` and `--adopt terraform-provider-helm` take a release too.
            if !planner.options.adopt.iter().any(|manager| manager.to_lowercase().contains("helm")) {
                return Self::Foreign(Owner::HelmRelease(release.into()));
            }
        }
        if planner.options.take_tag {
            return Self::Ours;
        }
        let Some(their_tag) = gc::tag_of(live) else {
            return Self::by_label(live, config, planner, released);
        };
        let our_tag = gc::tag_of(config);
        // No two environments of a run may name one object, so a peer has dropped it.
        if our_tag == Some(their_tag) || planner.peers.tags.contains(their_tag) {
            return Self::Ours;
        }
        let origin = origin_of(live, planner);
        if our_tag.is_some() {
            let has_let_go = origin.is_some_and(|origin| released.contains(&origin));
            return if has_let_go { Self::Ours } else { Self::Foreign(Owner::Tag(their_tag.into())) };
        }
        let is_forgotten_tag =
            origin.is_none_or(|origin| origin == OriginMatch::Same || released.contains(&origin));
        if !is_forgotten_tag {
            return Self::Foreign(Owner::Tag(their_tag.into()));
        }
        match Self::by_label(live, config, planner, released) {
            Self::Ours => Self::OursWithTag(their_tag.into()),
            foreign => foreign,
        }
    }

    fn by_label(live: &Object, config: &Object, planner: &Planner, released: &[OriginMatch]) -> Self {
        let our_label = label_of(config);
        let Some(their_label) = label_of(live).filter(|label| Some(*label) != our_label) else {
            return Self::Ours;
        };
        if is_label_left_over(live) || planner.peers.labels.contains(their_label) {
            return Self::Ours;
        }
        match origin_of(live, planner) {
            Some(origin) if released.contains(&origin) => Self::Ours,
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

    /// The error for a run that would write or delete `live`.
    pub fn refusal(&self, desired: &Desired, live: &Object) -> Diagnostic {
        let origin = Origin::of(live).map(|origin| format!(", deployed from {}", origin.repo_path));
        let error = desired.error(&format!("it belongs to {self}{}", origin.unwrap_or_default()));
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

pub fn label_of(object: &Object) -> Option<&str> {
    object["metadata"]["labels"][TANKA_LABEL].as_str().filter(|label| !label.is_empty())
}

/// The release that `live` belongs to, unless we have taken it over since.
pub fn helm_release(live: &Object) -> Option<&str> {
    live.annotation(HELM_RELEASE).filter(|_| live.annotation(last_applied::ANNOTATION).is_none())
}

/// `None` if `live` notes no origin.
fn origin_of(live: &Object, planner: &Planner) -> Option<OriginMatch> {
    Some(planner.origins.compare(&Origin::of(live)?))
}

/// Whether a config with no label has taken `live` over from Tanka, whose label then stays on it.
fn is_label_left_over(live: &Object) -> bool {
    matches!(LastApplied::of(live), Ok(LastApplied::Ours(last_applied)) if last_applied["metadata"]["labels"].get(TANKA_LABEL).is_none())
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

    /// A ConfigMap with the marks in `words`, such as `tag=web origin=/shop`.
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

    /// That of the config at `/shop`, in a run that also deploys the app `peer`.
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
