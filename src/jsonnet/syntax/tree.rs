//! The shape of a parsed program. Names and literals stay in the text, and are read when needed.

use std::ops::Index;

/// A range of bytes in the text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn of(self, text: &str) -> &str {
        &text[self.start as usize..self.end as usize]
    }

    pub fn contains(self, at: u32) -> bool {
        (self.start..self.end).contains(&at)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Id(u32);

impl Id {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Every expression of a program. Each comes straight after those within it.
#[derive(Default)]
pub struct Tree(Vec<Node>);

impl Tree {
    pub(super) fn add(&mut self, node: Node) -> Id {
        self.0.push(node);
        self.root()
    }

    pub fn root(&self) -> Id {
        Id(self.0.len() as u32 - 1)
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = Id> + use<> {
        (0..self.0.len() as u32).map(Id)
    }

    /// `id` and all that lies within it.
    pub fn within(&self, id: Id) -> impl Iterator<Item = Id> {
        (0..=id.0).rev().map(Id).take_while(move |inner| self[*inner].span.start >= self[id].span.start)
    }
}

impl Index<Id> for Tree {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.0[id.index()]
    }
}

pub struct Node {
    pub span: Span,
    /// Where an error points: at an operator, at a field's or a callee's name, or else at the start.
    pub at: u32,
    pub form: Expression,
}

pub enum Expression {
    Null,
    Boolean,
    Number,
    String,
    Variable,
    /// `self`
    This,
    /// `$`
    Outermost,
    Super,
    Array(Box<[Id]>),
    Comprehension(Id, Box<[Loop]>),
    Object(Box<ObjectLiteral>),
    /// `object.name`
    Member(Id, Span),
    Index(Id, Id),
    Slice(Id, Box<[Option<Id>; 3]>),
    Call(Box<Application>),
    Function(Box<[Parameter]>, Id),
    Local(Box<[Local]>, Id),
    Assert(Assertion, Id),
    If(Id, Id, Option<Id>),
    Error(Id),
    Import(ImportKind, Span),
    Unary(char, Id),
    /// `a { … }` is `a + { … }`.
    Binary(Operator, Id, Id),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImportKind {
    Code,
    Text,
    Bytes,
}

/// `for name in over`, and the `if`s that follow it.
pub struct Loop {
    pub name: Span,
    pub over: Id,
    pub conditions: Vec<Id>,
}

#[derive(Default)]
pub struct ObjectLiteral {
    pub locals: Vec<Local>,
    pub assertions: Vec<Assertion>,
    pub fields: Vec<FieldDefinition>,
    /// The loops of an object comprehension, or none for any other object.
    pub loops: Box<[Loop]>,
}

/// A method is a field whose value is a function.
pub struct FieldDefinition {
    /// The name, or the bracket before a computed one.
    pub name: Span,
    pub computed: Option<Id>,
    /// Whether it is written with `+:`.
    pub adds: bool,
    /// How many colons follow the name, from 1 to 3.
    pub colons: u8,
    pub value: Id,
}

pub struct Local {
    pub name: Span,
    pub value: Id,
}

pub struct Parameter {
    pub name: Span,
    pub default: Option<Id>,
}

#[derive(Clone, Copy)]
pub struct Assertion {
    pub at: u32,
    pub condition: Id,
    pub message: Option<Id>,
}

pub struct Application {
    pub callee: Id,
    /// The arguments, each with its name if it has one. Named arguments come last.
    pub arguments: Vec<(Option<Span>, Id)>,
    pub is_tailstrict: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

impl Operator {
    /// Every operator with its symbol and how tightly it binds, in the order of the variants.
    const ALL: [(Self, &str, u8); 19] = [
        (Self::Or, "||", 1),
        (Self::And, "&&", 2),
        (Self::BitOr, "|", 3),
        (Self::BitXor, "^", 4),
        (Self::BitAnd, "&", 5),
        (Self::Equal, "==", 6),
        (Self::Unequal, "!=", 6),
        (Self::Less, "<", 7),
        (Self::AtMost, "<=", 7),
        (Self::Greater, ">", 7),
        (Self::AtLeast, ">=", 7),
        (Self::In, "in", 7),
        (Self::ShiftLeft, "<<", 8),
        (Self::ShiftRight, ">>", 8),
        (Self::Add, "+", 9),
        (Self::Subtract, "-", 9),
        (Self::Multiply, "*", 10),
        (Self::Divide, "/", 10),
        (Self::Modulo, "%", 10),
    ];

    pub(super) fn written_as(symbol: &str) -> Option<Self> {
        Self::ALL.iter().find(|row| row.1 == symbol).map(|row| row.0)
    }

    pub fn symbol(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub(super) fn power(self) -> u8 {
        Self::ALL[self as usize].2
    }
}
