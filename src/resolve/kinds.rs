//! Looks up each kind's resource and schema: in the config's own CRDs, or else in a [`KindSource`].

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::StreamExt;

use crate::base::diagnostic::{Result, did_you_mean};
use crate::base::parallel;
use crate::object::{
    ApiResource, Object, Rendered, ResourceAliases, group_of, is_built_in, is_kubernetes_own,
};
use crate::plan::ResolvedKind;
use crate::schema::{Crd, Schema, lifecycle};

const LOOKUPS_AT_ONCE: usize = 32;

/// Whatever knows the kinds of a cluster. It need not be a server.
pub trait KindSource: Clone + Send + 'static {
    /// `None` if the cluster lacks the kind.
    fn kind(
        &self,
        api_version: &str,
        kind: &str,
    ) -> impl Future<Output = Result<Option<ResolvedKind>>> + Send;

    /// A schema that may be newer than the one that [`Self::kind`] gave.
    async fn fresher_schema(&self, resource: &ApiResource) -> Option<Schema>;

    /// Every kind of this API version, and at least one version of each other kind.
    async fn kinds_near(&self, api_version: &str) -> Vec<Gvk>;

    /// The plural and short names of its kinds.
    async fn aliases(&self) -> Result<ResourceAliases>;

    /// That of Kubernetes, such as 34.
    async fn minor_version(&self) -> Option<u32>;

    /// Whether a server is known to take this object, whatever our rules say.
    async fn accepts(&self, _: &Object, _: &ResolvedKind) -> bool {
        false
    }

    /// The object of that name, if a server is known to have one.
    async fn live(&self, _: &Object, _: &ResolvedKind) -> Option<Object> {
        None
    }

    /// What the CRD of a kind says of a deprecated version.
    fn deprecation(&self, _: &Gvk) -> Option<String> {
        None
    }

    /// With no server to speak for itself, what it means that a kind is unknown. `is_defined` in another version.
    fn absence(&self, _: &Gvk, _is_defined: bool) -> Option<Absence> {
        None
    }
}

/// An API version and a kind.
pub type Gvk = (String, String);

pub fn gvk(object: &Object) -> Gvk {
    (object.api_version().into(), object.kind().into())
}

#[derive(Clone)]
pub enum Absence {
    /// The server would refuse it for this cause.
    Certain(String),
    Removed(String),
    /// Its CRD may well be installed.
    NoSchema,
}

pub enum Lookup {
    /// `settled` unless a fresher schema may be had.
    Known { kind: ResolvedKind, settled: bool },
    Unknown {
        hint: Option<String>,
        /// Whether a controller may yet define it, and it looks like no mistake.
        may_come: bool,
        absence: Option<Absence>,
        /// What is wrong, if it is meant to be a built-in kind, so that no CRD could supply it.
        mistake: Option<String>,
    },
}

/// `earlier` are the CRDs that the run writes before any of `objects`.
pub async fn look_up(
    objects: &[Rendered],
    earlier: &[Arc<Object>],
    source: &impl KindSource,
    with_hints: bool,
) -> Result<HashMap<Gvk, Lookup>> {
    let crds: Vec<_> = objects
        .iter()
        .map(|rendered| &rendered.object)
        .chain(earlier.iter().map(Arc::as_ref))
        .filter_map(Crd::of)
        .collect();
    let names: BTreeSet<_> = objects.iter().map(|rendered| gvk(&rendered.object)).collect();
    let (mut kinds, mut undefined, mut unknown) = (HashMap::new(), Vec::new(), Vec::new());
    let crd_of = |(api_version, kind): &Gvk| {
        let group = api_version.split('/').next().unwrap_or_default();
        crds.iter().find(|crd| crd.kind() == kind && crd.group() == group)
    };
    for name in names {
        match crd_of(&name).map(|crd| crd.describe(&name.0)) {
            Some(Some((resource, schema))) => {
                let kind =
                    ResolvedKind { resource: resource.into(), schema: schema.into(), is_awaited: false };
                kinds.insert(name, Lookup::Known { kind, settled: true });
            }
            Some(None) => unknown.push(name),
            None => undefined.push(name),
        }
    }
    let mut answers = parallel::each(LOOKUPS_AT_ONCE, undefined, |name| {
        let source = source.clone();
        async move { (source.kind(&name.0, &name.1).await, name) }
    });
    while let Some((kind, name)) = answers.next().await {
        if let Some(kind) = kind? {
            kinds.insert(name, Lookup::Known { kind, settled: false });
        } else {
            unknown.push(name);
        }
    }
    for name in unknown {
        let is_defined = crd_of(&name).is_some();
        let (mut hint, mut is_expected, absence) = (None, false, source.absence(&name, is_defined));
        let mut mistake = None;
        if with_hints || absence.is_some() {
            let mut known = source.kinds_near(&name.0).await;
            for crd in &crds {
                known.extend(crd.versions().map(|(version, _)| (version, crd.kind().to_owned())));
            }
            if absence.is_none() && is_meant_to_be_built_in(&name, &known) {
                let removal = source
                    .minor_version()
                    .await
                    .and_then(|minor| lifecycle::removal(&name.0, &name.1, minor));
                let unknown = format!("unknown kind: the server has no such kind in {}", name.0);
                mistake = Some(removal.map_or(unknown.clone(), |removal| format!("{unknown}: {removal}")));
            }
            let advice = match absence {
                None if mistake.is_some() => None,
                None => {
                    Some("install its CRD or add that to the config; --ignore-unknown skips such objects")
                }
                Some(Absence::NoSchema) => Some("--schemas takes its CRD, or a snapshot of the cluster"),
                Some(_) => None,
            };
            let is_named = matches!(absence, Some(Absence::Removed(_)));
            hint = suggest(&name, &known).filter(|_| !is_named).or(advice.map(String::from));
            is_expected = may_come(&name, &known);
        }
        kinds.insert(name, Lookup::Unknown { hint, may_come: is_expected, absence, mistake });
    }
    Ok(kinds)
}

/// Whether its group is one of Kubernetes' own, or is a letter away from the group of a built-in kind of that name.
fn is_meant_to_be_built_in((api_version, kind): &Gvk, known: &[Gvk]) -> bool {
    let group = group_of(api_version);
    let is_near = |(other_version, other_kind): &Gvk| {
        let other_group = group_of(other_version);
        other_kind == kind
            && is_kubernetes_own(other_group)
            && strsim::damerau_levenshtein(group, other_group) <= 1
    };
    is_kubernetes_own(group) || known.iter().any(is_near)
}

/// What the user may have meant by a kind that neither the cluster nor the config defines.
fn suggest((api_version, kind): &Gvk, known: &[Gvk]) -> Option<String> {
    if let Some((version, _)) = known.iter().rfind(|(_, other)| other == kind) {
        return Some(format!("did you mean apiVersion `{version}`?"));
    }
    let siblings = known.iter().filter(|(version, _)| version == api_version);
    did_you_mean(kind, siblings.map(|(_, kind)| kind.as_str()))
}

/// Kinds that controllers define have alike names, such as `K8sAllowedRepos` and `K8sAllowedReposV2`, so only
/// the slightest difference counts as a slip.
fn may_come((api_version, kind): &Gvk, known: &[Gvk]) -> bool {
    let is_meant = |(version, other): &Gvk| {
        group_of(version) == group_of(api_version)
            && strsim::damerau_levenshtein(&other.to_lowercase(), &kind.to_lowercase()) <= 1
    };
    !is_built_in(group_of(api_version)) && !known.iter().any(is_meant)
}
