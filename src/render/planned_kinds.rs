//! Tells a config's charts of the kinds that the config's own CRDs will add to the cluster.
//!
//! `helm install` writes a chart's CRDs before it renders the templates. Here that holds for every CRD of the config, so
//! that the first run gives the objects that the second would.

use std::collections::BTreeSet;

use super::evaluation::EvaluatedConfig;
use super::{Rendering, Sources};
use crate::base::diagnostic::Result;
use crate::base::runtime;
use crate::external::helm::{Capabilities, ChartCluster, ChartTarget};
use crate::object::{ApiResource, Object};
use crate::schema::Crd;

/// Renders `config` again if it has CRDs that the cluster lacks. `first` is its rendering for the cluster as it is.
pub(super) fn render_with_them(config: &EvaluatedConfig, first: Result<Rendering>) -> Result<Rendering> {
    let target = &config.sources.jsonnet.fetcher.chart_target;
    let Capabilities::Cluster(cluster) = &target.capabilities else { return first };
    if config.chart_calls.is_empty() || config.sources.find_chart_target.is_none() {
        return first;
    }
    let Ok(served) = runtime::block_on(cluster.reader.apis()) else { return first };
    let mut planned_kinds = match &first {
        Ok(rendering) => kinds_in(rendering),
        Err(_) => kinds_despite_failure(config),
    };
    planned_kinds.retain(|kind| !served.serves(kind));

    while !planned_kinds.is_empty() {
        let with_kinds =
            ChartCluster { reader: cluster.reader.clone(), planned_kinds: planned_kinds.clone() };
        let target = ChartTarget { capabilities: Capabilities::Cluster(with_kinds), ..target.clone() };
        let rendering = render_for(config.sources, target)?;
        // A chart may leave out a CRD once it hears of its kind.
        let still_defined = &planned_kinds & &kinds_in(&rendering);
        if still_defined == planned_kinds {
            return Ok(rendering);
        }
        planned_kinds = still_defined;
    }
    first
}

/// Renders `sources` silently for `target`, and passes the objects through no filter.
fn render_for(sources: &Sources, target: ChartTarget) -> Result<Rendering> {
    let mut sources = sources.clone_silently();
    sources.filters.clear();
    sources.fix_chart_target(target);
    sources.render()
}

/// The kinds that the CRDs of a config define, where a chart may have failed for want of one of them.
fn kinds_despite_failure(config: &EvaluatedConfig) -> BTreeSet<ApiResource> {
    let fetcher = &config.sources.jsonnet.fetcher;
    let helm = &fetcher.external.helm;
    let mut kinds = BTreeSet::new();
    let mut has_a_chart_failed = false;
    for call in &config.chart_calls {
        let objects = match helm.render(call, &fetcher.chart_target) {
            Ok(rendered) => rendered.templates.values().flatten().cloned().collect(),
            Err(_) => {
                has_a_chart_failed = true;
                helm.crd_files(call).unwrap_or_default()
            }
        };
        for object in objects {
            kinds.extend(kinds_of(&Object(object)));
        }
    }
    if !has_a_chart_failed {
        return BTreeSet::new();
    }
    let without_failures = ChartTarget { ignores_failures: true, ..fetcher.chart_target.clone() };
    if let Ok(rendering) = render_for(config.sources, without_failures) {
        kinds.extend(kinds_in(&rendering));
    }
    kinds
}

fn kinds_in(rendering: &Rendering) -> BTreeSet<ApiResource> {
    rendering.objects.iter().flat_map(|rendered| kinds_of(&rendered.object)).collect()
}

/// The kind that `object` defines, in each version, if it is a CRD.
fn kinds_of(object: &Object) -> Vec<ApiResource> {
    let Some(crd) = Crd::of(object) else { return Vec::new() };
    crd.versions().filter_map(|(api_version, _)| crd.resource(&api_version)).collect()
}
