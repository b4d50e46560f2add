//! Renders a config's charts again to learn which values they generate, and plans with the live ones in their place.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::try_join_all;

use super::Session;
use crate::base::diagnostic::Result;
use crate::object::{Object, Rendered, Target};
use crate::observe::EarlyList;
use crate::plan::generated::{self, Renderings};
use crate::plan::{Detail, Plan, Resolved};
use crate::render::Sources;
use crate::resolve::KindSource;

/// With so many, a character that they all share is no chance.
const MAX_RENDERINGS: usize = 7;

/// A config that is plainly unchanged has no generated value, and is rendered only once.
pub async fn plan(
    session: &Session,
    sources: &Sources,
    detail: Detail,
    resolved: Resolved,
    early: Vec<EarlyList>,
) -> Result<Plan> {
    let neighbours = resolved.neighbours.clone();
    let has_reserved_fields = resolved.desired.iter().any(|desired| !desired.reservations.is_empty());
    // What the first plan warns of may be due to a generated value.
    let (notices, held) = session.notices.held_back();
    let first = Session { notices, ..session.clone() }.observer(detail).plan(resolved, early).await;
    let is_unchanged = first.as_ref().is_ok_and(|plan| !plan.has_changes());
    if !is_unchanged || has_reserved_fields {
        if first.as_ref().is_ok_and(may_change_a_time) {
            next_second().await;
        }
        if let Some(objects) = with_live_values(sources, async |object| read(session, object).await).await? {
            let resolved = Resolved { neighbours, ..session.resolve(objects).await? };
            let mut plan = session.observer(detail).plan(resolved, Vec::new()).await?;
            plan.has_generated_values = true;
            return Ok(plan);
        }
    }
    held.release();
    first
}

/// The config's objects with the values that `live_of` each has in place of generated ones. `None` if nothing is generated.
pub async fn with_live_values(
    sources: &Sources,
    live_of: impl AsyncFn(&Object) -> Result<Option<Object>>,
) -> Result<Option<Vec<Rendered>>> {
    let sources = sources.clone_silently();
    let external = &sources.jsonnet.fetcher.external;
    let render = |sources: &Sources| sources.render_all(|_, _| ()).map(|rendering| rendering.objects);
    let afresh = || sources.with_external(external.with_charts_afresh(external.capabilities.clone()));
    // A fleet shares its charts' output, so only a rendering of its own tells which charts this config has.
    let alone = afresh();
    let mut second = Some(render(&alone)?);
    let chart_values = alone.jsonnet.fetcher.external.chart_values();
    if chart_values.is_empty() {
        return Ok(None);
    }
    let mut renderings = Renderings::new(render(&sources)?);
    if !sources.filters.is_empty() {
        renderings.add_control(render(&sources)?);
    }
    for count in 2..=MAX_RENDERINGS {
        renderings.add(second.take().map_or_else(|| render(&afresh()), Ok)?);
        let unread = renderings.objects_to_read();
        if count == 2 && unread.is_empty() {
            return Ok(None);
        }
        let reads = unread
            .into_iter()
            .map(async |(position, object)| live_of(object).await.map(|live| (position, live)));
        for (position, live) in try_join_all(reads).await? {
            renderings.set_live(position, live);
        }
        if !renderings.need_another() {
            break;
        }
    }
    renderings.with_live_values(&chart_values).map(Some)
}

async fn read(session: &Session, object: &Object) -> Result<Option<Object>> {
    let Some(kind) = session.kinds().kind(object.api_version(), object.kind()).await? else {
        return Ok(None);
    };
    let mut target = Target::new(&kind.resource, object);
    if !kind.resource.namespaced {
        target.namespace.clear();
    } else if target.namespace.is_empty() {
        target.namespace.clone_from(&session.policy.namespace);
    }
    match session.cluster.get(&target).await {
        // A namespace that the run creates may bring the right to read in it. Planning reports any other case.
        Err(error) if error.is(403) && session.policy.selection.has(object) => Ok(None),
        live => live.map_err(|error| error.about(&target)),
    }
}

fn may_change_a_time(plan: &Plan) -> bool {
    let mut edits = plan.steps.iter().flat_map(|step| step.edits());
    let is_time = |text: &str| {
        let decoded = BASE64_STANDARD.decode(text).unwrap_or_default();
        generated::has_a_time(text) || generated::has_a_time(&String::from_utf8_lossy(&decoded))
    };
    edits.any(|edit| edit.after.as_str().is_some_and(is_time))
}

/// Two renderings within one second would agree on what a chart takes from the clock.
async fn next_second() {
    let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    tokio::time::sleep(Duration::from_secs(1) - Duration::from_nanos(now.subsec_nanos().into())).await;
}
