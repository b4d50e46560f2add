//! Reads the live objects and plans each one as it arrives.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;

use super::rejection::{Failures, rejection};
use super::resolve::Resolved;
use super::{Event, Run};
use crate::cluster::Listing;
use crate::diagnostic::{Failure, Result, list_some};
use crate::object::{Identity, Object, Stage};
use crate::plan::{Action, Change, Desired, Mode, Plan, Step};

/// Up to this many objects are read one by one, which costs the same however crowded the cluster is.
const FEW_OBJECTS: usize = 64;
/// The fewest objects of one kind and namespace that are worth a LIST.
const WORTH_LISTING: usize = 4;
const MAX_PAGE: usize = 250;
const MAX_DRY_RUNS: usize = 5;

/// How much a plan is to know beyond what writing it needs.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Detail {
    ForWriting,
    /// Also what the server would make of each doubtful edit.
    ForPreview,
    /// Also the live objects that are unchanged.
    WithUnchanged,
}

/// An object's position in the plan, and the object.
type Numbered = (usize, Arc<Desired>);

impl Run {
    pub async fn plan(self: &Arc<Self>, resolved: Resolved, detail: Detail) -> Result<Plan> {
        let (mut plan, garbage) =
            tokio::try_join!(self.plan_writes(resolved.desired.clone(), detail), self.garbage(&resolved))?;
        plan.set_deletions(garbage);
        self.limit_deletions(&plan).map(|()| plan)
    }

    pub(super) fn limit_deletions(&self, plan: &Plan) -> Result<()> {
        let deleted =
            plan.actions().filter(|(action, _)| matches!(action, Action::Collect | Action::Recreate));
        let deleted: Vec<_> = deleted.map(|(_, target)| target.to_string()).collect();
        if let Some(limit) = self.policy.max_deletions.filter(|limit| deleted.len() > *limit) {
            let (count, names) = (deleted.len(), list_some(&deleted, 20));
            return Err(Failure::new(format!(
                "the plan deletes {count} objects, and --max-deletions allows {limit}: {names}"
            )));
        }
        Ok(())
    }

    /// Refuses a change that the policy forbids, or that is not the reviewed one.
    pub(super) fn permit(&self, desired: &Desired, change: Change) -> Result<Change> {
        match change {
            Change::Create if desired.mode == Mode::Patch => {
                Err(desired.error("it was not found, so it cannot be patched").into())
            }
            Change::Create if !self.policy.create => {
                Err(desired.error("it does not exist, and --create=false forbids creating it").into())
            }
            change => {
                let review =
                    self.reviews.get().and_then(|reviews| reviews.get(&Identity::of(desired.object())));
                review.map_or(Ok(()), |review| review.check(desired, &change)).map(|()| change)
            }
        }
    }

    async fn plan_writes(self: &Arc<Self>, desired: Vec<Arc<Desired>>, detail: Detail) -> Result<Plan> {
        self.emit(Event::Phase("Reading", desired.len()));
        let numbered: Vec<_> = desired.iter().cloned().enumerate().collect();
        let collections = numbered.chunk_by(|(_, a), (_, b)| {
            a.target.resource == b.target.resource && a.target.namespace == b.target.namespace
        });
        let (listed, single): (Vec<_>, Vec<_>) = collections
            .map(<[_]>::to_vec)
            .partition(|group| desired.len() > FEW_OBJECTS && group.len() >= WORTH_LISTING);
        let mut changes: Vec<_> = desired.iter().map(|_| None).collect();
        let mut groups = [listed, single.concat().into_iter().map(|item| vec![item]).collect()].concat();
        let mut forbidden = HashSet::new();
        while !groups.is_empty() {
            let mut results = self.each(std::mem::take(&mut groups), |run, group| run.observe(group, detail));
            while let Some(observed) = results.next().await {
                self.emit(Event::Advanced(observed.planned.len()));
                observed.planned.into_iter().for_each(|(position, change)| changes[position] = Some(change));
                groups.extend(observed.left.into_iter().map(|item| vec![item]));
                forbidden.extend(observed.forbidden);
            }
        }
        let (mut plan, mut failures, mut new_namespaces) =
            (Plan::default(), Failures::default(), HashSet::new());
        let mut recreated = Vec::new();
        for (position, (desired, change)) in
            desired.into_iter().zip(changes.into_iter().flatten()).enumerate()
        {
            // Rights in a namespace may come with it, and before it exists it holds nothing.
            let is_new = forbidden.contains(&position) && new_namespaces.contains(&desired.target.namespace);
            // A recreated CRD takes its instances with it.
            let loses_kind = recreated.contains(&format!(
                "{}.{}",
                desired.target.resource.plural,
                desired.target.resource.group()
            ));
            let change = if is_new || loses_kind { Ok(Change::Create) } else { change };
            match change.and_then(|change| self.permit(&desired, change)) {
                Ok(change) => {
                    if desired.stage == Stage::Namespaces && matches!(change, Change::Create) {
                        new_namespaces.insert(desired.target.name.clone());
                    }
                    if desired.stage == Stage::Definitions && matches!(change, Change::Recreate(_)) {
                        recreated.push(desired.target.name.clone());
                    }
                    self.notices.explain(format!("{}: {}", desired.target, change.reason()));
                    plan.steps.push(Step { desired, change });
                }
                Err(failure) => failures.add(failure),
            }
        }
        failures.unless_failed(plan)
    }

    async fn observe(self: Arc<Self>, group: Vec<Numbered>, detail: Detail) -> Observed {
        let mut observed = Observed::default();
        if let [(position, desired)] = &group[..] {
            let live = self.cluster.get(&desired.target).await;
            observed.forbidden = live.as_ref().is_err_and(|error| error.is(403)).then_some(*position);
            let change = match live {
                Ok(live) => self.decide(desired, live, detail).await,
                Err(error) => Err(rejection(desired, error)),
            };
            observed.planned.push((*position, change));
        } else {
            self.observe_by_listing(&group, detail, &mut observed).await;
        }
        observed
    }

    /// Lists a collection for as long as its pages are mostly ours. What that leaves is read one by one.
    async fn observe_by_listing(
        self: &Arc<Self>,
        group: &[Numbered],
        detail: Detail,
        observed: &mut Observed,
    ) {
        let Some(target) = group.first().map(|(_, desired)| &desired.target) else { return };
        let mut wanted: HashMap<_, _> =
            group.iter().map(|item| (item.1.target.name.as_str(), item)).collect();
        let limit = (group.len() * 2 + 10).min(MAX_PAGE);
        // Live objects are several times the size of their config. Far beyond that, the page is others' data.
        let sizes = group.iter().map(|(_, desired)| weight(desired.object()));
        let max_bytes = (6 * sizes.sum::<usize>() / group.len() + 8192) * limit;
        let (mut after, mut complete, mut doubtful) = (String::new(), false, Vec::new());
        while !wanted.is_empty() && !complete {
            let listing = Listing {
                after: &after,
                max_bytes,
                ..Listing::new(&target.resource, &target.namespace, limit)
            };
            let page = match self.cluster.list(&listing).await {
                Ok(page) => page,
                Err(error) if error.is(404) => {
                    complete = true;
                    break;
                }
                _ => break,
            };
            let before = wanted.len();
            for (name, parse) in page.items(&target.resource) {
                let Some(item @ (position, desired)) = wanted.remove(name.as_str()) else { continue };
                match parse().map(|live| Change::decide(desired, Some(live), &self.notices)) {
                    None => observed.left.push(item.clone()),
                    Some(Ok(change)) if self.needs_dry_run(desired, &change, detail) => {
                        doubtful.push(item.clone())
                    }
                    Some(change) => {
                        observed.planned.push((*position, change.map(|change| trimmed(change, detail))))
                    }
                }
            }
            (after, complete) = (page.next().into(), page.next().is_empty());
            if (before - wanted.len()) * 4 < limit {
                break;
            }
        }
        // These need further requests, which go faster side by side.
        observed.left.extend(doubtful);
        for item in wanted.into_values() {
            match complete {
                true => observed.planned.push((item.0, Ok(Change::Create))),
                false => observed.left.push(item.clone()),
            }
        }
    }

    fn needs_dry_run(&self, desired: &Desired, change: &Change, detail: Detail) -> bool {
        let Change::Update(update) = change else { return false };
        update.may_be_needless()
            || self.may_recreate(desired)
            || detail >= Detail::ForPreview && update.is_unconfirmed()
    }

    /// Plans one object, and where doubt remains asks the server by a dry run.
    pub(super) async fn decide(
        &self,
        desired: &Desired,
        mut live: Option<Object>,
        detail: Detail,
    ) -> Result<Change> {
        let mut dry_runs = 0;
        loop {
            let change = Change::decide(desired, live, &self.notices)?;
            let update =
                match (self.needs_dry_run(desired, &change, detail) && dry_runs < MAX_DRY_RUNS, change) {
                    (true, Change::Update(update)) => update,
                    (_, change) => return Ok(trimmed(change, detail)),
                };
            dry_runs += 1;
            let how = self.how(desired, true);
            match self
                .cluster
                .replace(&desired.target, &desired.body(Some(&update), &self.notices), how)
                .await
            {
                Ok(stored) => return Ok(trimmed(update.settle(stored), detail)),
                Err(error) if error.is_general() => return Err(error.into()),
                Err(error) if error.is_immutable() && self.may_recreate(desired) => {
                    return self
                        .check_replacement(desired, &update.live, error)
                        .await
                        .map(|()| Change::Recreate(update));
                }
                Err(error) if error.is(409) || error.is(404) => {
                    live =
                        self.cluster.get(&desired.target).await.map_err(|error| rejection(desired, error))?;
                }
                Err(error) => {
                    self.notices.explain(format!("{}: a dry run was refused: {error}", desired.target));
                    return Ok(Change::Update(update));
                }
            }
        }
    }
}

#[derive(Default)]
struct Observed {
    planned: Vec<(usize, Result<Change>)>,
    left: Vec<Numbered>,
    /// The position of an object that we may not read.
    forbidden: Option<usize>,
}

/// Lets go of an unchanged live object: they are most of a run's memory.
fn trimmed(change: Change, detail: Detail) -> Change {
    match change {
        Change::Unchanged(_) if detail < Detail::WithUnchanged => Change::Unchanged(None),
        change => change,
    }
}

/// Roughly the size of `value` as JSON.
fn weight(value: &serde_json::Value) -> usize {
    match value {
        serde_json::Value::String(text) => text.len() + 3,
        serde_json::Value::Array(items) => items.iter().map(weight).sum(),
        serde_json::Value::Object(fields) => {
            fields.iter().map(|(name, value)| name.len() + 4 + weight(value)).sum()
        }
        _ => 5,
    }
}
