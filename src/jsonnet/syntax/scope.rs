//! Ties each variable, `self`, `super` and `$` to what it refers to.

use std::collections::{HashMap, HashSet};

use super::CompileError;
use super::tree::*;

type Result<T = ()> = std::result::Result<T, CompileError>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Referent {
    /// Where the name is defined, or the object starts.
    pub at: u32,
    pub to: Bound,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    /// The standard library, which is defined nowhere in the text.
    Std,
    /// A local that is written as a function.
    Function,
    /// A local or a default that is used before its definition ends, so that it may depend on itself.
    Unfinished,
    /// The variable of an object comprehension.
    ObjectLoop,
    Value,
}

/// The binding of each node, and a prefix that no defined name has.
pub fn resolve(text: &str, tree: &Tree) -> Result<(Vec<Option<Referent>>, String)> {
    let mut scopes = Scopes {
        text,
        tree,
        names: HashMap::from([("std", vec![Referent { at: 0, to: Bound::Std }])]),
        objects: Vec::new(),
        found: vec![None; tree.ids().len()],
    };
    scopes.visit(tree.root())?;
    let taken: HashSet<_> =
        scopes.names.keys().filter_map(|name| Some(name.strip_prefix('_')?.split_once('_')?.0)).collect();
    let free = (0_usize..).find(|number| !taken.contains(&*number.to_string())).unwrap_or_default();
    Ok((scopes.found, format!("_{free}_")))
}

struct Scopes<'a> {
    text: &'a str,
    tree: &'a Tree,
    /// Every name defined so far, with its definitions that are in scope, the innermost last.
    names: HashMap<&'a str, Vec<Referent>>,
    /// Where each enclosing object starts.
    objects: Vec<u32>,
    found: Vec<Option<Referent>>,
}

impl<'a> Scopes<'a> {
    fn visit(&mut self, id: Id) -> Result {
        let node = &self.tree[id];
        match &node.form {
            Expression::Null
            | Expression::Boolean
            | Expression::Number
            | Expression::String
            | Expression::Import(..) => Ok(()),
            Expression::Variable | Expression::This | Expression::Super | Expression::Outermost => {
                self.found[id.index()] = Some(self.look_up(node)?);
                Ok(())
            }
            Expression::Member(inner, _) | Expression::Error(inner) | Expression::Unary(_, inner) => {
                self.visit(*inner)
            }
            Expression::Index(left, right) | Expression::Binary(_, left, right) => {
                self.visit_all([*left, *right])
            }
            Expression::Array(items) => self.visit_all(items.iter().copied()),
            Expression::Slice(target, bounds) => {
                self.visit_all([*target].into_iter().chain(bounds.into_iter().flatten()))
            }
            Expression::If(condition, then, otherwise) => {
                self.visit_all([*condition, *then].into_iter().chain(*otherwise))
            }
            Expression::Call(call) => {
                self.visit(call.callee)?;
                self.visit_all(call.arguments.iter().map(|argument| argument.1))
            }
            Expression::Assert(assertion, rest) => {
                self.assertion(assertion)?;
                self.visit(*rest)
            }
            Expression::Local(locals, body) => self.with_locals(locals, |scopes| scopes.visit(*body)),
            Expression::Function(parameters, body) => {
                let group = parameters.iter().map(|parameter| (parameter.name, parameter.default, false));
                self.with_group(group, |scopes| scopes.visit(*body))
            }
            Expression::Comprehension(item, loops) => {
                self.with_loops(loops, Bound::Value, |scopes| scopes.visit(*item))
            }
            Expression::Object(object) => self.with_loops(&object.loops, Bound::ObjectLoop, |scopes| {
                scopes.object(node.span.start, object)
            }),
        }
    }

    fn visit_all(&mut self, ids: impl IntoIterator<Item = Id>) -> Result {
        ids.into_iter().try_for_each(|id| self.visit(id))
    }

    fn assertion(&mut self, assertion: &Assertion) -> Result {
        self.visit_all([assertion.condition].into_iter().chain(assertion.message))
    }

    /// Computed names lie outside the object, and see neither it nor its locals.
    fn object(&mut self, start: u32, object: &'a ObjectLiteral) -> Result {
        self.visit_all(object.fields.iter().filter_map(|field| field.computed))?;
        self.objects.push(start);
        self.with_locals(&object.locals, |scopes| {
            object.assertions.iter().try_for_each(|assertion| scopes.assertion(assertion))?;
            scopes.visit_all(object.fields.iter().map(|field| field.value))
        })?;
        self.objects.pop();
        Ok(())
    }

    fn look_up(&self, node: &Node) -> Result<Referent> {
        let name = node.span.of(self.text);
        let object = match node.form {
            Expression::Variable => {
                let innermost = self.names.get(name).and_then(|definitions| definitions.last());
                return innermost.copied().ok_or_else(|| self.unknown(name, node.at));
            }
            Expression::Outermost => self.objects.first(),
            _ => self.objects.last(),
        };
        let outside = || CompileError::new(node.at, format!("`{name}` is used outside an object"));
        Ok(Referent { at: *object.ok_or_else(outside)?, to: Bound::Value })
    }

    fn unknown(&self, name: &str, at: u32) -> CompileError {
        let in_scope = self.names.iter().filter(|(_, definitions)| !definitions.is_empty());
        let known = in_scope.map(|(name, _)| *name).chain(["self", "super", "true", "false", "null"]);
        let misspelt = Some((name.into(), known.map(String::from).collect()));
        CompileError { misspelt, ..CompileError::new(at, "unknown variable") }
    }

    fn definitions(&mut self, name: Span) -> &mut Vec<Referent> {
        self.names.entry(name.of(self.text)).or_default()
    }

    fn with_locals(&mut self, locals: &'a [Local], body: impl FnOnce(&mut Self) -> Result) -> Result {
        let tree = self.tree;
        let is_function = |local: &Local| matches!(tree[local.value].form, Expression::Function(..));
        self.with_group(locals.iter().map(|local| (local.name, Some(local.value), is_function(local))), body)
    }

    /// Names that see one another, each with its value if it has one, and whether it is surely a function.
    fn with_group(
        &mut self,
        group: impl Iterator<Item = (Span, Option<Id>, bool)> + Clone,
        body: impl FnOnce(&mut Self) -> Result,
    ) -> Result {
        let mut seen = HashSet::new();
        for (name, _, is_function) in group.clone() {
            if !seen.insert(name.of(self.text)) {
                return Err(CompileError::new(
                    name.start,
                    format!("`{}` is defined twice", name.of(self.text)),
                ));
            }
            let to = if is_function { Bound::Function } else { Bound::Unfinished };
            self.definitions(name).push(Referent { at: name.start, to });
        }
        for (name, value, is_function) in group.clone() {
            self.visit_all(value)?;
            if let Some(binding) = self.definitions(name).last_mut()
                && !is_function
            {
                binding.to = Bound::Value;
            }
        }
        body(self)?;
        for (name, ..) in group {
            self.definitions(name).pop();
        }
        Ok(())
    }

    fn with_loops(&mut self, loops: &[Loop], to: Bound, body: impl FnOnce(&mut Self) -> Result) -> Result {
        for each in loops {
            self.visit(each.over)?;
            self.definitions(each.name).push(Referent { at: each.name.start, to });
            self.visit_all(each.conditions.iter().copied())?;
        }
        body(self)?;
        for each in loops {
            self.definitions(each.name).pop();
        }
        Ok(())
    }
}
