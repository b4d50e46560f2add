//! Renders a config's charts again to learn which values they generate, and puts the live ones in their place.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::try_join_all;

use super::render;
use crate::base::diagnostic::Result;
use crate::object::{Object, ObjectRef, Rendered};
use crate::observe::Observer;
use crate::plan::Plan;
use crate::plan::generated::{self, Renderings};
use crate::plan::hooks::VaryingHook;
use crate::render::{ChartSummary, Sources};
use crate::resolve::KindSource;

/// A character that is equal in this many renderings is taken to be fixed, and not random.
const MAX_RENDERINGS: usize = 7;

/// A config whose charts generate values.
pub struct WithLiveValues {
    /// The config's objects, with the live values in place of generated ones.
    pub objects: Vec<Rendered>,
    pub varying_hooks: Vec<VaryingHook>,
}

/// Gives the config with the values that `read_live` finds in place of generated ones, or `None` if it generates none.
pub async fn with_live_values(
    sources: &Sources,
    charts: &ChartSummary,
    read_live: impl AsyncFn(&Object) -> Result<Option<Object>>,
) -> Result<Option<WithLiveValues>> {
    // These sources give the first rendering again, since they remember what helm has printed.
    let sources = sources.clone_silently();
    let running_helm_again = || sources.with_external(sources.jsonnet.fetcher.external.with_charts_afresh());

    let mut renderings = Renderings::new(render::again(sources.clone()).await?);
    if !sources.filters.is_empty() {
        renderings.add_control(render::again(sources.clone()).await?);
    }
    renderings.add(render::again(running_helm_again()).await?);
    renderings.keep_checksums(&charts.lasting_checksums);
    for count in 2..=MAX_RENDERINGS {
        let unread = renderings.objects_to_read();
        if count == 2 && unread.is_empty() && renderings.varying_hooks().is_empty() {
            return Ok(None);
        }
        let reads = unread.into_iter().map(async |(position, object)| {
            let live = read_live(object).await;
            live.map(|live| (position, live))
        });
        for (position, live) in try_join_all(reads).await? {
            renderings.set_live(position, live);
        }
        if count == MAX_RENDERINGS || !renderings.needs_another_rendering() {
            break;
        }
        renderings.add(render::again(running_helm_again()).await?);
    }
    let objects = renderings.with_live_values(&charts.values)?;
    Ok(Some(WithLiveValues { objects, varying_hooks: renderings.varying_hooks() }))
}

/// Reads the live object that has the name of `object`, which is as it was rendered.
pub async fn read_live(observer: &Observer, object: &Object) -> Result<Option<Object>> {
    let Some(kind) = observer.kinds().kind(object.api_version(), object.kind()).await? else {
        return Ok(None);
    };
    let mut object_ref = ObjectRef::new(&kind.resource, object);
    if !kind.resource.namespaced {
        object_ref.namespace.clear();
    } else if object_ref.namespace.is_empty() {
        object_ref.namespace.clone_from(&observer.planner.destination.namespace);
    }
    match observer.cluster.get(&object_ref).await {
        // A namespace that the run creates may bring the right to read in it. Planning reports any other case.
        Err(error) if error.is(403) && observer.planner.options.selection.has(object) => Ok(None),
        live => live.map_err(|error| error.about(&object_ref)),
    }
}

/// If `plan` writes a time, waits for the next second. Two renderings within one would agree on what a chart takes from the clock.
pub async fn await_clock_change(plan: &Plan) {
    let is_a_time = |text: &str| {
        let decoded = BASE64_STANDARD.decode(text).unwrap_or_default();
        generated::has_a_time(text) || generated::has_a_time(&String::from_utf8_lossy(&decoded))
    };
    let mut edits = plan.steps.iter().flat_map(|step| step.edits());
    if edits.any(|edit| edit.after.as_str().is_some_and(is_a_time)) {
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        tokio::time::sleep(Duration::from_secs(1) - Duration::from_nanos(now.subsec_nanos().into())).await;
    }
}
