//! The `std` object that each file sees: jrsonnet's, with overrides wherever go-jsonnet 0.22 differs.

mod arrays;
mod equality;
mod format;
mod manifest;
mod math;
mod natives;
mod objects;
mod operators;
mod parse;
mod renamed;
mod strings;

use std::any::Any;
use std::collections::HashMap;
use std::rc::Rc;

use jrsonnet_evaluator::function::CallLocation;
use jrsonnet_evaluator::tla::TlaArg;
use jrsonnet_evaluator::trace::PathResolver;
use jrsonnet_evaluator::{ContextInitializer, IStr, InitialContextBuilder, ObjValue, Source, Thunk, Val};
use jrsonnet_gcmodule::{Cc, Trace, trace_acyclic};
use jrsonnet_stdlib::{Settings, TracePrinter};

pub use operators::MAX_PLAIN_CALLS;

use super::{Options, Place, errors};
use crate::notice::Notices;

#[derive(Trace)]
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
}

impl ContextInitializer for Std {
    fn populate(&self, source: Source, context: &mut InitialContextBuilder) {
        let this_file = Place::of(source.source_path()).map(Place::url);
        let mut std = ObjValue::builder();
        std.with_super(self.0.clone());
        std.field("thisFile").hide().value(this_file.unwrap_or_default());
        context.bind("std", Thunk::evaluated(Val::Obj(std.build())));
        operators::install(context);
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}

struct Tracer(Notices);
trace_acyclic!(Tracer);

impl TracePrinter for Tracer {
    fn print_trace(&self, call: CallLocation, message: IStr) {
        let place = call.0.map(|span| errors::position(span) + " ").unwrap_or_default();
        self.0.log(format!("TRACE: {place}{message}"));
    }
}
