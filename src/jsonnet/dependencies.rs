//! The files that a program imports, found without evaluating it: an import's path is always a literal.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use jrsonnet_evaluator::{IStr, Source};
use jrsonnet_ir::Expr;
use jrsonnet_ir::visit::Visitor;
use jrsonnet_ir_parser::ParserSettings;

use super::place::Form;
use super::resolver::{Resolver, Unresolved, unmarked};

use super::{Binding, Options, Place, errors};
use crate::diagnostic::{Failure, Result};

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
}

pub(super) fn parse(code: &str) -> Result<Expr, usize> {
    let settings = ParserSettings { source: Source::new_virtual("".into(), code.into()) };
    jrsonnet_ir_parser::parse(code, &settings).map_err(|error| error.location.1 as usize)
}

/// How many steps down `path` ends from the highest folder that it passes.
fn descent(path: &str) -> usize {
    Path::new(path).components().fold(0, |depth, part| match part {
        Component::Normal(_) => depth + 1,
        Component::ParentDir => depth.saturating_sub(1),
        _ => depth,
    })
}

struct Imports(Vec<IStr>);

impl Visitor for Imports {
    fn visit_import(&mut self, _: bool, path: IStr) {
        self.0.push(path);
    }
}

impl Dependencies {
    /// Those of `programs` and of the variables in `options`. Use it inside [`super::guard::map`].
    pub fn of(programs: &[Place], options: &Options) -> Result<Self> {
        let (resolver, mut found, mut pending) = (Resolver::new(options), Self::default(), programs.to_vec());
        for (_, binding) in options.variables.iter().chain(&options.arguments) {
            match binding {
                Binding::Text(_) | Binding::Json(_) => {}
                Binding::TextFile(path) => drop(found.places.insert(Place::file(path))),
                Binding::Code(place) => pending.push(place.clone()),
            }
        }
        let mut parsed = HashSet::new();
        while let Some(place) = pending.pop() {
            if !parsed.insert(place.clone()) {
                continue;
            }
            let code = resolver.read(&place, Form::Code).map_err(Failure::new)?;
            let (code, mut imports) = (String::from_utf8_lossy(&code), Imports(Vec::new()));
            let syntax_error =
                |offset| Failure::new(format!("{place}:{}: syntax error", errors::line_at(&code, offset)));
            imports.visit_expr(&parse(&code).map_err(syntax_error)?);
            for (path, form) in imports.0.iter().map(|path| unmarked(path)) {
                found.written.insert(path.into());
                let imported = resolver.find(Some(&place), path);
                if let Ok(Place::File(file)) = &imported {
                    found.bases.extend(file.ancestors().nth(descent(path)).map(PathBuf::from));
                }
                match imported {
                    Ok(imported) if form == Form::Data => drop(found.places.insert(imported)),
                    Ok(imported) => pending.push(imported),
                    Err(Unresolved::Missing(cause)) => found.missing.push(format!("{place}: {cause}")),
                    Err(Unresolved::Failed(cause)) => return Err(Failure::new(format!("{place}: {cause}"))),
                }
            }
        }
        found.places.extend(parsed);
        Ok(found)
    }
}
