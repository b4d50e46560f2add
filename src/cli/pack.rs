//! `kubemeld pack`

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::base::diagnostic::{Context as _, Errors, Result};
use crate::base::{files, text};
use crate::cli::flags::connection::pair;
use crate::external::bundle::Artifact;
use crate::external::image::{ImageName, Version};
use crate::render::{Input, Sources, pack};
use crate::report;
use crate::run::Context;

#[derive(clap::Args)]
pub struct Pack {
    /// Where to push the bundle, such as registry.example.com/apps/web:1.0
    #[arg(value_name = "REF")]
    reference: String,
    /// The Jsonnet entry point; all that it imports is packed with it
    file: String,
    /// Write the bundle's tar.gz to this file, and push nothing
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// A tar.gz of documentation, to push as a second layer
    #[arg(long, value_name = "FILE")]
    docs_tar_file: Option<PathBuf>,
    /// Annotations for the manifest, set apart by commas; repeatable
    #[arg(long, alias = "annotation", value_name = "KEY=VALUE", value_delimiter = ',', value_parser = pair)]
    annotations: Vec<(String, String)>,
}

impl Pack {
    pub fn run(&self, context: &Context) -> Result<()> {
        let sources = Sources::new(vec![Input::open(&self.file)?], context.jsonnet_options()?);
        let bundle = pack::bundle(&sources)?;
        if let Some(output) = &self.output {
            let written =
                bundle.archive().and_then(|archive| files::write_atomically(output, &archive, files::SHARED));
            return written.context(|| format!("cannot write {}", output.display()));
        }
        let image = self.image()?;
        let external = &sources.jsonnet.fetcher.external;
        if external.settings.offline {
            return Err(Errors::new("--offline forbids pushing; --output writes the bundle to a file"));
        }
        let docs = match &self.docs_tar_file {
            Some(path) => Some(read_docs(path)?),
            None => None,
        };
        let artifact = bundle.artifact(pack::metadata(&sources)?, docs, self.manifest_annotations());
        let Artifact { blobs, manifest } = artifact.context(|| format!("cannot pack {}", self.file))?;
        let digest = external.push(&image, blobs, manifest).context(|| format!("cannot push {image}"))?;
        report::print(&format!("{}\n", ImageName { version: Version::Digest(digest), ..image }))
    }

    /// The image to push, whose reference must name a registry and must not be a digest.
    fn image(&self) -> Result<ImageName> {
        let reference = self.reference.trim_start_matches("oci://");
        let image: ImageName =
            reference.parse().context(|| format!("`{reference}` is not an OCI reference"))?;
        // A mistyped name must not publish a config on Docker Hub.
        let names_a_registry = reference.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':']));
        if !names_a_registry || matches!(image.version, Version::Digest(_)) {
            return Err(Errors::new(format!(
                "`{reference}` must name a registry and a tag, as in registry.example.com/apps/web:1.0"
            )));
        }
        Ok(image)
    }

    /// The annotations of the OCI manifest: three that Flux expects, and those of `--annotations`, which outrank them.
    fn manifest_annotations(&self) -> BTreeMap<String, String> {
        let commit = head_commit(&self.file);
        let standard = [
            ("created", "1970-01-01T00:00:00Z"),
            ("revision", commit.as_deref().unwrap_or("unknown")),
            ("source", "kubecfg pack"),
        ];
        let mut annotations = BTreeMap::new();
        for (name, value) in standard {
            annotations.insert(format!("org.opencontainers.image.{name}"), value.to_owned());
        }
        annotations.extend(self.annotations.iter().cloned());
        annotations
    }
}

/// The commit that is checked out where `file` lies, if that is in a git checkout.
fn head_commit(file: &str) -> Option<String> {
    let file = std::path::absolute(file).unwrap_or_default();
    let folder = file.parent().unwrap_or(&file);
    let git =
        Command::new("git").current_dir(folder).args(["rev-parse", "--verify", "HEAD"]).output().ok()?;
    if !git.status.success() {
        return None;
    }
    Some(String::from_utf8_lossy(&git.stdout).trim().to_owned())
}

/// Reads the file of `--docs-tar-file`, which must be compressed with gzip.
fn read_docs(path: &Path) -> Result<Vec<u8>> {
    let content =
        File::open(path).and_then(text::read_bytes).context(|| format!("cannot read {}", path.display()))?;
    if !content.starts_with(b"\x1f\x8b") {
        return Err(Errors::new(format!("{} is not a tar.gz", path.display())));
    }
    Ok(content)
}
