//! Finds, by our own rules, the changes of a plan that the server will reject.

use std::collections::HashMap;

use futures::{StreamExt, stream};

use super::{Observer, preflight};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::object::{Object, ObjectRef};
use crate::plan::preflight::Preflight;
use crate::plan::{Change, Plan, Step};
use crate::resolve::validate;
use crate::validation::Violation;

/// A step that writes, and the object that it sends.
struct Write<'a> {
    step: &'a Step,
    object: Object,
    /// Whether the server can check the step before the run has written anything.
    is_checkable: bool,
}

/// Gives the errors of each changed object that breaks a rule.
pub async fn violations(observer: &Observer, plan: &Plan) -> Result<HashMap<ObjectRef, Vec<Diagnostic>>> {
    let preflight = Preflight::of(plan, &observer.planner.peers);
    let mut writes = Vec::new();
    for (steps, is_checkable) in [(&preflight.checkable, true), (&preflight.premature, false)] {
        for step in steps {
            if let Some(body) = step.change.body() {
                writes.push(Write { step, object: body.object(), is_checkable });
            }
        }
    }
    let objects =
        Vec::from_iter(writes.iter().map(|write| (&write.object, Some(&*write.step.desired.schema))));
    let found = validate::violations(&objects, &observer.kinds()).await?;
    let suspects = writes.iter().zip(found).filter(|(_, found)| !found.is_empty());
    let confirmed = stream::iter(suspects).map(async |(write, found)| {
        let errors = confirm(observer, write, found).await?;
        Ok((write.step.desired.object_ref.clone(), errors))
    });
    let confirmed: Vec<Result<_>> = confirmed.buffered(observer.cluster.concurrency).collect().await;
    confirmed.into_iter().collect()
}

/// Gives an error for each of the violations `found` that the server will really reject.
async fn confirm(
    observer: &Observer,
    write: &Write<'_>,
    mut found: Vec<Violation>,
) -> Result<Vec<Diagnostic>> {
    let Step { desired, change, .. } = write.step;
    if let Change::Update(update) = change {
        // The server mostly lets an object keep a violation that it has.
        let live_object = [(&update.live, Some(&*desired.schema))];
        let existing = validate::violations(&live_object, &observer.kinds()).await?.concat();
        found.retain(|new| !existing.iter().any(|old| old.cause == new.cause && old.field == new.field));
    }
    let mut errors = Vec::new();
    for violation in &found {
        let error = violation.about(&desired.config);
        if violation.is_certain {
            errors.push(error);
        } else {
            observer.planner.notices.explain(error.message);
        }
    }
    // A mutating webhook may mend the object, so the server is asked where it can be.
    let may_ask = write.is_checkable && !matches!(change, Change::Recreate(_));
    if !errors.is_empty() && may_ask && preflight::dry_run_step(observer, write.step, &[]).await.is_ok() {
        errors.clear();
    }
    Ok(validate::one_for_each_field(errors))
}
