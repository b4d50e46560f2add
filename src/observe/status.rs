//! Reads objects to tell whether each is ready and has drifted. It needs only the right to get them.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use futures::StreamExt;

use super::deployed::{self, DeployedApp};
use super::pods_and_events::PodsAndEventsReader;
use super::unused_claims::awaits_first_pod;
use super::{Observer, hooks};
use crate::base::diagnostic::Result;
use crate::object::{ApiResource, Object, ObjectRef};
use crate::plan::app::{AppId, ExpectedObject};
use crate::plan::hooks::HookStates;
use crate::plan::last_applied::LastApplied;
use crate::plan::{Desired, Health, ObjectStatus, Resolved, ResolvedKind, autoscaling};
use crate::readiness::{self, Readiness};
use crate::resolve::KindSource;

/// An object that `status` reports on.
#[derive(Clone)]
pub struct Watched {
    pub object_ref: ObjectRef,
    pub reason: Reason,
}

/// Why `status` looks at an object.
#[derive(Clone)]
pub enum Reason {
    Configured(Arc<Desired>),
    /// The object has the app's tag or label, or the app's inventory expects it.
    OfTheApp,
    /// The object is a hook state, which is reported only while it exists.
    HookState,
}

/// Lists the objects of a config, the hooks that last as such objects do, and its hook states.
pub async fn objects_of_config(observer: &Observer, resolved: &Resolved) -> Result<Vec<Watched>> {
    let mut objects = Vec::new();
    for desired in &resolved.desired {
        objects.push(Watched {
            object_ref: desired.object_ref.clone(),
            reason: Reason::Configured(desired.clone()),
        });
    }
    for hook in resolved.hooks.lasting() {
        let reason = Reason::Configured(hook.desired.clone());
        objects.push(Watched { object_ref: hook.desired.object_ref.clone(), reason });
    }
    if !resolved.hooks.is_empty() {
        let states = HookStates::of(resolved, &observer.planner.destination);
        let found = match hooks::find_states(&observer.cluster, &states).await {
            Ok(found) => Vec::from_iter(found.iter().map(|live| states.object_ref_of(live))),
            // Reading it again reports it as unseen.
            Err(error) if error.is(403) => vec![states.object_ref],
            Err(error) => return Err(error.about(&states.object_ref)),
        };
        objects.extend(found.into_iter().map(|object_ref| Watched { object_ref, reason: Reason::HookState }));
    }
    Ok(objects)
}

/// Lists the objects that `id` has or should have, and its hook states. It also describes what could not be searched.
pub async fn objects_of_app(observer: &Observer, id: &AppId) -> Result<(Vec<Watched>, Option<String>)> {
    let wanted = BTreeSet::from([id.clone()]);
    let mut deployed = deployed::search(&observer.cluster, Some(&wanted), None, BTreeSet::new()).await?;
    let app = deployed.apps.remove(id).unwrap_or_default();
    let mut object_refs = expected_but_not_found(observer, &app).await?;
    object_refs.extend(app.objects.into_iter().map(|(object_ref, _)| object_ref));
    let objects = object_refs.into_iter().map(|object_ref| Watched { object_ref, reason: Reason::OfTheApp });
    let hook_states =
        app.hook_states.into_iter().map(|object_ref| Watched { object_ref, reason: Reason::HookState });
    Ok((objects.chain(hook_states).collect(), deployed.unseen))
}

/// Lists the objects that the inventory of `app` expects, and that the search has not found.
async fn expected_but_not_found(observer: &Observer, app: &DeployedApp) -> Result<Vec<ObjectRef>> {
    let found = HashSet::<_>::from_iter(app.objects.iter().map(|(object_ref, _)| object_ref.key()));
    let expected = app.inventory.iter().flat_map(|inventory| inventory.expected());
    let not_found = Vec::from_iter(expected.filter(|expected| !found.contains(&expected.key)));
    if not_found.is_empty() {
        return Ok(Vec::new());
    }
    let discovery = observer.cluster.discover().await?;
    let mut object_refs = Vec::new();
    for ExpectedObject { key, api_version } in not_found {
        // The kind itself may be gone, with its CRD.
        let guess = || ApiResource::guessed(&api_version, &key.kind).into();
        let resource = discovery.preferred_version(&key.group, &key.kind).cloned().unwrap_or_else(guess);
        object_refs.push(ObjectRef { resource, namespace: key.namespace, name: key.name });
    }
    Ok(object_refs)
}

/// Gives the status of each of `objects` that there is anything to say of, in their order.
pub async fn of_each(observer: &Observer, objects: Vec<Watched>) -> Result<Vec<ObjectStatus>> {
    let reader = Arc::new(PodsAndEventsReader::new(observer.cluster.clone()));
    let reads = observer.each(objects.into_iter().enumerate(), |observer, (position, object)| {
        let reader = reader.clone();
        async move { (position, of_one(&observer, &reader, object).await) }
    });
    let mut statuses: Vec<_> = reads.collect().await;
    statuses.sort_by_key(|(position, _)| *position);
    statuses.into_iter().filter_map(|(_, status)| status.transpose()).collect()
}

async fn of_one(
    observer: &Observer,
    reader: &PodsAndEventsReader,
    object: Watched,
) -> Result<Option<ObjectStatus>> {
    let Watched { object_ref, reason } = object;
    let live = match observer.cluster.get(&object_ref).await {
        Ok(live) => live,
        Err(error) if error.is_cluster_wide_error() => return Err(error.into()),
        Err(error) => return Ok(Some(ObjectStatus::unreadable(object_ref, &error))),
    };
    let is_another_apps =
        |live: &Object| AppId::of(live).is_some_and(|app| Some(app) != observer.planner.destination.app);
    match (reason, live) {
        (Reason::HookState, live) => Ok(live.map(|live| ObjectStatus::of_hook_state(object_ref, &live))),
        (_, None) => Ok(Some(ObjectStatus::missing(object_ref))),
        (Reason::OfTheApp, Some(ref live)) if is_another_apps(live) => Ok(None),
        (Reason::OfTheApp, Some(live)) => of_live(observer, reader, object_ref, live, None).await.map(Some),
        (Reason::Configured(config), Some(live)) => {
            of_live(observer, reader, object_ref, live, Some(config)).await.map(Some)
        }
    }
}

async fn of_live(
    observer: &Observer,
    reader: &PodsAndEventsReader,
    object_ref: ObjectRef,
    live: Object,
    config: Option<Arc<Desired>>,
) -> Result<ObjectStatus> {
    let Some((kind, live)) = in_last_applied_version(observer, &object_ref, live).await? else {
        return Ok(ObjectStatus::missing(object_ref));
    };
    let last_applied = ObjectStatus::last_applied_config(&live, &kind);
    if let Some(last_applied) = &last_applied
        && autoscaling::needs_live(&observer.planner, last_applied, &live)
    {
        observer.list_autoscalers(live.namespace()).await.map_err(|error| error.about(&object_ref))?;
    }
    let mut status = ObjectStatus::of_live(
        &observer.planner,
        object_ref,
        &kind,
        live.clone(),
        last_applied,
        config.as_deref(),
    );
    if status.health == Health::Seen(Readiness::Ready) {
        return Ok(status);
    }
    if live.annotation(readiness::READY_WHEN).is_none() && awaits_first_pod(reader, &live).await {
        status.health = Health::Seen(Readiness::Ready);
        return Ok(status);
    }
    // The reason why the object is not ready may quote one of the Secrets that it names.
    reader.remember_secrets(&live, &[]).await;
    let found = reader.read(&status.object_ref, &live, None).await;
    status.causes = readiness::causes(&found).into_iter().map(|cause| cause.text()).collect();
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
