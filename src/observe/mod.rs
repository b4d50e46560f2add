//! Reads the cluster and sends dry runs, and hands the answers to `plan`. It changes nothing.

mod ahead;
mod bystanders;
mod census;
mod dealing;
mod foresight;
mod garbage;
mod hooks;
pub mod inventory;
mod pages;
mod preflight;
mod read;
mod saved;
mod search;
mod status;
mod trial;

use std::sync::Arc;

use futures::{Stream, StreamExt};
use tokio::sync::oneshot;

pub use ahead::{EarlyList, Lookout, ReadAhead};
pub use dealing::deal;
pub use preflight::WithoutRights;
use read::Read;
pub use search::absence;
pub use status::Watched;

use crate::base::diagnostic::Result;
use crate::base::parallel;
use crate::cluster::{Cluster, Write};
use crate::plan::collect::Rules;
use crate::plan::{Deletion, Desired, Failures, Plan, Planner, Resolved, Step};

#[derive(Clone)]
pub struct Observer {
    pub cluster: Arc<Cluster>,
    pub planner: Planner,
}

impl Observer {
    pub async fn plan(&self, resolved: Resolved, early: Vec<EarlyList>) -> Result<Plan> {
        let rules = Rules::for_config(&resolved, &self.planner.policy)?;
        let reads = Read::all_of(&resolved, early);
        let (badges, listed_kinds) =
            (rules.as_ref().map(|rules| rules.badges.clone().into()), Read::listed_kinds(&reads));
        let (sender, receiver) = oneshot::channel();
        let steps = async {
            let (observations, listed) = read::all(self, &resolved.desired, reads, badges).await;
            sender.send(listed).ok();
            self.planner.steps(&resolved.desired, observations)
        };
        let garbage = async {
            let Some(rules) = rules else { return Ok(Vec::new()) };
            let listed = async { receiver.await.unwrap_or_default() };
            garbage::find(self, &resolved, rules, &listed_kinds, listed).await
        };
        let (steps, garbage) = tokio::try_join!(steps, garbage)?;
        self.plan_with_hooks(&resolved, steps, garbage).await
    }

    async fn plan_with_hooks(
        &self,
        resolved: &Resolved,
        steps: Vec<Step>,
        mut deletions: Vec<Deletion>,
    ) -> Result<Plan> {
        let fresh = self.planner.debt(resolved, &steps, &deletions);
        let (schedule, spent) = self.schedule(resolved, fresh).await?;
        deletions.extend(spent);
        self.warn_of_bystanders(resolved, &deletions).await;
        Ok(Plan::new(self.planner.policy.clone(), steps, deletions)?.with_hooks(schedule))
    }

    /// A plan to delete whichever of the configured objects exist.
    pub async fn plan_deletion(&self, resolved: Resolved) -> Result<Plan> {
        let mut reads = self.each(resolved.desired.clone(), |observer, desired| async move {
            (observer.cluster.get(&desired.target).await, desired)
        });
        let (mut deletions, mut failures) = (Vec::new(), Failures::default());
        while let Some((live, desired)) = reads.next().await {
            match live {
                Ok(Some(live)) => deletions.push(Deletion::of_configured(&desired, live)),
                Ok(None) => self.planner.notices.explain(format!("{}: it is gone already", desired.target)),
                Err(error) => failures.add(error.about(&desired.target)),
            }
        }
        deletions.extend(failures.or_default(self.leftovers(&resolved).await));
        self.plan_with_hooks(&resolved, Vec::new(), failures.unless_failed(deletions)?).await
    }

    async fn steps(&self, resolved: &Resolved) -> Result<Vec<Step>> {
        let reads = Read::all_of(resolved, Vec::new());
        self.planner.steps(&resolved.desired, read::all(self, &resolved.desired, reads, None).await.0)
    }

    /// How `desired` is sent in a dry run.
    pub fn dry_run(&self, desired: &Desired) -> Write {
        let strict = self.planner.policy.validate;
        Write { dry_run: true, strict, manager: desired.mode.manager(), essential: false }
    }

    fn each<I, F>(
        &self,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(Self, I) -> F,
    ) -> impl Stream<Item = F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        parallel::each(self.cluster.concurrency, items, move |item| work(self.clone(), item))
    }
}
