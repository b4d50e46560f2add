//! kubecfg's bundle format: a tar.gz of Jsonnet files, as one layer of an OCI artifact.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Component, Path};
use std::sync::Arc;

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Map, Value, json};

use super::digest_of;
use super::registry::MANIFEST_TYPE;
use crate::format::json::{entries, text};

const BODY: &str = "application/vnd.kubecfg.bundle.tar+gzip";
const DOCS: &str = "application/vnd.kubecfg.bundle.docs.tar+gzip";
const CONFIG: &str = "application/vnd.oci.empty.v1+json";
const CONFIG_ARTIFACT: &str = "application/vnd.kubecfg.bundle.config.v1+json";
/// The key of our addition to a bundle's metadata, which kubecfg ignores.
const OUR_METADATA: &str = "pack.kubemeld/v1";

const MAX_UNPACKED_BYTES: u64 = 256 << 20;
const MAX_FILES: usize = 100_000;

/// A bundle in memory. Nothing of it is ever written out under its own names.
#[derive(Debug, Default, PartialEq)]
pub struct Bundle {
    pub entrypoint: String,
    /// The bundle's own folders that were library paths when it was packed.
    pub library_paths: Vec<String>,
    pub files: BTreeMap<String, Arc<[u8]>>,
}

/// A bundle as a registry stores it.
pub struct Artifact {
    pub blobs: Vec<Vec<u8>>,
    pub manifest: Vec<u8>,
}

impl Bundle {
    /// Opens the bundle that `manifest` describes. `blob` gives the content that has a digest.
    pub fn open(manifest: &[u8], blob: impl Fn(&str) -> Result<Vec<u8>, String>) -> Result<Self, String> {
        let manifest: Value = serde_json::from_slice(manifest).map_err(|_| "its manifest is not JSON")?;
        let Some(body) = entries(&manifest["layers"]).iter().find(|layer| layer["mediaType"] == BODY) else {
            return Err(format!("it is not a bundle: it has no layer of type {BODY}"));
        };
        let config = blob(text(&manifest["config"]["digest"]))?;
        let config: Value = serde_json::from_slice(&config).map_err(|_| "its config is not JSON")?;
        let library_paths = entries(&config["metadata"][OUR_METADATA]["libraryPaths"]);
        let archive = blob(text(&body["digest"]))?;
        Ok(Self {
            entrypoint: text(&config["entrypoint"]).into(),
            library_paths: library_paths.iter().map(|path| text(path).into()).collect(),
            files: unpack(&archive).map_err(|error| format!("cannot unpack it: {error}"))?,
        })
    }

    /// Packs the files as a tar.gz. The same files always give the same bytes: sorted, with no time, owner or host.
    pub fn archive(&self) -> io::Result<Vec<u8>> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
        for (name, content) in &self.files {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            header.set_mtime(0);
            header.set_uid(0);
            header.set_gid(0);
            archive.append_data(&mut header, name, &content[..])?;
        }
        archive.into_inner()?.finish()
    }

    /// The blobs and the manifest to upload. `docs` is an archive of documentation, which becomes a second layer.
    pub fn artifact(
        &self,
        own_metadata: Map<String, Value>,
        docs: Option<Vec<u8>>,
        annotations: BTreeMap<String, String>,
    ) -> io::Result<Artifact> {
        let mut metadata =
            Map::from_iter([("pack.kubecfg.dev/v1alpha1".into(), json!({"version": "kubemeld"}))]);
        if !self.library_paths.is_empty() {
            metadata.insert(OUR_METADATA.into(), json!({"libraryPaths": self.library_paths}));
        }
        metadata.extend(own_metadata);
        let config = json!({"entrypoint": self.entrypoint, "metadata": metadata}).to_string().into_bytes();
        let mut layers = vec![(BODY, self.archive()?)];
        if let Some(docs) = docs {
            layers.push((DOCS, docs));
        }
        let describe = |media_type: &str, content: &[u8]| json!({"mediaType": media_type, "digest": digest_of(content), "size": content.len()});
        let mut manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": describe(CONFIG, &config),
            "layers": layers.iter().map(|(media_type, content)| describe(media_type, content)).collect::<Value>(),
            "annotations": annotations,
        });
        manifest["config"]["artifactType"] = CONFIG_ARTIFACT.into();
        let blobs = layers.into_iter().map(|(_, content)| content).chain([config]).collect();
        Ok(Artifact { blobs, manifest: manifest.to_string().into_bytes() })
    }
}

/// Reads the regular files of a tar.gz into memory, within the limits on their size and number.
fn unpack(archive: &[u8]) -> io::Result<BTreeMap<String, Arc<[u8]>>> {
    let over = || {
        io::Error::other(format!(
            "it is over the limit of {} MiB or {MAX_FILES} files",
            MAX_UNPACKED_BYTES >> 20
        ))
    };
    let mut archive = tar::Archive::new(GzDecoder::new(archive).take(MAX_UNPACKED_BYTES));
    let mut read_files = || {
        let mut files = BTreeMap::new();
        for (count, entry) in archive.entries()?.enumerate() {
            let mut entry = entry?;
            if count >= MAX_FILES
                || entry.raw_file_position().saturating_add(entry.size()) >= MAX_UNPACKED_BYTES
            {
                return Err(over());
            }
            // Links and sparse files are not followed, as in kubecfg.
            if entry.header().entry_type().is_file() {
                let name = plain_name(&entry.path()?)?;
                let mut content = Vec::new();
                entry.read_to_end(&mut content)?;
                files.insert(name, content.into());
            }
        }
        Ok(files)
    };
    let files = read_files();
    if archive.into_inner().limit() == 0 { Err(over()) } else { files }
}

/// The path of an archive's entry without any `.`. It fails if the path is absolute or has a `..`.
fn plain_name(path: &Path) -> io::Result<String> {
    let parts = path.components().filter(|part| *part != Component::CurDir).map(|part| match part {
        Component::Normal(name) => Ok(name.to_string_lossy()),
        _ => Err(io::Error::other(format!("the path {} leads outside the bundle", path.display()))),
    });
    Ok(parts.collect::<io::Result<Vec<_>>>()?.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Bundle {
        let files = [("app/main.jsonnet", "import 'web.libsonnet'\n"), ("vendor/web.libsonnet", "{}\n")];
        Bundle {
            entrypoint: "app/main.jsonnet".into(),
            library_paths: vec!["vendor".into()],
            files: files.map(|(name, content)| (name.into(), content.as_bytes().into())).into(),
        }
    }

    #[test]
    fn what_is_packed_opens_the_same() {
        let Artifact { blobs, manifest } =
            sample().artifact(Map::new(), Some(b"docs".into()), BTreeMap::new()).unwrap();
        let opened = Bundle::open(&manifest, |digest| {
            Ok(blobs.iter().find(|blob| digest_of(blob) == digest).unwrap().clone())
        });
        assert_eq!(opened, Ok(sample()));
    }

    #[test]
    fn the_stored_sample_opens_whole() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/bundle-v1");
        let blobs = ["config.json", "body.tar.gz"].map(|name| std::fs::read(folder.join(name)).unwrap());
        let manifest = std::fs::read(folder.join("manifest.json")).unwrap();
        let opened = Bundle::open(&manifest, |digest| {
            Ok(blobs.iter().find(|blob| digest_of(blob) == digest).unwrap().clone())
        });
        assert_eq!(opened, Ok(sample()));
    }

    #[test]
    fn a_file_whose_header_is_over_the_limit_is_refused_unread() {
        let mut header = tar::Header::new_gnu();
        header.set_size(1 << 40);
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        archive.append_data(&mut header, "huge", io::empty()).unwrap();
        let error = unpack(&archive.into_inner().unwrap().finish().unwrap()).unwrap_err();
        assert!(error.to_string().contains("over the limit"), "{error}");
    }
}
