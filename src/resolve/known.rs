//! The kinds that are known with no server: the built-in ones, and those of snapshots and of CRDs in files.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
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

/// By minor version, the newest first. `scripts/built-in-schemas` makes them.
pub const BUILT_IN_VERSIONS: [(u32, &[u8]); 2] =
    [(34, include_bytes!("built_in/1.34.json.gz")), (33, include_bytes!("built_in/1.33.json.gz"))];

#[derive(Clone)]
pub struct KnownKinds(Arc<Known>);

#[derive(Default)]
struct Known {
    minor: u32,
    /// The first has the built-in kinds, and the others only add custom ones.
    snapshots: Vec<Snapshot>,
    /// These outrank the snapshots.
    crds: Vec<Object>,
    built: Mutex<HashMap<Gvk, Option<ResolvedKind>>>,
}

fn built_in(minor: u32) -> Result<Snapshot> {
    let (_, packed) =
        BUILT_IN_VERSIONS.iter().find(|(known, _)| *known == minor).unwrap_or(&BUILT_IN_VERSIONS[0]);
    let text = std::io::read_to_string(GzDecoder::new(*packed)).context(|| "the built-in schemas".into())?;
    Snapshot::parse(&text).map_err(Errors::new)
}

impl Known {
    fn read(&mut self, path: &Path) -> Result<()> {
        let before = (self.snapshots.len(), self.crds.len());
        let mut files = if path.is_dir() { manifests::files_in(path, true)? } else { vec![path.into()] };
        files.retain(|file| {
            file == path || manifests::is_manifest(file) || file.extension() == Some("schemas".as_ref())
        });
        for file in files {
            let name = file.display().to_string();
            let text = text::read_file(&file).context(|| format!("cannot read {name}"))?;
            if Snapshot::is_one(&text) {
                self.snapshots.push(Snapshot::parse(&text).context(|| name)?);
                continue;
            }
            let objects = Data::piped(&name, text)
                .documents()?
                .into_iter()
                .map(|value| object::find(value, SourceRef::default()));
            let objects = objects.flatten().flatten().map(|rendered| rendered.object);
            self.crds
                .extend(objects.filter(|object| object.is_crd() && object.api_version().ends_with("/v1")));
        }
        if before == (self.snapshots.len(), self.crds.len()) {
            let error = format!(
                "--schemas: {} holds no CRD of apiextensions.k8s.io/v1, and no snapshot",
                path.display()
            );
            return Err(Diagnostic::new(error)
                .hint("`kubemeld schemas --output FILE` takes a snapshot")
                .into());
        }
        Ok(())
    }

    fn crds(&self) -> impl Iterator<Item = Crd<'_>> {
        self.crds.iter().filter_map(Crd::of)
    }

    fn crd_of(&self, (api_version, kind): &Gvk) -> Option<Crd<'_>> {
        self.crds().find(|known| known.kind() == kind && known.group() == group_of(api_version))
    }

    fn entries(&self) -> impl Iterator<Item = (&Snapshot, &SnapshotEntry)> {
        let all = self
            .snapshots
            .iter()
            .enumerate()
            .flat_map(|(index, one)| one.kinds.iter().map(move |entry| (index, one, entry)));
        all.filter(|(index, _, entry)| *index == 0 || !is_kubernetes_own(entry.resource.group()))
            .map(|(_, one, entry)| (one, entry))
    }

    fn entry_of(&self, (api_version, kind): &Gvk) -> Option<(&Snapshot, &SnapshotEntry)> {
        self.entries()
            .find(|(_, entry)| entry.resource.api_version == *api_version && entry.resource.kind == *kind)
    }

    fn build(&self, name: &Gvk) -> Option<ResolvedKind> {
        let (resource, schema) = match self.crd_of(name) {
            Some(crd) => crd.describe(&name.0)?,
            None => self
                .entry_of(name)
                .map(|(snapshot, entry)| (entry.resource.clone(), snapshot.schema_of(entry)))?,
        };
        Some(ResolvedKind { resource: resource.into(), schema: schema.into(), is_awaited: false })
    }

    fn names(&self) -> impl Iterator<Item = Gvk> {
        let listed = self
            .entries()
            .map(|(_, entry)| (entry.resource.api_version.clone(), entry.resource.kind.clone()));
        let defined =
            self.crds().flat_map(|one| one.versions().map(move |(version, _)| (version, one.kind().into())));
        listed.filter(|name| self.crd_of(name).is_none()).chain(defined)
    }
}

impl KnownKinds {
    /// With no `minor` version, a snapshot's own, or else the newest.
    pub fn load(minor: Option<u32>, paths: &[impl AsRef<Path>]) -> Result<Self> {
        let mut known = Known::default();
        Errors::gather(paths.iter().map(|path| known.read(path.as_ref())))?;
        if minor.is_some() || known.snapshots.is_empty() {
            known.snapshots.insert(0, built_in(minor.unwrap_or_default())?);
        }
        known.minor = known.snapshots[0]
            .minor()
            .ok_or_else(|| Errors::new("the snapshot names no version of Kubernetes"))?;
        Ok(Self(known.into()))
    }

    /// What charts would be told by such a cluster.
    pub fn capabilities(&self) -> Capabilities {
        let apis = self.0.names().flat_map(|(version, kind)| [format!("{version}/{kind}"), version]);
        Capabilities::Cluster {
            version: format!("v1.{}.0", self.0.minor),
            apis: BTreeSet::from_iter(apis).into(),
        }
    }
}

impl KindSource for KnownKinds {
    async fn kind(&self, api_version: &str, kind: &str) -> Result<Option<ResolvedKind>> {
        let mut built = self.0.built.lock();
        Ok(built
            .entry((api_version.into(), kind.into()))
            .or_insert_with_key(|name| self.0.build(name))
            .clone())
    }

    async fn fresher_schema(&self, _: &ApiResource) -> Option<Schema> {
        None
    }

    async fn kinds_near(&self, _: &str) -> Vec<Gvk> {
        self.0.names().collect()
    }

    async fn aliases(&self) -> Result<ResourceAliases> {
        let mut aliases = ResourceAliases::default();
        for (_, entry) in self.0.entries() {
            let names = entry.short_names.iter().chain([&entry.resource.plural]).cloned();
            aliases.learn(entry.resource.group(), &entry.resource.kind, names);
        }
        aliases.learn_crds(&self.0.crds);
        Ok(aliases)
    }

    async fn minor_version(&self) -> Option<u32> {
        Some(self.0.minor)
    }

    fn deprecation(&self, name: &Gvk) -> Option<String> {
        match self.0.crd_of(name) {
            Some(crd) => crd.deprecation(&name.0),
            None => self.0.entry_of(name)?.1.deprecation.clone(),
        }
    }

    fn absence(&self, (api_version, kind): &Gvk, is_defined: bool) -> Option<Absence> {
        let (group, minor) = (group_of(api_version), self.0.minor);
        let is_served_otherwise =
            || self.0.names().any(|(version, other)| other == *kind && group_of(&version) == group);
        Some(match lifecycle::removal(api_version, kind, minor) {
            Some(cause) => Absence::Removed(cause),
            None if is_kubernetes_own(group) => Absence::Certain(format!(
                "unknown kind: Kubernetes 1.{minor} does not serve it in {api_version}"
            )),
            None if is_defined || is_served_otherwise() => {
                Absence::Certain(format!("its CRD does not serve it in {api_version}"))
            }
            None => Absence::NoSchema,
        })
    }
}
