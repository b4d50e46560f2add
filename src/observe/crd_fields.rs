//! Reads the custom resources whose CRD the plan narrows, to see if they would lose a field.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::Observer;
use crate::base::diagnostic::{Diagnostic, Failure, Result, list_some};
use crate::object::{Identity, Target};
use crate::plan::crd_fields::{self, SchemaChange};
use crate::plan::{Desired, Plan};

impl Observer {
    /// A refusal for each CRD that would drop a field which live objects use, and which the plan does not take out of them.
    pub(super) async fn check_dropped_fields(&self, plan: &Plan) -> Result<Failure> {
        let mut refusals = Failure::default();
        if plan.policy.allow_data_loss {
            return Ok(refusals);
        }
        for (step, live) in plan.overwrites().filter(|(_, live)| live.is_definition()) {
            let Some(planned) = step.change.body().map(|body| body.object()) else { continue };
            for change in crd_fields::narrowing_changes(live, &planned) {
                if let Some(error) = self.find_loss(&step.desired, &change, plan).await? {
                    refusals.add(error.hint("use the newer CRD, or pass --allow-data-loss"));
                    break;
                }
            }
        }
        Ok(refusals)
    }

    async fn find_loss(
        &self,
        crd: &Desired,
        change: &SchemaChange<'_>,
        plan: &Plan,
    ) -> Result<Option<Diagnostic>> {
        let resource = Arc::new(change.resource.clone());
        let objects = match self.list_if_allowed(&resource, "").await {
            Ok(Some(objects)) => objects,
            Err(error) if error.obstacle().is_none() => return Err(crd.rejection(error)),
            _ => {
                return Ok(Some(
                    crd.error("it drops a field, and its objects cannot be listed to see if any uses that"),
                ));
            }
        };
        let deleted =
            HashSet::<_>::from_iter(plan.deletions.iter().map(|deletion| deletion.live.metadata("uid")));
        let steps = plan.steps.iter();
        let written = HashMap::<_, _>::from_iter(
            steps.filter_map(|step| Some((Identity::of(step.desired.object()), step.change.body()?))),
        );
        let mut fields = BTreeSet::new();
        let mut users = Vec::new();
        for live in objects.iter().filter(|live| !deleted.contains(live.metadata("uid"))) {
            let mut pruned = change.pruned_fields(live);
            if let Some(body) = written.get(&Identity::of(live)) {
                pruned = &pruned & &change.pruned_fields(&body.object());
            }
            if !pruned.is_empty() {
                users.push(Target::new(&resource, live).to_string());
                fields.extend(pruned);
            }
        }
        if users.is_empty() {
            return Ok(None);
        }
        let fields = list_some(&Vec::from_iter(fields), 5);
        Ok(Some(crd.error(&format!(
            "it drops {fields}, which the server would then remove from {}",
            list_some(&users, 5)
        ))))
    }
}
