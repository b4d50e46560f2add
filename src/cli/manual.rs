//! `kubemeld manual`, which the release script uses.

use std::path::PathBuf;

use super::Cli;
use crate::base::diagnostic::{Context, Result};

#[derive(clap::Args)]
pub struct Manual {
    /// The folder to write them to
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Manual {
    pub fn run(&self) -> Result<()> {
        let written = std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(Cli::definition(), &self.folder));
        written.context(|| format!("cannot write to {}", self.folder.display()))
    }
}
