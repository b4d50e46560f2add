//! Stock functions under go-jsonnet's parameter names, for callers that name their arguments.

use std::any::Any;

use jrsonnet_evaluator::function::builtin::{Builtin, BuiltinFunc};
use jrsonnet_evaluator::function::{CallLocation, FuncVal, FunctionSignature, ParamName, ParamParse};
use jrsonnet_evaluator::{ObjValue, ObjValueBuilder, Result, Thunk, Val};
use jrsonnet_gcmodule::Trace;

const PARAMETERS: &[(&str, &[&str])] =
    &[("sha1", &["s"]), ("sha256", &["s"]), ("sha512", &["s"]), ("sha3", &["s"]), ("isNull", &["x"])];

pub fn install(std: &mut ObjValueBuilder, stock: &ObjValue) {
    for (name, parameters) in PARAMETERS {
        if let Ok(Some(Val::Func(FuncVal::Builtin(function)))) = stock.get((*name).into()) {
            let rename = |(old, new): (&ParamParse, &&str)| {
                ParamParse::new(ParamName::Named((*new).into()), old.default())
            };
            let signature =
                FunctionSignature::new(function.params().iter().zip(*parameters).map(rename).collect());
            std.method(*name, Renamed { function, signature });
        }
    }
}

#[derive(Trace)]
struct Renamed {
    function: BuiltinFunc,
    signature: FunctionSignature,
}

impl Builtin for Renamed {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn params(&self) -> FunctionSignature {
        self.signature.clone()
    }

    fn call(&self, site: CallLocation<'_>, arguments: &[Option<Thunk<Val>>]) -> Result<Val> {
        self.function.call(site, arguments)
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}
