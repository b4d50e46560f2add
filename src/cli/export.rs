//! `kubemeld export`

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::base::diagnostic::{Diagnostic, Result};
use crate::cli::flags::environment_name;
use crate::format::json;
use crate::format::selector::Selector;
use crate::jsonnet::ImportSource;
use crate::object::Selection;
use crate::render::tanka::{self, Folder};
use crate::render::{Environment, Sources, opening};
use crate::report::file_name::NameFormat;
use crate::report::tanka_export::{self, Files, MergeStrategy};
use crate::run::select::{self, Filter, FoundEnvironments};
use crate::run::{self, Context, RenderedConfig};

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
    pub fn run(&self, context: &Context) -> Result<()> {
        let selection = Selection::new(&self.target)?;
        let mut shared = Sources::new(Vec::new(), context.jsonnet_options()?);
        shared.jsonnet.is_for_export = true;
        shared.environment_name = self.name.last().cloned();
        // A mistake in the template is better found before anything is rendered.
        NameFormat::for_environment(&self.format, &self.extension, &Default::default())?;

        let environments =
            if self.recursive { self.all_environments(shared)? } else { vec![self.one_environment(shared)?] };
        let selected = select::start(FoundEnvironments { environments, ..FoundEnvironments::default() })?;
        let rendered = run::render_with(context, selected, |environment, rendering| {
            environment.settings.require_in_force(&rendering.used_settings)?;
            rendering.fill_namespace(&environment.settings);
            let (objects, _) = selection.clone().split(std::mem::take(&mut rendering.objects));
            let tanka_object = environment.to_tanka_object();
            let names = NameFormat::for_environment(&self.format, &self.extension, &tanka_object)?;
            Files::new(
                &environment.name,
                json::text(&tanka_object["metadata"]["namespace"]),
                &objects,
                &names,
            )
        })?;
        let exported = rendered.finish()?;
        selection.check_matches(true, &context.notices)?;

        let partial = partly_exported_entries(&exported);
        let tree = tanka_export::ExportTree {
            files: exported.into_iter().map(|(_, config)| config.objects).collect(),
            strategy: self.merge_strategy,
            deleted: &self.merge_deleted_envs,
            partial: partial.into_iter().collect(),
            updates_index: !self.skip_manifest,
        };
        context.interrupt.begin_writing_files()?;
        tree.write(&self.out, &context.notices)
    }

    /// Finds the environments in all the paths, for `-r`.
    fn all_environments(&self, shared: Sources) -> Result<Vec<Environment>> {
        let filter = Filter {
            name: self.name.last().cloned(),
            may_be_empty: !self.merge_deleted_envs.is_empty(),
            ..Filter::like_tanka(&self.selector)
        };
        filter.environments(&self.paths, shared)?.unless_list_failed()
    }

    /// Finds the environment that the one path names, for a run without `-r`.
    fn one_environment(&self, shared: Sources) -> Result<Environment> {
        let [path] = &self.paths[..] else { return Err(Diagnostic::new("several paths need -r").into()) };
        let mut entry = path.clone();
        if Path::new(path).is_dir() {
            match Folder::around(Path::new(path)) {
                Some(folder) => entry = ImportSource::file(&folder.entry).to_string(),
                None if Path::new(path).join(tanka::ENTRY).is_file() => {}
                None => {
                    let error = Diagnostic::new(format!("{path} is no environment"));
                    return Err(error.hint("-r exports those that it holds").into());
                }
            }
        }
        let all = Filter::like_tanka(&self.selector).environments(&[entry], shared)?.unless_list_failed()?;
        let name = self.name.last().map(String::as_str);
        match (&all[..], name) {
            ([only], Some(name)) if only.matches_name(name) => Ok(only.clone()),
            ([only], Some(name)) => Err(opening::wrong_name_error(name, &format!("that is `{}`", only.name))),
            _ => tanka::choose(&all, |one| &one.name, name, path)
                .cloned()
                .map_err(|errors| errors.with_hint("choose one with --name, or export all with -r")),
        }
    }
}

/// The entry files that hold more environments than are `exported`, as `manifest.json` names them.
fn partly_exported_entries(exported: &[(Environment, RenderedConfig<Files>)]) -> HashSet<String> {
    let mut counts = HashMap::<_, usize>::new();
    for (environment, _) in exported {
        *counts.entry(&environment.entry_point).or_default() += 1;
    }
    let mut entries = HashSet::new();
    for (environment, config) in exported {
        if let Some(tanka) = environment.tanka()
            && tanka.count_in_file() > counts[&environment.entry_point]
        {
            entries.insert(config.objects.entry.clone());
        }
    }
    entries
}
