//! Finds the files that may be environments, without evaluating any.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::input::is_jsonnet;
use super::opening::{files_in, refuse_rootless};
use super::tanka::{ENTRY, Folder, TankaEnvironment};
use super::{Input, Sources};
use crate::base::diagnostic::{Failure, Result};
use crate::external::kustomize::is_kustomization;
use crate::jsonnet::{Place, absolute};

/// What holds any number of environments.
#[derive(Clone)]
pub struct Candidate {
    pub name: String,
    /// What it is, unless it turns out to be Tanka's.
    pub(super) inputs: Vec<(String, Input)>,
    pub(super) folder: Option<Folder>,
    /// Whether the command line names it, so that it need not say that it is an environment.
    pub(super) is_named: bool,
}

impl Candidate {
    pub fn of_file(file: &Path, is_named: bool) -> Self {
        let name = file.strip_prefix(".").unwrap_or(file).display().to_string();
        let folder = Folder::of_entry(file).filter(|_| is_named || file.ends_with(ENTRY));
        Self { inputs: vec![(name.clone(), Input::Jsonnet(Place::file(file)))], name, folder, is_named }
    }

    fn of_inputs(name: &str, inputs: Vec<(String, Input)>) -> Self {
        Self { name: name.into(), inputs, folder: None, is_named: true }
    }

    /// Each way in which it may be rendered.
    pub fn readings(&self) -> Vec<(String, Input)> {
        let as_tankas = self.folder.clone().map(|folder| TankaEnvironment::unlisted(folder).input());
        let is_static = self.folder.as_ref().is_some_and(Folder::is_static);
        as_tankas.into_iter().chain(self.inputs.iter().filter(|_| !is_static).cloned()).collect()
    }

    pub fn is_static(&self) -> bool {
        self.folder.as_ref().is_some_and(Folder::is_static)
    }

    pub fn entry(&self) -> PathBuf {
        absolute(Path::new(&self.name))
    }
}

/// Whether a search of `top` takes `file`: any `main.jsonnet`, and other programs outside libraries and those folders.
pub fn is_searched(top: &Path, file: &Path) -> bool {
    let is_others = |folder: &Path| {
        let is_library = ["lib", "vendor"].iter().any(|name| folder.ends_with(name)) && folder != top;
        is_library
            || folder.join(ENTRY).is_file()
                && Folder::of_entry(&folder.join(ENTRY)).is_some_and(|found| found.is_static())
    };
    file.ends_with(ENTRY)
        || is_jsonnet(file)
            && !file.ancestors().skip(1).take_while(|above| above.starts_with(top)).any(is_others)
}

impl Sources {
    /// `recursive` is for a folder that holds only manifests.
    pub fn search(&self, arguments: &[String], recursive: bool) -> Result<Vec<Candidate>> {
        let found = Failure::gather(arguments.iter().map(|argument| self.candidates(argument, recursive)))?;
        let mut seen = HashSet::new();
        Ok(found.into_iter().flatten().filter(|candidate| seen.insert(candidate.entry())).collect())
    }

    fn candidates(&self, argument: &str, recursive: bool) -> Result<Vec<Candidate>> {
        let path = Path::new(argument);
        if path.is_file() && is_jsonnet(path) {
            refuse_rootless(path)?;
            return Ok(vec![Candidate::of_file(path, true)]);
        }
        if !path.is_dir() || is_kustomization(path) {
            return Ok(vec![Candidate::of_inputs(argument, vec![Input::open(argument)?])]);
        }
        let mut files = files_in(path, true)?;
        files.retain(|file| is_searched(path, file));
        Failure::gather(files.iter().map(|file| refuse_rootless(file)))?;
        if files.is_empty() {
            return Ok(vec![Candidate::of_inputs(argument, self.manifests(argument, recursive)?)]);
        }
        Ok(files.iter().map(|file| Candidate::of_file(file, false)).collect())
    }
}
