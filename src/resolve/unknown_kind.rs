//! Works out why a kind is unknown, and what the user may have meant.

use super::kinds::{Absence, Gvk, KindSource};
use crate::base::diagnostic::{Diagnostic, did_you_mean};
use crate::format::field_path::FieldPath;
use crate::object::{Rendered, group_of, is_built_in, is_kubernetes_own};
use crate::schema::{Crd, lifecycle};

/// What can be said of a kind that neither the cluster nor the run's CRDs have.
#[derive(Default)]
pub struct UnknownKind {
    pub hint: Option<String>,
    /// Whether the kind does not look like a mistake, so that a controller may yet define it.
    pub may_appear_later: bool,
    /// What it means that the kind is unknown, if the run has no server.
    pub absence: Option<Absence>,
    /// The error's cause, if a live server lacks the kind and a built-in kind is meant, so that no CRD could supply it.
    pub built_in_error: Option<String>,
}

impl UnknownKind {
    /// Explains the unknown kind `gvk` by comparing it with the kinds of `source` and of the run's `crds`.
    pub async fn explain(
        gvk: &Gvk,
        absence: Option<Absence>,
        crds: &[Crd<'_>],
        source: &impl KindSource,
    ) -> Self {
        let (api_version, _) = gvk;
        let mut known = source.kinds_for_hints(api_version).await;
        for crd in crds {
            known.extend(crd.versions().map(|(version, _)| (version, crd.kind().to_owned())));
        }

        let mut built_in_error = None;
        if absence.is_none() && is_meant_to_be_built_in(gvk, &known) {
            built_in_error = Some(describe_missing_built_in(gvk, source.minor_version().await));
        }
        let advice = match absence {
            None if built_in_error.is_some() => None,
            None => Some("install its CRD or add that to the config; --ignore-unknown skips such objects"),
            Some(Absence::NoSchema) => Some("--schemas takes its CRD, or a snapshot of the cluster"),
            Some(Absence::NotServed(_) | Absence::Removed(_)) => None,
        };
        let hint = match absence {
            // The message about a removed API version names its successor already.
            Some(Absence::Removed(_)) => None,
            _ => suggest(gvk, &known).or(advice.map(String::from)),
        };
        Self { hint, may_appear_later: may_appear_later(gvk, &known), absence, built_in_error }
    }

    /// Gives an error about an object of this kind, with the kind's hint.
    pub fn error(&self, rendered: &Rendered, cause: &str) -> Diagnostic {
        let common_cause = format!("{} {cause}", rendered.object.kind());
        rendered
            .error(FieldPath::default(), cause)
            .with_common_cause(Some(common_cause))
            .maybe_hint(self.hint.clone())
    }
}

/// Gives the cause of the error about a kind that a live server lacks.
pub fn no_such_kind(api_version: &str) -> String {
    format!("unknown kind: the server has no such kind in {api_version}")
}

/// Says that the server lacks a built-in kind, and whether its version of Kubernetes has removed that API version.
fn describe_missing_built_in((api_version, kind): &Gvk, minor_version: Option<u32>) -> String {
    let cause = no_such_kind(api_version);
    match minor_version.and_then(|minor| lifecycle::removal(api_version, kind, minor)) {
        Some(removal) => format!("{cause}: {removal}"),
        None => cause,
    }
}

/// Whether a kind's group is one of Kubernetes' own, or is one letter away from the group of a built-in kind
/// of that name.
fn is_meant_to_be_built_in((api_version, kind): &Gvk, known: &[Gvk]) -> bool {
    let group = group_of(api_version);
    let is_similar_built_in = |(other_version, other_kind): &Gvk| {
        let other_group = group_of(other_version);
        other_kind == kind
            && is_kubernetes_own(other_group)
            && strsim::damerau_levenshtein(group, other_group) <= 1
    };
    is_kubernetes_own(group) || known.iter().any(is_similar_built_in)
}

/// Gives a hint that names the API version or the kind that the user may have meant.
fn suggest((api_version, kind): &Gvk, known: &[Gvk]) -> Option<String> {
    if let Some((other_version, _)) = known.iter().rfind(|(_, other_kind)| other_kind == kind) {
        return Some(format!("did you mean apiVersion `{other_version}`?"));
    }
    let in_same_version = known.iter().filter(|(other_version, _)| other_version == api_version);
    did_you_mean(kind, in_same_version.map(|(_, other_kind)| other_kind.as_str()))
}

/// Whether a controller may yet define a kind: its group is not built in, and it is not a misspelling of a known kind.
///
/// The kinds that controllers define have similar names, such as `K8sAllowedRepos` and `K8sAllowedReposV2`.
/// So only a difference of one letter counts as a misspelling.
fn may_appear_later((api_version, kind): &Gvk, known: &[Gvk]) -> bool {
    let group = group_of(api_version);
    let is_meant = |(other_version, other_kind): &Gvk| {
        group_of(other_version) == group
            && strsim::damerau_levenshtein(&other_kind.to_lowercase(), &kind.to_lowercase()) <= 1
    };
    !is_built_in(group) && !known.iter().any(is_meant)
}
