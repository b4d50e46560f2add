//! `kubemeld deps`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::diagnostic::Result;
use crate::jsonnet::{Dependencies, ImportSource};
use crate::render::changes::{Changes, Effect};
use crate::render::{Opening, Sources};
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
        let opening = Opening { unlisted: true, ..Opening::default() };
        let mut sources = Sources::new(Vec::new(), context.jsonnet_options()?).open(&self.files, &opening)?;
        sources.open_inline_environments(&opening)?;
        let found = sources.dependencies()?;
        found.iter().flat_map(|found| &found.missing).for_each(|fault| sources.jsonnet.notices.warn(fault));
        let lines = match &self.changed {
            Some(changed) => affected(&sources, &found, changed)?,
            None => imports(&sources, &found),
        };
        report::print(&lines.iter().map(|line| format!("{line}\n")).collect::<String>())
    }
}

fn imports(sources: &Sources, found: &[Dependencies]) -> Vec<String> {
    let mut lines = Vec::new();
    for ((name, _), dependencies) in sources.inputs.iter().zip(found) {
        let entry = ImportSource::file(Path::new(name));
        let is_listed = |import_source: &&ImportSource| {
            **import_source != entry
                && !matches!(import_source, ImportSource::Inline { .. } | ImportSource::Library)
        };
        let names: BTreeSet<_> =
            dependencies.import_sources.iter().filter(is_listed).map(ImportSource::to_string).collect();
        let prefix = if found.len() > 1 { format!("{name}: ") } else { String::new() };
        lines.extend(names.iter().map(|dependency| format!("{prefix}{dependency}")));
    }
    lines
}

fn affected(sources: &Sources, found: &[Dependencies], changed: &[PathBuf]) -> Result<Vec<String>> {
    let changes = Changes::new(changed.iter().filter(|path| !path.as_os_str().is_empty()), None);
    let effects = Vec::from_iter(
        sources.inputs.iter().zip(found).map(|(input, found)| (input, changes.effect_on(input, found))),
    );
    let doubtful =
        effects.iter().filter(|(_, effect)| *effect == Effect::Possible).map(|(input, _)| (*input).clone());
    let mut opens = Sources { inputs: doubtful.collect(), ..sources.clone() }.open_any(&changes)?.into_iter();
    let is_affected = |(_, effect): &(_, Effect)| {
        *effect == Effect::Certain || *effect == Effect::Possible && opens.next() == Some(true)
    };
    Ok(effects.into_iter().filter(is_affected).map(|((name, _), _)| name.clone()).collect())
}
