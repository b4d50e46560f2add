//! Writes a program's tree as Jsonnet that jrsonnet is known to evaluate rightly.
//!
//! jrsonnet keeps scopes, functions, objects and laziness. Whatever it gets wrong, or may refuse without
//! saying where, goes through a table of [`LoweredSite`]s, here `T`, which `runtime` fills:
//!
//! | written | lowered |
//! |---|---|
//! | `a + b + c` | `T[0](a, b, c)` |
//! | `a.b.c(d)` | `T[0](a)(d)` |
//! | `a - b / c` | `T[0]((a - T[1]((b / c))))` |
//! | `if a then b` | `(if T[0](a) then b)` |
//! | `[e for x in xs if c]` | `T[0](xs, function(x) e, function(x) T[1](c))` |
//! | `{ a+: e }` | `{ a: T[0](e, if 'a' in super then super.a else T[0]) }` |
//! | `import 'a'`, `std.length` | `T[0]`, `T[1]` |
//! | a long text, or plain data | `T[0]` |
//! | `{ a: <a long value that uses x> }` | `{ a: T[0](x) }` |
//!
//! The last is lowered and compiled only when it is first used, which most of a library never is.

mod loops;
mod objects;
mod operators;
mod site;

use std::collections::HashSet;

pub use site::{Expected, LoweredSite, Marked, Operation, TableEntry};

use super::syntax::{Application, Assertion, Bound, Expression, Id, Local, Parameter, Program, Span};

/// A value of at least this many bytes is deferred.
const DEFERRED_BYTES: u32 = 200;
/// A constant of at least this many bytes is kept from jrsonnet's parser.
const CONSTANT_BYTES: u32 = 40;
/// Each deferred value is searched for its variables, so deferring without end would cost the square of the depth.
const MAX_DEFERRALS: u8 = 12;

/// Code that needs only `std` and its table, whose name is the program's free prefix.
#[derive(Default)]
pub struct Unit {
    pub code: String,
    pub sites: Vec<LoweredSite>,
    /// Where each call's arguments start in `code`, in order.
    pub calls: Vec<(u32, Id)>,
}

/// Which values get an [`Operation::Mark`].
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Marks {
    #[default]
    None,
    /// The values of this sort, and for a field also the fields with computed names.
    Only(Marked),
    /// Every field, and with `elements` every element too.
    Fields { elements: bool },
    /// Every field, element and argument.
    All,
}

/// The positions of the `+:` fields that jrsonnet is to add up by itself.
pub type LongSums = HashSet<u32>;

pub fn whole(program: &Program, marks: &Marks, long_sums: &LongSums) -> Unit {
    let root = program.tree.root();
    let mut writer = Lowering::new(program, marks, long_sums, root, 0);
    writer.value(root);
    writer.unit
}

/// A function that gives the value of `id` from what it uses. `depth` deferred values lie around it.
pub fn deferred(program: &Program, marks: &Marks, long_sums: &LongSums, id: Id, depth: u8) -> Unit {
    let mut writer = Lowering::new(program, marks, long_sums, id, depth + 1);
    writer.put("function");
    let used = writer.used_by(id).unwrap_or_default();
    writer.list(used, |writer, id| writer.name_of(id));
    writer.value(id);
    writer.unit
}

struct Lowering<'a> {
    program: &'a Program,
    marks: &'a Marks,
    long_sums: &'a LongSums,
    /// The part of the program that this unit holds.
    span: Span,
    /// Off within functions and loops, where a deferred value would count as a call at each repetition.
    may_defer: bool,
    unit: Unit,
}

/// The means of writing.
impl<'a> Lowering<'a> {
    fn new(program: &'a Program, marks: &'a Marks, long_sums: &'a LongSums, id: Id, depth: u8) -> Self {
        let span = program.tree[id].span;
        Self { program, marks, long_sums, span, may_defer: depth < MAX_DEFERRALS, unit: Unit::default() }
    }

    fn form(&self, id: Id) -> &'a Expression {
        &self.program.tree[id].form
    }

    fn at(&self, id: Id) -> u32 {
        self.program.tree[id].at
    }

    fn bound(&self, id: Id) -> Option<Bound> {
        self.program.binding(id).map(|binding| binding.to)
    }

    fn put(&mut self, code: &str) {
        self.unit.code += code;
    }

    fn copy(&mut self, span: Span) {
        self.put(self.program.source(span));
    }

    fn string(&mut self, value: &str) {
        self.put("@'");
        self.put(&if value.contains('\'') {
            value.replace('\'', "''").into()
        } else {
            std::borrow::Cow::from(value)
        });
        self.put("'");
    }

    fn separated<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.put(",");
            }
            write(self, item);
        }
    }

    fn list<T>(&mut self, items: impl IntoIterator<Item = T>, write: impl FnMut(&mut Self, T)) {
        self.parenthesised(|writer| writer.separated(items, write));
    }

    fn parenthesised(&mut self, write: impl FnOnce(&mut Self)) {
        self.put("(");
        write(self);
        self.put(")");
    }

    /// Adds an entry to the table, writes a reference to it, and gives its number.
    fn entry(&mut self, at: u32, entry: TableEntry) -> usize {
        let number = self.unit.sites.len();
        self.unit.sites.push(LoweredSite { at, entry });
        self.refer(number);
        number
    }

    fn refer(&mut self, number: usize) {
        self.put(&self.program.free_prefix);
        self.put("[");
        self.put(itoa::Buffer::new().format(number));
        self.put("]");
    }

    fn apply(&mut self, at: u32, action: Operation, arguments: impl FnOnce(&mut Self)) {
        self.entry(at, TableEntry::Function(action));
        self.parenthesised(arguments);
    }

    fn apply_to(&mut self, at: u32, action: Operation, arguments: impl IntoIterator<Item = Id>) {
        self.apply(at, action, |writer| writer.separated(arguments, Self::expression));
    }

    fn repeated(&mut self, write: impl FnOnce(&mut Self)) {
        let before = std::mem::replace(&mut self.may_defer, false);
        write(self);
        self.may_defer = before;
    }
}

/// Expressions.
impl Lowering<'_> {
    /// Writes `id` where any expression may stand.
    fn expression(&mut self, id: Id) {
        let node = &self.program.tree[id];
        match &node.form {
            _ if self.is_long_constant(id) => _ = self.entry(node.at, TableEntry::Constant(id)),
            Expression::Null | Expression::Boolean => self.copy(node.span),
            Expression::Number => self.number(node.span),
            Expression::String => self.string(&self.program.string(node.span)),
            Expression::Variable if self.bound(id) == Some(Bound::Unfinished) => {
                self.apply(node.at, Operation::Pass, |writer| writer.reference(id));
            }
            Expression::Variable | Expression::This | Expression::Outermost => self.reference(id),
            Expression::Super => self.apply(node.at, Operation::Pass, |writer| writer.put("super")),
            Expression::Array(items) => {
                self.put("[");
                self.separated(items.iter().copied(), Self::element);
                self.put("]");
            }
            Expression::Comprehension(item, loops) => {
                self.repeated(|writer| writer.comprehension(*item, loops))
            }
            Expression::Object(object) => self.object(node.at, object),
            Expression::Member(..) => self.members(id, false),
            Expression::Index(target, index) => self.index(node.at, *target, *index),
            Expression::Slice(target, bounds) => self.slice(node.at, *target, **bounds),
            Expression::Call(call) if call.is_tailstrict => {
                self.apply(node.at, Operation::Tail, |writer| writer.call(id, call));
            }
            Expression::Call(call) => self.call(id, call),
            Expression::Function(parameters, body) => {
                self.repeated(|writer| writer.function(parameters, *body))
            }
            Expression::Local(locals, body) => {
                self.put("local ");
                self.separated(locals, Self::local);
                self.put(";");
                self.expression(*body);
            }
            Expression::Assert(assertion, rest) => {
                self.assertion(assertion);
                self.put(";");
                self.expression(*rest);
            }
            Expression::If(condition, then, otherwise) => self.conditional(*condition, *then, *otherwise),
            Expression::Error(message) => {
                self.apply_to(
                    node.at,
                    Operation::Fail { message: Some(*message), is_assertion: false },
                    [*message],
                );
            }
            Expression::Import(kind, path) => {
                self.entry(node.at, TableEntry::Import(*kind, *path));
            }
            Expression::Unary(sign, operand) => self.unary(node.at, *sign, *operand),
            Expression::Binary(operator, left, right) => self.binary(id, *operator, *left, *right),
        }
    }

    /// Whether `id` is plain data that is long enough to be kept from jrsonnet's parser. If marks must be put
    /// on its parts, it is lowered as usual.
    fn is_long_constant(&self, id: Id) -> bool {
        let span = self.program.tree[id].span;
        span.end - span.start >= CONSTANT_BYTES && self.program.is_constant(id) && *self.marks == Marks::None
    }

    fn number(&mut self, span: Span) {
        if self.program.number(span).is_some() {
            self.put(&self.program.source(span).replace('_', ""));
        } else {
            // As in Go, too large a number is an error only once it is used.
            self.apply(span.start, Operation::Pass, |writer| writer.put("1e308*10"));
        }
    }

    fn reference(&mut self, id: Id) {
        let is_outside = self.program.binding(id).is_some_and(|binding| !self.span.contains(binding.at));
        if is_outside {
            self.name_of(id)
        } else {
            self.copy(self.program.tree[id].span)
        }
        if self.bound(id) == Some(Bound::ObjectLoop) {
            self.put("[0]");
        }
    }

    /// The parameter by which a deferred value gets a variable, `self` or `$`.
    fn name_of(&mut self, id: Id) {
        let suffix = match self.form(id) {
            Expression::This => "self",
            Expression::Outermost => "outermost",
            _ => return self.copy(self.program.tree[id].span),
        };
        self.put(&self.program.free_prefix);
        self.put(suffix);
    }

    /// One reference to each thing outside `id` that it uses. `None` if that includes `super`, which
    /// cannot be passed on.
    fn used_by(&self, id: Id) -> Option<Vec<Id>> {
        let tree = &self.program.tree;
        let mut used = Vec::new();
        let mut seen = HashSet::new();
        for inner in tree.within(id) {
            let Some(binding) = self.program.binding(inner) else { continue };
            match tree[inner].form {
                _ if binding.to == Bound::Std || tree[id].span.contains(binding.at) => {}
                Expression::Super => return None,
                _ if seen.insert(self.program.source(tree[inner].span)) => used.push(inner),
                _ => {}
            }
        }
        Some(used)
    }

    /// Writes a value that is computed only when something else asks for it.
    fn value(&mut self, id: Id) {
        let is_inert = matches!(
            self.form(id),
            Expression::Null | Expression::Boolean | Expression::Number | Expression::String
        );
        if !is_inert && self.program.lies_in_secret(self.at(id)) {
            self.apply_to(self.at(id), Operation::Secret, [id]);
        } else {
            self.expression(id);
        }
    }

    /// Writes the value of a field or a local, which is computed only on demand, and is deferred if it is
    /// long.
    fn definition(&mut self, id: Id) {
        let span = self.program.tree[id].span;
        let is_worth_it =
            self.may_defer && span.end - span.start >= DEFERRED_BYTES && !self.is_long_constant(id);
        let used = if is_worth_it { self.used_by(id) } else { None };
        match used {
            Some(used) => {
                self.entry(self.at(id), TableEntry::Deferred(id));
                self.list(used, Self::reference);
            }
            None => self.value(id),
        }
    }

    fn marked(&mut self, at: u32, what: impl FnOnce() -> Marked, value: impl FnOnce(&mut Self)) {
        let is_wanted = |what: &Marked| match self.marks {
            Marks::None => false,
            Marks::Only(only) => what == only || matches!((only, what), (Marked::Field(_), Marked::Computed)),
            Marks::Fields { elements } => {
                *what != Marked::Argument && (*elements || *what != Marked::Element)
            }
            Marks::All => true,
        };
        match (*self.marks != Marks::None).then(what).filter(is_wanted) {
            Some(what) => self.apply(at, Operation::Mark(what), value),
            None => value(self),
        }
    }

    fn element(&mut self, id: Id) {
        self.marked(self.program.tree[id].span.start, || Marked::Element, |writer| writer.value(id));
    }

    fn local(&mut self, local: &Local) {
        self.copy(local.name);
        self.put("=");
        self.definition(local.value);
    }

    fn function(&mut self, parameters: &[Parameter], body: Id) {
        self.put("function");
        self.list(parameters, |writer, parameter| {
            writer.copy(parameter.name);
            if let Some(default) = parameter.default {
                writer.put("=");
                writer.value(default);
            }
        });
        // jrsonnet would swap `function(a) a` for a built-in whose parameter has another name.
        if parameters.len() == 1 && matches!(self.form(body), Expression::Variable) {
            self.put("if true then ");
        }
        self.value(body);
    }

    fn call(&mut self, id: Id, call: &Application) {
        match self.form(call.callee) {
            Expression::Member(..) => self.members(call.callee, true),
            Expression::Variable if self.bound(call.callee) == Some(Bound::Function) => {
                self.reference(call.callee)
            }
            _ => self.apply_to(self.at(id), Operation::Expect(Expected::Callee), [call.callee]),
        }
        self.unit.calls.push((self.unit.code.len() as u32, id));
        self.list(&call.arguments, |writer, (name, argument)| {
            if let Some(name) = name {
                writer.copy(*name);
                writer.put("=");
            }
            let start = writer.program.tree[*argument].span.start;
            writer.marked(start, || Marked::Argument, |writer| writer.value(*argument));
        });
        if call.is_tailstrict {
            self.put("tailstrict");
        }
    }

    fn conditional(&mut self, condition: Id, then: Id, otherwise: Option<Id>) {
        self.put("if ");
        self.condition(condition);
        self.put(" then");
        self.parenthesised(|writer| writer.expression(then));
        if let Some(otherwise) = otherwise {
            self.put("else ");
            self.expression(otherwise);
        }
    }

    fn assertion(&mut self, &Assertion { at, condition, message }: &Assertion) {
        let check = |writer: &mut Self| {
            writer.condition(condition);
            writer.put("||");
            writer.apply_to(at, Operation::Fail { message, is_assertion: true }, message);
        };
        self.put("assert ");
        if self.program.lies_in_secret(at) { self.apply(at, Operation::Secret, check) } else { check(self) }
    }
}
