//! The flags for working with no cluster, and with no key.

use std::path::PathBuf;

use crate::base::diagnostic::Result;
use crate::resolve::{BUILT_IN_VERSIONS, KnownKinds};
use crate::schema::lifecycle;

#[derive(clap::Args)]
#[command(next_help_heading = "With no cluster")]
pub struct SchemaFlags {
    /// Use the built-in schemas of this version of Kubernetes: 1.34 or 1.33
    #[arg(long, value_name = "VERSION", value_parser = built_in_version)]
    kube_version: Option<u32>,
    /// Use these CRDs, in a file or a folder, or this snapshot from `kubemeld schemas`; repeatable
    #[arg(long, value_name = "PATH")]
    schemas: Vec<PathBuf>,
}

/// Parses the value of `--kube-version` into a minor version whose schemas are built in.
fn built_in_version(text: &str) -> Result<u32, String> {
    if let Some(minor) = lifecycle::minor_of(text)
        && BUILT_IN_VERSIONS.iter().any(|(known, _)| *known == minor)
    {
        return Ok(minor);
    }
    let known = BUILT_IN_VERSIONS.map(|(minor, _)| format!("1.{minor}")).join(" and ");
    Err(format!("{known} are built in; for another, give --schemas a snapshot from `kubemeld schemas`"))
}

impl SchemaFlags {
    pub fn are_given(&self) -> bool {
        self.kube_version.is_some() || !self.schemas.is_empty()
    }

    pub fn kinds(&self) -> Result<KnownKinds> {
        KnownKinds::load(self.kube_version, &self.schemas)
    }
}

#[derive(clap::Args)]
pub struct DecryptionFlags {
    /// Put placeholders for the values that SOPS has encrypted, so that no key is needed
    #[arg(long)]
    pub no_decrypt: bool,
}
