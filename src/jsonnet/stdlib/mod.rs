//! The `std` object that each file sees: jrsonnet's, with overrides wherever go-jsonnet 0.22 differs.

mod arrays;
mod equality;
mod format;
mod manifest;
mod math;
mod natives;
mod objects;
mod parse;
mod renamed;
mod strings;

use std::path::PathBuf;
use std::rc::Rc;

use jrsonnet_evaluator::function::{CallLocation, builtin};
use jrsonnet_evaluator::trace::PathResolver;
use jrsonnet_evaluator::{IStr, ObjValue, Result, Val};
use jrsonnet_gcmodule::{Cc, trace_acyclic};
use jrsonnet_stdlib::{Settings, TracePrinter};

pub use equality::same;
pub use format::modulo;
pub use strings::to_string;

use super::runtime::Runtime;
use super::{ImportSource, Options, secrecy};
use crate::base::notice::Notices;

pub struct Std {
    shared: ObjValue,
    /// Whether `std.thisFile` is a path, as in Tanka, and not a URL.
    names_paths: bool,
    /// The folder that inline code counts as lying in.
    working_directory: PathBuf,
}

impl Std {
    pub fn new(options: &Options) -> Self {
        let settings = Settings {
            ext_vars: Default::default(),
            ext_natives: natives::all(options).collect(),
            trace_printer: Rc::new(Tracer(options.notices.clone())),
            path_resolver: PathResolver::Absolute,
        };
        let stock = jrsonnet_stdlib::stdlib_uncached(Cc::new(settings.into()));
        let mut std = ObjValue::builder();
        std.with_super(stock.clone());
        renamed::install(&mut std, &stock);
        for install in [
            arrays::install,
            equality::install,
            format::install,
            manifest::install,
            math::install,
            objects::install,
            parse::install,
            strings::install,
        ] {
            install(&mut std);
        }
        Self {
            shared: std.build(),
            names_paths: options.environment.is_some(),
            working_directory: options.fetcher.working_directory.clone(),
        }
    }

    pub fn for_file(&self, import_source: &ImportSource) -> ObjValue {
        let mut std = ObjValue::builder();
        std.with_super(self.shared.clone());
        std.field("thisFile").hide().value(match import_source {
            ImportSource::File(path) if self.names_paths => path.display().to_string(),
            _ => import_source.url(&self.working_directory),
        });
        std.method("extVar", ext_var { reader: CallingFile(import_source.clone()) });
        std.build()
    }
}

/// The file whose `std` a function belongs to.
#[derive(Clone)]
struct CallingFile(ImportSource);
trace_acyclic!(CallingFile);

#[builtin(fields(reader: CallingFile))]
fn ext_var(this: &ext_var, x: IStr) -> Result<Val> {
    Runtime::current().variable(&this.reader.0, x)
}

struct Tracer(Notices);
trace_acyclic!(Tracer);

impl TracePrinter for Tracer {
    fn print_trace(&self, _: CallLocation, message: IStr) {
        secrecy::trace(&self.0, &message);
    }
}
