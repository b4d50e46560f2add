//! What resolving needs to know of a cluster's kinds.

use crate::base::diagnostic::Result;
use crate::object::{ApiResource, Object, ResourceAliases};
use crate::plan::ResolvedKind;
use crate::schema::Schema;

/// Something that knows the kinds of a cluster. It need not be a server.
pub trait KindSource: Clone + Send + 'static {
    /// Gives the resource and schema of a kind, or `None` if the cluster lacks the kind in this API version.
    fn kind(
        &self,
        api_version: &str,
        kind: &str,
    ) -> impl Future<Output = Result<Option<ResolvedKind>>> + Send;

    /// Gives a schema for `resource` that may be newer than the one that [`Self::kind`] gave.
    async fn fresher_schema(&self, resource: &ApiResource) -> Option<Schema>;

    /// Gives the kinds that a hint may suggest: every kind of this API version, and at least one version of
    /// each other kind.
    async fn kinds_for_hints(&self, api_version: &str) -> Vec<Gvk>;

    /// Gives the plurals and short names of the cluster's kinds.
    async fn aliases(&self) -> Result<ResourceAliases>;

    /// Gives the cluster's minor version of Kubernetes, such as 34, if it is known.
    async fn minor_version(&self) -> Option<u32>;

    /// Whether a server is known to accept this object, whatever our own rules say of it.
    async fn accepts(&self, _: &Object, _: &ResolvedKind) -> bool {
        false
    }

    /// Gives the live object that has this object's name, if a server is known to have one.
    async fn live(&self, _: &Object, _: &ResolvedKind) -> Option<Object> {
        None
    }

    /// Gives the warning of a kind's CRD, if the CRD deprecates this version.
    fn deprecation(&self, _: &Gvk) -> Option<String> {
        None
    }

    /// Says what it means that this source lacks a kind. A source that asks a live server gives `None`.
    ///
    /// `has_crd` says that the run has a CRD for the kind, which serves it only in other versions.
    fn absence(&self, _: &Gvk, _has_crd: bool) -> Option<Absence> {
        None
    }
}

/// An API version and a kind.
pub type Gvk = (String, String);

pub fn gvk_of(object: &Object) -> Gvk {
    (object.api_version().into(), object.kind().into())
}

/// What it means that a kind is unknown, in a run that has no server to ask.
#[derive(Clone)]
pub enum Absence {
    /// A server would refuse the kind, for this cause.
    NotServed(String),
    /// Kubernetes has removed this API version of the kind, as this message says.
    Removed(String),
    /// The run has no schema for the kind, though its CRD may well be installed.
    NoSchema,
}
