//! Comprehensions. jrsonnet's own evaluate each element that they loop over, and its arrays try to
//! compute their elements early, from the wrong variables.

use super::{Lowering, Operation};
use crate::jsonnet::syntax::{Id, Loop};

impl Lowering<'_> {
    pub(super) fn comprehension(&mut self, item: Id, loops: &[Loop]) {
        let Some((each, inner)) = loops.split_first() else { return self.element(item) };
        let function = |writer: &mut Self| {
            writer.put(",function");
            writer.parenthesised(|writer| writer.copy(each.name));
        };
        let action =
            Operation::Loop { is_filtered: !each.conditions.is_empty(), is_outer: !inner.is_empty() };
        self.apply(self.at(each.over), action, |writer| {
            writer.expression(each.over);
            function(writer);
            writer.comprehension(item, inner);
            for (index, condition) in each.conditions.iter().enumerate() {
                if index == 0 {
                    function(writer)
                } else {
                    writer.put("&&")
                }
                writer.condition(*condition);
            }
        });
    }

    /// The loops of an object comprehension stay jrsonnet's, since only they make one layer of many
    /// fields. A range that names the table is also never taken for a constant, and computed too early.
    pub(super) fn object_loops(&mut self, loops: &[Loop]) {
        for each in loops {
            self.put(" for ");
            self.copy(each.name);
            self.put(" in ");
            self.apply_to(self.at(each.over), Operation::Enclose, [each.over]);
            for condition in &each.conditions {
                self.put("if ");
                self.condition(*condition);
            }
        }
    }
}
