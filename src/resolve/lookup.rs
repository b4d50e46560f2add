//! Looks up each kind's resource and schema: in the run's own CRDs, or else in a [`KindSource`].

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::StreamExt;

use super::kinds::{Gvk, KindSource, gvk_of};
use super::unknown_kind::UnknownKind;
use crate::base::diagnostic::Result;
use crate::base::parallel;
use crate::object::{ApiResource, Object, Rendered};
use crate::plan::ResolvedKind;
use crate::schema::{self, Crd, Findings, Schema};

const LOOKUPS_AT_ONCE: usize = 32;

/// The result of looking up one kind.
pub enum Lookup {
    Found(FoundKind),
    Unknown(UnknownKind),
}

/// The result of looking up each kind of a config.
pub struct KindLookups(HashMap<Gvk, Lookup>);

impl KindLookups {
    /// Looks up the kind of each of `objects`.
    ///
    /// `peer_crds` are the CRDs of other environments that the run writes before any of `objects`.
    /// `with_hints` says whether to ask a server for its other kinds, in order to explain an unknown kind.
    pub async fn of(
        objects: &[Rendered],
        peer_crds: &[Arc<Object>],
        source: &impl KindSource,
        with_hints: bool,
    ) -> Result<Self> {
        let crds = crds_of_run(objects, peer_crds);
        let gvks = BTreeSet::from_iter(objects.iter().map(|rendered| gvk_of(&rendered.object)));
        let mut lookups = HashMap::new();
        let mut without_crd = Vec::new();
        let mut unknown = Vec::new();
        for gvk in gvks {
            let Some(crd) = crd_for(&gvk, &crds) else {
                without_crd.push(gvk);
                continue;
            };
            let (api_version, _) = &gvk;
            if let Some(found) = FoundKind::from_crd(crd, api_version) {
                lookups.insert(gvk, Lookup::Found(found));
            } else {
                unknown.push(gvk);
            }
        }

        let mut answers = parallel::each(LOOKUPS_AT_ONCE, without_crd, |gvk| {
            let source = source.clone();
            async move {
                let (api_version, kind) = &gvk;
                let answer = source.kind(api_version, kind).await;
                (gvk, answer)
            }
        });
        while let Some((gvk, answer)) = answers.next().await {
            if let Some(kind) = answer? {
                lookups.insert(gvk, Lookup::Found(FoundKind::from_source(kind)));
            } else {
                unknown.push(gvk);
            }
        }

        for gvk in unknown {
            let absence = source.absence(&gvk, crd_for(&gvk, &crds).is_some());
            let unknown_kind = if with_hints || absence.is_some() {
                UnknownKind::explain(&gvk, absence, &crds, source).await
            } else {
                UnknownKind::default()
            };
            lookups.insert(gvk, Lookup::Unknown(unknown_kind));
        }
        Ok(Self(lookups))
    }

    /// Gives the lookup for the kind of `object`. Every object that was given to [`Self::of`] has one.
    pub fn get_mut(&mut self, object: &Object) -> Option<&mut Lookup> {
        self.0.get_mut(&gvk_of(object))
    }

    /// Gives the kind of `object`, if that kind was found.
    pub fn found(&self, object: &Object) -> Option<&ResolvedKind> {
        match self.0.get(&gvk_of(object))? {
            Lookup::Found(found) => Some(&found.kind),
            Lookup::Unknown(_) => None,
        }
    }

    /// Gives the kind of `object`. An unknown kind gets a guessed resource and no schema, and is marked as awaited.
    pub fn found_or_guessed(&self, object: &Object) -> Cow<'_, ResolvedKind> {
        if let Some(kind) = self.found(object) {
            return Cow::Borrowed(kind);
        }
        let resource = ApiResource::guessed(object.api_version(), object.kind());
        Cow::Owned(ResolvedKind {
            resource: resource.into(),
            schema: Schema::unknown().into(),
            is_kind_pending: true,
        })
    }
}

/// Gives the CRDs among a config's `objects`, and then those of its peers.
pub fn crds_of_run<'a>(
    objects: impl IntoIterator<Item = &'a Rendered>,
    peer_crds: &'a [Arc<Object>],
) -> Vec<Crd<'a>> {
    let mut crds = Vec::from_iter(objects.into_iter().filter_map(|rendered| Crd::of(&rendered.object)));
    crds.extend(peer_crds.iter().filter_map(|crd| Crd::of(crd)));
    crds
}

/// Gives the first of `crds` that defines this group and kind, in any version.
fn crd_for<'a>((api_version, kind): &Gvk, crds: &[Crd<'a>]) -> Option<Crd<'a>> {
    let group = api_version.split('/').next().unwrap_or_default();
    crds.iter().copied().find(|crd| crd.kind() == kind && crd.group() == group)
}

/// A kind that one of the run's CRDs or the [`KindSource`] has.
pub struct FoundKind {
    pub kind: ResolvedKind,
    /// Whether the source may have a fresher schema, and has not been asked for one yet.
    may_have_fresher_schema: bool,
}

impl FoundKind {
    pub fn from_source(kind: ResolvedKind) -> Self {
        Self { kind, may_have_fresher_schema: true }
    }

    /// Takes the kind from one of the run's CRDs. Gives `None` if the CRD does not serve `api_version`.
    fn from_crd(crd: Crd, api_version: &str) -> Option<Self> {
        let (resource, schema) = crd.describe(api_version)?;
        let kind = ResolvedKind { resource: resource.into(), schema: schema.into(), is_kind_pending: false };
        Some(Self { kind, may_have_fresher_schema: false })
    }

    /// Validates an object against the kind's schema.
    /// At the kind's first error, a fresher schema is asked for. If there is one, it replaces the schema and decides.
    pub async fn validate(&mut self, rendered: &Rendered, source: &impl KindSource) -> Findings {
        let findings = schema::validate(rendered, &self.kind.schema);
        if findings.errors.is_empty() || !self.may_have_fresher_schema {
            return findings;
        }
        self.may_have_fresher_schema = false;
        let Some(fresher) = source.fresher_schema(&self.kind.resource).await else { return findings };
        self.kind.schema = fresher.into();
        schema::validate(rendered, &self.kind.schema)
    }
}
