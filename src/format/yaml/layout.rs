//! Where each field lies in a YAML or JSON text.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use granit_parser::{Event, Parser, Span, StrInput};

use super::breaks::Source;
use super::read::parser;
use crate::base::diagnostic::clip;
use crate::format::field_path::{FieldPath, Segment};

/// The documents of a text that has been read without error, and so is within the reader's limits.
pub struct Layout<'a> {
    source: Source<'a>,
    documents: Vec<Child>,
}

#[derive(Clone)]
struct Child {
    step: Segment,
    line: usize,
    /// The key, and with it the value if that is a scalar.
    bytes: Range<usize>,
    children: Rc<[Child]>,
}

struct Builder<'a> {
    source: &'a Source<'a>,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Rc<[Child]>>,
}

impl<'a> Layout<'a> {
    pub fn of(text: &'a str) -> Self {
        let source = Source::of(text);
        let mut builder = Builder { source: &source, parser: parser(&source.text), anchors: HashMap::new() };
        let mut documents = Vec::new();
        while let Some((event, span)) = builder.next() {
            if event.is_node() {
                documents.extend(builder.child(documents.len().into(), None, &event, span));
            }
        }
        drop(builder);
        Self { source, documents }
    }

    /// The line and text of the field at `path`, or of the nearest one around it.
    pub fn find(&self, document: usize, path: &FieldPath) -> Option<(usize, String)> {
        let mut found = self.documents.get(document)?;
        for step in &path.0 {
            let Some(child) = found.children.iter().rfind(|child| child.step == *step) else { break };
            found = child;
        }
        let text = self
            .source
            .text
            .get(found.bytes.clone())
            .and_then(|text| text.lines().next())
            .unwrap_or_default();
        Some((
            found.line,
            if text.is_empty() { String::new() } else { format!("{} | {}", found.line, clip(text, 100)) },
        ))
    }

    /// The document and the field to which a line belongs.
    pub fn field_at(&self, line: usize) -> Option<(usize, FieldPath)> {
        let document = self.documents.iter().rposition(|document| document.line <= line)?;
        let mut found = &self.documents[document];
        let mut path = FieldPath::default();
        while let Some(child) = found.children.iter().rfind(|child| (found.line..=line).contains(&child.line))
        {
            path.0.push(child.step.clone());
            found = child;
        }
        Some((document, path))
    }
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Option<(Event<'a>, Span)> {
        self.parser.next_event()?.ok()
    }

    fn child(&mut self, step: Segment, key: Option<Span>, event: &Event, span: Span) -> Option<Child> {
        let mut children = Vec::new();
        match event {
            Event::SequenceStart { .. } => {
                while let Some((event, span)) = self.next().filter(|(event, _)| event.is_node()) {
                    children.push(self.child(children.len().into(), None, &event, span)?);
                }
            }
            Event::MappingStart { .. } => {
                while let Some((name, key)) = self.next().filter(|(event, _)| event.is_node()) {
                    let name = name.scalar().map_or("", |scalar| scalar.0);
                    let (event, span) = self.next()?;
                    let child = self.child(name.into(), Some(key), &event, span)?;
                    match event {
                        Event::SequenceStart { .. } if name == "<<" => {
                            children.extend(
                                child
                                    .children
                                    .iter()
                                    .rev()
                                    .flat_map(|source| source.children.iter().cloned()),
                            );
                        }
                        _ if name == "<<" => children.extend(child.children.iter().cloned()),
                        _ => children.push(child),
                    }
                }
            }
            _ => {}
        }
        // A later key overrides an earlier one, and repeated merges must not pile up.
        let mut seen = std::collections::BTreeSet::new();
        children.reverse();
        children.retain(|child| seen.insert(child.step.clone()));
        children.reverse();
        let children: Rc<[Child]> =
            event.alias_id().and_then(|id| self.anchors.get(&id).cloned()).unwrap_or_else(|| children.into());
        self.anchors.extend(event.anchor_id().map(|id| (id, children.clone())));
        let start = key.unwrap_or(span).start;
        let end = if event.scalar().is_some() { span.end } else { key.map_or(start, |key| key.end) };
        let line = self.source.line(start.line());
        Some(Child { step, line, bytes: start.byte_offset()?..end.byte_offset()?, children })
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const TEXT: &str = "a: 1\n---\nbase: &base\n  size: 2\nspec:\n  <<: *base\n  list:\n  - {x: 1, y: hidden}\n  - x: |\n      é\n";

    #[rstest]
    #[case("spec.size", 4, "4 | size: 2")]
    #[case("spec.list[0].x", 8, "8 | x: 1")]
    #[case("spec.list[5].x", 7, "7 | list")]
    fn finds_a_field(#[case] path: &str, #[case] line: usize, #[case] excerpt: &str) {
        assert_eq!(Layout::of(TEXT).find(1, &path.parse().unwrap()), Some((line, excerpt.into())));
    }

    #[rstest]
    #[case(1, 0, "a")]
    #[case(5, 1, "spec")]
    #[case(10, 1, "spec.list[1].x")]
    fn names_the_field_on_a_line(#[case] line: usize, #[case] document: usize, #[case] path: &str) {
        assert_eq!(Layout::of(TEXT).field_at(line), Some((document, path.parse().unwrap())));
    }
}
