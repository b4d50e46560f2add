//! A planner, with the means to answer what it asks about one object.

use std::sync::Arc;

use futures::Stream;

use super::claim_owners::ClaimOwners;
use super::origin::OriginReader;
use super::{restarts, server_dry_run};
use crate::base::diagnostic::Result;
use crate::base::parallel;
use crate::cluster::{Cluster, Fence, ListParams, PostParams};
use crate::object::{ApiError, ApiResource, Object};
use crate::plan::app::LiveApp;
use crate::plan::ownership::Ownership;
use crate::plan::{Change, DecisionOrRequest, Desired, Planner, Recreation, autoscaling};
use crate::readiness;
use crate::resolve::ServerKinds;

/// The planner of one environment, with the cluster and the git checkout that answer its questions.
#[derive(Clone)]
pub struct Observer {
    pub cluster: Arc<Cluster>,
    pub planner: Planner,
    /// The inventory and the Leases of the environment's app, as they were before any object was read.
    pub app: Arc<LiveApp>,
    pub claim_owners: Arc<ClaimOwners>,
    pub origin_reader: OriginReader,
}

impl Observer {
    pub fn new(
        cluster: Arc<Cluster>,
        planner: Planner,
        app: Arc<LiveApp>,
        origin_reader: OriginReader,
    ) -> Self {
        let claim_owners = ClaimOwners::new(cluster.clone()).into();
        Self { cluster, planner, app, claim_owners, origin_reader }
    }

    /// Makes the observer that is used while a plan is applied. It remembers nothing that planning has read
    /// from the cluster, and sends a write only while each of `fences` lets it.
    pub fn for_writing(&self, fences: Vec<Arc<Fence>>) -> Self {
        let cluster = self.cluster.with_fences(fences).into();
        Self::new(cluster, self.planner.for_writing(), self.app.clone(), self.origin_reader.clone())
    }

    pub fn kinds(&self) -> ServerKinds {
        ServerKinds { cluster: self.cluster.clone(), notices: self.planner.notices.clone() }
    }

    /// Lists the pods that the selector of `workload` finds. It gives `None` if the user may not.
    pub(super) async fn pods_of(&self, workload: &Object) -> Result<Option<Vec<Object>>, ApiError> {
        let resource = ApiResource::core("Pod");
        let selector = readiness::pod_selector(workload);
        let params =
            ListParams { selector: &selector, ..ListParams::new(&resource, workload.namespace(), 500) };
        match self.cluster.list(params, |item| item.full()).await {
            Err(error) if error.is(403) => Ok(None),
            listed => listed.map(Some),
        }
    }

    /// Plans one object, whose state is `live`, and makes each request that the planner asks for.
    pub async fn decide(&self, desired: &Desired, live: Option<Object>) -> Result<Change> {
        match self.start_object(desired, live)? {
            DecisionOrRequest::ReadSources(live) => {
                let mut observer = self.clone();
                observer.planner.restarts.sources = Some(restarts::read_sources(self, desired).await?.into());
                observer.answer(desired, observer.start_object(desired, live)?).await
            }
            next => self.answer(desired, next).await,
        }
    }

    /// Makes the planner's requests for one object, from `next` on, until it has decided.
    async fn answer(&self, desired: &Desired, mut next: DecisionOrRequest) -> Result<Change> {
        loop {
            next = match next {
                DecisionOrRequest::ReadSources(_) => {
                    unreachable!("the sources are asked for first, and only once")
                }
                DecisionOrRequest::Decided(Change::Recreate(recreation)) => {
                    self.check_claims(desired, &recreation).await?;
                    return Ok(Change::Recreate(recreation));
                }
                DecisionOrRequest::Decided(change) => return Ok(change),
                DecisionOrRequest::ListAutoscalers(live) => {
                    let listed = self.list_autoscalers(live.namespace()).await;
                    listed.map_err(|error| desired.rejection(error))?;
                    self.start_object(desired, Some(live))?
                }
                DecisionOrRequest::DryRunUpdate(_) => server_dry_run::update(self, desired, next).await?,
                DecisionOrRequest::DryRunReplacement(recreation) => {
                    server_dry_run::replacement(self, desired, &recreation).await?;
                    DecisionOrRequest::Decided(Change::Recreate(recreation))
                }
            };
        }
    }

    /// Begins to plan one object, with no request. git is asked only if the object may have to be written.
    pub(super) fn start_object(&self, desired: &Desired, live: Option<Object>) -> Result<DecisionOrRequest> {
        match &live {
            Some(live) if self.planner.is_unchanged_by_quick_check(desired, live) => {
                return Ok(DecisionOrRequest::Decided(Change::Unchanged(None)));
            }
            Some(live) if Ownership::depends_on_origin(live, desired.object()) => self.compare_origin(live),
            _ => self.read_own_origin(),
        }
        self.planner.start_object(desired, live)
    }

    /// Tells the planner the config's origin, which it notes on each object that is written.
    pub fn read_own_origin(&self) {
        self.origin_reader.read_own(&self.planner.origins);
    }

    /// Tells the planner the config's origin, and how the origin that `live` notes relates to that.
    pub fn compare_origin(&self, live: &Object) {
        self.origin_reader.compare(live, &self.planner.origins);
    }

    /// Tells the planner of a namespace's HorizontalPodAutoscalers.
    pub(super) async fn list_autoscalers(&self, namespace: &str) -> Result<(), ApiError> {
        let resource = ApiResource::guessed("autoscaling/v1", "HorizontalPodAutoscaler");
        let listed = self.cluster.list_if_allowed(&resource, namespace).await?;
        autoscaling::note_live(&self.planner, namespace, listed);
        Ok(())
    }

    /// Says why deleting `live` may lose a PersistentVolumeClaim. It gives `None` if no claim is at risk, or if the user
    /// allows data loss.
    pub async fn claim_at_risk(&self, live: &Object) -> Result<Option<String>, ApiError> {
        if self.planner.options.allow_data_loss || live.is_being_deleted() {
            return Ok(None);
        }
        self.claim_owners.risk_of_deleting(live).await
    }

    /// Fails if deleting the old object of a recreation would take a claim with it.
    async fn check_claims(&self, desired: &Desired, recreation: &Recreation) -> Result<()> {
        if recreation.orphans_pods() {
            return Ok(());
        }
        let risk = self.claim_at_risk(&recreation.rejected_update.live).await;
        let Some(cause) = risk.map_err(|error| desired.rejection(error))? else { return Ok(()) };
        let error = desired.error(&format!("it needs recreating, but {cause}"));
        Err(error.hint("recreating it would destroy that data; --allow-data-loss allows that").into())
    }

    /// The parameters with which `desired` is sent in a dry run.
    pub fn dry_run_params(&self, desired: &Desired) -> PostParams {
        let strict = self.planner.options.validate;
        PostParams { dry_run: true, strict, manager: desired.mode.manager(), essential: false }
    }

    /// Runs `work` on each item, up to `--concurrency` at a time. Results come as they finish.
    pub(super) fn each<I, F>(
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
