//! The kinds that are known with no server: the built-in kinds, and those of the snapshots and CRDs that
//! `--schemas` names.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::read::GzDecoder;
use parking_lot::Mutex;

use super::kinds::{Absence, Gvk, KindSource};
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result, SourceRef};
use crate::base::text;
use crate::external::helm::Capabilities;
use crate::object::{self, ApiResource, Object, ResourceAliases, group_of, is_kubernetes_own};
use crate::plan::ResolvedKind;
use crate::render::{Data, manifests};
use crate::schema::{Crd, Schema, Snapshot, SnapshotEntry, lifecycle};

/// The gzipped snapshot of each minor version of Kubernetes that is built in, the newest first.
/// `scripts/built-in-schemas` makes these snapshots.
pub const BUILT_IN_VERSIONS: [(u32, &[u8]); 2] =
    [(34, include_bytes!("built_in/1.34.json.gz")), (33, include_bytes!("built_in/1.33.json.gz"))];

/// A [`KindSource`] that needs no server. Its clones share their contents.
#[derive(Clone)]
pub struct KnownKinds(Arc<Contents>);

struct Contents {
    minor_version: u32,
    schemas: Schemas,
    /// The answer for each kind that has been asked for, so that no schema is built twice.
    resolved: Mutex<HashMap<Gvk, Option<ResolvedKind>>>,
}

impl KnownKinds {
    /// Loads the snapshots and CRDs at `paths`, and the built-in kinds of this `minor_version` of Kubernetes.
    /// With no `minor_version`, the built-in kinds are those of the first snapshot, or else those of the
    /// newest version.
    pub fn load(minor_version: Option<u32>, paths: &[impl AsRef<Path>]) -> Result<Self> {
        let mut schemas = Schemas::default();
        Errors::gather(paths.iter().map(|path| schemas.read_path(path.as_ref())))?;
        if minor_version.is_some() || schemas.snapshots.is_empty() {
            schemas.snapshots.insert(0, built_in_snapshot(minor_version)?);
        }
        let Some(minor_version) = schemas.snapshots[0].minor() else {
            return Err(Errors::new("the snapshot names no version of Kubernetes"));
        };
        Ok(Self(Arc::new(Contents { minor_version, schemas, resolved: Mutex::default() })))
    }

    /// Gives the `.Capabilities` that a chart would see on a cluster with these kinds.
    pub fn capabilities(&self) -> Capabilities {
        let mut apis = BTreeSet::new();
        for (api_version, kind) in self.0.schemas.gvks() {
            apis.insert(format!("{api_version}/{kind}"));
            apis.insert(api_version);
        }
        Capabilities::Known { version: format!("v1.{}.0", self.0.minor_version), apis: apis.into() }
    }
}

impl KindSource for KnownKinds {
    async fn kind(&self, api_version: &str, kind: &str) -> Result<Option<ResolvedKind>> {
        let gvk = (api_version.into(), kind.into());
        let mut resolved = self.0.resolved.lock();
        let answer = resolved.entry(gvk).or_insert_with_key(|gvk| self.0.schemas.resolve(gvk));
        Ok(answer.clone())
    }

    async fn fresher_schema(&self, _: &ApiResource) -> Option<Schema> {
        None
    }

    async fn kinds_for_hints(&self, _: &str) -> Vec<Gvk> {
        self.0.schemas.gvks().collect()
    }

    async fn aliases(&self) -> Result<ResourceAliases> {
        let mut aliases = ResourceAliases::default();
        for SnapshotKind { entry, .. } in self.0.schemas.snapshot_kinds() {
            let names = entry.short_names.iter().chain([&entry.resource.plural]).cloned();
            aliases.learn(entry.resource.group(), &entry.resource.kind, names);
        }
        aliases.learn_crds(&self.0.schemas.crds);
        Ok(aliases)
    }

    async fn minor_version(&self) -> Option<u32> {
        Some(self.0.minor_version)
    }

    fn deprecation(&self, gvk: &Gvk) -> Option<String> {
        let (api_version, _) = gvk;
        match self.0.schemas.crd_for(gvk) {
            Some(crd) => crd.deprecation(api_version),
            None => self.0.schemas.snapshot_kind_for(gvk)?.entry.deprecation.clone(),
        }
    }

    fn absence(&self, (api_version, kind): &Gvk, has_crd: bool) -> Option<Absence> {
        let group = group_of(api_version);
        let minor = self.0.minor_version;
        let absence = if let Some(removal) = lifecycle::removal(api_version, kind, minor) {
            Absence::Removed(removal)
        } else if is_kubernetes_own(group) {
            Absence::NotServed(format!(
                "unknown kind: Kubernetes 1.{minor} does not serve it in {api_version}"
            ))
        } else if has_crd || self.0.schemas.has_in_any_version(group, kind) {
            Absence::NotServed(format!("its CRD does not serve it in {api_version}"))
        } else {
            Absence::NoSchema
        };
        Some(absence)
    }
}

/// Unpacks the built-in snapshot of `minor_version`, or the newest snapshot if there is none of that version.
fn built_in_snapshot(minor_version: Option<u32>) -> Result<Snapshot> {
    let wanted = BUILT_IN_VERSIONS.iter().find(|(minor, _)| Some(*minor) == minor_version);
    let (_, gzipped) = wanted.unwrap_or(&BUILT_IN_VERSIONS[0]);
    let text = std::io::read_to_string(GzDecoder::new(*gzipped)).context(|| "the built-in schemas".into())?;
    Snapshot::parse(&text).map_err(Errors::new)
}

/// The snapshots and CRDs that have been loaded.
#[derive(Default)]
struct Schemas {
    /// The first snapshot gives the built-in kinds. The other snapshots only add custom kinds.
    snapshots: Vec<Snapshot>,
    /// A CRD decides for its kind, whatever a snapshot says of that kind.
    crds: Vec<Object>,
}

/// One kind of a snapshot.
struct SnapshotKind<'a> {
    snapshot: &'a Snapshot,
    entry: &'a SnapshotEntry,
}

impl Schemas {
    /// Adds the snapshots and CRDs in a file or folder that `--schemas` names. Fails if it has none.
    fn read_path(&mut self, path: &Path) -> Result<()> {
        let count_before = self.snapshots.len() + self.crds.len();
        for file in schema_files(path)? {
            self.read_file(&file)?;
        }
        if self.snapshots.len() + self.crds.len() > count_before {
            return Ok(());
        }
        let message =
            format!("--schemas: {} holds no CRD of apiextensions.k8s.io/v1, and no snapshot", path.display());
        Err(Diagnostic::new(message).hint("`kubemeld schemas --output FILE` takes a snapshot").into())
    }

    /// Adds the snapshot or the CRDs in `file`. A document that is not made of Kubernetes objects is passed over.
    fn read_file(&mut self, file: &Path) -> Result<()> {
        let name = file.display().to_string();
        let text = text::read_file(file).context(|| format!("cannot read {name}"))?;
        if Snapshot::is_snapshot(&text) {
            self.snapshots.push(Snapshot::parse(&text).context(|| name)?);
            return Ok(());
        }
        for document in Data::piped(&name, text).documents()? {
            let Ok(objects) = object::find(document, SourceRef::default()) else { continue };
            for rendered in objects {
                if rendered.object.is_crd() && rendered.object.api_version().ends_with("/v1") {
                    self.crds.push(rendered.object);
                }
            }
        }
        Ok(())
    }

    fn crds(&self) -> impl Iterator<Item = Crd<'_>> {
        self.crds.iter().filter_map(Crd::of)
    }

    /// Gives the first CRD that defines this group and kind, in any version.
    fn crd_for(&self, (api_version, kind): &Gvk) -> Option<Crd<'_>> {
        self.crds().find(|crd| crd.kind() == kind && crd.group() == group_of(api_version))
    }

    /// Gives every kind of the first snapshot, and then the custom kinds of the other snapshots.
    fn snapshot_kinds(&self) -> impl Iterator<Item = SnapshotKind<'_>> {
        self.snapshots.iter().enumerate().flat_map(|(position, snapshot)| {
            let is_first = position == 0;
            let entries = snapshot
                .kinds
                .iter()
                .filter(move |entry| is_first || !is_kubernetes_own(entry.resource.group()));
            entries.map(move |entry| SnapshotKind { snapshot, entry })
        })
    }

    fn snapshot_kind_for(&self, (api_version, kind): &Gvk) -> Option<SnapshotKind<'_>> {
        self.snapshot_kinds().find(|candidate| {
            let resource = &candidate.entry.resource;
            resource.api_version == *api_version && resource.kind == *kind
        })
    }

    /// Builds the resource and schema of a kind, or gives `None` if the kind is unknown in this API version.
    fn resolve(&self, gvk: &Gvk) -> Option<ResolvedKind> {
        let (api_version, _) = gvk;
        let (resource, schema) = match self.crd_for(gvk) {
            Some(crd) => crd.describe(api_version)?,
            None => {
                let SnapshotKind { snapshot, entry } = self.snapshot_kind_for(gvk)?;
                (entry.resource.clone(), snapshot.schema_of(entry))
            }
        };
        Some(ResolvedKind { resource: resource.into(), schema: schema.into(), is_kind_pending: false })
    }

    /// Gives every known kind in each of its API versions: first the snapshots' kinds that no CRD defines,
    /// then the CRDs' kinds.
    fn gvks(&self) -> impl Iterator<Item = Gvk> {
        let resources = self.snapshot_kinds().map(|kind| &kind.entry.resource);
        let in_snapshots = resources.map(|resource| (resource.api_version.clone(), resource.kind.clone()));
        let only_in_snapshots = in_snapshots.filter(|gvk| self.crd_for(gvk).is_none());
        let in_crds = self
            .crds()
            .flat_map(|crd| crd.versions().map(move |(api_version, _)| (api_version, crd.kind().into())));
        only_in_snapshots.chain(in_crds)
    }

    fn has_in_any_version(&self, group: &str, kind: &str) -> bool {
        self.gvks().any(|(api_version, known_kind)| known_kind == kind && group_of(&api_version) == group)
    }
}

/// Gives `path` itself if it is a file, or else the manifests and `.schemas` files within that folder, at any depth.
fn schema_files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = manifests::files_in(path, true)?;
    files.retain(|file| manifests::is_manifest(file) || file.extension() == Some("schemas".as_ref()));
    Ok(files)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_table_of_cluster_wide_kinds_agrees_with_real_servers() {
        for (minor_version, _) in BUILT_IN_VERSIONS {
            for SnapshotEntry { resource, .. } in built_in_snapshot(Some(minor_version)).unwrap().kinds {
                let object = Object(json!({"apiVersion": resource.api_version, "kind": resource.kind}));
                assert_eq!(
                    object::built_in_is_namespaced(&object),
                    Some(resource.namespaced),
                    "{}",
                    resource.kind
                );
            }
        }
    }
}
