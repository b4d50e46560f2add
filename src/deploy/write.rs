//! Writes one object, planning it again whenever another writer gets in between.

use std::time::{Duration, Instant};

use super::rejection::rejection;
use super::{Detail, Run};
use crate::cluster::{ApiError, Write, backoff};
use crate::diagnostic::Failure;
use crate::json::{entries, text};
use crate::object::Object;
use crate::plan::{Action, Change, Desired};

const MAX_CONFLICTS: u32 = 20;
/// How long the server may go on using a CRD's old schema, or not know a new kind.
pub const DEFINITION_LAG: Duration = Duration::from_secs(3);
const ESTABLISH_TIMEOUT: Duration = Duration::from_secs(30);

pub enum Outcome {
    Written(Action),
    Unchanged,
    /// Refused because this admission webhook could not be reached.
    Blocked(String, Failure),
    Failed(Failure),
}

impl Run {
    /// Until `lag_ends`, the server may not yet know what this run did to the object's CRD.
    pub(super) async fn write(
        &self,
        desired: &Desired,
        mut change: Change,
        lag_ends: Option<Instant>,
    ) -> Outcome {
        let (mut failed, mut unseen) = (0, None);
        loop {
            let lagging = lag_ends.is_some_and(|end| Instant::now() < end);
            // Only a strict write notices that an old schema would drop a new field.
            let how = Write { dry_run: false, strict: self.policy.validate || lagging };
            let (action, reply) = match &change {
                Change::Unchanged(_) => return unseen.map_or(Outcome::Unchanged, Outcome::Written),
                Change::Create => {
                    let body = desired.body(None, &self.notices);
                    (Action::Create, self.cluster.create(&desired.target, &body, how).await)
                }
                Change::Update(update) => {
                    let body = desired.body(Some(update), &self.notices);
                    (Action::Update, self.cluster.replace(&desired.target, &body, how).await)
                }
            };
            let error = match reply {
                Ok(stored) => {
                    let usable = self.await_definition(desired, stored).await;
                    return usable
                        .map_or_else(Outcome::Failed, |()| Outcome::Written(unseen.unwrap_or(action)));
                }
                Err(error) => error,
            };
            failed += 1;
            let is_conflict = error.is(409) || error.is(404) && action == Action::Update;
            if is_conflict && failed < MAX_CONFLICTS {
                // The conflict may be with our own attempt, whose reply was lost.
                unseen = unseen.or(error.retried.then_some(action));
                self.notices
                    .explain(format!("{}: it changed meanwhile, so it is planned again", desired.target));
                tokio::time::sleep(backoff(failed.min(5)) / 2).await;
                change = match self.plan_again(desired).await {
                    Ok(change) => change,
                    Err(failure) => return Outcome::Failed(failure),
                };
            } else if lagging && matches!(error.code, Some(400 | 404 | 422)) {
                tokio::time::sleep(backoff(failed.min(4))).await;
            } else {
                return refused(desired, error);
            }
        }
    }

    pub(super) async fn plan_again(&self, desired: &Desired) -> Result<Change, Failure> {
        let live = self.cluster.get(&desired.target).await.map_err(|error| rejection(desired, error))?;
        if live.is_none() && !self.policy.create {
            return Err(desired.error("it no longer exists, and --create=false forbids creating it").into());
        }
        self.decide(desired, live, Detail::ForWriting).await
    }

    /// Waits until a CRD's kind can be used. Any other object is usable at once.
    async fn await_definition(&self, desired: &Desired, mut stored: Object) -> Result<(), Failure> {
        let started = Instant::now();
        for round in (1..).take_while(|_| desired.object().is_definition()) {
            let conditions = entries(&stored["status"]["conditions"]);
            let find = |name: &str, status: &str| {
                conditions.iter().find(|entry| entry["type"] == name && entry["status"] == status)
            };
            if let Some(refusal) = find("NamesAccepted", "False") {
                return Err(desired
                    .error(&format!("its names were refused: {}", text(&refusal["message"])))
                    .into());
            } else if find("Established", "True").is_some() {
                break;
            } else if started.elapsed() > ESTABLISH_TIMEOUT {
                return Err(desired.error("the server has not established it after 30 s").into());
            }
            tokio::time::sleep(backoff(round.min(5))).await;
            stored = self
                .cluster
                .get(&desired.target)
                .await
                .map_err(|error| rejection(desired, error))?
                .unwrap_or_default();
        }
        Ok(())
    }
}

fn refused(desired: &Desired, error: ApiError) -> Outcome {
    match error.unreachable_webhook().map(String::from) {
        Some(webhook) => Outcome::Blocked(webhook, rejection(desired, error)),
        None => Outcome::Failed(rejection(desired, error)),
    }
}
