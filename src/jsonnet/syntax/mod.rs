//! Jsonnet source as a checked syntax tree, with a position on every expression.
//!
//! It takes all that go-jsonnet 0.22 takes, and the few further forms that `docs/reference/jsonnet.md` lists.
//! Like `lower`, it uses nothing else in the crate, so that `tests/fuzz` can build the two alone.

mod constant;
mod excerpt;
mod literal;
mod parse;
mod scope;
mod secret;
mod settings;
mod token;
mod tree;
mod variables;

pub use excerpt::{excerpt, line_and_column};
pub use scope::{Bound, Referent};
pub use secret::may_have_secret;
pub use settings::{SETTINGS, resembles_settings};
pub use tree::*;
pub use variables::may_read_variable;

/// The deepest nesting of brackets and other expressions. A chain of operators, of `local`s or of
/// `else if`s is not nesting.
pub const MAX_NESTING: usize = 2_000;

/// Why a text is no program. The message never quotes a literal, which may be a Secret's value.
#[derive(Debug, PartialEq)]
pub struct CompileError {
    pub at: u32,
    pub message: String,
    /// A name that is unknown, and those that are known.
    pub misspelt: Option<(String, Vec<String>)>,
}

impl CompileError {
    fn new(at: u32, message: impl Into<String>) -> Self {
        Self { at, message: message.into(), misspelt: None }
    }

    fn syntax(at: usize, message: &str) -> Self {
        Self::new(at as u32, format!("syntax error: {message}"))
    }
}

/// A text that has been parsed and checked.
pub struct Program {
    pub text: String,
    pub tree: Tree,
    /// What each variable, `self`, `super` and `$` refers to, by its node.
    bindings: Vec<Option<Referent>>,
    /// The parts that are written as a Secret, in order and apart.
    secrets: Vec<Span>,
    /// Whether each node is plain data.
    constants: Vec<bool>,
    /// No name in the program starts with this.
    pub free_prefix: String,
}

impl Program {
    /// `text` must be under 4 GiB.
    pub fn parse(text: &str) -> Result<Self, CompileError> {
        let tree = parse::parse(text)?;
        let (bindings, free_prefix) = scope::resolve(text, &tree)?;
        let secrets = secret::spans(text, &tree);
        let mut program =
            Self { text: text.into(), tree, bindings, secrets, constants: Vec::new(), free_prefix };
        program.constants = constant::find(&program);
        Ok(program)
    }

    pub fn source(&self, span: Span) -> &str {
        span.of(&self.text)
    }

    /// The value of a string literal, or a name as it stands.
    pub fn string(&self, token: Span) -> std::borrow::Cow<'_, str> {
        literal::string(self.source(token))
    }

    /// The value of a number literal, unless it is too large.
    pub fn number(&self, token: Span) -> Option<f64> {
        let written = self.source(token);
        written
            .parse()
            .or_else(|_| written.replace('_', "").parse())
            .ok()
            .filter(|number: &f64| number.is_finite())
    }

    pub fn is_constant(&self, id: Id) -> bool {
        self.constants[id.index()]
    }

    pub fn binding(&self, id: Id) -> Option<Referent> {
        self.bindings[id.index()]
    }

    pub fn lies_in_secret(&self, at: u32) -> bool {
        let next = self.secrets.partition_point(|span| span.end <= at);
        self.secrets.get(next).is_some_and(|span| span.contains(at))
    }

    /// Each import's kind, position and path.
    pub fn imports(&self) -> impl Iterator<Item = (ImportKind, u32, std::borrow::Cow<'_, str>)> {
        self.tree.ids().filter_map(|id| match self.tree[id].form {
            Expression::Import(kind, path) => Some((kind, self.tree[id].at, self.string(path))),
            _ => None,
        })
    }
}
