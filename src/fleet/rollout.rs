//! Carries out a fleet's plans, group by group, and accounts for each environment if that fails.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;

use super::{Faults, Fleet, Member};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::notice::{Notice, Notices, Scope};
use crate::plan::Plan;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Applied,
    Unchanged,
    Failed,
    NotStarted,
}

impl Fleet<Plan> {
    /// Nothing starts unless every environment is planned, and no group unless all before it have succeeded.
    pub async fn roll_out(
        self,
        notices: &Notices,
        carry_out: impl AsyncFn(&Member, Plan) -> Result<()>,
        on_end: impl Fn(&Member, Fate),
    ) -> Result<()> {
        let (groups, Self { members, mut faults, is_many, .. }) = (self.turns(), self);
        let (members, mut plans): (Vec<_>, Vec<_>) =
            members.into_iter().map(|(member, plan)| (member, Some(plan))).unzip();
        let mut fates = vec![Fate::NotStarted; members.len()];
        let name = |index: &usize| members[*index].scope.as_ref().map(ToString::to_string);
        for group in groups {
            if !faults.failure.is_empty() {
                break;
            }
            if is_many {
                notices.send(Notice::Awaiting(group.iter().filter_map(name).collect()));
            }
            let started = group.into_iter().filter_map(|index| Some((index, plans[index].take()?)));
            let runs = started.map(async |(index, plan)| {
                let fate = if !plan.has_changes() { Fate::Unchanged } else { Fate::Applied };
                let result = carry_out(&members[index], plan).await;
                if let Some(name) = name(&index) {
                    notices.send(Notice::Ready(name));
                }
                (index, result.map(|()| fate))
            });
            for (index, result) in join_all(runs).await {
                fates[index] = result.unwrap_or_else(|failure| {
                    faults.add(&members[index], failure);
                    Fate::Failed
                });
                on_end(&members[index], fates[index]);
            }
        }
        if is_many && !faults.failure.is_empty() {
            let scopes =
                members.iter().zip(fates).filter_map(|(member, fate)| Some((member.scope.as_ref()?, fate)));
            faults.failure.add(account(scopes, &faults));
        }
        faults.failure.unless_failed(())
    }
}

fn account<'a>(fates: impl Iterator<Item = (&'a Arc<Scope>, Fate)>, faults: &'a Faults) -> Diagnostic {
    let mut names = BTreeMap::<_, Vec<_>>::from(
        [Fate::Applied, Fate::Failed, Fate::NotStarted].map(|fate| (fate, Vec::new())),
    );
    let failed = faults.broken.iter().map(|scope| (scope, Fate::Failed));
    for (scope, fate) in fates.filter(|(scope, _)| !faults.broken.contains(scope)).chain(failed) {
        let (names, name) = (names.entry(fate).or_default(), scope.to_string());
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names.into_iter().fold(
        Diagnostic::new("the run did not finish in every environment"),
        |error, (fate, names)| {
            let word = match fate {
                Fate::Applied => "applied",
                Fate::Unchanged => "unchanged",
                Fate::Failed => "failed",
                Fate::NotStarted => "not started",
            };
            error.detail(format!(
                "{word}: {}",
                if names.is_empty() { "none".into() } else { names.join(", ") }
            ))
        },
    )
}
