//! The revision that `diff --against` compares with: a copy of the checkout as it was, and the inputs that lead into it.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use url::Url;

use crate::base::diagnostic::{Context, Diagnostic, Errors, Result};
use crate::base::files::{self, absolute, real_path};
use crate::base::notice::{EnvironmentId, Notices};
use crate::external::is_remote;
use crate::external::temp_checkout::TempCheckout;
use crate::jsonnet::{Binding, ImportSource, Options};
use crate::object::Object;
use crate::render::{Environment, search};
use crate::run::Inputs;
use crate::run::select::Filter;

/// A temporary copy of the checkout, as it was at the base revision.
pub struct BaseRevision<'a> {
    /// The revision, as the user has named it.
    pub name: &'a str,
    copy: Arc<TempCheckout>,
    /// The folder in the copy that stands for the working directory.
    working_directory: PathBuf,
}

/// The inputs of the two sides of a comparison.
pub struct SplitInputs {
    /// The inputs in the working tree.
    pub current: Inputs,
    /// The inputs in the copy of the base revision.
    pub base: Inputs,
}

/// The path that an argument names, if it names a local one.
fn path_of(argument: &str) -> Option<PathBuf> {
    match Url::parse(argument) {
        Ok(url) if url.scheme() == "file" => url.to_file_path().ok(),
        Ok(url) if is_remote(&url) || url.scheme() == "data" => None,
        _ => Some(argument.into()),
    }
}

impl<'a> BaseRevision<'a> {
    /// Copies the checkout that holds `arguments`, as it was at its merge base with the revision `name`.
    pub fn open(name: &'a str, arguments: &[String], notices: &Notices) -> Result<Self> {
        let here = env::current_dir().context(|| "cannot find the working directory".into())?;
        if arguments.iter().any(|argument| argument == "-") {
            return Err(Errors::new("--against: standard input has no earlier revision"));
        }
        let mut paths = Vec::new();
        for argument in arguments {
            if let Some(path) = path_of(argument) {
                paths.push((argument, real_path(&path)));
            }
        }
        let first_folder = paths.first().and_then(|(_, path)| path.ancestors().find(|above| above.is_dir()));
        let copy = TempCheckout::of(name, first_folder.unwrap_or(&here), &here, notices)
            .context(|| format!("--against {name}"))?;
        if let Some((argument, _)) = paths.iter().find(|(_, path)| !path.starts_with(copy.top())) {
            let top = copy.top().display();
            return Err(Errors::new(format!("--against: {argument} is not in the checkout {top}")));
        }
        Ok(Self { name, working_directory: copy.copy_of(&here), copy: copy.into() })
    }

    /// Gives the inputs for the working tree, and those for this revision. Each goes without the arguments that only the other has.
    pub fn split(&self, inputs: &Inputs) -> Result<SplitInputs> {
        let mut current = Inputs { arguments: Vec::new(), ..inputs.clone() };
        let mut base = Inputs { order_by: None, ..current.clone() };
        let local_files = inputs.shared.jsonnet.fetcher.local_files.at_base_revision(&self.copy);
        for argument in &inputs.arguments {
            let Some(path) = path_of(argument) else {
                current.arguments.push(argument.clone());
                base.arguments.push(argument.clone());
                continue;
            };
            let in_copy = self.copy.path_in_copy(&absolute(&path)).unwrap_or_default();
            let is_searched = inputs.each.is_some();
            self.provide(&in_copy, &|file| search::may_look_at(file, is_searched))?;
            let is_ignored = path.exists() && real_path(&in_copy) == real_path(&path);
            if !in_copy.exists() && in_copy.is_absolute() {
                local_files.require_on_disk(&in_copy).context(|| format!("--against {}", self.name))?;
            }
            if is_ignored {
                let error = Diagnostic::new(format!(
                    "--against: git ignores {argument}, so it has no earlier revision"
                ));
                return Err(error.hint("commit it, or leave it out").into());
            }
            if path.exists() || !in_copy.exists() {
                current.arguments.push(argument.clone());
            }
            if in_copy.exists() {
                base.arguments.push(in_copy.display().to_string());
            } else if !path.exists() {
                // It may be the name of an inline environment.
                base.arguments.push(argument.clone());
            }
        }
        if let Some(filter) = &mut current.each {
            filter.may_be_empty = current.arguments.is_empty();
            // Labels and names may have changed, so the revision's environments are selected by the current ones.
            base.each = Some(Filter { search: filter.search, may_be_empty: true, ..Filter::default() });
        }
        if !inputs.shared.filters.is_empty() {
            // A filter is a command, which may read any file.
            self.provide(&self.copy.copy_of(self.copy.top()), &|_| true)?;
        }
        base.open_options.may_be_absent = true;
        self.redirect_to_copy(&mut base.shared.jsonnet);
        Ok(SplitInputs { current, base })
    }

    /// Writes what is at `path` in the copy, and each file below it that `is_wanted`.
    fn provide(&self, path: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> Result<()> {
        self.copy.provide_below(path, is_wanted).context(|| format!("--against {}", self.name))
    }

    /// Makes every path in `options` lead into the copy. The revision's warnings are dropped, since they are not about the working tree.
    fn redirect_to_copy(&self, options: &mut Options) {
        let move_path = |path: &mut PathBuf| {
            if path.is_relative() {
                *path = self.working_directory.join(&path);
            } else if let Some(in_copy) = self.copy.path_in_copy(path) {
                *path = in_copy;
            }
        };
        options.library_paths.iter_mut().for_each(move_path);
        for (_, binding) in options.variables.iter_mut().chain(&mut options.arguments) {
            match binding {
                Binding::Code(ImportSource::File(path)) | Binding::TextFile(path) => move_path(path),
                // A variable may hold the folder from which charts are found.
                Binding::Text(text) if Path::new(text).is_absolute() && Path::new(text).exists() => {
                    if let Some(in_copy) = self.copy.path_in_copy(Path::new(text)) {
                        let slash = if text.ends_with('/') { "/" } else { "" };
                        *text = format!("{}{slash}", in_copy.display());
                    }
                }
                _ => {}
            }
        }
        options.fetcher.local_files = options.fetcher.local_files.at_base_revision(&self.copy);
        options.fetcher.working_directory.clone_from(&self.working_directory);
        options.notices = Notices::default();
    }

    /// The name that a file of the copy has in the working tree. `current_names` has the names of the current files, by their absolute paths.
    pub fn current_name(&self, file: &str, current_names: &HashMap<PathBuf, String>) -> String {
        let original = self.copy.as_original(file);
        if original == file {
            return original;
        }
        let path = Path::new(&original);
        match current_names.get(&real_path(path)) {
            Some(name) => name.clone(),
            None => ImportSource::file(path).to_string(),
        }
    }

    /// Calls an environment of the copy by the names that it has in the working tree.
    pub fn rename(&self, environment: &mut Environment, current_names: &HashMap<PathBuf, String>) {
        let in_copy = std::mem::take(&mut environment.entry_point);
        environment.entry_point = self.current_name(&in_copy, current_names);
        if environment.name == in_copy {
            environment.name.clone_from(&environment.entry_point);
        }
        if let Some(id) = &environment.id {
            let title = id.name.replace(&in_copy, &environment.entry_point);
            environment.id = Some(EnvironmentId { name: title, server: id.server.clone() }.into());
        }
    }

    /// Changes each path into the copy to the one that it stands for, since a config may put its own path into an object.
    pub fn restore_paths(&self, object: &mut Object) {
        let mut pending = vec![&mut object.0];
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) if text.contains("/kubemeld.") => *text = self.copy.as_original(text),
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => pending.extend(fields.values_mut()),
                _ => {}
            }
        }
    }

    /// Marks `errors` as those of this revision's config, whose lines are not those of the working tree.
    pub fn mark_errors(&self, errors: Errors) -> Errors {
        let here = format!("{}/", self.working_directory.display());
        let as_original = |text: &str| self.copy.as_original(&text.replace(&here, ""));
        let lost_folder = self.copy.unknown_folder().map(|folder| {
            let folder = files::shown(&folder);
            format!(
                "{folder} is not in git, and the file that lists it has changed, so what it held is unknown"
            )
        });
        let mut marked = Errors::default();
        for error in errors.0 {
            let source = error.field_ref.iter().map(|field_ref| format!("in {}", field_ref.source_ref));
            marked.add(Diagnostic {
                message: as_original(&format!("at {}: {}", self.name, error.message)),
                details: source.chain(error.details).map(|line| as_original(&line)).collect(),
                field_ref: None,
                position: None,
                hint: lost_folder.clone().or(error.hint),
                environment: error.environment,
            });
        }
        marked
    }
}
