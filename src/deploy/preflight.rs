//! Sends each change of a plan as a server dry run.

use std::collections::HashSet;
use std::sync::Arc;

use futures::StreamExt;

use super::rejection::{Failures, refusal, rejection};
use super::{Event, Run};
use crate::base::diagnostic::{Result, list_some};
use crate::cluster::{ApiError, Removal};
use crate::object::{Stage, Target};
use crate::plan::{Change, Plan, Step};
use crate::schema::Definition;

impl Run {
    /// Reports every refusal, and warns of what cannot be checked until earlier changes are made.
    pub async fn preflight(self: &Arc<Self>, plan: &Plan) -> Result<()> {
        let changed = || plan.steps.iter().filter(|step| step.change.action().is_some());
        let created =
            || changed().filter(|step| matches!(step.change, Change::Create)).map(|step| &step.desired);
        let new_names: HashSet<_> = created().map(|desired| desired.target.name.as_str()).collect();
        let new_namespaces: HashSet<_> = created()
            .filter(|desired| desired.stage == Stage::Namespaces)
            .map(|desired| &desired.target.name)
            .collect();
        let definitions: Vec<_> =
            changed().filter_map(|step| Definition::of(step.desired.object())).collect();
        let (skipped, checked): (Vec<_>, Vec<_>) = changed().partition(|step| {
            let Target { resource, namespace, .. } = &step.desired.target;
            new_namespaces.contains(namespace)
                || definitions.iter().any(|definition| resource.is(definition.group(), definition.kind()))
        });
        let mut skipped: Vec<_> = skipped.iter().map(|step| step.desired.target.to_string()).collect();
        self.emit(Event::Phase("Checking", checked.len() + plan.deletions.len()));
        let mut failures = Failures::default();
        let writes = futures::stream::iter(checked).map(async |step| (step, self.try_step(step).await));
        let mut writes = writes.buffered(self.cluster.concurrency);
        while let Some((step, reply)) = writes.next().await {
            self.emit(Event::Advanced(1));
            match reply {
                // Such as a binding's role, or a Pod's service account or priority class.
                Err(error) if error.missing_reference().is_some_and(|name| new_names.contains(name)) => {
                    skipped.push(step.desired.target.to_string());
                }
                Err(error) if !error.is(409) => failures.add(rejection(&step.desired, error)),
                _ => {}
            }
        }
        let removal = Removal { dry_run: true, ..Removal::default() };
        let deletions = futures::stream::iter(&plan.deletions);
        let deletions = deletions.map(async |deletion| {
            (deletion, self.cluster.delete(&deletion.target, &deletion.live, removal).await)
        });
        let mut deletions = deletions.buffered(self.cluster.concurrency);
        while let Some((deletion, reply)) = deletions.next().await {
            self.emit(Event::Advanced(1));
            if let Some(error) = reply.err().filter(|error| !error.is(404) && !error.is(409)) {
                failures.add(refusal(&deletion.target, error));
            }
        }
        if !skipped.is_empty() {
            let names = list_some(&skipped, 5);
            self.notices.warn(format!("the server dry run skipped what needs a namespace, CRD or other object from this same run: {names}"));
        }
        failures.unless_failed(())
    }

    async fn try_step(&self, Step { desired, change }: &Step) -> Result<(), ApiError> {
        let (target, how) = (&desired.target, self.how(desired, true));
        match change {
            Change::Create => {
                self.cluster.create(target, &desired.body(None, &self.notices), how).await.map(drop)
            }
            Change::Update(update) => {
                let mut body = desired.body(Some(update), &self.notices);
                // A conflict would be reported before any fault in the object itself.
                for _ in 0..3 {
                    match self.cluster.replace(target, &body, how).await {
                        Err(error) if error.is(409) => {
                            let live = self.cluster.get(target).await?.unwrap_or_default();
                            body.metadata_mut()
                                .insert("resourceVersion".into(), live.metadata("resourceVersion").into());
                        }
                        reply => return reply.map(drop),
                    }
                }
                Ok(())
            }
            // Planning has tried its replacement already.
            Change::Recreate(update) => {
                self.cluster
                    .delete(target, &update.live, Removal { dry_run: true, ..Removal::default() })
                    .await
            }
            Change::Unchanged(_) => Ok(()),
        }
    }
}
