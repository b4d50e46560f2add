//! What a chart needs beyond being rendered: the cluster's capabilities before, and a look at its Secrets after.

use std::collections::{BTreeSet, HashMap};

use super::session::Session;
use crate::base::diagnostic::{Result, list_some};
use crate::base::notice::Notices;
use crate::external::helm::Capabilities;
use crate::format::field_path::FieldPath;
use crate::merge::CREATE_ONLY;
use crate::object::{Rendered, secret};
use crate::plan::Plan;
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

/// Warns of each value that the plan changes only because a chart makes it up anew.
pub fn warn_of_random_secrets(sources: &Sources, plan: &Plan, notices: &Notices) {
    let external = &sources.jsonnet.fetcher.external;
    let changed = if external.has_rendered_a_chart() { plan.changed_secrets() } else { Vec::new() };
    if changed.is_empty() {
        return;
    }
    let again = sources.with_external(external.with_charts_afresh(external.capabilities.clone())).silent();
    let Ok(again) = again.render_all(|_, _| ()) else {
        return notices.warn("rendering again failed, so a Secret's new values may be a chart's random ones");
    };
    let place = |config: &Rendered| (config.origin.to_string(), config.object.name().to_owned());
    let secrets = again.objects.into_iter().filter(|config| config.object.is_secret());
    let mut secrets: HashMap<_, _> = secrets.map(|config| (place(&config), config.object)).collect();
    for (desired, keys) in changed {
        let Some(mut second) = secrets.remove(&place(&desired.config)) else { continue };
        secret::fold_string_data(&mut second);
        let random = keys.iter().filter(|key| second["data"][key] != desired.object()["data"][key]);
        let paths: Vec<_> = random.map(|key| FieldPath::keys(&["data", key]).to_string()).collect();
        if !paths.is_empty() {
            notices.warn(format!(
                "{}: its chart gives other values at each rendering, so every run changes them; to keep the present ones, annotate it with {CREATE_ONLY}: {}",
                desired.target,
                paths.join(",")
            ));
        }
    }
}
