//! `--chart-capabilities cluster`: tells the charts the version and the APIs of their cluster, before they are rendered.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::join_all;

use super::{Inputs, SelectedConfig};
use crate::base::diagnostic::{Diagnostic, Result, list_some};
use crate::base::notice::Notices;
use crate::cluster::{Cluster, Priority};
use crate::external::helm::Capabilities;
use crate::render::{Environment, Sources, inline};
use crate::run::{Clusters, Context, Run};

/// The sources with which the environments are found. A config may need its charts before it can name its
/// cluster, so a live run first evaluates it for none.
pub fn before_selecting(context: &Context, shared: &Sources) -> Sources {
    let capabilities = match &context.clusters {
        Clusters::Live => Capabilities::Pending,
        Clusters::Offline(kinds) => kinds.capabilities(),
    };
    shared.with_external(shared.jsonnet.fetcher.external.with_charts_afresh(capabilities))
}

/// Gives each environment's charts the capabilities of its cluster. Each connection is asked once.
pub async fn ask_clusters(
    context: &Context,
    run: Run<SelectedConfig>,
    inputs: &Inputs,
) -> Run<SelectedConfig> {
    if let Clusters::Offline(_) = context.clusters {
        return run;
    }
    let connected =
        run.advance(async |environment, _| find_cluster(context, environment, inputs).await).await;
    let mut by_connection = HashMap::new();
    for (environment, cluster) in &connected.items {
        by_connection.entry(cluster.connection_key()).or_insert((environment, cluster));
    }
    let asking = by_connection.into_iter().map(async |(connection, (environment, cluster))| {
        let external = &environment.sources.jsonnet.fetcher.external;
        let answer = capabilities_of(cluster, environment.notices()).await;
        (connection, answer.map(|capabilities| external.with_charts_afresh(capabilities)))
    });
    let externals: HashMap<_, _> = join_all(asking).await.into_iter().collect();
    connected.map(|environment, cluster| {
        let external = externals[&cluster.connection_key()].clone()?;
        environment.sources = environment.sources.with_external(external);
        Ok(SelectedConfig { chart_cluster: Some(cluster) })
    })
}

/// The cluster of an environment, as far as its config can name that with no chart.
async fn find_cluster(
    context: &Context,
    environment: &mut Environment,
    inputs: &Inputs,
) -> Result<Arc<Cluster>> {
    if inputs.each.is_some() {
        return context.connections.connect_environment(environment, None).await;
    }
    // Unlike those of `--each`, a config that runs alone has not been evaluated yet.
    inline::open_environments(&mut environment.sources, &inputs.open_options)?;
    *environment = Environment::unnamed(environment.sources.clone())?;
    let mut settings = environment.sources.evaluate_settings();
    if settings.tanka.is_none() {
        // The namespace may come from a chart, and has no bearing on the cluster.
        settings.namespace = None;
    }
    context.connections.connect(&settings, None, environment.notices()).await
}

/// Asks `cluster` for its version and its APIs, in the form that helm takes them.
async fn capabilities_of(cluster: &Cluster, notices: &Notices) -> Result<Capabilities> {
    let (version, discovery) = tokio::try_join!(cluster.version(), cluster.discover_all_versions())?;
    if !discovery.unavailable.is_empty() {
        let names = list_some(&discovery.unavailable, 5);
        notices.warn(format!("charts are not told the kinds of these APIs, which do not answer: {names}"));
    }
    let mut apis = BTreeSet::from_iter(discovery.unavailable);
    for resource in discovery.kinds.iter().map(|served| &served.resource) {
        apis.insert(resource.api_version.clone());
        apis.insert(format!("{}/{}", resource.api_version, resource.kind));
    }
    Ok(Capabilities::Cluster { version, apis: apis.into() })
}

/// Fails if a config turns out to be for another cluster than `chart_cluster`, whose capabilities its charts were given.
pub async fn check_cluster(chart_cluster: &Cluster, actual: &Cluster) -> Result<()> {
    if chart_cluster.connection_key() == actual.connection_key() {
        return Ok(());
    }
    let (chart_info, actual_info) = tokio::join!(
        chart_cluster.info_or_address(Priority::BestEffort),
        actual.info_or_address(Priority::BestEffort)
    );
    if chart_info.is_same(&actual_info) {
        return Ok(());
    }
    let cause = format!(
        "charts were given the capabilities of {}, but the config is for {}",
        chart_cluster.server, actual.server
    );
    Err(Diagnostic::new(cause).hint("choose that cluster with --context").into())
}
