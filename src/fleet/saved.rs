//! From a fleet's plans to the file of `--save-plan`, and back.

use std::collections::HashMap;

use super::{Fleet, Member};
use crate::base::diagnostic::Result;
use crate::base::notice::Notices;
use crate::plan::{Detail, Plan, PlanFile, SavedEnvironment, SavedPlan};

impl Fleet<SavedPlan> {
    /// Plans each afresh, and requires it to come out as it was reviewed.
    pub async fn restore(self, detail: Detail, notices: &Notices) -> Fleet<Plan> {
        let in_its_cluster = async |member: &Member, mut saved: SavedPlan| {
            let observer = member.session.observer(detail);
            saved.check_cluster(&observer.cluster_identity().await?)?;
            observer.fill_in(&mut saved).await?;
            Ok((saved.config(), saved))
        };
        let restore = async |member: &Member, (resolved, saved)| {
            member.session.observer(detail).restore(saved, resolved).await
        };
        self.advance(in_its_cluster).await.resolve_with(notices).await.advance(restore).await.within_limit()
    }
}

impl Fleet<Plan> {
    pub async fn to_file(&self) -> Result<PlanFile> {
        let (mut identities, mut saved) = (HashMap::new(), Vec::new());
        for (Member { session, scope, labels, .. }, plan) in &self.members {
            if !identities.contains_key(&session.cluster.login) {
                let identity = session.observer(Detail::ForWriting).cluster_identity().await;
                identities.insert(
                    &session.cluster.login,
                    identity.map_err(|failure| failure.within(scope.as_ref()))?,
                );
            }
            let identity = identities[&session.cluster.login].clone();
            let plan = session.observer(Detail::ForWriting).save(plan, identity).await;
            let plan = plan.map_err(|failure| failure.within(scope.as_ref()))?;
            let Some(scope) = scope else { return Ok(PlanFile::One(plan.into())) };
            saved.push(SavedEnvironment { name: scope.environment.clone(), labels: labels.clone(), plan });
        }
        Ok(PlanFile::of_fleet(saved, self.order_by.clone()))
    }
}
