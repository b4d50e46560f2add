//! The files that a program imports, found without evaluating it: an import's path is always a literal.

use std::collections::HashSet;
use std::path::PathBuf;

use jrsonnet_evaluator::{IStr, ImportResolver, Source};
use jrsonnet_ir::Expr;
use jrsonnet_ir::visit::Visitor;
use jrsonnet_ir_parser::ParserSettings;

use super::imports::{Form, Resolver};
use super::mend::DATA_MARK;
use super::{Binding, Options, Place, errors};
use crate::diagnostic::{Failure, Result};

#[derive(Default)]
pub struct Dependencies {
    /// Everything imported, directly or not.
    pub places: HashSet<Place>,
    /// The import paths as written, those that lead nowhere included.
    pub written: HashSet<PathBuf>,
}

pub(super) fn parse(code: &str) -> Result<Expr, usize> {
    let settings = ParserSettings { source: Source::new_virtual("".into(), code.into()) };
    jrsonnet_ir_parser::parse(code, &settings).map_err(|error| error.location.1 as usize)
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
                Binding::Text(_) => {}
                Binding::TextFile(path) => drop(found.places.insert(Place::file(path))),
                Binding::Code(place) => pending.push(place.clone()),
            }
        }
        let mut parsed = HashSet::new();
        while let Some(place) = pending.pop() {
            if !parsed.insert(place.clone()) {
                continue;
            }
            let source = place.source(Form::Code);
            let code = resolver
                .load_file_contents(&source)
                .map_err(|error| Failure::new(error.error().to_string()))?;
            let (code, mut imports) = (String::from_utf8_lossy(&code), Imports(Vec::new()));
            let syntax_error =
                |offset| Failure::new(format!("{place}:{}: syntax error", errors::line_at(&code, offset)));
            imports.visit_expr(&parse(&code).map_err(syntax_error)?);
            for path in imports.0 {
                found.written.insert(path.trim_start_matches(DATA_MARK).into());
                match resolver.resolve_from(&source, &path).as_ref().map(Place::of) {
                    Ok(Some(imported)) if path.starts_with(DATA_MARK) => {
                        drop(found.places.insert(imported.clone()))
                    }
                    Ok(imported) => pending.extend(imported.cloned()),
                    // Evaluation is lazy, so a library may well name a file that its users need not have.
                    Err(error) => options.notices.warn(format!("{place}: {}", error.error())),
                }
            }
        }
        found.places.extend(parsed);
        Ok(found)
    }
}
