//! Operators, indexes and slices.

use super::{Expected, Lowering, Operation, TableEntry};
use crate::jsonnet::syntax::{Bound, Expression, Id, Operator};

impl Lowering<'_> {
    /// Writes `id` so that no operator around it can take it apart.
    fn operand(&mut self, id: Id) {
        self.parenthesised(|writer| writer.expression(id));
    }

    /// Writes a value that must be a boolean, so that no operator around it can take it apart.
    pub(super) fn condition(&mut self, id: Id) {
        use Operator::*;
        match self.form(id) {
            Expression::Boolean
            | Expression::Unary('!', _)
            | Expression::Binary(Or | And | Equal | Unequal | Less | AtMost | Greater | AtLeast | In, ..) => {
                self.operand(id);
            }
            _ => self.apply_to(self.at(id), Operation::Expect(Expected::Condition), [id]),
        }
    }

    pub(super) fn unary(&mut self, at: u32, sign: char, operand: Id) {
        let signed = |writer: &mut Self| {
            writer.unit.code.push(sign);
            if sign == '!' { writer.condition(operand) } else { writer.operand(operand) }
        };
        match (sign, self.form(operand)) {
            ('~', _) => self.apply_to(at, Operation::Complement, [operand]),
            ('!', _) | (_, Expression::Number) => signed(self),
            _ => self.apply(at, Operation::Pass, signed),
        }
    }

    pub(super) fn binary(&mut self, id: Id, operator: Operator, left: Id, right: Id) {
        use Operator::*;
        let infix = |writer: &mut Self| {
            writer.operand(left);
            writer.put(operator.symbol());
            match (operator, writer.form(right)) {
                (In, Expression::Super) => writer.put(" super"),
                _ => writer.operand(right),
            }
        };
        // jrsonnet compares only numbers wrongly, and fails only on two functions.
        let is_plain =
            |id| matches!(self.form(id), Expression::Null | Expression::Boolean | Expression::String);
        match operator {
            Add => {
                let (operands, signs) = self.chain(id, operator);
                self.apply_to(self.at(id), Operation::Sum(signs), operands);
            }
            And | Or => {
                for (index, operand) in self.chain(id, operator).0.into_iter().enumerate() {
                    self.put(if index > 0 { operator.symbol() } else { "" });
                    self.condition(operand);
                }
            }
            Equal | Unequal if is_plain(left) || is_plain(right) => infix(self),
            Equal | Unequal | Modulo | Multiply | ShiftLeft => {
                self.apply_to(self.at(id), Operation::Binary(operator), [left, right]);
            }
            _ => self.apply(self.at(id), Operation::Pass, infix),
        }
    }

    /// The operands of `a + b + c` and the positions of its signs. Written flat, its length is no depth.
    fn chain(&self, mut id: Id, operator: Operator) -> (Vec<Id>, Vec<u32>) {
        let mut operands = Vec::new();
        let mut signs = Vec::new();
        while let Expression::Binary(inner, left, right) = *self.form(id)
            && inner == operator
        {
            operands.push(right);
            signs.push(self.at(id));
            id = left;
        }
        operands.push(id);
        operands.reverse();
        signs.reverse();
        (operands, signs)
    }

    /// `target.a.b`
    pub(super) fn members(&mut self, id: Id, is_called: bool) {
        let mut target = id;
        let mut names = Vec::new();
        while let Expression::Member(inner, name) = *self.form(target) {
            // `super.a` is no member of a value.
            if matches!(self.form(inner), Expression::Super) && !names.is_empty() {
                break;
            }
            names.push(name);
            target = inner;
        }
        names.reverse();
        match (self.form(target), &names[..]) {
            (Expression::Super, &[name]) => {
                let inherited = |writer: &mut Self| {
                    writer.apply(name.start, Operation::Super { is_computed: false }, |writer| {
                        writer.put("super.");
                        writer.copy(name);
                    });
                };
                if is_called {
                    self.apply(name.start, Operation::Expect(Expected::Callee), inherited);
                } else {
                    inherited(self);
                }
            }
            (Expression::Variable, &[name]) if self.bound(target) == Some(Bound::Std) => {
                self.entry(name.start, TableEntry::Std { name, is_called });
            }
            _ => self.apply_to(self.at(id), Operation::Members { names, is_called }, [target]),
        }
    }

    pub(super) fn index(&mut self, at: u32, target: Id, index: Id) {
        if !matches!(self.form(target), Expression::Super) {
            return self.apply_to(at, Operation::Index, [target, index]);
        }
        self.apply(at, Operation::Super { is_computed: true }, |writer| {
            writer.put("super[");
            writer.expression(index);
            writer.put("]");
        });
    }

    pub(super) fn slice(&mut self, at: u32, target: Id, [start, end, step]: [Option<Id>; 3]) {
        self.apply(at, Operation::Slice, |writer| {
            writer.separated([Some(target), start, end, step], |writer, part| match part {
                Some(part) => writer.expression(part),
                None => writer.put("null"),
            });
        });
    }
}
