//! Reads the cluster and sends dry runs, and hands the answers to `plan`. It changes nothing.

mod ahead;
mod cascade;
mod census;
mod claim_owners;
mod crd_fields;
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

use std::collections::HashMap;
use std::sync::Arc;

use futures::{Stream, StreamExt};
use tokio::sync::{Mutex, oneshot};

pub use ahead::{EarlyList, Lookout, ReadAhead};
use claim_owners::ClaimOwners;
pub use dealing::deal;
pub use preflight::WithoutRights;
use read::Read;
pub use search::absence;
pub use status::Watched;

use crate::base::diagnostic::Result;
use crate::base::parallel;
use crate::cluster::{Cluster, Listing, Write};
use crate::object::{ApiError, Object, Resource};
use crate::plan::collect::{self, Rules};
use crate::plan::{Deletion, Desired, Failures, Plan, Planner, Resolved, Step};

#[derive(Clone)]
pub struct Observer {
    pub cluster: Arc<Cluster>,
    pub planner: Planner,
    /// By namespace, as far as they have been needed.
    claim_owners: Arc<Mutex<HashMap<String, ClaimOwners>>>,
}

impl Observer {
    pub fn new(cluster: Arc<Cluster>, planner: Planner) -> Self {
        Self { cluster, planner, claim_owners: Arc::default() }
    }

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
            let Some(rules) = rules else { return Ok(Default::default()) };
            let listed = async { receiver.await.unwrap_or_default() };
            garbage::find(self, &resolved, rules, &listed_kinds, listed).await
        };
        let (steps, (garbage, staying)) = tokio::try_join!(steps, garbage)?;
        let garbage = self.spare_data(&resolved, garbage).await?;
        let refusals = collect::refusals(&garbage, &staying, &resolved, &self.planner.policy);
        let mut plan = self.finish_plan(&resolved, steps, garbage).await?;
        plan.refuse(refusals);
        Ok(plan)
    }

    /// Takes out of `deletions` what must stay for the sake of other objects.
    async fn spare_data(&self, resolved: &Resolved, deletions: Vec<Deletion>) -> Result<Vec<Deletion>> {
        let deletions = self.planner.spare_used_secrets(resolved, deletions);
        let deletions = self.spare_claim_owners(deletions).await?;
        self.spare_holders(resolved, deletions).await
    }

    /// Adds the hooks, and the refusals of CRDs that drop a field.
    async fn finish_plan(
        &self,
        resolved: &Resolved,
        steps: Vec<Step>,
        mut deletions: Vec<Deletion>,
    ) -> Result<Plan> {
        let fresh = self.planner.debt(resolved, &steps, &deletions);
        let (schedule, spent) = self.schedule(resolved, fresh).await?;
        deletions.extend(spent);
        let mut plan = Plan::new(self.planner.policy.clone(), steps, deletions, schedule);
        plan.refuse(self.check_dropped_fields(&plan).await?);
        Ok(plan)
    }

    /// A plan to delete whichever of the configured objects exist.
    pub async fn plan_deletion(&self, resolved: Resolved) -> Result<Plan> {
        let mut reads = self.each(resolved.desired.clone(), |observer, desired| async move {
            (observer.cluster.get(&desired.target).await, desired)
        });
        let (mut deletions, mut failures) = (Vec::new(), Failures::default());
        while let Some((live, desired)) = reads.next().await {
            match live {
                Ok(Some(live)) => {
                    let deletion =
                        Deletion::of_configured(&desired, live, &self.planner.policy, &self.planner.notices);
                    deletions.extend(failures.or_default(deletion));
                }
                Ok(None) => self.planner.notices.explain(format!("{}: it is gone already", desired.target)),
                Err(error) => failures.add(error.about(&desired.target)),
            }
        }
        deletions.extend(failures.or_default(self.leftovers(&resolved).await));
        let deletions = self.spare_data(&resolved, failures.unless_failed(deletions)?).await?;
        self.finish_plan(&resolved, Vec::new(), deletions).await
    }

    async fn steps(&self, resolved: &Resolved) -> Result<Vec<Step>> {
        let reads = Read::all_of(resolved, Vec::new());
        self.planner.steps(&resolved.desired, read::all(self, &resolved.desired, reads, None).await.0)
    }

    /// A collection's objects, less their `managedFields`. `namespace` is empty for all. `None` if the user may not list them.
    async fn list_if_allowed(
        &self,
        resource: &Arc<Resource>,
        namespace: &str,
    ) -> Result<Option<Vec<Object>>, ApiError> {
        let listing = Listing::new(resource, namespace, 500);
        match self.cluster.list(listing, |item| item.whole().map(without_managed_fields)).await {
            Err(error) if error.is(403) => Ok(None),
            listed => listed.map(Some),
        }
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

fn without_managed_fields(mut live: Object) -> Object {
    live.metadata_mut().remove("managedFields");
    live
}
