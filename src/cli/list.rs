//! `kubemeld list`

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;

use super::output::Output;
use crate::base::diagnostic::{Errors, Result};
use crate::base::notice::EnvironmentId;
use crate::cluster::Cluster;
use crate::format::selector::Selector;
use crate::observe::deployed;
use crate::render::settings::Settings;
use crate::render::{OpenOptions, Sources};
use crate::report::apps::list::{self, ClusterApps};
use crate::report::{ReportForm, apps};
use crate::run::select::Filter;
use crate::run::{self, Context, Inputs};

#[derive(clap::Args)]
pub struct List {
    /// With --each, the files and folders in which to find environments
    #[arg(value_name = "FILE", required_if_eq("each", "true"))]
    environments: Vec<String>,
    /// List the apps of every cluster that these environments go to
    #[arg(long)]
    each: bool,
    /// With --each, only the clusters of the environments with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Vec<Selector>,
    /// The form of the list
    #[arg(short = 'o', long, alias = "format", value_name = "FORMAT", default_value = "table", value_parser = ["table", "json"])]
    output: String,
}

/// A cluster to list, and the namespaces to look in if the user may not look across it.
type Target = (Arc<Cluster>, BTreeSet<String>);

impl List {
    pub fn report_form(&self) -> ReportForm {
        if self.output == "json" { ReportForm::AppsJson } else { ReportForm::None }
    }

    /// Lists what it can of the other clusters if one fails.
    pub async fn run(&self, context: &Context, output: &Output) -> Result<()> {
        let (targets, mut errors) = self.targets(context).await?;
        let searches = targets.iter().map(|(cluster, namespaces)| {
            deployed::search(cluster, None, context.namespace_flag(), namespaces.clone())
        });
        let mut clusters = Vec::new();
        let mut unseen = Vec::new();
        for ((cluster, _), result) in targets.iter().zip(join_all(searches).await) {
            let server = if self.each { Some(cluster.server.clone()) } else { None };
            match result {
                Ok(deployed) => {
                    let at_server = server.as_ref().map(|server| format!(" at {server}")).unwrap_or_default();
                    unseen.extend(deployed.unseen.iter().map(|gaps| format!("{gaps}{at_server}")));
                    clusters.push(ClusterApps { server, deployed });
                }
                Err(failure) if self.each => {
                    errors.add(
                        failure.within(Some(
                            &EnvironmentId { name: cluster.server.clone(), server: None }.into(),
                        )),
                    );
                }
                Err(failure) => return Err(failure),
            }
        }
        for gaps in &unseen {
            context.notices.warn(format!("could not look into {gaps}"));
        }
        for warning in list::mixed_origins(&clusters) {
            context.notices.warn(warning);
        }

        let mut text = list::text(&clusters);
        if self.output == "json" {
            let unseen = if unseen.is_empty() { None } else { Some(unseen.join("; ")) };
            let report = list::as_json(&clusters, unseen.as_deref());
            text = format!("{:#}\n", apps::with_messages(report, &errors, &output.console.warnings()));
        }
        output.report.print_instead(&text)?;
        errors.into_result(())
    }

    /// Gives each cluster once, and the errors of the environments whose cluster cannot be found.
    async fn targets(&self, context: &Context) -> Result<(Vec<Target>, Errors)> {
        if !self.each {
            let cluster = context.connections.connect(&Settings::default(), None, &context.notices).await?;
            return Ok((vec![(cluster, BTreeSet::new())], Errors::default()));
        }
        let inputs = Inputs {
            arguments: self.environments.clone(),
            code: None,
            shared: Sources::new(Vec::new(), context.jsonnet_options()?),
            open_options: OpenOptions::default(),
            each: Some(Filter { selector: self.selector.iter().cloned().collect(), ..Filter::default() }),
            order_by: None,
            charts: Default::default(),
        };
        // An environment's settings name its cluster, so none needs to be rendered.
        let selected = run::select(context, &inputs)?;
        let connected =
            run::connect(context, run::RenderedConfig::without_objects(selected), &Arc::default()).await;
        let mut by_cluster = BTreeMap::new();
        for one in connected.states() {
            let cluster = one.api.cluster()?;
            let (_, namespaces) = by_cluster
                .entry(one.planner.destination.cluster)
                .or_insert((cluster.clone(), BTreeSet::new()));
            namespaces.insert(cluster.namespace.clone());
        }
        Ok((by_cluster.into_values().collect(), connected.errors.all))
    }
}
