//! Where hooks fall among a plan's writes and deletions.

use super::hooks::{Call, Moment, Phase, is_hook};
use super::{Action, Change, Deletion, Plan, Purpose, Step};
use crate::object::{Stage, Target};

/// One thing that a plan does.
pub struct Item<'a> {
    pub action: Action,
    pub target: &'a Target,
    /// For a hook.
    pub moment: Option<Moment>,
}

impl Plan {
    /// Whether it comes before the hooks, which may need its namespace or its kind.
    pub fn precedes_hooks(&self, step: &Step) -> bool {
        self.schedule.has(Phase::Pre)
            && matches!(step.change, Change::Create(_))
            && step.desired.stage <= Stage::Namespaces
            && self.steps.first().is_some_and(|first| first.desired.wave == step.desired.wave)
    }

    /// Whether it waits for the last hook. Collection does, and so does what a `post-delete` hook may need.
    pub fn follows_hooks(&self, deletion: &Deletion) -> bool {
        self.policy.purpose != Purpose::Delete
            || self.schedule.has(Phase::Post)
                && (deletion.rank.1 <= Stage::Namespaces || is_hook(&deletion.live))
    }

    /// Everything that the plan would do, in order.
    pub fn agenda(&self) -> Vec<Item<'_>> {
        fn write(step: &Step) -> Option<Item<'_>> {
            Some(Item { action: step.change.action()?, target: &step.desired.target, moment: None })
        }
        fn delete(deletion: &Deletion) -> Item<'_> {
            Item { action: deletion.action(), target: &deletion.target, moment: None }
        }
        fn run((_, call): (usize, &Call)) -> Option<Item<'_>> {
            Some(Item { moment: Some(call.moment), ..write(&call.step)? })
        }
        let (first, steps): (Vec<_>, Vec<_>) = self.steps.iter().partition(|step| self.precedes_hooks(step));
        let (displaced, deletions): (Vec<_>, Vec<_>) =
            self.deletions.iter().partition(|deletion| deletion.successor.is_some());
        let (last, deletions): (Vec<_>, Vec<_>) =
            deletions.into_iter().partition(|deletion| self.follows_hooks(deletion));
        let mut items: Vec<_> = first.into_iter().filter_map(write).collect();
        items.extend(self.schedule.of_phase(Phase::Pre).filter_map(run));
        for step in steps {
            let in_its_way =
                displaced.iter().filter(|deletion| deletion.successor.as_ref() == Some(&step.desired.target));
            items.extend(in_its_way.copied().map(delete).chain(write(step)));
        }
        items.extend(deletions.into_iter().map(delete));
        items.extend(self.schedule.of_phase(Phase::Post).filter_map(run));
        items.extend(last.into_iter().map(delete));
        items
    }
}
