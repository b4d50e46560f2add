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

use std::collections::HashMap;
use std::rc::Rc;

use jrsonnet_evaluator::function::CallLocation;
use jrsonnet_evaluator::tla::TlaArg;
use jrsonnet_evaluator::trace::PathResolver;
use jrsonnet_evaluator::{IStr, ObjValue};
use jrsonnet_gcmodule::{Cc, trace_acyclic};
use jrsonnet_stdlib::{Settings, TracePrinter};

pub use equality::same;
pub use format::modulo;
pub use strings::to_string;

use super::{Options, Place, secrecy};
use crate::base::notice::Notices;

pub struct Std(ObjValue);

impl Std {
    #[allow(clippy::mutable_key_type, reason = "an interned string changes only its reference count")]
    pub fn new(options: &Options, ext_vars: HashMap<IStr, TlaArg>) -> Self {
        let settings = Settings {
            ext_vars,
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
        Self(std.build())
    }

    pub fn for_file(&self, place: &Place) -> ObjValue {
        let mut std = ObjValue::builder();
        std.with_super(self.0.clone());
        std.field("thisFile").hide().value(place.url());
        std.build()
    }
}

struct Tracer(Notices);
trace_acyclic!(Tracer);

impl TracePrinter for Tracer {
    fn print_trace(&self, _: CallLocation, message: IStr) {
        secrecy::trace(&self.0, &message);
    }
}
