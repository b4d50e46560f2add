//! Turns an evaluation error into a short diagnostic: the cause, its source line and a trimmed trace.

use std::ops::Range;

use jrsonnet_evaluator::Span;
use jrsonnet_evaluator::analyze::DiagLevel;
use jrsonnet_evaluator::error::ErrorKind;

use super::Place;
use super::convert::Fault;
use super::mend::as_written;
use super::scan::{Token, tokens};
use super::stdlib::MAX_PLAIN_CALLS;
use crate::diagnostic::{Diagnostic, clip};

/// How many frames are kept at each end of a long trace.
const TRACE_ENDS: usize = 4;

pub fn explain(entry: &Place, fault: &Fault) -> Diagnostic {
    let (cause, own_span) = cause(fault.error.error());
    let mut frames = frames(fault);
    if let Some(span) = own_span {
        frames.retain(|(other, _)| **other != span);
        return describe(entry, fault, &cause, Some(&span), &frames, true);
    }
    describe(
        entry,
        fault,
        &cause,
        frames.first().map(|frame| frame.0),
        frames.get(1..).unwrap_or_default(),
        false,
    )
}

fn describe(
    entry: &Place,
    fault: &Fault,
    cause: &str,
    span: Option<&Span>,
    callers: &[(&Span, &str)],
    is_static: bool,
) -> Diagnostic {
    let (first_line, more) = cause.split_once('\n').unwrap_or((cause, ""));
    let place = span.map_or_else(|| entry.to_string(), position);
    let mut diagnostic = Diagnostic::new(format!("{place}: {first_line}")).detail(more);
    // Code that does not compile cannot tell us whether the line belongs to a Secret.
    let may_be_secret = |span: &Span| {
        let code = span.0.code();
        fault.in_secret || is_static && mentions_secret(code) || lies_in_secret(code, span.1 as usize)
    };
    if let Some(span) = span.filter(|span| !may_be_secret(span)) {
        diagnostic = diagnostic.detail(excerpt(span.0.code(), span.1 as usize));
    }
    for (index, (span, what)) in callers.iter().enumerate() {
        if index < TRACE_ENDS || index + TRACE_ENDS >= callers.len() {
            let what = clip(&what.replace("<builtin_", "<"), 80);
            diagnostic = diagnostic.detail(format!("from {} ({what})", position(span)));
        } else if index == TRACE_ENDS {
            diagnostic = diagnostic.detail(format!("… {} more frames", callers.len() - 2 * TRACE_ENDS));
        }
    }
    match (fault.path.is_empty(), span) {
        (false, _) => {
            diagnostic.detail(format!("while rendering {entry}, {}", clip(&fault.path.rooted(), 200)))
        }
        (true, Some(span)) if Place::of(span.0.source_path()) != Some(entry) => {
            diagnostic.detail(format!("while rendering {entry}"))
        }
        _ => diagnostic,
    }
}

/// The message, and for an error found before evaluation its place.
fn cause(kind: &ErrorKind) -> (String, Option<Span>) {
    let (message, span) = match kind {
        ErrorKind::ImportSyntaxError { error, .. } => {
            // The parser quotes the token that it did not expect.
            let expectation = error.message.split(", got ").next().unwrap_or_default();
            (format!("syntax error: {expectation}"), Some(error.location.clone()))
        }
        ErrorKind::StaticAnalysisError(found) => {
            let first = found.iter().find(|item| matches!(item.level, DiagLevel::Error));
            first.map_or((kind.to_string(), None), |item| (item.message.clone(), item.span.clone()))
        }
        ErrorKind::StackOverflow => {
            (format!("endless recursion: calls are nested deeper than the limit of {MAX_PLAIN_CALLS}"), None)
        }
        ErrorKind::RuntimeError(message) => (message.to_string(), None),
        ErrorKind::UndefinedExternalVariable(name) => {
            (format!("the external variable `{name}` is not set; give it with -V {name}=VALUE"), None)
        }
        ErrorKind::AssertionFailed(message) if message.as_str() == "null" => {
            ("assertion failed".into(), None)
        }
        ErrorKind::InfiniteRecursionDetected => ("endless recursion: a value depends on itself".into(), None),
        other => (other.to_string(), None),
    };
    (clip(&message, 2000), span)
}

/// The frames that have a place in the user's code, with neighbours on one line folded.
fn frames(fault: &Fault) -> Vec<(&Span, &str)> {
    let trace = fault.error.trace().0.iter();
    let mut frames: Vec<_> =
        trace.filter_map(|frame| Some((frame.location.as_ref()?, frame.desc.as_str()))).collect();
    frames.retain(|(span, _)| Place::of(span.0.source_path()) != Some(&Place::Library));
    frames.dedup_by(|(a, _), (b, _)| {
        let between = a.0.code().as_bytes().get(a.1.min(b.1) as usize..a.1.max(b.1) as usize);
        a.0 == b.0 && between.is_some_and(|text| !text.contains(&b'\n'))
    });
    frames
}

fn mentions_secret(code: &str) -> bool {
    code.contains("Secret") || code.contains("stringData")
}

/// Whether `offset` is within something written as a Secret. It may fail while something else is
/// being rendered, such as a hash of it.
fn lies_in_secret(code: &str, offset: usize) -> bool {
    #[derive(Default)]
    struct Scope {
        start: usize,
        is_object: bool,
        is_secret: bool,
        /// Whether the current field or statement has named a Secret, as in `kube.Secret('a') { … }`.
        names_secret: bool,
    }
    let (mut scope, mut outer) = (Scope::default(), Vec::new());
    let mut found = false;
    for (token, range) in tokens(code) {
        let text = &code[range.clone()];
        match text {
            "{" | "[" | "(" => {
                let (is_object, is_secret) = (text == "{", scope.names_secret);
                let inner = Scope { start: range.start, is_object, is_secret, names_secret: false };
                outer.push(std::mem::replace(&mut scope, inner));
            }
            "}" | "]" | ")" => {
                found |= scope.is_secret && (scope.start..range.end).contains(&offset);
                scope = outer.pop().unwrap_or_default();
            }
            "," | ";" => scope.names_secret = false,
            "'Secret'" | "\"Secret\"" => scope.is_secret |= scope.is_object,
            _ if token == Token::Word => {
                scope.names_secret |= matches!(text, "Secret" | "secret" | "stringData")
            }
            _ => {}
        }
        found |= scope.names_secret && range.contains(&offset);
    }
    found
}

/// `file:line`.
pub fn position(span: &Span) -> String {
    format!("{}:{}", span.0.source_path(), line_at(span.0.code(), span.1 as usize))
}

pub fn line_at(code: &str, offset: usize) -> usize {
    code.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// The numbered line at `offset`, clipped to the field there, with a caret beneath.
pub fn excerpt(code: &str, offset: usize) -> String {
    const CONTEXT: usize = 100;
    let (code, offset) = &as_written(code, offset);
    let offset = *offset;
    let field = field_around(code, offset);
    let start = code.ceil_char_boundary(field.start.max(offset.saturating_sub(CONTEXT)));
    let before = code[start..offset].trim_start();
    let after = clip(code[offset..field.end].trim_end(), CONTEXT);
    let line = line_at(code, offset).to_string();
    format!("{line} | {before}{after}\n{} | {}^", " ".repeat(line.len()), " ".repeat(before.chars().count()))
}

/// The part of the line at `offset` that lies within one field of one object.
fn field_around(code: &str, offset: usize) -> Range<usize> {
    let mut start = code[..offset].rfind('\n').map_or(0, |at| at + 1);
    let end = code[offset..].find('\n').map_or(code.len(), |at| offset + at);
    let mut open = Vec::new();
    for (_, range) in tokens(&code[..end]).filter(|(token, _)| *token == Token::Symbol) {
        let symbol = &code[range.clone()];
        match symbol {
            "{" | "[" | "(" => open.push(symbol),
            "}" | "]" | ")" => drop(open.pop()),
            _ => {}
        }
        if matches!(symbol, "{" | "}" | ";") || symbol == "," && open.last() == Some(&"{") {
            if range.start >= offset {
                return start..if symbol == "}" && range.start > offset { range.start } else { range.end };
            }
            start = start.max(range.end);
        }
    }
    start..end
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("{\n  port: f(1, oops),\n}", "2 | port: f(1, oops),\n  |            ^")]
    #[case("{ key: 'hidden', port: oops, more: 'hidden' }", "1 | port: oops,\n  |       ^")]
    #[case("local key = 'hidden'; oops { key: 'hidden' }", "1 | oops {\n  | ^")]
    #[case("{key:'hidden',oops:1}", "1 | oops:1\n  | ^")]
    fn an_excerpt_shows_one_field(#[case] code: &str, #[case] shown: &str) {
        assert_eq!(excerpt(code, code.find("oops").unwrap()), shown);
    }
}
