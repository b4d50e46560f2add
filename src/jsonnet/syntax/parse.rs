//! From tokens to the tree.

use super::token::{self, Token, TokenKind};
use super::tree::*;
use super::{CompileError, MAX_NESTING};

type Result<T> = std::result::Result<T, CompileError>;

pub fn parse(text: &str) -> Result<Tree> {
    let mut parser = Parser { text, token: token::next(text, 0)?, read: 0, depth: 0, tree: Tree::default() };
    parser.expression()?;
    if parser.token.kind != TokenKind::End {
        return Err(parser.expected("the end of the file"));
    }
    Ok(parser.tree)
}

struct Parser<'a> {
    text: &'a str,
    /// The next token.
    token: Token,
    /// Where the previous token ended.
    read: u32,
    depth: usize,
    tree: Tree,
}

/// Tokens and lists.
impl<'a> Parser<'a> {
    fn here(&self) -> u32 {
        self.token.span.start
    }

    /// The next token if it is a symbol, or else nothing.
    fn symbol(&self) -> &'a str {
        if self.token.kind == TokenKind::Symbol { self.token.span.of(self.text) } else { "" }
    }

    fn advance(&mut self) -> Result<Span> {
        let span = self.token.span;
        self.token = token::next(self.text, span.end)?;
        self.read = span.end;
        Ok(span)
    }

    fn skip(&mut self, symbol: &str) -> Result<bool> {
        let is_there = self.symbol() == symbol;
        if is_there {
            self.advance()?;
        }
        Ok(is_there)
    }

    fn require(&mut self, symbol: &str) -> Result<()> {
        if self.skip(symbol)? { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn name(&mut self) -> Result<Span> {
        if self.token.kind == TokenKind::Name { self.advance() } else { Err(self.expected("a name")) }
    }

    fn expected(&self, what: &str) -> CompileError {
        let (at, found) = match self.token.kind {
            TokenKind::Name => (self.here(), "a name".into()),
            TokenKind::Number => (self.here(), "a number".into()),
            TokenKind::String => (self.here(), "a string".into()),
            TokenKind::Symbol => (self.here(), format!("`{}`", self.symbol())),
            TokenKind::End => (self.read, "the end of the file".into()),
        };
        CompileError::syntax(at as usize, &format!("expected {what}, found {found}"))
    }

    /// Items set apart by commas, with perhaps one after the last. It stops before any of `ends`.
    fn list<T>(&mut self, ends: &[&str], mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !ends.contains(&self.symbol()) {
            items.push(item(self)?);
            if !self.skip(",")? && !ends.contains(&self.symbol()) {
                return Err(self.expected(&format!("`,` or `{}`", ends[0])));
            }
        }
        Ok(items)
    }

    /// An expression, if `symbol` announces one.
    fn after(&mut self, symbol: &str) -> Result<Option<Id>> {
        self.skip(symbol)?.then(|| self.expression()).transpose()
    }

    fn add(&mut self, start: u32, at: u32, form: Expression) -> Id {
        self.tree.add(Node { span: Span { start, end: self.read }, at, form })
    }

    fn nested(&mut self, inner: impl FnOnce(&mut Self) -> Result<Id>) -> Result<Id> {
        if self.depth > MAX_NESTING {
            let message = format!("expressions are nested deeper than the limit of {MAX_NESTING}");
            return Err(CompileError::new(self.here(), message));
        }
        self.depth += 1;
        let id = inner(self);
        self.depth -= 1;
        id
    }
}

/// Expressions.
impl Parser<'_> {
    fn expression(&mut self) -> Result<Id> {
        self.nested(|parser| parser.binary(0))
    }

    /// Operands, and the operators between them that bind more tightly than `power`.
    fn binary(&mut self, power: u8) -> Result<Id> {
        let start = self.here();
        let mut left = self.operand()?;
        while let Some(operator) = Operator::written_as(self.symbol()).filter(|next| next.power() > power) {
            let at = self.advance()?.start;
            let right = self.nested(|parser| parser.binary(operator.power()))?;
            left = self.add(start, at, Expression::Binary(operator, left, right));
        }
        Ok(left)
    }

    /// Parses an operand. One that starts with a keyword reaches as far to the right as it can.
    fn operand(&mut self) -> Result<Id> {
        let start = self.here();
        let form = match self.symbol() {
            sign @ ("-" | "+" | "!" | "~") => {
                self.advance()?;
                Expression::Unary(char::from(sign.as_bytes()[0]), self.nested(Self::operand)?)
            }
            "local" => {
                self.advance()?;
                let locals = self.list(&[";"], Self::local)?;
                self.advance()?;
                Expression::Local(locals.into(), self.binary(0)?)
            }
            "assert" => {
                let assertion = self.assertion()?;
                self.require(";")?;
                Expression::Assert(assertion, self.binary(0)?)
            }
            "if" => self.conditional()?,
            "function" => {
                self.advance()?;
                Expression::Function(self.parameters()?, self.expression()?)
            }
            "error" => {
                self.advance()?;
                Expression::Error(self.expression()?)
            }
            "import" => self.import(ImportKind::Code)?,
            "importstr" => self.import(ImportKind::Text)?,
            "importbin" => self.import(ImportKind::Bytes)?,
            _ => return self.suffixed(),
        };
        Ok(self.add(start, start, form))
    }

    fn conditional(&mut self) -> Result<Expression> {
        self.advance()?;
        let condition = self.expression()?;
        self.require("then")?;
        let then = self.expression()?;
        Ok(Expression::If(condition, then, self.skip("else")?.then(|| self.binary(0)).transpose()?))
    }

    fn import(&mut self, kind: ImportKind) -> Result<Expression> {
        let at = self.advance()?.start;
        let path = self.expression()?;
        match self.tree[path].form {
            Expression::String => Ok(Expression::Import(kind, self.tree[path].span)),
            _ => Err(CompileError::syntax(
                at as usize,
                "an import's path must be one string; to use its value, write (import '…')",
            )),
        }
    }

    fn suffixed(&mut self) -> Result<Id> {
        let start = self.here();
        let mut target = self.primary()?;
        loop {
            let (at, form) = match self.symbol() {
                "." => {
                    self.advance()?;
                    let name = self.name()?;
                    (name.start, Expression::Member(target, name))
                }
                "[" => (self.here(), self.index(target)?),
                "(" if matches!(self.tree[target].form, Expression::Variable | Expression::Member(..)) => {
                    (self.tree[target].at, self.call(target)?)
                }
                "(" => (self.here(), self.call(target)?),
                "{" => (self.here(), Expression::Binary(Operator::Add, target, self.primary()?)),
                _ => return Ok(target),
            };
            target = self.add(start, at, form);
        }
    }

    fn primary(&mut self) -> Result<Id> {
        let start = self.here();
        let form = match (self.token.kind, self.symbol()) {
            (TokenKind::Name, _) => Expression::Variable,
            (TokenKind::Number, _) => Expression::Number,
            (TokenKind::String, _) => Expression::String,
            (_, "null") => Expression::Null,
            (_, "true" | "false") => Expression::Boolean,
            (_, "self") => Expression::This,
            (_, "$") => Expression::Outermost,
            (_, "super") => Expression::Super,
            (_, "[") => self.array()?,
            (_, "{") => self.object()?,
            (_, "(") => {
                self.advance()?;
                let inner = self.expression()?;
                self.require(")")?;
                return Ok(inner);
            }
            _ => return Err(self.expected("an expression")),
        };
        // The token itself, or the closing bracket.
        self.advance()?;
        Ok(self.add(start, start, form))
    }

    fn index(&mut self, target: Id) -> Result<Expression> {
        self.advance()?;
        let bound = |parser: &mut Self| {
            (!matches!(parser.symbol(), ":" | "]")).then(|| parser.expression()).transpose()
        };
        let first = bound(self)?;
        let form = if self.skip(":")? {
            let end = bound(self)?;
            let step = if self.skip(":")? { bound(self)? } else { None };
            Expression::Slice(target, [first, end, step].into())
        } else {
            Expression::Index(target, first.ok_or_else(|| self.expected("an index"))?)
        };
        self.require("]")?;
        Ok(form)
    }

    fn call(&mut self, callee: Id) -> Result<Expression> {
        self.advance()?;
        let mut any_named = false;
        let arguments = self.list(&[")"], |parser| {
            let is_named = parser.token.kind == TokenKind::Name
                && token::next(parser.text, parser.token.span.end)?.span.of(parser.text) == "=";
            if any_named && !is_named {
                return Err(parser.expected("a named argument, since one came before"));
            }
            any_named = is_named;
            let name = is_named.then(|| parser.advance()).transpose()?;
            if is_named {
                parser.advance()?;
            }
            Ok((name, parser.expression()?))
        })?;
        self.advance()?;
        Ok(Expression::Call(
            Application { callee, arguments, is_tailstrict: self.skip("tailstrict")? }.into(),
        ))
    }

    fn parameters(&mut self) -> Result<Box<[Parameter]>> {
        self.require("(")?;
        let parameters =
            self.list(&[")"], |parser| Ok(Parameter { name: parser.name()?, default: parser.after("=")? }))?;
        self.advance()?;
        Ok(parameters.into())
    }

    /// What follows the name of a local or a field. Parameters before the `sign` make it a function.
    fn definition<T>(&mut self, sign: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Id)> {
        let start = self.here();
        let parameters = (self.symbol() == "(").then(|| self.parameters()).transpose()?;
        let sign = sign(self)?;
        let value = self.expression()?;
        Ok((sign, parameters.map_or(value, |list| self.add(start, start, Expression::Function(list, value)))))
    }

    fn local(&mut self) -> Result<Local> {
        Ok(Local { name: self.name()?, value: self.definition(|parser| parser.require("="))?.1 })
    }

    fn assertion(&mut self) -> Result<Assertion> {
        Ok(Assertion { at: self.advance()?.start, condition: self.expression()?, message: self.after(":")? })
    }
}

/// Arrays and objects. Each stops before its closing bracket.
impl Parser<'_> {
    fn array(&mut self) -> Result<Expression> {
        self.advance()?;
        let items = self.list(&["]", "for"], Self::expression)?;
        match (self.symbol(), &items[..]) {
            ("]", _) => Ok(Expression::Array(items.into())),
            (_, [item]) => Ok(Expression::Comprehension(*item, self.loops("]")?)),
            _ => {
                Err(CompileError::syntax(self.here() as usize, "exactly one element must come before `for`"))
            }
        }
    }

    fn object(&mut self) -> Result<Expression> {
        self.advance()?;
        let mut object = ObjectLiteral::default();
        self.list(&["}", "for"], |parser| {
            if parser.skip("local")? {
                object.locals.push(parser.local()?);
            } else if parser.symbol() == "assert" {
                object.assertions.push(parser.assertion()?);
            } else {
                object.fields.push(parser.field()?);
            }
            Ok(())
        })?;
        if self.symbol() == "for" {
            if object.fields.len() != 1 || !object.assertions.is_empty() {
                let cause = "exactly one field, and no assertion, must come before `for`";
                return Err(CompileError::syntax(self.here() as usize, cause));
            }
            object.loops = self.loops("}")?;
        }
        object.fields.shrink_to_fit();
        Ok(Expression::Object(object.into()))
    }

    fn field(&mut self) -> Result<FieldDefinition> {
        let name = self.token.span;
        let computed = self.after("[")?;
        if computed.is_some() {
            self.require("]")?;
        } else if matches!(self.token.kind, TokenKind::Name | TokenKind::String) {
            self.advance()?;
        } else if self.symbol().starts_with(char::is_alphabetic) {
            return Err(CompileError::syntax(
                name.start as usize,
                "this is a keyword; to name a field so, quote it",
            ));
        } else {
            return Err(self.expected("a field"));
        }
        let is_method = self.symbol() == "(";
        let ((adds, colons), value) = self.definition(|parser| {
            let adds = !is_method && parser.skip("+")?;
            parser.require(":")?;
            Ok((adds, 1 + u8::from(parser.skip(":")?) + u8::from(parser.skip(":")?)))
        })?;
        Ok(FieldDefinition { name, computed, adds, colons, value })
    }

    fn loops(&mut self, end: &str) -> Result<Box<[Loop]>> {
        let mut loops = Vec::new();
        while self.skip("for")? {
            let name = self.name()?;
            self.require("in")?;
            let over = self.expression()?;
            let mut conditions = Vec::new();
            while let Some(condition) = self.after("if")? {
                conditions.push(condition);
            }
            loops.push(Loop { name, over, conditions });
        }
        if self.symbol() == end { Ok(loops.into()) } else { Err(self.expected(&format!("`{end}`"))) }
    }
}
