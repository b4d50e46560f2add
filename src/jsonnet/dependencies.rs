//! The files that a program imports, found without evaluating it: an import's path is always a literal.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use super::resolver::Unresolved;
use super::source::{Position, SourceFiles, Unloadable};
use super::syntax::{ImportKind, SETTINGS};
use super::{Binding, Options, Place};
use crate::base::diagnostic::{Failure, Result};

#[derive(Default)]
pub struct Dependencies {
    /// Everything imported, directly or not.
    pub places: HashSet<Place>,
    /// The import paths as written, those that lead nowhere included.
    pub written: HashSet<PathBuf>,
    /// The folders that import paths descend from: `lib/a.libsonnet` needs the one that holds `lib`.
    pub bases: HashSet<PathBuf>,
    /// The imports that lead nowhere. Evaluation is lazy, so a library may well name a file that its users lack.
    pub missing: Vec<String>,
    /// Whether any of them names a native function that opens a path.
    pub may_open_more: bool,
    /// Whether any of them has the name of the field in which a config names its cluster.
    pub may_declare: bool,
    /// Whether any of them has the API group of an inline environment.
    pub may_be_tankas: bool,
    pub may_resolve_images: bool,
}

/// How many steps down `path` ends from the highest folder that it passes.
fn descent(path: &str) -> usize {
    Path::new(path).components().fold(0, |depth, part| match part {
        Component::Normal(_) => depth + 1,
        Component::ParentDir => depth.saturating_sub(1),
        _ => depth,
    })
}

impl Dependencies {
    /// Those of `programs` and of the variables in `options`. Use it inside [`super::guard::map`].
    pub fn of(programs: &[Place], options: &Options) -> Result<Self> {
        let (files, mut found, mut pending) = (SourceFiles::new(options), Self::default(), programs.to_vec());
        for (_, binding) in options.variables.iter().chain(&options.arguments) {
            match binding {
                Binding::Text(_) | Binding::Json(_) => {}
                Binding::TextFile(path) => {
                    found.places.insert(Place::file(path));
                }
                Binding::Code(place) => pending.push(place.clone()),
            }
        }
        let mut parsed = HashSet::new();
        while let Some(place) = pending.pop() {
            if !parsed.insert(place.clone()) {
                continue;
            }
            let file = files.load(&place).map_err(|error| match error {
                Unloadable::Unreadable(cause) => Failure::new(cause),
                Unloadable::Flawed(file) => file.usual.into(),
            })?;
            found.may_open_more |=
                ["helmTemplate", "kustomizeBuild"].iter().any(|name| file.program.text.contains(name));
            let names = |name| place != Place::Library && file.program.text.contains(name);
            found.may_declare |= names(SETTINGS);
            found.may_be_tankas |= names("tanka.dev/");
            found.may_resolve_images |= names("resolveImage");
            for (kind, at, path) in file.program.imports() {
                found.written.insert(path.as_ref().into());
                let imported = files.resolver().find(&place, &path);
                if let Ok(Place::File(file)) = &imported {
                    found.bases.extend(file.ancestors().nth(descent(&path)).map(PathBuf::from));
                }
                let position = Position { file: file.clone(), at };
                match imported {
                    Ok(imported) if kind == ImportKind::Code => pending.push(imported),
                    Ok(imported) => {
                        found.places.insert(imported);
                    }
                    Err(Unresolved::Missing(cause)) => found.missing.push(format!("{position}: {cause}")),
                    Err(Unresolved::Failed(cause)) => {
                        return Err(Failure::new(format!("{position}: {cause}")));
                    }
                }
            }
        }
        found.places.extend(parsed);
        Ok(found)
    }
}
