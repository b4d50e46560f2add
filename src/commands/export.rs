//! `kubemeld export`

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::Invocation;
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::cli::environment_name;
use crate::fleet::Choice;
use crate::format::json;
use crate::format::selector::Selector;
use crate::jsonnet::Place;
use crate::object::Selection;
use crate::render::tanka::{self, Folder};
use crate::render::{Environment, Sources};
use crate::report::file_name::NameFormat;
use crate::report::tanka_export::{self, Files, MergeStrategy};

#[derive(clap::Args)]
pub struct Export {
    /// The folder to write to
    #[arg(value_name = "OUT")]
    out: PathBuf,
    /// An environment, or with -r the folders to search
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<String>,
    /// Export every environment in the paths
    #[arg(short, long)]
    recursive: bool,
    /// Only the environments with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Vec<Selector>,
    /// Which of a folder's inline environments to export; with -r, its whole name
    #[arg(long, value_parser = environment_name)]
    name: Vec<String>,
    /// Only the objects that match this regular expression, or with ! those that don't; repeatable
    #[arg(short, long, value_name = "KIND/NAME", value_delimiter = ',')]
    target: Vec<String>,
    /// A Go template for the files' names, in which `env` is the environment; its own slashes make folders
    #[arg(long, value_name = "TEMPLATE", default_value = tanka_export::DEFAULT_FORMAT)]
    format: String,
    /// The files' extension; they hold YAML whatever it is
    #[arg(long, default_value = "yaml")]
    extension: String,
    /// What to do if the folder is not empty
    #[arg(long, value_name = "STRATEGY")]
    merge_strategy: Option<MergeStrategy>,
    /// Delete the files of this entry file, as manifest.json names it; repeatable
    #[arg(long, value_name = "PATH/main.jsonnet")]
    merge_deleted_envs: Vec<String>,
    /// Leave manifest.json as it is
    #[arg(long)]
    skip_manifest: bool,
}

impl Export {
    pub fn run(&self, invocation: &Invocation) -> Result<()> {
        let notices = invocation.console.notices();
        let shared = Sources {
            selection: Selection::new(&self.target)?,
            ..Sources::new(Vec::new(), invocation.jsonnet_options()?)
        };
        NameFormat::for_environment(&self.format, &self.extension, &Default::default())?;
        let mut environments = self.environments(shared.clone())?;
        for environment in &mut environments {
            invocation.check_dialect(&environment.sources)?;
            environment.sources.warn_of_specs();
            environment.sources.jsonnet.notices = notices.within(&environment.scope());
        }
        notices.start_phase("Rendering", environments.len());
        let configs = Vec::from_iter(environments.iter().map(|environment| &environment.sources));
        let rendered = Sources::render_each(&configs, |position, mut rendering, settings| {
            settings.require_in_force(&rendering.used_settings)?;
            rendering.fill_namespace(&settings);
            let (environment, object) = (&environments[position], environments[position].object());
            let (objects, _) =
                environment.sources.selection.clone().split(rendering.objects, true, &notices)?;
            let names = NameFormat::for_environment(&self.format, &self.extension, &object)?;
            notices.advance(1);
            Files::new(&environment.name, json::text(&object["metadata"]["namespace"]), &objects, &names)
        })?;
        let scoped = |(environment, files): (&Environment, Result<Files>)| {
            files.map_err(|failure| failure.within(Some(&environment.scope().into())))
        };
        let files = Failure::gather(environments.iter().zip(rendered).map(scoped))?;
        shared.selection.check_matches(true, &notices)?;
        let mut exported = HashMap::<_, usize>::new();
        for environment in &environments {
            *exported.entry(&environment.source).or_default() += 1;
        }
        let has_siblings_left_out = |(environment, _): &(&Environment, &Files)| {
            environment.tanka().is_some_and(|tanka| tanka.count_in_file > exported[&environment.source])
        };
        let partial = environments
            .iter()
            .zip(&files)
            .filter(has_siblings_left_out)
            .map(|(_, files)| files.entry.clone())
            .collect();
        let (strategy, deleted) = (self.merge_strategy, &self.merge_deleted_envs);
        tanka_export::ExportTree { files, strategy, deleted, partial, keeps_index: !self.skip_manifest }
            .write(&self.out, &notices)
    }

    fn environments(&self, shared: Sources) -> Result<Vec<Environment>> {
        let mut choice = Choice::like_tankas(&self.selector);
        let name = self.name.last().cloned();
        let list = |choice: &Choice, paths: &[String]| choice.environments(paths, shared)?.unless_broken();
        if self.recursive {
            (choice.name, choice.may_be_empty) = (name, !self.merge_deleted_envs.is_empty());
            return list(&choice, &self.paths);
        }
        let [path] = &self.paths[..] else { return Err(Diagnostic::new("several paths need -r").into()) };
        let entry = Some(Path::new(path))
            .filter(|path| path.is_dir())
            .and_then(Folder::around)
            .map(|folder| Place::file(&folder.entry).to_string());
        if entry.is_none() && Path::new(path).is_dir() && !Path::new(path).join(tanka::ENTRY).is_file() {
            return Err(Diagnostic::new(format!("{path} is no environment"))
                .hint("-r exports those that it holds")
                .into());
        }
        let all = list(&choice, &[entry.unwrap_or_else(|| path.clone())])?;
        if let ([only], Some(name)) = (&all[..], &name) {
            if only.answers_to(name) {
                return Ok(all);
            }
            let error = format!("--name {name} is not the name of the environment: that is `{}`", only.name);
            return Err(Diagnostic::new(error).hint("correct --name, or leave it out").into());
        }
        let chosen = tanka::choose(&all, |one| &one.name, name.as_deref(), path);
        Ok(vec![
            chosen
                .map_err(|failure| failure.with_hint("choose one with --name, or export all with -r"))?
                .clone(),
        ])
    }
}
