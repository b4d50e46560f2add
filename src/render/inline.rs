//! Finds that a named file holds inline environments, which only evaluation can tell.
//!
//! A file is first rendered as a plain config, so that a plain config is evaluated once. That stops at an inline
//! environment, before any `data` is computed or any cluster is chosen, and the file is then opened by Tanka's rules.

use super::tanka::{Folder, TankaEnvironment};
use super::{Input, Opening, Sources};
use crate::base::diagnostic::{Errors, Result};
use crate::jsonnet::{ImportSource, not_a_plain_config};

/// Where the input would lie as a file of inline environments, if it can be one.
fn folder_of(input: &Input) -> Option<Folder> {
    match input {
        Input::Jsonnet(ImportSource::File(path)) => Folder::of_entry(path),
        _ => None,
    }
}

impl Sources {
    /// If rendering has failed because a file holds inline environments, puts its environment in place of the file.
    /// True if it has, so that rendering again may succeed.
    pub(super) fn reopen_inline_environments(&mut self, errors: &Errors) -> Result<bool> {
        let holds_any =
            |folder: &Folder| errors.0.contains(&not_a_plain_config(&ImportSource::file(&folder.entry)));
        self.replace_files(&Opening::default(), holds_any)
    }

    /// Looks for inline environments at once, for a command that evaluates no object. Only a file that
    /// has Tanka's API group, itself or in an import, is evaluated for that.
    pub fn open_inline_environments(&mut self, opening: &Opening) -> Result<()> {
        let folders = self.inputs.iter().filter_map(|(_, input)| folder_of(input));
        let inputs = folders.map(|folder| TankaEnvironment::unlisted(folder).input()).collect();
        let imports = Self { inputs, ..self.clone_silently() }.dependencies_of_each()?;
        if imports.iter().flatten().any(|imports| imports.may_be_tankas) {
            self.replace_files(opening, |_| false)?;
        }
        Ok(())
    }

    /// Puts the chosen environment in place of each file that holds inline ones, and tells whether any does.
    /// A file that cannot be listed stays a plain config, unless it `must_be_listed`.
    pub(super) fn replace_files(
        &mut self,
        opening: &Opening,
        must_be_listed: impl Fn(&Folder) -> bool,
    ) -> Result<bool> {
        let mut inputs = Vec::new();
        let mut has_replaced = false;
        for (name, input) in &self.inputs {
            let all = match folder_of(input) {
                Some(folder) if must_be_listed(&folder) => self.list(&folder)?,
                Some(folder) => self.list(&folder).unwrap_or_default(),
                None => Vec::new(),
            };
            let Some(first) = all.first() else {
                inputs.push((name.clone(), input.clone()));
                continue;
            };
            let chosen = if opening.unlisted {
                Some(TankaEnvironment::unlisted(first.folder.clone()))
            } else {
                opening.choose(&all, name)?
            };
            inputs.extend(chosen.map(|environment| (name.clone(), Input::Tanka(environment))));
            has_replaced = true;
        }
        self.inputs = inputs;
        Ok(has_replaced)
    }
}
