//! Reads objects to tell how each stands. It needs only the right to get them.

use std::sync::Arc;

use futures::StreamExt;

use super::Observer;
use crate::base::diagnostic::Result;
use crate::object::{Object, Target};
use crate::plan::record::Record;
use crate::plan::{Condition, Desired, Kind, Standing};
use crate::readiness::{self, Readiness};
use crate::resolve::{KindSource, ServerKinds};

#[derive(Clone)]
pub struct Watched {
    pub target: Target,
    /// `None` if it was found by its tag.
    pub config: Option<Arc<Desired>>,
}

impl Observer {
    /// In the order of `targets`.
    pub async fn standings(&self, targets: Vec<Watched>) -> Result<Vec<Standing>> {
        let reads = self.each(targets.into_iter().enumerate(), |observer, (position, target)| async move {
            (position, observer.standing(target).await)
        });
        let mut standings: Vec<_> = reads.collect().await;
        standings.sort_by_key(|(position, _)| *position);
        standings.into_iter().map(|(_, standing)| standing).collect()
    }

    async fn standing(&self, Watched { target, config }: Watched) -> Result<Standing> {
        let mut live = match self.cluster.get(&target).await {
            Ok(Some(live)) => live,
            Ok(None) => return Ok(Standing::missing(target)),
            Err(error) if error.is_general() => return Err(error.into()),
            Err(error) => return Ok(Standing::unseen(target, &error)),
        };
        // A record is in the version in which it was written.
        let recorded = Record::of(&live).ok().and_then(|record| record.config());
        let mut kind = self.kind_of(recorded.as_ref().unwrap_or(&live)).await?;
        match kind.as_ref().filter(|kind| kind.resource != target.resource) {
            Some(other) => {
                live = self.cluster.get(&Target::new(&other.resource, &live)).await?.unwrap_or(live)
            }
            None if kind.is_none() => kind = self.kind_of(&live).await?,
            None => {}
        }
        let Some(kind) = kind else { return Ok(Standing::missing(target)) };
        let recorded = Desired::as_recorded(&live, &kind);
        if recorded.as_ref().is_some_and(|recorded| self.planner.needs_live_autoscalers(recorded, &live)) {
            self.list_autoscalers(live.namespace()).await.map_err(|error| error.about(&target))?;
        }
        let secrets = readiness::quotable_secrets(&live);
        let standing = self.planner.standing(target, &kind, live, recorded, config.as_deref());
        if standing.state != Condition::Seen(Readiness::Ready) {
            self.cluster.remember_secrets(secrets).await;
        }
        Ok(standing)
    }

    async fn kind_of(&self, object: &Object) -> Result<Option<Kind>> {
        let kinds = ServerKinds { cluster: self.cluster.clone(), notices: self.planner.notices.clone() };
        kinds.kind(object.api_version(), object.kind()).await
    }
}
