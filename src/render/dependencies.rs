//! The files and folders that inputs draw on.

use std::collections::HashSet;
use std::path::PathBuf;

use serde_json::Value;

use super::changes::real;
use super::{Cache, Input, Sources};
use crate::base::diagnostic::{Errors, Result};
use crate::external::opened::Opened;
use crate::jsonnet::{Dependencies, ImportSource, guard};

impl Sources {
    /// The local files and folders that the inputs are.
    pub fn entry_points(&self) -> Vec<PathBuf> {
        let paths = self.inputs.iter().filter_map(|(name, input)| match input {
            Input::Jsonnet(ImportSource::File(path)) | Input::Kustomization(path) => Some(path.clone()),
            Input::Tanka(environment) => Some(environment.folder.entry.clone()),
            Input::Data(_) => {
                Some(PathBuf::from(name)).filter(|path| path.is_file() && !path.starts_with("/dev"))
            }
            Input::Jsonnet(_) | Input::RemoteData(..) => None,
        });
        paths.map(|path| real(&path)).collect()
    }

    /// What each input imports.
    pub fn dependencies(&self) -> Result<Vec<Dependencies>> {
        Errors::gather(self.dependencies_of_each()?)
    }

    /// The local files that any of `inputs` imports, as far as that can be told. An input does not import itself.
    pub(super) fn files_imported_by(&self, inputs: Vec<(String, Input)>) -> Result<HashSet<PathBuf>> {
        let sources = Self { inputs, ..self.clone_silently() };
        let mut files = HashSet::new();
        for ((_, input), found) in sources.inputs.iter().zip(sources.dependencies_of_each()?) {
            let entry = input.program(&sources.jsonnet.fetcher).ok().flatten();
            for import_source in found.unwrap_or_default().import_sources {
                if let ImportSource::File(path) = &import_source
                    && entry.as_ref() != Some(&import_source)
                {
                    files.insert(real(path));
                }
            }
        }
        Ok(files)
    }

    pub fn dependencies_of_each(&self) -> Result<Vec<Result<Dependencies>>> {
        guard::each(&self.inputs, |_: &mut (), input| {
            let options = self.options_for(input);
            let overlays = self.overlays.iter().map(|overlay| overlay.function(&Value::Null));
            let programs = input.program(&options.fetcher)?.into_iter().chain(overlays);
            let mut found = Dependencies::of(&Vec::from_iter(programs), &options)?;
            if let Input::Tanka(environment) = input
                && environment.folder.is_static()
            {
                found.import_sources.insert(ImportSource::file(&environment.folder.spec_file()));
            }
            Ok(found)
        })
    }

    /// What the charts and kustomizations of each input consist of. Only evaluating it can tell.
    pub fn opened(&self) -> Result<Vec<Result<Vec<PathBuf>>>> {
        let inputs: Vec<_> = self.inputs.iter().map(|(name, input)| (name.clone(), (name, input))).collect();
        let bare = Self { inputs: Vec::new(), ..self.clone_silently() };
        guard::map(&inputs, |_: &mut (), (name, input)| {
            let mut sources = bare.clone();
            sources.jsonnet.seeks_settings = false;
            sources.jsonnet.fetcher.opened = Opened::default();
            // An evaluator of its own: a shared import would be evaluated only once.
            let documents = sources.documents(&mut Cache::default(), name, input, &mut drop);
            Ok(documents.map(|_| sources.jsonnet.fetcher.opened.with_their_parts()))
        })
    }
}
