//! Turns an evaluation error into a short diagnostic: the cause, its source line and its callers.

use super::ImportSource;
use super::cause::Cause;
use super::secrecy::HIDDEN;
use super::syntax::Expression;
use super::trace::{Doing, Frame, TRACE_ENDS, Trace};
use crate::base::diagnostic::{Diagnostic, SourcePosition, clip};
use crate::format::field_path::FieldPath;

/// Turns a trace into a diagnostic. `path` is the part of the result that was being computed.
pub fn explain(entry: &ImportSource, trace: &Trace, path: &FieldPath) -> Diagnostic {
    let own = trace.frames.first().or(trace.in_library.as_ref());
    let (mut diagnostic, callers) = match &*trace.cause {
        Cause::DoesNotCompile(file) if trace.suspicion.holds() => (file.redacted.clone(), &trace.frames[..]),
        Cause::DoesNotCompile(file) => (file.usual.clone(), &trace.frames[..]),
        Cause::Failed { text, public, hint } => {
            let is_secret = trace.suspicion.holds();
            let message = match public {
                _ if !is_secret => text.clone(),
                Some(public) if public == text => text.clone(),
                Some(public) => format!("{public} (more is {HIDDEN})"),
                None => format!("{} failed (the message is {HIDDEN})", own.map_or("it".into(), describe)),
            };
            let (first_line, more) = message.split_once('\n').unwrap_or((&message, ""));
            let position = match own {
                Some(frame) => frame.position.in_source(),
                None => SourcePosition::Input(entry.to_string()),
            };
            let excerpt = match own {
                Some(frame) if !is_secret => frame.position.excerpt(),
                _ => String::new(),
            };
            let diagnostic = match &trace.nearest_own {
                // That line is not quoted: it may hold a Secret's value, which only the library has made one.
                Some(nearest) if trace.is_from_vendor() => {
                    Diagnostic::in_source(nearest.in_source(), first_line)
                        .detail(more)
                        .detail(format!("at {position}"))
                }
                _ => Diagnostic::in_source(position, first_line).detail(more),
            };
            let diagnostic = diagnostic.detail(excerpt);
            (diagnostic.maybe_hint(hint.clone()), trace.frames.get(1..).unwrap_or_default())
        }
    };
    for (index, frame) in callers.iter().enumerate() {
        if index == TRACE_ENDS && trace.omitted > 0 {
            diagnostic = diagnostic.detail(format!("… {} more frames", trace.omitted));
        }
        diagnostic = diagnostic.detail(format!("from {} ({})", frame.position, describe(frame)));
    }
    if !path.is_empty() {
        diagnostic.detail(format!("while rendering {entry}, {}", clip(&path.rooted(), 200)))
    } else if own.is_some_and(|frame| frame.position.file.import_source != *entry) {
        diagnostic.detail(format!("while rendering {entry}"))
    } else {
        diagnostic
    }
}

/// Says what a frame was doing, using only names that stand in the source.
fn describe(frame: &Frame) -> String {
    let program = &frame.position.file.program;
    let named = |what: &str, name| format!("{what} `{}`", clip(program.source(name), 80));
    match frame.doing {
        Doing::Call(id) => match &program.tree[id].form {
            Expression::Call(call) => match program.tree[call.callee].form {
                Expression::Variable => named("call of", program.tree[call.callee].span),
                Expression::Member(_, name) => named("call of", name),
                _ => "call".into(),
            },
            _ => "call".into(),
        },
        Doing::Field(name) => named("field", name),
        Doing::Index => "index".into(),
        Doing::Import => "import".into(),
        Doing::Step => "this expression".into(),
    }
}
