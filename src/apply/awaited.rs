//! Waits for a kind that an earlier wave's controller defines.

use std::sync::Arc;

use super::order::Execution;
use super::{Event, Outcome};
use crate::base::diagnostic::Result;
use crate::base::notice::Notice;
use crate::cluster::backoff;
use crate::plan::{Desired, Step};
use crate::resolve::{self, ServerKinds};

impl Execution<'_> {
    /// The same steps, with each guess at a kind replaced by the kind.
    pub async fn await_kinds(&mut self, mut steps: Vec<Step>) -> Vec<Step> {
        for step in steps.iter_mut().filter(|step| step.desired.is_awaited) {
            if !self.may_go_on() {
                break;
            }
            let guess = step.desired.target.clone();
            match self.await_kind(step.desired.clone()).await {
                Ok(Some(desired)) => step.desired = desired,
                Ok(None) => break,
                Err(failure) => self.record(&guess, Outcome::Failed(failure)),
            }
            (self.emit)(Event::Placed(&guess, &step.desired.target));
            if let Some(position) = self.left.remove(&guess) {
                self.left.insert(step.desired.target.clone(), position);
            }
        }
        steps
    }

    /// `None` if the run is interrupted first.
    pub async fn await_kind(&mut self, desired: Arc<Desired>) -> Result<Option<Arc<Desired>>> {
        if !desired.is_awaited {
            return Ok(Some(desired));
        }
        let source = ServerKinds { cluster: self.cluster().clone(), notices: self.notices.clone() };
        let (deadline, api_version, mut round) = (self.deadline(), desired.object().api_version(), 0);
        self.notices.send(Notice::Awaiting(vec![format!("the kind {}", desired.object().kind())]));
        loop {
            if let Some(placed) =
                resolve::again(&desired, &source, &self.writer.observer.planner.policy).await?
            {
                self.have_waited(deadline);
                return Ok(Some(placed.into()));
            }
            // The first look was at what was known before the run wrote anything.
            if round > 0
                && self.interrupt.within(deadline, tokio::time::sleep(backoff(round.min(6)))).await.is_none()
            {
                break;
            }
            source.cluster.forget_served(api_version);
            round += 1;
        }
        if self.interrupt.is_requested() {
            return Ok(None);
        }
        let error = desired.error(&format!("timed out: the server still has no such kind in {api_version}"));
        Err(error
            .hint("nothing that came before it has brought its CRD; check its apiVersion and kind")
            .into())
    }
}
