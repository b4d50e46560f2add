//! From a command line's arguments to the inputs of one config. Here a folder is given its meaning.

use std::path::Path;
use std::sync::Arc;

use super::manifests::{files_in, is_manifest};
use super::tanka::{self, ENTRY, Folder, SPEC, TankaEnvironment};
use super::{Cache, Input, Sources};
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::external::kustomize::is_kustomization;
use crate::jsonnet::{Place, absolute, guard};

/// How folders are read.
#[derive(Clone, Default)]
pub struct Opening {
    /// That of an inline environment.
    pub name: Option<String>,
    /// Whether a folder of manifests takes in its subfolders.
    pub recursive: bool,
    /// Whether to leave an environment's file unevaluated, and take it as a whole.
    pub unlisted: bool,
    /// Whether a folder may lack its manifests, or the environment of that name.
    pub may_be_absent: bool,
}

type Inputs = Vec<(String, Input)>;

impl Sources {
    /// Adds the inputs that `arguments` name.
    pub fn open<'a>(
        mut self,
        arguments: impl IntoIterator<Item = &'a String>,
        opening: &Opening,
    ) -> Result<Self> {
        let opened = Failure::gather(arguments.into_iter().map(|argument| self.open_one(argument, opening)))?;
        self.inputs.extend(opened.into_iter().flatten());
        let notices = &self.jsonnet.notices;
        self.warn_of_specs();
        let takes =
            |name: &str| self.environments().any(|one| one.is_inline() || one.spec.name.contains(name));
        if let Some(name) = opening.name.as_ref().filter(|name| !takes(name)) {
            notices.warn(format!(
                "--name {name} is ignored, since no input is a folder with inline environments"
            ));
        }
        Ok(self)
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

    fn open_one(&self, argument: &str, opening: &Opening) -> Result<Inputs> {
        let path = Path::new(argument);
        if path.is_dir() && !is_kustomization(path) {
            return self.open_folder(argument, opening);
        }
        if Folder::at(path).is_some() {
            self.jsonnet.notices.warn(format!(
                "{argument} is read as a kustomization, and its {ENTRY} is ignored; --each takes that instead"
            ));
        }
        if path.ends_with(ENTRY) && path.with_file_name(SPEC).is_file() {
            let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
            self.jsonnet.notices.warn(format!(
                "the {SPEC} beside {argument} is ignored, with its cluster and namespace; name the folder {} to use it",
                folder.display()
            ));
        }
        Input::open(argument).map(|input| vec![input]).or_else(|failure| {
            // In an environment's folder, Tanka takes what is no path for a name.
            let here = Folder::around(Path::new(".")).filter(|_| !path.exists() && opening.name.is_none());
            let mut all = here.and_then(|here| self.list(&here).ok()).unwrap_or_default();
            all.retain(|one| one.is_inline() && one.spec.name.contains(argument));
            if all.is_empty() {
                Err(failure)
            } else {
                Ok(vec![tanka::choose(&all, |one| &one.spec.name, Some(argument), ".")?.input()])
            }
        })
    }

    fn open_folder(&self, argument: &str, opening: &Opening) -> Result<Inputs> {
        let (path, entry) = (Path::new(argument), Path::new(argument).join(ENTRY));
        let has_entry = entry.is_file();
        if let Some(folder) = Folder::around(path).filter(|_| has_entry || !opening.recursive) {
            let all = if opening.unlisted && has_entry {
                vec![TankaEnvironment::unlisted(folder.clone())]
            } else {
                self.list(&folder)?
            };
            if !all.is_empty() {
                let name = opening.name.as_deref().filter(|_| !folder.is_static());
                if opening.may_be_absent
                    && all.iter().all(|one| !one.spec.name.contains(name.unwrap_or_default()))
                {
                    return Ok(Vec::new());
                }
                let input = tanka::choose(&all, |one| &one.spec.name, name, argument)?.input();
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
                return Ok(vec![input]);
            }
        }
        if !has_entry {
            let manifests = self.manifests(argument, opening.recursive)?;
            if manifests.is_empty() && !opening.may_be_absent {
                let error = format!(
                    "{argument} is a folder with no kustomization.yaml, no {ENTRY}, and no YAML or JSON file"
                );
                let hint = "-R reads its subfolders too, and --each searches it for environments";
                return Err(Diagnostic::new(error).hint(hint).into());
            }
            return Ok(manifests);
        }
        refuse_rootless(&entry)?;
        let (name, input) = (entry.display().to_string(), Input::Jsonnet(Place::file(&entry)));
        if !self.has_settings(&entry)? {
            let error = format!(
                "{argument} is no environment: it has no {SPEC}, no inline Environment and no field `kubemeld::`"
            );
            return Err(Diagnostic::new(error)
                .hint(format!("name {name} to use it with the current context"))
                .into());
        }
        Ok(vec![(name, input)])
    }

    fn list(&self, folder: &Folder) -> Result<Vec<Arc<TankaEnvironment>>> {
        let name = Place::file(&folder.entry).to_string();
        match guard::map(&[(name, ())], |cache: &mut Cache, ()| self.environments_in(cache, folder)) {
            // A config of ours need not work by Tanka's rules.
            Err(_) if !folder.is_static() && self.has_settings(&folder.entry).unwrap_or(false) => {
                Ok(Vec::new())
            }
            listed => Ok(listed?.concat()),
        }
    }

    fn has_settings(&self, entry: &Path) -> Result<bool> {
        let input = (Place::file(entry).to_string(), Input::Jsonnet(Place::file(entry)));
        Ok(!guard::map(&[input], |cache: &mut Cache, input| self.declared(cache, input))?.concat().is_empty())
    }
}

/// A static environment outside any project would otherwise lose its cluster in silence.
pub(super) fn refuse_rootless(entry: &Path) -> Result<()> {
    if entry.with_file_name(SPEC).is_file() && Folder::of_entry(entry).is_none() {
        let error = format!(
            "{} has a {SPEC}, but no folder at or above it has a jsonnetfile.json or tkrc.yaml",
            entry.display()
        );
        return Err(Diagnostic::new(error).hint("create one at the top of the project").into());
    }
    Ok(())
}
