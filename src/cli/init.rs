//! `kubemeld init`

use std::path::Path;

use super::flags::new_environment::{NewEnvironmentFlags, require_new};
use super::output::Output;
use super::project_writes;
use crate::base::diagnostic::{Context as _, Diagnostic, Result};
use crate::base::{files, text};
use crate::external::vendor::{FOLDER, LOCK, MANIFEST, Mode, Package, Project, ProjectChanges};
use crate::render::tanka;
use crate::run::Context;

const K8S_LIBSONNET: &str = "github.com/jsonnet-libs/k8s-libsonnet";
/// k8s-libsonnet imports this for its help texts, and does not say that it needs it.
const DOC_UTIL: &str = "github.com/jsonnet-libs/docsonnet/doc-util";

#[derive(clap::Args)]
pub struct Init {
    /// The Kubernetes version of k8s-libsonnet, such as 1.34; or another library's address; or false for none. By default the newest
    #[arg(long, value_name = "VERSION")]
    k8s: Option<String>,
    #[command(flatten)]
    environment: NewEnvironmentFlags,
}

impl Init {
    pub fn run(&self, context: &Context, output: &Output) -> Result<()> {
        let root = files::absolute(Path::new("."));
        let alias = root.join("lib/k.libsonnet");
        let wants_library = self.k8s.as_deref() != Some("false");
        require_new(&[root.join(MANIFEST), root.join(LOCK)])?;
        if wants_library {
            require_new(&[alias.clone(), root.join(FOLDER)])?;
        }
        let mut own_files = ProjectChanges::default();
        let folder = root.join("environments/default");
        self.environment.add_files(&folder, &root, &context.connections.flags, &mut own_files)?;
        let gitignore = root.join(".gitignore");
        if gitignore.symlink_metadata().is_err() {
            own_files.replace_file(gitignore, format!("/{FOLDER}/\n"));
        } else if !text::read_file(&gitignore).is_ok_and(|text| text.contains(FOLDER)) {
            own_files
                .advice
                .push(format!("Add /{FOLDER}/ to .gitignore, unless you want to commit the libraries"));
        }

        let options = context.jsonnet_options()?;
        let mut project = Project::empty(&root, options.fetcher.local_files.downloads())?;
        let hint = "--k8s=false starts a project with no library";
        if wants_library {
            let library = self.add_library(&mut project).map_err(|errors| errors.with_hint(hint))?;
            let import = serde_json::Value::from(library.path().join("main.libsonnet").to_string_lossy());
            let code = format!("import {}\n", tanka::literal(&import));
            own_files.replace_file(alias, code);
        }
        let mut changes = project.changes(Mode::Edit).map_err(|errors| errors.with_hint(hint))?;
        changes.extend(own_files);
        project_writes::write(&changes, &root, context, output).inspect_err(|_| changes.take_back())?;
        std::fs::create_dir_all(root.join("lib")).context(|| "cannot make the folder lib".into())
    }

    /// Adds the library of Kubernetes' kinds to `project`, and gives it.
    fn add_library(&self, project: &mut Project) -> Result<Package> {
        let address = match self.k8s.as_deref() {
            Some(address) if address.contains('/') => address.to_owned(),
            None | Some("true") => address_of_version(None, project)?,
            Some(version) => address_of_version(Some(version.trim_start_matches('v')), project)?,
        };
        let library = project.package_at(&address, &project.root)?;
        project.add(library.clone());
        if project.any_file_has(&library, "doc-util/main.libsonnet")? {
            project.add(project.package_at(DOC_UTIL, &project.root)?);
        }
        Ok(library)
    }
}

/// The address of k8s-libsonnet for a `version` of Kubernetes, or for the newest that it has. It drops old ones.
fn address_of_version(version: Option<&str>, project: &Project) -> Result<String> {
    let repository = project.package_at(K8S_LIBSONNET, &project.root)?;
    let mut versions =
        project.top_folders_of(&repository).context(|| format!("cannot fetch {K8S_LIBSONNET}"))?;
    let minor_of = |folder: &String| folder.strip_prefix("1.")?.parse::<u32>().ok();
    versions.retain(|folder| minor_of(folder).is_some());
    versions.sort_by_key(minor_of);
    match versions.iter().rfind(|folder| version.is_none_or(|version| *folder == version)) {
        Some(folder) => Ok(format!("{K8S_LIBSONNET}/{folder}@{}", repository.version)),
        None => {
            let wanted = version.unwrap_or("any version");
            Err(Diagnostic::new(format!("k8s-libsonnet lacks {wanted}; it has {}", versions.join(", ")))
                .into())
        }
    }
}
