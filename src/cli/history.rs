//! `kubemeld history`

use std::collections::BTreeSet;

use super::flags::subject::SubjectFlags;
use super::output::Output;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::observe::{self, deployed};
use crate::plan::app::{HistoryEntry, Inventory};
use crate::report::apps::history;
use crate::report::{ReportForm, apps};
use crate::run::select::OnRemoved;
use crate::run::{self, Context, ResolvedConfig};

#[derive(clap::Args)]
pub struct History {
    /// The form of the report
    #[arg(short = 'o', long, alias = "format", value_name = "FORMAT", default_value = "table", value_parser = ["table", "json"])]
    output: String,
    #[command(flatten)]
    subject: SubjectFlags,
}

impl History {
    pub fn report_form(&self) -> ReportForm {
        if self.output == "json" { ReportForm::AppsJson } else { ReportForm::None }
    }

    pub async fn run(&self, context: &Context, output: &Output) -> Result<()> {
        let (resolved, _) = self.subject.resolve(context, OnRemoved::Ignore).await?;
        let with_inventories = run::apps::read(context, resolved).await;
        let run = with_inventories.advance(async |_, config| self.history_of(&config).await).await;
        if run.items.is_empty() && !run.errors.is_empty() {
            return Err(run.errors.all);
        }

        let mut runs = Vec::new();
        for (environment, entries) in run.items {
            runs.extend(entries.into_iter().map(|entry| (environment.id.clone(), entry)));
        }
        let mut text = history::text(&runs);
        if self.output == "json" {
            let report =
                apps::with_messages(history::as_json(&runs), &run.errors.all, &output.console.warnings());
            text = format!("{report:#}\n");
        }
        output.report.print_instead(&text)?;
        run.errors.all.into_result(())
    }

    /// Gives the runs of the config's app, the oldest first.
    async fn history_of(&self, config: &ResolvedConfig) -> Result<Vec<HistoryEntry>> {
        let Some(id) = &config.planner.destination.app else {
            let error = Diagnostic::new("the config names no tag and no Tanka label, so it has no history");
            return Err(error
                .hint("if it is deployed with --gc-tag, pass that flag in place of the files")
                .into());
        };
        let mut inventory = config.app.inventory.clone();
        // Only the objects can tell a wrong tag from an app with no history, or show a restricted user where it lies.
        if inventory.is_none() && self.subject.names_an_app() {
            let wanted = BTreeSet::from([id.clone()]);
            let mut found =
                deployed::search(config.api.cluster()?, Some(&wanted), None, BTreeSet::new()).await?;
            let Some(app) = found.apps.remove(id) else {
                let error = Diagnostic::new(observe::unknown_app_message(id, None, found.unseen.is_some()));
                let hint = match found.unseen {
                    Some(_) => "name the app's namespace with -n",
                    None => "`kubemeld list` shows the tags",
                };
                return Err(error.hint(hint).into());
            };
            inventory = app.inventory;
        }
        if config.app.config_maps.iter().any(|live| Inventory::read_history(live).is_none()) {
            config
                .planner
                .notices
                .warn(format!("the history of {id} is damaged; its next change starts a new one"));
        }
        if inventory.is_none() {
            config
                .planner
                .notices
                .warn(format!("{id} has no inventory that this user can read; its next change starts one"));
        }
        Ok(inventory.map(|inventory| inventory.history).unwrap_or_default())
    }
}
