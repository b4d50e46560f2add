//! Finds the files that may be environments, without evaluating any.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::input::is_jsonnet;
use super::manifests::files_in;
use super::opening::{Contents, lacks_entry, refuse_rootless};
use super::tanka::{ENTRY, Folder, TankaEnvironment, is_spec};
use super::{Input, Sources};
use crate::base::diagnostic::{Errors, Result};
use crate::jsonnet::{ImportSource, absolute};

/// What holds any number of environments.
#[derive(Clone)]
pub struct Candidate {
    pub name: String,
    /// What it is, unless it turns out to be Tanka's.
    pub(super) inputs: Vec<(String, Input)>,
    /// The Jsonnet files that a folder of manifests goes without.
    pub(super) passed_over: Vec<String>,
    pub(super) folder: Option<Folder>,
    /// Whether the command line names it, so that it need not say that it is an environment.
    pub(super) is_named: bool,
}

impl Candidate {
    pub fn of_file(file: &Path, is_named: bool) -> Self {
        let name = file.strip_prefix(".").unwrap_or(file).display().to_string();
        let folder =
            Folder::of_entry(file).filter(|folder| is_named || file.ends_with(ENTRY) || folder.is_static());
        let inputs = vec![(name.clone(), Input::Jsonnet(ImportSource::file(file)))];
        Self { inputs, name, passed_over: Vec::new(), folder, is_named }
    }

    fn of_contents(name: &str, Contents { inputs, passed_over }: Contents) -> Self {
        Self { name: name.into(), inputs, passed_over, folder: None, is_named: true }
    }

    /// Where it lies in a Tanka project, if it is a Jsonnet file in one.
    pub(super) fn place_in_project(&self) -> Option<Folder> {
        match &self.inputs[..] {
            [(_, Input::Jsonnet(ImportSource::File(file)))] => Folder::of_entry(file),
            _ => None,
        }
    }

    /// Each way in which it may be rendered.
    pub fn readings(&self) -> Vec<(String, Input)> {
        let as_tankas = self.place_in_project().map(|folder| TankaEnvironment::unlisted(folder).input());
        let is_static = self.is_static();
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
        let found = Errors::gather(arguments.iter().map(|argument| self.candidates(argument, search)))?;
        let mut seen = HashSet::new();
        Ok(found.into_iter().flatten().filter(|candidate| seen.insert(candidate.entry())).collect())
    }

    fn candidates(&self, argument: &str, search: FolderSearch) -> Result<Vec<Candidate>> {
        let path = Path::new(argument);
        if !path.is_dir() || self.is_only_a_kustomization(path)? {
            let input = Input::open(argument)?;
            let Input::Jsonnet(ImportSource::File(file)) = &input.1 else {
                return Ok(vec![Candidate::of_contents(argument, Contents::of(input))]);
            };
            refuse_rootless(file)?;
            return Ok(vec![Candidate::of_file(if path.is_file() { path } else { file }, true)]);
        }
        let mut files = files_in(path, true)?;
        let programs: HashSet<_> =
            files.iter().filter(|file| is_jsonnet(file)).map(|file| file.parent()).collect();
        for spec in files.iter().filter(|file| !programs.contains(&file.parent()) && is_spec(file)) {
            if is_within(path, spec, &["lib", "vendor"]) || self.jsonnet.is_base_revision() {
                continue;
            }
            if !search.is_like_tankas {
                return Err(lacks_entry(spec).into());
            }
            self.jsonnet.notices.warn(lacks_entry(spec).message);
        }
        files.retain(|file| search.takes(path, file));
        Errors::gather(files.iter().map(|file| refuse_rootless(file)))?;
        if !files.is_empty() {
            return Ok(files.iter().map(|file| Candidate::of_file(file, false)).collect());
        }
        let manifests = self.manifests(argument, search.recursive)?;
        if manifests.inputs.is_empty() {
            return Ok(Vec::new());
        }
        Ok(vec![Candidate::of_contents(argument, manifests)])
    }
}
