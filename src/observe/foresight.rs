//! Finds the changes of a plan that the server will refuse, by our rules.

use std::collections::HashSet;

use futures::{StreamExt, stream};

use super::Observer;
use crate::base::diagnostic::Result;
use crate::object::Object;
use crate::plan::preflight::Preflight;
use crate::plan::{Change, Plan, Step};
use crate::resolve::{ServerKinds, judge};
use crate::rules::Fault;

impl Observer {
    /// Where a rule objects, the server is asked if it can be, since a webhook may mend the object.
    pub async fn foresee(&self, mut plan: Plan) -> Result<Plan> {
        let (preflight, notices) = (Preflight::of(&plan), &self.planner.notices);
        let steps = preflight
            .checkable
            .iter()
            .map(|step| (*step, true))
            .chain(preflight.premature.iter().map(|step| (*step, false)));
        let steps = Vec::from_iter(
            steps.filter_map(|(step, is_checkable)| Some((step, is_checkable, step.change.body()?.object()))),
        );
        let found = self.faults_of(steps.iter().map(|(step, _, body)| (*step, body))).await?;
        let faulty = steps.iter().zip(found).filter(|(_, faults)| !faults.is_empty());
        let confirmed = stream::iter(faulty).map(async |((step, is_checkable, _), mut faults)| {
            if let Change::Update(update) = &step.change {
                // The server mostly lets an object keep a fault that it has.
                let old = self.faults_of([(*step, &update.live)]).await?.concat();
                let old: HashSet<_> =
                    old.iter().map(|fault| (fault.cause.clone(), fault.field.to_string())).collect();
                faults.retain(|fault| !old.contains(&(fault.cause.clone(), fault.field.to_string())));
            }
            let (certain, unchecked): (Vec<_>, Vec<_>) =
                faults.into_iter().partition(|fault| fault.is_certain);
            let config = &step.desired.config;
            unchecked.iter().for_each(|fault| notices.explain(fault.about(config).message));
            let may_ask = *is_checkable && !matches!(step.change, Change::Recreate(_));
            let is_sound = certain.is_empty() || may_ask && self.try_step(step, &[]).await.is_ok();
            let errors =
                Vec::from_iter(certain.iter().filter(|_| !is_sound).map(|fault| fault.about(config)));
            Ok((step.desired.target.clone(), judge::one_for_each_field(errors)))
        });
        let confirmed: Vec<Result<_>> = confirmed.buffered(self.cluster.concurrency).collect().await;
        plan.objections = confirmed.into_iter().collect::<Result<_>>()?;
        Ok(plan)
    }

    async fn faults_of<'a>(
        &self,
        objects: impl IntoIterator<Item = (&'a Step, &'a Object)>,
    ) -> Result<Vec<Vec<Fault>>> {
        let objects =
            Vec::from_iter(objects.into_iter().map(|(step, object)| (object, Some(&*step.desired.schema))));
        judge::faults(
            &objects,
            &ServerKinds { cluster: self.cluster.clone(), notices: self.planner.notices.clone() },
        )
        .await
    }
}
