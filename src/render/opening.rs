//! From a command line's arguments to the inputs of one config. Here a file or folder is given its meaning.

use std::path::Path;
use std::sync::Arc;

use super::input::is_jsonnet;
use super::manifests::{self, files_in, is_manifest};
use super::tanka::{self, ENTRY, Folder, SPEC, TankaEnvironment, is_spec};
use super::{EvaluatorCache, Input, NamedInput, Sources, dependencies, inline};
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::base::files::{absolute, real_path};
use crate::external::kustomize::is_kustomization;
use crate::jsonnet::{Declaration, ImportSource, guard};

/// How the arguments are opened.
#[derive(Clone, Default)]
pub struct OpenOptions {
    /// The name that the environment must have.
    pub name: Option<String>,
    /// Whether a folder of manifests takes in its subfolders.
    pub recursive: bool,
    /// Whether to take an environment's file as a whole, and not evaluate it to list its environments.
    pub whole_files: bool,
    /// Whether a folder may lack its manifests, or the environment that is named.
    pub may_be_absent: bool,
}

impl OpenOptions {
    /// Chooses among `all` the environments of a file. It gives `None` if the named one is absent, and may be.
    pub(super) fn choose(
        &self,
        all: &[Arc<TankaEnvironment>],
        argument: &str,
    ) -> Result<Option<Arc<TankaEnvironment>>> {
        let has_inline = all.iter().any(|environment| environment.is_inline());
        let name = if has_inline { self.name.as_deref() } else { None };
        if self.may_be_absent
            && let Some(name) = name
            && !all.iter().any(|environment| environment.matches_name(name))
        {
            return Ok(None);
        }
        let chosen = tanka::choose(all, |environment| &environment.spec.name, name, argument)?;
        Ok(Some(chosen.clone()))
    }
}

/// The inputs that one argument stands for.
#[derive(Clone, Default)]
pub(super) struct Contents {
    pub inputs: Vec<NamedInput>,
    /// The Jsonnet files of a folder that are not read.
    pub unread_files: Vec<String>,
}

impl Contents {
    pub fn of(input: NamedInput) -> Self {
        Self { inputs: vec![input], unread_files: Vec::new() }
    }
}

/// Adds to `sources` the inputs that `arguments` name.
pub fn open<'a>(
    mut sources: Sources,
    arguments: impl IntoIterator<Item = &'a String>,
    options: &OpenOptions,
) -> Result<Sources> {
    sources.environment_name.clone_from(&options.name);
    let opened = arguments.into_iter().map(|argument| open_argument(&sources, argument, options));
    for contents in Errors::gather(opened)? {
        sources.inputs.extend(contents.inputs);
        sources.unread_files.extend(contents.unread_files);
    }
    if let Some(name) = &options.name {
        inline::replace_files(&mut sources, options, |_| true)?;
        if !options.may_be_absent {
            require_name(&sources, name)?;
        }
    }
    sources.warn_of_outdated_specs();
    Ok(sources)
}

fn open_argument(sources: &Sources, argument: &str, options: &OpenOptions) -> Result<Contents> {
    let path = Path::new(argument);
    if is_only_a_kustomization(sources, path)? {
        return Ok(Contents::of(Input::open(argument)?));
    }
    if path.is_dir() {
        return open_folder(sources, argument, options);
    }
    match Input::open(argument) {
        Ok((name, Input::Jsonnet(ImportSource::File(file)))) => {
            let input = open_program(sources, &file, options)?;
            Ok(Contents::of((name, input)))
        }
        Ok(input) => Ok(Contents::of(input)),
        Err(errors) if path.exists() || options.name.is_some() => Err(errors),
        Err(errors) => open_by_name(sources, argument)?.ok_or(errors),
    }
}

/// Opens the inline environment of the working directory that `name` matches, if there is one.
/// In an environment's folder, Tanka takes an argument that is no path for a name.
fn open_by_name(sources: &Sources, name: &str) -> Result<Option<Contents>> {
    let working_directory = sources.jsonnet.fetcher.working_directory.join(".");
    let Some(folder) = Folder::around(&working_directory) else { return Ok(None) };
    let by_name = Sources { environment_name: Some(name.into()), ..sources.clone() };
    let mut matching = list_environments(&by_name, &folder).unwrap_or_default();
    matching.retain(|environment| environment.is_inline() && environment.matches_name(name));
    if matching.is_empty() {
        return Ok(None);
    }
    let chosen = tanka::choose(&matching, |environment| &environment.spec.name, Some(name), ".")?;
    Ok(Some(Contents::of(chosen.input())))
}

/// Opens a Jsonnet file. One that lies beside a `spec.json` is that Tanka environment.
fn open_program(sources: &Sources, file: &Path, options: &OpenOptions) -> Result<Input> {
    require_project_root(file)?;
    if let Some(folder) = Folder::of_entry(file)
        && folder.is_static()
    {
        if options.whole_files {
            return Ok(Input::Tanka(TankaEnvironment::whole_file(folder)));
        }
        if let Some(environment) = list_environments(sources, &folder)?.pop() {
            return Ok(Input::Tanka(environment));
        }
    }
    Ok(Input::Jsonnet(ImportSource::file(file)))
}

/// Opens a folder that is no kustomization: as a Tanka environment, as a plain config, or else as manifests.
fn open_folder(sources: &Sources, argument: &str, options: &OpenOptions) -> Result<Contents> {
    let path = Path::new(argument);
    let has_entry = path.join(ENTRY).is_file();
    if !has_entry && is_spec(&path.join(SPEC)) {
        return Err(missing_entry_error(&path.join(SPEC)).into());
    }
    if (has_entry || !options.recursive)
        && let Some(folder) = Folder::around(path)
    {
        let all = if options.whole_files && has_entry {
            vec![TankaEnvironment::whole_file(folder)]
        } else {
            list_environments(sources, &folder)?
        };
        if !all.is_empty() {
            return open_tanka_folder(&all, argument, options);
        }
    }
    if has_entry {
        return open_plain_folder(sources, argument);
    }
    let manifests = manifests::open_folder(argument, options.recursive, &sources.jsonnet)?;
    if manifests.inputs.is_empty() && !options.may_be_absent {
        let error = format!(
            "{argument} is a folder with no kustomization.yaml, no {ENTRY}, and no YAML or JSON file"
        );
        let hint = "-R reads its subfolders too, and --each searches it for environments";
        return Err(Diagnostic::new(error).hint(hint).into());
    }
    Ok(manifests)
}

/// Opens one of `all` the environments of the `main.jsonnet` at or above the folder `argument`.
fn open_tanka_folder(
    all: &[Arc<TankaEnvironment>],
    argument: &str,
    options: &OpenOptions,
) -> Result<Contents> {
    let Some(chosen) = options.choose(all, argument)? else { return Ok(Contents::default()) };
    let path = Path::new(argument);
    let is_subfolder = chosen.folder.base != absolute(path);
    if is_subfolder && files_in(path, false)?.iter().any(|file| is_manifest(file)) {
        let error = Diagnostic::new(format!(
            "{argument} may mean its own YAML and JSON files, or the environment {}",
            chosen.input_name()
        ));
        return Err(error.hint("pass -R for the files, or name the environment").into());
    }
    Ok(Contents::of(chosen.input()))
}

/// Opens a folder whose `main.jsonnet` is not Tanka's. That file must have a top-level `kubemeld::`.
fn open_plain_folder(sources: &Sources, argument: &str) -> Result<Contents> {
    let path = Path::new(argument);
    let entry = path.join(ENTRY);
    require_project_root(&entry)?;
    let name = entry.display().to_string();
    if !has_settings(sources, &entry)? {
        let error = Diagnostic::new(format!(
            "{argument} is no environment: it has no {SPEC}, no inline Environment and no field `kubemeld::`"
        ));
        return Err(error.hint(format!("name {name} to use it with the current context")).into());
    }
    let inputs = vec![(name, Input::Jsonnet(ImportSource::file(&entry)))];
    let mut unread = files_in(path, false)?;
    unread.retain(|file| is_jsonnet(file) && *file != entry);
    if !unread.is_empty() {
        let imported = dependencies::files_imported_by(sources, inputs.clone())?;
        unread.retain(|file| !imported.contains(&real_path(file)));
    }
    let unread_files = unread.iter().map(|file| file.display().to_string()).collect();
    Ok(Contents { inputs, unread_files })
}

/// Whether `folder` is a kustomization. It is an error if the folder is an environment too.
pub(super) fn is_only_a_kustomization(sources: &Sources, folder: &Path) -> Result<bool> {
    if !is_kustomization(folder) {
        return Ok(false);
    }
    if !is_environment(sources, folder) {
        return Ok(true);
    }
    if sources.jsonnet.is_base_revision() {
        return Ok(false);
    }
    let error = Diagnostic::new(format!("{} is both an environment and a kustomization", folder.display()));
    let hint = format!("name {}, or move the kustomization to another folder", folder.join(ENTRY).display());
    Err(error.hint(hint).into())
}

/// Whether `folder` has a `spec.json`, or a `main.jsonnet` with inline environments or a top-level `kubemeld::`.
fn is_environment(sources: &Sources, folder: &Path) -> bool {
    if is_spec(&folder.join(SPEC)) {
        return true;
    }
    if let Some(in_project) = Folder::at(folder)
        && list_environments(sources, &in_project).is_ok_and(|all| !all.is_empty())
    {
        return true;
    }
    let entry = folder.join(ENTRY);
    entry.is_file() && has_settings(sources, &entry).unwrap_or(false)
}

/// The Tanka environments of the entry file of `folder`. There are none if that file is a plain config.
pub(super) fn list_environments(sources: &Sources, folder: &Folder) -> Result<Vec<Arc<TankaEnvironment>>> {
    let job = (ImportSource::file(&folder.entry).to_string(), ());
    let listed =
        guard::map(&[job], |cache: &mut EvaluatorCache, ()| tanka::environments_in(sources, cache, folder));
    // A config with kubemeld's own settings need not work by Tanka's rules.
    if listed.is_err() && !folder.is_static() && has_settings(sources, &folder.entry).unwrap_or(false) {
        return Ok(Vec::new());
    }
    Ok(listed?.concat())
}

/// Whether the Jsonnet `file` has a field `kubemeld` at its top level.
fn has_settings(sources: &Sources, file: &Path) -> Result<bool> {
    let program = ImportSource::file(file);
    let input = (program.to_string(), Input::Jsonnet(program));
    Ok(!top_level_settings_of(sources, &[input])?.is_empty())
}

/// The fields `kubemeld` at the top of `inputs`.
fn top_level_settings_of(sources: &Sources, inputs: &[NamedInput]) -> Result<Vec<Declaration>> {
    let of_each =
        guard::map(inputs, |cache: &mut EvaluatorCache, input| sources.top_level_settings(cache, input))?;
    Ok(of_each.concat())
}

/// Fails unless `name`, the value of `--name`, is the name of the config.
fn require_name(sources: &Sources, name: &str) -> Result<()> {
    if let Some(other) = sources.tanka_environments().find(|environment| !environment.matches_name(name)) {
        return Err(wrong_name_error(name, &format!("that is `{}`", other.spec.name)));
    }
    if sources.tanka_environments().next().is_some() {
        return Ok(());
    }
    let declared = top_level_settings_of(sources, &sources.inputs)?;
    match declared.iter().find_map(|settings| settings.value["name"].as_str()) {
        Some(own) if own == name => Ok(()),
        Some(own) => Err(wrong_name_error(name, &format!("that is `{own}`"))),
        None => Err(wrong_name_error(name, "no input has inline environments or sets kubemeld.name")),
    }
}

/// The error for a `--name` that is not the environment's.
pub fn wrong_name_error(name: &str, cause: &str) -> Errors {
    let error = Diagnostic::new(format!("--name {name} is not the name of the environment: {cause}"));
    error.hint("correct --name, or leave it out").into()
}

/// The error for an environment's `spec.json` in a folder with no entry file.
pub(super) fn missing_entry_error(spec: &Path) -> Diagnostic {
    Diagnostic::new(format!("{} has no {ENTRY} beside it", spec.display()))
        .hint(format!("add one, name the environment's Jsonnet file, or remove the {SPEC}"))
}

/// Fails if `entry` has a `spec.json` and lies outside any project. It would otherwise lose its cluster in silence.
pub(super) fn require_project_root(entry: &Path) -> Result<()> {
    if is_spec(&entry.with_file_name(SPEC)) && Folder::of_entry(entry).is_none() {
        let error = format!(
            "{} has a {SPEC}, but no folder at or above it has a jsonnetfile.json or tkrc.yaml",
            ImportSource::file(entry)
        );
        return Err(Diagnostic::new(error).hint("create one at the top of the project").into());
    }
    Ok(())
}
