//! Says which namespace and which cluster the charts of each environment are rendered for.

use std::sync::Arc;

use crate::base::diagnostic::Result;
use crate::base::notice::Notices;
use crate::base::runtime;
use crate::cluster::Cluster;
use crate::external::helm::{Capabilities, ChartCluster, ChartTarget};
use crate::render::Sources;
use crate::render::settings::Settings;
use crate::run::{Clusters, Connections, Context};

/// The value of `--chart-capabilities`.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum CapabilitySource {
    /// What helm assumes with no cluster; `lookup` finds nothing
    Helm,
    /// What the cluster serves; `lookup` reads it
    Cluster,
}

/// What a command needs a cluster for.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum ClusterUse {
    #[default]
    Nothing,
    /// The command takes the namespace of the kubeconfig, if there is one.
    Namespace,
    /// The command compares the objects with the cluster.
    Objects,
}

/// What the command and its flags say of charts.
#[derive(Clone, Copy, Default)]
pub struct ChartOptions {
    pub capabilities: Option<CapabilitySource>,
    pub cluster_use: ClusterUse,
}

/// Finds the target of each config's charts, once its settings are known.
#[derive(Clone)]
pub struct ChartTargets {
    options: ChartOptions,
    connections: Arc<Connections>,
    /// The capabilities that charts get in place of a live cluster's, in a run that has none.
    offline: Option<Capabilities>,
    notices: Notices,
}

impl ChartTargets {
    pub fn new(context: &Context, options: ChartOptions) -> Self {
        let offline = match (&context.clusters, options.capabilities) {
            (Clusters::Live, _) => None,
            (Clusters::Offline(kinds), Some(CapabilitySource::Cluster)) => Some(kinds.capabilities()),
            (Clusters::Offline(_), _) => Some(Capabilities::Helm),
        };
        Self { options, connections: context.connections.clone(), offline, notices: context.notices.clone() }
    }

    /// Has every config that is opened from `shared` find its charts' target here.
    pub fn apply_to(&self, shared: &mut Sources) {
        // Until then, a config may need its charts in order to tell its settings.
        shared.jsonnet.fetcher.chart_target = ChartTarget {
            namespace: self.connections.flags.namespace.clone(),
            capabilities: self.offline.clone().unwrap_or_default(),
            ignores_failures: self.asks_the_cluster(&Settings::default()),
        };
        let targets = self.clone();
        shared.find_chart_target = Some(Arc::new(move |settings| targets.find(settings)));
    }

    fn find(&self, settings: &Settings) -> Result<ChartTarget> {
        let namespace = self.connections.namespace_of(settings)?;
        let without_cluster = ChartTarget {
            namespace,
            capabilities: self.offline.clone().unwrap_or_default(),
            ignores_failures: false,
        };
        let connect = || runtime::block_on(self.connections.connect(settings, None, &self.notices));
        if self.asks_the_cluster(settings) {
            return Ok(self.in_cluster(settings, &connect()?));
        }
        if self.offline.is_some() || self.options.cluster_use == ClusterUse::Nothing {
            return Ok(without_cluster);
        }
        // A command that needs the cluster meets the error later.
        Ok(connect().map_or(without_cluster, |cluster| self.in_cluster(settings, &cluster)))
    }

    /// The target of a config with these `settings` that goes to `cluster`.
    fn in_cluster(&self, settings: &Settings, cluster: &Arc<Cluster>) -> ChartTarget {
        let mut capabilities = Capabilities::Helm;
        if self.asks_the_cluster(settings) {
            let reader = self.connections.chart_reader(cluster);
            capabilities = Capabilities::Cluster(ChartCluster { reader, planned_kinds: Default::default() });
        }
        ChartTarget { namespace: Some(cluster.namespace.clone()), capabilities, ignores_failures: false }
    }

    /// Whether the charts of a config with these `settings` get a live cluster's capabilities. Tanka gives them none.
    fn asks_the_cluster(&self, settings: &Settings) -> bool {
        match self.options.capabilities {
            _ if self.offline.is_some() => false,
            Some(source) => source == CapabilitySource::Cluster,
            None => self.options.cluster_use == ClusterUse::Objects && settings.tanka.is_none(),
        }
    }
}
