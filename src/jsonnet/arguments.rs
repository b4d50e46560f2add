//! Checks the top-level arguments. One that is given as an external variable would take its default in silence.

use jrsonnet_evaluator::{Result, Val};

use super::cause::Cause;
use super::{Dependencies, ImportSource, Options};

/// Fails if `root` is a function that lacks an argument, or that gets one as a variable which none of `programs` reads.
pub fn check(root: &Val, programs: &[ImportSource], options: &Options) -> Result<()> {
    let Val::Func(function) = root else { return Ok(()) };
    for parameter in function.params().iter() {
        let Some(name) = parameter.name().as_str() else { continue };
        if options.arguments.iter().any(|(given, _)| given == name) {
            continue;
        }
        let cause = if is_an_unread_variable(name, programs, options) {
            format!(
                "this input never reads the external variable `{name}`, and its top-level function has an argument of that name; \
                pass it with --tla-str (-A) or --tla-code, in place of --ext-str (-V) or --ext-code"
            )
        } else if !parameter.has_default() {
            format!("the top-level argument `{name}` is not set; give it with -A {name}=VALUE")
        } else {
            continue;
        };
        return Err(Cause::plain(cause).into());
    }
    Ok(())
}

fn is_an_unread_variable(name: &str, programs: &[ImportSource], options: &Options) -> bool {
    if options.is_base_revision() || !options.variables.iter().any(|(given, _)| given == name) {
        return false;
    }
    // An import that cannot be read is reported when it is evaluated.
    Dependencies::of(programs, options).is_ok_and(|dependencies| !dependencies.read_variables.contains(name))
}
