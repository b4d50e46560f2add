//! `kubemeld deps`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::diagnostic::Result;
use crate::jsonnet::{Dependencies, ImportSource};
use crate::render::changes::{Changes, Effect};
use crate::render::{OpenOptions, Sources, dependencies, inline, opening};
use crate::report;
use crate::run::Context;

#[derive(clap::Args)]
pub struct Deps {
    /// The entry points, or environments' folders
    #[arg(value_name = "FILE", required = true)]
    files: Vec<String>,
    /// Print only the entry points that these files or folders affect
    #[arg(long, value_name = "PATH", num_args = 0..)]
    changed: Option<Vec<PathBuf>>,
}

impl Deps {
    pub fn run(&self, context: &Context) -> Result<()> {
        let options = OpenOptions { whole_files: true, ..OpenOptions::default() };
        let shared = Sources::new(Vec::new(), context.jsonnet_options()?);
        let mut sources = opening::open(shared, &self.files, &options)?;
        inline::open_environments(&mut sources, &options)?;
        let found = dependencies::of_all(&sources)?;
        for message in found.iter().flat_map(|imports| &imports.missing) {
            sources.jsonnet.notices.warn(message);
        }
        let lines = match &self.changed {
            Some(changed) => affected_inputs(&sources, &found, changed)?,
            None => import_lines(&sources, &found),
        };
        report::print(&lines.iter().map(|line| format!("{line}\n")).collect::<String>())
    }
}

/// A line for each file or URL that an input imports. With several inputs, each line starts with its input's name.
fn import_lines(sources: &Sources, found: &[Dependencies]) -> Vec<String> {
    let mut lines = Vec::new();
    for ((name, _), dependencies) in sources.inputs.iter().zip(found) {
        let entry = ImportSource::file(Path::new(name));
        let mut imported = BTreeSet::new();
        for import_source in &dependencies.import_sources {
            let has_no_file = matches!(import_source, ImportSource::Inline { .. } | ImportSource::Library);
            if *import_source != entry && !has_no_file {
                imported.insert(import_source.to_string());
            }
        }
        let prefix = if found.len() > 1 { format!("{name}: ") } else { String::new() };
        lines.extend(imported.iter().map(|dependency| format!("{prefix}{dependency}")));
    }
    lines
}

/// The names of the inputs that the `changed` paths affect.
fn affected_inputs(sources: &Sources, found: &[Dependencies], changed: &[PathBuf]) -> Result<Vec<String>> {
    let changes = Changes::new(changed.iter().filter(|path| !path.as_os_str().is_empty()), None);
    let mut effects = Vec::new();
    let mut possibly_affected = Vec::new();
    for ((name, input), dependencies) in sources.inputs.iter().zip(found) {
        let effect = changes.effect_on(name, input, dependencies);
        if effect == Effect::Possible {
            possibly_affected.push((name.clone(), input.clone()));
        }
        effects.push(effect);
    }
    let mut has_changed_chart = changes.touch_charts_of(&sources.with_inputs(possibly_affected))?.into_iter();
    let mut names = Vec::new();
    for ((name, _), effect) in sources.inputs.iter().zip(effects) {
        let is_affected = match effect {
            Effect::Certain => true,
            Effect::Possible => has_changed_chart.next() == Some(true),
            Effect::None => false,
        };
        if is_affected {
            names.push(name.clone());
        }
    }
    Ok(names)
}
