//! Reads objects to tell whether each is ready and has drifted. It needs only the right to get them.

use std::sync::Arc;

use futures::StreamExt;

use super::Observer;
use crate::base::diagnostic::Result;
use crate::object::{Object, ObjectRef};
use crate::plan::last_applied::LastApplied;
use crate::plan::{Desired, Health, ObjectStatus, ResolvedKind, autoscaling};
use crate::readiness::{self, Readiness};
use crate::resolve::KindSource;

/// An object that `status` reports on.
#[derive(Clone)]
pub struct Watched {
    pub object_ref: ObjectRef,
    /// The object's config, or `None` if the object was found by its tag.
    pub config: Option<Arc<Desired>>,
}

/// Gives the status of each of `objects`, in their order.
pub async fn of_each(observer: &Observer, objects: Vec<Watched>) -> Result<Vec<ObjectStatus>> {
    let reads = observer.each(objects.into_iter().enumerate(), |observer, (position, object)| async move {
        (position, of_one(&observer, object).await)
    });
    let mut statuses: Vec<_> = reads.collect().await;
    statuses.sort_by_key(|(position, _)| *position);
    statuses.into_iter().map(|(_, status)| status).collect()
}

async fn of_one(observer: &Observer, object: Watched) -> Result<ObjectStatus> {
    let Watched { object_ref, config } = object;
    let live = match observer.cluster.get(&object_ref).await {
        Ok(Some(live)) => live,
        Ok(None) => return Ok(ObjectStatus::missing(object_ref)),
        Err(error) if error.is_cluster_wide_error() => return Err(error.into()),
        Err(error) => return Ok(ObjectStatus::unreadable(object_ref, &error)),
    };
    let Some((kind, live)) = in_last_applied_version(observer, &object_ref, live).await? else {
        return Ok(ObjectStatus::missing(object_ref));
    };
    let last_applied = ObjectStatus::last_applied_config(&live, &kind);
    if let Some(last_applied) = &last_applied
        && autoscaling::needs_live(&observer.planner, last_applied, &live)
    {
        observer.list_autoscalers(live.namespace()).await.map_err(|error| error.about(&object_ref))?;
    }
    let secrets = readiness::quotable_secrets(&live);
    let status =
        ObjectStatus::of_live(&observer.planner, object_ref, &kind, live, last_applied, config.as_deref());
    if status.health != Health::Seen(Readiness::Ready) {
        // The reason why the object is not ready may quote one of the Secrets that it names.
        observer.cluster.remember_secrets(secrets).await;
    }
    Ok(status)
}

/// Gives `live` and its kind in the API version that it was last applied in, if the server still has that.
/// It gives `None` if the server has lost the kind altogether.
async fn in_last_applied_version(
    observer: &Observer,
    object_ref: &ObjectRef,
    live: Object,
) -> Result<Option<(ResolvedKind, Object)>> {
    let kinds = observer.kinds();
    if let Ok(last_applied) = LastApplied::of(&live)
        && let Some(config) = last_applied.object()
        && config.api_version() != object_ref.resource.api_version
        && let Some(kind) = kinds.kind(config.api_version(), config.kind()).await?
    {
        let converted = observer.cluster.get(&ObjectRef::new(&kind.resource, &live)).await?;
        return Ok(Some((kind, converted.unwrap_or(live))));
    }
    let kind = kinds.kind(live.api_version(), live.kind()).await?;
    Ok(kind.map(|kind| (kind, live)))
}
