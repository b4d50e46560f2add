//! `kubemeld deps`

use std::collections::{BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};

use super::Invocation;
use crate::base::diagnostic::{Failure, Result};
use crate::external::opened::Opened;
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
        let lines = match &self.changed {
            Some(changed) => affected(&sources, found, changed)?,
            None => imports(&sources, &found),
        };
        report::print(&lines.iter().map(|line| format!("{line}\n")).collect::<String>())
    }
}

fn imports(sources: &Sources, found: &[Dependencies]) -> Vec<String> {
    let mut lines = Vec::new();
    for ((name, _), dependencies) in sources.inputs.iter().zip(found) {
        let entry = Place::file(Path::new(name));
        let is_listed =
            |place: &&Place| **place != entry && !matches!(place, Place::Inline { .. } | Place::Library);
        let names: BTreeSet<_> = dependencies.places.iter().filter(is_listed).map(Place::to_string).collect();
        let prefix = if found.len() > 1 { format!("{name}: ") } else { String::new() };
        lines.extend(names.iter().map(|dependency| format!("{prefix}{dependency}")));
    }
    lines
}

fn affected(sources: &Sources, found: Vec<Dependencies>, changed: &[PathBuf]) -> Result<Vec<String>> {
    let changed: Vec<_> = changed.iter().filter(|path| !path.as_os_str().is_empty()).collect();
    let (mut affected, mut doubtful) = (HashSet::new(), Sources { inputs: Vec::new(), ..sources.clone() });
    for ((name, input), mut dependencies) in sources.inputs.iter().zip(found).filter(|_| !changed.is_empty())
    {
        dependencies.places.insert(Place::file(Path::new(name)));
        if let Input::Kustomization(folder) = input {
            let opened = Opened::default();
            opened.note(folder.clone());
            dependencies.places.extend(opened.with_their_parts().into_iter().map(Place::File));
        }
        if imports_any(&dependencies, &changed) {
            affected.insert(name);
        } else if dependencies.may_open_more {
            doubtful.inputs.push((name.clone(), input.clone()));
        }
    }
    for ((name, _), opened) in doubtful.inputs.iter().zip(doubtful.opened()?) {
        match opened {
            Ok(opened) if !overlap(&opened, &changed) => continue,
            Ok(_) => {}
            Err(failure) => {
                let cause =
                    failure.0.first().map_or("", |error| error.message.lines().next().unwrap_or_default());
                sources.jsonnet.notices.warn(format!("{name} counts as affected, since it may open a chart or kustomization and cannot be evaluated: {cause}"));
            }
        }
        affected.insert(name);
    }
    Ok(sources.inputs.iter().map(|(name, _)| name).filter(|name| affected.contains(name)).cloned().collect())
}

/// A file may be named through a link on either side, and a deleted one has only its folder left.
fn spellings(path: &Path) -> Vec<PathBuf> {
    let Place::File(path) = Place::file(path) else { return Vec::new() };
    let real = path
        .ancestors()
        .find_map(|above| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?)));
    real.into_iter().chain([path]).collect()
}

/// Whether a change is in or around any of the `opened` files and folders.
fn overlap(opened: &[PathBuf], changed: &[&PathBuf]) -> bool {
    let opened: HashSet<_> = opened.iter().flat_map(|path| spellings(path)).collect();
    let around: HashSet<_> = opened.iter().flat_map(|path| path.ancestors()).collect();
    let mut changed = changed.iter().flat_map(|path| spellings(path));
    changed.any(|path| around.contains(&*path) || path.ancestors().any(|above| opened.contains(above)))
}

fn imports_any(dependencies: &Dependencies, changed: &[&PathBuf]) -> bool {
    let local = |place: &Place| if let Place::File(path) = place { Some(path.clone()) } else { None };
    // A deleted file is no longer found, but may be what an import used to lead to.
    let was_used = |path: &&PathBuf| {
        let steps = |written: &PathBuf| -> PathBuf {
            written.components().filter(|part| matches!(part, Component::Normal(_))).collect()
        };
        !path.exists() && dependencies.written.iter().any(|written| path.ends_with(steps(written)))
    };
    overlap(&Vec::from_iter(dependencies.places.iter().filter_map(local)), changed)
        || changed.iter().any(was_used)
}
