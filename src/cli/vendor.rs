//! `kubemeld vendor`

use std::path::Path;

use url::Url;

use super::output::Output;
use super::project_writes;
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::base::files;
use crate::external::vendor::{CHARTFILE, MANIFEST, Mode, Project};
use crate::run::Context;

#[derive(clap::Args)]
pub struct Vendor {
    #[command(subcommand)]
    edit: Option<Edit>,
    /// Write nothing, and fail if vendor, the lock or a chart is out of date
    #[arg(long)]
    check: bool,
}

#[derive(clap::Subcommand)]
enum Edit {
    /// Add libraries to jsonnetfile.json, or change their versions
    Add {
        /// A library such as github.com/USER/REPO/FOLDER@VERSION, or a local folder
        #[arg(value_name = "ADDRESS", required = true)]
        addresses: Vec<String>,
        /// Leave out the libraries that it needs
        #[arg(long)]
        single: bool,
        /// The short name to import it by, in place of the last part of its address
        #[arg(long, value_name = "NAME")]
        legacy_name: Option<String>,
    },
    /// Lock libraries at the commits that their versions have now
    Update {
        /// A library's address or short name; by default all
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
    /// Add charts to chartfile.yaml, or change their versions
    AddChart {
        /// A chart, and if need be the name of its folder
        #[arg(value_name = "REPO/NAME@VERSION[:FOLDER]", required = true)]
        charts: Vec<String>,
        /// The repository's https:// or oci:// address, if chartfile.yaml does not list it yet
        #[arg(long, value_name = "URL")]
        repo_url: Option<Url>,
    },
}

impl Vendor {
    pub fn run(&self, context: &Context, output: &Output) -> Result<()> {
        if self.check && self.edit.is_some() {
            return Err(Errors::new("--check changes nothing, so it takes no command"));
        }
        let here = files::absolute(Path::new("."));
        let root = match (Project::root_above(&here), &self.edit) {
            (Some(root), _) => root,
            (None, Some(Edit::Add { .. } | Edit::AddChart { .. })) => &here,
            (None, _) => {
                let error = Diagnostic::new(format!("there is no {MANIFEST} or {CHARTFILE} here or above"));
                return Err(error.hint("start a project with `kubemeld init`").into());
            }
        };
        let options = context.jsonnet_options()?;
        let mut project = Project::open(root, options.fetcher.local_files.downloads())?;
        if self.check {
            return project.changes(Mode::Check)?.require_no_mismatch();
        }
        let mode = match &self.edit {
            Some(edit) => edit.apply_to(&mut project, &here).map(|()| Mode::Edit)?,
            None => Mode::Restore,
        };
        project_writes::write(&project.changes(mode)?, root, context, output)
    }
}

impl Edit {
    /// Edits `project` in memory. `here` is the working directory.
    fn apply_to(&self, project: &mut Project, here: &Path) -> Result<()> {
        match self {
            Self::Add { addresses, legacy_name: Some(_), .. } if addresses.len() > 1 => {
                return Err(Errors::new("--legacy-name names one library, so give one address"));
            }
            Self::Add { addresses, single, legacy_name } => {
                for address in addresses {
                    let package = project.package_at(address, here)?;
                    let mut package = package
                        .with_alias(legacy_name.as_deref().unwrap_or_default())
                        .map_err(Errors::new)?;
                    package.is_single = *single;
                    project.add(package);
                }
            }
            Self::Update { names } if names.is_empty() => project.unlock_all(),
            Self::Update { names } => _ = Errors::gather(names.iter().map(|name| project.unlock(name)))?,
            Self::AddChart { charts, repo_url } => {
                for chart in charts {
                    project.add_chart(chart, repo_url.as_ref(), here)?;
                }
            }
        }
        Ok(())
    }
}
