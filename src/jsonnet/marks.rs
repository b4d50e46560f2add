//! Wraps the values of fields in calls that note when they are evaluated: jrsonnet keeps no locations.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

use jrsonnet_evaluator::function::builtin;
use jrsonnet_evaluator::{
    AsPathLike, ContextInitializer, ImportResolver, InitialContextBuilder, Result, Source, SourcePath, Thunk,
    Val,
};
use jrsonnet_gcmodule::trace_acyclic;
use jrsonnet_ir::visit::{Visitor, visit_expr};
use jrsonnet_ir::{Expr, FieldName, ObjBody};

use super::dependencies::parse;
use super::place::Form;
use super::resolver::Resolver;
use super::scan::{Token, tokens};
use super::{Place, errors};
use crate::diagnostic::Location;

const FUNCTION: &str = "__kubemeld_mark";
pub const SENTINEL: &str = "\0sentinel";

/// A field in the source.
#[derive(Clone, PartialEq)]
pub struct Mark {
    place: Place,
    code: Rc<str>,
    offset: usize,
    /// `None` for a computed name.
    pub name: Option<String>,
}

impl Mark {
    pub fn location(&self) -> Location {
        let (line, excerpt) =
            (errors::line_at(&self.code, self.offset), errors::excerpt(&self.code, self.offset));
        Location {
            file: self.place.to_string(),
            line,
            excerpt: excerpt.lines().next().unwrap_or_default().into(),
        }
    }
}

#[derive(Default)]
pub struct Log {
    /// Only fields of this name, and computed ones, are marked. `None` marks all.
    pub only: Option<String>,
    /// A field that is to give [`SENTINEL`] in place of its value.
    pub replaced: Option<Mark>,
    marks: RefCell<Vec<Rc<Mark>>>,
    /// The fields evaluated so far, in the order in which they began, with their values.
    pub evaluated: RefCell<Vec<(Rc<Mark>, Val)>>,
}

#[derive(Clone)]
pub struct Marker(pub Rc<Log>);
trace_acyclic!(Marker);

impl Log {
    pub fn new(only: Option<String>, replaced: Option<Mark>) -> Self {
        Self { only, replaced, ..Self::default() }
    }

    fn rewrite(&self, place: &Place, code: &str) -> Option<String> {
        let mut fields = Fields(Vec::new());
        fields.visit_expr(&parse(code).ok()?);
        let (shared, mut insertions) = (Rc::<str>::from(code), Vec::new());
        for (name, offset, name_end) in fields.0 {
            if name.is_none() || self.only.is_none() || name == self.only {
                let (start, end) = value_after(&code[name_end..])?;
                let mut marks = self.marks.borrow_mut();
                insertions.extend([
                    (name_end + start, format!(" {FUNCTION}({}, ", marks.len())),
                    (name_end + end, ")".into()),
                ]);
                marks.push(Mark { place: place.clone(), code: shared.clone(), offset, name }.into());
            }
        }
        insertions.sort_by_key(|(at, _)| *at);
        let (mut out, mut copied) = (String::new(), 0);
        for (at, text) in insertions {
            out.extend([&code[copied..at], &text]);
            copied = at;
        }
        Some(out + &code[copied..])
    }
}

/// The name, start and name's end of each field that is no method.
struct Fields(Vec<(Option<String>, usize, usize)>);

impl Visitor for Fields {
    fn visit_expr(&mut self, expression: &Expr) {
        if let Expr::Obj(body) | Expr::ObjExtend(_, body) = expression {
            let members = match body {
                ObjBody::MemberList(members) => &members.fields[..],
                ObjBody::ObjComp(comprehension) => std::slice::from_ref(&*comprehension.field),
            };
            self.0.extend(members.iter().filter(|member| member.params.is_none()).map(|member| {
                let name = if let FieldName::Fixed(name) = &member.name.value {
                    Some(name.to_string())
                } else {
                    None
                };
                (name, member.name.span.1 as usize, member.name.span.2 as usize)
            }));
        }
        visit_expr(self, expression);
    }
}

/// Where the value lies in the text after a field's name. The parser gives no spans for values.
fn value_after(code: &str) -> Option<(usize, usize)> {
    let mut tokens = tokens(code)
        .filter(|(token, _)| !matches!(token, Token::Blank | Token::BlockComment))
        .map(|(_, range)| range)
        .peekable();
    tokens.next_if(|range| &code[range.clone()] == "+");
    let start = std::iter::from_fn(|| tokens.next_if(|range| &code[range.clone()] == ":")).last()?.end;
    let (mut depth, mut open_statements, mut end) = (0, 0, start);
    for range in tokens {
        match &code[range.clone()] {
            "}" | "for" if depth == 0 => break,
            "," if depth == 0 && open_statements == 0 => break,
            "{" | "[" | "(" => depth += 1,
            "}" | "]" | ")" => depth -= 1,
            "local" | "assert" if depth == 0 => open_statements += 1,
            ";" if depth == 0 => open_statements -= 1,
            _ => {}
        }
        end = range.end;
    }
    Some((start, end))
}

#[builtin(fields(marker: Marker))]
fn mark(this: &mark, id: usize, value: Thunk<Val>) -> Result<Val> {
    let log = &this.marker.0;
    let Some(mark) = log.marks.borrow().get(id).cloned() else { return value.evaluate() };
    if log.replaced.as_ref() == Some(&mark) {
        return Ok(Val::string(SENTINEL));
    }
    let position = log.evaluated.borrow().len();
    log.evaluated.borrow_mut().push((mark, Val::Null));
    let value = value.evaluate()?;
    log.evaluated.borrow_mut()[position].1 = value.clone();
    Ok(value)
}

impl ContextInitializer for Marker {
    fn populate(&self, _: Source, context: &mut InitialContextBuilder) {
        context.bind(FUNCTION, Thunk::evaluated(Val::function(mark { marker: self.clone() })));
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}

pub struct MarkingResolver(pub Resolver, pub Marker);
trace_acyclic!(MarkingResolver);

impl ImportResolver for MarkingResolver {
    fn resolve_from(&self, from: &SourcePath, path: &dyn AsPathLike) -> Result<SourcePath> {
        self.0.resolve_from(from, path)
    }

    fn load_file_contents(&self, source: &SourcePath) -> Result<Vec<u8>> {
        let bytes = self.0.load_file_contents(source)?;
        let place = Place::of(source)
            .filter(|place| **place != Place::Library && place.source(Form::Code) == *source);
        let marked = place.and_then(|place| self.1.0.rewrite(place, str::from_utf8(&bytes).ok()?));
        Ok(marked.map_or(bytes, String::into_bytes))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(": 1, b: 2}", " 1")]
    #[case("+:: {a: [1, 2]} // c, d\n}", " {a: [1, 2]}")]
    #[case(": local a = 1, b = '}'; a, c: 1}", " local a = 1, b = '}'; a")]
    #[case(": [x for x in y] for y in z}", " [x for x in y]")]
    fn finds_the_end_of_a_value(#[case] code: &str, #[case] value: &str) {
        let (start, end) = value_after(code).unwrap();
        assert_eq!(&code[start..end], value);
    }
}
