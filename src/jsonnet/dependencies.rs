//! The files that a program imports, found without evaluating it: an import's path is always a literal.

use std::collections::{BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};

use super::resolver::Unresolved;
use super::source::{Position, SourceFiles, Unloadable};
use super::syntax::{ImportKind, SETTINGS, may_read_variable};
use super::{Binding, ImportSource, Options};
use crate::base::diagnostic::{Diagnostic, Errors, Result};

/// What some programs import, and what the text of all those files suggests that they may do.
#[derive(Default)]
pub struct Dependencies {
    /// Everything imported, directly or not.
    pub import_sources: HashSet<ImportSource>,
    /// The import paths as written, those that lead nowhere included.
    pub written: HashSet<PathBuf>,
    /// The folders that import paths descend from: `lib/a.libsonnet` needs the one that holds `lib`.
    pub bases: HashSet<PathBuf>,
    /// The imports that lead nowhere. Evaluation is lazy, so a library may well name a file that its users lack.
    pub missing: Vec<String>,
    /// Whether any file names a native function that opens a path.
    pub may_open_more: bool,
    /// Whether any file has the name of the field in which a config names its cluster, or nearly that name.
    pub may_have_settings: bool,
    /// Whether any file has the API group of an inline environment.
    pub may_have_inline_environments: bool,
    pub may_resolve_images: bool,
    /// The variables and top-level arguments that any file may read, and whose values are in no file.
    pub given_values: BTreeSet<String>,
    /// The variables that any file may read, wherever their values come from.
    pub read_variables: BTreeSet<String>,
}

/// The names of the bindings whose values are given on the command line or in the environment.
fn given_names(bindings: &[(String, Binding)]) -> impl Iterator<Item = &String> {
    let is_in_a_file =
        |binding: &Binding| matches!(binding, Binding::TextFile(_) | Binding::Code(ImportSource::File(_)));
    bindings.iter().filter(move |(_, binding)| !is_in_a_file(binding)).map(|(name, _)| name)
}

/// Counts how many steps down `path` ends from the highest folder that it passes.
fn descent(path: &str) -> usize {
    Path::new(path).components().fold(0, |depth, part| match part {
        Component::Normal(_) => depth + 1,
        Component::ParentDir => depth.saturating_sub(1),
        _ => depth,
    })
}

impl Dependencies {
    /// Finds the dependencies of `programs` and of the variables in `options`. Use it inside
    /// [`super::guard::map`].
    pub fn of(programs: &[ImportSource], options: &Options) -> Result<Self> {
        let files = SourceFiles::new(options);
        let mut found = Self::default();
        let mut pending = programs.to_vec();
        for (_, binding) in options.variables.iter().chain(&options.arguments) {
            match binding {
                Binding::Text(_) | Binding::Json(_) => {}
                Binding::TextFile(path) => {
                    found.import_sources.insert(ImportSource::file(path));
                }
                Binding::Code(import_source) => pending.push(import_source.clone()),
            }
        }
        let mut parsed = HashSet::new();
        while let Some(import_source) = pending.pop() {
            if !parsed.insert(import_source.clone()) {
                continue;
            }
            let file = files.load(&import_source).map_err(|error| match error {
                Unloadable::Unreadable(cause) => Errors::new(cause),
                Unloadable::DoesNotCompile(file) => file.usual.into(),
            })?;
            found.may_open_more |=
                ["helmTemplate", "kustomizeBuild"].iter().any(|name| file.program.text.contains(name));
            let names = |name| import_source != ImportSource::Library && file.program.text.contains(name);
            found.may_have_settings |= names(SETTINGS) || file.program.has_misspelt_settings();
            found.may_have_inline_environments |= names("tanka.dev/");
            found.may_resolve_images |= names("resolveImage");
            if import_source != ImportSource::Library {
                let variables = options.variables.iter().map(|(name, _)| name);
                found
                    .read_variables
                    .extend(variables.filter(|name| may_read_variable(&file.program, name)).cloned());
                let arguments = given_names(&options.arguments);
                found
                    .given_values
                    .extend(arguments.filter(|name| file.program.text.contains(*name)).cloned());
            }
            for (kind, at, path) in file.program.imports() {
                found.written.insert(path.as_ref().into());
                let imported = files.resolver().find(&import_source, &path);
                if let Ok(ImportSource::File(file)) = &imported {
                    found.bases.extend(file.ancestors().nth(descent(&path)).map(PathBuf::from));
                }
                let position = Position { file: file.clone(), at };
                match imported {
                    Ok(imported) if kind == ImportKind::Code => pending.push(imported),
                    Ok(imported) => {
                        found.import_sources.insert(imported);
                    }
                    Err(Unresolved::Missing(cause)) => found.missing.push(format!("{position}: {cause}")),
                    Err(Unresolved::Failed(cause)) => {
                        return Err(Diagnostic::in_source(position.in_source(), cause).into());
                    }
                }
            }
        }
        let variables = given_names(&options.variables);
        found.given_values.extend(variables.filter(|name| found.read_variables.contains(*name)).cloned());
        found.import_sources.extend(parsed);
        Ok(found)
    }
}
