//! `kubemeld list`

use super::output::Output;
use crate::base::diagnostic::{Errors, Result};
use crate::observe;
use crate::render::settings::Settings;
use crate::report::{self, ReportForm, inventory};
use crate::run::Context;

#[derive(clap::Args)]
pub struct List {
    /// The form of the list
    #[arg(short = 'o', long, alias = "format", value_name = "FORMAT", default_value = "table", value_parser = ["table", "json"])]
    output: String,
}

impl List {
    pub fn report_form(&self) -> ReportForm {
        if self.output == "json" { ReportForm::InventoryJson } else { ReportForm::None }
    }

    pub async fn run(&self, context: &Context, output: &Output) -> Result<()> {
        let cluster = context.connections.connect(&Settings::default(), None, &context.notices).await?;
        let found = observe::inventory::search(&cluster, None, context.namespace_flag()).await?;
        if let Some(unseen) = &found.unseen {
            context.notices.warn(format!("could not look into {unseen}"));
        }
        for warning in inventory::mixed_origins(&found) {
            context.notices.warn(warning);
        }
        if self.output != "json" {
            return report::print(&inventory::list(&found));
        }
        let warnings = output.console.warnings();
        let report = inventory::with_messages(inventory::list_as_json(&found), &Errors::default(), &warnings);
        output.report.print_instead(&format!("{report:#}\n"))
    }
}
