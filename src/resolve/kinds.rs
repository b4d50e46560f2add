//! Looks up each kind's resource and schema: in the config's own CRDs, or else in a [`KindSource`].

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::StreamExt;

use crate::base::diagnostic::{Result, did_you_mean};
use crate::base::parallel;
use crate::object::{Object, Rendered, Resource, Spellings, is_built_in};
use crate::plan::Kind;
use crate::schema::{Definition, Schema};

const SIDE_BY_SIDE: usize = 32;

/// Whatever knows the kinds of a cluster. It need not be a server.
pub trait KindSource: Clone + Send + 'static {
    /// `None` if the cluster lacks the kind.
    fn kind(&self, api_version: &str, kind: &str) -> impl Future<Output = Result<Option<Kind>>> + Send;

    /// A schema that may be newer than the one that [`Self::kind`] gave.
    async fn fresher_schema(&self, resource: &Resource) -> Option<Schema>;

    /// Every kind of this API version, and at least one version of each other kind.
    async fn kinds_near(&self, api_version: &str) -> Vec<TypeName>;

    /// The plural and short names of its kinds.
    async fn spellings(&self) -> Result<Spellings>;
}

/// An API version and a kind.
pub type TypeName = (String, String);

pub fn type_name(object: &Object) -> TypeName {
    (object.api_version().into(), object.kind().into())
}

pub enum Lookup {
    /// `settled` unless a fresher schema may be had.
    Known { kind: Kind, settled: bool },
    /// `may_come` if a controller may yet define it, and it looks like no mistake.
    Unknown { hint: Option<String>, may_come: bool },
}

/// `earlier` are the CRDs that the run writes before any of `objects`.
pub async fn look_up(
    objects: &[Rendered],
    earlier: &[Arc<Object>],
    source: &impl KindSource,
    with_hints: bool,
) -> Result<HashMap<TypeName, Lookup>> {
    let definitions: Vec<_> = objects
        .iter()
        .map(|rendered| &rendered.object)
        .chain(earlier.iter().map(Arc::as_ref))
        .filter_map(Definition::of)
        .collect();
    let names: BTreeSet<_> = objects.iter().map(|rendered| type_name(&rendered.object)).collect();
    let (mut kinds, mut undefined, mut unknown) = (HashMap::new(), Vec::new(), Vec::new());
    for name in names {
        let group = name.0.split('/').next().unwrap_or_default();
        let definition =
            definitions.iter().find(|definition| definition.kind() == name.1 && definition.group() == group);
        match definition.map(|definition| definition.describe(&name.0)) {
            Some(Some((resource, schema))) => {
                let kind = Kind { resource: resource.into(), schema: schema.into(), is_awaited: false };
                kinds.insert(name, Lookup::Known { kind, settled: true });
            }
            Some(None) => unknown.push(name),
            None => undefined.push(name),
        }
    }
    let mut answers = parallel::each(SIDE_BY_SIDE, undefined, |name| {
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
        let mut lookup = Lookup::Unknown { hint: None, may_come: false };
        if with_hints {
            let mut known = source.kinds_near(&name.0).await;
            for definition in &definitions {
                known.extend(
                    definition.versions().map(|(version, _)| (version, definition.kind().to_owned())),
                );
            }
            lookup = Lookup::Unknown { hint: suggest(&name, &known), may_come: may_come(&name, &known) };
        }
        kinds.insert(name, lookup);
    }
    Ok(kinds)
}

/// What the user may have meant by a kind that neither the cluster nor the config defines.
fn suggest((api_version, kind): &TypeName, known: &[TypeName]) -> Option<String> {
    if let Some((version, _)) = known.iter().rfind(|(_, other)| other == kind) {
        return Some(format!("did you mean apiVersion `{version}`?"));
    }
    let siblings = known.iter().filter(|(version, _)| version == api_version);
    did_you_mean(kind, siblings.map(|(_, kind)| kind.as_str())).or_else(|| {
        Some("install its CRD or add that to the config; --ignore-unknown skips such objects".into())
    })
}

/// Kinds that controllers define have alike names, such as `K8sAllowedRepos` and `K8sAllowedReposV2`, so only
/// the slightest difference counts as a slip.
fn may_come((api_version, kind): &TypeName, known: &[TypeName]) -> bool {
    let group_of =
        |api_version: &'_ str| api_version.split_once('/').map_or("", |(group, _)| group).to_owned();
    let is_meant = |(version, other): &TypeName| {
        group_of(version) == group_of(api_version)
            && strsim::damerau_levenshtein(&other.to_lowercase(), &kind.to_lowercase()) <= 1
    };
    !is_built_in(&group_of(api_version)) && !known.iter().any(is_meant)
}
