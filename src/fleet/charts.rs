//! What a chart needs beyond being rendered: the cluster's capabilities before, and a look at its Secrets after.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::session::Session;
use crate::base::diagnostic::{Diagnostic, Result, list_some};
use crate::base::notice::Notices;
use crate::external::helm::Capabilities;
use crate::format::field_path::FieldPath;
use crate::merge::CREATE_ONLY;
use crate::object::{Body, Object, Rendered, secret};
use crate::plan::{Plan, Step};
use crate::render::Sources;

pub async fn capabilities(Session { cluster, notices, .. }: &Session) -> Result<Capabilities> {
    let (version, catalogue) = tokio::try_join!(cluster.version(), cluster.in_every_version())?;
    if !catalogue.unavailable.is_empty() {
        let names = list_some(&catalogue.unavailable, 5);
        notices.warn(format!("charts are not told the kinds of these APIs, which do not answer: {names}"));
    }
    let mut apis = BTreeSet::from_iter(catalogue.unavailable);
    for resource in catalogue.kinds.iter().map(|served| &served.resource) {
        apis.extend([resource.api_version.clone(), format!("{}/{}", resource.api_version, resource.kind)]);
    }
    Ok(Capabilities::Cluster { version, apis: apis.into() })
}

/// A config may name its cluster only after its charts have been given those of `asked`.
pub fn check_server(asked: Option<&str>, session: &Session) -> Result<()> {
    let server = &session.cluster.server;
    let Some(asked) = asked.filter(|asked| asked != server) else { return Ok(()) };
    let cause = format!("charts were given the capabilities of {asked}, but the config is for {server}");
    Err(Diagnostic::new(cause).hint("choose that cluster with --context").into())
}

/// Before a Secret is changed, warns of each value that changes only because a chart makes it up anew.
pub fn warn_of_random_values(sources: &Sources, plan: &Plan, notices: &Notices) {
    let external = &sources.jsonnet.fetcher.external;
    let is_secret = |(step, live): (&Step, &Object)| live.is_secret() && !replaced(step, live).is_empty();
    // A value that is kept may still have a checksum that is not.
    let is_kept = |step: &Step| step.desired.object().is_secret() && !step.desired.reservations.is_empty();
    let is_suspect = plan.overwrites().any(is_secret)
        || plan.steps.iter().any(is_kept) && plan.overwrites().next().is_some();
    if !external.has_rendered_a_chart() || !is_suspect {
        return;
    }
    let again =
        sources.with_external(external.with_charts_afresh(external.capabilities.clone())).clone_silently();
    let Ok(again) = again.render_all(|_, _| ()) else {
        return notices.warn("rendering again failed, so a Secret's new values may be a chart's random ones");
    };
    let place = |config: &Rendered| (config.origin.to_string(), config.object.name().to_owned());
    let mut again: HashMap<_, _> =
        again.objects.into_iter().map(|config| (place(&config), config.object)).collect();
    for (step, live) in plan.overwrites() {
        let Some(mut second) = again.remove(&place(&step.desired.config)) else { continue };
        secret::fold_string_data(&mut second);
        let (first, replaced) = (step.desired.object(), replaced(step, live));
        let is_random = |path: &&FieldPath| {
            path.lookup(&second).is_some_and(Value::is_string)
                && path.lookup(first).is_some_and(|value| replaced.contains(value))
        };
        let paths: Vec<_> = FieldPath::differences(first, &second)
            .iter()
            .filter(is_random)
            .map(FieldPath::to_string)
            .collect();
        if !paths.is_empty() {
            notices.warn(format!(
                "{}: its chart gives other values at each rendering, so every run changes them; to keep the present ones, annotate it with {CREATE_ONLY}: {}",
                step.desired.target,
                paths.join(",")
            ));
        }
    }
}

/// The strings that a step puts in place of others.
fn replaced(step: &Step, live: &Object) -> Vec<Value> {
    let Some(after) = step.change.body().map(Body::object) else { return Vec::new() };
    let paths = FieldPath::differences(live, &after).into_iter();
    let paths = paths.filter(|path| path.lookup(live).is_some_and(Value::is_string));
    let paths = paths.filter(|path| !live.is_secret() || path.names().next() == Some("data"));
    paths.filter_map(|path| path.lookup(&after).filter(|value| value.is_string()).cloned()).collect()
}
