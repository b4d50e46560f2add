//! The files and folders that inputs depend on.

use std::collections::HashSet;
use std::path::PathBuf;

use serde_json::Value;

use super::{EvaluatorCache, Input, NamedInput, Sources};
use crate::base::diagnostic::{Errors, Result};
use crate::base::files::real_path;
use crate::external::helm::ChartCalls;
use crate::external::opened::Opened;
use crate::jsonnet::{Dependencies, ImportSource, guard};

/// What each input of `sources` imports. It fails if the imports of any input cannot be read.
pub fn of_all(sources: &Sources) -> Result<Vec<Dependencies>> {
    Errors::gather(of_each(sources)?)
}

/// What each input of `sources` imports, with a result of its own for each. Nothing is evaluated.
pub fn of_each(sources: &Sources) -> Result<Vec<Result<Dependencies>>> {
    guard::each(&sources.inputs, |_: &mut (), input| of_input(sources, input))
}

fn of_input(sources: &Sources, input: &Input) -> Result<Dependencies> {
    let options = sources.options_for(input);
    let mut programs = Vec::from_iter(input.program(&options.fetcher)?);
    for overlay in &sources.overlays {
        programs.push(overlay.function(&Value::Null));
    }
    let mut dependencies = Dependencies::of(&programs, &options)?;
    if let Input::Tanka(environment) = input
        && environment.folder.is_static()
    {
        dependencies.import_sources.insert(ImportSource::file(&environment.folder.spec_file()));
    }
    Ok(dependencies)
}

/// The imports among `dependencies` that are local files.
pub(super) fn local_files(dependencies: &Dependencies) -> impl Iterator<Item = &PathBuf> {
    dependencies.import_sources.iter().filter_map(|import_source| match import_source {
        ImportSource::File(path) => Some(path),
        _ => None,
    })
}

/// The local files that any of `inputs` imports, as far as their imports can be read. An input does not import itself.
pub(super) fn files_imported_by(shared: &Sources, inputs: Vec<NamedInput>) -> Result<HashSet<PathBuf>> {
    let sources = Sources { inputs, ..shared.clone_silently() };
    let mut files = HashSet::new();
    for ((_, input), dependencies) in sources.inputs.iter().zip(of_each(&sources)?) {
        let program = input.program(&sources.jsonnet.fetcher).unwrap_or_default();
        for import_source in dependencies.unwrap_or_default().import_sources {
            if let ImportSource::File(path) = &import_source
                && program.as_ref() != Some(&import_source)
            {
                files.insert(real_path(path));
            }
        }
    }
    Ok(files)
}

/// For each input of `sources`, the paths that its charts and kustomizations consist of. Each input is evaluated for that.
pub(super) fn opened_by_each(sources: &Sources) -> Result<Vec<Result<Vec<PathBuf>>>> {
    let jobs = Vec::from_iter(sources.inputs.iter().map(|named| (named.0.clone(), named)));
    let shared = Sources { inputs: Vec::new(), ..sources.clone_silently() };
    guard::map(&jobs, |_: &mut (), (name, input)| {
        let mut own = shared.clone();
        own.jsonnet.seeks_settings = false;
        own.jsonnet.fetcher.opened = Opened::default();
        // Each input has an evaluator of its own: a shared import would be evaluated only once.
        let evaluated =
            own.evaluate_one(&mut EvaluatorCache::default(), name, input, &ChartCalls::default(), &mut drop);
        Ok(evaluated.map(|_| own.jsonnet.fetcher.opened.with_dependencies()))
    })
}
