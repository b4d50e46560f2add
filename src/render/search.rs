//! Finds the files that may be environments, without evaluating any.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::input::is_jsonnet;
use super::manifests::{self, files_in};
use super::opening::{Contents, is_only_a_kustomization, missing_entry_error, require_project_root};
use super::settings::Settings;
use super::tanka::{ENTRY, Folder, SPEC, TankaEnvironment, is_spec};
use super::{Environment, Input, NamedInput, Sources};
use crate::base::diagnostic::{Errors, Result};
use crate::base::files::absolute;
use crate::jsonnet::{Declaration, ImportSource};

/// An entry point that may hold any number of environments.
#[derive(Clone)]
pub struct Candidate {
    pub name: String,
    /// The inputs that the candidate stands for, unless it turns out to be Tanka's.
    pub(super) inputs: Vec<NamedInput>,
    /// For a folder of manifests, the Jsonnet files in it, which are not read.
    unread_files: Vec<String>,
    /// Where the candidate lies in its project, if it is to be listed by Tanka's rules.
    pub(super) tanka_folder: Option<Folder>,
    /// Whether the command line names the candidate, so that it need not say that it is an environment.
    pub(super) is_named: bool,
}

impl Candidate {
    /// The candidate for a Jsonnet file.
    pub fn of_file(file: &Path, is_named: bool) -> Self {
        let name = file.strip_prefix(".").unwrap_or(file).display().to_string();
        let tanka_folder =
            Folder::of_entry(file).filter(|folder| is_named || file.ends_with(ENTRY) || folder.is_static());
        let inputs = vec![(name.clone(), Input::Jsonnet(ImportSource::file(file)))];
        Self { inputs, name, unread_files: Vec::new(), tanka_folder, is_named }
    }

    /// The candidate for an argument that is no local Jsonnet file, such as a folder of manifests.
    fn of_contents(name: &str, contents: Contents) -> Self {
        Self {
            name: name.into(),
            inputs: contents.inputs,
            unread_files: contents.unread_files,
            tanka_folder: None,
            is_named: true,
        }
    }

    /// Where the candidate lies in a Tanka project, if it is a Jsonnet file in one.
    pub(super) fn folder_in_project(&self) -> Option<Folder> {
        match &self.inputs[..] {
            [(_, Input::Jsonnet(ImportSource::File(file)))] => Folder::of_entry(file),
            _ => None,
        }
    }

    /// The inputs as which the candidate may be rendered: by Tanka's rules, and as a plain config.
    pub fn possible_inputs(&self) -> Vec<NamedInput> {
        let mut inputs = Vec::new();
        if let Some(folder) = self.folder_in_project() {
            inputs.push(TankaEnvironment::whole_file(folder).input());
        }
        if !self.is_static() {
            inputs.extend(self.inputs.iter().cloned());
        }
        inputs
    }

    /// Whether the candidate is a Tanka environment with a `spec.json`.
    pub fn is_static(&self) -> bool {
        self.tanka_folder.as_ref().is_some_and(Folder::is_static)
    }

    pub fn absolute_path(&self) -> PathBuf {
        absolute(Path::new(&self.name))
    }

    /// Makes an environment of this candidate, which is rendered from `inputs` and has `declared` these settings.
    pub(super) fn environment(
        &self,
        shared: &Sources,
        inputs: Vec<NamedInput>,
        declared: &[Declaration],
    ) -> Result<Environment> {
        let mut sources = shared.with_inputs(inputs);
        sources.unread_files.clone_from(&self.unread_files);
        let mut settings = Settings::before_evaluation(&sources)?;
        settings.add(&self.name, declared)?;
        Ok(Environment::named(settings, sources, &self.name))
    }
}

/// How folders are searched for environments.
#[derive(Clone, Copy, Default)]
pub struct FolderSearch {
    /// Whether a folder of manifests takes in its subfolders.
    pub recursive: bool,
    /// Whether to be as lenient as Tanka is with a folder that holds no environment.
    pub is_like_tanka: bool,
}

impl FolderSearch {
    /// Whether a search of `top` takes `file`: a `main.jsonnet` outside `vendor`, or another program outside libraries
    /// and static environments.
    pub fn takes(top: &Path, file: &Path) -> bool {
        if file.ends_with(ENTRY) {
            return !is_within(top, file, &["vendor"]);
        }
        if !is_jsonnet(file) || is_within(top, file, &["lib", "vendor"]) {
            return false;
        }
        let mut folders = file.ancestors().skip(1).take_while(|above| above.starts_with(top));
        let is_in_static_environment =
            folders.any(|folder| Folder::at(folder).is_some_and(|found| found.is_static()));
        !is_in_static_environment
    }
}

/// Whether a search may look at the file at this relative path. `is_recursive` says whether it enters subfolders.
pub fn may_look_at(file: &Path, is_recursive: bool) -> bool {
    let is_in_reach =
        if is_recursive { !is_within(Path::new(""), file, &["vendor"]) } else { file.iter().count() == 1 };
    is_in_reach && (is_jsonnet(file) || file.ends_with(SPEC))
}

/// Whether a folder between `top` and `file` has one of these names.
fn is_within(top: &Path, file: &Path, names: &[&str]) -> bool {
    let Some(folder) = file.parent() else { return false };
    let Ok(below_top) = folder.strip_prefix(top) else { return false };
    below_top.iter().any(|part| names.iter().any(|name| part == *name))
}

/// Finds the candidates in all the `arguments`, each once. `shared` has all that they are rendered with.
pub fn candidates(shared: &Sources, arguments: &[String], search: FolderSearch) -> Result<Vec<Candidate>> {
    let of_each = Errors::gather(arguments.iter().map(|argument| candidates_in(shared, argument, search)))?;
    let mut seen = HashSet::new();
    let mut candidates = Vec::new();
    for candidate in of_each.into_iter().flatten() {
        if seen.insert(candidate.absolute_path()) {
            candidates.push(candidate);
        }
    }
    Ok(candidates)
}

fn candidates_in(shared: &Sources, argument: &str, search: FolderSearch) -> Result<Vec<Candidate>> {
    let path = Path::new(argument);
    if !path.is_dir() || is_only_a_kustomization(shared, path)? {
        return Ok(vec![named_candidate(argument)?]);
    }
    let mut files = files_in(path, true)?;
    check_lone_specs(shared, path, &files, search)?;
    files.retain(|file| FolderSearch::takes(path, file));
    Errors::gather(files.iter().map(|file| require_project_root(file)))?;
    if !files.is_empty() {
        return Ok(files.iter().map(|file| Candidate::of_file(file, false)).collect());
    }
    let manifests = manifests::open_folder(argument, search.recursive, &shared.jsonnet)?;
    if manifests.inputs.is_empty() {
        return Ok(Vec::new());
    }
    Ok(vec![Candidate::of_contents(argument, manifests)])
}

/// The candidate for an argument that is not a folder to search.
fn named_candidate(argument: &str) -> Result<Candidate> {
    let input = Input::open(argument)?;
    let (_, Input::Jsonnet(ImportSource::File(file))) = &input else {
        return Ok(Candidate::of_contents(argument, Contents::of(input)));
    };
    require_project_root(file)?;
    let as_written = Path::new(argument);
    let file = if as_written.is_file() { as_written } else { file };
    Ok(Candidate::of_file(file, true))
}

/// Fails if one of the `files` under `top` is a `spec.json` with no Jsonnet beside it. A search like Tanka's only warns.
fn check_lone_specs(shared: &Sources, top: &Path, files: &[PathBuf], search: FolderSearch) -> Result<()> {
    let programs = files.iter().filter(|file| is_jsonnet(file));
    let folders_with_programs: HashSet<_> = programs.map(|file| file.parent()).collect();
    for file in files {
        if folders_with_programs.contains(&file.parent()) || !is_spec(file) {
            continue;
        }
        if is_within(top, file, &["lib", "vendor"]) || shared.jsonnet.is_base_revision() {
            continue;
        }
        let error = missing_entry_error(file);
        if !search.is_like_tanka {
            return Err(error.into());
        }
        shared.jsonnet.notices.warn(error.message);
    }
    Ok(())
}
