//! `kubemeld deps`

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use super::Invocation;
use crate::base::diagnostic::{Failure, Result};
use crate::jsonnet::{Dependencies, Place};
use crate::render::{Input, Sources};
use crate::report;

#[derive(clap::Args)]
pub struct Deps {
    /// The entry points
    #[arg(value_name = "FILE", required = true)]
    files: Vec<String>,
    /// Print only the entry points that these files or folders affect
    #[arg(long, value_name = "PATH", num_args = 0..)]
    changed: Option<Vec<PathBuf>>,
}

impl Deps {
    pub fn run(&self, invocation: &Invocation) -> Result<()> {
        let inputs = Failure::gather(self.files.iter().map(|name| Input::open(name)))?;
        let sources = Sources::new(inputs, invocation.jsonnet_options()?);
        let found = sources.dependencies()?;
        found.iter().flat_map(|found| &found.missing).for_each(|fault| sources.jsonnet.notices.warn(fault));
        let mut lines = Vec::new();
        for ((name, input), mut dependencies) in sources.inputs.iter().zip(found) {
            let entry = Place::file(Path::new(name));
            if let Some(changed) = &self.changed {
                dependencies.places.insert(entry);
                // A kustomization may draw on any folder.
                let is_opaque = matches!(input, Input::Kustomization(_)) && !changed.is_empty();
                lines.extend((is_opaque || is_affected(&dependencies, changed)).then(|| name.clone()));
                continue;
            }
            let is_listed =
                |place: &&Place| **place != entry && !matches!(place, Place::Inline { .. } | Place::Library);
            let names: BTreeSet<_> =
                dependencies.places.iter().filter(is_listed).map(Place::to_string).collect();
            let prefix = if self.files.len() > 1 { format!("{name}: ") } else { String::new() };
            lines.extend(names.iter().map(|dependency| format!("{prefix}{dependency}")));
        }
        report::print(&lines.iter().map(|line| format!("{line}\n")).collect::<String>())
    }
}

fn is_affected(dependencies: &Dependencies, changed: &[PathBuf]) -> bool {
    // A file may be named through a link on either side.
    let spellings = |place: &Place| match place {
        Place::File(path) => [Some(path.clone()), path.canonicalize().ok()],
        _ => [None, None],
    };
    let files: Vec<_> = dependencies.places.iter().flat_map(spellings).flatten().collect();
    changed.iter().filter(|path| !path.as_os_str().is_empty()).any(|path| {
        let is_used = spellings(&Place::file(path))
            .iter()
            .flatten()
            .any(|path| files.iter().any(|file| file.starts_with(path)));
        // A deleted file is no longer found, but may be what an import used to lead to.
        let was_used = |written: &PathBuf| {
            path.ends_with(
                written.components().filter(|part| matches!(part, Component::Normal(_))).collect::<PathBuf>(),
            )
        };
        is_used || !path.exists() && dependencies.written.iter().any(was_used)
    })
}
