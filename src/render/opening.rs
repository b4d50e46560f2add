//! From a command line's arguments to the inputs of one config. Here a file or folder is given its meaning.

use std::path::Path;
use std::sync::Arc;

use super::changes::real;
use super::input::is_jsonnet;
use super::manifests::{files_in, is_manifest};
use super::tanka::{self, ENTRY, Folder, SPEC, TankaEnvironment, is_spec};
use super::{Cache, Input, Sources};
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::external::kustomize::is_kustomization;
use crate::jsonnet::{Declaration, ImportSource, absolute, guard};

/// How folders are read.
#[derive(Clone, Default)]
pub struct Opening {
    /// The name that the environment must have.
    pub name: Option<String>,
    /// Whether a folder of manifests takes in its subfolders.
    pub recursive: bool,
    /// Whether to leave an environment's file unevaluated, and take it as a whole.
    pub unlisted: bool,
    /// Whether a folder may lack its manifests, or the environment of that name.
    pub may_be_absent: bool,
}

impl Opening {
    /// The error for a `--name` that is not the environment's.
    pub fn wrong_name(name: &str, cause: &str) -> Errors {
        let error = Diagnostic::new(format!("--name {name} is not the name of the environment: {cause}"));
        error.hint("correct --name, or leave it out").into()
    }

    /// The one of a file's environments that is asked for. `None` if it is absent, and may be.
    pub(super) fn choose(
        &self,
        all: &[Arc<TankaEnvironment>],
        argument: &str,
    ) -> Result<Option<Arc<TankaEnvironment>>> {
        let name = self.name.as_deref().filter(|_| all.iter().any(|one| one.is_inline()));
        if self.may_be_absent && name.is_some_and(|name| !all.iter().any(|one| one.answers_to(name))) {
            return Ok(None);
        }
        Ok(Some(tanka::choose(all, |one| &one.spec.name, name, argument)?.clone()))
    }
}

/// What one argument stands for.
#[derive(Clone, Default)]
pub(super) struct Contents {
    pub inputs: Vec<(String, Input)>,
    /// The Jsonnet files of a folder that are not read.
    pub passed_over: Vec<String>,
}

impl Contents {
    pub fn of(input: (String, Input)) -> Self {
        Self { inputs: vec![input], passed_over: Vec::new() }
    }
}

impl Sources {
    /// Adds the inputs that `arguments` name.
    pub fn open<'a>(
        mut self,
        arguments: impl IntoIterator<Item = &'a String>,
        opening: &Opening,
    ) -> Result<Self> {
        for contents in
            Errors::gather(arguments.into_iter().map(|argument| self.open_one(argument, opening)))?
        {
            self.inputs.extend(contents.inputs);
            self.passed_over.extend(contents.passed_over);
        }
        if let Some(name) = &opening.name {
            self.replace_files(opening, |_| true)?;
            if !opening.may_be_absent {
                self.require_name(name)?;
            }
        }
        self.warn_of_specs();
        Ok(self)
    }

    /// Refuses a `--name` that is not the config's.
    fn require_name(&self, name: &str) -> Result<()> {
        let refusal = |cause: String| Err(Opening::wrong_name(name, &cause));
        if let Some(other) = self.environments().find(|one| !one.answers_to(name)) {
            return refusal(format!("that is `{}`", other.spec.name));
        }
        if self.environments().next().is_some() {
            return Ok(());
        }
        let declared = self.settings_of(&self.inputs)?;
        match declared.iter().find_map(|settings| settings.value["name"].as_str()) {
            Some(own) if own == name => Ok(()),
            Some(own) => refusal(format!("that is `{own}`")),
            None => refusal("no input has inline environments or sets kubemeld.name".into()),
        }
    }

    pub fn warn_of_specs(&self) {
        for environment in self.environments() {
            for warning in &environment.spec.warnings {
                self.jsonnet.notices.warn(format!("{}: {warning}", environment.input().0));
            }
        }
    }

    pub fn environments(&self) -> impl Iterator<Item = &Arc<TankaEnvironment>> {
        self.inputs
            .iter()
            .filter_map(|(_, input)| if let Input::Tanka(one) = input { Some(one) } else { None })
    }

    fn open_one(&self, argument: &str, opening: &Opening) -> Result<Contents> {
        let path = Path::new(argument);
        if self.is_only_a_kustomization(path)? {
            return Ok(Contents::of(Input::open(argument)?));
        }
        if path.is_dir() {
            return self.open_folder(argument, opening);
        }
        match Input::open(argument) {
            Ok((name, Input::Jsonnet(ImportSource::File(file)))) => {
                Ok(Contents::of((name, self.open_program(&file, opening)?)))
            }
            Ok(input) => Ok(Contents::of(input)),
            // In an environment's folder, Tanka takes what is no path for a name.
            Err(errors) => {
                let here = Folder::around(&self.jsonnet.fetcher.working_directory.join("."))
                    .filter(|_| !path.exists() && opening.name.is_none());
                let mut all = here.and_then(|here| self.list(&here).ok()).unwrap_or_default();
                all.retain(|one| one.is_inline() && one.answers_to(argument));
                if all.is_empty() {
                    return Err(errors);
                }
                Ok(Contents::of(tanka::choose(&all, |one| &one.spec.name, Some(argument), ".")?.input()))
            }
        }
    }

    /// A Jsonnet file beside a `spec.json` is that environment.
    fn open_program(&self, file: &Path, opening: &Opening) -> Result<Input> {
        refuse_rootless(file)?;
        let environment = match Folder::of_entry(file).filter(Folder::is_static) {
            Some(folder) if opening.unlisted => Some(TankaEnvironment::unlisted(folder)),
            Some(folder) => self.list(&folder)?.pop(),
            None => None,
        };
        Ok(environment.map_or_else(|| Input::Jsonnet(ImportSource::file(file)), Input::Tanka))
    }

    /// Whether the folder is a kustomization. It is an error if it is an environment too.
    pub(super) fn is_only_a_kustomization(&self, folder: &Path) -> Result<bool> {
        if !is_kustomization(folder) {
            return Ok(false);
        }
        let entry = folder.join(ENTRY);
        let has_inline_ones =
            || Folder::at(folder).is_some_and(|at| self.list(&at).is_ok_and(|all| !all.is_empty()));
        let has_settings = || entry.is_file() && self.has_settings(&entry).unwrap_or(false);
        if !(is_spec(&folder.join(SPEC)) || has_inline_ones() || has_settings()) {
            return Ok(true);
        }
        if self.jsonnet.is_base_revision() {
            return Ok(false);
        }
        let error =
            Diagnostic::new(format!("{} is both an environment and a kustomization", folder.display()));
        Err(error
            .hint(format!("name {}, or move the kustomization to another folder", entry.display()))
            .into())
    }

    fn open_folder(&self, argument: &str, opening: &Opening) -> Result<Contents> {
        let path = Path::new(argument);
        let entry = path.join(ENTRY);
        let has_entry = entry.is_file();
        if !has_entry && is_spec(&path.join(SPEC)) {
            return Err(lacks_entry(&path.join(SPEC)).into());
        }
        if let Some(folder) = Folder::around(path).filter(|_| has_entry || !opening.recursive) {
            let all = if opening.unlisted && has_entry {
                vec![TankaEnvironment::unlisted(folder.clone())]
            } else {
                self.list(&folder)?
            };
            if !all.is_empty() {
                let Some(chosen) = opening.choose(&all, argument)? else { return Ok(Contents::default()) };
                let input = chosen.input();
                if folder.base != absolute(path)
                    && files_in(path, false)?.iter().any(|file| is_manifest(file))
                {
                    let error = format!(
                        "{argument} may mean its own YAML and JSON files, or the environment {}",
                        input.0
                    );
                    return Err(Diagnostic::new(error)
                        .hint("pass -R for the files, or name the environment")
                        .into());
                }
                return Ok(Contents::of(input));
            }
        }
        if !has_entry {
            let manifests = self.manifests(argument, opening.recursive)?;
            if manifests.inputs.is_empty() && !opening.may_be_absent {
                let error = format!(
                    "{argument} is a folder with no kustomization.yaml, no {ENTRY}, and no YAML or JSON file"
                );
                let hint = "-R reads its subfolders too, and --each searches it for environments";
                return Err(Diagnostic::new(error).hint(hint).into());
            }
            return Ok(manifests);
        }
        refuse_rootless(&entry)?;
        let name = entry.display().to_string();
        if !self.has_settings(&entry)? {
            let error = format!(
                "{argument} is no environment: it has no {SPEC}, no inline Environment and no field `kubemeld::`"
            );
            return Err(Diagnostic::new(error)
                .hint(format!("name {name} to use it with the current context"))
                .into());
        }
        let inputs = vec![(name, Input::Jsonnet(ImportSource::file(&entry)))];
        let mut others = files_in(path, false)?;
        others.retain(|file| is_jsonnet(file) && *file != entry);
        if !others.is_empty() {
            let imported = self.files_imported_by(inputs.clone())?;
            others.retain(|file| !imported.contains(&real(file)));
        }
        Ok(Contents { inputs, passed_over: others.iter().map(|file| file.display().to_string()).collect() })
    }

    pub(super) fn list(&self, folder: &Folder) -> Result<Vec<Arc<TankaEnvironment>>> {
        let name = ImportSource::file(&folder.entry).to_string();
        match guard::map(&[(name, ())], |cache: &mut Cache, ()| self.environments_in(cache, folder)) {
            // A config of ours need not work by Tanka's rules.
            Err(_) if !folder.is_static() && self.has_settings(&folder.entry).unwrap_or(false) => {
                Ok(Vec::new())
            }
            listed => Ok(listed?.concat()),
        }
    }

    fn has_settings(&self, entry: &Path) -> Result<bool> {
        let input = (ImportSource::file(entry).to_string(), Input::Jsonnet(ImportSource::file(entry)));
        Ok(!self.settings_of(&[input])?.is_empty())
    }

    /// The fields `kubemeld` at the top of these inputs.
    fn settings_of(&self, inputs: &[(String, Input)]) -> Result<Vec<Declaration>> {
        Ok(guard::map(inputs, |cache: &mut Cache, input| self.declared(cache, input))?.concat())
    }
}

/// The error for an environment's `spec.json` in a folder with no entry file.
pub(super) fn lacks_entry(spec: &Path) -> Diagnostic {
    Diagnostic::new(format!("{} has no {ENTRY} beside it", spec.display()))
        .hint(format!("add one, name the environment's Jsonnet file, or remove the {SPEC}"))
}

/// A static environment outside any project would otherwise lose its cluster in silence.
pub(super) fn refuse_rootless(entry: &Path) -> Result<()> {
    if is_spec(&entry.with_file_name(SPEC)) && Folder::of_entry(entry).is_none() {
        let error = format!(
            "{} has a {SPEC}, but no folder at or above it has a jsonnetfile.json or tkrc.yaml",
            ImportSource::file(entry)
        );
        return Err(Diagnostic::new(error).hint("create one at the top of the project").into());
    }
    Ok(())
}
