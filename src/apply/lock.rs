//! An app's lock, which is all the Leases that have its label. Nearly always that is one, beside its inventory.

use std::sync::Arc;

use futures::future::{join_all, pending, select_all};
use serde_json::json;

use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::cluster::lease::{self, HeldLease, LeaseError};
use crate::cluster::{Cluster, Fence, LEASE_DURATION, Loss, PostParams};
use crate::external::ci;
use crate::merge::MANAGER;
use crate::object::{ApiError, Body, Object};
use crate::observe::Observer;
use crate::plan::Plan;
use crate::plan::app::{AppId, RunInfo};

/// The annotation of a Lease that has its holder's [`RunInfo`], as JSON.
const HOLDER: &str = "kubemeld/holder";

/// Who holds `lease`, as far as it says.
pub fn describe_holder(lease: &Object) -> String {
    match lease.annotation(HOLDER).map(serde_json::from_str::<RunInfo>) {
        Some(Ok(run)) => run.to_string(),
        _ => format!("the holder {}", lease::holder_of(lease)),
    }
}

/// How an attempt to take a lock has ended.
pub enum Attempt<T> {
    Taken(T),
    /// Another run has had the lock since the app was read, so the plan is void.
    Overtaken,
}

/// The lock that one environment of a run has taken. It has no Lease if the server takes none from this user.
pub struct Lock {
    pub run: RunInfo,
    app: AppId,
    cluster: Arc<Cluster>,
    /// The app's namespaces, the one that its Lease belongs in first.
    namespaces: Vec<String>,
    leases: Vec<HeldLease>,
}

impl Lock {
    /// Takes the lock of the app that `plan` changes.
    pub async fn take(observer: &Observer, plan: &Plan, identity: &str) -> Result<Attempt<Self>> {
        let change = plan.inventory.as_ref().expect("only the plan of an app is locked");
        observer.read_own_origin();
        let user = observer.cluster.user_name().await;
        let mut namespaces = Vec::from_iter(observer.app.inventory_namespace().map(String::from));
        namespaces.extend(change.namespaces.iter().cloned());
        let mut lock = Self {
            run: RunInfo::new(user, observer.planner.noted_origin(), ci::job_address()),
            app: change.app.clone(),
            cluster: observer.cluster.clone(),
            namespaces,
            leases: Vec::new(),
        };
        match lock.take_leases(observer, plan, identity).await {
            Ok(()) => Ok(Attempt::Taken(lock)),
            Err(LeaseError::Refused(error)) => {
                let app = &lock.app;
                observer.planner.notices.warn(format!(
                    "another run may overlap with this one, since {app} cannot be locked: {error}"
                ));
                Ok(Attempt::Taken(lock))
            }
            Err(LeaseError::Overtaken) => {
                lock.release().await;
                Ok(Attempt::Overtaken)
            }
            Err(LeaseError::Failed(error)) => {
                let message = format!("{} cannot be locked: {error}", lock.app);
                lock.release().await;
                Err(Errors::new(message))
            }
        }
    }

    /// Takes each Lease that was found, and creates one if the app has none under its present name.
    async fn take_leases(
        &mut self,
        observer: &Observer,
        plan: &Plan,
        identity: &str,
    ) -> Result<(), LeaseError> {
        for lease in &observer.app.leases {
            self.take_lease(lease.clone(), plan, identity).await?;
        }
        if observer.app.leases.iter().any(|lease| lease.name() == self.app.object_name()) {
            return Ok(());
        }
        // The server takes 50 ms to say that a namespace is missing.
        let mut namespaces = self.namespaces.clone();
        namespaces.retain(|namespace| !plan.creates_namespace(namespace));
        let lacks_a_namespace = namespaces.is_empty();
        let mut created = self.create_lease_in_any(namespaces, plan, identity).await;
        if lacks_a_namespace
            || matches!(&created, Err(LeaseError::Refused(error)) if error.missing_namespace().is_some())
        {
            // This is a first install. Only a user who may list Leases would find one in `default`.
            let mut stand_ins = vec![observer.planner.destination.namespace.clone()];
            if observer.app.may_list_leases {
                stand_ins.push("default".into());
            }
            created = self.create_lease_in_any(stand_ins, plan, identity).await;
        }
        created
    }

    /// Creates the Lease in the first of `namespaces` that takes it. A missing namespace is the error only if all are missing.
    async fn create_lease_in_any(
        &mut self,
        namespaces: Vec<String>,
        plan: &Plan,
        identity: &str,
    ) -> Result<(), LeaseError> {
        let mut refusals = Vec::new();
        for namespace in namespaces {
            match self.take_lease(self.new_lease(&namespace), plan, identity).await {
                // A dead webhook may take seconds to refuse, and would do so in each namespace.
                Err(LeaseError::Refused(error)) if error.unavailable_webhook().is_none() => {
                    refusals.push(error)
                }
                result => return result,
            }
        }
        let first = refusals.into_iter().min_by_key(|error| error.missing_namespace().is_some());
        Err(LeaseError::Refused(first.unwrap_or_else(|| ApiError::unanswered("it has no namespace"))))
    }

    async fn take_lease(&mut self, mut lease: Object, plan: &Plan, identity: &str) -> Result<(), LeaseError> {
        lease.set_annotation(HOLDER, json!(self.run).to_string());
        let deletes_its_namespace = plan.deletions.iter().any(|deletion| {
            deletion.live.is("", "Namespace") && deletion.object_ref.name == lease.namespace()
        });
        self.leases.push(HeldLease::take(&self.cluster, lease, identity, deletes_its_namespace).await?);
        Ok(())
    }

    /// Makes a Lease that no one holds.
    fn new_lease(&self, namespace: &str) -> Object {
        let resource = lease::resource();
        let labels = json!({AppId::LABEL: self.app.digest()});
        let metadata = json!({"name": self.app.object_name(), "namespace": namespace, "labels": labels});
        Object(json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}))
    }

    pub fn fences(&self) -> Vec<Arc<Fence>> {
        self.leases.iter().map(|lease| lease.fence.clone()).collect()
    }

    /// Whether the lock keeps other runs out.
    pub fn is_held(&self) -> bool {
        self.leases.iter().any(|lease| lease.fence.is_held())
    }

    /// Asks the server whether the lock is still this run's. If it is not, no further write is sent.
    pub async fn confirm(&self) {
        join_all(self.leases.iter().map(HeldLease::confirm)).await;
    }

    /// Fails if the lock has been lost.
    pub fn check(&self) -> Result<()> {
        match self.leases.iter().find_map(|lease| lease.fence.loss()) {
            Some(loss) => Err(self.error_of(loss)),
            None => Ok(()),
        }
    }

    /// Waits until the lock is lost, which may be never, and gives the error for that.
    pub async fn await_loss(&self) -> Errors {
        if self.leases.is_empty() {
            return pending().await;
        }
        let (loss, ..) = select_all(self.leases.iter().map(|lease| Box::pin(lease.fence.await_loss()))).await;
        self.error_of(loss)
    }

    fn error_of(&self, loss: Loss) -> Errors {
        let cause = match loss {
            Loss::Expired => {
                format!("it was paused or cut off from the server for {} s", LEASE_DURATION.as_secs())
            }
            Loss::Taken => "its Lease has been taken or deleted".into(),
        };
        let error =
            Diagnostic::new(format!("this run has lost the lock of {}, and has stopped: {cause}", self.app));
        error.hint("run the newest commit again to finish").into()
    }

    /// Frees the Lease, which stays where it lies unless that is a stand-in for one of the app's namespaces.
    pub async fn release(self) {
        let held = self
            .leases
            .iter()
            .map(|lease| &lease.object_ref.namespace)
            .find(|held| self.namespaces.contains(held));
        let namespace = held.or(self.namespaces.first()).cloned();
        self.leave_in(namespace.as_deref()).await;
    }

    /// Gives the lock back, and leaves the app one Lease, which lies in `namespace`. With `None` it leaves none.
    ///
    /// A run that has planned meanwhile learns of this one only from that Lease.
    pub async fn leave_in(self, namespace: Option<&str>) {
        let wanted = namespace.map(|namespace| self.new_lease(namespace));
        let wanted_ref = namespace.map(|namespace| self.app.object_ref(lease::resource(), namespace));
        let is_wanted = |lease: &HeldLease| wanted_ref.as_ref() == Some(&lease.object_ref);
        if let Some((lease, object_ref)) = wanted.zip(wanted_ref.as_ref())
            && self.is_held()
            && !self.leases.iter().any(is_wanted)
        {
            let params = PostParams { dry_run: false, strict: false, manager: MANAGER, essential: true };
            _ = self.cluster.create(object_ref, &Body::of(&lease), params).await;
        }
        for lease in self.leases {
            if is_wanted(&lease) { lease.release().await } else { lease.delete().await }
        }
    }
}
