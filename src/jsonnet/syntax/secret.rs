//! Finds what is written as a Secret. Its values may be computed before it is rendered, as for a hash of it,
//! and then only the way that it is written shows that it is one.

use super::literal;
use super::tree::*;

/// Gives the spans that are written as a Secret, in order and without overlap.
pub fn spans(text: &str, tree: &Tree) -> Vec<Span> {
    let mut spans = Vec::new();
    if !may_have_secret(text) {
        return spans;
    }
    let is_telling = |name: Span| {
        matches!(&*literal::string(name.of(text)), "Secret" | "secret" | "stringData" | "withStringData")
    };
    let is_the_kind = |id: Id| {
        matches!(tree[id].form, Expression::String)
            && matches!(tree[id].span.of(text), "'Secret'" | "\"Secret\"")
    };
    // Whether each expression is a Secret, or something that makes one.
    let mut is_secret: Vec<bool> = Vec::with_capacity(tree.ids().len());
    for id in tree.ids() {
        let node = &tree[id];
        let named = |(name, value): (Span, Id)| is_telling(name).then_some(tree[value].span);
        let verdict = match &node.form {
            Expression::Variable => is_telling(node.span),
            Expression::Member(target, name) => is_secret[target.index()] || is_telling(*name),
            Expression::Call(call) => {
                is_secret[call.callee.index()]
                    || call.arguments.iter().any(|argument| is_the_kind(argument.1))
            }
            Expression::Binary(Operator::Add, left, _) => is_secret[left.index()],
            Expression::Local(locals, _) => {
                spans.extend(locals.iter().map(|local| (local.name, local.value)).filter_map(named));
                false
            }
            Expression::Object(object) => {
                let fields = object.fields.iter().map(|field| (field.name, field.value));
                let locals = object.locals.iter().map(|local| (local.name, local.value));
                spans.extend(fields.chain(locals).filter_map(named));
                object.fields.iter().any(|field| is_the_kind(field.value))
            }
            _ => false,
        };
        is_secret.push(verdict);
        // A bare reference to a Secret holds no value.
        if verdict && !matches!(node.form, Expression::Variable | Expression::Member(..)) {
            spans.push(node.span);
        }
    }
    // Spans nest, so the outermost of each nest covers it.
    spans.sort_by_key(|span| (span.start, std::cmp::Reverse(span.end)));
    spans.dedup_by(|inner, outer| inner.end <= outer.end);
    spans
}

/// Whether `text` mentions a Secret, which is all that can be said of a text that does not parse.
pub fn may_have_secret(text: &str) -> bool {
    ["Secret", "secret", "stringData", "StringData"].iter().any(|word| text.contains(word))
}
