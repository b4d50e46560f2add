//! Finds the files that may be environments, without evaluating any.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::input::is_jsonnet;
use super::manifests::files_in;
use super::opening::refuse_rootless;
use super::tanka::{ENTRY, Folder, TankaEnvironment, is_stray_spec};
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

/// How folders are searched.
#[derive(Clone, Copy, Default)]
pub struct FolderSearch {
    /// Whether a folder of manifests takes in its subfolders.
    pub recursive: bool,
    /// Whether to take a `main.jsonnet` in `vendor` too, which is some library's example and must not be deployed.
    pub is_like_tankas: bool,
}

/// Whether a folder between `top` and `file` has one of these names.
fn is_within(top: &Path, file: &Path, names: &[&str]) -> bool {
    let below = file.parent().and_then(|folder| folder.strip_prefix(top).ok());
    below.is_some_and(|below| below.iter().any(|part| names.iter().any(|name| part == *name)))
}

impl FolderSearch {
    /// Whether a search of `top` takes `file`: a `main.jsonnet`, or another program outside libraries and static environments.
    pub fn takes(self, top: &Path, file: &Path) -> bool {
        if file.ends_with(ENTRY) {
            return self.is_like_tankas || !is_within(top, file, &["vendor"]);
        }
        let mut folders = file.ancestors().skip(1).take_while(|above| above.starts_with(top));
        is_jsonnet(file)
            && !is_within(top, file, &["lib", "vendor"])
            && !folders.any(|folder| Folder::at(folder).is_some_and(|found| found.is_static()))
    }
}

impl Sources {
    pub fn search(&self, arguments: &[String], search: FolderSearch) -> Result<Vec<Candidate>> {
        let found = Failure::gather(arguments.iter().map(|argument| self.candidates(argument, search)))?;
        let mut seen = HashSet::new();
        Ok(found.into_iter().flatten().filter(|candidate| seen.insert(candidate.entry())).collect())
    }

    fn candidates(&self, argument: &str, search: FolderSearch) -> Result<Vec<Candidate>> {
        let path = Path::new(argument);
        if path.is_file() && is_jsonnet(path) {
            refuse_rootless(path)?;
            return Ok(vec![Candidate::of_file(path, true)]);
        }
        if !path.is_dir() || is_kustomization(path) && Folder::at(path).is_none() {
            return Ok(vec![Candidate::of_inputs(argument, vec![Input::open(argument)?])]);
        }
        let mut files = files_in(path, true)?;
        for spec in
            files.iter().filter(|file| is_stray_spec(file) && !is_within(path, file, &["lib", "vendor"]))
        {
            self.jsonnet
                .notices
                .warn(format!("{} is ignored, since there is no {ENTRY} beside it", spec.display()));
        }
        files.retain(|file| search.takes(path, file));
        Failure::gather(files.iter().map(|file| refuse_rootless(file)))?;
        if !files.is_empty() {
            return Ok(files.iter().map(|file| Candidate::of_file(file, false)).collect());
        }
        let manifests = self.manifests(argument, search.recursive)?;
        Ok(Vec::from_iter((!manifests.is_empty()).then(|| Candidate::of_inputs(argument, manifests))))
    }
}
