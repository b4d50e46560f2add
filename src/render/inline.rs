//! Finds out that a named file holds inline environments, which only evaluation can show.
//!
//! A file is first rendered as a plain config, so that a plain config is evaluated once. That stops at an inline
//! environment, before any `data` is computed or any cluster is chosen, and the file is then opened by Tanka's rules.

use super::tanka::{Folder, TankaEnvironment};
use super::{Input, OpenOptions, Sources, dependencies, opening};
use crate::base::diagnostic::{Errors, Result};
use crate::jsonnet::{ImportSource, not_a_plain_config};

/// If rendering has failed with `errors` because a file holds inline environments, puts its environment in place of the file.
/// It returns true if it has replaced a file, so that rendering again may succeed.
pub(super) fn open_after_errors(sources: &mut Sources, errors: &Errors) -> Result<bool> {
    let is_reported =
        |folder: &Folder| errors.0.contains(&not_a_plain_config(&ImportSource::file(&folder.entry)));
    replace_files(sources, &OpenOptions::default(), is_reported)
}

/// Opens the inline environments of `sources` at once, for a command that does not start by rendering objects.
///
/// Files are evaluated for that only if one of them has Tanka's API group, itself or in an import.
pub fn open_environments(sources: &mut Sources, options: &OpenOptions) -> Result<()> {
    let mut inputs = Vec::new();
    for (_, input) in &sources.inputs {
        if let Some(folder) = folder_of(input) {
            inputs.push(TankaEnvironment::whole_file(folder).input());
        }
    }
    let as_tanka = Sources { inputs, ..sources.clone_silently() };
    let imports = dependencies::of_each(&as_tanka)?;
    if imports.iter().flatten().any(|imports| imports.may_have_inline_environments) {
        replace_files(sources, options, |_| false)?;
    }
    Ok(())
}

/// Puts the chosen environment in place of each file that holds inline ones, and returns true if any file does.
/// A file whose environments cannot be listed stays a plain config, unless it `must_be_listed`.
pub(super) fn replace_files(
    sources: &mut Sources,
    options: &OpenOptions,
    must_be_listed: impl Fn(&Folder) -> bool,
) -> Result<bool> {
    let mut inputs = Vec::new();
    let mut has_replaced = false;
    for (name, input) in &sources.inputs {
        let all = match folder_of(input) {
            Some(folder) if must_be_listed(&folder) => opening::list_environments(sources, &folder)?,
            Some(folder) => opening::list_environments(sources, &folder).unwrap_or_default(),
            None => Vec::new(),
        };
        let Some(first) = all.first() else {
            inputs.push((name.clone(), input.clone()));
            continue;
        };
        let chosen = if options.whole_files {
            Some(TankaEnvironment::whole_file(first.folder.clone()))
        } else {
            options.choose(&all, name)?
        };
        if let Some(environment) = chosen {
            inputs.push((name.clone(), Input::Tanka(environment)));
        }
        has_replaced = true;
    }
    sources.inputs = inputs;
    Ok(has_replaced)
}

/// Where `input` lies in its Tanka project, if it is a local Jsonnet file and so may hold inline environments.
fn folder_of(input: &Input) -> Option<Folder> {
    match input {
        Input::Jsonnet(ImportSource::File(path)) => Folder::of_entry(path),
        _ => None,
    }
}
